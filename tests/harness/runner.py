"""Finds the tests, shares them among the CPUs, and sums up in one line."""
import argparse
import collections
import os
import textwrap
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import jobs, places, qemu, workload
from .case import is_marked, on_every_kernel, quick

MOST_REPEATED_DETAILS = 10


def parse_arguments():
    parser = argparse.ArgumentParser(prog="tests/run")
    parser.add_argument("--build", type=Path, required=True, help="a folder that holds functop")
    parser.add_argument("--sanitized", type=Path, help="a second build, with ASan and UBSan")
    parser.add_argument("--arm64", type=Path, help="run only tests/arm64, on this cross build")
    parser.add_argument("--packages", action="store_true", help="run only tests/packages")
    parser.add_argument("--kernel", action="append", metavar="SERIES",
                        help="boot only this guest, and run all guest tests in it")
    parser.add_argument("--quick", action="store_true", help="run only tests marked @quick")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 4))
    parser.add_argument("--repeat", type=int, default=1, metavar="N",
                        help="run each module's tests N times, to find a rare failure")
    parser.add_argument("names", nargs="*", help="run only tests whose names hold one of these")
    return parser.parse_args()


def modules_of(folder, wanted):
    """Yields the wanted tests of each module, as lists of TestCases."""
    for path in sorted((places.TESTS / folder).glob("test_*.py")):
        module = __import__(f"{folder}.{path.stem}", fromlist=["*"])
        suites = unittest.defaultTestLoader.loadTestsFromModule(module)
        if tests := [test for suite in suites for test in suite if wanted(test)]:
            yield tests


def plan(arguments):
    """Yields (label, job). The guests take longest, so they start first."""
    def is_named(name):
        return not arguments.names or any(part in name for part in arguments.names)

    def wanted(test):
        return is_named(test.id()) and (not arguments.quick or is_marked(test, quick))

    build = arguments.build.resolve()
    if arguments.arm64:
        workload.compile_for_arm64()
        names = [test.id() for tests in modules_of("arm64", wanted) for test in tests]
        for series in (arguments.kernel or qemu.ARM64_SERIES) if names else ():
            yield f" [{series}]", jobs.guest_tests(arguments.arm64.resolve(), names, series, build)
        return
    if arguments.packages:
        os.environ["FUNCTOP_PATIENCE"] = "3600"
        for tests in modules_of("packages", wanted):
            yield "", jobs.host_tests(build, [test.id() for test in tests], False)
        return
    guest_tests = [test for tests in modules_of("guest", wanted) for test in tests]
    for series in arguments.kernel or qemu.SERIES[:1 if arguments.quick else None]:
        takes_all = arguments.kernel or series == qemu.SERIES[0]
        if names := [test.id() for test in guest_tests
                     if takes_all or is_marked(test, on_every_kernel)]:
            yield f" [{series}]", jobs.guest_tests(build, names * arguments.repeat, series)
    builds = [("", build, False)]
    if arguments.sanitized:
        builds.append((" [sanitized]", arguments.sanitized.resolve(), True))
    for label, folder, sanitized in builds:
        if not arguments.names or any(part.startswith("unit") for part in arguments.names):
            yield label, jobs.unit_tests(folder, is_named)
        for tests in [*modules_of("screen", wanted), *modules_of("live", wanted)]:
            if names := [test.id() for test in tests if not sanitized or test.allows_sanitizers()]:
                yield label, jobs.host_tests(folder, names * arguments.repeat, sanitized)


class Tally:
    def __init__(self):
        self.counts = collections.Counter()
        self.failed = []
        self.lock = threading.Lock()

    def take(self, label, job):
        for result in job:
            line = f"{result.outcome:8}{result.name}{label}"
            if result.seconds >= 1:
                line += f" ({result.seconds:.0f} s)"
            if result.outcome != "passed":
                line += "\n" + textwrap.indent(result.detail.rstrip(), "        ")
            with self.lock:
                self.counts[result.outcome] += 1
                if result.outcome == "failed":
                    self.failed.append(line)
                print(line, flush=True)


def main():
    arguments = parse_arguments()
    os.environ["FUNCTOP_BUILD"] = str(arguments.build.resolve())
    os.environ["FUNCTOP_WORKLOADS"] = str((arguments.arm64 or arguments.build).resolve()
                                          / "tests/built")
    places.workload_cache().mkdir(parents=True, exist_ok=True)
    tally = Tally()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for running in [pool.submit(tally.take, *job) for job in plan(arguments)]:
            running.result()
    print()
    # Once more, since the end of a long log may be all that is kept.
    for report in tally.failed:
        print(report if len(tally.failed) <= MOST_REPEATED_DETAILS else report.partition("\n")[0])
    print(", ".join(f"{tally.counts[word]} {word}" for word in ("passed", "failed", "skipped")))
    return 1 if tally.failed or not tally.counts else 0
