"""Who or what ends each wait, and which threads only wait for work."""
import os
import signal
import struct
import time

from guest.amounts import AmountsCase
from guest.kernel_maps import KernelMap
from guest.waking import WOKEN, KnownWakers, wakers_of
from harness.cpus import on_own_cpu
from harness.waiting import wait_until

# Its stack, when it began, whether the thread is runnable, and the rest.
OPEN_WAIT = struct.Struct("=QQI12s")


class Wakers(KnownWakers, AmountsCase):
    def test_an_idle_pool_is_hidden_and_a_wait_for_a_lock_is_not(self):
        process = self.start_gated(WOKEN, "pool", 50)
        self.reach_gate(process)
        with self.recording("-p", process.pid, "--off-cpu", "--budget", 0) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
        path = recorder.path
        self.assertEqual(len(self.report(path, "threads").where(comm="pool")), 4)
        threads = self.report(path, "threads", "--hide-idle")
        self.assertEqual(threads.where(comm="pool"), [])
        self.assertEqual(threads.meta["samples"], sum(row["self"] for row in threads.rows))
        wakers = self.report(path, "wakers", "--hide-idle")
        self.assertEqual(wakers_of(wakers, "lookup", "compact"), {("compactor", "compact"): 50})
        self.assertRegex(self.functop("report", path, "--view", "wakers", "--hide-idle").stdout,
                         r"idle threads hidden[\s\S]* 50 .* <- lookup <- .*\n"
                         r" +ended by thread compactor \(\d+\): .* <- compact <- ")

    def test_a_wait_whose_end_was_not_reported_ends_when_its_thread_leaves_again(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("it takes a second CPU to change the map while the shell runs")
        stop = self.new_path()
        shell = self.at_gate("sh", "-c", "echo ready; read _; echo ready; "
                             f"until [ -e {stop} ]; do :; done; echo ready; read _")
        with self.recording("-p", shell.pid, "--off-cpu", "--budget", 0) as recorder:
            waits = KernelMap(self, recorder.pid, "waits")
            wait_until(lambda: self.rows_so_far(recorder, "symbols"), "the first wait")
            thread, wait = waits.first_entry()
            stack, since, _, rest = OPEN_WAIT.unpack(wait)
            slept = time.monotonic_ns() - since
            # Or it would see that this wait has ended, and take its stack's count out of BPF.
            recorder.send_signal(signal.SIGSTOP)
            self.open_gate(shell)
            self.reach_gate(shell)
            # On our CPU, it would be waiting whenever we look.
            with on_own_cpu(shell.pid):
                wait_until(lambda: waits.add(thread, OPEN_WAIT.pack(stack, since, True, rest)),
                           "the shell to run", interval=0.001)
            stop.touch()
            self.reach_gate(shell)
            recorder.send_signal(signal.SIGCONT)
        later = time.monotonic_ns() - since - slept
        report = self.report(recorder.path, "symbols")
        # Real waits for a CPU lie within the one that was put back.
        self.assert_between(0.99 * slept, report.one(symbol="[waiting for a CPU]")["self"],
                            slept + 2 * later)
        self.assertEqual(report.meta["lost"], 0)
