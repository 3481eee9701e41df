"""The base of every test that uses ftrace: it must leave tracefs as it found it."""
import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import places
from harness.sampled import thread_names
from harness.waiting import patience, wait_until
from harness.workload import Workload

from .emulated import GuestCase

SYSCALLS = Workload("syscalls.c", "-O2", "-D_GNU_SOURCE", "-pthread")
TRACEFS = Path("/sys/kernel/tracing")
JOURNALS = Path("/run/functop")
CONTROLS = """current_tracer tracing_on buffer_size_kb buffer_percent tracing_cpumask trace_clock
    set_event set_ftrace_filter set_ftrace_notrace set_ftrace_pid set_ftrace_notrace_pid
    set_graph_function set_graph_notrace max_graph_depth tracing_thresh""".split()
# Hooking one function is quick. Hooking all of them takes an emulated machine seconds.
ONLY_MKDIR = ("--graph", "vfs_mkdir", "--filter", "vfs_mkdir")
# To leave these out makes hooking all the others quick. Left are the system calls, vfs_*, shmem_*,
# timers, the scheduler and interrupts.
MOST_FUNCTIONS = "[!_dhistv]* _[!_]* __[!dsx]* d[!o]* h[!r]* i[!r]* s[!ch]* t[!i]* v[!f]*"
# Functions that a mkdir on tmpfs calls, the same number of times in each.
MKDIR_FILTER = "security_inode_* shmem_mkdir shmem_mknod inc_nlink d_instantiate new_inode"


def read(path):
    with open(os.path.join(TRACEFS, path), "rb", buffering=0) as control:
        return control.read().decode().strip()


def write(path, value):
    (TRACEFS / path).write_text(f"{value}\n")


def listed(path):
    """The names in a control that holds a list."""
    return [line.split()[0] for line in read(path).splitlines()
            if not line.startswith("#") and line != "no pid"]


def hooked_functions():
    """What the kernel has really patched, whatever the controls say."""
    return {line.split()[0] for line in read("enabled_functions").splitlines()
            if not line[0].isspace()}


def graph_has_instances():
    return places.guest_series() not in ("5.10", "6.1")


def tracefs_state():
    options = (f"options/{name}" for name in os.listdir(TRACEFS / "options"))
    state = {path: read(path) for path in (*CONTROLS, *options)}
    # The kernel grows this buffer on first use, to whole pages, and nothing can undo that.
    state["buffer_size_kb"] = state["buffer_size_kb"].replace("7 (expanded: 1408)", "1410")
    return {**state, "instances": sorted(os.listdir(TRACEFS / "instances")),
            "hooked": hooked_functions(), "journals": JOURNALS.exists(),
            "mounts": Path("/proc/mounts").read_text()}


def put_back(state):
    """Undoes what a test, or another tool, has written."""
    for path, value in state.items():
        if (TRACEFS / path).is_file() and read(path) != value:
            chosen = re.search(r"\[(\w+)\]", value) if path == "trace_clock" else None
            is_empty = value.startswith("#") or value == "no pid"
            write(path, chosen[1] if chosen else "" if is_empty else value)


def guardians():
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            # Most of the others are the kernel's threads.
            if pid > os.getpid() and re.search(r"\(ftrace-guardian\) [^Z]",
                                               read(f"/proc/{pid}/stat")):
                found.append(pid)
    return found


def recording_buffer():
    """The folder of the trace buffer that functop is recording into, or None."""
    for folder in (*TRACEFS.glob("instances/functop-*"), TRACEFS):
        with contextlib.suppress(OSError):
            if (read(folder / "current_tracer") != "nop" and read(folder / "tracing_on") == "1"
                    and "[mono]" in read(folder / "trace_clock")):
                return folder
    return None


def wait_for_recording():
    return wait_until(recording_buffer, "tracing to start")


def wait_for_unhooking():
    """The guardian has to leave one function hooked, and picks one that runs only at boot."""
    wait_until(lambda: all("initcall" in name for name in hooked_functions()),
               lambda: f"{len(hooked_functions())} functions to be unhooked")


class Worker:
    """A process that makes system calls to order; see syscalls.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.do("getppid 0")

    def begin(self, order):
        print(order, file=self.process.stdin, flush=True)

    def result(self):
        return int(self.process.stdout.readline())

    def do(self, order):
        self.begin(order)
        return self.result()

    def stop(self):
        """Ends an order that has no end. Returns how many calls it made."""
        self.begin("getppid 0")
        calls = self.result()
        self.result()
        return calls

    def exit(self):
        self.process.stdin.close()
        self.process.wait()


class TracingCase(GuestCase):
    def setUp(self):
        super().setUp()
        self.found = tracefs_state()
        self.addCleanup(self._check_or_mend)

    def _check_or_mend(self):
        try:
            self.assert_tracefs_is(self.found)
        except AssertionError:
            put_back(self.found)
            raise

    def assert_tracefs_is(self, expected):
        wait_until(lambda: not guardians(), "the guardian to finish")
        now = tracefs_state()
        self.assertEqual({path: now[path] for path in now if now[path] != expected[path]},
                         {path: expected[path] for path in now if now[path] != expected[path]})

    @contextlib.contextmanager
    def someone_else_sets(self, controls):
        """The body must leave their values alone too."""
        try:
            for path, value in controls.items():
                write(path, value)
            theirs = tracefs_state()
            yield
            self.assert_tracefs_is(theirs)
        finally:
            put_back(self.found)

    def set_sysctl(self, name, value):
        path = Path("/proc/sys", name)
        self.addCleanup(path.write_text, path.read_text())
        path.write_text(str(value))

    def worker(self):
        return Worker(self.start(SYSCALLS, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def trace(self, *arguments, orders, **options):
        """Records the workload from start to end."""
        return self.record("-F", 0, *arguments, "--", SYSCALLS, *orders, **options)

    def refusal(self, *arguments, **options):
        """The one line that functop says instead of tracing."""
        result = self.functop("record", "-o", self.new_path(), "-F", 0, *arguments, "--", "true",
                              status=1, **options)
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        return result.stderr

    def start_recording(self, *arguments, budget=0):
        """Returns functop's process once it is tracing."""
        path = self.new_path(".functop")
        process = self.start(self.binary, "record", "-o", path, "-F", 0, "--budget", budget,
                             *arguments, stderr=subprocess.PIPE)
        process.recording = path
        # That thread starts with the session. A gap before it would be no gap in the counts.
        wait_until(lambda: process.poll() is not None or
                   (recording_buffer() and "model" in thread_names(process.pid)),
                   "tracing to start")
        if process.poll() is not None:
            self.fail(process.stderr.read())
        return process

    def finish(self, process, view="graph"):
        process.send_signal(signal.SIGINT)
        process.said = process.communicate(timeout=patience())[1]
        self.assertEqual(process.returncode, 0, process.said)
        return self.report(process.recording, view)

    def assert_exact(self, report, path, calls):
        row = report.one(path=path.split())
        self.assertEqual((row["calls"], row["estimated"], row["partial"]), (calls, False, False),
                         report.meta)
        self.assertEqual((report.meta["lost"], report.meta["dropped_calls"]), (0, 0))
        return row


def calls_by_path(report):
    return {" ".join(row["path"]): row["calls"] for row in report.rows}


def in_own_mounts(script):
    """A prefix that runs a command after `script`, whose mounts nobody else sees."""
    return ("unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "-")
