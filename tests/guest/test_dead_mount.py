"""A file system that stops answering costs the names in its files, and nothing else."""
import contextlib
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness.raw_terminal import RawTerminal
from harness.terminal import state_of
from harness.waiting import patience, wait_until
from harness.workload import Workload

from .emulated import DOZER, DOZING, FOREVER
from .tracing import ONLY_MKDIR, TracingCase, tracefs_state, wait_for_recording

JIT = Workload("jit.c", *DOZING, "-fno-omit-frame-pointer")
PYTHON = (sys.executable, "-S")
FAR_PROGRAMS = ("far1", "far2")
# Once its page is being fetched for someone, which takes its lock, it waits for that lock itself.
MAPS_TWICE = """
import ctypes, mmap, os, sys
page = mmap.mmap(os.open(sys.argv[1], os.O_RDONLY), 1, mmap.MAP_PRIVATE)
print(ctypes.addressof(ctypes.c_char.from_buffer(page)), flush=True)
input()
mmap.mmap(-1, 1)
"""


class DeadMount(TracingCase):
    def setUp(self):
        super().setUp()
        if "\tfuse\n" not in Path("/proc/filesystems").read_text():
            self.run_program("/busybox", "insmod", "/modules/fuse.ko")
        served, self.mount = self.folder / "served", self.folder / "mount"
        served.mkdir()
        self.mount.mkdir()
        for name in FAR_PROGRAMS:
            shutil.copy(JIT, served / name)
        self.addCleanup(self.run_program, "umount", "--lazy", self.mount)
        self.server = self.start(*PYTHON, Path(__file__).with_name("fuse_server.py"), served,
                                 self.mount, stdout=subprocess.PIPE)
        self.reach_gate(self.server)

    @contextlib.contextmanager
    def stalled(self):
        self.server.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(self.server.pid) == "T", "the server to stop")
        try:
            yield
        finally:
            self.server.send_signal(signal.SIGCONT)

    def start_far(self, name="far1"):
        """It needs the server no more, since all of its file is in memory."""
        (self.mount / name).read_bytes()
        process = self.start_gated(self.mount / name, FOREVER)
        process.stdout.readline()
        self.reach_gate(process)
        return process

    def test_a_file_that_cannot_be_opened_is_named_once_it_answers(self):
        far, near = self.start_far(), self.start(DOZER, FOREVER)
        self.open_gate(far)
        with contextlib.ExitStack() as stall:
            stall.enter_context(self.stalled())
            with self.recording("-F", 49, "-p", f"{far.pid},{near.pid}") as recorder:
                self.wait_for_stacks(recorder, "^layers;.*;inner", r"^far1;.*\[unknown\]")
                self.assertIn(f"cannot read {self.mount}/far1", recorder.errors())
                stall.close()
                self.wait_for_stacks(recorder, "^far1;.*;main;")

    def test_files_that_cannot_be_read_cost_one_thread_and_not_the_recording(self):
        programs = [self.start_far(name) for name in FAR_PROGRAMS]
        near = self.start_gated(JIT, FOREVER)
        pids = ",".join(str(process.pid) for process in (*programs, near))
        # A file is opened at the start, and read at its first sample.
        with contextlib.ExitStack() as stall, self.recording("-F", 49, "-p", pids) as recorder:
            stall.enter_context(self.stalled())
            for process in *programs, near:
                self.open_gate(process)
            self.wait_for_stacks(recorder, "^jit;.*;main;",
                                 *(rf"^{name};.*\[unknown\]" for name in FAR_PROGRAMS))
            for name in FAR_PROGRAMS:
                self.assertIn(f"cannot read {self.mount}/{name}", recorder.errors())
            threads = Path(f"/proc/{recorder.pid}/task").glob("*/comm")
            self.assertEqual([path.read_text() for path in threads].count("loader\n"), 2)
        report = self.functop("report", recorder.path, "--format", "json")
        self.assertEqual(report.stderr, "")

    def test_a_process_that_holds_its_lock_does_not_hold_up_the_others(self):
        holder = self.start_gated(*PYTHON, "-c", MAPS_TWICE, self.mount / "far1")
        address, near = int(holder.stdout.readline()), self.start(DOZER, FOREVER)
        with self.stalled():
            reader = self.start("dd", f"if=/proc/{holder.pid}/mem", f"skip={address}", "bs=1",
                                "count=1", stderr=subprocess.DEVNULL)
            wait_until(lambda: re.search("folio_wait|lock_page|wait_on_page",
                                         Path(f"/proc/{reader.pid}/stack").read_text()),
                       "the page to be asked for")
            self.open_gate(holder)
            wait_until(lambda: state_of(holder.pid) == "D", "it to wait for its lock")
            with self.recording("-F", 49, "-p", f"{holder.pid},{near.pid}") as recorder:
                self.wait_for_stacks(recorder, "^layers;.*;inner")

    def test_quitting_undoes_all_though_its_files_cannot_be_closed(self):
        far = self.start_far()
        self.open_gate(far)
        before = tracefs_state()
        terminal = RawTerminal(self, [self.binary, "-F", 49, "-p", far.pid, *ONLY_MKDIR], (80, 24))
        wait_for_recording()
        terminal.type("1")
        terminal.wait_for("enter")
        with self.stalled():
            terminal.type("q")
            self.assertEqual(terminal.process.wait(patience()), 0)
            self.assertTrue(terminal.has_its_modes_back())
            self.assert_tracefs_is(before)

    def test_tracing_is_refused_since_its_guardian_would_get_stuck(self):
        far = self.start_far()
        terminal = RawTerminal(self, [self.binary, "-F", 49, "-p", far.pid])
        terminal.wait_for("far1")
        with self.stalled():
            terminal.type("f\x15vfs_mkdir\r")
            terminal.wait_for("FUSE")
            terminal.process.terminate()
            self.assertEqual(terminal.process.wait(patience()), 0)
