"""Timed trees of user calls. The host runs these cases, and guests some."""
from guest.probing import GROWING, ProbeCase
from harness.workload import Workload

TREE = Workload("tree.cc", "-O2", "-g")
TREE_O0 = Workload("tree.cc", "-O0")


def calls_by_path(report, field="calls"):
    return {" ".join(row["path"]): row[field] for row in report.rows}


class TreeCase(ProbeCase):
    def graph(self, root, depth, *arguments, program=TREE, prefix=(), options=()):
        program = self.copy(program)
        self.path = self.record("-F", 0, "--graph", f"{program.name}:{root}", *options,
                                *(["--depth", depth] if depth else []), "--", program, *arguments,
                                prefix=prefix)
        report = self.report(self.path, "graph")
        for row in report.rows:
            below = sum(child["total_ns"] for child in report.rows
                        if child["path"][:-1] == row["path"])
            if not row["unfinished"]:
                self.assertLessEqual(below + row["self_ns"], row["total_ns"], row)
        return report


class Trees:
    def test_only_calls_below_the_root_count_in_each_thread(self):
        for program in (TREE, TREE_O0):
            report = self.graph("request", 2, "threads", 10, program=program)
            self.assertEqual(calls_by_path(report), {
                "request": 30, "request quick": 30, "request inner": 60,
                "request inner quick": 60, "request inner nap": 60, "request nap": 3,
                "request nap usleep": 3, "request mkdir": 30})
            self.assertFalse(any(row["unfinished"] or row["partial"] for row in report.rows))

    def test_under_a_threshold_only_slow_calls_count_with_all_their_callees(self):
        report = self.graph("request", 2, "threads", 10, options=["--threshold", "290ms"])
        # A crowded machine can hold up another call for that long.
        slow = report.one(path=["request"])["calls"]
        self.assert_between(3, slow, 6)
        self.assertEqual(calls_by_path(report), {
            "request": slow, "request quick": slow, "request inner": 2 * slow,
            "request inner quick": 2 * slow, "request inner nap": 2 * slow, "request nap": 3,
            "request nap usleep": 3, "request mkdir": slow})
        self.assertFalse(any(row["unfinished"] or row["partial"] for row in report.rows))
        self.assertGreaterEqual(report.one(path=["request", "nap"])["total_ns"], 900_000_000)
        self.assertGreaterEqual(min(call["duration_ns"] for call in
                                    self.report(self.path, "slowest").rows), 290_000_000)

    def test_every_kind_of_call_is_named_by_its_real_target(self):
        self.assertIn(b"kinds.cold", TREE.path.read_bytes())
        calls = calls_by_path(self.graph("kinds", 2, "kinds", 40))
        self.assertEqual(calls, {
            "kinds": 40, "kinds Circle::draw()": 30, "kinds Square::draw()": 10, "kinds quick": 40,
            "kinds getpid": 40, "kinds by_jump": 40, "kinds by_jump inner": 40,
            "kinds complain": 4, "kinds nap": 40, "kinds nap usleep": 40})

    def test_recursion_counts_the_outermost_call_as_the_root(self):
        self.assertEqual(calls_by_path(self.graph("descend", None, "recursion", 5)),
                         {"descend": 5, "descend descend": 5})
        deep = calls_by_path(self.graph("descend", 20, "recursion", 5))
        self.assertEqual((len(deep), set(deep.values())), (10, {5}))

    def test_throws_longjmps_and_a_thread_that_exits_leave_calls_unfinished(self):
        report = self.graph("catcher", None, "escapes")
        calls, unfinished = calls_by_path(report), calls_by_path(report, "unfinished")
        self.assertEqual([(calls[path], unfinished[path])
                          for path in ("catcher", "catcher leave", "catcher quick")],
                         [(91, 31), (91, 61), (30, 0)])

    def test_swapcontext_keeps_each_call_with_its_stack(self):
        report = self.graph("switcher", None, "contexts", 20)
        self.assertEqual(calls_by_path(report),
                         {"switcher": 40, "switcher swapcontext": 40, "switcher quick": 39})
        self.assertEqual(report.one(path=["switcher"])["unfinished"], 1)

    def test_signal_handlers_and_forked_children_are_not_taken_for_callees(self):
        self.assertEqual(calls_by_path(self.graph("troubled", None, "troubles", 10)), {
            "troubled": 10, "troubled raise": 10, "troubled fork": 10, "troubled wait": 10,
            "troubled quick": 10})

    def test_go_is_followed_by_goroutine(self):
        report = self.graph("main.expedition", 3, program=GROWING)
        self.assertEqual({(row["calls"], row["unfinished"]) for row in report.rows
                          if row["path"][-1].startswith("main.")}, {(8, 0)})
        self.assertEqual(report.one(path=["main.expedition"] + ["main.climb"] * 3)["calls"], 8)
