"""The base of the tests that fill the tables which functop keeps in the kernel."""
import contextlib
import os
import signal

from guest.kernel_maps import KernelMap
from guest.probing import ProbeCase
from harness.workload import Workload

OVERFLOWS = Workload("overflows.c", "-O2", "-g", "-pthread")
EXACTLY = ("-F", 0, "--budget", 0)


class OverflowCase(ProbeCase):
    def start_workload(self, *arguments):
        self.process = self.start_gated(self.copy(OVERFLOWS), *arguments)
        self.reach_gate(self.process)

    @contextlib.contextmanager
    def watching(self, workload, *options):
        self.start_workload(*workload)
        with self.recording("-p", self.process.pid, *options) as self.recorder:
            self.path = self.recorder.path
            yield

    def run_round(self):
        self.open_gate(self.process)
        self.reach_gate(self.process)

    def run_round_unread(self):
        """functop is stopped meanwhile, so it takes nothing out of its rings."""
        self.recorder.send_signal(signal.SIGSTOP)
        os.waitpid(self.recorder.pid, os.WUNTRACED)
        self.run_round()
        self.recorder.send_signal(signal.SIGCONT)

    def kernel_map(self, name):
        return KernelMap(self, self.recorder.pid, name)

    def assert_probe_is_marked(self, words):
        """Returns the rows."""
        rows = self.report(self.path, "probes").rows
        self.assertEqual({(row["partial"], words in row.get("note", "")) for row in rows},
                         {(True, True)}, rows)
        return rows

    def assert_graph_says(self, words, partial):
        report = self.report(self.path, "graph")
        self.assertIn(words, " ".join(report.meta["notes"]))
        self.assertEqual({row["partial"] for row in report.rows}, {partial})
        return report
