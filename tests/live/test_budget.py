"""What the budget holds a busy target to, and what is shown of the figures that it costs."""
import os
import re
import subprocess
import sys

from guest.probing import ProbeCase, total
from guest.user_trees import calls_by_path
from harness.case import quick, without_sanitizers
from harness.workload import Workload

STRAIN = Workload("strain.c", "-O2", "-g", "-pthread")
RELAY = Workload("relay.c", "-O2", "-pthread")
NAPPING = Workload("napping.go")
SPLIT = Workload("split.c", "-O2")
REQUESTS, SLOW_ROWS = 200, 4000000


class StrainCase(ProbeCase):
    def run_under(self, *arguments, prefix=()):
        """Returns the numbers that the command has printed."""
        self.path = self.new_path()
        output = self.functop("record", "-o", self.path, *arguments, prefix=prefix).stdout
        return [int(word) for word in output.split()]

    def text(self, view):
        return self.functop("report", self.path, "--view", view).stdout


class GivingUpCallees(StrainCase):
    GRAPH = ("-F", 0, "--budget", 20, "--graph", "strain:handle", "--depth", 2)

    @quick
    def test_the_hottest_callee_goes_and_all_else_stays_exact(self):
        self.run_under(*self.GRAPH, "--", self.copy(STRAIN), "requests")
        graph = self.report(self.path, "graph")
        self.assertFalse(graph.meta["estimated"])
        for path in (["handle"], ["handle", "scan"], ["handle", "reply"]):
            row = graph.one(path=path)
            self.assertEqual((row["calls"], row["unfinished"], row["partial"]),
                             (REQUESTS, 0, False), path)
        rows = graph.one(path=["handle", "scan", "row"])
        self.assertTrue(rows["partial"])
        self.assert_between(REQUESTS / 2, rows["calls"], SLOW_ROWS / 20)
        self.assertRegex(graph.meta["notes"][0], r"no longer probed.*: row at strain\.c:\d+$")
        # No processor runs a row in under a nanosecond.
        self.assert_between(SLOW_ROWS, graph.one(path=["handle", "scan"])["max_ns"],
                            graph.one(path=["handle"])["max_ns"])

    def test_lifting_the_budget_brings_it_back(self):
        process = self.start_gated(self.copy(STRAIN), "requests", 2)
        self.reach_gate(process)
        terminal = self.terminal(*self.GRAPH, "-p", process.pid, size=(160, 40))
        probes = terminal.wait_for(r"handle \((\d+) probes")[1]
        self.open_gate(process)
        terminal.wait_for(r"no longer probed.*: row")
        terminal.wait_for(rf"handle \({int(probes) - 2} probes")
        self.reach_gate(process)
        terminal.press("B", "Enter")
        terminal.wait_for(rf"handle \({probes} probes")
        self.open_gate(process)
        terminal.wait_for(r" [1-9]\d+ .* reply\b")
        self.assertNotIn("no longer probed", terminal.screen())


class Estimates(StrainCase):
    def test_a_function_that_runs_flat_out_gets_a_lower_bound(self):
        [calls] = self.run_under("-F", 0, "--budget", 20, "--graph", "strain:hot", "--",
                                 self.copy(STRAIN), "flat-out", 1200)
        graph = self.report(self.path, "graph")
        root = graph.one(path=["hot"])
        self.assertEqual((root["estimated"], root["partial"]), (True, True))
        self.assert_between(1000, root["calls"], calls)
        self.assertGreaterEqual(root["max_ns"], max(row["max_ns"] for row in graph.rows))
        self.assertIn("true counts may be higher", graph.meta["notes"][0])
        self.assert_between(0.3 * root["calls"], graph.one(path=["hot", "reply"])["calls"],
                            1.01 * root["calls"])
        self.assertRegex(self.text("graph"), r" >~[\d,]+ .* hot\b")

    def test_no_time_from_slices_is_shown_as_exact(self):
        self.run_under("-F", 0, "--budget", 10, "--probe", "work_for time", "--",
                       self.copy(STRAIN), "deep", 600)
        self.assertRegex(self.text("probes"), r"~[\d,]+( +[>?][\d.]+ [um]s){3} .*work_for")

    def test_a_burst_is_not_multiplied(self):
        program, punctual = self.copy(STRAIN), self.real_time()

        def is_lower_bound():
            self.run_under("-F", 0, "--budget", 5, "--probe", f"{program}:hot", "--",
                           "chrt", "--other", 0, program, "bursts", 15000, prefix=punctual)
            row = self.report(self.path, "probes").one()
            self.assertTrue(row["estimated"])
            self.assert_between(100, row["calls"], 15000)
            return row["partial"]

        # A slice that ends late, after its burst, gives no sign of what the rest has missed. No
        # priority helps if it is the host that holds functop back.
        self.assertTrue(is_lower_bound() or not punctual or is_lower_bound(), self.text("probes"))


@without_sanitizers
class Harm(StrainCase):
    def share_added(self, *options, prefix=()):
        """Of the workload's CPU time, by its own count of what it has got done."""
        program = self.copy(STRAIN)
        [probed] = self.run_under("-F", 0, "--probe", f"{program}:hot", *options, "--", *prefix,
                                  program, "flat-out", 300)
        return 1 - probed / int(self.run_program(program, "flat-out", 300).stdout)

    def test_the_cost_to_the_target_is_what_it_has_lost(self):
        added = self.share_added("--budget", 0)
        self.assert_between(added / 2, self.report(self.path, "probes").meta["target_cost"], 1)
        self.assertRegex(self.text("probes"), r"own cost [\d.]+%\s+target cost ~\d\d+%")

    def test_a_hit_that_takes_long_for_its_deep_stack_is_charged_whole(self):
        program = self.copy(STRAIN)
        [probed] = self.run_under("-F", 0, "--budget", 0, "--probe", "reply", "--", program, "deep",
                                  500)
        added = 1 - probed / int(self.run_program(program, "deep", 500).stdout)
        self.assert_between(added / 2, self.report(self.path, "probes").meta["target_cost"], 1)

    def test_a_target_that_waits_for_its_cpu_has_a_share_of_what_it_gets(self):
        pinned = ("taskset", "-c", max(os.sched_getaffinity(0)))
        self.start(*pinned, SPLIT, 10**9)
        self.share_added("--budget", 20, prefix=(*pinned, "nice", "-n", 7))
        self.assert_between(0.02, self.report(self.path, "probes").meta["target_cost"], 0.4)

    def test_sampling_has_a_cost_for_each_sample(self):
        costs = [self.report(self.record("-F", rate, "--", SPLIT, 300), "symbols")
                 .meta["target_cost"] for rate in (199, 4999)]
        self.assert_between(5, costs[1] / costs[0], 125)


class Hooks(StrainCase):
    def test_waits_are_counted_in_slices_and_a_long_one_keeps_its_length(self):
        _, slept = self.run_under("--off-cpu", "--budget", 3, "--", RELAY, 200000)
        report = self.report(self.path, "symbols")
        self.assertTrue(report.meta["estimated"])
        # Its budget is a share of the CPU time that a busy machine leaves the target.
        self.assert_between(0.001, report.meta["tracing_cost"], 0.06)
        self.assert_between(0.002, report.meta["target_cost"], 0.15)
        # The rests in which it was born and woke may be missing.
        self.assert_between(0.6, report.one(symbol="bystander")["total"] / slept, 1.15)

    def test_waits_that_the_hooks_hold_back_are_a_lower_bound(self):
        self.run_under("--off-cpu", "--budget", 20, "--", RELAY, 100000, 300)
        meta = self.report(self.path, "symbols").meta
        self.assertEqual((meta["estimated"], meta["partial"]), (True, True))

    def test_a_first_rest_that_outlasts_the_run_loses_no_sleep(self):
        crowd = self.start_gated(STRAIN, "threads", 1000)
        self.reach_gate(crowd)
        busy = self.start(RELAY, 10**9)
        report = self.report(self.record("-p", f"{crowd.pid},{busy.pid}", "--off-cpu", "--budget",
                                         0.05, "--duration", 0.8), "symbols")
        self.assertTrue(report.meta["estimated"])
        self.assertAlmostEqual(report.one(symbol="idle")["total"] / report.meta["duration_ns"],
                               1000, delta=100)

    def test_a_wake_up_on_an_idle_cpu_is_charged_only_a_part_of_what_it_takes(self):
        dozing = ("import time\nfor _ in range(20000): time.sleep(5e-5)\n"
                  "print(time.process_time())")
        target = self.start_gated(STRAIN, "threads", 1)
        self.reach_gate(target)
        for view, *hooks in (("symbols", "--off-cpu"),
                             ("probes", "-F", 0, "--probe", "libc:ftruncate slow=1s")):
            with self.recording("-p", target.pid, "--budget", 0, *hooks) as recorder:
                outsiders_time = float(subprocess.check_output([sys.executable, "-c", dozing]))
            meta = self.report(recorder.path, view).meta
            self.assert_between(0, meta["tracing_cost"] * meta["duration_ns"] / 1e9,
                                outsiders_time / 2)

    def test_a_counted_event_is_exact_unless_it_is_over_the_budget(self):
        self.run_under("-e", "context-switches", "--", RELAY, 50000)
        report = self.report(self.path, "symbols")
        self.assertFalse(report.meta["estimated"])
        self.assert_between(99000, report.one(symbol="pass")["total"], 210000)
        self.run_under("-e", "context-switches", "--budget", 3, "--", RELAY, 100000)
        report = self.report(self.path, "symbols")
        self.assertTrue(report.meta["estimated"])
        self.assert_between(0.002, report.meta["tracing_cost"], 0.08)


class Corrections(StrainCase):
    def test_the_traps_of_other_goroutines_are_not_taken_off_a_sleep(self):
        [slept] = self.run_under("-F", 0, "--budget", 0, "--probe", "main.nap time", "--probe",
                                 "main.busy time", "--", self.copy(NAPPING))
        rows = self.report(self.path, "probes").where(probe="main.nap")
        self.assert_between(3 * 10**8, total(rows, "total_ns"), slept)

    def test_doubt_belongs_to_a_figure(self):
        self.probe(["seldom_slow time"], STRAIN, "seldom-slow", 200000)
        average, p99, longest = re.search(r"(\S+ .?s) +(\S+ .?s) +(\S+ .?s) .*seldom_slow",
                                          self.text("probes")).groups()
        self.assertRegex(average, r"^\d.* [um]s$")
        self.assertRegex(longest, r"^\d.* m?s$")
        self.assertNotRegex(p99, r"^[?<]?0 ns")

    def test_no_call_is_corrected_to_nothing(self):
        self.run_under("-F", 0, "--budget", 0, "--graph", "strain:seldom_slow", "--",
                       self.copy(STRAIN), "seldom-slow", 0)
        graph = self.report(self.path, "graph")
        self.assertEqual(calls_by_path(graph), {"seldom_slow": 1000})
        self.assertGreater(graph.one()["histogram"][0]["up_to_ns"], 0)
        self.assertGreaterEqual(graph.one()["total_ns"], 1000)
        self.assertNotRegex(self.text("graph"), r"[ ?<]0 ns .* seldom_slow")
