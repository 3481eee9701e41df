"""perf.data files that this machine cannot record: of other processors, disordered or damaged."""
import re
import struct

from harness.case import Case, quick

from live.made_foreign import LOST, PID, ROUND, SWITCH, PerfData

BUILD_ID, BASE = "ab" * 20, 0x400000
# No function keeps a frame pointer, and leaf has its return address only in a register.
ARM64 = """
.macro function name
.type \\name, %function; .size \\name, 16; .balign 16; \\name: .cfi_startproc
.endm
function root; .cfi_undefined lr; bl middle; nop; .cfi_endproc
function middle; str lr, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset lr, -32
bl leaf; nop; .cfi_endproc
function leaf; nop; b leaf; .cfi_endproc
"""
ARM32 = """
.type in_arm, %function; .size in_arm, 16; in_arm: .fill 4, 4, 0
.thumb
.thumb_func; .size first, 8; first: .fill 4, 2, 0
.thumb_func; .size second, 8; second: .fill 4, 2, 0
"""
PLAIN = "".join(f".type {name}, @function; .size {name}, 16; {name}: .fill 4, 4, 0\n"
                for name in ("root", "leaf"))


class MadeCase(Case):
    def write(self, content):
        (self.folder / "in").write_bytes(content)
        return "in"

    def notes(self, content, *options):
        return "\n".join(self.report(self.write(content), "symbols", *options).meta["notes"])


class OtherProcessors(MadeCase):
    def with_program(self, data, target, source):
        self.need_programs("clang", "ld.lld")
        (self.folder / "opt").mkdir(exist_ok=True)
        (self.folder / "app.s").write_text(source)
        self.run_program("clang", f"--target={target}", "-nostdlib", "-static", "-fuse-ld=lld",
                         f"-Wl,-e,0,--build-id=0x{BUILD_ID},-Ttext={BASE:#x}", "-o", "opt/app",
                         "app.s")
        offset = re.search(r"\.text +PROGBITS +\w+ (\w+)",
                           self.run_program("readelf", "-SW", "opt/app").stdout)[1]
        data.map("/opt/app", BASE, 0x1000, int(offset, 16), BUILD_ID)
        return data

    @quick
    def test_a_copied_stack_of_arm64_is_unwound(self):
        data = self.with_program(PerfData("aarch64", registers=2**33 - 1), "aarch64-linux-gnu",
                                 ARM64)
        data.sample([BASE + 32], registers=[0] * 30 + [BASE + 24, 0x7000, BASE + 32],
                    stack=data.words(BASE + 4, 0, 0, 0, 0, 0))
        self.assertEqual(self.folded(self.write(data.filed()), "--symfs", "."),
                         {("app", "root", "middle", "leaf"): 1})

    @quick
    def test_32_bit_arm_has_names_and_chains_in_both_instruction_sets(self):
        data = self.with_program(PerfData("armv7l"), "armv7-linux-gnueabihf", ARM32)
        data.sample([BASE + 24, BASE + 21, BASE + 8])
        data.sample([BASE + 16, BASE + 8])
        self.assertEqual(self.folded(self.write(data.filed()), "--symfs", "."),
                         {("app", "in_arm", "first", "second"): 1, ("app", "in_arm", "first"): 1})

    def test_a_system_call_of_32_bit_arm_returns_to_a_label(self):
        (self.folder / "map").write_text("c0000000 T _stext\nc0000100 T ends_in_a_call\n"
                                         "c0000200 t ret_fast_syscall\nc0000300 T sys_read\n"
                                         "c0000400 T panic\nc0000500 T _etext\n")
        data = self.with_program(PerfData("armv7l"), "armv7-linux-gnueabihf", ARM32)
        data.sample([BASE], kernel=[0xc0000404, 0xc0000400, 0xc0000200])
        self.assertEqual(
            self.folded(self.write(data.filed()), "--symfs", ".", "--map", "map"),
            {("app", "in_arm", "ret_fast_syscall_[k]", "sys_read_[k]", "panic_[k]"): 1})

    @quick
    def test_big_endian_files_give_what_perf_finds_in_them(self):
        self.need_programs("perf")
        for machine, target, bits in ("ppc", "powerpc", 32), ("aarch64_be", "aarch64_be", 64):
            data = self.with_program(PerfData(machine, ("cycles", "faults"), big_endian_bits=bits),
                                     f"{target}-linux-gnu", PLAIN)
            data.sample([BASE + 16, BASE + 8], 300)
            data.sample([BASE + 16, BASE + 8], 300)
            data.sample([BASE], 300, tid=PID + 1)
            data.sample([BASE], 7, event=1)
            theirs = self.run_program("perf", "script", "-i", self.write(data.filed()), "--symfs",
                                      ".", "-F", "tid,event,ip,sym").stdout
            self.assertEqual(re.sub(r"\t +\w+", "", theirs).split(),
                             "70 cycles: leaf root 70 cycles: leaf root 71 cycles: root "
                             "70 faults: root".split())
            for content in data.filed(), data.piped():
                options = self.write(content), "--symfs", "."
                self.assertEqual(self.folded(*options),
                                 {("app", "root", "leaf"): 2, ("app", "root"): 1})
                self.assertEqual(self.folded(*options, "-e", "faults"), {("app", "root"): 1})
                threads = self.report("in", "threads")
                self.assertEqual([(row["pid"], row["tid"]) for row in threads.rows],
                                 [(PID, PID), (PID, PID + 1)])
                self.assertEqual(threads.meta["host"], "board")

    def test_copied_stacks_that_cannot_be_unwound_are_told_of(self):
        for machine, bits in ("riscv64", None), ("armv7b", 32):
            data = PerfData(machine, registers=2**16 - 1, big_endian_bits=bits)
            data.map("/opt/app", BASE, 0x1000)
            data.sample([BASE], registers=[BASE] * 16, stack=bytes(64))
            self.assertIn(f"copied stacks of {machine}, which functop cannot unwind",
                          self.notes(data.filed()))
            self.assertEqual(self.folded("in"), {("app", "[truncated]", "[unknown]"): 1})

    def test_a_file_of_this_machine_is_not_taken_for_the_boards(self):
        data = PerfData()
        data.map(str(self.binary), BASE, 1 << 24)
        for offset in range(0x40000, 0x80000, 0x4000):
            data.sample([BASE + offset])
        (row,) = self.report(self.write(data.filed()), "symbols").rows
        self.assertEqual((row["image"], row["symbol"]), ("functop", "[unknown]"))


class Records(MadeCase):
    def with_samples(self, count=3, **options):
        data = PerfData(**options)
        data.map("/opt/app", BASE, 0x1000)
        for _ in range(count):
            data.sample([BASE])
        return data

    @quick
    def test_a_hybrid_cpus_events_are_one(self):
        data = self.with_samples(0, events=("cpu_atom/cycles/P", "cpu_core/cycles/P", "faults"))
        for event, period in enumerate((100, 300, 5)):
            data.map(f"/opt/{event}", BASE, 0x1000)
            data.sample([BASE], period, event)
        for content in data.filed(), data.piped():
            report = self.report(self.write(content), "symbols")
            self.assertEqual([row["self_share"] for row in report.rows], [0.75, 0.25])
            self.assertRegex("".join(report.meta["notes"]), r"cycles\S* is shown.* has faults;")

    def test_records_count_in_the_order_of_their_times(self):
        data = self.with_samples(1)
        data.sample([BASE], time=3 * 10**9)
        data.records.append(data.record(ROUND, b""))
        data.time = 2 * 10**9
        data.map("/opt/later", BASE, 0x1000)
        self.assertEqual({row["image"]: row["self"] for row in self.report(
            self.write(data.filed()), "symbols").rows}, {"app": 1, "later": 1})

    def test_lost_samples_and_unused_records_are_counted(self):
        data = self.with_samples()
        data.side(LOST, data.words(1, 17))
        for kind in SWITCH, SWITCH, 63:
            data.side(kind, b"")
        meta = self.report(self.write(data.filed()), "symbols").meta
        self.assertEqual((meta["samples"], meta["lost"]), (3, 17))
        self.assertRegex("".join(meta["notes"]), "does not use: 2 about context switches and 1 ")

    def test_a_cut_anywhere_is_told_of(self):
        data = self.with_samples()
        for whole in data.filed(), data.piped():
            for size in range(9, len(whole), 22):
                result = self.functop("report", self.write(whole[:size]), status=None)
                self.assertIn(result.returncode, (0, 1))
                self.assertRegex(result.stderr, "cut short", size)

    def test_a_perf_that_was_killed_leaves_its_samples(self):
        data = self.with_samples()
        whole = data.filed()
        start, size = struct.unpack_from("<QQ", whole, 40)
        report = self.report(self.write(whole[:48] + bytes(8) + whole[56:start + size]), "symbols")
        self.assertEqual(report.meta["samples"], 3)
        self.assertRegex("".join(report.meta["notes"]), "perf record did not|cut short")

    def test_no_samples_and_too_many_events_are_refused(self):
        for data, message in [(self.with_samples(0), "has no samples"),
                              (PerfData(events=[f"e{i}" for i in range(4097)]), "4,096")]:
            self.assertIn(message, self.functop("report", self.write(data.filed()),
                                                status=1).stderr)

    def test_periods_that_add_up_past_64_bits_are_refused(self):
        data = self.with_samples(0)
        for _ in range(5):
            data.sample([BASE], 2**62)
        self.assertIn("more than 2^64",
                      self.functop("report", self.write(data.filed()), status=1).stderr)
