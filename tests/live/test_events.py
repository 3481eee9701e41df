"""Events and allocations on this machine's own kernel, only in processes that the tests start."""
import csv
import gzip
import json
import os
from pathlib import Path

from guest.amounts import ALLOCATES, WAITS, AmountsCase, KnownAmounts
from harness.case import AS_NOBODY, quick
from harness.sampled import SampledCase
from harness.waiting import wait_until
from harness.workload import Workload

from live.budgets import BudgetCase

STATIC_ALLOCATES = Workload("allocates.cc", "-O2", "-std=c++17", "-static")
UNOPTIMISED_WAITS = Workload("waits.c", "-O0", "-pthread")
STRIPPED = Workload("waits.c", "-O2", "-pthread", "-static", "-s", name="stripped")


def jemalloc():
    return next(Path("/usr/lib").glob(f"{os.uname().machine}*/libjemalloc.so.2"), None)


class Amounts(KnownAmounts, AmountsCase, BudgetCase):
    @quick
    def test_a_running_process_is_counted(self):
        process = self.start_gated(WAITS, "pages")
        self.reach_gate(process)
        report = self.report(self.record_rest(process, "-e", "minor-faults"), "symbols")
        self.assertEqual(report.one(symbol="touch_many")["self"], 3000)

    def test_a_program_that_is_overwritten_at_the_same_size_is_walked_by_its_new_rules(self):
        builds = [Path(build).read_bytes() for build in (UNOPTIMISED_WAITS, WAITS)]
        old, new = (build.ljust(max(map(len, builds)), b"\0") for build in builds)
        program = self.copy(WAITS)
        program.write_bytes(old)
        first = self.start_gated(program, "pages")
        self.reach_gate(first)
        shell = self.start("sh", "-c", f"read go; {program} pages", stdin=-1)
        with self.recording("-p", f"{first.pid},{shell.pid}", "-e", "page-faults") as recorder:
            first.kill()
            first.wait()
            program.write_bytes(new)
            self.finish(shell)
        # Until functop has seen the file, stacks are copied. There is room only for the first.
        self.assertEqual({(stack[1], "main" in stack) for stack in self.folded(recorder.path)
                          if stack[-1] == "touch_few"}, {("_start", True)})

    def test_children_are_counted(self):
        report = self.symbols("-e", "page-faults:u", "--", "sh", "-c", f"{WAITS} pages; " * 3)
        self.assertEqual(report.one(symbol="touch_many")["self"], 9000)

    @quick
    def test_an_ordinary_user_gets_each_fault_or_hears_of_its_loss(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("an ordinary user may not sample here")
        self.folder.chmod(0o777)
        self.run_program(*AS_NOBODY, self.copy(self.binary), "record", "-o", "faults", "-e",
                         "page-faults", "--", self.copy(WAITS), "pages")
        report = self.report(self.folder / "faults", "symbols")
        seen = sum(row["self"] for row in report.rows if row["symbol"].startswith("touch_"))
        self.assert_between(seen, 4000, seen + report.meta["lost"], report.meta)
        # Starting the program takes about 60 more.
        self.assert_between(4000, report.meta["samples"] + report.meta["lost"], 4200)
        self.assertEqual(any("were lost" in text for text in report.meta["warnings"]),
                         report.meta["lost"] > 0)

    def test_a_static_program_has_its_own_allocator(self):
        self.assert_sites(self.symbols("--alloc", "--", self.copy(STATIC_ALLOCATES)))

    def test_jemalloc_counts_each_allocation_once(self):
        if not jemalloc():
            self.skipTest("jemalloc is not installed")
        process = self.start("env", f"LD_PRELOAD={self.copy(jemalloc())}", "GATE=1", ALLOCATES,
                             stdin=-1, stdout=-1)
        self.reach_gate(process)
        self.assert_sites(self.report(self.record_rest(process, "--alloc", "--budget", 0),
                                      "symbols"))

    def test_redis_allocates_for_each_set(self):
        self.need_programs("redis-server", "redis-benchmark")
        socket = self.new_path(".socket")
        server = self.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
        wait_until(socket.exists, "redis to listen")
        with self.recording("-p", server.pid, "--alloc", "--budget", 0) as recorder:
            self.run_program("redis-benchmark", "-s", socket, "-n", 2000, "-d", 3000, "-t", "set")
        report = self.report(recorder.path, "symbols")
        # Each value, and a few small things beside it.
        self.assert_between(2000 * 3000, report.one(symbol="processMultibulkBuffer")["total"],
                            2000 * 3200)
        self.assertEqual(report.meta["truncated"], 0)

    def test_a_program_without_an_allocator_is_refused(self):
        result = self.functop("-b", "--alloc", "--", STRIPPED, status=1)
        self.assertRegex(result.stderr, r"\Afunctop: there is no malloc .*\n\Z")

    def test_allocations_over_budget_are_scaled_up(self):
        beat = self.record_in_slices("symbols", "--alloc")[0].one(symbol="beat")
        self.assert_estimates(beat["calls"], self.calls)
        self.assert_estimates(beat["self"], 100 * self.calls)

    def test_allocations_over_budget_are_marked_until_it_is_lifted(self):
        process = self.start(ALLOCATES, "forever")
        terminal = self.terminal("-p", process.pid, "--alloc", "--budget", 2)
        terminal.wait_for(r"over budget, so ~ marks estimates")
        terminal.wait_for(r"100\.0% +>~[\d.]+ [KMG]iB +>~[\d,]+ .* small_site")
        terminal.answer("B", "Budget", "0")
        terminal.wait_for(r"100\.0% +[\d.]+ [KMG]iB +[\d,]+ .* small_site")
        terminal.wait_for_no(r"over budget")


class Units(AmountsCase):
    @quick
    def test_every_format_has_the_unit(self):
        self.symbols("--alloc", "--", ALLOCATES)

        def shown(*options):
            return self.functop("report", self.path, *options).stdout

        self.assertRegex(shown(), r"SELF BYTES +TOTAL BYTES +CALLS")
        self.assertRegex(shown(), r"879 KiB +879 KiB +1,000 +allocates +large_site")
        self.assertIn("large_site (900,000 bytes", shown("--format", "svg"))
        row, = (row for row in csv.DictReader(shown("--format", "csv").splitlines())
                if row["symbol"] == "small_site")
        self.assertEqual((row["self"], row["calls"]), ("300000", "3000"))
        self.assertEqual([size for stack, size in self.folded(self.path).items()
                          if stack[-2:] == ("main", "large_site")], [900000])
        self.assertIn(b"bytes", gzip.decompress(
            self.functop("report", self.path, "--format", "pprof", encoding=None,
                         errors=None).stdout))
        self.assertEqual(self.report(self.path, "callers", "--symbol", "small_site")
                         .one(path=["main"])["calls"], 3000)

    def test_a_diff_keeps_the_unit_and_refuses_to_mix(self):
        allocated = self.record("--alloc", "--", ALLOCATES)
        faults, minor = (self.record("-e", event, "--", WAITS, "pages")
                         for event in ("page-faults", "minor-faults"))
        same = json.loads(self.functop("diff", allocated, allocated, "--format", "json").stdout)
        self.assertEqual((same["meta"]["unit"], same["meta"]["notes"]), ("bytes", []))
        self.assertEqual([(row["old_self"], row["self"]) for row in same["rows"]
                          if row["symbol"] == "large_site"], [(900000, 900000)])
        self.assertRegex(self.functop("diff", allocated, faults, status=1).stderr,
                         r"in bytes \(alloc\) and .* in hits \(page-faults\)")
        result = self.functop("diff", faults, minor)
        self.assertIn("page-faults before, minor-faults after", result.stdout + result.stderr)

    @quick
    def test_one_key_changes_the_event_and_what_is_saved(self):
        process = self.start(WAITS, "forever")
        terminal = self.terminal("-p", process.pid, "--budget", 0)
        terminal.wait_for(r"\d samples")
        terminal.press("M", "C-u")
        terminal.type("page-f")
        terminal.press("Tab")
        terminal.wait_for("Measure.*: page-faults")
        terminal.press("Enter")
        terminal.wait_for(r"page-faults .* \d*0 hits")
        terminal.wait_for(r"100\.0% +100\.0% +\d+ .* touch_few")
        terminal.answer("M", "Measure", "alloc")
        terminal.wait_for(r"100\.0% +100\.0% +[\d.]+ KiB .* allocate")
        terminal.is_refused("M", "Measure", "nonsense", "no event 'nonsense'")
        path = self.new_path(".functop")
        terminal.answer("w", "Save", str(path))
        terminal.wait_for("[Ss]aved")
        report = self.report(path, "symbols")
        self.assertEqual((report.meta["unit"], report.meta["samples"]),
                         ("bytes", 1000 * report.one(symbol="allocate")["calls"]))
        terminal.answer("M", "Measure", "cpu")
        terminal.wait_for(r"999 Hz .* [1-9]\d* samples")
        terminal.wait_for_no("BYTES")


class Requests(SampledCase):
    @quick
    def test_mistakes_are_named(self):
        for options, words in (
                (["-e", "page-fualts"], "did you mean page-faults"),
                (["-e", ""], "names no event"),
                (["-e", "cycles,instructions"], "one event"),
                (["--alloc", "--off-cpu"], "one event"),
                (["--period", 10], "needs -e"),
                (["-e", "cs", "--period", 0], "1 or more"),
                (["-e", "cs", "--period", 5, "-F", 99], "only one of -F and --period"),
                (["-e", "cs:u"], "takes no :u"),
                (["-e", "cpu-clock", "--period", 5], "at least 10000"),
                (["--alloc", "--period", 5], "takes no period")):
            result = self.functop("-b", *options, "--", "true", status=2)
            self.assertRegex(result.stderr, rf"\Afunctop: .*{words}.*\n\Z")

    def test_a_hardware_event_is_sampled_or_said_to_be_missing(self):
        for event in ("instructions", "LLC-load-misses", "r01c4:u"):
            result = self.functop("-b", "-e", event, "--", WAITS, "rivals", status=None)
            if result.returncode:
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, rf"\Afunctop: .*has no .*{event}.*\n\Z")
            else:
                self.assertIn(f"{event} 999 Hz", result.stdout)

    def test_a_round_rate_and_few_samples_are_warned_of_in_every_format(self):
        path = self.record("-F", 100, "--", WAITS, "rivals")
        warnings = self.report(path, "symbols").meta["warnings"]
        for words in ("fall into step", "too few samples"):
            self.assertIn(words, " ".join(warnings))
            self.assertIn(words, self.functop("report", path).stdout)
            self.assertIn(words, self.functop("report", path, "--format", "svg").stdout)
            self.assertIn(words, self.functop("report", path, "--format", "folded").stderr)

    def test_a_sound_profile_has_neither_warning(self):
        report = self.report(self.record("-e", "task-clock", "-F", 4999, "--", WAITS, "rivals"),
                             "symbols")
        self.assertNotRegex(" ".join(report.meta["warnings"]), "fall into step|too few")
        self.assertGreater(report.share("total", symbol="rival"), 97)
