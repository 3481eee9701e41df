"""However tracing ends, and whoever else is there, tracefs is left as it was found."""
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from harness.case import on_kernels, quick
from harness.sampled import thread_names
from harness.terminal import has_ended
from harness.waiting import patience, wait_until
from live.failing import OUT_OF_MEMORY, THEN_A_LARGE_PROGRAM, take_memory_from

from .emulated import with_live_lists
from .tracing import (JOURNALS, ONLY_MKDIR, SYSCALLS, TRACEFS, TracingCase, calls_by_path,
                      graph_has_instances, guardians, hooked_functions, in_own_mounts, listed,
                      put_back, read, recording_buffer, tracefs_state, wait_for_recording,
                      wait_for_unhooking, write)


class Endings(TracingCase):
    def test_a_signal_ends_it_in_order(self):
        functop = self.start_recording(*ONLY_MKDIR)
        functop.send_signal(signal.SIGUSR1)
        self.assertEqual(functop.wait(), 0)
        # By functop's exit, not some time after it.
        self.assertEqual(tracefs_state(), self.found)

    def test_out_of_memory(self):
        target = self.start_gated("sh", "-c", THEN_A_LARGE_PROGRAM)
        self.reach_gate(target)
        functop = self.start(self.binary, "record", "-o", self.new_path(), "-F", 99, *ONLY_MKDIR,
                             "-p", target.pid, stderr=subprocess.PIPE)
        wait_for_recording()
        take_memory_from(functop.pid)
        self.open_gate(target)
        self.assertEqual(functop.wait(patience()), 1)
        self.assertEqual((guardians(), tracefs_state()), ([], self.found))
        self.assertIn(OUT_OF_MEMORY, functop.stderr.read())

    def test_a_crash(self):
        functop = self.start_recording("--functions", "--filter", "vfs_mkdir")
        functop.send_signal(signal.SIGSEGV)
        self.assertEqual(functop.wait(), -signal.SIGSEGV)

    @on_kernels("6.1", "6.12")
    @quick
    def test_sigkill_of_the_whole_group_even_after_the_guardian_was_killed(self):
        functop = self.start_recording(*ONLY_MKDIR)
        first, = guardians()
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: set(guardians()) - {first}, "a new guardian")
        self.assertEqual(hooked_functions(), {"vfs_mkdir"})
        os.killpg(functop.pid, signal.SIGKILL)
        self.assertEqual(functop.wait(), -signal.SIGKILL)

    def test_the_terminal_goes_away_while_sighup_is_ignored(self):
        terminal = self.terminal("-F", 0, *ONLY_MKDIR, prefix=("env", "--ignore-signal=HUP"))
        terminal.wait_for("graph: vfs_mkdir")
        pid = terminal.pid
        terminal.hang_up()
        wait_until(lambda: has_ended(pid), "functop to exit")

    @on_kernels("6.1", "6.12")
    def test_a_stall_unhooks_until_it_is_over(self):
        worker = self.worker()
        functop = self.start_recording(*ONLY_MKDIR, "--notrace", "*initcall*", "-p", worker.pid)
        worker.do("mkdir 10")
        functop.send_signal(signal.SIGSTOP)
        wait_for_unhooking()
        worker.do("mkdir 100")
        functop.send_signal(signal.SIGCONT)
        wait_for_recording()
        worker.do("mkdir 1")
        graph = self.finish(functop)
        root = graph.one(path=["vfs_mkdir"])
        self.assertEqual((root["calls"], root["partial"], root["estimated"]), (11, True, False))
        self.assertTrue(graph.meta["interrupted"])
        self.assertIn("stalled", functop.said)

    def test_a_stall_before_the_command_runs_loses_nothing(self):
        path = self.new_path()
        functop = self.start(self.binary, "record", "-o", path, "-F", 0, "--graph", "vfs_mkdir",
                             "--filter", "*tcp* *xfrm*", "--", SYSCALLS, "mkdir 10")
        # Hooking begins just after this entry is written, and takes a while.
        while not any(b"current_tracer" in journal.read_bytes() for journal in JOURNALS.glob("*")):
            self.assertIsNone(functop.poll())
        functop.send_signal(signal.SIGSTOP)
        if "model" in thread_names(functop.pid):
            functop.send_signal(signal.SIGCONT)
            functop.wait()
            self.skipTest("functop had started before it could be stopped")
        wait_until(lambda: any(len(listed(folder / "set_ftrace_filter")) == 1
                               for folder in (TRACEFS, *TRACEFS.glob("instances/*"))),
                   "the guardian to unhook")
        functop.send_signal(signal.SIGCONT)
        self.assertEqual(functop.wait(), 0)
        self.assert_exact(self.report(path, "graph"), "vfs_mkdir", 10)

    @quick
    def test_the_next_start_repairs_when_both_were_killed(self):
        functop = self.start_recording(*ONLY_MKDIR)
        functop.send_signal(signal.SIGSTOP)
        os.kill(*guardians(), signal.SIGKILL)
        functop.kill()
        functop.wait()
        wait_until(lambda: not guardians(), "the guardian to die")
        self.assertEqual(listed("set_graph_function"), ["vfs_mkdir"])
        self.assertEqual([path.stat().st_mode & 0o777 for path in (JOURNALS, *JOURNALS.iterdir())],
                         [0o700, 0o600])
        result = self.functop("record", "-o", self.new_path(), "-F", 1, "--", "true")
        self.assertIn("tracefs has been put back", result.stderr)


class Others(TracingCase):
    def test_a_second_graph_user_is_refused_by_name(self):
        worker = self.worker()
        first = self.start_recording(*ONLY_MKDIR, "-p", worker.pid)
        self.assertIn(f"functop (PID {first.pid}, started by root) is already tracing",
                      self.refusal("--graph", "vfs_rmdir"))
        worker.do("mkdir 10")
        self.assertEqual(calls_by_path(self.finish(first)), {"vfs_mkdir": 10})

    @on_kernels("6.1", "6.12")
    def test_a_graph_that_runs_already_is_untouched(self):
        with self.someone_else_sets({"set_ftrace_filter": "vfs_rmdir", "max_graph_depth": 3,
                                     "current_tracer": "function_graph"}):
            self.run_program(SYSCALLS, "mkdir 1")
            self.assertIn("someone else is running the function_graph tracer",
                          self.refusal(*ONLY_MKDIR))
            self.assertIn("vfs_rmdir()", read("trace"))

    @on_kernels("6.1", "6.12")
    def test_the_top_level_is_used_only_if_it_is_free(self):
        with self.someone_else_sets({"set_ftrace_filter": "vfs_rmdir",
                                     "current_tracer": "function"}):
            self.run_program(SYSCALLS, "mkdir 1")
            if graph_has_instances():
                graph = self.report(self.trace(*ONLY_MKDIR, orders=["mkdir 5"]), "graph")
                self.assertEqual(calls_by_path(graph), {"vfs_mkdir": 5})
            else:
                self.assertIn("someone else is running the function tracer",
                              self.refusal(*ONLY_MKDIR))
            self.assertIn("vfs_rmdir <-", read("trace"))

    @on_kernels("6.1", "6.12")
    def test_it_gives_way_to_someone_who_comes_later(self):
        functop = self.start_recording(*ONLY_MKDIR)
        if graph_has_instances():
            self.addCleanup(put_back, self.found)
            write("set_ftrace_filter", "vfs_rmdir")
            write("current_tracer", "function_graph")
        write("set_graph_function", "vfs_rmdir")
        self.assertIn("someone else", functop.stderr.readline())
        wait_until(lambda: not guardians(), "functop to let go of tracefs")
        if graph_has_instances():
            self.assertEqual((read("current_tracer"), listed("set_graph_function")),
                             ("function_graph", ["vfs_rmdir"]))
        self.assertNotIn("vfs_mkdir", hooked_functions())
        self.assertIn("someone else", self.finish(functop).meta["notes"][0])

    @on_kernels("6.1", "6.12")
    def test_values_that_were_left_set_are_overridden_and_put_back(self):
        with self.someone_else_sets({
                "set_ftrace_filter": "vfs_rmdir", "set_ftrace_notrace": "shmem_mkdir",
                "set_graph_function": "vfs_open", "set_graph_notrace": "vfs_mkdir",
                "max_graph_depth": 1, "tracing_thresh": 500000, "set_ftrace_pid": 1,
                "tracing_cpumask": 1, "trace_clock": "counter", "tracing_on": 0,
                "options/sleep-time": 0, "options/funcgraph-irqs": 0, "options/overwrite": 0}):
            recording = self.trace("--graph", "vfs_mkdir", "--filter", "shmem_mkdir",
                                   orders=["move 1 1", "mkdir 20"])
        self.assertEqual(calls_by_path(self.report(recording, "graph")),
                         {"vfs_mkdir": 20, "vfs_mkdir shmem_mkdir": 20})

    def test_buffers_of_different_sizes_are_put_back(self):
        sizes = [f"per_cpu/cpu{cpu}/buffer_size_kb" for cpu in (0, 1)]
        write(sizes[1], 64)
        before = list(map(read, sizes))
        self.addCleanup(write, "buffer_size_kb", before[0])
        self.trace(*ONLY_MKDIR, orders=["mkdir 1"])
        self.assertEqual(list(map(read, sizes)), before)

    def test_an_unreadable_control_is_named(self):
        with socket.socket(socket.AF_UNIX) as unopenable:
            unopenable.bind(str(self.folder / "socket"))
        script = f"mount --bind socket {TRACEFS}/max_graph_depth"
        self.assertIn("max_graph_depth", self.refusal(*ONLY_MKDIR, prefix=in_own_mounts(script)))

    def test_a_missing_control_is_named(self):
        script = f"mount -t tmpfs none {TRACEFS}/options"
        self.assertRegex(self.refusal(*ONLY_MKDIR, prefix=in_own_mounts(script)),
                         r"options/\S+: No such file")

    def test_a_failure_at_the_last_step_leaves_nothing_half_set(self):
        script = f"mount --bind -o ro {TRACEFS}/max_graph_depth {TRACEFS}/max_graph_depth"
        self.assertRegex(self.refusal(*ONLY_MKDIR, prefix=in_own_mounts(script)),
                         "max_graph_depth: Read-only")

    def test_a_pattern_that_matches_nothing_is_named(self):
        self.assertIn("'vfs_nothing*' matches no",
                      self.refusal("--graph", "vfs_mkdir", "--filter", "vfs_nothing*"))


class State(TracingCase):
    """The journal tells root what to write into tracefs, so nobody else may have a hand in it."""

    def plant_journal(self, folder):
        (folder / "ftrace-1-1").write_bytes(b"ftrace-1-1\0someone\0max_graph_depth\0" b"7\0")

    def assert_is_refused(self):
        self.assertIn("must be root's own directory", self.refusal(*ONLY_MKDIR))
        self.assertEqual((read("max_graph_depth"), os.listdir(JOURNALS)), ("0", ["ftrace-1-1"]))

    def test_a_folder_that_others_can_write_is_refused(self):
        JOURNALS.mkdir()
        self.addCleanup(shutil.rmtree, JOURNALS)
        self.plant_journal(JOURNALS)
        for owner, mode in ((65534, 0o700), (0, 0o1777)):
            os.chown(JOURNALS, owner, 0)
            JOURNALS.chmod(mode)
            self.assert_is_refused()

    def test_no_symlink_is_followed(self):
        elsewhere = self.folder / "elsewhere"
        elsewhere.mkdir(0o700)
        self.plant_journal(elsewhere)
        JOURNALS.symlink_to(elsewhere)
        try:
            self.assert_is_refused()
        finally:
            JOURNALS.unlink()

        JOURNALS.mkdir(0o700)
        self.addCleanup(shutil.rmtree, JOURNALS)
        (JOURNALS / "ftrace-1-1").symlink_to(elsewhere / "ftrace-1-1")
        self.trace(*ONLY_MKDIR, orders=["mkdir 1"])
        self.assertEqual(read("max_graph_depth"), "0")
        self.assertIn(b"someone", (elsewhere / "ftrace-1-1").read_bytes())


class Places(TracingCase):
    def test_a_cpu_goes_offline_and_comes_back(self):
        online = Path("/sys/devices/system/cpu/cpu1/online")
        self.addCleanup(online.write_text, "1")
        worker = self.worker()
        online.write_text("0")
        screen = self.terminal("-F", 0, "--budget", 0, *ONLY_MKDIR, "--filter", "*getppid *pid_nr*")
        wait_for_recording()
        for _ in range(2):
            worker.do("mkdir 1")
            online.write_text("1")
            worker.do("move 1 1")
            worker.do("mkdir 50")
            online.write_text("0")
        online.write_text("1")
        worker.do("move 1 1")
        screen.wait_for(" 102 .* vfs_mkdir")
        # The cost on the CPU that came back is measured too.
        screen.wait_for(r"tracing cost ~\d\.\d%")
        worker.begin("getppid flood")
        screen.wait_for(r"tracing cost ~\d\d+%")

    @with_live_lists
    def test_tracefs_is_mounted_privately_if_it_has_to_be(self):
        recording = self.record("-F", 0, *ONLY_MKDIR, "--", "sh", "-c",
                                f"! grep tracefs /proc/mounts && {SYSCALLS} 'mkdir 7'",
                                prefix=in_own_mounts(f"umount {TRACEFS}"))
        self.assertEqual(calls_by_path(self.report(recording, "graph")), {"vfs_mkdir": 7})

    def test_in_a_pid_namespace_it_says_what_cannot_work(self):
        result = self.functop("record", "-o", self.new_path(), "-F", 0, *ONLY_MKDIR, "--", "true",
                              prefix=("unshare", "--pid", "--fork", "--mount-proc"), status=1)
        self.assertIn("PID namespace; trace the whole system", result.stderr)

    def test_in_a_pid_namespace_the_whole_system_can_be_traced(self):
        path = self.new_path()
        outer = self.start("unshare", "--pid", "--fork", "--mount-proc", self.binary, "record",
                           "-o", path, "-F", 0, "--budget", 0, *ONLY_MKDIR)
        wait_until(recording_buffer, "tracing to start")
        self.run_program(SYSCALLS, "mkdir 9")
        os.killpg(outer.pid, signal.SIGINT)
        self.assertEqual(outer.wait(), 0)
        self.assertEqual(calls_by_path(self.report(path, "graph")), {"vfs_mkdir": 9})
