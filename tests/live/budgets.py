"""A source over its budget, on a workload whose rate of calls no probe can change."""
from guest.probing import ProbeCase
from harness.workload import Workload

METRONOME = Workload("metronome.c", "-O2", "-g")
MILLISECONDS, CALLS_EACH = 3000, 20
CALLS = MILLISECONDS * CALLS_EACH


class BudgetCase(ProbeCase):
    def record_in_slices(self, view, *options):
        """Gives the source an eighth of what it needs. Returns the report and what was said."""
        # A slice that functop is late to start or end would be scaled by the wrong time.
        punctual, self.tolerance = ("chrt", "--rr", 1), 0.1
        if self.run_program(*punctual, "true", status=None).returncode:
            punctual, self.tolerance = (), 0.3
        program = self.copy(METRONOME)

        def record(budget, milliseconds):
            self.path = self.new_path()
            result = self.functop("record", "-o", self.path, "--budget", f"{100 * budget:.4f}",
                                  *options, "--", program, milliseconds, CALLS_EACH,
                                  prefix=punctual)
            return self.report(self.path, view), result.stderr

        unlimited, _ = record(0, 500)
        self.assertFalse(unlimited.meta["estimated"])
        budget = unlimited.meta["tracing_cost"] / 8
        report, said = record(budget, MILLISECONDS)
        self.assertTrue(report.meta["estimated"])
        # Its last slice may not have been paid for.
        self.assert_between(0.4, report.meta["tracing_cost"] / budget, 1.3)
        return report, said

    def assert_estimates(self, estimate, truth):
        """Only about a tenth of the calls were seen."""
        self.assertAlmostEqual(estimate, truth, delta=self.tolerance * truth)
