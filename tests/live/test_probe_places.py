"""Where a probe goes, and which register it takes for an argument."""
from guest.probing import ProbeCase, total
from harness.workload import Workload

FILLS = Workload("fills.c", "-O2")
RESULTS = [Workload("results.cc", level) for level in ("-O0", "-O2")]
TYPED_RESULTS = Workload("results.cc", "-O0", "-g")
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
        self.assertNotIn("may be slow", report.one(probe="before_push").get("note", ""))
        self.assertIn("its times leave that out", report.one(probe="at_once")["note"])

    def test_work_after_a_call_is_the_callers_own_or_a_note_says_that_it_is_not(self):
        report, took = self.run_fills("graph", "--graph", "fills:between_calls",
                                      "--graph", "fills:on_return")
        self.assert_between(LEAST_FILL, report.one(path=["between_calls"])["self_ns"], took[1])
        notes = "; ".join(report.meta["notes"])
        self.assertIn("1 call in on_return may seem too slow", notes)
        self.assertNotIn("between_calls", notes)


class HiddenResultPointer(ProbeCase):
    def sums_and_notes(self, specs, program):
        report = self.probe(specs, program)
        rows = [[row for row in report.rows if spec.split()[0] in row["probe"]] for spec in specs]
        return [(total(each, "sum"), each[0].get("note", "")) for each in rows]

    def test_it_is_skipped_where_name_and_code_show_it(self):
        for program in RESULTS:
            for found, note in self.sums_and_notes(["padding sum=arg0", "Ruler::line sum=arg1",
                                                    "widened sum=arg0:i32"], program):
                self.assertEqual(found, 700)
                self.assertIn("through a hidden pointer", note)

    def test_a_note_warns_where_it_cannot_be_told(self):
        for _, note in self.sums_and_notes(["large sum=arg0:i32", "relayed sum=arg0"], RESULTS[1]):
            self.assertIn("arg0 may be a hidden pointer", note)
        self.assertIn("arg0 may be a hidden pointer",
                      self.probe(["large time"], RESULTS[1]).one()["note"])

    def test_no_note_warns_where_there_can_be_none(self):
        found = self.sums_and_notes(["checked sum=arg0:i32", "Ruler::Ruler sum=arg1",
                                     "twice sum=arg0"], RESULTS[1])
        self.assertEqual([(each, "hidden" in note) for each, note in found], [(700, False)] * 3)

    def test_dwarf_shows_it_for_a_small_structure_that_is_packed(self):
        specs = ["large sum=n", "packed sum=n", "pair sum=n"]
        self.assertEqual(self.sums_and_notes(specs, TYPED_RESULTS), [(700, "")] * 3)
