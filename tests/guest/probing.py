"""Probes on workloads whose calls are known. The host runs these cases, and guests some."""
import collections
from pathlib import Path

from harness.sampled import SampledCase
from harness.waiting import wait_until
from harness.workload import Workload

PROBED = Workload("probed.c", "-O2", "-g")
PROBED_O0 = Workload("probed.c", "-O0", "-g")
LOOKALIKES = Workload("lookalikes.c", "-O2")
CLONES = Workload("clones.c", "-O2", "-g", "-fipa-cp-clone")
SHAPES = Workload("shapes.cc", "-O2", "-g")
STALL = Workload("stall.c", "-O2", "-shared", "-fPIC", name="stall.so")
PAGED_OUT = Workload("paged_out.c", "-O2", "-g", "-pthread")
GROWING = Workload("growing.go")
VERSIONS = Workload("versions.c", "-O2", "-shared", "-fPIC",
                    "-Wl,--version-script=versions.map",
                    name="libversions.so")
TWINS = [Workload("twin.c", "-O2", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
         for name in ("first", "second")]


def calls_by_caller(rows):
    counts = collections.Counter()
    for row in rows:
        counts[row["stack"][-2]] += row["calls"]
    return dict(counts)


def total(rows, field="calls"):
    return sum(row[field] for row in rows)


def options_for(specs):
    return [part for spec in specs for part in ("--probe", spec)]


class ProbeCase(SampledCase):
    def setUp(self):
        super().setUp()
        self.need_root("a uprobe")
        if not Path("/sys/bus/event_source/devices/uprobe").exists():
            self.skipTest("this kernel has no uprobes")

    def probe(self, specs, program, *arguments):
        """Runs a copy of the program, which nobody else can be running, under some probes."""
        self.path = self.record("-F", 0, "--budget", 0, *options_for(specs), "--",
                                self.copy(program), *arguments)
        return self.report(self.path, "probes")

    def assert_whole(self, rows):
        self.assertEqual({row["stack"][0] for row in rows}, {"_start"}, rows)


class Faults:
    def test_each_stack_has_its_direct_caller_once(self):
        for program in (PROBED_O0, PROBED):
            rows = self.probe(["z sum=n"], program, "callers").rows
            self.assertEqual([(row["stack"][-4:], row["calls"], row["sum"]) for row in rows],
                             [(["main", "callers", "y", "z"], 700, -1400),
                              (["main", "callers", "x", "z"], 300, 300)])
            self.assert_whole(rows)

    def test_stacks_that_differ_only_further_out_are_kept_apart(self):
        rows = self.probe(["z"], LOOKALIKES, 100).rows
        calls = collections.Counter()
        for row in rows:
            calls[row["stack"][row["stack"].index("take_turns") + 1]] += row["calls"]
        self.assertEqual(calls, {"near_first": 200, "near_second": 100, "far_first": 200,
                                 "far_second": 100, "detour": 200, "padded": 100})
        self.assert_whole(rows)

    def test_an_ifunc_is_counted_exactly(self):
        rows = self.probe(["libc:memcmp"], PROBED, "compare").rows
        self.assertEqual(calls_by_caller(rows)["compare"], 1000)

    def test_both_versions_of_a_symbol_count_in_a_library_that_is_loaded_later(self):
        library = self.copy(VERSIONS)
        report = self.probe([f"{library}:twice", "z"], PROBED, "plugin", library)
        self.assertEqual(calls_by_caller(report.where(probe="twice")), {"call_back": 400})
        self.assertEqual(report.one(probe="z")["stack"][-4:], ["plugin", "call_back", "x", "z"])
        self.assert_whole(report.rows)

    def test_libraries_that_take_turns_at_one_address_keep_their_own_calls(self):
        for library in TWINS:
            self.copy(library)
        process = self.start_gated(self.copy(PROBED), "twins")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", "z") as recorder:
            for turn in range(1, 21):
                self.open_gate(process)
                self.reach_gate(process)
                # Until functop has met both files, stacks are copied and not walked.
                if turn == 2:
                    wait_until(lambda: total(self.rows_so_far(recorder, "probes")) == 400,
                               "the first calls")
        calls = collections.Counter()
        for row in self.report(recorder.path, "probes").rows:
            calls[tuple(row["stack"][-4:])] += row["calls"]
        self.assertEqual(calls, {("call_back", name, "x", "z"): 2000
                                 for name in ("first", "second")})

    def test_hand_written_functions_are_counted_once_a_call(self):
        report = self.probe(["sizeless", "countdown", "vector_first"], PROBED, "odd")
        names = ["sizeless", "countdown"] + ["vector_first"] * (
            " avx " in Path("/proc/cpuinfo").read_text())
        self.assertEqual({row["probe"]: (row["stack"][-2], row["calls"]) for row in report.rows},
                         {name: ("odd", 100) for name in names})

    def test_a_compilers_copies_of_a_function_count_each_entry_once(self):
        symbols = Path(CLONES).read_bytes()
        for name in (b".isra.0", b"scaled.constprop.0", b"guarded.part.0", b"chilly.cold"):
            self.assertTrue(name in symbols, name)
        report = self.probe(["by_field", "scaled sum=n", "guarded", "chilly time", "small"], CLONES)
        for name in ("by_field", "scaled", "guarded", "chilly", "small"):
            self.assertEqual(total(report.where(probe=name)), 100, name)
        self.assertEqual(report.one(probe="scaled")["sum"], 4950)
        self.assertEqual(report.one(probe="chilly")["unfinished"], 0)
        self.assertFalse(report.one(probe="chilly")["partial"])
        self.assertIn("inlined", report.one(probe="small")["note"])
        self.assertTrue(report.one(probe="small")["partial"])
        refusal = self.functop("-b", "--probe", "chilly.cold", "--", CLONES, status=1).stderr
        self.assertIn("never called", refusal)

    def test_all_of_4096_paths_are_kept(self):
        rows = self.probe(["z"], PROBED, "paths").rows
        self.assertEqual(len({tuple(row["stack"]) for row in rows}), 4096)
        self.assertEqual({row["calls"] for row in rows}, {1})
        self.assert_whole(rows)

    def test_a_call_that_throws_is_unfinished_and_unharmed(self):
        report = self.probe(["check time", "attempt time"], SHAPES)
        check, attempt = report.one(probe="check(int)"), report.one(probe="attempt(int)")
        self.assertEqual((check["calls"], check["unfinished"]), (100, 20))
        self.assertEqual((attempt["calls"], attempt["unfinished"]), (100, 0))
        self.assertEqual(attempt["results"], [{"from": 0, "to": 0, "calls": 20},
                                              {"from": 2, "to": 2, "calls": 80}])

    def test_a_stack_that_is_paged_out_keeps_its_frames_arguments_and_exits(self):
        process = self.start_gated(self.copy(PAGED_OUT))
        self.reach_gate(process)
        path = self.record_rest(process, "-F", 0, "--budget", 0, "--graph", "paged_out:far_below",
                                "--probe", "take_seven time sum=seventh")
        row = self.report(path, "probes").one()
        self.assertEqual((row["stack"][1:], row["calls"], row["sum"], row["unfinished"]),
                         (["start_thread", "run", "far_below", "take_seven"], 100, 700, 0))
        call = self.report(path, "graph").one(path=["far_below", "pass_seven"])
        self.assertEqual((call["calls"], call["unfinished"]), (100, 0))

    def test_timing_survives_longjmp(self):
        row = self.probe(["leaper time"], PROBED, "jumps").one()
        self.assertEqual((row["calls"], row["unfinished"]), (100, 25))

    def test_timing_survives_swapcontext(self):
        rows = self.probe(["yielder time"], PROBED, "contexts").rows
        self.assertEqual(calls_by_caller(rows), {"contexts": 50, "coroutine": 50})
        self.assertEqual(total(rows, "unfinished"), 1)

    def test_timing_survives_a_seccomp_allow_list(self):
        rows = self.probe(["z time"], PROBED, "confined").rows
        self.assertEqual((total(rows), total(rows, "unfinished")), (1000, 0))

    def test_timing_survives_the_moving_of_gos_stacks(self):
        rows = self.probe(["main.climb time sum=depth"], GROWING).rows
        self.assertEqual((total(rows), total(rows, "sum"), total(rows, "unfinished")),
                         (8 * 201, 8 * 20100, 0))
        self.assertEqual(calls_by_caller(rows), {"main.climb": 1600, "main.expedition": 8})

    def test_children_are_counted_from_their_first_instruction(self):
        rows = self.probe(["z"], PROBED, "children").rows
        self.assertEqual(calls_by_caller(rows), {"x": 3300, "y": 7000})
        self.assertFalse(any(row["partial"] for row in rows))
        self.assert_whole(rows)

    def test_a_process_whose_main_thread_has_exited_is_counted(self):
        process = self.start_gated(self.copy(PROBED), "headless")
        self.reach_gate(process)
        path = self.record_rest(process, "-F", 0, "--budget", 0, "--probe", "z")
        self.assertEqual(calls_by_caller(self.report(path, "probes").rows), {"x": 300, "y": 700})

    def test_counting_goes_on_after_an_exec_by_another_thread_than_the_first(self):
        program = self.copy(PROBED)
        # With a stranger in the file, the probe is set for the one process.
        self.reach_gate(self.start_gated(program, "callers"))
        process = self.start_gated(program, "usurped")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", "z") as recorder:
            self.open_gate(process)
            wait_until(lambda: total(self.rows_so_far(recorder, "probes")), "calls to be counted")
        self.assertEqual({row["partial"] for row in self.report(recorder.path, "probes").rows},
                         {True})

    def test_a_stranger_that_runs_the_same_file_is_not_counted(self):
        program = self.copy(PROBED)
        process = self.start_gated(program, "threads")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", "z") as recorder:
            self.start(program, "paced")
            self.run_program(program, "callers")
            self.finish(process)
        self.assertEqual(calls_by_caller(self.report(recorder.path, "probes").rows),
                         {"x": 1200, "y": 2800})
