"""Samples on lines and instructions, and finding the code to put them on."""
import re
import shutil

from harness import places
from harness.case import Case, Report, quick
from harness.sampled import FINELY, SampledCase
from harness.workload import Workload

from live import made

LINES = Workload("lines.c", "-O2", "-g")
OTHER_BUILD = Workload("lines.c", "-O1", "-g")
MOVED = Workload("lines.c", "-O2", "-g", f"-fdebug-prefix-map={places.SOURCE}=/built/elsewhere")


def share(report, text, column="total"):
    return 100 * sum(row[column] for row in report.rows if text in row["text"]) / report.meta[
        "symbol_samples"]


class Annotating(Case):
    def annotate(self, *arguments, **options):
        return Report(self.functop("annotate", *arguments, "--format", "json", **options).stdout)


class Annotation(SampledCase, Annotating):
    def record_lines(self, program, milliseconds=200):
        return self.record(*FINELY, "--", program, milliseconds)

    def assert_hot_loop(self, report):
        """Chance moves the share of 1,000 samples by 1.4."""
        self.assertAlmostEqual(share(report, "the hot loop"), 75, delta=7)

    @quick
    def test_each_line_has_its_share_in_each_form(self):
        path = self.record_lines(LINES, 1000)
        source = self.annotate(path, "work", "--source", env={"PATH": ""})
        self.assertAlmostEqual(share(source, "the hot loop"), 75, delta=3)
        self.assertAlmostEqual(share(source, "folded_in(steps)"), 25, delta=3)
        self.assertEqual([(row["inlined"], row["line"]) for row in source.rows
                          if "the inlined loop" in row["text"]], [("folded_in", 9)])
        self.assertEqual(source.meta["symbol_samples"],
                         self.report(path, "symbols").one(symbol="work")["self"])
        for options, kinds in [(["--source"], {"source"}), (["--asm"], {"instruction"}),
                               ([], {"source", "instruction"})]:
            report = self.annotate(path, "work", *options)
            self.assertEqual({row["kind"] for row in report.rows}, kinds)
            self.assertEqual(share(report, "", "self"), 100)

        text = self.functop("annotate", path, "folded_in").stdout
        self.assertIn("in work of lines, where folded_in is inlined", text)
        self.assertRegex(text, r"/> .*\n(.*\|.*\n)+.*\\- j\w+ ")
        self.assertRegex(text, r"call\w* +0x\w+ <helper>")
        self.assertRegex(text, r"the inlined loop.*folded_in \[inlined\] lines.c:9")

    def test_instructions_are_those_of_objdump(self):
        rows = self.annotate(self.record("--", LINES, 100), "work", "--asm").rows
        listed = self.run_program("objdump", "--disassemble=work", "--no-show-raw-insn", LINES)
        self.assertEqual([row["address"][2:] for row in rows],
                         re.findall(r"(?m)^ +(\w+):\t", listed.stdout))

    def test_missing_source_is_sought_and_can_be_given(self):
        path = self.record_lines(MOVED)
        report = self.annotate(path, "work", "--source")
        self.assertEqual({row["kind"] for row in report.rows}, {"instruction"})
        self.assertIn("sought at /built/elsewhere/tests/workloads/lines.c", report.meta["notes"][0])
        for folder in places.SOURCE, places.TESTS / "workloads":
            found = self.annotate(path, "work", "--source", "--source-dir", folder)
            self.assert_hot_loop(found)

    def test_another_build_is_refused_and_the_right_one_is_found(self):
        program = self.copy(LINES)
        path = self.record_lines(program)
        build_id = self.report(path, "images").one(image="lines")["build_id"]
        shutil.copy(OTHER_BUILD, program)
        # perf may have left the right build in ~/.debug.
        home = {"HOME": str(self.folder)}
        self.assertRegex(self.functop("annotate", path, "work", status=1, env=home).stderr,
                         f"{program} is another build .* not {build_id}")
        program.unlink()
        self.assertIn(f"{program} with build id {build_id} is not on this machine",
                      self.functop("annotate", path, "work", status=1, env=home).stderr)
        for place in "lines", str(program)[1:], f".build-id/{build_id[:2]}/{build_id[2:]}":
            symfs = self.new_path()
            (symfs / place).parent.mkdir(parents=True)
            shutil.copy(LINES, symfs / place)
            self.assert_hot_loop(self.annotate(path, "work", "--symfs", symfs))

    def test_a_stripped_function_has_its_assembly(self):
        program = self.copy(LINES)
        self.run_program("strip", program)
        path = self.record("--", program, 200)
        report = self.annotate(path, self.report(path, "symbols").rows[0]["symbol"])
        self.assertEqual(share(report, "", "self"), 100)
        self.assertIn("has no line numbers", report.meta["notes"][0])
        self.assertIn("no sample has 'work'",
                      self.functop("annotate", path, "work", status=1).stderr)

    @quick
    def test_keys_find_hot_lines_and_follow_jumps_and_calls(self):
        screen = self.terminal("open", self.record("--", LINES, 500), size=(80, 24))
        screen.wait_for_selected("work")
        screen.press("a")
        screen.wait_for("in work of lines")
        screen.press("v")
        screen.wait_for_selected(r"% +21 +for \(long")
        screen.press("l")
        screen.wait_for_selected(r"% +9 .*folded_in \[inlined\]")
        screen.press("v", "/", "j", "l", " ", "Enter")
        screen.wait_for_selected(r"└─ jl ")
        screen.press("Enter")
        screen.wait_for_selected("┌▸ ")
        screen.answer("/", "Search", "call")
        screen.wait_for_selected("<helper>")
        screen.press("Enter")
        screen.wait_for(r"in helper of lines(.*\n)+.* ret")
        screen.press("Escape")
        screen.wait_for_selected("<helper>")

    def test_live_it_shows_the_running_file_though_that_was_replaced(self):
        program = self.copy(LINES)
        workload = self.start(program, 10**9)
        program.unlink()
        shutil.copy(OTHER_BUILD, program)
        screen = self.terminal("-d", 0.2, "-p", workload.pid, size=(160, 50))
        screen.wait_for_selected("work")
        screen.press("a")
        screen.wait_for(r"in work of lines(.*\n)+ +\d\d\.\d% +21 .*the hot loop")
        self.assertNotIn("another build", screen.screen())


class OtherProcessor(Annotating):
    @quick
    def test_arm64_code_is_read_from_symfs(self):
        self.need_programs("clang", "ld.lld")
        (self.folder / "app.c").write_text("volatile int v;\nvoid spin(void)\n{\n"
                                           "\tfor (;;) v++;\n}\n")
        self.run_program("clang", "--target=aarch64-linux-gnu", "-O1", "-g", "-nostdlib", "-static",
                         "-fuse-ld=lld", "-Wl,-e,spin,--build-id=0xabcdef12,-Ttext=0x400000",
                         "-o", "app", "app.c")
        recording = made.Recording()
        recording.sample(0.5, ["spin"], 9, recording.image(build_id="abcdef12"), address=0x400004)
        recording.tick(1)
        report = self.annotate(recording.write(self.new_path()), "spin", "--symfs", self.folder)
        self.assertRegex(report.one(kind="instruction", total=9)["text"], r"^ldr +w\d+, \[x")
        self.assertEqual(share(report, "v++"), 100)
