"""What --off-cpu adds to a context switch, beside bpftrace, measured in a guest."""
import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import workload
from harness.waiting import wait_until

from . import guests
from .figures import Figure
from .programs import functop, functop_report, require, running

RELAY = workload.Workload("relay.c", "-O2", "-pthread", "-fno-omit-frame-pointer")
ROUNDS = 1000
SPELLS = 20
DEPTH = 10
# As offcputime does it: the new thread's stack is still the one at which it left.
PEER = """
BEGIN { printf("ready\\n"); }
tracepoint:sched:sched_switch /comm == "watched"/ { @since[tid] = nsecs; }
kprobe:finish_task_switch* /@since[tid]/ {
    @waited[kstack, ustack, tid] = sum(nsecs - @since[tid]);
    delete(@since[tid]);
}
"""
WAKERS = """
tracepoint:sched:sched_waking /@since[args->pid]/ {
    @woken[kstack, ustack, args->pid] = sum(nsecs - @since[args->pid]);
}
"""


def switch(options):
    """The emulator's time varies by more than an outsider pays, so instructions are counted too."""
    require("bpftrace")
    workload.build_declared("bench.waits")
    for unit, runs, limits in (("ns", options.runs, (0.75, 0.25)),
                               ("instructions", 1, (None, None))):
        alone, ours, ours_outside, theirs, theirs_outside, with_wakers, _ = guests.figures_of(
            "bench.waits", runs, counts_instructions=unit != "ns")
        yield Figure(f"a switch with no tool, {unit}", alone)
        yield Figure("added in the scope", ours, theirs, limits[0])
        yield Figure("the same, if the peer takes wakers too", ours, with_wakers)
        yield Figure("added outside the scope", ours_outside, theirs_outside, limits[1])


def _switch_cost(name):
    """The fastest spell, since the host's other work only ever slows the emulator."""
    return min(int(subprocess.check_output([f"./{name}", str(ROUNDS), str(DEPTH)]).split()[0])
               for _ in range(SPELLS)) / 2


@contextlib.contextmanager
def _functop():
    """One that is called so must be there from the start, and it has its files read by then."""
    with running("./watched", 10**9, DEPTH) as first:
        with running(*functop("record", "--force", "-o", "waits.functop", "--off-cpu", "--budget",
                              0, "--comm", "watched")) as recorder:
            time.sleep(10)
            os.killpg(first.pid, 9)
            yield
            assert recorder.poll() is None, "functop has ended"
    report = functop_report("waits.functop")
    assert not report["meta"]["lost"] and not report["meta"]["estimated"], report["meta"]


@contextlib.contextmanager
def _bpftrace(script):
    output = Path("bpftrace.txt")
    with output.open("w") as file, running("bpftrace", "-B", "line", "-e", script, stdout=file,
                                           stderr=subprocess.STDOUT) as peer:
        wait_until(lambda: "ready" in output.read_text() or peer.poll() is not None, "bpftrace")
        yield
    assert "@waited[" in output.read_text(), output.read_text()


def _costs_under(tool):
    with tool:
        return _switch_cost("watched"), _switch_cost("outsider")


def _measure():
    before = _switch_cost("outsider")
    costs = (*_costs_under(_functop()), *_costs_under(_bpftrace(PEER)),
             *_costs_under(_bpftrace(PEER + WAKERS)))
    alone = (before + _switch_cost("outsider")) / 2
    return alone, *(cost - alone for cost in costs)


if __name__ == "__main__":
    os.chdir("/tmp")
    # The emulator runs its CPUs in turn, so time on one would also be charged to the other.
    os.sched_setaffinity(0, {0})
    for copy in ("watched", "outsider"):
        shutil.copy(RELAY, copy)
    guests.hand_over(_measure() for _ in range(int(sys.argv[1])))
