"""What can go wrong between the sources and the session that drives them."""
import ctypes
import itertools
import os
import re
from pathlib import Path

from guest.probing import PROBED, ProbeCase
from harness.case import quick
from harness.waiting import wait_until
from harness.workload import Workload

THRONG = Workload("throng.c", "-O2", "-pthread")
NO_PID = 1 << 30


class Quitting(ProbeCase):
    def test_quitting_while_the_scope_changes(self):
        """Events for so many threads take long enough to open for q to overtake them."""
        process = self.start(self.copy(PROBED), "forever")
        crowd = self.start_gated(THRONG, "threads", 1500)
        self.reach_gate(crowd)
        for options in (["--probe", "probed:z"], ["--graph", "probed:x"], ["--alloc"]):
            with self.subTest(options=options):
                terminal = self.terminal("-p", process.pid, *options)
                terminal.wait_for(f"pid {process.pid} probed")
                terminal.press("p")
                terminal.wait_for("Watch PIDs")
                terminal.press("C-u", *str(crowd.pid))
                terminal.wait_for(f"pid {crowd.pid} throng")
                terminal.type("\rq")
                self.assertEqual(terminal.exit_status(), 0, terminal.frame())


class Pruning(ProbeCase):
    def test_counts_that_wait_for_a_rest_to_end_keep_their_callers(self):
        crowd = self.start_gated(self.copy(THRONG), "vforks", 2000, 250)
        self.reach_gate(crowd)
        # One hit overdraws this budget for an hour. getenv is called once a round, too seldom to be
        # sampled, so a pruning gives its stack another id.
        terminal = self.terminal("-p", crowd.pid, "-F", 4999, "--budget", "0.00000001",
                                 "--probe", "libc:getenv")
        terminal.wait_for("probes: 1")
        terminal.press("6")
        # Each process gets a sample, and the 10,000th starts a pruning.
        for _ in range(6):
            self.open_gate(crowd)
            self.reach_gate(crowd)
        terminal.wait_for(r"threads of 1\d{4}|threads of 9999")
        terminal.press("3")
        terminal.wait_for_selected(r" >~0 .*getenv")
        terminal.answer("T", "Pause probe", "libc.so.6:getenv")
        terminal.wait_for(r" >~[1-9][\d,]* .*getenv")

        path = self.new_path(".functop")
        terminal.answer("w", "Save as", str(path))
        terminal.wait_for("saved")
        self.assertEqual({tuple(row["stack"][-2:]) for row in self.report(path, "probes").rows},
                         {("main", "getenv")})


class FullMaps(ProbeCase):
    def open_list_of_processes(self, pid):
        """The one BPF map of that functop which has a byte for each PID."""
        for info in Path(f"/proc/{pid}/fdinfo").iterdir():
            if found := re.search(r"(?s)key_size:\s4\nvalue_size:\s1\n.*map_id:\s(\d+)",
                                  info.read_text()):
                fd = self.libbpf.bpf_map_get_fd_by_id(int(found[1]))
                self.addCleanup(os.close, fd)
                return fd
        self.fail("functop has no such map")

    @quick
    def test_a_process_that_the_kernel_has_no_room_for_marks_the_counts(self):
        self.libbpf, program = ctypes.CDLL("libbpf.so.1"), self.copy(PROBED)
        first, second = (self.start_gated(program, "rounds") for _ in range(2))
        for process in first, second:
            self.reach_gate(process)
        terminal = self.terminal("-p", first.pid, "--budget", 0, "--probe", "z", size=(160, 40))
        terminal.wait_for("probes: 1")
        terminal.press("3")

        def key(number):
            return ctypes.byref(ctypes.c_uint32(NO_PID + number))

        members = self.open_list_of_processes(terminal.pid)
        room = next(number for number in itertools.count() if self.libbpf.bpf_map_update_elem(
            members, key(number), b"\1", ctypes.c_uint64(0)))
        self.assertEqual(room, 65535)
        terminal.answer("p", "Watch PIDs", f"{first.pid} {second.pid}")
        terminal.wait_for(f"PID {second.pid} is not being counted.*list of .* is full")
        terminal.wait_for(f"pids {first.pid},{second.pid}")

        def is_counting():
            """A new scope resets the counts and sets the probe again, a moment later."""
            self.open_gate(first)
            self.reach_gate(first)
            return re.search(r">[1-9].* z\b", terminal.screen())

        wait_until(is_counting, "calls in the new scope")
        terminal.press("z")
        terminal.wait_for(r">0 .* z\b")
        self.open_gate(first)
        terminal.wait_for(r">1,000 .* z\b")

        self.libbpf.bpf_map_delete_elem(members, key(0))
        terminal.press("z")
        terminal.wait_for(r" 0 .* z\b")
        self.open_gate(second)
        terminal.wait_for(r" 1,000 .* z\b")
