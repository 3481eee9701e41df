"""`record --keep`: what each file holds, when one is written, and which are removed."""
import os
import signal
import subprocess
import time

from guest.kernel_maps import KernelMap
from harness import places
from harness.case import AS_NOBODY, Case, quick, without_sanitizers
from harness.keeping import AT_ONCE, BUSY, MOODS, SECOND, KeepingCase
from harness.sampled import FINELY, STEADY
from harness.waiting import patience, wait_until
from harness.workload import Workload

HELD_SYNC = Workload("held_sync.c", "-shared", "-fPIC")
STEADY_MOODS = Workload("moods.c", *STEADY, "-pthread")
SYSCALLS = Workload("syscalls.c", "-O2", "-D_GNU_SOURCE", "-pthread")
INLINED = Workload("inlined.c", "-O2", "-g")


class Contents(KeepingCase):
    @quick
    def test_a_file_has_the_last_seconds_and_those_after_and_nothing_older(self):
        worker = self.moody()
        recorder = self.keep(2, "--after", 1, "-p", worker.pid)
        worker.do("burn 100", "calm 3500")
        self.assertEqual(recorder.names(), [])
        asked = time.time_ns()
        path = recorder.ask()
        symbols = self.report(path, "symbols")
        meta = symbols.meta
        self.assertEqual((meta["trigger"], meta["lost"], meta["notes"]), ("SIGUSR1", 0, []))
        self.assertGreaterEqual(meta["trigger_ns"], 2 * SECOND)
        self.assert_between(SECOND, meta["duration_ns"] - meta["trigger_ns"], 3 * SECOND)
        self.assert_between(asked - SECOND / 100, meta["started_ns"] + meta["trigger_ns"],
                            time.time_ns() - SECOND)
        self.assertTrue(symbols.where(symbol="routine"))
        self.assertFalse(symbols.where(symbol="burn"))
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        self.assertIn("trigger SIGUSR1 at", self.functop("report", path).stdout)
        self.assertEqual(recorder.stop(), 0)
        self.assertEqual(recorder.names(), ["trouble.1"])
        self.assertEqual(len(recorder.said("trouble")), 1)

    def test_processes_that_have_gone_keep_their_names_and_inlined_frames(self):
        program = self.copy(INLINED, "gone")
        ordinary = self.folded(self.record("--", program, 100))
        inlined = {name for frames in ordinary for name in frames if name.endswith("_[i]")
                   and name.removesuffix("_[i]") in INLINED.source.read_text()}
        recorder = self.keep(600, "--when", "exit", "--", "sh", "-c",
                             f"{program} 300; rm {program}; exit 3")
        self.assertEqual(recorder.process.wait(patience()), 3)
        kept = {name for frames in self.folded(recorder.file(1)) if frames[0] == "gone"
                for name in frames}
        self.assertTrue(inlined)
        self.assertLessEqual(inlined | {"main"}, kept)

    def test_stacks_stay_with_their_threads_while_thousands_are_forgotten(self):
        self.need_root("measuring waits")
        worker = self.moody()
        recorder = self.keep(4, *AT_ONCE, "--wall", "--budget", 0, "-p", worker.pid)
        worker.do("nap 10", "swarm 3000", "calm 6500", "nap 200", "spawn 10")
        stacks = self.folded(recorder.ask())
        for function, comm in ("handle", "moods"), ("in_brief", "brief"):
            self.assertEqual({frames[0] for frames in stacks if function in frames}, {comm})
        self.assertLessEqual(len(self.report(recorder.file(1), "processes").rows), 11)

    def test_leaks_include_what_was_allocated_before_the_file_begins(self):
        self.need_root("a probe")
        worker = self.moody()
        recorder = self.keep(1, *AT_ONCE, "--leaks", "-p", worker.pid)
        worker.do("keep 30", "calm 3500", "drop 10", "calm 3500")
        row = self.report(recorder.ask(), "symbols").one(symbol="keep_block")
        self.assertEqual((row["total"], row["calls"], row["growth"]), (20000, 20, 0))
        worker.do("keep 5")
        row = self.report(recorder.ask(), "symbols").one(symbol="keep_block")
        self.assertEqual((row["total"], row["calls"]), (25000, 25))

    def test_waits_add_up_to_the_length_of_the_file(self):
        self.need_root("measuring waits")
        worker = self.moody()
        recorder = self.keep(2, "--after", 1, "--off-cpu", "--budget", 0, "-p", worker.pid)
        worker.do("calm 5000")
        meta = self.report(recorder.ask(), "symbols").meta
        self.assert_between(0.7, meta["samples"] / meta["duration_ns"], 1.3)

    def test_a_file_whose_end_is_missed_goes_on_as_far_as_its_sums(self):
        self.need_root("measuring waits")
        worker = self.moody()
        recorder = self.keep(1, "--after", 2, "--off-cpu", "--budget", 0, "-p", worker.pid)
        recorder.process.send_signal(signal.SIGUSR1)
        worker.do("calm 600")
        recorder.process.send_signal(signal.SIGSTOP)
        worker.do("calm 5000")
        recorder.process.send_signal(signal.SIGCONT)
        meta = self.report(recorder.file(1), "symbols").meta
        self.assert_between(0.7, meta["samples"] / meta["duration_ns"], 1.3)


@without_sanitizers
class IdleStacks(KeepingCase):
    """A thread that lives for months must not fill the kernel's table of counts."""

    def setUp(self):
        super().setUp()
        self.need_root("counting in the kernel")

    def test_those_at_which_a_thread_has_lost_its_cpu_go_and_their_waits_stay(self):
        one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
        worker, rival = self.moody(*one_cpu), self.moody(*one_cpu)
        recorder = self.keep(600, *AT_ONCE, "--off-cpu", "--budget", 0, "-p", worker.pid)
        counts = KernelMap(self, recorder.pid, "counts")

        def waits():
            return self.report(recorder.ask(), "symbols").one(symbol="reach")["calls"]

        rival.begin("burn 1000000")
        # On a busy machine, it loses its CPU in other functions too.
        while counts.count() < 300 or waits() <= 250:
            worker.do("yield 100")
        rival.process.kill()
        worker.begin("nap 1000000")
        before = waits()
        self.assertGreater(before, 250)
        wait_until(lambda: counts.count() < 50, "the stacks to go")
        self.assertGreaterEqual(waits(), before)

    def test_those_of_sleepers_that_are_found_again_after_each_rest_go(self):
        sleepers, flood = self.moody(), self.start(SYSCALLS, "sleep flood 0", stdin=subprocess.PIPE)
        sleepers.do("sleepers 200")
        recorder = self.keep(600, *AT_ONCE, "--off-cpu", "--budget", 1,
                             "-p", f"{sleepers.pid},{flood.pid}")
        counts = KernelMap(self, recorder.pid, "counts")
        counts.wait_until_it_has_had(400)
        flood.kill()
        wait_until(lambda: counts.count() < 300, "the keys of earlier slices to go")
        symbols = self.report(recorder.ask(), "symbols")
        self.assertTrue(symbols.meta["estimated"])
        self.assertGreater(symbols.share("total", symbol="never_wake"), 95)

    def test_those_of_a_probe_go_once_the_table_is_half_full(self):
        worker = self.moody()
        recorder = self.keep(600, *AT_ONCE, "--probe", "reach", "--budget", 0, "-F", 0,
                             "-p", worker.pid)
        counts = KernelMap(self, recorder.pid, "counts")
        worker.do("roam 1", "calm 1500", *["roam 10000", "calm 200"] * 4)
        self.assertGreater(counts.count(), 39000)
        wait_until(lambda: counts.count() <= 32768, "the stacks to go", interval=1)
        worker.do(*["roam 10000", "calm 200"] * 3)
        stacks = self.folded(recorder.ask(), "--view", "probes")
        self.assertEqual(sum(stacks.values()), 70001)
        self.assertFalse([frames for frames in stacks if "[not stored]" in frames])


class Conditions(KeepingCase):
    @quick
    def test_cpu_fires_once_for_each_spike(self):
        worker = self.moody()
        recorder = self.keep(3, "--after", 1, "--when", BUSY, "-p", worker.pid)
        worker.do("calm 3000")
        self.assertEqual(recorder.names(), [])
        worker.do("busy 0")
        first = recorder.file(1)
        worker.do("busy 2500", "calm 3000")
        self.assertEqual(recorder.names(), ["trouble.1"])
        worker.do("busy 0")
        self.assertEqual(recorder.file(2).name, "trouble.2")

        meta = self.report(first, "symbols").meta
        self.assertEqual(meta["trigger"], BUSY)
        self.assertRegex(meta["trigger_reason"], r"^the watched processes used [1-4]?\d% of one")
        self.assertEqual(meta["trouble_to_ns"], meta["duration_ns"])
        start = meta["trouble_from_ns"] / SECOND
        self.assertGreater(
            self.report(first, "symbols", "--from", start).share("total", symbol="trouble"), 80)
        self.assertFalse(self.report(first, "symbols", "--to", start - 1).where(symbol="trouble"))

    def test_the_time_of_a_child_that_is_not_watched_is_no_spike(self):
        self.need_root("sampling on every CPU")
        old = self.folder / "old"
        os.mkfifo(old)
        (self.folder / "answers").touch()
        parent = self.start("sh", "-c", f"{MOODS} <old >answers; /bin/true; touch over; sleep 1000")
        with old.open("w") as orders:
            print("burn 1000", file=orders, flush=True)
            wait_until((self.folder / "answers").read_text, "the child to have worked")
            recorder = self.keep(1, *AT_ONCE, "--when", "cpu>30%", "-p", parent.pid)
        wait_until((self.folder / "over").exists, "the child to be collected")
        self.moody().do("calm 2000")
        self.assertEqual(self.report(recorder.ask(), "symbols").meta["trigger"], "SIGUSR1")
        self.assertEqual(recorder.names(), ["trouble.1"])

    def test_each_exit_gives_a_file_and_the_last_ends_the_run(self):
        first, second = self.moody(), self.moody()
        recorder = self.keep(600, "--after", 1, "--when", "exit", "-p", f"{first.pid},{second.pid}")
        first.do("burn 100", "spawn 2")
        first.exit()
        recorder.file(1)
        second.exit()
        self.assertEqual(recorder.process.wait(patience()), 0)
        for count, worker in enumerate((first, second), 1):
            symbols = self.report(recorder.file(count), "symbols")
            self.assertEqual((symbols.meta["trigger"], symbols.meta["trigger_reason"]),
                             ("exit", f"process {worker.pid} ended"))
            self.assertTrue(symbols.where(symbol="burn"))
        self.assertEqual(recorder.names(), ["trouble.1", "trouble.2"])

    def test_a_slow_call_is_explained_in_its_file(self):
        self.need_root("a probe")
        worker = self.moody()
        recorder = self.keep(4, "--after", 1, "--when", "slow", "--probe", "handle slow=600ms",
                             "--budget", 0, "-p", worker.pid)
        worker.do("nap 1", "nap 1", "calm 6500", "nap 1", "nap 700")
        calls = self.report(recorder.file(1), "slow-calls")
        self.assertEqual(calls.meta["trigger"], "slow")
        self.assertRegex(calls.meta["trigger_reason"], "^a call of handle (took|had run for) ")
        (call,) = calls.rows
        self.assertGreater(call["duration_ns"], 0.7 * SECOND)
        self.assertEqual(sum(part["ns"] for part in call["parts"]), call["duration_ns"])
        self.assertEqual(sum(row["calls"] for row in self.report(recorder.file(1), "probes").rows),
                         2)

    def test_a_call_that_never_ends_fires_once_and_hides_no_other(self):
        self.need_root("a probe")
        worker, other = self.moody(), self.moody()
        recorder = self.keep(2, *AT_ONCE, "--when", "slow", "--probe", "handle slow=100ms",
                             "--budget", 0, "-p", f"{worker.pid},{other.pid}")
        worker.begin("nap 1000000")
        calls = self.report(recorder.file(1), "slow-calls")
        self.assertIn("had run for", calls.meta["trigger_reason"])
        self.assertEqual(len(calls.rows), 1)
        other.do("calm 3500")
        self.assertEqual(recorder.names(), ["trouble.1"])
        other.do("nap 150")
        calls = self.report(recorder.file(2), "slow-calls")
        self.assertEqual({row["pid"] for row in calls.rows}, {worker.pid, other.pid})
        self.assertEqual(recorder.stop(), 0)
        self.assertEqual(recorder.names(), ["trouble.1", "trouble.2"])

    def test_it_says_when_the_budget_makes_it_miss_slow_calls(self):
        self.need_root("a probe")
        flood = self.start(SYSCALLS, "getppid flood", stdin=subprocess.PIPE)
        self.keep(1, "--when", "slow", "--probe", "libc:getppid slow=1s", "--budget", 1,
                  "-p", flood.pid).wait_for("--when slow will miss calls")

    def test_a_user_graph_keeps_a_slow_call_after_many_slower_ones(self):
        self.need_root("a probe")
        worker = self.moody()
        recorder = self.keep(1, "--after", 1, "--when", "slow", "--graph", f"{MOODS}:handle",
                             "--threshold", "100ms", "-F", 0, "--budget", 0, "-p", worker.pid)
        worker.do(*["nap 250"] * 8, "calm 4000")
        written = int(recorder.ask().suffix[1:])
        worker.do("nap 110")
        (call,) = self.report(recorder.file(written + 1), "slowest").rows
        self.assertGreater(call["duration_ns"], 0.11 * SECOND)

    def test_a_stop_writes_what_has_been_collected_and_else_nothing(self):
        worker = self.moody()
        recorder = self.keep(5, "--when", "cpu>99999%", "-p", worker.pid)
        self.assertEqual(recorder.stop(), 0)
        recorder.wait_for("cannot hold here")
        recorder.wait_for("there is no file")
        self.assertEqual(recorder.names(), [])

        recorder = self.keep(600, "--after", 3600, "-p", worker.pid,
                             prefix=("sh", "-c", 'trap "" USR1; exec "$@"', "-"))
        worker.do("burn 100")
        recorder.process.send_signal(signal.SIGUSR1)
        recorder.process.send_signal(signal.SIGINT)
        self.assertEqual(recorder.process.wait(patience()), 0)
        self.assertTrue(self.report(recorder.file(1), "symbols").where(symbol="burn"))


class Files(KeepingCase):
    def recorder(self, *arguments, **options):
        return self.keep(1, *AT_ONCE, "-p", self.moody().pid, *arguments, **options)

    @quick
    def test_only_its_own_oldest_files_are_removed(self):
        recorder = self.recorder("--max-files", 2)
        others = {recorder.path.with_name(name) for name in ("trouble", "trouble.2", "trouble.x")}
        for path in others:
            path.write_text("someone else's")
        self.assertEqual([recorder.ask().name for _ in range(3)],
                         ["trouble.3", "trouble.4", "trouble.5"])
        self.assertEqual(len(recorder.said("removed the oldest")), 1)

        replaced = recorder.path.with_name("trouble.4")
        replaced.unlink()
        replaced.write_text("someone else's")
        recorder.ask()
        recorder.ask()
        self.assertEqual({path.read_text() for path in others | {replaced}}, {"someone else's"})
        self.assertEqual(recorder.names(), ["trouble", "trouble.2", "trouble.4", "trouble.6",
                                            "trouble.7", "trouble.x"])

    def test_ten_stay_by_default_and_two_runs_share_a_name(self):
        first, second = self.recorder(), self.recorder()
        for count in range(1, 13):
            for recorder in first, second:
                recorder.process.send_signal(signal.SIGUSR1)
            for recorder in first, second:
                recorder.file(count)
        self.assertEqual(first.names(), sorted(recorder.file(count).name for count in range(3, 13)
                                               for recorder in (first, second)))

    def test_a_file_that_cannot_be_written_is_lost_alone(self):
        recorder = self.recorder()
        recorder.path.parent.rmdir()
        recorder.process.send_signal(signal.SIGUSR1)
        recorder.wait_for(r"cannot write \S+trouble.1: No such file.* loses the recording for SIG")
        recorder.path.parent.mkdir()
        self.assertEqual(recorder.ask().name, "trouble.1")

        recorder.path.parent.rename(self.folder / "moved")
        recorder.process.send_signal(signal.SIGUSR1)
        self.assertEqual(recorder.stop(), 1)

    @without_sanitizers
    def test_a_stuck_disk_loses_no_sample_and_shows_no_half_of_a_file(self):
        stuck = self.new_path()
        stuck.touch()
        self.moods = STEADY_MOODS
        worker = self.moody()
        recorder = self.keep(600, *AT_ONCE, *FINELY, "--max-files", 99, "-p", worker.pid,
                             env={"LD_PRELOAD": str(HELD_SYNC), "DISK_IS_STUCK": str(stuck)})
        recorder.process.send_signal(signal.SIGUSR1)
        (draft,) = wait_until(recorder.names, "a draft")
        self.assertTrue(draft.startswith("."))
        worker.do("burn 1500")

        def is_refused():
            recorder.process.send_signal(signal.SIGUSR1)
            return recorder.said("16 files are still being collected or written, so there will")

        wait_until(is_refused, "the limit")
        self.assertEqual(recorder.names(), [draft])
        stuck.unlink()
        symbols = self.report(recorder.file(16), "symbols")
        self.assert_samples_of(1500, symbols.one(symbol="burn")["total"])
        self.assertEqual(recorder.stop(), 0)
        self.assertFalse([name for name in recorder.names() if name.startswith(".")])


class Refusals(Case):
    def refused(self, *arguments, status=2, **options):
        (line,) = self.functop("record", "-o", "kept", *arguments, status=status,
                               **options).stderr.splitlines()
        return line

    @quick
    def test_bad_options_name_their_cause(self):
        command = ("--", "touch", "ran")
        for arguments, cause in [
                (("--when", "exit"), "--when needs --keep"),
                (("--after", 1), "--after needs --keep"),
                (("--max-files", 1), "--max-files needs --keep"),
                (("--keep", 0), "from 1 to 3600"),
                (("--keep", 3601), "from 1 to 3600"),
                (("--keep", 5, "--after", "soon"), "from 0 to 3600"),
                (("--keep", 5, "--max-files", 0), "not a number of files"),
                (("--keep", 5, "--force"), "never overwrites"),
                (("--keep", 5, "-o", "-"), "numbered files")]:
            self.assertIn(cause, self.refused(*arguments, *command))
        for condition, cause in [
                ("cpu", "a shell takes the >"), ("pressure:io", "'pressure:io>50%'"),
                ("", "is not a condition"), ("load>3", "is not a condition"),
                ("pressure:disk>3%", "pressure:io>N%"), ("pressure>3%", "is not a condition"),
                ("cpu>50", "no limit in percent"), ("cpu<50%", "no limit in percent"),
                ("cpu>-1%", "no limit in percent"), ("cpu>nan%", "no limit in percent"),
                ("cpu>1.2.3%", "no limit in percent"), ("cpu>%", "no limit in percent"),
                ("pressure:cpu>100%", "could never hold"), ("slow>1s", "give that to the probe"),
                ("slow", "needs --probe"), ("exit=1", "takes no limit")]:
            self.assertIn(cause, self.refused("--keep", 5, "--when", condition, *command))
        self.assertIn("needs -p", self.refused("--keep", 5, "--when", "exit", "--comm", "nobody"))
        self.assertEqual(os.listdir(self.folder), [])

    def test_a_place_that_can_take_no_file_is_refused_at_the_start(self):
        for path, cause in [("no/kept", "cannot write in no/"), (".", "is a folder"),
                            ("x" * 250, "too long")]:
            self.assertIn(cause, self.refused("--keep", 5, "-o", path, "--", "touch", "ran",
                                              status=1))
        self.assertEqual(os.listdir(self.folder), [])
        self.need_root("changing the user")
        self.binary = self.copy(self.binary)
        self.assertIn("Permission denied",
                      self.refused("--keep", 5, "--", "true", status=1, prefix=AS_NOBODY))


class Service(Case):
    def test_systemd_takes_the_unit_and_functop_takes_its_options(self):
        self.need_programs("systemd-analyze")
        self.need_sampling()
        lines = (places.build() / "packaging/functop.service").read_text().splitlines()
        (start,) = [line for line in lines if line.startswith("ExecStart=")]
        (options,) = [line for line in lines if line.startswith("Environment=")]
        program, *arguments = start.removeprefix("ExecStart=").split()
        unit = self.folder / "functop.service"
        unit.write_text("\n".join(lines).replace(program, str(self.binary)))
        self.assertNotIn("functop", self.run_program("systemd-analyze", "verify", "--man=no",
                                                     unit).stderr)

        if not os.path.exists("/proc/pressure"):
            self.skipTest("this kernel does not measure pressure")
        self.assertEqual(arguments, ["record", "-o", "/var/lib/functop/trouble", "$OPTIONS"])
        options = options.partition("OPTIONS=")[2].rstrip('"').replace("%%", "%").split()
        self.assertIn("keeping the last 60 s",
                      self.functop("record", "-o", "trouble", *options, "--", "true").stderr)
