"""Ctrl-Z detaches every BPF program before functop stops, and the gap is marked afterwards."""
import contextlib
import signal
import time
from pathlib import Path

from harness.terminal import state_of
from harness.waiting import wait_until

from .amounts import WAITS
from .emulated import GuestCase
from .probing import ProbeCase, total
from .tracing import SYSCALLS, Worker

PAGE = 4096
# These stay, so that a child that is born in the gap is known afterwards.
FOLLOWING_THE_SCOPE = ("task_newtask", "task_rename", "sched_process_exit", "sched_process_free")


def attachments(pid):
    """How many links tie its programs to a probe, a tracepoint or the scheduler."""
    count = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text = info.read_text()
            count += "link_type:" in text and not any(name in text for name in FOLLOWING_THE_SCOPE)
    return count


class SuspendHooks(ProbeCase, GuestCase):
    def worker(self):
        return Worker(self.start(self.copy(SYSCALLS), stdin=-1, stdout=-1))

    @contextlib.contextmanager
    def suspended(self, functop):
        attached = attachments(functop.pid)
        self.assertGreater(attached, 0)
        functop.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(functop.pid) == "T", "functop to stop")
        self.assertEqual(attachments(functop.pid), 0)
        yield
        functop.send_signal(signal.SIGCONT)
        wait_until(lambda: attachments(functop.pid) == attached, "the programs to be attached")

    def test_probes_a_user_graph_and_a_tracepoint_skip_the_gap_and_go_on(self):
        worker = self.worker()

        def call(times):
            worker.do(f"mkdir {times}")
            worker.do(f"sleep {times} 0")

        with self.recording("-p", worker.pid, "--budget", 0, "--probe", "make_folder", "--probe",
                            "kernel:vfs_mkdir", "--graph", "syscalls:sleep_for", "-e",
                            "syscalls:sys_enter_rmdir") as functop:
            call(10)
            with self.suspended(functop):
                call(100)

            def counts():
                return [*(row["calls"] for row in self.rows_so_far(functop, "probes")),
                        *(row["calls"] for row in self.rows_so_far(functop, "graph")[:1]),
                        total(self.rows_so_far(functop, "symbols"), "self")]

            # Only these few calls may or may not be counted.
            trials = []
            wait_until(lambda: trials.append(call(1)) or min(counts()) > 10, "counting to go on")
            call(50)
        found = counts()
        self.assertEqual(len(found), 4)
        for count in found:
            self.assert_between(10 + 1 + 50, count, 10 + len(trials) + 50, found)
        for view in ("probes", "graph"):
            self.assertEqual({row["partial"] for row in self.report(functop.path, view).rows},
                             {True})
        self.assertIn("sys_enter_rmdir was not counted while functop was suspended",
                      functop.errors())

    def test_a_wait_keeps_its_time_from_before_the_gap_and_goes_on(self):
        process = self.start_gated(WAITS, "none")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "--wall") as functop:
            def waited():
                return total(self.rows_so_far(functop, "symbols"), "self")

            before = wait_until(waited, "the wait to show")
            asked = time.monotonic()
            with self.suspended(functop):
                stopped = time.monotonic()
                # The length of the gap is what is measured.
                time.sleep(1)
                shortest_gap = time.monotonic() - stopped
            longest_gap = time.monotonic() - asked
            wait_until(lambda: waited() > before + (stopped - asked + 1.2) * 1e9,
                       "the wait to go on")
        meta = self.report(functop.path, "symbols").meta
        self.assert_between(shortest_gap, (meta["duration_ns"] - meta["samples"]) / 1e9,
                            longest_gap + 0.3)
        self.assertTrue(meta["partial"])
        self.assertIn("nothing was counted while functop was suspended", meta["warnings"])
        self.assertIn("wall was not counted while functop was suspended", functop.errors())

    def test_faults_are_counted_again_after_the_gap(self):
        worker = self.worker()
        with self.recording("-p", worker.pid, "-e", "page-faults") as functop:
            functop.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(functop.pid) == "T", "functop to stop")
            worker.do(f"zeros 1 {200 * PAGE}")
            functop.send_signal(signal.SIGCONT)
            wait_until(lambda: worker.do("child 1") and self.rows_so_far(functop, "symbols"),
                       "counting to go on")
            # More than before, so that malloc maps it afresh.
            worker.do(f"zeros 1 {300 * PAGE}")
        self.assertEqual(self.report(functop.path, "symbols").one(symbol="readv")["total"], 300)
