"""What function_graph costs with functop and with its peers, measured in a guest."""
import contextlib
import os
import re
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from guest.tracing import (SYSCALLS, TRACEFS, Worker, guardians, in_own_mounts, listed, put_back,
                           read, tracefs_state, wait_for_recording, write)
from harness import workload
from harness.waiting import wait_until

from . import guests, keys
from .figures import Figure
from .programs import Screen, cpu_seconds, functop, functop_report, running

MKDIRS = 10000
# Functions that neither reader calls, so that the hooks do not add to a reader's time.
MKDIR_CALLEES = "vfs_mkdir shmem_* security_inode_* *_inode inode_* d_* simple_* inc_nlink".split()
UNRELATED_SECONDS = 4
# Neither tool is charged for starting. Later bursts of functop's count, if they fall in a run.
SETTLING_SECONDS = 5


def event_cpu(options):
    """functop's whole way from the kernel's buffer to a recorded tree, and dd's for only reading
    trace_pipe."""
    yield Figure("CPU for an event, ns", *_in_guest("event_cpu", options.runs), 0.12)


def unrelated_slowdown(options):
    """The time added to a loop of getppid, fstat, read and write, as a share of its time alone,
    while do_sys_openat2 is graphed with its callees: by functop, and by trace-cmd."""
    yield Figure("time added to other system calls, times",
                 *_in_guest("unrelated_slowdown", options.runs), 0.15)


def keys_while_switching(options):
    switching, resting, echoed = (sum(runs, []) for runs in _in_guest("keys", options.runs))
    yield from keys.figures("a key while ftrace is switched", switching)
    yield Figure("a key in the same guest at rest, ms", resting)
    yield Figure("p99 beside that of cat, during the switch, ms", [keys.p99(switching)],
                 [keys.p99(echoed)])


def _in_guest(row, runs):
    """A list for each figure, with its value in each run."""
    workload.build_declared("guest.tracing")
    return guests.figures_of("bench.graph", row, runs)


@contextlib.contextmanager
def _worker():
    with running(SYSCALLS, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Worker(process)


@contextlib.contextmanager
def _tracefs_put_back():
    found = tracefs_state()
    try:
        yield
    finally:
        write("current_tracer", "nop")
        put_back(found)
        write("trace", "")


def _functop(*arguments):
    return running(*functop("record", "--force", "-o", "graph.functop", "-F", 0, "--budget", 0,
                            *arguments))


def _graph():
    """What _functop() has recorded. A figure counts only if nothing was lost."""
    graph = functop_report("graph.functop")
    assert not graph["meta"]["lost"] and not graph["meta"]["estimated"], graph["meta"]
    return graph["rows"]


def _cpu_time(pids):
    return 1e9 * sum(map(cpu_seconds, pids))


def _event_cpu_of_functop(worker):
    with _functop("--graph", "vfs_mkdir", "--filter", " ".join(MKDIR_CALLEES), "--depth", 0,
                  "--irqs", "-p", worker.pid) as recorder:
        stats = wait_for_recording() / "per_cpu/cpu0/stats"
        pids = (recorder.pid, *guardians())
        before = _cpu_time(pids)
        worker.do(f"mkdir {MKDIRS}")
        wait_until(lambda: read(stats).startswith("entries: 0\n"), "the buffer to be read")
        time.sleep(0.2)
        spent = _cpu_time(pids) - before
    rows = _graph()
    assert rows[0]["calls"] == MKDIRS, rows[0]
    return spent / sum(2 * row["calls"] for row in rows)


def _event_cpu_of_dd(worker):
    with _tracefs_put_back():
        for control, value in {"buffer_size_kb": 40000, "set_ftrace_pid": worker.pid,
                               "set_ftrace_filter": " ".join(MKDIR_CALLEES),
                               "set_graph_function": "vfs_mkdir",
                               "current_tracer": "function_graph"}.items():
            write(control, value)
        worker.do(f"mkdir {MKDIRS}")
        write("tracing_on", 0)
        events = int(re.match(r"entries: (\d+)", read("per_cpu/cpu0/stats"))[1])
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(["dd", f"if={TRACEFS}/trace_pipe", "of=/dev/null", "bs=64k",
                        "iflag=nonblock"], stderr=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert read("per_cpu/cpu0/stats").startswith("entries: 0\n")
    return 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / events


def _measure_event_cpu():
    with _worker() as worker:
        return _event_cpu_of_functop(worker), _event_cpu_of_dd(worker)


def _time_unrelated(worker):
    began = time.monotonic()
    worker.begin("mixed flood")
    time.sleep(UNRELATED_SECONDS)
    rounds = worker.stop()
    return (time.monotonic() - began) / rounds


def _time_under_functop(worker):
    with _functop("--graph", "do_sys_openat2", "--depth", 0):
        hooks = wait_for_recording() / "set_ftrace_filter"
        wait_until(lambda: listed(hooks), "the first burst to end")
        time.sleep(SETTLING_SECONDS)
        taken = _time_unrelated(worker)
    assert len(_graph()) > 50
    return taken


def _time_under_trace_cmd(worker):
    # It mounts debugfs, and leaves that.
    with _tracefs_put_back(), running(
            *in_own_mounts("true"), "trace-cmd", "record", "-p", "function_graph",
            "-g", "do_sys_openat2", stderr=subprocess.DEVNULL):
        wait_until(lambda: (read("current_tracer"), read("tracing_on")) == ("function_graph", "1"),
                   "trace-cmd to start")
        time.sleep(SETTLING_SECONDS)
        return _time_unrelated(worker)


def _measure_unrelated_slowdown():
    with _worker() as worker, _worker() as opener:
        opener.begin("open flood 50")
        alone = _time_unrelated(worker)
        traced = _time_under_functop(worker), _time_under_trace_cmd(worker)
        alone = (alone + _time_unrelated(worker)) / 2
    return [taken / alone - 1 for taken in traced]


def _measure_keys():
    """From the key that switches the graph on until it records, with all functions hooked."""
    with (_worker() as worker, Screen("sh", "-c", "stty raw -echo; echo ready; exec cat") as cat,
          Screen(*functop("-p", worker.pid, "-F", 0, "--graph", "vfs_mkdir",
                          "--tracing-off")) as screen):
        wait_until(lambda: cat.time_to_first({b"ready"}), "cat to start")
        wait_until(lambda: screen.time_to_first({b"functop"}), "the first frame")
        resting, switching, echoed = keys.answer_times(screen, "?", 20), [], []
        screen.answer_time("T\r")
        with ThreadPoolExecutor() as pool:
            # Reading tracefs waits for the switch too.
            switched = pool.submit(wait_for_recording)
            while not switched.done():
                switching += keys.answer_times(screen, "?", 2)
                echoed += keys.answer_times(cat, "?", 2)
            switched.result()
    return switching, resting, echoed


def _main_in_guest(row, runs):
    measure = {"event_cpu": _measure_event_cpu, "unrelated_slowdown": _measure_unrelated_slowdown,
               "keys": _measure_keys}
    os.chdir("/tmp")
    # The emulator runs its CPUs in turn, so time on one would also be charged to the other.
    if row != "keys":
        os.sched_setaffinity(0, {0})
    guests.hand_over(measure[row]() for _ in range(int(runs)))


if __name__ == "__main__":
    _main_in_guest(*sys.argv[1:])
