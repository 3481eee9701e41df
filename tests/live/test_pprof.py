"""Go's own profiles as input, and files and lines in those that functop writes."""
import gzip
import re
import shutil
import tempfile
from pathlib import Path

from harness.case import Report, quick
from harness.sampled import SampledCase
from harness.workload import Workload, line_in

from live.made_foreign import pprof
from live.reading import Reports

PROFILED = Workload("profiled.go")
INLINED = Workload("inlined.c", "-O2", "-g")
CPU = [("samples", "count"), ("cpu", "nanoseconds")]


class FromGo(Reports):
    profiles = None

    def profile(self, name):
        if not self.profiles:
            type(self).profiles = Path(tempfile.mkdtemp(prefix="functop-shared-"))
            self.addClassCleanup(shutil.rmtree, self.profiles)
            self.addClassCleanup(setattr, type(self), "profiles", None)
            self.run_program(PROFILED, cwd=self.profiles)
        return self.profiles / f"{name}.pprof"

    def by_pprof(self, path, unit, *options):
        """{function: (self, total)}"""
        text = self.pprof(path, "-top", "-nodefraction=0", f"-unit={unit}", *options)
        return {name: (int(own), int(total)) for own, total, name in re.findall(
            r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\S+)", text, re.MULTILINE)}

    def test_each_kind_has_the_figures_and_the_unit_that_pprof_gives(self):
        for name, kind, unit, ours in [
                ("cpu", "cpu", "ns", "ns"), ("cpu", "samples", "count", "samples"),
                ("heap", "inuse_space", "B", "bytes"), ("heap", "alloc_objects", "count", "count"),
                ("block", "delay", "ns", "ns"), ("mutex", "contentions", "count", "count")]:
            with self.subTest(kind=kind, profile=name):
                report = self.report(self.profile(name), "symbols", "-e", kind)
                theirs = self.by_pprof(self.profile(name), unit, f"-sample_index={kind}",
                                       "-noinlines")
                self.assertEqual(report.meta["unit"], ours)
                self.assertTrue(theirs)
                self.assertEqual({row["symbol"]: (row["self"], row["total"])
                                  for row in report.rows if row["symbol"] in theirs}, theirs)

    def test_the_heap_and_the_waits_are_those_of_the_program(self):
        for kind, size in ("inuse_space", 409600), ("alloc_space", 819200):
            self.assertEqual(self.report(self.profile("heap"), "symbols", "-e", kind).one(
                symbol="main.keep")["self"], size)
        self.assertEqual(self.report(self.profile("heap"), "symbols").one(
            symbol="main.keep")["calls"], 100)

    def test_inlined_frames_and_lines_come_in_and_go_out(self):
        path = self.profile("cpu")
        self.assertIn(("runtime.main", "main.main", "main.churn", "main.mix_[i]"),
                      self.folded(path))
        self.assertRegex(self.functop("annotate", path, "main.mix").stdout,
                         r"\d+\.\d% +\d+ .*the inlined line")
        self.functop("report", path, "-o", "again.pprof")
        listings = [self.pprof(each, "-list", r"main\.(mix|churn)")
                    for each in (path, "again.pprof")]
        self.assertRegex(listings[0], r"ms +\d+:.*the inlined line")
        self.assertEqual(*listings)


class Made(Reports):
    def written(self, *arguments, **options):
        (self.folder / "in").write_bytes(gzip.compress(pprof(*arguments, **options)))
        return "in"

    @quick
    def test_a_note_names_the_types_and_a_wrong_choice_is_refused(self):
        path = self.written(CPU, {"main:3;work:9+spin:20": (3, 3 * 10**7)}, seconds=2)
        report = self.report(path, "symbols")
        self.assertEqual((report.meta["samples"], report.meta["duration_ns"]), (3e7, 2e9))
        self.assertIn("cpu is shown. The file also has samples", report.meta["notes"][0])
        self.assertIn("has no event 'cycles'; it has samples and cpu",
                      self.functop("report", path, "-e", "cycles", status=1).stderr)

    def test_one_key_chooses_another_type(self):
        screen = self.terminal("open", self.written(
            [("alloc_space", "bytes"), ("inuse_space", "bytes")],
            {"main;passing": (8192, 0), "main;kept": (1024, 1024)}), size=(80, 24))
        screen.wait_for(r"100.0% .*1.0 KiB.* kept")
        screen.press("M")
        screen.wait_for("alloc_space")
        screen.press("Enter")
        screen.wait_for(r"88.9% .*8.0 KiB.* passing")

    def test_another_unit_is_converted(self):
        report = self.report(self.written([("wall", "milliseconds")], {"main": (7,)}), "symbols")
        self.assertEqual((report.meta["unit"], report.meta["samples"]), ("ns", 7e6))

    def test_negative_values_are_told_of(self):
        report = self.report(self.written([("space", "bytes")], {"a": (5,), "b": (-3,)}), "symbols")
        self.assertEqual(report.meta["samples"], 5)
        self.assertIn("negative", report.meta["notes"][0])

    def test_a_cut_anywhere_is_never_taken_for_the_whole(self):
        whole = pprof(CPU, {"main:3;work:9": (3, 30), "main:4": (1, 10)})[:-2]
        for size in range(1, len(whole)):
            (self.folder / "in").write_bytes(whole[:size])
            self.assertRegex(self.functop("report", "in", status=1).stderr,
                             r"^functop: .*\bin\b.*\n$")

    def test_two_profiles_compare_by_time_a_second(self):
        for name, seconds in ("old", 1), ("new", 4):
            (self.folder / name).write_bytes(pprof(CPU, {"main": (40, 4 * 10**8)}, seconds))
        report = Report(self.functop("diff", "old", "new", "--format", "json").stdout)
        self.assertEqual(report.one(symbol="main")["self_rate_change"], -3e8)


class Out(SampledCase, Reports):
    @quick
    def test_pprof_lists_the_lines_of_a_native_program(self):
        recording = self.record("--", INLINED, 300)
        self.functop("report", recording, "-o", "out.pprof")
        total = self.report(recording, "symbols").one(symbol="host")["total"]
        line = line_in(INLINED.source, "\twrapper(milliseconds)")
        listed = re.search(rf"(\d+) +{line}:\s+wrapper",
                           self.pprof("out.pprof", "-sample_index=0", "-list", "^host$"))
        self.assert_between(total - 1, int(listed[1]), total)
