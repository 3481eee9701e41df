"""A source over its budget, on a workload whose rate of calls no probe can change."""
from guest.probing import ProbeCase
from harness.workload import Workload

METRONOME = Workload("metronome.c", "-O2", "-g")
MILLISECONDS, MOST_CALLS_EACH = 3000, 20
# A metronome that spent more of its time in probes could fall behind.
LARGEST_COST = 0.25


class BudgetCase(ProbeCase):
    def record_in_slices(self, view, *options, **running):
        """Gives the source an eighth of what it needs. Returns the report and what was said.

        `self.calls` is the true number of calls.
        """
        # A slice that functop is late to start or end would be scaled by the wrong time.
        punctual = self.real_time()
        self.tolerance = 0.2 if punctual else 0.35
        program = self.copy(METRONOME)

        def record(budget, milliseconds, calls_each):
            self.path = self.new_path()
            result = self.functop("record", "-o", self.path, "--budget", f"{100 * budget:.4f}",
                                  *options, "--", program, milliseconds, calls_each,
                                  prefix=punctual, **running)
            self.calls = int(result.stdout)
            return self.report(self.path, view), result.stderr

        calls_each = MOST_CALLS_EACH
        unlimited, _ = record(0, 500, calls_each)
        while unlimited.meta["tracing_cost"] > LARGEST_COST and calls_each > 1:
            calls_each = max(calls_each // 4, 1)
            unlimited, _ = record(0, 500, calls_each)
        self.assertFalse(unlimited.meta["estimated"])
        budget = unlimited.meta["tracing_cost"] / 8
        report, said = record(budget, MILLISECONDS, calls_each)
        self.assertTrue(report.meta["estimated"])
        # Its last slice may not have been paid for.
        self.assert_between(0.4, report.meta["tracing_cost"] / budget, 1.3)
        return report, said

    def assert_estimates(self, estimate, truth):
        """Only about a tenth of the calls were seen."""
        self.assertAlmostEqual(estimate, truth, delta=self.tolerance * truth)
