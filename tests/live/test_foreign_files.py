"""Whatever a watched process does with its files costs their names, and nothing else."""
import os
import struct
import subprocess
import zlib
from pathlib import Path

from harness import places
from harness.case import quick, without_sanitizers
from harness.sampled import SampledCase, count_through
from harness.waiting import wait_until
from harness.workload import Workload

INLINED = Workload("inlined.c", "-O2", "-g")
JIT = Workload("jit.c", "-O2")
LINES = places.TESTS / "workloads/lines.c"
NOBODY = 65534
CAPPED = ["prlimit", f"--data={1 << 30}", "--cpu=30"]


def replace_section(path, name, content, flags=0, size=None):
    """Appends the content, and points the section's header at it."""
    elf = bytearray(path.read_bytes())
    table, count, names = struct.unpack_from("<Q12xHH", elf, 0x28)
    names_at = struct.unpack_from("<Q", elf, table + 64 * names + 24)[0]
    elf += bytes(-len(elf) % 8)
    for header in range(table, table + 64 * count, 64):
        name_at = names_at + struct.unpack_from("<I", elf, header)[0]
        if elf.startswith(name.encode() + b"\0", name_at):
            struct.pack_into("<Q", elf, header + 8, flags)
            struct.pack_into("<QQ", elf, header + 24, len(elf), size or len(content))
            path.write_bytes(elf + content)
            return len(elf)
    raise AssertionError(f"{path} has no {name}")


def packed_zeros(megabytes):
    """A full flush makes each megabyte the same bytes, so that this is quick."""
    packer = zlib.compressobj(9)
    first, later = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    checksum = ((megabytes << 20) % 65521) << 16 | 1
    return first + later * (megabytes - 1) + b"\3\0" + struct.pack(">I", checksum)


class ForeignCase(SampledCase):
    def fifo(self, path):
        """Opening it to read would block for ever."""
        path = self.folder / path
        path.unlink(missing_ok=True)
        os.mkfifo(path)
        return path

    def assert_others_are_named(self, *command, **options):
        """Records the command, and after it a sound program. Returns the stacks."""
        folded = self.folded(self.record("--", "sh", "-c", f'"$@"; {INLINED} 200', "-", *command,
                                         **options))
        sound = {stack: count for stack, count in folded.items() if stack[0] == "inlined"}
        self.assert_mostly_through(sound, "host", "wrapper_[i]", "spin_[i]")
        return {stack: count for stack, count in folded.items() if stack[0] == "app"}


class Programs(ForeignCase):
    @quick
    def test_a_debug_link_to_a_fifo_or_a_device(self):
        self.run_program("objcopy", "--only-keep-debug", INLINED, "app.debug")
        self.run_program("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", INLINED, "app")
        self.fifo("app.debug")
        (self.folder / ".debug").mkdir()
        (self.folder / ".debug/app.debug").symlink_to("/dev/zero")
        stacks = self.assert_others_are_named("./app", 200)
        self.assertRegex(max(stacks, key=stacks.get)[-1], r"^app\+0x")

    def test_split_dwarf_that_is_a_fifo(self):
        self.run_program("gcc", "-O2", "-g", "-gsplit-dwarf", "-o", "app", INLINED.source)
        self.fifo(next(self.folder.glob("*.dwo")))
        self.assert_mostly_through(self.assert_others_are_named("./app", 200), "main", "host")

    def test_another_users_split_dwarf_is_read(self):
        self.need_root("giving a file away")
        self.run_program("gcc", "-O2", "-g", "-gsplit-dwarf", "-o", "app", INLINED.source)
        os.chown(self.folder / "app", NOBODY, NOBODY)
        self.assert_mostly_through(self.assert_others_are_named("./app", 100), "wrapper_[i]")

    def test_shared_dwarf_by_a_relative_path_and_then_a_fifo(self):
        self.need_programs("dwz")
        self.run_program("dwz", "-m", "shared", "-M", "shared", self.copy(INLINED, "app"),
                         self.copy(INLINED, "twin"))
        self.assert_mostly_through(self.folded(self.record("--", "./app", 100)), "wrapper_[i]")
        self.fifo("shared")
        self.assert_mostly_through(self.assert_others_are_named("./app", 200), "main", "host")

    @without_sanitizers
    def test_a_section_that_is_a_decompression_bomb(self):
        bomb = struct.pack("<IIQQ", 1, 0, 1900 << 20, 1) + packed_zeros(1900)
        for section in ".debug_str", ".strtab":
            with self.subTest(section):
                replace_section(self.copy(INLINED, "app"), section, bomb, flags=0x800)
                self.assert_is_refused()

    @without_sanitizers
    def test_a_section_that_is_a_hole_of_64_gb(self):
        app = self.copy(INLINED, "app")
        os.truncate(app, replace_section(app, ".symtab", b"", size=24 << 31) + (64 << 30))
        self.assert_is_refused()

    def assert_is_refused(self):
        self.assertTrue(self.assert_others_are_named("./app", 100, prefix=CAPPED))
        symbols = self.report(self.record("--", "./app", 100, prefix=CAPPED), "symbols")
        self.assertIn("unpacks to far more than its size", symbols.rows[0]["note"])

    def test_files_that_shrink_while_they_are_in_use(self):
        self.run_program("objcopy", "--only-keep-debug", INLINED, "app.debug")
        self.run_program("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", INLINED, "app")
        shell = self.start("sh", "-c", f"read go; ./app 300; read go; {INLINED} 300",
                           stdin=subprocess.PIPE)
        with self.recording("-p", shell.pid) as recorder:
            self.open_gate(shell)
            wait_until(lambda: count_through(self.stacks_so_far(recorder), "host"), "names")
            os.truncate(self.folder / "app.debug", 0)
            wait_until(lambda: not self.run_program("sh", "-c", ": >app", status=None).returncode,
                       "the program to end")
            self.finish(shell)
        self.assert_mostly_through(self.stacks(recorder.path), "main", "host")


class PerfMaps(ForeignCase):
    def top_row(self, make_map, **options):
        process = self.start_gated(JIT)
        line = f"{process.stdout.readline().strip()} named\n"
        self.reach_gate(process)
        path = Path(f"/tmp/perf-{process.pid}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        make_map(path, line)
        with self.recording("-p", process.pid, **options) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
        return self.report(recorder.path, "symbols").rows[0]

    def test_a_fifo_or_a_link_is_not_read(self):
        def link(path, line):
            (self.folder / "map").write_text(line)
            path.symlink_to(self.folder / "map")

        self.assertEqual(self.top_row(Path.write_text)["symbol"], "named")
        for make in (link, lambda path, _: os.mkfifo(path),
                     lambda path, _: path.symlink_to("/dev/zero")):
            self.assertEqual(self.top_row(make)["symbol"], "[unknown]")

    @without_sanitizers
    def test_a_huge_one_is_refused(self):
        def make(path, line):
            path.write_text(line)
            os.truncate(path, 64 << 30)

        self.assertIn("over 1 GiB", self.top_row(make, prefix=CAPPED)["note"])


class Containers(ForeignCase):
    def test_a_link_cannot_lead_out(self):
        """Its /tmp is a link to ../maps, which is another folder for us than for it."""
        self.need_namespaces()
        (self.folder / "root").mkdir()
        self.run_program("gcc", "-O2", "-static", "-o", "root/jit", JIT.source)
        (self.folder / "maps").mkdir()
        (self.folder / "root/tmp").symlink_to("../maps")
        process = self.start_gated(*self.contained("exec chroot root /jit"))
        line = f"{process.stdout.readline().strip()} named\n"
        self.reach_gate(process)
        inside = self.folder / "root/maps"
        inside.mkdir(parents=True)
        for folder, expected in (self.folder / "maps", "[unknown]"), (inside, "named"):
            (folder / "perf-1.map").write_text(line)
            with self.recording("-p", self.child_of(process)) as recorder:
                self.open_gate(process)
                self.reach_gate(process)
            self.assertEqual(self.report(recorder.path, "symbols").rows[0]["symbol"], expected)


class Sources(ForeignCase):
    def setUp(self):
        super().setUp()
        self.source = self.copy(LINES)
        self.run_program("gcc", "-O2", "-g", "-I", LINES.parent, "-o", "app", self.source)
        self.path = self.record("--", "./app", 200)

    def annotation(self, *arguments):
        return self.functop("annotate", self.path, "work", *arguments).stdout

    def test_a_fifo_a_device_or_a_huge_file_is_no_source(self):
        self.assertIn("the hot loop", self.annotation())
        os.truncate(self.source, 64 << 30)
        self.assertRegex(self.annotation(), "no source from .*: at most 64 MiB are read")
        self.fifo(self.source)
        self.assertIn("no source", self.annotation())
        self.source.unlink()
        self.source.symlink_to("/dev/zero")
        self.assertIn("no source", self.annotation())

    def test_a_users_program_cannot_have_roots_secret_shown(self):
        self.need_root("giving a file away")
        self.source.chmod(0o600)
        self.assertIn("the hot loop", self.annotation())
        os.chown(self.folder / "app", NOBODY, NOBODY)
        self.assertNotIn("the hot loop", self.annotation())
        self.assertIn("the hot loop", self.annotation("--source-dir", self.folder))
