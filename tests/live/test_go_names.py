"""A stripped Go program with C in it, whose Go code is not at the start of .text."""
from harness.case import without_sanitizers
from harness.sampled import SampledCase
from harness.workload import Workload

from live.test_foreign_files import replace_section

WHOLE = ("runtime.goexit", "runtime.main", "main.main", "main.outer", "main.(*counter).inner")
STRIPPED = Workload("with_c.go", "-ldflags=-s -w")
TEXT_START = slice(24, 32)


class GoWithC(SampledCase):
    def setUp(self):
        super().setUp()
        self.need_programs("go", "gcc", "objcopy")

    def section(self, name):
        self.run_program("objcopy", "-O", "binary", "-j", name, STRIPPED, "section")
        return bytearray((self.folder / "section").read_bytes())

    def as_of_go_1_26(self):
        """Its table lacks the start of the text, and its module record is in .go.module.
        An older runtime insists on that start, so the table that it loads is left as it was."""
        program, table = self.copy(STRIPPED, "app"), self.section(".gopclntab")
        if not self.section(".go.module"):
            program.write_bytes(program.read_bytes().replace(b"\0.noptrdata\0", b"\0.go.module\0"))
        table[TEXT_START] = bytes(8)
        replace_section(program, ".gopclntab", table)
        return program

    def assert_named(self, program):
        stacks = self.stacks_of(program)
        self.assertEqual(max(stacks, key=stacks.get), WHOLE)

    @without_sanitizers
    def test_the_table_does_not_say_where_the_text_starts(self):
        self.assert_named(self.as_of_go_1_26())

    def test_position_independent_with_pointers_left_to_the_loader(self):
        self.need_programs("ld.lld")
        self.assert_named(Workload("with_c.go", "-buildmode=pie",
                                   "-ldflags=-s -w -extldflags=-fuse-ld=lld"))

    @without_sanitizers
    def test_no_names_are_better_than_wrong_ones(self):
        program = self.as_of_go_1_26()
        replace_section(program, ".go.module", bytes(1024))
        symbols = self.report(self.record("--", program), "symbols")
        self.assertRegex(symbols.rows[0]["symbol"], r"^app\+0x")
        self.assertFalse([row for row in symbols.rows if row["symbol"].startswith("runtime.")])
