"""Where a probe goes, and which register it takes for an argument."""
from guest.probing import ProbeCase
from harness.workload import Workload

FILLS = Workload("fills.c", "-O2")
# 16 MiB of fresh pages, at 100 GB a second.
LEAST_FILL = 160_000


class SlowInstructions(ProbeCase):
    def run_fills(self, view, *arguments):
        """The report, and the time that each function took as its caller saw it."""
        path = self.new_path()
        told = self.functop("record", "-o", path, "-F", 0, "--budget", 0, *arguments, "--",
                            self.copy(FILLS)).stdout
        return self.report(path, view), list(map(int, told.split()))

    def test_a_time_holds_the_work_before_the_first_push_or_says_that_it_does_not(self):
        report, took = self.run_fills("probes", "--probe", "before_push time",
                                      "--probe", "at_once time")
        self.assert_between(LEAST_FILL, report.one(probe="before_push")["max_ns"], took[0])
        self.assertNotIn("may be slow", report.one(probe="before_push")["note"])
        self.assertIn("its times leave that out", report.one(probe="at_once")["note"])

    def test_work_after_a_call_is_the_callers_own_or_a_note_says_that_it_is_not(self):
        report, took = self.run_fills("graph", "--graph", "fills:between_calls",
                                      "--graph", "fills:on_return")
        self.assert_between(LEAST_FILL, report.one(path=["between_calls"])["self_ns"], took[1])
        notes = "; ".join(report.meta["notes"])
        self.assertIn("1 of the calls in on_return include the next instruction", notes)
        self.assertNotIn("between_calls", notes)
