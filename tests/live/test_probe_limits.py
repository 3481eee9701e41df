"""Each limit of probes, user graphs and counted stacks is passed, and functop says so."""
import os
import re
import shutil
import tempfile
from pathlib import Path

from guest.kernel_maps import KernelMap
from guest.overflowing import EXACTLY, OVERFLOWS, OverflowCase
from guest.probing import PROBED, options_for, total
from harness.case import quick, without_sanitizers
from harness.waiting import wait_until
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")
THRONG = Workload("throng.c", "-O2", "-pthread")
TIMED = (*EXACTLY, "--probe", "visit time")
GRAPHED = (*EXACTLY, "--graph", "overflows:visit")
BOTH = (*TIMED, "--graph", "overflows:visit")
LOST_UPDATES = "tables in the kernel were lost"


@without_sanitizers
class OpenCalls(OverflowCase):
    def abandon_calls(self):
        """Returns a time that the oldest call has lasted, at least."""
        self.open_gate(self.process)
        took = int(self.process.stdout.readline())
        self.reach_gate(self.process)
        return took

    def has_all_calls(self):
        probes = self.rows_so_far(self.recorder, "probes")
        roots = self.rows_so_far(self.recorder, "graph")[:1]
        return all((total(rows), total(rows, "unfinished")) == (250001, 250000)
                   for rows in (probes, roots)) and self.rows_so_far(self.recorder, "slowest")

    def assert_only_the_oldest_is_timed(self, took):
        probes, graph = self.report(self.path, "probes"), self.report(self.path, "graph")
        oldest, root = probes.one(unfinished=0), graph.one(path=["visit"])
        self.assertEqual({row["partial"] for row in probes.rows + graph.rows}, {False})
        self.assertEqual((oldest["calls"], oldest.get("note")), (1, None))
        self.assertNotIn("open at once", " ".join(graph.meta["notes"]))
        for row in oldest, root:
            self.assert_between(took, row["max_ns"] + row["overhead_ns"], graph.meta["duration_ns"])

        # Later calls have taken over its log.
        slowest = self.report(self.path, "slowest").one()
        step, = slowest["steps"]
        self.assertEqual((slowest["partial"], step["duration_ns"], step["self_ns"]),
                         (True, root["max_ns"], root["self_ns"]))
        self.assert_between(0, slowest["time_ns"], graph.meta["duration_ns"] - took)

    def test_250000_are_held_more_are_marked_and_room_comes_back_with_their_process_gone(self):
        with self.watching(["abandon", 250000], *BOTH):
            took = self.abandon_calls()
            wait_until(self.has_all_calls, "the calls to be recorded")
            self.assert_only_the_oldest_is_timed(took)
            self.abandon_calls()
            for name in "open_calls", "graph_frames":
                wait_until(self.kernel_map(name).is_empty, f"{name} to be emptied")
            self.run_round()
        words = "more than 262,144 calls were open at once"
        rows = self.assert_probe_is_marked(words)
        self.assertEqual((total(rows), total(rows, "unfinished")), (263102, 263000))
        root = self.assert_graph_says(words, partial=True).one(path=["visit"])
        self.assertEqual(root["calls"] - root["unfinished"], 102)

    def test_the_cost_of_probes_holds_with_9000_threads(self):
        path = self.record(*EXACTLY, "--probe", "run_thread time", "--graph", "throng:run_thread",
                           "--", self.copy(THRONG), "threads", 9000)
        graph = self.report(path, "graph")
        for row in self.report(path, "probes").one(), graph.one(path=["run_thread"]):
            self.assertEqual((row["calls"], row["unfinished"], row["partial"]), (9000, 0, False))
            # No thread can lose more time to probes than the recording has lasted.
            self.assert_between(1, row["overhead_ns"] / 9000, graph.meta["duration_ns"])


class FullTables(OverflowCase):
    @quick
    def test_clocks(self):
        with self.watching(["visits"], *BOTH):
            self.assertEqual(self.kernel_map("clocks").fill(), 262144)
            self.run_round()
        self.assertEqual(total(self.assert_probe_is_marked(LOST_UPDATES)), 100)
        self.assert_graph_says(LOST_UPDATES, partial=True)
        self.assertIn(LOST_UPDATES, self.recorder.errors())
        self.assertRegex(self.functop("report", self.path).stdout, f">100 .* visit.*{LOST_UPDATES}")

    def test_claims_never_let_a_call_count_twice(self):
        process = self.start_gated(self.copy(PROBED), "odd")
        self.reach_gate(process)
        with self.recording("-p", process.pid, *EXACTLY, "--probe", "countdown") as self.recorder:
            self.assertEqual(self.kernel_map("claims").fill(), 65536)
            self.finish(process)
        self.assertRegex(self.functop("report", self.recorder.path).stdout,
                         f">0 +countdown.*{LOST_UPDATES}")

    def test_last_allocations(self):
        with self.watching(["allocations"], "--alloc", "--budget", 0):
            self.assertEqual(self.kernel_map("last_allocations").fill(), 65536)
            self.run_round()
        self.assertTrue(self.report(self.path, "symbols").meta["partial"])
        self.assertIn(LOST_UPDATES, self.recorder.errors())

    def test_buckets(self):
        with self.watching(["visits"], *BOTH):
            self.assertEqual(self.kernel_map("buckets").fill(), 262144)
            self.run_round()
        words = "the histograms had no room"
        self.assertEqual(total(self.assert_probe_is_marked(words)), 100)
        self.assert_graph_says(words, partial=True)

    def test_counts(self):
        with self.watching(["visits"], *BOTH):
            counts = self.kernel_map("counts")
            counts.fill()
            self.run_round()
            counts.unfill()
            self.run_round()
        self.assertEqual({row["stack"][0]: (row["calls"], row["unfinished"])
                          for row in self.report(self.path, "probes").rows},
                         {"[not stored]": (100, 0), "_start": (100, 0)})
        graph = self.assert_graph_says("no room for some paths", partial=True)
        self.assertEqual((graph.one()["calls"], graph.meta["dropped_calls"]), (100, 100))

    def test_counts_leave_no_room_for_a_probe_or_an_event(self):
        self.start_workload("visits")
        terminal = self.terminal("-p", self.process.pid, *TIMED)
        terminal.wait_for("probes: 1")
        KernelMap(self, terminal.pid, "counts").fill()
        terminal.is_refused("b", "Count the calls of", "leaf", "no room for another probe")
        terminal.press("M", "C-u")
        terminal.type("page-faults")
        terminal.press("Enter")
        terminal.wait_for("the table of counts is full")

    def test_walks(self):
        with self.watching(["visits"], *BOTH):
            self.run_round()
            self.kernel_map("walks").lock(1024)
            self.run_round()
        self.assertEqual({row["stack"][0]: row["calls"]
                          for row in self.report(self.path, "probes").rows},
                         {"[not stored]": 100, "_start": 100})
        self.assert_graph_says(LOST_UPDATES, partial=True)

    def test_unwind_tables(self):
        with self.watching(["library"], *TIMED):
            self.kernel_map("tables").fill()
            self.run_round()
            wait_until(lambda: "no room in the kernel for more unwind" in self.recorder.errors(),
                       self.recorder.errors)


class Sums(OverflowCase):
    def test_one_that_passes_64_bits_is_marked_and_one_that_fits_is_not(self):
        specs = [f"take_values sum={name}" for name in ("quarter", "half", "negative_quarter")]
        with self.watching(["large-values", 3], *EXACTLY, *options_for(specs)):
            self.run_round()
        report = self.report(self.path, "probes")
        fits, *wrapped = (report.one(spec=f"overflows:{spec}") for spec in specs)
        self.assertEqual((fits["sum"], fits.get("note")), (3 << 62, None))
        for row in wrapped:
            self.assertEqual((row["calls"], row["partial"]), (3, False))
            self.assertIn("more than 64 bits", row["note"])
        text = self.functop("report", self.path).stdout
        self.assertRegex(text, rf" {3 << 62:,} +take_values sum=quarter")
        self.assertRegex(text, r"\?[\d,]+ +take_values sum=half")


class Stacks(OverflowCase):
    def calls_by_root(self):
        stacks = self.folded(self.path, "--view", "probes")
        return {root: sum(calls for stack, calls in stacks.items() if stack[0] == root)
                for root, *_ in stacks}

    @without_sanitizers
    def test_the_ring_of_new_stacks(self):
        with self.watching(["paths", 8000], *EXACTLY, "--probe", "leaf"):
            self.run_round_unread()
        calls = self.calls_by_root()
        # Each takes 2,152 bytes of 16 MiB.
        self.assert_between(7762, calls["_start"], 7796)
        self.assertEqual(calls["[not stored]"], 8000 - calls["_start"])

    def test_the_credit_for_copies(self):
        with self.watching(["copies", 500], *EXACTLY, "--probe", "leaf"):
            self.run_round_unread()
        # Each takes 32 KiB of 14 MiB.
        self.assertEqual(self.calls_by_root(), {"_start": 448, "[truncated]": 52})

    def test_more_than_1024_frames(self):
        with self.watching(["deep", 1100], *EXACTLY, "--probe", "leaf"):
            self.run_round()
        self.assertEqual(self.calls_by_root(), {"[truncated]": 1})


class Graphs(OverflowCase):
    def graph(self, root, depth, *arguments):
        self.path = self.record(*EXACTLY, "--graph", f"overflows:{root}", "--depth", depth, "--",
                                self.copy(OVERFLOWS), *arguments)

    def slowest(self):
        call = self.report(self.path, "slowest").one()
        return len(call["steps"]), call["partial"]

    def test_a_fourth_tail_call(self):
        self.graph("hop56", 5, "hops")
        report = self.assert_graph_says("after 3 tail calls in a row", partial=False)
        self.assertEqual(report.rows[-1]["path"], ["hop56", "hop57", "hop58", "hop59"])
        self.assertEqual(self.slowest(), (4, True))

    def test_more_than_64_levels(self):
        self.graph("fork_in_the_road", 100, "deep", 70)
        report = self.assert_graph_says("more than 64 levels deep", partial=False)
        self.assertEqual(len(report.rows), 65)

    def test_more_than_1500_calls_and_256_steps(self):
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 10):
            self.skipTest("this kernel takes minutes to remove 3,000 probes")
        self.graph("calls_1501", 2, "calls")
        report = self.assert_graph_says("only the first 1500 calls are timed", partial=False)
        self.assertEqual(report.one(path=["calls_1501", "hop60"])["calls"], 1501)
        self.assertEqual(self.slowest(), (256, True))

    def test_the_slowest_calls_pass_three_writers_and_tell_of_a_fourth(self):
        for writers, kept in (3, 5), (4, 0):
            with self.watching(["visits"], *GRAPHED):
                self.kernel_map("graph_slowest").lock(writers)
                self.run_round()
            self.process.kill()
            self.process.wait()
            graph, slowest = self.report(self.path, "graph"), self.report(self.path, "slowest")
            self.assertEqual([row["duration_ns"] for row in slowest.rows[:1]],
                             [graph.one()["max_ns"]] if kept else [])
            self.assertEqual((len(slowest.rows), "missing from the slowest" in str(slowest.meta)),
                             (kept, not kept))


class Requests(OverflowCase):
    def refusal(self, *options):
        return self.functop("-b", *EXACTLY, *options, "--", self.copy(OVERFLOWS), "visits",
                            status=1).stderr

    def test_a_ninth_root(self):
        roots = [f"--graph=overflows:hop{number}" for number in range(52, 61)]
        self.assertIn("room for 8 roots", self.refusal(*roots))

    def test_more_than_8191_sites(self):
        self.assertIn("no room for more probes", self.refusal("--graph", "overflows:calls_8192"))

    def test_a_glob_of_more_than_256_functions(self):
        self.assertIn("more than 256 functions", self.refusal("--probe", "libc:*"))

    @without_sanitizers
    def test_more_than_1023_probes(self):
        specs = [f"overflows:hop* if arg0 != {number}" for number in range(17)]
        self.assertIn("no room for another probe", self.refusal(*options_for(specs)))

    def test_a_33rd_probe_keeps_no_calls(self):
        specs = [f"visit if ending != {number}" for number in range(1, 34)]
        rows = self.probe(specs, OVERFLOWS, "visits").rows
        self.assertCountEqual([(row["calls"], len(row.get("latest", [])),
                                "too many" in row.get("note", "")) for row in rows],
                              [(100, 32, False)] * 32 + [(100, 0, True)])

    def test_a_ninth_argument(self):
        row = self.probe(["nine sum=i"], OVERFLOWS, "arguments").one()
        self.assertEqual((row["sum"], len(row["latest"][0]["arguments"])), (9, 8))
        self.assertIn("only the first 8 arguments", row["note"])

    def test_jumps_through_more_than_48_functions(self):
        report = self.probe(["hop12 time", "hop13 time"], OVERFLOWS, "hops")
        self.assertEqual({row["probe"]: "timed only up to there" in row.get("note", "")
                          for row in report.rows}, {"hop12": True, "hop13": False})


class CopiesOfFiles(OverflowCase):
    def test_a_program_of_over_64_mib_that_has_exited_keeps_its_names_but_not_its_code(self):
        if os.stat("/dev/shm").st_dev == os.stat("/").st_dev or (
                os.statvfs("/dev/shm").f_flag & os.ST_NOEXEC):
            self.skipTest("/dev/shm is no file system of its own that can run programs")
        folder = tempfile.mkdtemp(dir="/dev/shm")
        self.addCleanup(shutil.rmtree, folder)
        program = Path(shutil.copy(SPLIT, folder))
        os.truncate(program, (64 << 20) + 1)
        terminal = self.terminal("--", program, 300, size=(200, 40))
        terminal.wait_for_selected("burn")
        wait_until(lambda: folder not in self.run_program("ls", "-l", f"/proc/{terminal.pid}/fd",
                                                          status=None).stdout,
                   "the file to be closed")
        program.unlink()
        terminal.press("a")
        terminal.wait_for(f"{program} .*is not on this machine")
