"""`functop diff`: time a second first, what is only noise, and what is gone."""
import random
import re

from harness import places
from harness.case import Report, quick
from harness.sampled import SampledCase
from harness.workload import Workload

from live import made
from live.made_foreign import pprof
from live.reading import Reports

PHASES = Workload("phases.c", "-O2")
HITS = Workload("hits.c", "-O2")
MILLISECOND = 10**6
FLAT = places.TESTS / "recordings/version1-functions.functop"


class Comparing(Reports):
    def diff(self, *arguments):
        return Report(self.functop("diff", *arguments, "--format", "json").stdout)

    def made(self, name, seconds=1, period=MILLISECOND, **counts):
        return made.with_stacks(self.folder / name, {
            f"main;{function}": count for function, count in counts.items()}, seconds,
            period=period)

    def written(self, name, text):
        (self.folder / name).write_text(text)
        return name


class Samples(Comparing):
    def setUp(self):
        super().setUp()
        self.old = self.made("old", gone=50, same=20, grew=30)
        self.new = self.made("new", 2, same=40, grew=140, fresh=20)

    def rows(self, *files):
        """{name: the columns before the image}, in their order."""
        return {name: re.findall(r"\(?[-+\d.]+(?:%| \w+/s)?\)?", columns)
                for columns, name in re.findall(r"^(.*?) +(?:app +)?([a-z]+)$",
                                                self.functop("diff", *files).stdout.split(
                                                    "SYMBOL\n")[1], re.MULTILINE)}

    @quick
    def test_time_a_second_comes_first_and_orders_the_rows(self):
        rows = self.rows(self.old, self.new)
        self.assertEqual(list(rows)[:3], ["gone", "grew", "fresh"])
        self.assertEqual(rows["gone"][:6],
                         ["50.0 ms/s", "0", "-50.0 ms/s", "50.0%", "0.0%", "-50.0%"])
        self.assertEqual(rows["same"][:3], ["20.0 ms/s", "20.0 ms/s", "0"])

    def test_a_function_is_unchanged_when_another_is_fixed(self):
        report = self.diff(self.made("a", fixed=700, same=200),
                           self.made("b", period=MILLISECOND // 2, fixed=100, same=400))
        same = report.one(symbol="same")
        self.assertEqual((same["self_rate"], same["self_rate_change"]), (200 * MILLISECOND, 0))
        self.assertAlmostEqual(same["self_change"], 0.8 - 2 / 9, places=4)
        self.assertEqual((report.rows[0]["symbol"], report.rows[0]["self_rate_change"]),
                         ("fixed", -650 * MILLISECOND))

    def test_without_two_durations_shares_are_compared(self):
        stacks = self.written("stacks", "main;same 40\nmain;grew 140\nmain;fresh 20\n")
        self.assertEqual(self.rows(self.old, stacks)["grew"][:3], ["30.0%", "70.0%", "+40.0%"])
        self.assertNotIn("self_rate", self.diff(self.old, stacks).rows[0])

    def test_chance_passes_for_a_change_at_most_one_time_in_twenty(self):
        draws = random.Random(1)
        files = [self.made(name, 100, doubled=doubled, **{
            f"f{i}": 1 + sum(draws.random() < 0.02 for _ in range(100 * (1 + i % 50)))
            for i in range(1000)}) for name, doubled in (("a", 100), ("b", 200))]
        report = self.diff(*files)
        changed = [row["symbol"] for row in report.rows
                   if row["self_rate_change"] and not row["self_is_noise"]]
        self.assertIn("doubled", changed)
        self.assert_between(20, len(changed), 55)
        self.assertEqual(self.rows(self.made("c", rare=4, same=9), self.made("d", same=9))[
            "rare"][2], "(-4.0 ms/s)")

    def test_bytes_that_are_held_are_compared_as_they_are(self):
        for name, size in ("a", 1 << 20), ("b", 10 << 20):
            (self.folder / name).write_bytes(pprof([("inuse_space", "bytes")], {"leak": (size,)}))
        self.assertRegex(self.functop("diff", "a", "b").stdout,
                         r"1.0 MiB +10.0 MiB +\+9.0 MiB +100.0% +100.0% .* leak")

    def test_pprof_gets_the_difference(self):
        self.functop("diff", self.old, self.new, "-o", "out.pprof")
        top = self.pprof("out.pprof", "-top", "-unit=ms")
        self.assertEqual({name: int(change) for change, name in re.findall(
            r"^ *(-?\d+)ms .* (\w+)$", top, re.MULTILINE)},
            {"grew": 110, "gone": -50, "same": 20, "fresh": 20})

    def test_json_and_folded_have_both_counts(self):
        report = self.diff(self.old, self.new)
        self.assertEqual((report.meta["old_samples"], report.meta["samples"]), (100, 200))
        self.assertEqual([report.one(symbol="grew")[key]
                          for key in ("old_self", "self", "self_change")], [30, 140, 0.4])
        self.assertIn("app;main;gone 50 0\n",
                      self.functop("diff", self.old, self.new, "--format", "folded").stdout)

    @quick
    def test_the_flame_graph_is_red_for_more_and_blue_for_less_and_has_what_is_gone(self):
        for files, hue, gone in (((self.old, self.new), "0,100%", "gone"),
                                 ((self.new, self.old), "220,100%", "fresh")):
            svg = self.functop("diff", *files, "--format", "svg").stdout
            colours = dict(re.findall(r'<title>(\w+) \(.*fill="hsl\((\d+,\d+%)', svg))
            self.assertEqual((colours["grew"], colours["same"][-3:]), (hue, ",0%"))
            self.assertEqual(re.findall(r'class="frame gone".*?<title>(\w+)', svg), [gone])

    @quick
    def test_it_shows_on_screen(self):
        screen = self.terminal("diff", self.old, self.new, size=(80, 24))
        screen.wait_for(r"BEFORE +AFTER +CHANGE.*\n +50.0 ms/s +0 +-50.0 ms/s +app +gone\n.*grew")
        screen.press("Enter")
        screen.wait_for(r"Callers of gone\n +50.0 ms/s +0 +-50.0 ms/s .* main")
        screen.answer("w", "Save as", "change.svg")
        screen.wait_for("saved .* as change.svg")
        self.assertIn("Differential flame graph", (self.folder / "change.svg").read_text())

    def test_a_renamed_program_is_still_the_same_program(self):
        for name in "app-1", "app-2":
            recording = made.Recording()
            for image, count in (name, 9), ("ld.so", 1):
                recording.sample(0.5, ["_start"], count, recording.image(image),
                                 thread=(7, 7, name))
            recording.write(self.folder / name)
        folded = self.functop("diff", "app-1", "app-2", "--format", "folded").stdout
        self.assertEqual(sorted(folded.splitlines()), ["_start 1 1", "_start 9 9"])

    def test_any_two_kinds_of_file_compare(self):
        (self.folder / "stacks").write_text("main;same 1\nmain;gone 3\n")
        report = Report(self.functop("diff", "stacks", self.old, "--format", "json").stdout)
        self.assertEqual(report.one(symbol="gone")["self_change"], -0.25)
        self.assertIn("different tools have named the functions", "".join(report.meta["notes"]))
        self.assertIn("has no samples", self.functop("diff", self.old, FLAT, status=1).stderr)


class Graphs(Comparing):
    def trace(self, name, *calls):
        """Each call is of root, and has the microseconds of its callees by name."""
        return self.written(name, "".join(
            " 0)               |  root() {\n"
            + "".join(f" 0)   {time}.000 us    |    {callee}();\n" for callee, time in call.items())
            + f" 0)   {1 + sum(call.values())}.000 us    |  }}\n" for call in calls))

    def setUp(self):
        super().setUp()
        self.files = (self.trace("old", {"same": 1, "slower": 2, "gone": 3}),
                      self.trace("new", {"same": 1, "slower": 4}, {"same": 1, "slower": 6}))

    @quick
    def test_each_path_has_its_calls_and_times_before_and_after(self):
        self.assertEqual({row["path"][-1]: (row["old_calls"], row["calls"], row["old_total_ns"],
                                            row["total_ns"])
                          for row in self.diff(*self.files).rows},
                         {"root": (1, 2, 7000, 14000), "same": (1, 2, 1000, 2000),
                          "slower": (1, 2, 2000, 10000), "gone": (1, 0, 3000, 0)})

    def test_text_and_the_screen_compare_the_averages(self):
        row = r"2.0 us +5.0 us +\+3.0 us .* slower"
        self.assertRegex(self.functop("diff", *self.files).stdout, row)
        screen = self.terminal("diff", *self.files, size=(80, 24))
        screen.wait_for(row)
        screen.press("H")
        screen.wait_for("Durations of root in the new file")
        self.assertNotIn("calls/s", screen.screen())


class RealDiff(SampledCase, Comparing):
    def test_two_builds_are_matched_by_name(self):
        old = self.record("--", PHASES, 400, 0)
        new = self.record("--", Workload("phases.c", "-O1", name="phases-2"), 0, 400)
        rows = Report(self.functop("diff", old, new, "--format", "json").stdout).rows
        self.assertEqual({row["symbol"]: round(row["total_change"]) for row in rows[:2]},
                         {"early": -1, "late": 1})
        self.assertEqual(len([row for row in rows if row["symbol"] == "main"]), 1)

    def test_probes_are_compared_by_their_exact_counts(self):
        self.need_root("a uprobe")
        files = [self.record("--probe", "probed", "--", HITS, input=f"{calls}\n")
                 for calls in (300, 1000)]
        row = self.diff(*files, "--view", "probes").rows[0]
        self.assertEqual((row["old_calls"], row["calls"]), (300, 1000))
        self.assertRegex(self.functop("diff", *files, "--view", "probes").stdout,
                         r"[\d,.]+/s +[\d,.]+/s +[-+][\d,.]+/s .*probed")
