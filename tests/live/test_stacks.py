"""Stacks are whole without frame pointers, or say that they are not."""
import re
import signal
from pathlib import Path

from harness import places
from harness.case import quick, without_sanitizers
from harness.sampled import (FINELY, STEADY, TRUNCATED, SampledCase, all_but_strays, count_through,
                             describe)
from harness.waiting import patience, wait_until
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")
FRAMES = Workload("frames.c", "-O2")
STEADY_FRAMES = Workload("frames.c", *STEADY)
FORKS = Workload("forks.c", "-O2")
LAYERS = Workload("layers.c", "-O2")
OLD_AND_NEW = Workload("old_and_new.c", *STEADY, "-pthread")
WORDS = Workload("words.cc", "-O2")
STATIC_WORDS = Workload("words.cc", "-O2", "-static")
TALLY = Workload("tally.rs", "-O")
LAYERS_STACK = ("main", "outer", "middle", "inner")

PYTHON_WORK = """
import json, re, time
while time.process_time() < 1:
    text = json.dumps([{"n": n, "s": str(n) * 3} for n in range(2000)], indent=1)
    sorted(json.loads(text), key=lambda row: re.sub("1+", "x", row["s"]))
"""


class Shares(SampledCase):
    @without_sanitizers
    def test_split_is_60_30_10(self):
        symbols = self.report(self.record("--", SPLIT, 3000), "symbols")
        for name, share in (("heavy", 60), ("light", 30), ("tiny", 10)):
            self.assertAlmostEqual(symbols.share("total", symbol=name), share, delta=2)

    def test_recursion_counts_once_in_the_total(self):
        recording = self.record("--", FRAMES, "recursion", 200, 20)
        stacks = self.stacks(recording)
        self.assert_mostly_through(stacks, "run_recursion", *["recurse"] * 20, "leaf")
        self.assertEqual(self.report(recording, "symbols").one(symbol="recurse")["total"],
                         count_through(stacks, "run_recursion", "recurse"))

    def test_folded_lines_hold_every_sample_once(self):
        recording = self.record("--", SPLIT, 300)
        folded = self.folded(recording)
        self.assertEqual(sum(folded.values()), self.report(recording, "symbols").meta["samples"])
        commonest = max(folded, key=folded.get)
        self.assertEqual(commonest[:2] + commonest[-3:],
                         ("split", "_start", "main", "heavy", "burn"))

    @quick
    def test_kernel_frames_go_on_top_of_the_user_stack(self):
        self.need_root("sampling the kernel")
        folded = self.folded(self.record("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M",
                                         "count=3000"))
        reading = [frames for frames in folded if "vfs_read_[k]" in frames]
        self.assertTrue(reading, describe(folded))
        for frames in reading:
            self.assertNotEqual(frames[1], TRUNCATED)
            self.assertRegex(";".join(frames), r"read[^;]*;entry_SYSCALL_64\w*_\[k\];")


class HardFrames(SampledCase):
    def test_prologues_epilogues_and_frameless_leaves(self):
        chain = ("main", "run_prologues", "keeps_frame_pointer", "saves_registers", "frameless")
        stacks = self.fine_stacks_of(FRAMES, "prologues", 300)
        for depth in (3, 4, 5):
            self.assertGreater(sum(frames[-depth:] == chain[:depth] for frames in stacks), 0)
            self.assertEqual(count_through(stacks, chain[depth - 1]),
                             count_through(stacks, *chain[:depth]), describe(stacks))
        self.assert_whole_through(stacks, *chain[:2])

    def test_an_unwind_entry_that_loops_for_ever_only_cuts_the_stack(self):
        self.assert_mostly_through(self.stacks_of(FRAMES, "endless"),
                                   TRUNCATED, "call_in_endless_frame", "leaf")

    @quick
    def test_signal_handler(self):
        stacks = self.stacks_of(FRAMES, "signal")
        self.assert_whole_through(stacks, "handler", "leaf")
        self.assert_whole_through(stacks, "main", "run_signal", "raise")

    def test_handler_on_another_stack_is_truncated(self):
        stacks = self.stacks_of(FRAMES, "other_stack")
        self.assert_mostly_through(stacks, "handler", "leaf")
        self.assertEqual({frames[0] for frames in stacks if "leaf" in frames}, {TRUNCATED})

    def test_frame_described_by_an_expression(self):
        self.assert_whole_through(self.stacks_of(FRAMES, "realigned"),
                                  "main", "run_realigned", "leaf")

    def test_frame_that_hangs_on_a_saved_register(self):
        self.assert_whole_through(self.stacks_of(FRAMES, "rbx"),
                                  "main", "run_rbx", "call_from_rbx", "clobbers_rbx", "leaf")

    def test_call_that_ends_its_function(self):
        self.assert_whole_through(self.stacks_of(FRAMES, "noreturn"),
                                  "main", "run_noreturn", "never_returns", "leaf")

    def test_coroutine_has_no_false_callers(self):
        stacks = self.stacks_of(FRAMES, "coroutine")
        self.assert_mostly_through(stacks, "leaf")
        for frames in stacks:
            if "leaf" in frames:
                self.assertRegex(";".join(frames), r"^\[truncated\];(\w+context|libc\S+);leaf")

    def test_a_coroutines_root_amid_live_frames_does_not_end_later_stacks(self):
        stacks = self.fine_stacks_of(STEADY_FRAMES, "inner_root")
        self.assert_samples_of(200, count_through(stacks, "call_as_root", "leaf"), describe(stacks))
        later = {frames for frames in stacks if "leaf" in frames and "call_as_root" not in frames}
        self.assertEqual({frames[0] for frames in later}, {"_start"}, describe(stacks))


class DeepStacks(SampledCase):
    @quick
    def test_array_of_64_kb_is_truncated_and_counted(self):
        recording = self.record("--", FRAMES, "array", 300, 65536)
        stacks = self.stacks(recording)
        self.assert_mostly_through(stacks, TRUNCATED, "run_array", "leaf")
        self.assertEqual(self.report(recording, "symbols").meta["truncated"],
                         count_through(stacks, TRUNCATED))
        self.assertRegex(self.functop("report", recording).stdout, r"truncated (9\d|100)")

    def test_recursion_beyond_reach_is_truncated(self):
        stacks = self.stacks_of(FRAMES, "recursion", 200, 5000)
        self.assert_mostly_through(stacks, TRUNCATED, "recurse")
        self.assertEqual({frames[0] for frames in stacks if "leaf" in frames}, {TRUNCATED})

    def wait_for_whole_stacks(self, kind, size, *names):
        process = self.start(FRAMES, kind, 1000 * patience(), size)
        with self.recording("-p", process.pid) as recorder:
            wait_until(lambda: count_through(self.stacks_so_far(recorder), *names),
                       lambda: f"whole stacks among{describe(self.stacks_so_far(recorder))}")
        stacks = self.stacks(recorder.path)
        for frames in stacks:
            if "leaf" in frames and frames[0] != TRUNCATED:
                self.assertEqual((frames[0], count_through({frames: 1}, *names)), ("_start", 1))

    def test_recursion_1000_deep_is_whole(self):
        self.wait_for_whole_stacks("recursion", 1000,
                                   "main", "run_recursion", *["recurse"] * 1000, "leaf")

    def test_the_copy_grows_to_hold_a_large_frame(self):
        self.wait_for_whole_stacks("array", 50000, "main", "run_array", "leaf")

    @without_sanitizers
    def test_growing_neither_drops_nor_doubles_samples(self):
        report = self.report(self.record("--", STEADY_FRAMES, "array", 1500, 50000), "symbols")
        self.assertAlmostEqual(report.meta["samples"] + report.meta["lost"], 1500, delta=120)


class UnwindInformation(SampledCase):
    def test_every_way_of_linking_gives_the_same_stacks(self):
        far = "-Wl,--section-start=.far=0x10000000"
        for linker in ("bfd", "gold", "lld"):
            for flags in (["-pie"], ["-no-pie"], ["-static"], ["-no-pie", far]):
                with self.subTest(linker=linker, flags=flags):
                    self.need_programs(f"ld.{linker}")
                    program = Workload("layers.c", "-O2", f"-fuse-ld={linker}", *flags)
                    self.assert_whole_through(self.stacks_of(program, 80), *LAYERS_STACK)

    def test_static_pie(self):
        program = Workload("layers.c", "-O2", "-static-pie")
        self.assert_whole_through(self.stacks_of(program, 100), *LAYERS_STACK)

    def sections(self, program):
        self.need_programs("readelf")
        return self.run_program("readelf", "-SW", program).stdout.split()

    def test_eh_frame_without_its_header(self):
        program = Workload("frames.c", "-O2", "-Wl,--no-eh-frame-hdr")
        self.assertNotIn(".eh_frame_hdr", self.sections(program))
        self.assert_whole_through(self.stacks_of(program, "rbx"),
                                  "main", "run_rbx", "call_from_rbx", "clobbers_rbx", "leaf")

    @quick
    def test_debug_frame(self):
        for packing in ("none", "zlib"):
            program = Workload("layers.c", "-O2", "-g", f"-gz={packing}",
                               "-fno-asynchronous-unwind-tables")
            self.assertIn(".debug_frame", self.sections(program))
            self.assert_whole_through(self.stacks_of(program, 100), *LAYERS_STACK)

    def test_no_section_headers(self):
        program = self.copy(LAYERS)
        with open(program, "r+b") as file:
            for offset, size in ((0x28, 8), (0x3c, 4)):  # e_shoff; e_shnum and e_shstrndx
                file.seek(offset)
                file.write(bytes(size))
        stacks = self.stacks_of(program)
        self.assertRegex(";".join(max(stacks, key=stacks.get)),
                         r"^layers\+0x\w+;.*(;layers\+0x\w+){4}$")

    def test_frame_pointers_where_there_is_nothing_else(self):
        program = Workload("layers.c", "-O0", "-fno-asynchronous-unwind-tables")
        self.assert_whole_through(self.stacks_of(program), *LAYERS_STACK)

    def test_neither_is_truncated(self):
        program = Workload("layers.c", "-O2", "-fno-asynchronous-unwind-tables")
        stacks = self.stacks_of(program)
        self.assert_mostly_through(stacks, "inner")
        self.assertEqual({frames[0] for frames in stacks if "inner" in frames}, {TRUNCATED})


class Threads(SampledCase):
    def check_both_are_counted(self, process):
        recording = self.record_rest(process, *FINELY)
        threads, symbols = self.report(recording, "threads"), self.report(recording, "symbols")
        for name in ("old", "new"):
            self.assert_samples_of(300, threads.one(comm=name)["self"], name)
            self.assert_samples_of(300, symbols.one(symbol=f"{name}_work")["total"], name)
        self.assertLess(symbols.meta["truncated"], symbols.meta["samples"] / 100)

    def test_main_thread_sleeps(self):
        process = self.start_gated(OLD_AND_NEW, 300)
        self.reach_gate(process)
        self.check_both_are_counted(process)

    def test_main_thread_has_exited(self):
        process = self.start_gated(OLD_AND_NEW, 300, "exit")
        self.reach_gate(process)
        wait_until(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text(),
                   "the main thread to exit")
        self.check_both_are_counted(process)


class Forks(SampledCase):
    def test_a_parent_that_forks_often_keeps_its_samples(self):
        processes = self.report(self.record("--", FORKS, 1000), "processes")
        self.assertAlmostEqual(processes.rows[0]["self"], 1000, delta=150)


class Loss(SampledCase):
    def test_loss_is_shown_and_names_recover(self):
        # The last process starts while its records cannot be kept, and runs once they can.
        shell = self.start_gated("sh", "-c", """echo ready; read go
            for i in $(seq 1500); do /bin/true; done; exec "$0" 1000""", LAYERS)
        self.reach_gate(shell)
        with self.recording("-p", shell.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            self.open_gate(shell)
            self.reach_gate(shell)
            recorder.send_signal(signal.SIGCONT)
            self.open_gate(shell)
            wait_until(lambda: count_through(self.stacks_so_far(recorder), *LAYERS_STACK),
                       lambda: f"names among{describe(self.stacks_so_far(recorder))}")
        self.assertGreater(self.report(recorder.path, "symbols").meta["lost"], 0)
        self.assertRegex(self.functop("report", recorder.path).stdout, r"lost [1-9]")
        self.assertEqual({frames[0] for frames in self.folded(recorder.path) if "inner" in frames},
                         {"layers"})


class RealPrograms(SampledCase):
    """Each is sampled twice over: by functop, and by a program that also asks libunwind."""

    def compare(self, *command):
        return [places.build() / "tests/unwind-compare", *command]

    def check_agreement(self, output):
        figures = re.search(r"(\d+) stacks, (\d+) whole, (\d+) differ", output)
        stacks, whole, different = map(int, figures.groups())
        self.assertGreater(whole, max(100, all_but_strays(stacks)), output)
        self.assertEqual(different, 0, output)

    def check_whole(self, recording):
        stacks = self.stacks(recording)
        truncated = {frames: stacks[frames] for frames in stacks if TRUNCATED in frames}
        self.assertLessEqual(sum(truncated.values()), 5 + 0.005 * sum(stacks.values()),
                             describe(truncated))
        for frames in stacks:
            if frames and frames not in truncated:
                self.assertRegex(frames[0], r"^(_start|_dl_start_user|_*clone3?|\S+\+0x\w+)$")
        return stacks

    def check(self, *command):
        self.check_agreement(self.run_program(*self.compare(*command)).stderr)
        return self.check_whole(self.record("--", *command))

    @without_sanitizers
    def test_python(self):
        self.need_programs("/usr/bin/python3")
        stacks = self.check("/usr/bin/python3", "-c", PYTHON_WORK)
        self.assert_mostly_through(stacks, "Py_BytesMain")

    @without_sanitizers
    def test_xz(self):
        self.need_programs("xz")
        (self.folder / "numbers").write_text("".join(f"{n * n}\n" for n in range(100000)))
        self.assert_mostly_through(self.check("xz", "-kf", "-T1", "numbers"), "lzma_code")

    @quick
    def test_cxx(self):
        stacks = self.check(WORDS, 1000)
        self.assert_mostly_through(stacks, "main", "words::count(long)")
        self.assert_mostly_through(stacks, "__cxa_throw", "_Unwind_RaiseException", percent=2)

    @without_sanitizers
    def test_static(self):
        self.assert_mostly_through(self.check(STATIC_WORDS, 1000), "words::Counter::add(long)",
                                   percent=95)

    @without_sanitizers
    def test_rust(self):
        self.assert_mostly_through(self.check(TALLY, 1000), "tally::count")

    def serve(self, *prefix, **options):
        socket = self.new_path(".socket")
        server = self.start(*prefix, "redis-server", "--port", 0, "--unixsocket", socket,
                            "--save", "", **options)
        wait_until(socket.exists, "redis-server to listen")
        return server, socket

    def benchmark(self, socket):
        self.run_program("redis-benchmark", "-s", socket, "-n", 60000, "-P", 8, "-r", 10000,
                         "-t", "set,get,lpush,zadd,hset")

    @without_sanitizers
    def test_redis(self):
        self.need_programs("redis-server", "redis-benchmark", "redis-cli")
        server, socket = self.serve()
        with self.recording("-p", server.pid) as recorder:
            self.benchmark(socket)
        self.assert_mostly_through(self.check_whole(recorder.path), "main", "aeMain")

        with open(self.folder / "comparison", "w") as output:
            server, socket = self.serve(*self.compare(), stderr=output)
        self.benchmark(socket)
        self.run_program("redis-cli", "-s", socket, "shutdown")
        server.wait(patience())
        self.check_agreement((self.folder / "comparison").read_text())

    def test_hard_frames_agree_with_libunwind(self):
        for kind in ("prologues", "signal", "realigned", "rbx", "vdso", "plt"):
            with self.subTest(kind):
                self.check_agreement(self.run_program(*self.compare(FRAMES, kind, 150)).stderr)
