"""Probes on this machine's own kernel, and only in processes that the tests start."""
import re
import shutil
import signal
from pathlib import Path

from guest.probing import (PROBED, PROBED_O0, SHAPES, STALL, Faults, ProbeCase,
                           calls_by_caller, options_for, total)
from harness.case import quick, without_sanitizers
from harness.waiting import wait_until
from harness.workload import Workload

from live.budgets import BudgetCase

PLUS_O0 = Workload("plus.cc", "-O0")
PLUS = Workload("plus.cc", "-O2", "-g")
BARE_PROBED = Workload("probed.c", "-O2")
BARE_SHAPES = Workload("shapes.cc", "-O2")
PREFORK = Workload("prefork.c", "-O2")
DAWDLE = Workload("dawdle.c", "-O2", "-shared", "-fPIC", "-ldl", name="dawdle.so")


class KnownFaults(Faults, ProbeCase):
    pass


class Counts(BudgetCase):
    @quick
    def test_plus_has_two_stacks(self):
        rows = self.probe(["add(int)"], PLUS_O0, 1000).rows
        self.assertEqual([(row["stack"][-3:], row["calls"], row["sum"]) for row in rows],
                         [(["main", "large()", "add(int)"], 3000, None),
                          (["main", "small()", "add(int)"], 1000, None)])

    def test_plus_is_summed_and_filtered_when_optimised(self):
        report = self.probe(["add(int) sum=n", "add(int) if n >= 99"], PLUS, 20000)
        summed = report.where(spec="plus:add(int) sum=n")
        self.assertEqual([(row["stack"][-3:-1], row["calls"], row["sum"]) for row in summed],
                         [(["main", "large()"], 60000, 5940000),
                          (["main", "small()"], 20000, 200000)])
        self.assertEqual(calls_by_caller(report.where(spec="plus:add(int) if n >= 99")),
                         {"large()": 60000})

    @quick
    def test_redis_counts_exactly_the_sets_sent(self):
        self.need_programs("redis-server", "redis-benchmark")
        socket = self.new_path(".socket")
        server = self.start(self.copy(shutil.which("redis-server")), "--port", 0,
                            "--unixsocket", socket, "--save", "")
        wait_until(socket.exists, "redis-server to listen")
        with self.recording("-p", server.pid, "--budget", 0, "--probe", "setCommand") as recorder:
            self.run_program("redis-benchmark", "-s", socket, "-n", 20000, "-t", "set,get")
        rows = self.report(recorder.path, "probes").rows
        self.assertEqual(calls_by_caller(rows), {"call": 20000})
        self.assert_whole(rows)

    def test_a_signal_handler_has_its_whole_stack(self):
        row = self.probe(["z"], PROBED, "signals").one()
        self.assertEqual((row["calls"], row["stack"][0]), (10, "_start"))
        self.assertLess(row["stack"].index("signals"), row["stack"].index("on_signal"))

    def test_a_moved_probe_reads_only_what_is_intact(self):
        report = self.probe(["padded", "padded sum=arg0", "padded sum=arg1"], PROBED, "moved", 100)
        self.assertEqual({row["sum"]: (row["calls"], row["stack"][-2]) for row in report.rows},
                         {None: (100, "moved"), 300: (100, "moved"), 400: (100, "moved")})

    @without_sanitizers
    def test_calls_count_though_their_process_is_found_gone_before_they_are_read(self):
        process = self.start_gated(self.copy(PROBED), "callers")
        self.reach_gate(process)
        stall = {"LD_PRELOAD": str(STALL), "STALL_AT": f"/proc/{process.pid}/status"}
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", "z",
                            env=stall) as recorder:
            wait_until((self.folder / "stalled").exists, "functop to look for the process")
            self.finish(process)
            (self.folder / "stalled").unlink()
        self.assertEqual(calls_by_caller(self.report(recorder.path, "probes").rows),
                         {"y": 700, "x": 300})

    def test_children_that_may_have_escaped_are_admitted(self):
        rows = self.probe(["libc:memcmp"], PROBED, "children").rows
        self.assertTrue(all(row["partial"] and "`wide`" in row["note"] for row in rows), rows)
        self.assertRegex(self.functop("report", self.path).stdout, r">[\d,]+ +memcmp")

    def test_programs_that_never_stop_forking_are_probed_too(self):
        forkers = [self.start(PREFORK, 20, 100) for _ in range(3)]
        with self.recording("-p", ",".join(str(each.pid) for each in forkers), "-F", 0,
                            "--budget", 0, "--probe", "libc:malloc time") as recorder:
            wait_until(lambda: total(self.rows_so_far(recorder, "probes")), "a child's call")
        self.assertEqual(set(calls_by_caller(self.report(recorder.path, "probes").rows)), {"serve"})

    def test_only_what_decodes_instructions_needs_the_disassembler(self):
        for major in range(4, 7):
            (self.folder / f"libcapstone.so.{major}").touch()
        broken = {"LD_LIBRARY_PATH": str(self.folder)}
        path = self.record("--", PLUS, 20000000, env=broken)
        for option in ("--probe=main", "--leaks"):
            self.assertRegex(self.functop("record", "-o", self.new_path(".functop"), option, "--",
                                          PLUS, env=broken, status=1).stderr,
                             "cannot load the disassembler: .*libcapstone.*too short")
        self.assertIn("cannot load the disassembler",
                      self.functop("annotate", path, "add(int)", env=broken, status=1).stderr)

    @quick
    def test_a_hot_probe_runs_in_slices_and_says_so(self):
        report, said = self.record_in_slices("probes", "-F", 0, "--probe", "beat")
        self.assertTrue(report.one()["estimated"])
        self.assert_estimates(report.one()["calls"], self.calls)
        self.assertIn("estimates", said)
        self.assertRegex(self.functop("report", self.path).stdout, r"CALLS[^\0]*~[\d,]+ +beat")

    @without_sanitizers
    def test_a_slice_that_ends_late_is_scaled_by_its_true_length(self):
        report, _ = self.record_in_slices("probes", "-F", 0, "--probe", "beat",
                                          env={"LD_PRELOAD": str(DAWDLE)})
        # There are only a few slices to go by. Leaving out the delay more than doubles the count.
        self.assert_between(0.5, report.one()["calls"] / self.calls, 1.6)

    def test_a_count_is_an_estimate_though_no_slice_has_added_to_it(self):
        """A call that passes the condition may have come between two slices."""
        process = self.start(self.copy(PROBED), "forever")
        terminal = self.terminal("-p", process.pid, "-F", 0, "--budget", 2,
                                 "--probe", "z if n > 1000")
        terminal.wait_for(r"~0 .* z\b")
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: terminal.press("z") or re.search(r" 0 +z\b", terminal.screen()),
                   terminal.screen)
        process.send_signal(signal.SIGCONT)
        terminal.wait_for(r"~0 .* z\b")

    def test_nothing_stays_attached_after_sigkill(self):
        program = self.copy(PROBED)
        process = self.start_gated(program, "callers")
        self.reach_gate(process)
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        start, end = (int(address, 16)
                      for address in re.search(rf"(\w+)-(\w+) r-xp.*{program}", maps).groups())

        def code():
            with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
                memory.seek(start)
                return memory.read(end - start)

        before = code()
        watcher = self.start(self.binary, "-b", "-p", process.pid, "--probe", "z time")
        wait_until(lambda: code() != before, "the probe to be set")
        watcher.send_signal(signal.SIGKILL)
        wait_until(lambda: code() == before, "the code to be as it was")
        self.finish(process)


class Arguments(ProbeCase):
    def sums(self, specs, program, *arguments):
        report = self.probe(specs, program, *arguments)
        return [total([row for row in report.rows if row["spec"].endswith(spec.split()[-1])], "sum")
                for spec in specs]

    @quick
    def test_dwarf_gives_places_widths_and_signs(self):
        specs = [f"many sum={name}" for name in ("tiny", "small", "arg4", "seventh", "stacked")]
        for program in (PROBED_O0, PROBED):
            self.assertEqual(self.sums(specs, program, "arguments"), [70, 600001, 55, 77, 920])

    def test_a_mangled_name_gives_them_too(self):
        specs = ["Square::grow sum=arg1", "area sum=arg1:i16", "geometry::tally sum=arg0"]
        self.assertEqual(self.sums(specs, BARE_SHAPES), [-200, 300, 20000])

    def test_a_suffix_gives_them_and_a_guess_is_admitted(self):
        report = self.probe(["z sum=arg0:i32", "z sum=arg0"], BARE_PROBED, "callers")
        self.assertEqual(total(report.where(spec="probed:z sum=arg0:i32"), "sum"), -1100)
        self.assertIn("arg0:i32", report.where(spec="probed:z sum=arg0")[0]["note"])

    def test_each_comparison(self):
        expected = {"== 1": 300, "!= 1": 700, "< 1": 700, "<= 1": 1000, "> -2": 300,
                    ">= -0x2": 1000}
        report = self.probe([f"z if n {test}" for test in expected], PROBED, "callers")
        self.assertEqual({test: total(report.where(spec=f"probed:z if n {test}"))
                          for test in expected}, expected)

    @quick
    def test_a_histogram_has_a_bucket_for_each_power_of_two(self):
        row = self.probe(["many hist=stacked"], PROBED, "arguments").one()
        self.assertEqual(row["values"], [{"from": -15, "to": -8, "calls": 10},
                                         {"from": 512, "to": 1023, "calls": 1}])
        self.assertRegex(self.functop("report", self.path).stdout,
                         r"Values of stacked in many\n +-15 to -8 +10 +=+\n +512 to 1,023 +1 +=")

    @quick
    def test_the_call_with_a_bad_value_is_caught_with_its_text(self):
        self.probe(["many if tiny > 0"], PROBED, "arguments")
        call = self.report(self.path, "calls").one()
        self.assertEqual((call["comm"], call["stack"][-2:]), ("probed", ["arguments", "many"]))
        values = {each["name"]: each.get("text", each["value"]) for each in call["arguments"]}
        self.assertEqual(values, {"tiny": 100, "small": 1, "real": None, "fifth": 5, "sixth": 6,
                                  "text": 'a "bad"\\x0a\\x1b[2Jvalue', "seventh": 7,
                                  "stacked": 1000})
        text = self.functop("report", self.path).stdout
        self.assertIn("many(tiny=100, small=1, real=?, text=", text)
        self.assertNotIn("\x1b", text)

    @quick
    def test_times_markers_and_results(self):
        told = self.functop("record", "-o", "naps", "-F", 0, "--budget", 0, "--probe", "nap time",
                            "--probe", "nap_by_jump time", "--", self.copy(PROBED), "naps").stdout
        report = self.report("naps", "probes")
        nap, jumper = report.one(probe="nap"), report.one(probe="nap_by_jump")
        # No shorter than the sleeps that were asked for, and no longer than their caller saw.
        for row, asked, took in zip((nap, jumper), (64 * 10**6, 60 * 10**6), told.split()):
            self.assert_between(asked, row["calls"] * row["avg_ns"], int(took))
        self.assertLessEqual(nap["p99_ns"], nap["max_ns"])
        self.assertLess(nap["max_ns"], nap["calls"] * nap["avg_ns"] - 44 * 10**6)
        self.assertEqual((nap["calls"], sum(nap["markers"].values())), (23, 23))
        self.assertEqual(nap["markers"]["+"], 0)
        self.assertGreaterEqual(min(nap["max_ns"], nap["p99_ns"], jumper["avg_ns"]), 20_000_000)
        self.assertEqual(nap["results"], [{"from": -1, "to": -1, "calls": 3},
                                          {"from": 0, "to": 0, "calls": 20}])
        self.assertEqual((jumper["calls"], jumper["unfinished"]), (3, 0))

    def test_the_traps_of_inner_probes_are_left_out_of_a_time(self):
        report = self.probe(["x time", "callers time", "z time"], PROBED, "callers")
        outer, inner = report.one(probe="callers"), report.where(probe="z")
        z_in = {row["stack"][-2]: row["overhead_ns"] for row in inner}
        x = report.one(probe="x")["overhead_ns"]
        self.assertTrue(0 < z_in["x"] < x < outer["overhead_ns"] - z_in["y"], report.rows)
        self.assertTrue(all(row["dominated"] for row in inner), inner)

    def test_a_probes_own_page_is_not_taken_for_compiled_code(self):
        path = self.new_path()
        result = self.functop("record", "-o", path, "--probe", "add(int)", "--",
                              self.copy(PLUS), 20000)
        self.assertNotIn("compiled at run time", result.stderr)
        self.assertEqual(self.report(path, "images").where(image="[jit]"), [])


class Names(ProbeCase):
    def refusal(self, spec, program=PLUS):
        error = self.functop("-b", "--probe", spec, "--", program, 1, status=1).stderr
        self.assertRegex(error, r"\Afunctop: [^\n]*\n\Z")
        return error

    def test_every_way_to_write_a_name(self):
        for spec in ("add(int)", "add( int )", "_Z3addi", "plus:add(int)",
                     f"{self.folder}/plus:_Z3addi"):
            self.assertEqual(total(self.probe([spec], PLUS, 10).where(probe="add(int)")), 40, spec)

    def test_methods_and_templates(self):
        specs = ["geometry::Square::grow", "Square::area", "doubled", "Square"]
        self.assertEqual({row["probe"]: row["calls"] for row in self.probe(specs, SHAPES).rows},
                         {"geometry::Square::grow(int)": 100, "geometry::Square::Square(long)": 1,
                          "geometry::Square::area(short) const": 100,
                          "long geometry::doubled<long>(long)": 100})

    def test_a_rust_path(self):
        rows = self.probe(["tally::count sum=round"], Workload("tally.rs", "-O", "-g"), 5).rows
        self.assertEqual((total(rows), total(rows, "sum")), (5, 10))

    @quick
    def test_a_glob(self):
        report = self.probe(["plus:?a*"], PLUS, 10)
        self.assertEqual({row["probe"]: row["calls"] for row in report.rows},
                         {"large()": 30, "main": 1})

    def test_mistakes_are_named(self):
        for spec, words in {
                "add": "choose one of 'add(int)', 'add(int, int)'",
                "add(signed)": "there is 'add(int)', 'add(int, int)'",
                "add(int) sum n": "'sum' means nothing",
                'add(int) if n == "big"': "n is not a pointer, so it has no string to read",
                "smal": "did you mean small",
                "nowhere:add": "no program or library 'nowhere'",
                "zz*": "no function matches 'zz*'",
                "add(int) sum=m": "no parameter 'm'; it has n",
                "add(int) sum=arg1": "has 1 parameter",
                "add(int) sum=n:i24": "'i24' is not a type",
                "add(int) total=n": "'total=n' means nothing",
                "add(int) if n ~ 3": "needs one of ==",
                "add(int) if n > 1e3": "n is a whole number, so 'if' needs one",
                "add(int) if n:u32 > -1": "never negative"}.items():
            self.assertIn(words, self.refusal(spec))
        self.assertIn("floating-point", self.refusal("many sum=real", PROBED))
        self.assertIn("no debug information", self.refusal("z sum=n", BARE_PROBED))

    def test_every_format_has_the_stacks(self):
        path = self.record("-F", 0, *options_for(["z sum=n"]), "--", self.copy(PROBED), "callers")
        folded = self.folded(path, "--view", "probes")
        self.assertEqual({stack[-2]: count for stack, count in folded.items()},
                         {"x": 300, "y": 700})
        sums = self.folded(path, "--view", "probe-sums")
        self.assertEqual({stack[-2]: count for stack, count in sums.items()}, {"x": 300})
        self.assertEqual(self.report(path, "probe-tree").one(path=["z", "y"])["sum"], -1400)
        self.assertRegex(self.functop("report", path, "--format", "csv").stdout, ';y;z",700,-1400,')
