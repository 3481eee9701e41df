"""Faults and allocations whose amounts are known. The host runs these cases, and guests some."""
from guest.probing import ProbeCase
from harness.workload import Workload

WAITS = Workload("waits.c", "-O2", "-pthread")
ALLOCATES = Workload("allocates.cc", "-O2", "-std=c++17")

# Calls and bytes.
SITES = {"small_site": (3000, 300000), "large_site": (1000, 900000), "by_calloc": (20, 4200),
         "by_new_realloc": (20, 4400), "by_growing": (40, 100200), "by_reallocarray": (20, 4600),
         "by_posix_memalign": (20, 4800), "by_aligned_alloc": (20, 5120),
         "by_memalign": (20, 5200), "by_valloc": (20, 5400), "by_new": (20, 5600),
         "by_new_array": (20, 5800), "by_nothrow_new": (20, 6000), "by_aligned_new": (20, 6200),
         "by_failing": (20, 0), "by_pointer": (20, 6400)}


class AmountsCase(ProbeCase):
    def symbols(self, *arguments, **options):
        self.path = self.record(*arguments, **options)
        return self.report(self.path, "symbols")

    def assert_sites(self, report):
        self.assertEqual({row["symbol"]: (row["calls"], row["total"])
                          for row in report.rows if row["symbol"] in SITES}, SITES)


class KnownAmounts:
    def test_touched_pages_are_counted_exactly(self):
        report = self.symbols("-e", "page-faults", "--", WAITS, "pages")
        self.assertEqual([report.one(symbol=name)["self"] for name in ("touch_few", "touch_many")],
                         [1000, 3000])
        self.assertEqual([report.meta[key] for key in ("unit", "source", "lost", "warnings")],
                         ["samples", "page-faults", 0, []])
        self.assertIn(("waits", "_start"), {stack[:2] for stack in self.folded(self.path)
                                            if stack[-1] == "touch_many"})

    def test_a_period_takes_one_fault_in_so_many(self):
        report = self.symbols("-e", "faults", "--period", 100, "--", WAITS, "pages")
        # Each CPU counts towards its own next sample.
        self.assertAlmostEqual(report.one(symbol="touch_many")["self"], 30, delta=3)
        self.assertEqual(report.meta["source"], "page-faults 1 in 100")

    def test_each_allocation_is_counted_once(self):
        report = self.symbols("--alloc", "--", ALLOCATES)
        self.assert_sites(report)
        self.assertEqual([report.meta[key] for key in ("unit", "estimated", "truncated")],
                         ["bytes", False, 0])
        self.assertEqual(report.one(symbol="large_site")["self"], 900000)
