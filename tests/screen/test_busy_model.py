"""The screen answers while the thread that counts, and builds its rows, does not."""
import contextlib
import ctypes
import os
import re
from pathlib import Path

from harness.case import Case, quick
from harness.waiting import wait_until
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
ANY_THREAD = 0x40000000
SYS_POLL = "7"


def ptrace(request, tid):
    return not ctypes.CDLL(None).ptrace(request, tid, None, None)


class BusyModel(Case):
    def stop_in_poll(self, task):
        """Elsewhere it might hold a lock."""
        tid = int(task.name)
        if not ptrace(PTRACE_SEIZE, tid):
            self.skipTest("functop cannot be traced here; that needs root")
        ptrace(PTRACE_INTERRUPT, tid)
        os.waitpid(tid, ANY_THREAD)
        if (task / "syscall").read_text().split()[0] == SYS_POLL:
            return True
        ptrace(PTRACE_DETACH, tid)
        return False

    @contextlib.contextmanager
    def model_stopped(self, pid):
        task, = (task for task in Path(f"/proc/{pid}/task").iterdir()
                 if (task / "comm").read_text() == "model\n")
        wait_until(lambda: self.stop_in_poll(task), "the model thread to rest")
        try:
            yield
        finally:
            ptrace(PTRACE_DETACH, int(task.name))

    @quick
    def test_a_key_shows_its_pane_at_once_and_says_that_the_rows_are_to_come(self):
        self.need_sampling()
        terminal = self.terminal("--", SPLIT, 10**9)
        terminal.wait_for(r"split +burn")
        with self.model_stopped(terminal.pid):
            terminal.press("4")
            wait_until(lambda: re.search(r"\[4 \w+\] updating", terminal.frame()), terminal.frame)
            self.assertNotRegex(terminal.frame(), r"[Nn]o samples")
            terminal.press("?")
            wait_until(lambda: "The Flame pane" in terminal.frame(), terminal.frame)
            terminal.press("Escape")
        terminal.wait_for(r"\[4 \w+\][^\0]*\bmain\b")
