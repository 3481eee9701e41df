"""function_graph on workloads whose calls are known."""
from harness.case import Case
from harness.workload import Workload

MKDIRS = Workload("mkdirs.c", "-O2")


class Graph(Case):
    def test_every_mkdir_is_counted(self):
        recording = self.record("-F", 0, "--graph", "vfs_mkdir", "--filter", "vfs_mkdir",
                                "--", MKDIRS, 500)
        self.assertEqual(self.report(recording, "graph").one(path=["vfs_mkdir"])["calls"], 500)
