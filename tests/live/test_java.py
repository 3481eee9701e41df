"""Java's own methods, in the same stacks as native code and the kernel."""
import collections
import itertools
import re

from harness.case import quick, without_sanitizers
from harness.javas import SYSTEM_JAVA, brew, javac_on_the_jdk, line_of
from harness.sampled import FINELY, TRUNCATED, SampledCase, count_through, describe
from harness.waiting import patience, wait_until

UNKNOWN = "[unknown]"
UNMOUNTED = "[unmounted frames]"
LAMBDA = "$$Lambda.run"
ROOTS = {"JavaMain", "Thread::call_run()", "java_start(Thread*)"}
# A compiler that works in the background would leave the tier to chance.
TIERS = {"interpreter": ["-Xint"],
         "C1": ["-Xbatch", "-XX:TieredStopAtLevel=1"],
         "C2": ["-Xbatch", "-XX:-TieredCompilation"]}
ZGC = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"]
# Every caller that each of these has in Brew.java.
CALLERS = {
    "run": {"main"},
    "calls": {LAMBDA}, "handles": {LAMBDA}, "digests": {LAMBDA}, "throwing": {LAMBDA},
    "garbage": {LAMBDA}, "outward": {LAMBDA}, "inward": {"call_stub"},
    "bySides": {"calls"}, "byCorners": {"calls"}, "größe𝒳": {"calls", "größe𝒳"},
    **{f"${shape}.sides": {"bySides"} for shape in ("Line", "Kite", "Star")},
    **{f"${shape}.corners": {"byCorners"} for shape in ("Line", "Kite", "Star")},
    "thrower": {"throwing", "thrower"}, "stir": {"burn"}, "trusting": {"deoptimised"},
    "Java_shop_Brew_outward": {"outward"},
}
WIDE_NAME = "Zählwerk für 计算 und mehr 😀"
LONG_NAME = "a thread with a long name, "


def short(frame):
    return re.sub(r"^shop\.Brew\.?|_\[[ij]\]$", "", frame)


def kept_apart(*methods):
    return ["-XX:CompileCommand=quiet",
            *(f"-XX:CompileCommand=dontinline,shop.Brew::{method}" for method in methods)]


def share(stacks, name):
    return count_through(stacks, name) / sum(stacks.values())


class JavaCase(SampledCase):
    def record_brew(self, version, *arguments, options=()):
        """Attaches to a JVM that is running. Gives the recording, and the line that it prints."""
        return self.record_to_gate(self.at_gate(*brew(version, "gate", *arguments, "gate")),
                                   *options)

    def run_to_gate(self, process):
        """From one gate to the next. Gives what it prints on the way."""
        self.open_gate(process)
        return "".join(itertools.takewhile("ready\n".__ne__, process.stdout))

    def record_to_gate(self, process, *options, pid=None):
        with self.recording("-p", pid or process.pid, *FINELY, *options) as recorder:
            printed = self.run_to_gate(process)
        self.said = [line for line in recorder.errors().splitlines()
                     if re.search("Java|JVM|JIT", line)]
        process.stdin.close()
        self.assertEqual(process.wait(patience()), 0)
        return recorder.path, printed

    def stacks(self, recording):
        """With inlined frames, and Brew's methods by their short names."""
        stacks = collections.Counter()
        for frames, count in self.folded(recording).items():
            stacks[tuple(short(name) for name in frames[1:] if not name.endswith("_[k]"))] += count
        return stacks

    def assert_sound(self, stacks, least_whole=0.99):
        """No caller is wrong, and few stacks are cut short or have a frame without a name."""
        for frames in stacks:
            for caller, callee in zip(frames, frames[1:]):
                if callee in CALLERS and caller not in (TRUNCATED, UNKNOWN):
                    self.assertIn(caller, CALLERS[callee], frames)
        # Until the sampler has enlarged its copies, they can end in a thread's native root.
        flawed = {frames: count for frames, count in stacks.items()
                  if UNKNOWN in frames or (TRUNCATED in frames and not ROOTS & set(frames))}
        self.assertLess(sum(flawed.values()), (1 - least_whole) * sum(stacks.values()),
                        describe(flawed))
        self.assertEqual(self.said, [])

    def assert_through(self, stacks, *names):
        self.assertGreater(count_through(stacks, *names), 20, f"{names}{describe(stacks)}")

    def assert_thread_names(self, recording):
        """Of the case "threads". A name is read again only now and then."""
        threads = collections.defaultdict(collections.Counter)
        for frames, count in self.folded(recording).items():
            for part in {"light", "medium", "heavy"} & set(map(short, frames)):
                threads[part][frames[0]] += count
        commonest = {part: names.most_common(1)[0][0] for part, names in threads.items()}
        self.assertEqual(commonest, {"light": WIDE_NAME, "medium": LONG_NAME + "before",
                                     "heavy": LONG_NAME + "after"}, threads)

    def assert_line(self, recording, method, text):
        annotation = self.report(recording, "annotation", "--symbol", f"shop.Brew.{method}")
        self.assertGreater(annotation.one(line=line_of(text))["total"],
                           0.9 * annotation.meta["symbol_samples"], annotation.rows)


class Versions(JavaCase):
    def check(self, version):
        recording, _ = self.record_brew(
            version, "-Xbatch", *kept_apart("trusting"), "calls=0.5", "lambdas=0.1",
            "handles=0.3", "digests=0.3", "throwing=0.2", "jni=0.2", "deoptimised=0.4",
            "threads=0.2")
        stacks = self.stacks(recording)
        self.assert_sound(stacks)
        self.assert_through(stacks, "call_stub", "main", "run")
        self.assert_through(stacks, "calls", "bySides", "vtable chunks")
        self.assert_through(stacks, "calls", "größe𝒳", "größe𝒳")
        self.assert_through(stacks, "lambdas", "$$Lambda.applyAsLong")
        # The JVM has a routine of its own for processors with AVX-512.
        self.assertGreater(sum(count_through(stacks, "digests", f"jbyte_disjoint_arraycopy{kind}")
                               for kind in ("", "_avx3")), 20, describe(stacks))
        self.assert_through(stacks, "throwing", *["thrower"] * 5)
        self.assert_through(stacks, "outward", "Java_shop_Brew_outward", "work_in_c")
        self.assert_through(stacks, "call_stub", "inward", "burn")
        for frames in stacks:
            if "inward" in frames and TRUNCATED not in frames:
                self.assertIn("Java_shop_Brew_outward", frames[:frames.index("inward")])
            if "handled" in frames and TRUNCATED not in frames:
                self.assertRegex(";".join(frames),
                                 r";handles;(java\.lang\.invoke\.[\w$.]+;)+handled")
        self.assert_through(stacks, "deoptimised", "trusting", LAMBDA)
        self.assert_line(recording, "trusting", "the call that outlasts its code")
        self.assert_thread_names(recording)
        self.assertTrue([frames for frames in stacks
                         if "CompileBroker::compiler_thread_loop()" in frames
                         and TRUNCATED not in frames])

    @quick
    def test_the_systems_own(self):
        self.check(SYSTEM_JAVA)

    @without_sanitizers
    def test_8(self):
        self.check(8)

    @without_sanitizers
    def test_11(self):
        self.check(11)

    @without_sanitizers
    def test_21(self):
        self.check(21)

    @without_sanitizers
    def test_25(self):
        self.check(25)


class OldestAndNewest:
    def test_each_tier_has_the_true_shares_and_lines(self):
        for tier, options in TIERS.items():
            with self.subTest(tier):
                recording, printed = self.record_brew(self.version, *options, "split=0.8")
                stacks = self.stacks(recording)
                self.assert_sound(stacks)
                truth = list(map(int, printed.split()))
                found = [count_through(stacks, part, "burn")
                         for part in ("heavy", "medium", "light")]
                for true, shown in zip(truth, found):
                    self.assertAlmostEqual(shown / sum(found), true / sum(truth), delta=0.03)
                self.assert_line(recording, "burn", "// the loop")
                row = self.report(recording, "symbols").where(symbol="shop.Brew.burn")[0]
                self.assertEqual((row["language"], row["file"]), ("java", "shop/Brew.java"))

    def test_inlined_methods_are_marked_and_have_their_own_lines(self):
        recording, _ = self.record_brew(self.version, *TIERS["C2"], *kept_apart("burn", "nested"),
                                        "nested=0.4")
        stacks = self.folded(recording)
        self.assertGreater(count_through(stacks, "shop.Brew.nested", "shop.Brew.middle_[i]",
                                         "shop.Brew.inner_[i]", "shop.Brew.burn"),
                           sum(stacks.values()) / 2, describe(stacks))
        self.assert_line(recording, "middle", "the call of inner")

    def test_a_loop_without_a_safepoint_does_not_give_its_time_to_what_follows(self):
        exact = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
        for options, found in ((["-XX:+UseSerialGC"], "counted"), (["-XX:+UseG1GC"], "tally"),
                               (["-XX:+UseSerialGC", *exact], "tally")):
            with self.subTest(options):
                recording, _ = self.record_to_gate(self.at_gate(*brew(
                    self.version, *TIERS["C2"], *options, *kept_apart("burn", "counted"),
                    "counted=0.6", "gate", "counted=0.3", "gate")))
                stacks = self.stacks(recording)
                self.assertGreater(sum(count for frames, count in stacks.items()
                                       if frames[-1:] == (found,)),
                                   0.9 * count_through(stacks, "counted"), describe(stacks))
                text = self.functop("report", recording).stdout
                self.assertEqual("-XX:+DebugNonSafepoints" in text, found == "counted")

    def check_collector(self, *options):
        # Code that is freed before functop has loaded libjvm cannot be named, so it warms up first.
        recording, _ = self.record_to_gate(self.at_gate(
            *brew(self.version, *options, "garbage=0.4", "gate", "garbage=0.5", "threads=0.2",
                  "gate")))
        stacks = self.stacks(recording)
        self.assert_sound(stacks)
        self.assert_through(stacks, LAMBDA, "garbage")
        self.assert_thread_names(recording)
        collecting = [frames for frames in self.folded(recording)
                      if re.match("(Par)?GC Thread|[XZ]Worker", frames[0])]
        self.assertTrue([frames for frames in collecting if "start_thread" in frames], collecting)

    def test_the_parallel_collector_with_wide_pointers(self):
        self.check_collector("-XX:+UseParallelGC", "-XX:ParallelGCThreads=2",
                             "-XX:-UseCompressedOops")

    def test_zgc(self):
        self.check_collector(*ZGC)

    def test_a_class_never_lends_its_name_to_the_next_in_its_place(self):
        for options in ["-Xint"], ["-Xbatch", "-XX:ReservedCodeCacheSize=4m",
                                   "-XX:CompileThresholdScaling=0.02"]:
            process = self.at_gate(*brew(self.version, "-XX:+UseSerialGC", *options, "gate",
                                         "churn=15", "gate", "churn=60", "gate"))
            with self.recording("-p", process.pid, *FINELY) as recorder:
                # The first round runs while functop loads libjvm, and must not mislead it either.
                self.run_to_gate(process)
                wait_until(lambda: count_through(self.stacks_so_far(recorder), "VMThread::run()"),
                           "libjvm to be loaded")
                self.assertGreater(int(self.run_to_gate(process)), 50, "too few were unloaded")
            stacks, named = self.stacks(recorder.path), collections.Counter()
            for frames, count in stacks.items():
                digits = re.findall(r"(?:witness|ade)_(\d)", ";".join(frames))
                self.assertLessEqual(len(set(digits)), 1, frames)
                if len(digits) == 4:
                    named[digits[0]] += count
            self.assertEqual(set(named), set("012"))
            self.assertGreater(min(named.values()), 300, describe(stacks))


@without_sanitizers
class Java11(OldestAndNewest, JavaCase):
    version = 11


@without_sanitizers
class Java25(OldestAndNewest, JavaCase):
    version = 25

    def test_compact_headers(self):
        recording, _ = self.record_brew(25, "-XX:+UseCompactObjectHeaders", "threads=0.2")
        self.assert_thread_names(recording)

    def test_javac_has_whole_stacks(self):
        command = javac_on_the_jdk(25, self.folder, "java.sql")
        stacks = self.stacks(self.record("--", *command))
        compiling = collections.Counter({frames: count for frames, count in stacks.items()
                                         if "com.sun.tools.javac" in ";".join(frames)})
        self.assertGreater(share(compiling, "com.sun.tools.javac.Main.main"), 0.98,
                           describe({frames: count for frames, count in compiling.items()
                                     if TRUNCATED in frames}))


@without_sanitizers
class VirtualThreads(JavaCase):
    def test_mounted_frames_stand_on_their_carriers(self):
        for version in 21, 25:
            process = self.at_gate(*brew(version, "virtual=5", "gate", "virtual=250", "gate"))
            stacks = self.stacks(self.record_to_gate(process)[0])
            self.assert_sound(stacks, least_whole=0.98)
            self.assert_through(stacks, "steady", "burn")
            self.assert_through(stacks, "jdk.internal.vm.Continuation.run", UNMOUNTED, "descend")
            for frames in stacks:
                if "burn" in frames and TRUNCATED not in frames:
                    self.assertIn("java.util.concurrent.ForkJoinWorkerThread.run", frames)
                    # Only a thread that has parked has left frames behind.
                    self.assertNotIn(UNMOUNTED if "steady" in frames else "steady", frames)


class Hosts(JavaCase):
    def assert_native(self, recording):
        self.assertFalse(self.report(recording, "symbols").where(language="java"))

    def test_a_command_has_frames_from_its_start(self):
        stacks = self.stacks(self.record("--", *brew(SYSTEM_JAVA, "split=0.5")))
        self.assert_through(stacks, "heavy", "burn")
        self.assertTrue(count_through(stacks, "call_stub", "main", "run"))

    def test_a_container_numbers_its_threads_differently(self):
        self.need_namespaces()
        command = " ".join(map(str, brew(SYSTEM_JAVA, "-XX:+PerfDisableSharedMem", "gate",
                                         "threads=0.2", "gate")))
        outer = self.at_gate(*self.contained(f"exec {command}"))
        recording, _ = self.record_to_gate(outer, pid=self.child_of(outer))
        self.assert_sound(self.stacks(recording))
        self.assert_thread_names(recording)

    def test_a_jvm_without_counters(self):
        stacks = self.stacks(self.record_brew(SYSTEM_JAVA, "-XX:-UsePerfData", "calls=0.5")[0])
        self.assert_sound(stacks)
        self.assert_through(stacks, "calls", "bySides")

    def test_no_runtimes_leaves_it_native(self):
        self.assert_native(self.record_brew(SYSTEM_JAVA, "split=0.2", options=["--no-runtimes"])[0])

    def test_what_is_not_known_is_said_once_and_left_native(self):
        for case, reason in (("future", "it runs Java 99, and functop can read Java 8, 11, 17,"),
                             ("forgetful", "its JVM does not describe nmethod::_orig_pc_offset")):
            process = self.at_gate(*brew(SYSTEM_JAVA, case, "gate", "split=0.2", "gate"))
            self.assert_native(self.record_to_gate(process)[0])
            (line,) = self.said
            self.assertIn(f"PID {process.pid} has no Java frames: {reason}", line)
