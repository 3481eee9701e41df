"""What differs on arm64, in a guest whose processor signs return addresses."""
import shutil
from pathlib import Path

from guest.probing import ProbeCase, calls_by_caller, total
from guest.scripts import LOOP, EveryKernel, PythonCase
from harness.sampled import TRUNCATED, count_through, describe
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2", "-g")
LINKS = Workload("links.c", "-O2", "-g")
SIGNED = Workload("links.c", "-O2", "-g", "-mbranch-protection=standard", "-fomit-frame-pointer")
LAZY = Workload("links.c", "-O2", "-Wl,-z,lazy")
GROWING = Workload("growing.go")
GOPHER = Workload("gopher.go", "-ldflags=-s -w")


class Arm64Case(ProbeCase):
    def setUp(self):
        super().setUp()
        # Emulated interrupts are so slow that the kernel would lower the highest rate.
        Path("/proc/sys/kernel/perf_cpu_time_max_percent").write_text("0")

    def hand_over(self, recording, view, *arguments):
        """The host must make the same report of the recording."""
        folder = Path("/out/handed-over", self._testMethodName)
        folder.mkdir(parents=True, exist_ok=True)
        arguments = ("--view", view, "--format", "json", *arguments)
        shutil.copy(recording, folder / "recording")
        (folder / "arguments").write_text("\n".join(arguments))
        (folder / "report").write_text(self.functop("report", recording, *arguments).stdout)


class Sampling(Arm64Case):
    def stacks(self, recording):
        """Without the start of the process, which emulation makes long."""
        return {frames: count for frames, count in super().stacks(recording).items()
                if frames and not frames[0].startswith("ld-linux")}

    def stacks_in(self, program, kind):
        return self.stacks(self.record("-F", 299, "--", program, kind, 2000))

    def test_split_is_60_30_10_and_can_be_annotated(self):
        recording = self.record("-F", 299, "--", SPLIT, 4000)
        symbols = self.report(recording, "symbols")
        for name, share in (("heavy", 60), ("light", 30), ("tiny", 10)):
            self.assertAlmostEqual(100 * symbols.one(symbol=name)["total"]
                                   / symbols.one(symbol="burn")["total"], share, delta=6)
        self.assert_whole_through(self.stacks(recording), "burn")
        self.assertRegex(self.functop("annotate", recording, "burn", "--asm").stdout,
                         r"(?s)\d%.*\bldr +x\d.*\bb\.ne .*\bret\b")
        self.hand_over(recording, "symbols")

    def test_prologues_epilogues_and_frameless_leaves(self):
        chain = ("main", "run_prologues", "varies_in_size", "saves_registers", "frameless")
        for program in (LINKS, SIGNED):
            stacks = self.stacks_in(program, "prologues")
            for depth in (3, 4, 5):
                self.assertGreater(count_through(stacks, chain[depth - 1]), 0)
                self.assertEqual(count_through(stacks, chain[depth - 1]),
                                 count_through(stacks, *chain[:depth]), describe(stacks))
            self.assert_whole_through(stacks, *chain[:2])

    def test_signal_handler(self):
        for program in (LINKS, SIGNED):
            stacks = self.stacks_in(program, "signal")
            self.assert_whole_through(stacks, "__kernel_rt_sigreturn", "handler", "work")
            self.assert_whole_through(stacks, "main", "run_signal", "raise")

    def test_the_vdso_has_no_cfi_and_loses_no_caller(self):
        stacks = self.stacks_in(LINKS, "vdso")
        self.assert_whole_through(stacks, "main", "run_vdso")
        self.assert_mostly_through(stacks, "run_vdso", "clock_gettime", "__kernel_clock_gettime",
                                   percent=40)
        self.assertEqual(count_through(stacks, "__kernel_clock_gettime"),
                         count_through(stacks, "clock_gettime", "__kernel_clock_gettime"))

    def test_a_frame_record_without_cfi(self):
        self.assert_whole_through(self.stacks_in(LINKS, "bare"), "main", "run_bare", "without_cfi",
                                  "work")

    def test_a_frame_that_hangs_on_another_register(self):
        self.assert_whole_through(self.stacks_in(LINKS, "x19"), "main", "run_x19", "from_x19",
                                  "work")

    def test_frame_pointers_lead_past_the_copy(self):
        self.assert_mostly_through(self.stacks_in(LINKS, "large"),
                                   "main", "run_large", "large_frame", "work")
        without = self.stacks_in(SIGNED, "large")
        self.assert_mostly_through(without, TRUNCATED, "large_frame", "work")

    def test_the_emulated_counter_passes_its_trial(self):
        recording = self.record("-F", 299, "--", SPLIT, 300)
        self.assertRegex(self.report(recording, "symbols").meta["source"], "^cycles ")

    def test_stripped_go(self):
        stacks = self.stacks(self.record("-F", 299, "--", GOPHER))
        self.assert_mostly_through(stacks, "runtime.goexit", "runtime.main", "main.main",
                                   percent=50)

    def test_debians_python_and_the_kernel_above_it(self):
        script = "import json, os\nfor n in range(3000): json.dumps([os.stat('/')] * 5)"
        recording = self.record("-F", 199, "--", "python3", "-c", script)
        self.assertTrue(self.report(recording, "symbols").where(symbol="el0_svc"))
        stacks = self.stacks(recording)
        # The few that are cut come before the copy of the stack has grown.
        self.assert_mostly_through(stacks, "_start", "__libc_start_main", percent=95)
        self.assertGreater(count_through(stacks, "<module>", "dumps", "JSONEncoder.encode"), 10)
        self.assertLess(count_through(stacks, LOOP), sum(stacks.values()) / 50)
        self.hand_over(recording, "symbols")

    def test_the_lazy_resolver_has_its_true_callers(self):
        stacks = self.stacks(self.record("-F", 299, "--", LAZY, "lazy", 2000,
                                         env={"LD_BIND_NOT": "1"}))
        resolving = {frames: count for frames, count in stacks.items()
                     if "run_lazy" in frames and any("ld-linux" in name for name in frames)}
        self.assertGreater(sum(resolving.values()), sum(stacks.values()) / 2, describe(stacks))
        self.assert_whole_through(resolving, "main", "run_lazy")


class Graph(Arm64Case):
    def test_every_mkdir_is_counted(self):
        recording = self.record("-F", 0, "--graph", "vfs_mkdir", "--filter", "*mkdir", "--",
                                LINKS, "folders")
        graph = self.report(recording, "graph")
        for path in (["vfs_mkdir"], ["vfs_mkdir", "shmem_mkdir"]):
            self.assertEqual(graph.one(path=path)["calls"], 50)
        self.hand_over(recording, "graph")


class Python(Arm64Case, PythonCase, EveryKernel):
    pass


class OtherRuntimes(Arm64Case):
    def assert_native(self, message, *command):
        recording = self.new_path()
        said = self.functop("record", "-o", recording, "-F", 99, "--", *command).stderr
        self.assertEqual(said.count(message), 1, said)
        self.assertEqual({row["language"] for row in self.report(recording, "symbols").rows},
                         {"native", "kernel"})

    def test_java_says_that_it_is_not_read(self):
        self.assert_native("has no Java frames: functop can read them only on x86-64",
                           "/usr/lib/jvm/java-17-openjdk-arm64/bin/java", "-Xmx32m", "-version")

    def test_node_says_that_it_is_not_read(self):
        self.assert_native("have no JavaScript functions: functop reads V8 only on x86-64",
                           "node", "-e", "for (let i = 0; i < 1e6; i++);")


class Probes(Arm64Case):
    def test_counts_arguments_and_results(self):
        for program in (LINKS, SIGNED):
            report = self.probe(["frameless sum=n", "tenth time sum=last", "passes_on time",
                                 "libc:memcmp"], program, "calls")
            self.assertEqual([(row["stack"][-3:], row["calls"], row["sum"])
                              for row in report.where(probe="frameless")],
                             [(["main", "run_calls", "frameless"], 70, 350),
                              (["run_calls", "tenth", "frameless"], 30, 60)])
            for name, calls, result in (("tenth", 30, -1), ("passes_on", 70, 5)):
                self.assertEqual(report.one(probe=name)["results"],
                                 [{"from": result, "to": result, "calls": calls}])
            self.assertEqual(report.one(probe="tenth")["sum"], -90)
            self.assertEqual(calls_by_caller(report.where(probe="memcmp"))["run_calls"], 30)
            self.assert_whole(report.rows)
        self.hand_over(self.path, "probes")

    def test_hard_frames_are_walked_in_the_kernel(self):
        for kind, chain in (("signal", ["handler", "work"]),
                            ("x19", ["run_x19", "from_x19", "work"]),
                            ("bare", ["run_bare", "without_cfi", "work"])):
            row = self.probe(["frameless"], LINKS, kind).one()
            self.assertEqual(row["stack"][-len(chain) - 1:-1], chain)
            self.assert_whole([row])

    def test_timing_survives_the_moving_of_gos_stacks(self):
        rows = self.probe(["main.climb time sum=depth"], GROWING).rows
        self.assertEqual((total(rows), total(rows, "sum"), total(rows, "unfinished")),
                         (8 * 201, 8 * 20100, 0))
        self.assertEqual(calls_by_caller(rows), {"main.climb": 1600, "main.expedition": 8})

    def test_a_kernel_function_has_both_stacks(self):
        row = self.probe(["vfs_mkdir time sum=mode"], LINKS, "folders").one()
        self.assertEqual((row["calls"], row["sum"], row["unfinished"]), (50, 50 * 0o750, 0))
        self.assertEqual((row["stack"][0], row["stack"][-1]), ("_start", "vfs_mkdir"))
        self.assertIn("run_folders", row["stack"])
        self.assertIn("__arm64_sys_mkdirat", row["stack"])

    def test_the_calls_below_a_user_function(self):
        for program in (LINKS, SIGNED):
            graph = self.report(self.record("-F", 0, "--graph", "links:run_calls", "--depth", 2,
                                            "--", self.copy(program), "calls"), "graph")
            for path, calls in (([], 1), (["tenth"], 30), (["tenth", "frameless"], 30),
                                (["passes_on"], 70)):
                self.assertEqual(graph.one(path=["run_calls", *path])["calls"], calls)
