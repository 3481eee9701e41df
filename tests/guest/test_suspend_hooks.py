"""Ctrl-Z detaches every BPF program before functop stops, and the gap is marked afterwards."""
import contextlib
import signal
from pathlib import Path

from harness.terminal import state_of
from harness.waiting import wait_until

from .emulated import GuestCase
from .probing import ProbeCase, total
from .tracing import SYSCALLS, Worker
from .weighing import WAITS


def attachments(pid):
    """How many links tie its programs to a probe, a tracepoint or the scheduler."""
    count = 0
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "link_type:" in info.read_text()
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
        with self.recording("-p", worker.pid, "--budget", 0, "--probe", "make_folder", "--probe",
                            "kernel:vfs_mkdir", "--graph", "syscalls:sleep_for", "-e",
                            "syscalls:sys_enter_rmdir") as functop:
            worker.do("mkdir 10")
            worker.do("sleep 1 0")
            with self.suspended(functop):
                worker.do("mkdir 1000")
                worker.do("sleep 1000 0")

            def all_go_on():
                worker.do("mkdir 1")
                worker.do("sleep 1 0")
                probes = self.rows_so_far(functop, "probes")
                return (len(probes) == 2 and all(row["calls"] > 10 for row in probes)
                        and total(self.rows_so_far(functop, "symbols"), "self") > 10
                        and self.rows_so_far(functop, "graph")[0]["calls"] > 1)

            wait_until(all_go_on, "counting to go on")
        for view in ("probes", "graph"):
            self.assertEqual({(row["calls"] < 1000, row["partial"])
                              for row in self.report(functop.path, view).rows}, {(True, True)})
        self.assertLess(self.report(functop.path, "symbols").meta["samples"], 1000)
        self.assertIn("sys_enter_rmdir was not counted while functop was suspended",
                      functop.errors())

    def test_a_wait_keeps_its_time_from_before_the_gap_and_goes_on(self):
        process = self.start_gated(WAITS, "none")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "--wall") as functop:
            def waited():
                return total(self.rows_so_far(functop, "symbols"), "self")

            before = wait_until(waited, "the wait to show")
            with self.suspended(functop):
                pass
            wait_until(lambda: waited() > before + 2e9, "the wait to go on")
        meta = self.report(functop.path, "symbols").meta
        self.assertLess(meta["samples"], meta["duration_ns"])
        self.assertTrue(meta["partial"])
        self.assertIn("nothing was counted while functop was suspended", meta["warnings"])
        self.assertIn("wall was not counted while functop was suspended", functop.errors())

    def test_faults_are_counted_again_after_the_gap(self):
        worker = self.worker()
        with self.recording("-p", worker.pid, "-e", "page-faults") as functop:
            functop.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(functop.pid) == "T", "functop to stop")
            worker.do("zeros 1 40000000")
            functop.send_signal(signal.SIGCONT)
            wait_until(lambda: worker.do("child 1") and self.rows_so_far(functop, "symbols"),
                       "counting to go on")
        self.assertEqual(self.report(functop.path, "symbols").where(symbol="read_zero"), [])
