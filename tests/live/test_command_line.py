"""Options, messages and exit statuses, which scripts rely on."""
import os
import signal
import subprocess

from harness.case import Case, quick
from harness.waiting import wait_until

# Where a command line could be taken for a valid one, it has a command, so that a fault in the
# parser cannot start watching the whole machine.
USAGE_ERRORS = [
    (["--grahp", "x"], "unknown option --grahp; did you mean --graph"),
    (["-Q"], "unknown option -Q"),
    (["-p"], "-p needs a value"),
    (["-p", "redis"], "'redis' is not a list of PIDs; to choose by name, use --comm"),
    (["-F", "fast", "--", "true"], "'fast' is not a number"),
    (["--duration", "soon", "--", "true"], "--duration: 'soon' is not a time"),
    (["-n", "0", "--", "true"], "'0' is not a count"),
    (["-C", "2-1", "--", "true"], "'2-1' is not a list of CPUs"),
    (["-p", "1", "--", "true"], "only one of"),
    (["recrod"], "did you mean record?"),
    (["ls"], "a command to run goes after --"),
    (["record", "--", "true"], "record needs -o FILE"),
    (["report"], "report needs"),
    (["report", "x", "--view", "nothing"], "'nothing' is not one of symbols"),
    (["report", "x", "-F", "9"], "it does not go with report, only with the live view and record"),
    (["--\x1b[2J"], "unknown option --\\x1b[2J"),
]


@quick
class Mistakes(Case):
    def assert_one_line(self, arguments, status, text):
        result = self.functop(*arguments, status=status)
        self.assertRegex(result.stderr, r"\Afunctop: [^\n]+\n\Z")
        self.assertIn(text, result.stderr)
        self.assertEqual(result.stdout, "")

    def test_a_usage_error_is_one_line_and_status_2(self):
        for arguments, text in USAGE_ERRORS:
            with self.subTest(arguments):
                self.assert_one_line(arguments, 2, text)

    def test_a_failure_is_one_line_and_status_1(self):
        self.need_sampling()
        (self.folder / "text").write_text("not a program\n")
        for arguments, text in [
            (["-p", "4194305"], "no process has PID 4194305"),
            (["--", "no-such-program"], "cannot run 'no-such-program': command not found"),
            (["--", "./text"], "Permission denied"),
            (["-C", "4000", "--", "true"], "CPU 4000 is not online"),
            (["-F", "99999999", "--", "true"], "perf_event_max_sample_rate"),
            (["-F", "0", "--", "true"], "there is nothing to watch"),
            (["report", "missing"], "missing: No such file"),
            (["record", "-o", "missing/x", "--", "true"], "cannot write missing/x"),
        ]:
            with self.subTest(arguments):
                self.assert_one_line(arguments, 1, text)

    def test_a_failed_start_runs_nothing_and_leaves_no_file(self):
        self.functop("record", "-o", "out", "-C", 4000, "--", "touch", "ran", status=1)
        self.assertEqual(os.listdir(self.folder), [])

    def test_help_and_version(self):
        self.assertRegex(self.functop("--help").stdout, r"\AUsage: functop ")
        self.assertRegex(self.functop("--version").stdout, r"\Afunctop \d+\.\d+\.\d+\n\Z")


class Commands(Case):
    def setUp(self):
        super().setUp()
        self.need_sampling()

    @quick
    def test_record_passes_on_the_status(self):
        self.record("--", "sh", "-c", "exit 7", status=7)
        self.record("--", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)

    def test_the_command_keeps_the_standard_streams(self):
        result = self.functop("record", "-o", "out", "--", "sh", "-c", "cat; echo err >&2",
                              input="in\n")
        self.assertEqual(result.stdout, "in\n")
        self.assertIn("err\n", result.stderr)

    def test_the_command_inherits_nothing_of_ours(self):
        script = "ls /proc/$$/fd; ulimit -n; ulimit -l; exec grep '^Sig[BI]' /proc/$$/status"
        self.assertEqual(self.functop("record", "-o", "out", "--", "sh", "-c", script).stdout,
                         self.run_program("sh", "-c", script).stdout)

    @quick
    def test_an_interrupt_ends_a_recording_whole(self):
        target = self.start("sleep", "infinity")
        path = self.new_path()
        recorder = self.start(self.binary, "record", "-o", path, "-p", target.pid,
                              stderr=subprocess.PIPE)
        wait_until(lambda: path.exists() and path.stat().st_size, "the recording to start")
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(), 0)
        self.assertEqual(self.functop("report", path).stderr, "")
        self.assertIsNone(target.poll())

    def test_recording_ends_when_the_process_does(self):
        target = self.start("cat", stdin=subprocess.PIPE)
        path = self.new_path()
        recorder = self.start(self.binary, "record", "-o", path, "-p", target.pid,
                              stderr=subprocess.DEVNULL)
        wait_until(lambda: path.exists() and path.stat().st_size, "the recording to start")
        target.stdin.close()
        wait_until(lambda: recorder.poll() is not None, "functop to end")
        self.assertEqual(recorder.returncode, 0)
