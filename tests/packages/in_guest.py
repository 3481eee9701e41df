"""What test_packages.py runs in its guest, which cannot see the source."""
import re
from pathlib import Path

from harness.case import Case
from harness.workload import Workload

PROBED = Workload("probed.c", "-O2", "-g")


class Installed(Case):
    def test_a_probe_and_every_other_bpf_program(self):
        self.binary = "/usr/bin/functop"
        said = self.functop("doctor").stdout
        self.assertEqual(re.findall(r"\nNO +(\S+)", said), ["debuginfod"], said)
        path = self.record("-F", 0, "--budget", 0, "--probe", "z sum=n", "--", self.copy(PROBED),
                           "callers")
        self.assertEqual([(row["stack"][0], row["stack"][-2], row["calls"], row["sum"])
                          for row in self.report(path, "probes").rows],
                         [("_start", "y", 700, -1400), ("_start", "x", 300, 300)])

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
