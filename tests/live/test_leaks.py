"""The bytes that are still held, in workloads that keep known numbers of them."""
from guest.amounts import AmountsCase
from guest.holding import LEAKY, KnownLeaks, held_by
from harness.case import quick, without_sanitizers
from harness.waiting import wait_until
from harness.workload import Workload

from live.test_events import jemalloc

OBJECTS = Workload("leaky_objects.cc", "-O2", "-std=c++17")
ESTIMATED, MISSED_FREES = "over budget, so ~ marks estimates", "some frees went unwatched"


class Exact(KnownLeaks, AmountsCase):
    @quick
    def test_a_small_leak_among_large_blocks_is_found_to_the_byte(self):
        report = self.symbols("--leaks", "--budget", 0, "--", LEAKY, "requests", 1000)
        self.assertEqual(held_by(report), {"remember": (1000, 100000)})
        self.assertEqual([report.meta[key] for key in ("unit", "estimated", "warnings")],
                         ["bytes", False, []])
        self.assertEqual([(stack[-3:], size) for stack, size in self.folded(self.path).items()],
                         [(("main", "serve", "remember"), 100000)])
        self.assertRegex(self.functop("report", self.path).stdout,
                         r"97\.7 KiB held +1,000 blocks[\s\S]*BLOCKS +GROWTH/s")

    def test_jemalloc_is_followed(self):
        if not jemalloc():
            self.skipTest("jemalloc is not installed")
        self.assert_every_way_is_followed(self.start_gated(
            "env", f"LD_PRELOAD={self.copy(jemalloc())}", LEAKY, "every-way"))

    def test_each_form_of_delete_takes_its_block_off(self):
        held = held_by(self.symbols("--leaks", "--budget", 0, "--", OBJECTS))
        self.assertEqual({name: held[name] for name in held if name.startswith("by_")},
                         {"by_new": (10, 2100), "by_new_array": (10, 2200),
                          "by_nothrow_new": (10, 2300), "by_aligned_new": (10, 2560),
                          "by_aligned_array": (10, 5120)})

    def test_a_child_takes_its_blocks_with_it_when_it_exits_or_execs(self):
        process = self.start_gated(LEAKY, "family")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "--leaks", "--budget", 0) as recorder:
            def held():
                return {row["symbol"]: row["self"] for row in self.rows_so_far(recorder, "symbols")
                        if row["self"] and row["image"] == "leaky"}

            # A child's probes may come a little after its birth, so it allocates until it is seen.
            self.open_gate(process)
            self.reach_gate(process)
            wait_until(lambda: set(held()) == {"in_parent", "in_ended_child", "before_exec"}, held)
            self.open_gate(process)
            wait_until(lambda: held() == {"in_parent": 1100}, held)

    def test_growth_is_in_bytes_a_second(self):
        report = self.symbols("--leaks", "--budget", 0, "--", LEAKY, "steady", 1000)
        self.assertEqual(held_by(report), {"remember": (1000, 100000)})
        rate = 100000 / (report.meta["duration_ns"] / 1e9)
        for growth in report.meta["growth"], report.one(symbol="remember")["growth"]:
            self.assertAlmostEqual(growth, rate, delta=rate / 50)

    @without_sanitizers
    def test_a_full_table_of_blocks_is_admitted(self):
        self.path = self.new_path()
        said = self.functop("record", "-o", self.path, "--leaks", "--budget", 0, "--", LEAKY,
                            "hoard", 525000).stderr
        self.assertIn("only 524,288 blocks can be followed at once", said)
        report = self.report(self.path, "symbols")
        self.assertEqual(held_by(report), {"remember": (524288, 52428800)})
        self.assertIn("counts are too low", " ".join(report.meta["warnings"]))


class OverBudget(AmountsCase):
    def steadily(self, budget, milliseconds, each, idle_frees=0):
        """Blocks of 64 KiB are held all the time, and in the end all of them are freed."""
        punctual = self.real_time()
        truth = 100 * each * milliseconds
        tolerance = truth * (0.25 if punctual else 0.4)
        # A stall makes steady work look like bursts, or is paid for by a rest that outlasts the
        # work. The estimate is then marked as a lower bound, and may list nothing.
        for _ in range(3):
            report = self.symbols("--leaks", "--budget", budget, "--", LEAKY, "steady",
                                  milliseconds, each, idle_frees, prefix=punctual)
            self.assertTrue(report.meta["estimated"])
            self.assertLessEqual(set(held_by(report)), {"remember"})
            self.assertLessEqual(report.meta["samples"], truth + tolerance, report.meta)
            if report.meta["samples"] >= truth - tolerance or not report.meta["partial"]:
                break
        self.assertAlmostEqual(report.meta["samples"], truth, delta=tolerance, msg=report.meta)
        self.assertRegex(self.functop("report", self.path).stdout, r"~[\d.]+ [KM]iB .* remember")
        return " ".join(report.meta["warnings"])

    def cost_of(self, each, idle_frees=0):
        """In percent, without a limit."""
        return 100 * self.symbols("--leaks", "--budget", 0, "--", LEAKY, "steady", 300, each,
                                  idle_frees, prefix=self.real_time()).meta["tracing_cost"]

    def test_some_blocks_are_followed_whole_and_scaled_up(self):
        warnings = self.steadily(f"{self.cost_of(8) * 0.4:.2f}", 2000, 8)
        self.assertIn(ESTIMATED, warnings)
        self.assertNotIn(MISSED_FREES, warnings)

    def test_a_block_whose_free_was_missed_is_no_leak(self):
        # The first rest lasts over a second, and must be a small part of the whole.
        warnings = self.steadily(f"{self.cost_of(2, 60) / 8:.2f}", 8000, 2, 60)
        self.assertIn(ESTIMATED, warnings)
        self.assertIn(MISSED_FREES, warnings)
