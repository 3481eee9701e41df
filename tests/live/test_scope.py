"""Sampling by CPU: who is followed, what that takes, and what is held of everybody else."""
import contextlib
import os
import subprocess
from pathlib import Path

from guest.probing import PROBED, ProbeCase, total
from harness.case import quick
from harness.sampled import FINE_RATE, FINELY, STEADY
from harness.waiting import wait_until
from harness.workload import Workload

STRAIN = Workload("strain.c", "-O2", "-g", "-pthread")
SPLIT = Workload("split.c", "-O2")
FAMILY = Workload("family.c", *STEADY, "-pthread")
FOREVER = 10**9


def open_files(pid):
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return names


class Following(ProbeCase):
    @quick
    def test_threads_take_no_descriptors(self):
        process = self.start_gated(STRAIN, "threads", 500)
        self.reach_gate(process)
        with self.recording("-p", process.pid) as recorder:
            events = open_files(recorder.pid).count("anon_inode:[perf_event]")
        # A ring and an event, of the sampler and of the tracker; one more measures a sample's cost.
        self.assertIn(events - 4 * os.cpu_count(), (0, 1))

    def test_an_outsider_on_the_same_cpu_has_no_samples(self):
        pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
        self.start(*pinned, SPLIT, FOREVER)
        recording = self.record(*FINELY, "--", *pinned, FAMILY, 100)
        self.assertEqual(self.report(recording, "images").where(image="split"), [])
        symbols = self.report(recording, "symbols")
        self.assert_family_ran(symbols, 100)
        self.assertAlmostEqual(symbols.meta["samples"] / FINE_RATE, 0.3, delta=0.045)

    def test_a_sleeping_target_gets_no_warning_of_what_others_or_idle_cpus_have_lost(self):
        sleeper = self.start_gated(STRAIN, "threads", 0)
        self.reach_gate(sleeper)
        meta = self.report(self.record("-p", sleeper.pid, "-F", 9999, "--duration", 1),
                           "symbols").meta
        self.assertEqual((meta["samples"], meta["lost"], meta["throttled"], meta["warnings"]),
                         (0, 0, 0, []))

    def test_work_that_lies_between_the_ticks_is_told_of_and_task_clock_sees_it(self):
        def coverage(*options):
            path = self.new_path()
            used = self.functop("record", "-o", path, *options, "--", STRAIN, "timeouts", 5500)
            meta = self.report(path, "symbols").meta
            return meta["samples"] / int(used.stdout), "task-clock" in " ".join(meta["warnings"])

        # Counters have no ticks, and on a busy CPU the work has to wait its turn.
        share, is_told = coverage()
        if not 0.5 < share < 0.9:
            self.assertEqual(is_told, share < 0.5, share)
        share, is_told = coverage("-e", "task-clock")
        self.assert_between(0.85, share, 1.1)
        self.assertFalse(is_told)

    def test_in_a_container_it_follows_children_into_a_deeper_one(self):
        self.need_namespaces()
        path = self.new_path()
        self.run_program(*self.contained(
            f"{SPLIT} {FOREVER} & {self.binary} record -F {FINE_RATE} -o {path} -- "
            f"unshare --pid --fork {FAMILY} 100"))
        self.assertEqual(self.report(path, "images").where(image="split"), [])
        self.assert_family_ran(self.report(path, "symbols"), 100)

    def test_short_lived_processes_of_a_name_are_counted_from_their_start(self):
        program = self.copy(PROBED, f"own{os.getpid()}")
        self.reach_gate(self.start_gated(program, "callers"))
        with self.recording("--comm", program.name, "-F", 0, "--budget", 0, "--probe",
                            "z") as recorder:
            for _ in range(10):
                self.run_program(program, "callers")
        rows = self.report(recorder.path, "probes").rows
        self.assertEqual((total(rows), total(rows, "partial")), (10000, 0))


class Unmounting(ProbeCase):
    def setUp(self):
        super().setUp()
        self.need_namespaces()
        self.mount = self.new_path()
        self.mount.mkdir()
        holder = self.start_gated("unshare", "--mount", STRAIN, "threads", 0)
        self.reach_gate(holder)
        self.inside = ("nsenter", "--mount", "--target", holder.pid)
        self.run_program(*self.inside, "mount", "-t", "tmpfs", "none", self.mount)
        self.run_program(*self.inside, "cp", SPLIT, STRAIN, self.mount)
        self.holder = holder

    def test_nothing_of_an_outsider_is_opened(self):
        with self.recording("-p", self.holder.pid, "--off-cpu") as recorder:
            outsider = self.start_gated(*self.inside, self.mount / "strain", "seldom-slow", 1000)
            self.reach_gate(outsider)
            self.finish(outsider)
            wait_until(lambda: self.rows_so_far(recorder, "symbols"), "the first waits")
            self.run_program(*self.inside, "umount", self.mount)

    def test_a_program_that_has_exited_is_let_go_of_and_keeps_its_code(self):
        terminal = self.terminal("--", *self.inside, self.mount / "split", 300)
        terminal.wait_for_selected("burn")
        wait_until(lambda: not self.run_program(*self.inside, "umount", self.mount,
                                                status=None).returncode, "the files to be closed")
        terminal.press("a")
        terminal.wait_for(r"\bretq?\b")

    def test_its_unwind_table_goes_too_and_comes_back_with_it(self):
        shell = self.start(*self.inside, "sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with self.recording("-p", shell.pid, "--off-cpu", "--budget", 0) as recorder:
            for _ in range(2):
                print(f"{self.mount}/strain requests; echo", file=shell.stdin, flush=True)
                shell.stdout.readline()
                wait_until(lambda: not any("strain" in name for name in open_files(recorder.pid)),
                           "the program to be closed")
            self.run_program(*self.inside, "umount", self.mount)
        sleeps = self.report(recorder.path, "symbols").one(symbol="usleep")
        self.assert_between(400, sleeps["calls"], 440)
        self.assertEqual({frames[0] for frames in self.stacks(recorder.path) if "usleep" in frames},
                         {"_start"})

    def test_a_program_that_is_run_again_is_held_once(self):
        shell = self.start(*self.inside, "sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with self.recording("-p", shell.pid) as recorder:
            for _ in range(2):
                print(f"{self.mount}/split 50 >/dev/null; echo", file=shell.stdin, flush=True)
                shell.stdout.readline()
                wait_until(lambda: any("split" in name for name in open_files(recorder.pid)),
                           "the program to be opened")
                wait_until(lambda: not any("split" in name for name in open_files(recorder.pid)),
                           "the program to be closed")
            self.assertEqual(sum("memfd:copy" in name for name in open_files(recorder.pid)), 1)
