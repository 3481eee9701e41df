"""Copies of /proc/profile, from this machine's kind and from others."""
import itertools
import random
import shutil
import struct

from harness.case import Case, quick
from harness.workload import Workload

from live.made import sample_bytes

READPROFILE = shutil.which("readprofile", path="/usr/sbin:/sbin:/usr/bin") or "readprofile"
BOARD = Workload("board.c", "-nostdlib", "-static", "-Wl,-e,first", name="vmlinux")
MAP = """\
{0:x} T _stext
{0:x} T first
{1:x} t $a
{1:x} t second
{2:x} W third
{3:x} T _etext
"""


class TickProfile(Case):
    def write(self, step, ticks, order="<", base=0xc0008000):
        """Three functions of 64 bytes, with {offset: ticks} in them."""
        words = [step] + [ticks.get(offset, 0) for offset in range(0, 192, step)]
        (self.folder / "profile").write_bytes(struct.pack(f"{order}{len(words)}I", *words))
        (self.folder / "map").write_text(MAP.format(*range(base, base + 256, 64)))

    def write_real(self):
        (self.folder / "profile").write_bytes(sample_bytes("profile"))
        (self.folder / "map").write_bytes(sample_bytes("kallsyms"))

    def classic(self):
        return self.functop("report", "profile", "--map", "map", "--format", "readprofile").stdout

    def ticks(self, *source):
        return {row["symbol"]: (row["self"], row["per_byte"])
                for row in self.report("profile", "symbols", *source or ["--map", "map"]).rows}

    @quick
    def test_a_real_profile_prints_as_readprofile_printed_it(self):
        self.write_real()
        self.assertEqual(self.classic(), sample_bytes("readprofile.txt").decode())

    def test_random_profiles_print_as_readprofile_prints_them(self):
        self.need_programs(READPROFILE)
        for seed, (step, order, base) in enumerate(itertools.product(
                (1, 4, 16, 128), "<>", (0xc0008000, 0xffffffff81000000))):
            dice = random.Random(seed)
            starts = [0, *sorted(dice.choices(range(4096), k=60)), 4096]
            names = ["_stext", *(f"f{index}" * dice.choice((1, 20)) for index in range(60)),
                     "_etext"]
            words = [step] + [dice.choice((0, 0, 1, 7, 60000)) for _ in range(4096 // step)]
            (self.folder / "profile").write_bytes(struct.pack(f"{order}{len(words)}I", *words))
            (self.folder / "map").write_text("".join(
                f"{base + start:08x} {dice.choice('TtWw')} {name}\n"
                for start, name in zip(starts, names)))
            self.assertEqual(self.classic(),
                             self.run_program(READPROFILE, "-p", "profile", "-m", "map").stdout,
                             (step, order, base))

    def test_each_bucket_goes_to_its_own_function(self):
        for step, order, base in itertools.product((1, 4, 32), "<>", (0x8000, 2**64 - 2**31)):
            self.write(step, {64 - step: 32, 64: 16, 128: 8, 192 - step: 3}, order, base)
            self.assertEqual(self.ticks(), {"first": (32, 0.5), "second": (16, 0.25),
                                            "third": (8, 0.125), "*unknown*": (3, 0)}, step)

    @quick
    def test_text_has_ticks_per_byte_unknown_and_total(self):
        self.write(4, {0: 96})
        self.assertRegex(self.functop("report", "profile", "--map", "map").stdout,
                         r"TICKS +SHARE +PER BYTE +FUNCTION\n +96 +100.0% +1.5000 +first\n"
                         r" +0 +0.0% +\*unknown\*\n +96 +100.0% +0.5000 +total\n")
        screen = self.terminal("open", "profile", "--map", "map", size=(80, 24))
        screen.wait_for(r"total 96 ticks, 0.5000 per byte(.*\n)+ +96 +100.0% +1.5000 +first")

    @quick
    def test_vmlinux_gives_names_and_code(self):
        self.write(4, {60: 4, 64: 12})
        self.assertEqual(self.ticks("--vmlinux", BOARD), self.ticks())
        code = self.report("profile", "annotation", "--symbol", "second", "--vmlinux", BOARD)
        self.assertEqual((code.rows[0]["text"], code.rows[0]["self"]), ("nop", 12))

    def test_a_map_that_cannot_be_right_is_refused(self):
        self.write(4, {0: 1})
        for text, message in [
            ("ffffffffffffffff B The real System.map is in the linux-image-<version>-dbg package\n",
             "is Debian's stub"),
            (MAP.format(0, 0, 0, 0), "are all zero"),
            (MAP.format(64, 128, 192, 99999), "the map is of another kernel"),
            ("1000 T main\n", "has no _stext"),
            (MAP.format(64, 128, 192, 256).replace(" t second", ""), "map, line 4"),
        ]:
            (self.folder / "map").write_text(text)
            self.assertIn(message,
                          self.functop("report", "profile", "--map", "map", status=1).stderr)
        self.assertIn("give --map", self.functop("report", "profile", status=1).stderr)
        self.functop("report", "profile", "--reset", status=2)
