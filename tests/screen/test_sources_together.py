"""What can go wrong between the sources and the session that drives them."""
from guest.kernel_maps import KernelMap
from guest.probing import PROBED, ProbeCase
from harness.case import quick
from harness.workload import Workload

THRONG = Workload("throng.c", "-O2", "-pthread")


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
    @quick
    def test_a_process_that_the_kernel_has_no_room_for_marks_the_counts(self):
        parent = self.start_gated(self.copy(THRONG), "forks", 10)
        self.reach_gate(parent)
        terminal = self.terminal("-p", parent.pid, "--budget", 0, "--probe", "toil wide",
                                 size=(200, 40))
        terminal.wait_for("probes: 1")
        terminal.press("3")
        newcomers = KernelMap(self, terminal.pid, "newcomers")
        self.assertEqual(newcomers.fill(), 16384)
        self.open_gate(parent)
        self.reach_gate(parent)
        terminal.wait_for(r">\d+ .* toil\b")
        terminal.wait_for("a process ran before it was known to be watched")

        def mark_after_ten_calls(count):
            self.open_gate(parent)
            self.reach_gate(parent)
            return terminal.wait_for(rf"([ >]){count} +▾ toil\b")[1]

        def is_unmarked_after_a_reset():
            terminal.press("z")
            terminal.wait_for(r"[ >]0 +toil\b")
            return mark_after_ten_calls("10") == " "

        newcomers.unfill()
        # With no calls on the screen, a reset would not show.
        self.assertEqual(mark_after_ten_calls(r"[12]\d"), ">")
        # Refusals that functop learns of just after a reset may concern calls after it.
        self.assertTrue(is_unmarked_after_a_reset() or is_unmarked_after_a_reset(),
                        terminal.screen())
