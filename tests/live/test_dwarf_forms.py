"""DWARF is read however it is packed or spread over files, or else the cause is named."""
import struct

from guest.probing import ProbeCase
from harness import places
from harness.case import Report, quick, without_sanitizers
from harness.sampled import SampledCase, count_through
from harness.waiting import wait_until

from live.test_foreign_files import replace_section

SOURCE = places.TESTS / "workloads/two_units.c"
SPLIT = "-gsplit-dwarf"
INLINED = ("host", "wrapper_[i]", "spin_[i]")


class Forms(SampledCase):
    def build(self, compiler, *flags):
        """Leaves ./app, and what else the compiler writes in objects/."""
        self.need_programs(compiler)
        objects = self.folder / "objects"
        objects.mkdir(exist_ok=True)
        for old in [*objects.iterdir(), *self.folder.glob("app*")]:
            old.unlink()
        for name, *defined in ("first.o", "-DFIRST"), ("second.o",):
            self.run_program(compiler, "-O2", "-g", *flags, *defined, "-c", SOURCE, "-o", name,
                             cwd=objects)
        self.run_program(compiler, objects / "first.o", objects / "second.o", "-o", "app")

    def package(self, packer, pattern="*.dwo"):
        self.need_programs(packer)
        parts = sorted((self.folder / "objects").glob(pattern))
        self.run_program(packer, "-o", "app.dwp", *parts)
        for part in parts:
            part.unlink()

    def pack_with_zstd(self, *names):
        for name in names:
            if self.run_program("objcopy", "--compress-debug-sections=zstd", name,
                                status=None).returncode:
                self.skipTest("this objcopy has no zstd")

    def share_with_dwz(self, link="shared"):
        self.need_programs("dwz")
        self.run_program("dwz", "-5", "-m", "shared", "-M", link, "app", self.copy(
            self.folder / "app", "twin"))

    def move(self, name, target):
        (self.folder / target).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(self.folder / target)

    def record_app(self, *options):
        """Returns the recording and what functop said."""
        path = self.new_path(".functop")
        return path, self.functop("record", "-o", path, *options, "--", "./app").stderr

    def assert_inlined(self, *options):
        path, said = self.record_app(*options)
        self.assertNotIn("missing", said)
        self.assert_mostly_through(self.folded(path), *INLINED, percent=60)
        return path

    def assert_annotated(self, path):
        rows = Report(self.functop("annotate", path, "host", "--source", "--format",
                                   "json").stdout).rows
        self.assertEqual({row["inlined"] for row in rows if "i < 400000" in row["text"]}, {"spin"})
        hottest = max((row for row in rows if not row["inlined"]), key=lambda row: row["total"])
        self.assertIn("the call", hottest["text"])

    def assert_cause(self, cause, lost="inlined calls may be missing"):
        path, said = self.record_app()
        self.assertRegex(said, f"inlined frames of app may be missing: .*{cause}")
        self.assertEqual(said.count("may be missing"), 1, said)
        folded = self.folded(path)
        self.assert_mostly_through(folded, "main", "host", percent=60)
        self.assertFalse([name for stack in folded for name in stack if "wrapper" in name])
        listing = self.functop("annotate", path, "host")
        words = " ".join((listing.stdout + listing.stderr).split())
        self.assertRegex(words, f"{lost}: .*{cause}")
        self.assertNotIn("with -g", words)


class Split(Forms):
    def test_a_package_of_dwarf_5(self):
        self.build("clang", "-gdwarf-5", SPLIT)
        self.package("llvm-dwp")
        self.assert_annotated(self.assert_inlined())

    @without_sanitizers
    def test_a_package_of_dwarf_4_that_lacks_the_unit_and_then_has_it(self):
        self.build("gcc", "-gdwarf-4", SPLIT)
        self.copy(self.folder / "objects/first.dwo")
        self.package("dwp", "first.dwo")
        self.assert_inlined()
        self.move("objects/second.dwo", "hidden")
        self.assert_cause("app.dwp does not hold this build's second.dwo")
        self.move("first.dwo", "objects/first.dwo")
        self.move("hidden", "objects/second.dwo")
        self.package("dwp")
        self.assert_inlined()

    @quick
    @without_sanitizers
    def test_in_the_object_files(self):
        self.build("clang", "-gsplit-dwarf=single")
        self.assert_inlined()

    @without_sanitizers
    def test_a_skeleton_that_lists_inlined_calls_is_enough_for_them(self):
        self.build("clang", "-gdwarf-4", SPLIT, "-fsplit-dwarf-inlining")
        (self.folder / "objects/second.dwo").unlink()
        path = self.record_app()[0]
        self.assert_mostly_through(self.folded(path), *INLINED, percent=60)
        self.assert_annotated(path)

    @without_sanitizers
    def test_a_file_that_has_moved_is_found_or_named(self):
        self.build("gcc", "-gdwarf-5", SPLIT, "-gz")
        part = self.folder / "objects/second.dwo"
        self.move(part, "symfs/second.dwo")
        self.assert_cause(f"{part} was not found, nor was app.dwp")
        self.move("objects/first.dwo", part)
        self.assert_cause(f"{part} is from another build")
        self.assert_inlined("--symfs", "symfs")

    @without_sanitizers
    def test_what_gcc_makes_of_it_with_lto_is_named(self):
        self.need_programs("gcc")
        self.run_program("gcc", "-O2", "-g", "-flto", SPLIT, SOURCE, "-o", "app")
        if not list(self.folder.glob("*.ltrans*.dwo")):
            self.skipTest("this GCC does not split DWARF with -flto")
        self.assert_cause("has empty references")

    @without_sanitizers
    def test_a_file_in_a_container_that_has_ended_before_callers_are_opened(self):
        self.need_namespaces()
        self.build("gcc", SPLIT)
        self.run_program("sh", "-c", "gcc -static objects/*.o -o app; mkdir root")
        terminal = self.terminal("--", "sh", "-c", '"$@"; exec sleep 1000', "-", *self.contained(
            "mount -t tmpfs none root; mv app objects/second.dwo root; exec chroot root /app 200"))
        terminal.wait_for_selected("host")
        wait_until(lambda: "memfd:copy" in self.run_program(
            "ls", "-l", f"/proc/{terminal.pid}/fd", status=None).stdout, "functop to let go of it")
        terminal.press("Enter")
        terminal.wait_for("wrapper")


class Packed(Forms):
    @quick
    def test_zstd_with_frames_in_debug_frame_alone(self):
        self.build("gcc", "-fno-asynchronous-unwind-tables")
        self.pack_with_zstd("app")
        path = self.assert_inlined()
        self.assertGreater(count_through(self.stacks(path), "__libc_start_main"), 0)
        self.assert_annotated(path)

    def test_what_cannot_be_read_is_named(self):
        self.build("gcc")
        app = self.folder / "app"
        replace_section(app, ".debug_info", struct.pack("<IIQQ", 2, 0, 500, 1) + b"no zstd", 0x800)
        self.assert_cause("app has a section .debug_info that cannot be unpacked", "no source")
        replace_section(app, ".debug_info", struct.pack("<IH14x", 16, 99))
        self.assert_cause(r"the installed libdw, version 0\.\d+, cannot read", "no source")


@without_sanitizers
class Shared(Forms):
    def test_the_shared_file_is_read_or_named(self):
        self.build("gcc")
        self.share_with_dwz()
        self.assert_annotated(self.assert_inlined())
        (self.folder / "shared").unlink()
        self.assert_cause("shared DWARF file shared was not found", "no source")
        self.copy(self.folder / "twin", "shared")
        self.assert_cause("/shared is from another build", "no source")

    def test_a_shared_file_of_nothing_but_strings(self):
        self.need_programs("dwz")
        self.build("gcc")
        (self.folder / "twin.c").write_text("double milliseconds, wrapper; void _start() {}")
        self.run_program("gcc", "-g", "-nostdlib", "twin.c", "-o", "twin")
        self.run_program("dwz", "-5", "-m", "shared", "-M", "shared", "app", "twin")
        self.assertNotIn(".debug_info", self.run_program("readelf", "-S", "shared").stdout)
        self.assert_inlined()

    def test_a_relative_path_in_a_container(self):
        self.need_namespaces()
        self.build("gcc")
        self.share_with_dwz("objects/shared")
        self.move("shared", "hidden/shared")
        process = self.start_gated(*self.contained("mount --bind hidden objects; exec ./app"))
        self.reach_gate(process)
        recording = self.record_rest(process, pid=self.child_of(process))
        self.assert_mostly_through(self.folded(recording), *INLINED, percent=60)


@without_sanitizers
class Parameters(Forms, ProbeCase):
    def probe_app(self, spec, status=0):
        self.path = self.new_path(".functop")
        return self.functop("record", "-o", self.path, "-F", 0, "--probe", spec, "--", "./app", 1,
                            status=status)

    def assert_shade_is_read(self):
        self.probe_app("host sum=shade")
        self.assertEqual(self.report(self.path, "probes").one()["sum"], 7)

    def test_types_in_units_of_their_own(self):
        for compiler, version, packer in ("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp"):
            with self.subTest(compiler):
                # Only clang's C++ has type units. Unoptimised, the places follow from the types.
                self.build(compiler, "-O0", f"-gdwarf-{version}", SPLIT, "-fdebug-types-section",
                           *(["-xc++", "-w"] if compiler == "clang" else []))
                if compiler == "gcc":
                    self.pack_with_zstd("objects/second.dwo")
                    self.assert_shade_is_read()
                    self.run_program("objcopy", "--decompress-debug-sections", "objects/second.dwo")
                self.package(packer)
                self.assert_shade_is_read()

    def test_shared_and_packed(self):
        self.build("gcc")
        self.share_with_dwz()
        self.pack_with_zstd("app", "shared")
        self.assert_shade_is_read()

    def test_a_missing_file_is_the_cause_for_probes_and_graphs(self):
        self.build("gcc", SPLIT)
        (self.folder / "objects/second.dwo").unlink()
        self.assertRegex(self.probe_app("host sum=shade", status=1).stderr,
                         "cannot look for 'shade' .*second.dwo was not found")
        self.probe_app("host")
        self.assertRegex(" ".join(self.functop("report", self.path).stdout.split()),
                         "inlined calls are not known: .*second.dwo was not found")
        self.build("gcc")
        self.share_with_dwz("absent/common")
        graph = self.report(self.record("-F", 0, "--graph", "app:main", "--depth", 1, "--",
                                        "./app", 1), "graph")
        self.assertRegex(" ".join(graph.meta["notes"]),
                         "no source lines: .*absent/common was not found")
