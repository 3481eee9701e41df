"""Timed trees of user calls, on this machine's own kernel."""
import shutil

from guest.user_trees import TREE, TreeCase, Trees, calls_by_path
from harness.case import quick
from harness.waiting import wait_until

from live.budgets import BudgetCase


class KnownTrees(Trees, TreeCase, BudgetCase):
    @quick
    def test_times_markers_lines_and_the_slowest_call(self):
        report = self.graph("request", 2, "requests", 20)
        short = report.one(path=["request", "inner", "nap"])
        long = report.one(path=["request", "nap"])
        self.assertEqual((sum(short["markers"].values()), short["markers"]["+"]), (40, 0))
        self.assertEqual((long["marker"], long["dominated"]), ("@", False))
        self.assertGreaterEqual(long["max_ns"], 300_000_000)
        self.assertGreater(short["overhead_ns"], 0)

        source = TREE.source.read_text().splitlines()
        numbers = report.one(path=["request", "inner"])["lines"].removeprefix("tree.cc:").split(",")
        self.assertEqual([source[int(number) - 1] for number in numbers], ["\tinner();"] * 2)

        slowest = self.report(self.path, "slowest").rows[0]
        inner = [(1, "inner"), (2, "quick"), (2, "nap")]
        self.assertEqual([(step["depth"], step["function"]) for step in slowest["steps"]],
                         [(0, "request"), (1, "quick"), *inner, *inner,
                          (1, "nap"), (2, "usleep"), (1, "mkdir")])
        self.assertEqual(slowest["duration_ns"], report.one(path=["request"])["max_ns"])

    def test_a_row_that_the_probes_dominate_is_flagged(self):
        # A few long waits for the CPU would outweigh the probes in the average.
        if not (prefix := self.real_time()):
            self.skipTest("a real-time priority is not allowed")
        report = self.graph("descend", 20, "recursion", 200, prefix=prefix)
        self.assertTrue(report.one(path=["descend"])["dominated"])
        text = self.functop("report", self.path).stdout
        self.assertRegex(text, r"\? and < mark times[\s\S]* PROBES [\s\S]* [?<]\d")

    def test_calls_that_move_between_threads_are_counted_and_not_timed(self):
        report = self.graph("switcher", None, "migration", 10)
        row = report.one(path=["switcher"])
        self.assertEqual((row["calls"], row["unfinished"]), (20, 10))
        self.assertIn("another thread", report.meta["notes"][0])

    def test_no_limit_to_the_depth_stops_at_what_can_be_probed(self):
        report = self.graph("kinds", "0", "kinds", 40)
        self.assertEqual(report.one(path=["kinds", "by_jump", "inner", "nap", "usleep"])["calls"],
                         40)
        self.assertEqual(report.one(path=["kinds", "Circle::draw()"])["calls"], 30)

    def test_under_a_threshold_more_calls_than_a_log_holds_are_admitted(self):
        report = self.graph("chatty", None, "chatter", 4, options=["--threshold", "1ms"])
        self.assertEqual(calls_by_path(report), {"chatty": 4, "chatty quick": 4 * 255})
        self.assertEqual(calls_by_path(report, "partial"), {"chatty": False, "chatty quick": True})
        self.assertIn("only the first 255 calls below chatty", report.meta["notes"][0])

    def test_settings_for_the_kernel_alone_are_said_to_be(self):
        report = self.graph("request", None, "requests", 1, options=["--no-sleep-time"])
        self.assertIn("apply only to kernel functions", report.meta["notes"][0])

    def test_code_in_doubt_is_refused(self):
        error = self.functop("-b", "--graph", "tree:doubtful", "--", TREE, status=1).stderr
        self.assertRegex(error, r"\Afunctop: doubtful cannot be timed: a jump goes into the middle")

    def test_over_budget_the_counts_are_estimates(self):
        report, _ = self.record_in_slices("graph", "-F", 0, "--graph", "metronome:beat")
        self.assertRegex(self.functop("report", self.path).stdout, r"~[\d,]+ .* beat")
        self.assertEqual(set(calls_by_path(report, "estimated").values()), {True})
        self.assert_estimates(report.one(path=["beat"])["calls"], self.calls)
        # It may have been given up for a moment, before the root proved too hot too.
        self.assert_between(0.6 * self.calls, report.one(path=["beat", "malloc"])["calls"],
                            (1 + self.tolerance) * self.calls)

    def test_times_are_those_that_the_program_saw(self):
        told = self.functop("record", "-o", "tree.functop", "-F", 0, "--graph", "tree:request",
                            "--", self.copy(TREE), "requests", 20, env={"TELL": "1"}).stdout
        took, report = list(map(int, told.split())), self.report("tree.functop", "graph")
        root, nap = report.one(path=["request"]), report.one(path=["request", "nap"])
        # No shorter than the sleeps that were asked for, and no longer than their caller saw.
        self.assert_between(300_000_000, nap["max_ns"], root["max_ns"] - 400_000)
        self.assert_between(300_400_000, root["max_ns"], max(took))
        self.assert_between(308_000_000, root["total_ns"], sum(took))


class Keys(TreeCase):
    def select(self, terminal, name):
        terminal.wait_for(rf"[ ▸▾] {name}\b")
        terminal.answer("/", "Search", name)
        terminal.wait_for_selected(name)

    @quick
    def test_probes_follow_the_folds(self):
        process = self.start(self.copy(TREE), "requests", 10**9)
        terminal = self.terminal("-p", process.pid, "-F", 0, "--budget", 0, size=(80, 24))
        terminal.answer("f", "Time the calls below", "tree:request")
        before = int(terminal.wait_for(r"graph: request \((\d+) probes\)")[1])
        self.select(terminal, "inner")
        terminal.press("Right")
        terminal.wait_for(r"▾ inner.*\n.* quick.*\n.* ▸ nap")
        self.assertGreater(int(terminal.wait_for(r"\((\d+) probes\)")[1]), before)
        terminal.press("Left")
        terminal.wait_for(rf"\({before} probes\)")
        terminal.press("o")
        terminal.wait_for(r"slowest calls[\s\S]* request +tree-\d+")
        terminal.press("Escape")
        terminal.wait_for_no("slowest calls")
        terminal.press("x")
        terminal.wait_for("Stop timing the calls below: tree:request")
        terminal.press("Enter")
        terminal.wait_for_no("graph: request")

    def test_the_marker_is_of_what_is_slow_now_and_l_counts_only_slow_calls(self):
        process = self.at_gate(self.copy(TREE), "requests", 10**9)
        terminal = self.terminal("-p", process.pid, "-F", 0, "--budget", 0, "--graph",
                                 "tree:request", size=(80, 24))
        terminal.wait_for(r"\[2 Graph\][\s\S]*No call has finished")
        self.open_gate(process)
        # Its one nap of 300 ms leaves the window, but stays in the columns.
        terminal.wait_for(r"^ @ +1 .* 1 +1 +1 .* nap")
        terminal.wait_for(r"^   +1 +\d+ ms .* 1 +1 +1 .* nap")
        terminal.wait_for(r"^ [!#*] .* \d{3} ms .* ▾ request")
        terminal.answer("L", "take at least", "100s")
        terminal.wait_for(r"at least 100 s[\s\S]*No call has been that slow yet")
        terminal.answer("L", "take at least", "100us")
        terminal.wait_for("▾ request")

    def test_a_row_can_be_expanded_between_two_slices(self):
        process = self.start(self.copy(TREE), "recursion", 10**12)
        terminal = self.terminal("-p", process.pid, "-F", 0, "--budget", 5,
                                 "--graph", "tree:descend")
        terminal.wait_for(r"~[\d,]+ .* ▸ descend")
        # A slice that begins deep in the recursion also sees the root call go_between.
        terminal.press("2", "l", "Right")
        terminal.wait_for(r"(▾ descend(.*\n)+.*){2}▸ descend")

    def test_the_walk_down_to_the_running_redis_command(self):
        self.need_programs("redis-server", "redis-benchmark")
        socket = self.new_path(".socket")
        server = self.start(self.copy(shutil.which("redis-server")), "--port", 0,
                            "--unixsocket", socket, "--save", "")
        wait_until(socket.exists, "redis-server to listen")
        self.start("redis-benchmark", "-s", socket, "-l", "-P", 16, "-r", 100000, "-t", "zadd")
        terminal = self.terminal("-p", server.pid, size=(120, 60))
        self.select(terminal, "zslInsert")
        terminal.press("Enter")
        terminal.wait_for("Callers")
        terminal.press("E")
        self.select(terminal, "processCommand")
        terminal.answer("f", "Time the calls below: redis-server:processCommand",
                        "redis-server:processCommand")
        terminal.press("O")
        terminal.wait_for(r"▸ call\b")
        terminal.answer("\\", "Filter", "call")
        terminal.press("G")
        terminal.wait_for_selected(r"▸ call\b")
        terminal.press("Right", "Escape")
        terminal.wait_for(r"▾ call\b[\s\S]* ▸ zaddCommand")
