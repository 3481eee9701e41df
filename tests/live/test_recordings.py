"""What a recording promises: to last, to travel, and never to replace a file unasked."""
import fcntl
import json
import os
import resource
import signal
import struct
import subprocess

from harness import places
from harness.case import Case, Report, quick
from harness.sampled import SampledCase
from harness.terminal import has_ended
from harness.waiting import patience, wait_until
from harness.workload import Workload

from live import made
from live.made import block_ends

SPLIT = Workload("split.c", "-O2")
FOREVER = 10**9


class Recorded(SampledCase):
    @quick
    def test_it_opens_without_the_binaries(self):
        program = self.copy(SPLIT)
        path = self.record("--", program, 300)
        program.unlink()
        symbols = self.report(path, "symbols")
        self.assert_mostly_below(symbols, symbol="burn", image="split")
        self.assertRegex(self.report(path, "images").one(image="split")["build_id"],
                         "^[0-9a-f]{40}$")

    def test_it_is_private_and_replaces_a_file_only_by_force(self):
        path = self.record("--", "true", umask=0)
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        path.write_text("precious")
        path.chmod(0o644)
        (self.folder / "link").symlink_to(path)
        for name in path, "link":
            self.assertIn("--force", self.functop("record", "-o", name, "--", "true",
                                                  status=1).stderr)
        self.functop("record", "-o", path, "--force", "--", "no-such-program", status=1)
        self.assertEqual(path.read_text(), "precious")
        self.functop("record", "-o", path, "--force", "--", SPLIT, 100)
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        self.assertTrue(self.report(path, "symbols").where(symbol="burn"))

    def test_after_sigkill_each_second_is_there_and_nothing_was_rewritten(self):
        path, workload = self.new_path(), self.start(SPLIT, FOREVER)
        recorder = self.start(self.binary, "record", "-o", path, "-p", workload.pid)
        wait_until(lambda: path.exists() and len(block_ends(path.read_bytes())) > 3, "3 blocks")
        early = path.read_bytes()
        recorder.send_signal(signal.SIGKILL)
        recorder.wait(patience())
        self.assertTrue(path.read_bytes().startswith(early))
        result = self.functop("report", path, "--format", "json")
        report = Report(result.stdout)
        self.assertIn("is cut short", result.stderr)
        self.assertIn("is cut short", report.meta["notes"][0])
        self.assertGreaterEqual(report.meta["duration_ns"], 3 * made.SECOND)
        self.assert_mostly_below(report, symbol="burn")

    def assert_partly_written(self, result, path, cause):
        self.assertRegex(result.stderr, f"cannot write .*: {cause}; what was written")
        report = self.report(path, "symbols")
        self.assertIn("is cut short", report.meta["notes"][0])
        self.assert_mostly_below(report, symbol="burn")

    def test_a_full_disk_ends_it_and_what_was_flushed_opens(self):
        self.need_namespaces()
        (self.folder / "disk").mkdir()
        result = self.run_program(*self.contained(
            f"mount -t tmpfs -o size=12k tmpfs disk; status=0\n"
            f"{self.binary} record -o disk/full -- {SPLIT} {FOREVER} || status=$?\n"
            "cp disk/full .; exit $status"), status=1)
        self.assert_partly_written(result, self.folder / "full", "No space left on device")

    def test_a_limit_on_file_size_is_like_a_full_disk(self):
        result = self.functop(
            "record", "-o", "big", "--", SPLIT, FOREVER, status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000)))
        self.assert_partly_written(result, self.folder / "big", "File too large")

    def test_any_damaged_byte_is_noticed_or_harmless(self):
        path = self.record("--", SPLIT, 100)
        data, whole = path.read_bytes(), self.folded(path)
        for at in range(12, len(data), len(data) // 25):
            path.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:])
            result = self.functop("report", path, "--format", "folded", status=None)
            self.assertIn(result.returncode, (0, 1))
            if "damaged at byte" not in result.stderr and "cut short" not in result.stderr:
                self.assertEqual(self.folded(path), whole)

    @quick
    def test_a_pipe_carries_it_and_the_commands_output_goes_aside(self):
        result = self.run_program(
            "sh", "-c", f"{self.binary} record -o - -- sh -c 'echo hello; {SPLIT} 200' | "
            f"{self.binary} report - --format json")
        self.assertIn("hello\n", result.stderr)
        self.assert_mostly_below(Report(result.stdout), symbol="burn")

    def record_to_stalled_pipe(self):
        """Returns once the recorder has stopped its command, with more to write than fits."""
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        recorder = self.start(self.binary, "record", "-o", "-", "--duration", 4, "--", "sh", "-c",
                              f"echo $$ >pid; exec {SPLIT} {FOREVER}", stdout=writer,
                              stderr=subprocess.PIPE)
        os.close(writer)
        pid = self.folder / "pid"
        wait_until(lambda: pid.exists() and pid.read_text() and has_ended(int(pid.read_text())),
                   "the recording to end")
        pipe = open(reader, "rb")
        self.addCleanup(pipe.close)
        return recorder, pipe

    def test_a_stalled_reader_holds_up_nothing_and_misses_nothing(self):
        recorder, pipe = self.record_to_stalled_pipe()
        (self.folder / "late").write_bytes(pipe.read())
        self.assertEqual(recorder.wait(patience()), 0)
        meta = self.report("late", "symbols").meta
        self.assertEqual((meta["lost"], meta["notes"]), (0, []))

    def test_a_signal_ends_the_wait_for_a_stalled_reader(self):
        recorder, _ = self.record_to_stalled_pipe()
        recorder.terminate()
        self.assertEqual(recorder.wait(patience()), 1)
        self.assertIn("its reader has stopped reading", recorder.stderr.read())

    def test_progress_shows_on_a_terminal_and_is_wiped(self):
        workload = self.start(SPLIT, FOREVER)
        screen = self.terminal("record", "-o", "file", "-p", workload.pid)
        screen.wait_for(r"recording, [1-9]\d* s so far")
        screen.press("C-c")
        screen.wait_for(r"\Afunctop: recorded [\d.]+ s to file, [\d,]+ samples\n")


class Format(Case):
    def test_another_machines_recording_opens(self):
        report = self.report(made.with_stacks(self.new_path(), {"main;a": 3, "main": 1}), "symbols")
        self.assertEqual([(row["symbol"], row["self"], row["total"]) for row in report.rows],
                         [("a", 3, 3), ("main", 1, 4)])
        self.assertEqual((report.meta["host"], report.meta["notes"]), ("board", []))

    @quick
    def test_samples_of_uneven_periods_add_up(self):
        recording = made.Recording()
        for number in range(100):
            recording.sample(0.5, [f"f{number}"], period=400 if number % 4 else 2800)
        recording.tick(1)
        recording.write(self.folder / "uneven")
        symbols = self.report("uneven", "symbols")
        self.assertEqual((sum(row["self"] for row in symbols.rows), symbols.meta["samples"]),
                         (100, 100))

    def test_unknown_kinds_and_fields_are_skipped(self):
        recording = made.Recording()
        recording.sample(0.5, ["main"], 2)
        recording.add(900, 3 * made.SECOND, "from the future", [1, 2, 3])
        recording.add(made.SAMPLE, 4 * made.SECOND, 1, 1, 5000, 4, "a new field", 99)
        recording.tick(5)
        path = recording.write(self.new_path())
        self.assertEqual(self.folded(path), {("app", "main"): 7})
        self.assertEqual(self.folded(path, "--from", 3.5), {("app", "main"): 5})

    def test_the_event_is_its_own_field_or_else_the_first_word_of_the_summary(self):
        def write(*status):
            recording = made.Recording()
            recording.add(made.STATUS, 0, made.SAMPLING, made.RUNNING, 0, 0, *status)
            recording.sample(0.5, ["main"])
            recording.tick(1)
            return recording.write(self.new_path())

        released = write("task-clock, user code only", "")
        same = write("any words", "", 0, 0, "task-clock")
        other = write("task-clock 99 Hz", "", 0, 0, "page-faults")
        self.assertNotIn("different events", self.functop("diff", released, same).stderr)
        self.assertIn("different events: task-clock before, page-faults after",
                      self.functop("diff", released, other).stderr)

    def test_a_newer_version_is_named(self):
        path = made.Recording(version=77).write(self.new_path())
        self.assertRegex(self.functop("report", path, status=1).stderr,
                         "has format version 77, and this functop reads up to version")

    def test_a_cut_anywhere_gives_the_whole_blocks_before_it(self):
        path = made.with_spike(self.new_path(), 3, 0)
        data = path.read_bytes()
        for length in range(1, len(data), 7):
            path.write_bytes(data[:length])
            blocks = len(block_ends(data[:length])[1:])
            result = self.functop("report", path, "--format", "folded", status=0 if blocks else 1)
            self.assertIn("cut short", result.stderr)
            self.assertEqual(result.stdout, f"app;main;steady {10 * blocks}\n" if blocks else "")

    @quick
    def test_an_undefined_id_is_damage(self):
        recording = made.Recording()
        recording.sample(0.5, ["main"])
        recording.tick(1)
        recording.add(made.SAMPLE, 2 * made.SECOND, 1, 500, 1, 0)
        report = self.report(recording.write(self.new_path()), "symbols")
        self.assertEqual(report.meta["samples"], 1)
        self.assertIn("is damaged at byte", report.meta["notes"][0])

    @quick
    def test_from_and_to_choose_a_stretch(self):
        path = made.with_spike(self.new_path(), 60, 21)
        for options, steady, spike in [(["--to", 20], 200, 0), (["--from", 21], 390, 0),
                                       (["--from", 20, "--to", 21], 10, 90),
                                       (["--from", "20600ms", "--to", 1000], 390, 90)]:
            found = self.folded(path, *options)
            self.assertEqual([found.get(("app", "main", name), 0) for name in ("steady", "spike")],
                             [steady, spike], options)
        meta = self.report(path, "symbols", "--from", 20, "--to", 25).meta
        self.assertEqual((meta["from_ns"], meta["duration_ns"]), (20 * 10**9, 5 * 10**9))
        self.assertIn("which is 60.000 s long",
                      self.functop("report", path, "--from", 61, status=1).stderr)
        self.functop("report", path, "--from", 5, "--to", 5, status=2)

    def test_reading_a_slow_file_shows_progress(self):
        os.mkfifo(self.folder / "slow")
        screen = self.terminal("report", "slow", "--format", "folded")
        with open(self.folder / "slow", "w", buffering=1) as slow:
            wait_until(lambda: slow.write("main;work 1\n" * 600)
                       and "reading slow: " in screen.screen(), "progress")
        screen.wait_for(r"\Amain;work \d+\n")


@quick
class EachVersion(Case):
    """tests/recordings/make writes a new version's files. Old ones never change."""

    def test_each_committed_recording_gives_the_rows_that_it_always_has(self):
        recordings = sorted((places.TESTS / "recordings").glob("*.functop"))
        versions = {struct.unpack_from("<I", path.read_bytes(), 8)[0] for path in recordings}
        too_new = self.functop("report", made.Recording(version=999).write(self.new_path()),
                               status=1).stderr
        self.assertIn(f"reads up to version {len(versions)};", too_new)
        for path in recordings:
            for view, rows in json.loads(path.with_suffix(".json").read_text()).items():
                with self.subTest(file=path.name, view=view):
                    report = self.report(path, view)
                    self.assertEqual(len(report.rows), len(rows))
                    # A later version may add fields.
                    self.assertEqual([{name: new[name] for name in old}
                                      for old, new in zip(rows, report.rows)], rows)

    def test_version_1_holds_what_its_workload_did(self):
        graph, flat = (places.TESTS / f"recordings/version1-{name}.functop"
                       for name in ("graph", "functions"))
        # 1,500 ms at 99 Hz.
        self.assertEqual(self.report(graph, "symbols").one(symbol="burn")["total"], 148)
        self.assertEqual(self.report(graph, "graph").one(path=["vfs_mkdir"])["calls"], 20)
        self.assertEqual({row["stack"][-2]: row["calls"]
                          for row in self.report(graph, "probes").rows}, {"x": 3, "y": 7})
        self.assertEqual(self.report(flat, "functions").one(function="vfs_mkdir")["calls"], 20)
