"""JavaScript's own functions, in the same stacks as native code and the kernel."""
import collections
import itertools
import json
import os
import re
import struct

from harness.case import quick, without_sanitizers
from harness.nodes import SCRIPT, compiler_at_work, libnode, node
from harness.sampled import FINE_RATE, FINELY, TRUNCATED, SampledCase, count_through, describe
from harness.waiting import wait_until
from harness.workload import Workload

UNKNOWN = "[unknown]"
NO_OPTIMISER = {18: ["--no-opt"], 24: ["--no-opt", "--no-maglev"]}
# The first stacks wait for the files to be loaded. With this, and with the case that allocates most
# coming first, no closure is moved meanwhile.
ROOMY = "--min-semi-space-size=64"
ENTRIES = {"Builtins_JSEntry", "Builtins_JSRunMicrotasksEntry"}
KINDS = ("Shape", "get area", "draw", "table.inferred", "größe_计算_𝒳", "numbers", "byKey",
         "innerTask")
# Every function in scripted.js that calls each of these.
CALLERS = {
    "links": {"during"}, "first": {"links"}, "second": {"first"}, "third": {"second"},
    "fourth": {"third"}, "heavy": {"timed"}, "middling": {"timed"}, "light": {"timed"},
    "traitor": {"accomplice"}, "accomplice": {"victim"}, "bystander": {"victim"},
    "fromWasm": {"intoWasm"}, "fromAddon": {"intoAddon"}, "matches": {"kinds"},
    "create": {"allocate"}, "wrap": {"allocate"}, "select": {"allocate"}, "unwrap": {"select"},
    **{name: {"kinds"} for name in KINDS[:-1]},
}


def line_of(text):
    lines = SCRIPT.read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def count_where(stacks, holds):
    return sum(count for frames, count in stacks.items() if holds(frames))


class NodeCase(SampledCase):
    def command(self, program, *cases, flags=()):
        return [program, "--expose-gc", "--allow-natives-syntax", *flags, SCRIPT, "gate", *cases,
                "gate"]

    def record_cases(self, program, *cases, flags=(ROOMY,), options=(), **more):
        """Attaches to a node that is running."""
        process = self.at_gate(*self.command(program, *cases, flags=flags), **more)
        return self.record_to_gate(process, *options)

    def record_to_gate(self, process, *options, pid=None, warms_up=False):
        """Gives the recording. `warms_up` waits at the next gate until stacks have been named."""
        with self.recording("-p", pid or process.pid, *FINELY, *options) as recorder:
            self.open_gate(process)
            if warms_up:
                self.reach_gate(process)
                wait_until(lambda: count_through(self.stacks_so_far(recorder),
                                                 "Builtins_RunMicrotasks"), "the first names")
                self.open_gate(process)
            self.printed = list(itertools.takewhile("ready\n".__ne__, process.stdout))
        self.note_complaints(recorder)
        self.finish(process)
        return recorder.path

    def note_complaints(self, recorder):
        self.said = [line for line in recorder.errors().splitlines()
                     if re.search("JavaScript|perf-|more code", line)]

    def stacks(self, recording):
        """With inlined frames, and with no marks."""
        stacks = collections.Counter()
        for frames, count in self.folded(recording).items():
            stacks[tuple(re.sub(r"_\[[ij]\]$", "", name) for name in frames[1:]
                         if not name.endswith("_[k]"))] += count
        return stacks

    def sound_scripts(self, recording, in_doubt=None, most_flawed=0.02):
        """The stacks with only their JavaScript. No caller is wrong, and few stacks are flawed."""
        own = {row["symbol"] for row in
               self.report(recording, "symbols").where(language="javascript")}
        scripts = collections.Counter()
        flawed = {}
        for frames, count in self.stacks(recording).items():
            names = tuple(name for name in frames if name in own)
            scripts[names] += count
            for caller, callee in zip(names, names[1:]):
                if callee in CALLERS and caller != UNKNOWN:
                    self.assertIn(caller, CALLERS[callee], frames)
            # Until the sampler has enlarged its copies, they can end in a thread's native root.
            is_cut = TRUNCATED in frames and not ENTRIES & set(frames)
            if is_cut or (UNKNOWN in names and in_doubt not in names):
                flawed[frames] = count
        self.assertLess(sum(flawed.values()), most_flawed * scripts.total(), describe(flawed))
        self.assertEqual(self.said, [])
        return scripts

    def assert_through(self, stacks, *names):
        self.assertGreater(count_through(stacks, *names), 5, f"{names}{describe(stacks)}")


class Versions(NodeCase):
    def check_core(self, program):
        recording = self.record_cases(program, "chain=0.4", "deoptimise=0.2", "kinds=0.4",
                                      "sources=0.15")
        scripts = self.sound_scripts(recording)
        for name in (*KINDS, f"(anonymous scripted.js:{line_of('// an arrow')})"):
            self.assert_through(scripts, name, "burn")
        self.assert_through(scripts, "links", "first", "second", "third")
        self.assert_through(scripts, "victim", "accomplice", "traitor", "burn")
        stacks = self.stacks(recording)
        self.assert_through(stacks, "Builtins_ArrayTimSort", "Builtins_SortCompareUserFn", "byKey")
        self.assertTrue(count_where(
            stacks, lambda frames: "matches" in frames and frames[-1] == "[regular expression]"))
        self.assertEqual(count_where(stacks, lambda frames: any(
            re.match(r"Builtins_(Star\d*|Ldar|Return|Add)Handler", name) for name in frames)), 0)
        self.assertTrue(count_where(self.folded(recording), lambda frames: "third_[i]" in frames))
        self.check_places(self.report(recording, "symbols"))

    def check_places(self, symbols):
        burn = symbols.one(symbol="burn", language="javascript")
        self.assertEqual((burn["file"], burn["line"]), (str(SCRIPT), line_of("function burn")))
        for line, path in ((4, "returns.js"), (3, "wide.js"), (5, "sliced.js"),
                           (200001, "long.js"), (12, "/a folder/offset.js")):
            row = symbols.one(symbol=f"line{line}")
            self.assertEqual((row["file"], row["line"]), (path, line))
        # Node's own sources are outside the heap.
        row = symbols.one(symbol="cpuUsage", language="javascript")
        self.assertEqual([row["file"], row["image"]], ["node:internal/process/per_thread"] * 2)
        self.assertGreater(row["line"], 1)

    def check_tier(self, program, *flags, has_inlines=False):
        recording = self.record_cases(program, "chain=0.2", "split=2",
                                      flags=[ROOMY, "--single-threaded", *flags])
        scripts = self.sound_scripts(recording)
        truth = json.loads(self.printed[0])
        found = {part: count_through(scripts, "timed", part) for part in truth}
        for part in truth:
            self.assertAlmostEqual(100 * found[part] / sum(found.values()),
                                   100 * truth[part] / sum(truth.values()), delta=3, msg=flags)
        self.assertEqual(any("second_[i]" in frames for frames in self.folded(recording)),
                         has_inlines, flags)
        for symbol, text in (("heavy", "// heavy calls"), ("burn", "// the loop of burn"),
                             ("second", "// second calls")):
            lines = self.report(recording, "annotation", "--symbol", symbol)
            self.assertGreater(lines.one(line=line_of(text))["total"],
                               0.85 * lines.meta["symbol_samples"], (flags, lines.rows))

    def check_churn(self, program):
        process = self.at_gate(*self.command(program, "chain=0.05", "gate", "churn=1",
                                             "closures=0.5", flags=["--single-threaded"]))
        scripts = self.sound_scripts(self.record_to_gate(process, warms_up=True), in_doubt="churn")
        truth = json.loads(self.printed[0])
        found = collections.Counter()
        for frames, count in scripts.items():
            numbers = set(re.findall(r"(?:made|witness)_(\d+)", ";".join(frames)))
            self.assertLessEqual(len(numbers), 1, frames)
            found.update(dict.fromkeys(numbers, count))
        # A function that had lent its name to the next would have more than its time.
        for number, milliseconds in truth.items():
            self.assertLess(found[number], (1.15 * milliseconds + 3) * FINE_RATE / 1000, number)
        self.assertGreater(found.total(), 0.6 * sum(truth.values()) * FINE_RATE / 1000)
        self.assert_through(scripts, "allocate", "create")
        self.assert_through(scripts, "allocate", "wrap")

    def check_upheaval(self, program):
        flags = ["--single-threaded", "--compact-on-every-full-gc", "--stress-flush-code",
                 "--flush-baseline-code"]
        process = self.at_gate(*self.command(program, "chain=0.05", "gate", "upheaval=0.7",
                                             flags=flags))
        scripts = self.sound_scripts(self.record_to_gate(process, warms_up=True),
                                     most_flawed=0.4)
        self.assert_through(scripts, "chain", "during", "links", "first", "second", "third")

    def check_hosts(self, version):
        addon = Workload("addon.c", "-O2", "-shared", "-fPIC")
        recording = self.record_cases(node(version), f"addon={addon}", "wasm=0.2")
        scripts = self.sound_scripts(recording)
        self.assert_through(scripts, "intoAddon", "fromAddon", "burn")
        self.assert_through(scripts, "intoWasm", "fromWasm", "burn")
        stacks = self.stacks(recording)
        self.assert_through(stacks, "work_in_addon", "spin_in_addon")
        for frames in stacks:
            self.assertTrue("fromAddon" not in frames or "work_in_addon" in frames, frames)
            self.assertTrue("fromWasm" not in frames or "[WebAssembly]" in frames, frames)

    def check_workers(self, program):
        def of_workers(stacks):
            return {frames: count for frames, count in stacks.items() if "inWorker" in frames}

        root, enough = "node::worker::Worker::Run()", self.folder / "enough"
        process = self.at_gate(*self.command(program, f"workers={enough}", flags=[ROOMY]))
        with self.recording("-p", process.pid, *FINELY) as recorder:
            self.open_gate(process)
            # The root is cut off until the sampler has enlarged its copies.
            wait_until(lambda: count_through(of_workers(self.stacks_so_far(recorder)), root) > 50,
                       "whole stacks of the workers")
            enough.touch()
            self.reach_gate(process)
        self.finish(process)
        enough.unlink()
        self.note_complaints(recorder)
        self.sound_scripts(recorder.path)
        workers = of_workers(self.stacks(recorder.path))
        self.assert_through(workers, root)
        self.assert_through(workers, "inWorker", "burn")
        for frames in workers:
            self.assertTrue({root, TRUNCATED} & set(frames), frames)

    def check_all(self, version):
        self.check_core(node(version))
        self.check_tier(node(version), *NO_OPTIMISER[version], "--no-sparkplug")
        self.check_tier(node(version), *NO_OPTIMISER[version], "--always-sparkplug")
        self.check_tier(node(version), has_inlines=True)
        self.check_churn(node(version))
        self.check_upheaval(node(version))
        self.check_hosts(version)
        self.check_workers(node(version))

    @quick
    def test_the_systems_own(self):
        self.need_programs("node")
        self.check_core("node")

    @without_sanitizers
    def test_18(self):
        self.check_all(18)

    @without_sanitizers
    def test_20(self):
        self.check_core(node(20))
        self.check_churn(node(20))

    @without_sanitizers
    def test_22(self):
        self.check_core(node(22))
        self.check_churn(node(22))

    # A slower functop reads later, and by then more of the code that comes and goes has gone.
    @without_sanitizers
    def test_24(self):
        self.check_all(24)

    def test_maglev_has_inlined_functions_and_lines_though_it_keeps_no_table_of_them(self):
        self.check_tier(node(24), "--no-opt", has_inlines=True)


@without_sanitizers
class Hosts(NodeCase):
    def test_the_typescript_compiler_from_its_start(self):
        recording = self.new_path()
        self.functop("record", "-o", recording, "-F", 999, "--", node(24),
                     *compiler_at_work(self.folder, until="diagnosticInformationMap"), status=None)
        stacks = {frames: count for frames, count in self.stacks(recording).items()
                  if "checkSourceFile" in frames or "checkSourceElementWorker" in frames}
        samples = sum(stacks.values())
        self.assertGreater(samples, 300)
        self.assertLess(count_through(stacks, TRUNCATED), 0.02 * samples)
        self.assertLess(count_through(stacks, UNKNOWN), 0.02 * samples)
        # This one is small, and so is inlined by each compiler.
        callers = {caller for frames in stacks for caller, callee in zip(frames, frames[1:])
                   if callee == "checkSourceElementWorker"}
        self.assertEqual(callers - {UNKNOWN, TRUNCATED}, {"checkSourceElement"})

    def test_a_stripped_library_whose_builtins_are_copied(self):
        self.need_programs("strip")
        self.run_program("strip", "-o", "stripped", libnode(22))
        # V8 maps its builtins a second time from their file, and copies them if that has gone.
        with open(self.folder / "stripped", "rb") as library:
            os.unlink(library.name)
            self.need_root("a file that has been deleted is opened through /proc")
            process = self.at_gate(
                "env", f"LD_PRELOAD=/proc/self/fd/{library.fileno()}",
                *self.command(node(22), "chain=0.2", "kinds=0.3", flags=[ROOMY]),
                pass_fds=[library.fileno()])
        recording = self.record_to_gate(process)
        self.assert_through(self.sound_scripts(recording), "kinds", "byKey", "burn")
        self.assert_through(self.stacks(recording), "Builtins_SortCompareUserFn", "byKey")

    def test_a_container(self):
        self.need_namespaces()
        inside = self.folder / "inside"
        inside.mkdir()
        outer = self.at_gate(*self.contained(
            f"mount -t tmpfs none {inside}; cp {SCRIPT} {inside}; "
            f"exec {node(24)} --expose-gc {inside}/scripted.js gate chain=0.3 gate"))
        recording = self.record_to_gate(outer, pid=self.child_of(outer))
        self.assert_through(self.sound_scripts(recording), "links", "first", "second", "third")

    def test_a_perf_map_names_webassembly(self):
        process = self.at_gate(*self.command(node(24), "chain=0.05", "gate", "wasm=0.3",
                                             flags=[ROOMY, "--perf-basic-prof"]))
        self.addCleanup(os.unlink, f"/tmp/perf-{process.pid}.map")
        stacks = self.stacks(self.record_to_gate(process, warms_up=True))
        self.assert_through(stacks, "fromWasm", "burn")
        self.assertTrue(any(re.search(r"spin|wasm-function", name) for frames in stacks
                            if "intoWasm" in frames for name in frames), describe(stacks))

    def test_more_code_than_is_kept(self):
        process = self.at_gate(*self.command(node(24), "chain=0.05", "gate", "hoard",
                                             flags=[ROOMY]))
        symbols = self.report(self.record_to_gate(process, warms_up=True), "symbols")
        self.assertEqual({row["symbol"]: row["line"] for row in symbols.rows
                          if re.fullmatch(r"hoard\d", row["symbol"])},
                         {f"hoard{n}": 2000001 + n for n in range(10)})
        self.assertEqual(self.said, [
            f"functop: PID {process.pid} has run more code than the 64 MiB that functop keeps, so "
            "some is read again, which takes more CPU time"])

    def test_functions_with_their_own_copies_of_the_interpreters_entry(self):
        recording = self.record_cases(node(24), "chain=0.3", flags=[
            ROOMY, "--interpreted-frames-native-stack", *NO_OPTIMISER[24], "--no-sparkplug"])
        self.assert_through(self.sound_scripts(recording), "links", "first", "second", "third")


@without_sanitizers
class Refusals(NodeCase):
    def assert_native(self, recording):
        self.assertEqual(self.report(recording, "symbols").where(language="javascript"), [])
        self.assert_through(self.stacks(recording), "Builtins_RunMicrotasks")

    def assert_refused(self, before, after, reason):
        path = self.folder / libnode(24).name
        library = libnode(24).read_bytes()
        path.write_bytes(library)
        process = self.at_gate("env", f"LD_PRELOAD={path}", *self.command(node(24), "chain=0.1"))
        # Node would not start with that, but has no more use for it now.
        with open(path, "r+b") as file:
            file.seek(library.index(before))
            file.write(after)
        self.assert_native(self.record_to_gate(process))
        self.assertEqual(self.said,
                         [f"functop: the stacks of {path} have no JavaScript functions: {reason}"])

    def test_no_runtimes(self):
        self.assert_native(self.record_cases(node(24), "chain=0.1", options=["--no-runtimes"]))

    def test_an_unknown_version(self):
        version = self.run_program(node(24), "-p", "process.versions.v8").stdout
        major, minor, build = map(int, version.split(".")[:3])
        self.assert_refused(
            *(struct.pack("3i", build, each, major) for each in (minor, 9)),
            "it has V8 13.9, and functop reads only that of Node 18, 20, 22 and 24")

    def test_a_missing_constant(self):
        self.assert_refused(b"v8dbg_off_fp_function", b"v8dbg_off_fp_missing_",
                            "its constant v8dbg_off_fp_function is missing or out of range")
