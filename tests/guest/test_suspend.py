"""Ctrl-Z lets go of ftrace before functop stops, and the gap is marked afterwards."""
import os
import signal

from harness.case import quick
from harness.terminal import state_of
from harness.waiting import wait_until

from .tracing import ONLY_MKDIR, TracingCase, tracefs_state, wait_for_recording


class Suspend(TracingCase):
    def setUp(self):
        super().setUp()
        # Before tracing begins: the first use of a workload copies it, which takes a mkdir.
        self.caller = self.worker()

    def call_around(self, suspend, pid):
        """Makes 11 calls while tracing is on, and 100 while functop is stopped."""
        self.caller.do("mkdir 10")
        suspend()
        wait_until(lambda: state_of(pid) == "T", "functop to stop")
        self.assertEqual(tracefs_state(), self.found)
        self.caller.do("mkdir 100")
        os.kill(pid, signal.SIGCONT)
        wait_for_recording()
        self.caller.do("mkdir 1")

    def test_the_live_view(self):
        screen = self.terminal("-F", 0, "--budget", 0, *ONLY_MKDIR)
        screen.wait_for("graph: vfs_mkdir")
        self.call_around(lambda: screen.press("C-z"), screen.pid)
        screen.wait_for(r"interrupted, so counts are too low(?s:.*) >11 .* vfs_mkdir")
        screen.press("6")
        screen.wait_for("tracing was off for .*, while functop was suspended")

    @quick
    def test_a_recording(self):
        functop = self.start_recording(*ONLY_MKDIR)
        self.call_around(lambda: functop.send_signal(signal.SIGTSTP), functop.pid)
        graph = self.finish(functop)
        root = graph.one(path=["vfs_mkdir"])
        self.assertEqual((root["calls"], root["partial"], root["estimated"]), (11, True, False))
        self.assertTrue(graph.meta["interrupted"])
        self.assertIn("while functop was suspended", functop.said)
