"""What a probe hit with its whole stack costs the probed program, beside bpftrace."""
import contextlib
import platform
import re
import shutil
import subprocess
import time
import unittest
from pathlib import Path

from harness.waiting import wait_until
from harness.workload import Workload

from .figures import Figure, columns
from .programs import functop, functop_report, require, running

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


def stepped(options):
    yield Figure("a hit at endbr64 and push, ns", *_compare(options, "-fcf-protection=full"), 0.25)


def push(options):
    yield Figure("a hit at push, ns", *_compare(options, "-fcf-protection=none"), 1.25)
