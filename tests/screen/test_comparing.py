"""A file with a trigger, and the keys that compare two stretches of time."""
from harness.case import Case, Report, quick
from harness.keeping import BUSY, KeepingCase

from live import made

SIZE = (80, 24)


def first_row(pattern):
    return rf"CHANGE .*SYMBOL\n *{pattern}\n"


class InAFile(Case):
    def press(self, *keys, then):
        self.screen.press(*keys)
        return self.screen.wait_for(then)

    @quick
    def test_it_starts_at_the_trouble_and_one_key_compares_that_with_the_calm(self):
        self.screen = self.terminal("open", made.with_trouble(self.new_path()), size=SIZE,
                                    env={"TZ": "UTC"})
        self.screen.wait_for(r"from 19.0 to 23.0 s\s+400 samples(.*\n)+ +90.0 +90.0% .* spike")
        self.screen.wait_for(r"trigger cpu>150% at 20.0 s, 2023-11-14 22:13:40 UTC\s+the whole")
        bars, marks = self.screen.wait_for(r"^ 0 s (\S+) 25 s\n {5}( *)\^ +\^ trigger").groups()
        self.assertEqual(len(marks), len(bars) * 20 // 25)

        self.press("=", then=r"before: 0.0 to 18.0 s, after: 19.0 to 23.0 s")
        self.screen.wait_for(first_row(r"0 +900 ms/s +\+900 ms/s +app +spike"))
        self.screen.wait_for(r"100 ms/s +100 ms/s +0 +app +steady")
        self.screen.wait_for(r"^ {5}b+ *a+\^a+ +\^ trigger  b BEFORE  a AFTER")
        self.screen.answer("w", "Save as", "change.json")
        self.screen.wait_for("saved the symbols view")
        meta = Report((self.folder / "change.json").read_text()).meta
        self.assertEqual((meta["old_samples"], meta["samples"]), (180, 400))

        self.press("=", then=r"from 19.0 to 23.0 s")
        self.press("Escape", then=r"over 25.0 s(.*\n)+ +\^ +\^ trigger")
        self.press("=", then=r"before: 0.0 to 18.0 s, after: 19.0 to 23.0 s")

    def test_either_stretch_moves_by_itself(self):
        self.screen = self.terminal("open", made.with_spike(self.new_path(), 60, 23), size=SIZE)
        self.press("]", "=", then="there is no time before this")
        self.press("]", "]", "=", then=r"before: 10.0 to 20.0 s, after: 20.0 to 30.0 s\s+"
                                       r"100 samples before, 190 after")
        self.press("<", then="before: 0.0 to 10.0 s, after: 20.0 to 30.0 s")
        self.press("<", then="nothing earlier")
        self.press(">", ">", then=r"20.0 to 30.0 s, after: 20.0 to 30.0 s\s+the two overlap")
        self.press("<", "<", then="before: 0.0 to 10.0 s")
        self.press("]", "]", ">", ">", then=r"before: 20.0 to 30.0 s, after: 40.0 to 50.0 s\s+"
                                            r"190 samples before, 100 after")
        self.screen.wait_for(first_row(r".* -\S+ us/s +app +spike"))
        for pane in "4", "5", "1":
            self.press(pane, then=rf"\[{pane} ")
        self.press("Escape", then="from 40.0 to 50.0 s")

    def test_the_trigger_stays_text_and_moves_with_the_part_that_is_saved(self):
        path = made.with_trouble(self.new_path(), "a call of \x1b[2Jf took 1 s")
        self.screen = self.terminal("open", path, "--from", 10)
        self.screen.wait_for(r"a call of \\x1b\[2Jf took")
        self.screen.answer("w", "Save as", "part")
        self.screen.wait_for("saved a recording")
        meta = self.report("part", "symbols").meta
        self.assertEqual([meta[f"{name}_ns"] / made.SECOND
                          for name in ("trouble_from", "trigger", "trouble_to")], [9, 10, 13])
        self.terminal("open", path, "--to", 10).wait_for(r"over 10.0 s\s+100 samples")

    def with_ticks(self, ticks, trouble_from):
        recording, end = made.Recording(), int(ticks[-1] * made.SECOND)
        recording.add(made.TRIGGER, 0, "slow", "a call took long", end,
                      int(trouble_from * made.SECOND), end)
        for time in ticks:
            recording.sample(time - 0.1, ["main", "steady"])
            recording.tick(time)
        return self.terminal("open", recording.write(self.new_path()), size=SIZE)

    def test_the_trouble_has_none_of_a_stall_before_it(self):
        self.screen = self.with_ticks([8.25, 9.25, 10.25], trouble_from=8.75)
        self.press("=", then=r"before: 0.0 to 8.2 s, after: 8.2 to 10.2 s")
        self.screen.wait_for(r"trigger slow at(.|\n)*a call took long")

    def test_trouble_that_is_older_than_the_file_has_no_calm(self):
        self.screen = self.with_ticks([1, 2, 3], trouble_from=0)
        self.screen.wait_for(r"\^ trigger\n")
        self.press("=", then="it has no calm")


class Live(KeepingCase):
    def test_the_present_is_compared_with_a_calm_that_stays_until_a_reset(self):
        worker = self.moody()
        screen = self.terminal("-p", worker.pid, size=SIZE)
        screen.wait_for(r"last ([3-9]|10) s")
        screen.press("=")
        calm = screen.wait_for(r"before: \S+ to \S+ s")[0]
        worker.do("busy 0")
        screen.press(*"]" * 20)
        screen.wait_for(first_row(r"0 .* \+\S+ ms/s +moods +trouble"))
        end = screen.wait_for(calm + r", after: \S+ to (\S+) s")[1]
        screen.wait_for(calm + rf", after: \S+ to (?!{end})")
        screen.press("z")
        screen.wait_for(r"last \S+ s(.*\n)+.*SELF")

    def test_a_real_spike_opens_at_its_cause(self):
        worker = self.moody()
        recorder = self.keep(5, "--after", 1, "--when", BUSY, "-p", worker.pid)
        worker.do("calm 3000", "busy 0")
        screen = self.terminal("open", recorder.file(1), size=SIZE)
        screen.wait_for(r"SYMBOL\n.* trouble\n")
        screen.press("=")
        screen.wait_for(first_row(r"\S+( .s/s)? .* \+\S+ ms/s +moods +trouble"))
        screen.press("a")
        screen.wait_for(r"samples .* in trouble of moods")

    def test_memory_from_before_the_file_is_no_gain_of_the_calm(self):
        self.need_root("a probe")
        worker = self.moody()
        recorder = self.keep(4, "--after", 2, "--leaks", "-p", worker.pid)
        worker.do("keep 500", "calm 7000", "keep 10")
        screen = self.terminal("open", recorder.ask(), size=SIZE)
        screen.wait_for("keep_block")
        screen.press("=")
        screen.wait_for(first_row(r"0 .* \+\S+ KiB/s +keep_block"))
        screen.answer("w", "Save as", "copy")
        screen.wait_for("saved a recording")
        self.assertEqual(self.report("copy", "symbols").one(symbol="keep_block")["total"], 510000)
