"""What test_packages.py runs in its guest, which cannot see the source."""
from pathlib import Path

from harness.case import Case
from harness.workload import Workload

PROBED = Workload("probed.c", "-O2", "-g")


class Installed(Case):
    def test_three_panes(self):
        programs = sorted(Path("/out").glob("*/usr/bin/functop"))
        self.assertEqual(len(programs), 3)
        for self.binary in programs:
            terminal = self.terminal("--graph", "vfs_mkdir", "--filter", "*mkdir", "--probe",
                                     "folders", "--cumulative", "--", PROBED, "folders", 100)
            for key, shown in (("1", r"% .*\[kernel\] +[a-z_]"), ("2", r"100 .*shmem_mkdir"),
                               ("3", r"1 .*main ← ")):
                terminal.wait_for("q quit")
                terminal.press(key)
                terminal.wait_for(shown)
            terminal.press("q")
            self.assertEqual(terminal.exit_status(), 0)
