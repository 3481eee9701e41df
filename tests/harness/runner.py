"""Shares the tests among the CPUs, and sums up in one line."""
import argparse
import collections
import contextlib
import os
import signal
import textwrap
import time
from pathlib import Path

from . import places
from .jobs import STOP_SIGNALS
from .journal import Journal
from .plan import SLOTS_PER_CPU, Plan

MOST_REPEATED_DETAILS = 10


def parse_arguments():
    def folder(text):
        return Path(text).resolve()

    parser = argparse.ArgumentParser(prog="tests/run")
    parser.add_argument("--build", type=folder, required=True, help="a folder that holds functop")
    parser.add_argument("--sanitized", type=folder, help="a second build, with ASan and UBSan")
    parser.add_argument("--arm64", type=folder, help="run only tests/arm64, on this cross build")
    parser.add_argument("--packages", action="store_true", help="run only tests/packages")
    parser.add_argument("--quick", action="store_true", help="run only tests marked @quick")
    parser.add_argument("--kernel", action="append", metavar="SERIES",
                        help="boot only this kernel, and run all guest tests on it")
    parser.add_argument("--fail-fast", action="store_true", help="stop at the first failure")
    parser.add_argument("--resume", action="store_true",
                        help="leave out what passed in the last run, if nothing has changed")
    parser.add_argument("--jobs", type=int, metavar="N",
                        default=SLOTS_PER_CPU * min(len(os.sched_getaffinity(0)), 4),
                        help=f"run N tests at once; a guest counts as {SLOTS_PER_CPU}")
    parser.add_argument("--repeat", type=int, default=1, metavar="N",
                        help="run each test N times, to find a rare failure")
    parser.add_argument("names", nargs="*", help="run only tests whose names hold one of these")
    return parser.parse_intermixed_args()


def results_of(jobs, slots):
    """Starts the jobs in order as slots come free. Yields (label, Result), or None when idle."""
    waiting, running = collections.deque(jobs), []
    with contextlib.ExitStack() as stack:
        while waiting or running:
            while waiting and (not running or
                               sum(job.slots for job in (*running, waiting[0])) <= slots):
                running.append(waiting.popleft())
                stack.callback(running[-1].results.close)
            for job in list(running):
                for result in job.results:
                    if not result:
                        break
                    yield job.label, result
                else:
                    running.remove(job)
            yield None


class Tally:
    def __init__(self, journal, passed_before):
        self.journal, self.failed = journal, []
        self.counts = collections.Counter(passed=passed_before)

    def take(self, label, result):
        line = f"{result.outcome:8}{result.name}{label}"
        if result.seconds >= 1:
            line += f" ({result.seconds:.0f} s)"
        if result.outcome == "passed":
            self.journal.add(result.name + label)
        else:
            line += "\n" + textwrap.indent(result.detail.rstrip(), "        ")
        if result.outcome == "failed":
            self.failed.append(line)
        self.counts[result.outcome] += 1
        print(line, flush=True)

    def sum_up(self, is_whole):
        print()
        # Once more, since the end of a long log may be all that is kept.
        for report in self.failed:
            print(report if len(self.failed) <= MOST_REPEATED_DETAILS else report.split("\n")[0])
        if not is_whole:
            print("The run has stopped early. Add --resume to the same command to go on.")
        print(", ".join(f"{self.counts[word]} {word}" for word in ("passed", "failed", "skipped")))


def run(jobs, tally, arguments):
    """Returns whether every test has run. A signal is only noted, so that it cuts no step short."""
    signals = []
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: signals.append(number))
    with contextlib.closing(results_of(jobs, arguments.jobs)) as results:
        for news in results:
            if signals:
                return False
            if not news:
                time.sleep(0.05)
                continue
            tally.take(*news)
            if tally.failed and arguments.fail_fast:
                return False
    return True


def main():
    arguments = parse_arguments()
    os.environ["FUNCTOP_BUILD"] = str(arguments.build)
    os.environ["FUNCTOP_WORKLOADS"] = str((arguments.arm64 or arguments.build) / "tests/built")
    if arguments.packages:
        os.environ["FUNCTOP_PATIENCE"] = "3600"
    places.workload_cache().mkdir(parents=True, exist_ok=True)
    journal = Journal(filter(None, (arguments.build, arguments.sanitized, arguments.arm64)),
                      arguments.resume)
    plan = Plan(arguments, journal.passed)
    jobs = plan.jobs()
    if plan.passed_before:
        print(f"Tests that passed before, and do not run again: {plan.passed_before}")
    tally = Tally(journal, plan.passed_before)
    is_whole = run(jobs, tally, arguments)
    tally.sum_up(is_whole)
    return 0 if is_whole and not tally.failed and any(tally.counts.values()) else 1
