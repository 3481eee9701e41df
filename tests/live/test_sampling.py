"""Sampling programs whose true profile is known."""
from harness.case import Case
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")


class Sampling(Case):
    def setUp(self):
        super().setUp()
        self.need_sampling()

    def test_burn_is_on_top(self):
        symbols = self.report(self.record("--", SPLIT, 1000), "symbols")
        self.assertEqual((symbols.rows[0]["symbol"], symbols.rows[0]["image"]), ("burn", "split"))
        self.assertGreater(symbols.share(symbol="burn"), 95)
