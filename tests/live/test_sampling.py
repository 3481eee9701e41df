"""Sampling programs whose true profile is known."""
import os
import re

from harness.case import AS_NOBODY, Case, Report, quick
from harness.sampled import FINELY, STEADY, SampledCase
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")
FAMILY = Workload("family.c", *STEADY, "-pthread")
FOREVER = 10**9


class Sampling(SampledCase):
    @quick
    def test_burn_is_on_top(self):
        recording = self.record("--", SPLIT, 1000)
        symbols = self.report(recording, "symbols")
        self.assertEqual((symbols.rows[0]["symbol"], symbols.rows[0]["image"]), ("burn", "split"))
        self.assert_mostly_below(symbols, symbol="burn")
        # On a busy machine, interrupts take some of its self time.
        self.assertGreater(symbols.share(symbol="burn") / symbols.share(image="split"), 0.99)
        self.assertRegex(symbols.meta["source"], r"^(cycles|cpu-clock) 999 Hz")
        self.assertRegex(self.functop("report", recording).stdout,
                         r"SYMBOL\n +\d+\.\d% +\d+\.\d% +[\d,]+ +split +burn\n")

    def test_every_view_adds_up_to_the_samples(self):
        recording = self.record("--", FAMILY, 200)
        for view in ("symbols", "images", "processes", "threads", "stacks"):
            report = self.report(recording, view)
            self.assertAlmostEqual(report.meta["samples"], 3 * 200, delta=100)
            self.assertEqual(sum(row["self"] for row in report.rows), report.meta["samples"], view)

    @quick
    def test_later_threads_and_children_count(self):
        recording = self.record(*FINELY, "--", FAMILY, 300)
        self.assert_family_ran(self.report(recording, "symbols"), 300)
        self.assertEqual(len(self.report(recording, "processes").rows), 2)
        self.assertEqual(len(self.report(recording, "threads").rows), 3)

    def test_only_the_chosen_process_is_sampled(self):
        chosen = self.start(SPLIT, FOREVER)
        self.start(FAMILY, FOREVER)
        processes = self.report(self.record("-p", chosen.pid, "--duration", 1), "processes")
        self.assertEqual([(row["pid"], row["comm"]) for row in processes.rows],
                         [(chosen.pid, "split")])
        self.assertIsNone(chosen.poll(), "a process that functop did not start must live on")

    def test_kernel_functions_are_named(self):
        self.need_root("sampling the kernel")
        symbols = self.report(self.record("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M",
                                          "count=100"), "symbols")
        self.assert_mostly_below(symbols, symbol="vfs_read", image="[kernel]")

    @quick
    def test_batch_prints_as_many_frames_as_asked(self):
        output = self.functop("-b", "-n", 3, "-d", 0.4, "-p", self.start(SPLIT, FOREVER).pid).stdout
        frames = re.split(r"^functop .*$", output, flags=re.MULTILINE)[1:]
        self.assertEqual(len(frames), 3, output)
        self.assertRegex(frames[-1], r"SYMBOL\n.* split +burn\n")

    def test_without_a_terminal_it_prints_text(self):
        output = self.functop("--", SPLIT, 300).stdout
        self.assertRegex(output, r"split +burn\n")
        self.assertNotIn("\x1b", output)

    def test_a_recording_goes_through_a_pipe(self):
        pipeline = '$0 record -o - -- sh -c "echo noise; exec $1 300" | $0 report - --format json'
        result = self.run_program("sh", "-c", pipeline, self.binary, SPLIT)
        self.assertEqual(Report(result.stdout).rows[0]["symbol"], "burn")
        self.assertIn("noise\n", result.stderr)


class OrdinaryUser(Case):
    def setUp(self):
        super().setUp()
        with open("/proc/sys/kernel/perf_event_paranoid") as file:
            if int(file.read()) != 2:
                self.skipTest("perf_event_paranoid is not 2")
        self.user = AS_NOBODY if os.geteuid() == 0 else ()
        self.binary, self.split = self.copy(self.binary), self.copy(SPLIT)

    @quick
    def test_can_profile_their_own_command(self):
        result = self.functop("-b", "--", self.split, 300, prefix=self.user)
        self.assertIn("user code only", result.stdout)
        self.assertRegex(result.stdout, r"split +burn\n")
        self.assertIn("perf_event_paranoid", result.stderr)

    def test_a_source_that_needs_root_says_so_and_the_others_work(self):
        result = self.functop("-b", "--probe", "burn", "--", self.split, 300, prefix=self.user)
        self.assertIn("probes: probes need root", result.stdout)
        self.assertRegex(result.stdout, r"split +burn\n")

    @quick
    def test_doctor_says_what_works_and_the_fix_for_the_rest(self):
        output = self.functop("doctor", prefix=self.user).stdout
        self.assertRegex(output, r"\nok +sampling +(cycles|cpu-clock)")
        self.assertRegex(output, r"\nNO +the whole system .*perf_event_paranoid")
        self.assertRegex(output, r"\nNO +probes .*sudo")

    def test_someone_elses_process_is_refused_by_name(self):
        self.need_root("starting a process as another user")
        pid = self.start(self.split, FOREVER).pid
        result = self.functop("-b", "-p", pid, prefix=self.user, status=1)
        self.assertRegex(result.stderr, rf"\Afunctop: .*\b{pid}\b.*(root|sudo).*\n\Z")
