"""The limits that only kprobes, the scheduler's hooks or an open scope can reach."""
import os

from guest.emulated import GuestCase
from guest.overflowing import EXACTLY, OVERFLOWS, OverflowCase
from guest.probing import total
from harness import places
from harness.case import on_kernels
from harness.terminal import state_of
from harness.waiting import wait_until

# Linux tells of its misses from 6.7 on.
SILENT_KERNELS = ("5.10", "6.1")


class KernelsMisses(OverflowCase, GuestCase):
    @on_kernels("6.1", "6.12")
    def test_more_sleeping_calls_than_a_return_probe_can_hold(self):
        sleepers = 2 * os.cpu_count() + 20
        # So many functions at once get kprobes, and not fentry.
        with self.watching(["sleepers", sleepers], *EXACTLY, "--probe", "kernel:kernel_clone",
                           "--probe", "kernel:*_nanosleep time"):
            self.run_round()
            threads = os.listdir(f"/proc/{self.process.pid}/task")
            wait_until(lambda: set(map(state_of, threads)) == {"S"}, "every thread to sleep")
        report = self.report(self.path, "probes")
        # Misses that the kernel does not tell of only show as unfinished.
        is_told = places.guest_series() not in SILENT_KERNELS
        self.assertEqual(total(report.where(probe="hrtimer_nanosleep"), "unfinished"), sleepers)
        for name, is_marked in ("hrtimer_nanosleep", is_told), ("kernel_clone", False):
            rows = report.where(probe=name)
            self.assertEqual(total(rows), sleepers, rows)
            self.assertEqual({(row["partial"], "has skipped some hits" in row.get("note", ""))
                              for row in rows}, {(is_marked, is_marked)})

    @on_kernels("6.1", "6.12")
    def test_hits_at_which_the_kernel_runs_no_program(self):
        with self.watching(["map-updates", 100], *EXACTLY, "--probe", "kernel:bpf_map_update_value",
                           "--probe", "kernel:bpf_percpu_array_update"):
            self.run_round()
        text = self.functop("report", self.path).stdout
        self.assertRegex(text, r"\b100 +bpf_map_update_value")
        self.assertRegex(text, r"(?m) 0 +bpf_percpu_array_update +\S+$"
                         if places.guest_series() in SILENT_KERNELS
                         else r">0 +bpf_percpu_array_update .*has skipped some hits")


class Waits(OverflowCase, GuestCase):
    def test_a_stack_is_cut_at_256_kib_and_a_full_table_counts_as_a_loss(self):
        sleepers = self.start_gated(OVERFLOWS, "sleepers", 10)
        self.reach_gate(sleepers)
        self.start_workload("large-frame")
        self.run_round()
        with self.recording("-p", f"{self.process.pid},{sleepers.pid}", "--off-cpu",
                            "--budget", 0) as self.recorder:
            self.wait_for_stacks(self.recorder, r"\[truncated\];sleep_below_a_large_frame")
            self.kernel_map("waits").fill()
            self.open_gate(sleepers)
            self.reach_gate(sleepers)
        meta = self.report(self.recorder.path, "symbols").meta
        self.assertGreater(meta["lost"], 0)
        self.assertIn("some time was lost", " ".join(meta["warnings"]))


class Joins(OverflowCase, GuestCase):
    def test_more_than_the_ring_holds(self):
        self.start_workload("joiners", 2800)
        self.reach_gate(self.start_gated(self.copy(OVERFLOWS, "joiner"), "visits"))
        with self.recording("--comm", "joiner", *EXACTLY,
                            "--probe", "kernel:vfs_mkdir") as self.recorder:
            self.run_round_unread()
        self.assertRegex(self.functop("report", self.recorder.path).stdout,
                         ">0 +vfs_mkdir.*a process ran before it was known to be watched")
