"""What a probe hit with its whole stack costs the probed program, beside bpftrace."""
import contextlib
import platform
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness.waiting import wait_until
from harness.workload import Workload

from .figures import Figure, columns
from .programs import Screen, functop, functop_report, require, running
from .sampling import round_cost

PREFORK = Workload("prefork.c", "-O2")
DEPTH = 16
CALLS = 20000
# A call takes a nanosecond or two, and the cheapest trap a hundred times that.
PROBED_ABOVE = 100


class Target:
    def __init__(self, process):
        self.process = process
        self.counted = 0

    def call(self, calls):
        print(calls, file=self.process.stdin, flush=True)
        self.counted += calls
        return float(self.process.stdout.readline())

    def wait_for_probe(self):
        wait_until(lambda: self.call(1000) > PROBED_ABOVE, "the probe")
        time.sleep(1)
        self.counted = 0
        self.call(CALLS)


@contextlib.contextmanager
def _target(name, *flags):
    """A private copy, so that no other process meets the probe."""
    path = Path(shutil.copy(Workload("hits.c", "-O2", *flags), name)).resolve()
    with running(path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        target = Target(process)
        target.call(1)
        yield path, target


def _compare(options, protection):
    require("bpftrace")
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("these rows are about x86-64 instructions")
    with (_target("ours", protection, "-fomit-frame-pointer") as (_, ours),
          _target("theirs", protection, "-fno-omit-frame-pointer") as (path, theirs),
          running(*functop("record", "-o", "own.functop", "-F", 0, "--budget", 0, "--probe",
                           "ours:probed", "-p", ours.process.pid), stderr=subprocess.DEVNULL),
          open("bpftrace.txt", "w") as output,
          running("bpftrace", "-p", theirs.process.pid, "-e",
                  f"uprobe:{path}:probed {{ @[ustack] = count(); }}", stdout=output,
                  stderr=subprocess.STDOUT) as peer):
        ours.wait_for_probe()
        theirs.wait_for_probe()
        costs = list(columns((ours.call(CALLS), theirs.call(CALLS))
                             for _ in range(10 * options.runs)))
        assert peer.poll() is None, "bpftrace has ended"

    # Hits from before wait_for_probe() returned may or may not have been counted.
    report = functop_report("own.functop", "--view", "probes")
    whole = sum(row["calls"] for row in report["rows"] if len(row["stack"]) == DEPTH)
    assert not report["meta"]["estimated"] and 0 < whole - ours.counted <= 2000, report
    assert sum(map(int, re.findall(r"\]: (\d+)", Path(output.name).read_text()))) > theirs.counted
    return costs


def _probing(name, target, clause):
    return running(*functop("record", "-o", f"{name}.functop", "-F", 0, "--budget", 0, "--probe",
                            f"{name}:probed {clause}", "-p", target.process.pid),
                   stderr=subprocess.DEVNULL)


def fast_call(options):
    with (_target("slow", "-fcf-protection=none") as (_, slow),
          _target("timed", "-fcf-protection=none") as (_, timed),
          _probing("slow", slow, "slow=100ms"), _probing("timed", timed, "time")):
        slow.wait_for_probe()
        timed.wait_for_probe()
        costs = columns((slow.call(CALLS), timed.call(CALLS)) for _ in range(10 * options.runs))
        yield Figure("a fast call, slow= beside time, ns", *costs, 1.25)


def outsiders(options):
    """Each switch between two processes that are not watched meets the scheduler's hooks."""
    def watched(*settings):
        with (_target("bystander") as (_, target),
              running(*functop("record", "-o", "idle.functop", "--budget", 0, *settings, "-p",
                               target.process.pid), stderr=subprocess.DEVNULL) as recorder):
            time.sleep(1.5)
            cost = round_cost(options)
            assert recorder.poll() is None, "functop has ended"
        Path("idle.functop").unlink()
        return cost

    alone, slow, waits = columns(
        (round_cost(options), watched("-F", 0, "--probe", "probed slow=100ms"),
         watched("--off-cpu")) for _ in range(5 * options.runs))
    yield Figure("a round of others beside slow=, ns", slow, alone, 1.05)
    yield Figure("the same beside --off-cpu", waits, alone)


def stepped(options):
    yield Figure("a hit at endbr64 and push, ns", *_compare(options, "-fcf-protection=full"), 0.25)


def push(options):
    yield Figure("a hit at push, ns", *_compare(options, "-fcf-protection=none"), 0.55)


def quitting(options):
    """Each child has probes of its own, since other processes use the C library too."""
    def run(workers, lifetime):
        with (running(PREFORK, workers, lifetime, stop_signal=signal.SIGKILL) as target,
              Screen(*functop("-p", target.pid, "--probe", "libc:malloc time",
                              "--graph", "libc:fork")) as screen):
            time.sleep(options.seconds / 6)
            return screen.time_to_quit()

    for title, *work in (("one child at a time", 1, 0), ("50 that last 200 ms", 50, 200)):
        yield Figure(f"{title}, s", [run(*work) for _ in range(options.runs)], limit=0.5)
