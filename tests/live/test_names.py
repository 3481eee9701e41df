"""Samples get the names of the code that really ran, wherever its file has gone."""
import os
import re
import shutil
from pathlib import Path

from harness.case import AS_NOBODY, quick, without_sanitizers
from harness.sampled import FINELY, STEADY, STRAY_SAMPLES, SampledCase, count_through, describe
from harness.workload import Workload

LAYERS = Workload("layers.c", *STEADY)
IMPOSTOR = Workload("layers.c", *STEADY, "-DLEAF=impostor")
FRAMES = Workload("frames.c", "-O2")
LOADER = Workload("loader.c", "-O2")
PLUGIN = Workload("plugin.c", *STEADY, "-shared", "-fPIC", name="plugin.so")
OTHER_PLUGIN = Workload("plugin.c", *STEADY, "-shared", "-fPIC", "-DLEAF=impostor",
                        name="other.so")
INLINED = Workload("inlined.c", "-O2", "-g")
LAYERS_STACK = ("main", "outer", "middle", "inner")


class Containers(SampledCase):
    def setUp(self):
        super().setUp()
        self.need_namespaces()
        self.program = self.copy(IMPOSTOR, "service")
        self.mount = f"mount --bind {self.copy(LAYERS)} {self.program}"

    @quick
    def test_attaching_to_a_process_with_another_file_at_its_path(self):
        process = self.start_gated(*self.contained(f"{self.mount}; exec {self.program}"))
        self.reach_gate(process)
        recording = self.record_rest(process, pid=self.child_of(process))
        self.assert_whole_through(self.stacks(recording), *LAYERS_STACK)

    def test_short_lives_in_a_container(self):
        script = f"{self.mount}; for i in $(seq 20); do {self.program} 30; done"
        stacks = self.fine_stacks_of(*self.contained(script))
        self.assert_samples_of(20 * 30, count_through(stacks, *LAYERS_STACK), describe(stacks))
        self.assertEqual(count_through(stacks, "impostor"), 0)

    def test_debug_file_that_only_the_container_has(self):
        self.need_programs("objcopy")
        inside = self.folder / "inside"
        inside.mkdir()
        script = f"""mount -t tmpfs none {inside}; cd {inside}
            objcopy --only-keep-debug {LAYERS} app.debug
            objcopy --strip-all --add-gnu-debuglink=app.debug {LAYERS} app; exec ./app"""
        process = self.start_gated(*self.contained(script))
        self.reach_gate(process)
        recording = self.record_rest(process, pid=self.child_of(process))
        self.assert_whole_through(self.stacks(recording), *LAYERS_STACK)

    @without_sanitizers
    def test_functop_in_a_pid_namespace_goes_by_inner_pids(self):
        # The workload says when it is there, and runs once functop has written something.
        script = f"""mkfifo gate said; GATE=1 {LAYERS} <>gate >said & read ready <said
            (until [ -s recording ]; do sleep 0.05; done; echo >gate) &
            exec {self.binary} record -o recording -p 3"""
        self.run_program(*self.contained(script))
        self.assert_whole_through(self.stacks(self.folder / "recording"), *LAYERS_STACK)
        self.assertEqual(self.report(self.folder / "recording", "processes").rows[0]["pid"], 3)

    @without_sanitizers
    def test_proc_of_another_pid_namespace_is_refused(self):
        for scope in (["-p", 1], ["--", LAYERS]):
            result = self.functop("record", "-o", self.new_path(), *scope, status=None,
                                  prefix=["unshare", "--pid", "--fork"])
            self.assertNotEqual(result.returncode, 0)
            self.assertRegex(result.stderr, "/proc belongs to another PID namespace.*mount")


class ChangedFiles(SampledCase):
    def replace(self, path, other):
        os.rename(self.copy(other, "new"), path)

    def test_program_deleted_or_replaced_before_attaching(self):
        for change in (os.unlink, lambda path: self.replace(path, IMPOSTOR)):
            program = self.copy(LAYERS)
            process = self.start_gated(program)
            self.reach_gate(process)
            change(program)
            recording = self.record_rest(process)
            self.assert_whole_through(self.stacks(recording), *LAYERS_STACK)
            self.report(recording, "symbols").one(symbol="inner", image="layers")

    def start_with_plugin(self, *prefix):
        self.library = self.copy(PLUGIN)
        process = self.start_gated(*prefix, self.copy(LOADER), 200, self.library)
        self.reach_gate(process)
        return process

    @quick
    def test_library_replaced_before_attaching(self):
        self.need_root("opening a deleted library")
        process = self.start_with_plugin()
        self.replace(self.library, OTHER_PLUGIN)
        self.assert_whole_through(self.stacks(self.record_rest(process)),
                                  "main", "plugin_run", "inner")

    def test_library_replaced_between_attaching_and_its_first_sample(self):
        process = self.start_with_plugin()
        with self.recording("-p", process.pid) as recorder:
            self.replace(self.library, OTHER_PLUGIN)
            self.finish(process)
        self.assert_whole_through(self.stacks(recorder.path), "main", "plugin_run", "inner")

    def test_without_privilege_a_replaced_library_is_unnamed_and_says_why(self):
        prefix = () if os.geteuid() else AS_NOBODY
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("ordinary users may not sample here")
        self.binary = self.copy(self.binary)
        process = self.start_with_plugin(*prefix)
        self.replace(self.library, OTHER_PLUGIN)
        top = self.report(self.record_rest(process, prefix=prefix), "symbols").rows[0]
        self.assertEqual((top["symbol"], top["image"]), ("[unknown]", "plugin.so"))
        self.assertRegex(top["note"], "deleted or replaced.*root")

    def test_program_overwritten_in_place_between_runs(self):
        script = f"cat {LAYERS} >app; chmod +x app; ./app 300; cat {IMPOSTOR} >app; ./app 300"
        stacks = self.fine_stacks_of("sh", "-c", script)
        for leaf in ("inner", "impostor"):
            self.assert_samples_of(300, count_through(stacks, "middle", leaf), describe(stacks))
            self.assertEqual(count_through(stacks, leaf), count_through(stacks, "middle", leaf))


class ShortLives(SampledCase):
    @without_sanitizers
    def test_200_processes_of_30_ms(self):
        recording = self.record("--", "sh", "-c", f"for i in $(seq 200); do {LAYERS} 30; done")
        stacks, processes = self.stacks(recording), self.report(recording, "processes")
        self.assertAlmostEqual(count_through(stacks, *LAYERS_STACK), 200 * 30, delta=300,
                               msg=describe(stacks))
        self.assertEqual(count_through(stacks, "[unknown]"), 0, describe(stacks))
        own_cgroup = processes.rows[0]["cgroup"]
        self.assertEqual(len(processes.where(comm="layers", cgroup=own_cgroup)), 200)

    def test_fork_then_exec(self):
        script = f"(i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; exec {LAYERS}); true"
        recording = self.record("--", "sh", "-c", script)
        folded, symbols = self.folded(recording), self.report(recording, "symbols")
        self.assertEqual({frames[0] for frames in folded if "inner" in frames}, {"layers"})
        # From its start to the exec, every stack goes through the shell's own code.
        in_shell = sum(count for frames, count in folded.items() if frames[0] == "sh")
        through = max(row["total"] for row
                      in symbols.where(image=Path(shutil.which("sh")).resolve().name))
        self.assert_between(max(10, in_shell - STRAY_SAMPLES), through, in_shell, describe(folded))
        self.assertEqual(symbols.where(symbol="[unknown]"), [])

    def test_a_command_line_outlasts_samples_in_its_exec(self):
        # So many arguments keep the kernel in the exec for several samples.
        recording = self.record("-F", 9999, "--", "sh", "-c", f"exec {LAYERS} 300 $(seq 100000)")
        self.assertEqual(self.report(recording, "processes").one(comm="layers")["command"],
                         " ".join(map(str, [LAYERS, 300, *range(1, 200)]))[:255] + "...")

    @quick
    def test_dlopen_and_dlclose_at_one_address(self):
        recording = self.record(*FINELY, "--", LOADER, 50, *[PLUGIN, OTHER_PLUGIN] * 4)
        symbols = self.report(recording, "symbols")
        for symbol, image in ("inner", "plugin.so"), ("impostor", "other.so"):
            self.assert_samples_of(4 * 50, symbols.one(symbol=symbol, image=image)["total"])


class SpecialCode(SampledCase):
    def test_mapping_symbols_are_no_functions(self):
        self.need_programs("objcopy", "nm")
        program = self.copy(Workload("layers.c", "-O2", "-DMAPPING_SYMBOLS"))
        self.assertIn(" $a.1\n", self.run_program("nm", "--special-syms", program).stdout)
        self.assert_whole_through(self.stacks_of(program), *LAYERS_STACK)
        self.run_program("objcopy", "--strip-symbol=inner", program)
        self.assertRegex(self.report(self.record("--", program), "symbols").rows[0]["symbol"],
                         r"^layers\+0x")

    def test_stripped_go(self):
        for flags in ([], ["-buildmode=pie"]):
            stacks = self.stacks_of(Workload("gopher.go", "-ldflags=-s -w", *flags))
            whole = ("runtime.goexit", "runtime.main", "main.main", "main.outer",
                     "main.(*counter).inner")
            self.assertEqual(max(stacks, key=stacks.get), whole)

    def test_32_bit_program_is_named_and_truncated(self):
        program = Workload("bare32.c", "-O2", "-m32", "-nostdlib", "-static", "-ffreestanding")
        try:
            self.run_program(program)
        except OSError:
            self.skipTest("this kernel runs no 32-bit programs")
        self.assert_mostly_through(self.stacks_of(program), "[truncated]", "count_down")

    @quick
    def test_vdso(self):
        recording = self.record("--", FRAMES, "vdso", 300)
        stacks = self.stacks(recording)
        self.assert_whole_through(stacks, "main", "run_vdso")
        # How much goes to the loop around the call depends on the processor.
        self.assert_mostly_through(stacks, "run_vdso", "clock_gettime", percent=30)
        self.assertGreaterEqual(count_through(stacks, "run_vdso", "clock_gettime"),
                                self.report(recording, "images").one(image="[vdso]")["self"])
        self.assertFalse([stack for stack in stacks
                          if "clock_gettime" in stack and "main" not in stack])
        top = self.report(recording, "symbols").where(image="[vdso]")[0]
        self.assertIn("clock_gettime", top["symbol"])

    def test_plt_of_every_linker(self):
        for flags in (["-fuse-ld=bfd"], ["-fuse-ld=gold"], ["-fuse-ld=lld"], ["-static"],
                      ["-fcf-protection", "-Wl,-z,ibtplt,-z,now"]):
            with self.subTest(flags):
                self.need_programs("ld.gold", "ld.lld")
                stacks = self.stacks_of(Workload("frames.c", "-O2", *flags), "plt", 150)
                self.assert_whole_through(stacks, "main", "run_plt", "strlen@plt")


class Inlined(SampledCase):
    @quick
    def test_every_format_marks_inlined_frames(self):
        recording = self.record("--", INLINED)
        folded = self.folded(recording)
        self.assertEqual(max(folded, key=folded.get)[-4:],
                         ("main", "host", "wrapper_[i]", "spin_[i]"))
        callees = self.report(recording, "callees", "--symbol", "host")
        self.assertTrue(callees.one(path=["wrapper", "spin"])["inlined"])
        text = self.functop("report", recording, "--view", "callees", "--symbol", "host").stdout
        self.assertRegex(text, r"wrapper \[inlined\]\n.* spin \[inlined\]")

    def test_self_time_stays_with_the_real_function(self):
        symbols = self.report(self.record("--", INLINED), "symbols")
        self.assertEqual(symbols.rows[0]["symbol"], "host")
        self.assertGreater(symbols.share(symbol="host") / symbols.share(image="inlined"), 0.98)
        self.assertEqual(symbols.where(symbol="spin"), [])

    def test_each_kind_of_dwarf(self):
        for flags in (["-gdwarf-4"], ["-gdwarf-5", "-gz"], ["-g", "-gz=zlib-gnu"], ["-g", "-flto"]):
            with self.subTest(flags):
                program = Workload("inlined.c", "-O2", *flags)
                self.assert_mostly_through(self.folded(self.record("--", program, 100)),
                                           "host", "wrapper_[i]", "spin_[i]")

    def test_inlining_that_is_too_deep_to_follow_is_marked(self):
        self.need_programs("gcc")
        calls = ["spin", *(f"f{index}" for index in range(250))]
        (self.folder / "app.c").write_text('#include "spin.h"\n' + "".join(
            f"static inline __attribute__((always_inline)) void {caller}(long time)"
            f"{{ {callee}(time); sink++; }}\n" for callee, caller in zip(calls, calls[1:]))
            + "int main(void) { f249(100); }\n")
        self.run_program("gcc", "-O1", "-g", "-I", INLINED.source.parent, "-o", "app", "app.c")
        # The first level of the 200 is main itself.
        self.assert_mostly_through(self.folded(self.record("--", "./app")), "main",
                                   *(f"{name}_[i]" for name in calls[:-200:-1]), "[truncated]_[i]")

    def test_split_dwarf(self):
        self.need_programs("gcc")
        self.run_program("gcc", "-O2", "-g", "-gsplit-dwarf", "-o", "app", INLINED.source)
        self.assert_mostly_through(self.folded(self.record("--", "./app", 100)),
                                   "host", "wrapper_[i]", "spin_[i]")


class KernelFiles(SampledCase):
    """The files are made from the running kernel's list, with its names marked."""
    LINKED_AT = 0xffffffff80400000

    def setUp(self):
        super().setUp()
        self.need_root("sampling the kernel")
        lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
        code = [(int(line[0], 16), line[2]) for line in lines if len(line) == 3 and line[1] in "tT"]
        start = next(address for address, name in code if name == "_stext")
        if not start:
            self.skipTest("kernel addresses are hidden")
        self.symbols = [(address - start + self.LINKED_AT,
                         f"filed_{name}" if name == "vfs_read" else name) for address, name in code]

    def write_map(self, symbols):
        path = self.new_path(".map")
        path.write_text("".join(f"{address:x} T {name}\n" for address, name in symbols))
        return path

    def read_zeros(self, *arguments):
        return self.folded(self.record(*arguments, "--", "dd", "if=/dev/zero", "of=/dev/null",
                                       "bs=16M", "count=250"))

    def refusal(self, *arguments):
        return self.functop("record", "-o", self.new_path(), *arguments, "--", "true",
                            status=1).stderr

    @quick
    def test_map_is_moved_to_where_the_kernel_runs(self):
        inside = next(address for address, name in self.symbols if name == "filed_vfs_read") + 1
        path = self.write_map([*self.symbols, (inside, "$x"), (inside + 1, "$d.2")])
        self.assert_mostly_through(self.read_zeros("--map", path), "filed_vfs_read_[k]")

    def test_map_of_another_kernel_is_refused(self):
        path = self.write_map([(address + (address - self.LINKED_AT) // 4096 * 16, name)
                               for address, name in self.symbols])
        self.assertIn("is not the running kernel's", self.refusal("--map", path))

    def test_unusable_files_are_refused(self):
        stub = self.write_map([])
        stub.write_text("ffffffffffffffff B The real System.map is in another package\n")
        self.assertIn("lists no kernel functions", self.refusal("--map", stub))
        self.assertIn("No such file", self.refusal("--map", "missing"))
        self.assertIn("cut short", self.refusal("--map", self.write_map(self.symbols[:5000])))
        self.assertIn("not an ELF file", self.refusal("--vmlinux", stub))
        self.assertRegex(self.refusal("--vmlinux", LAYERS), "not the running kernel|not a kernel")

    def test_vmlinux(self):
        self.need_programs("as", "ld")
        kept = {name: address - self.LINKED_AT for address, name in self.symbols
                if re.fullmatch(r"_[se]text|(filed_)?(vfs|ksys)_\w+", name)}
        lines = [f".org {kept[name]}\n.globl {name}\n.type {name}, @function\n{name}:\n"
                 for name in sorted(kept, key=kept.get)]
        self.run_program("as", "-o", "vmlinux.o",
                         input='.section .code, "ax", @nobits\n' + "".join(lines))
        self.run_program("ld", f"--section-start=.code={self.LINKED_AT:x}", "-e", "_stext",
                         "-o", "vmlinux", "vmlinux.o")
        self.assert_mostly_through(self.read_zeros("--vmlinux", "vmlinux"), "filed_vfs_read_[k]")
