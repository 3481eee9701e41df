"""A live view that has seen more than it can keep."""
from guest.probing import ProbeCase
from harness.case import without_sanitizers
from harness.workload import Workload

THRONG = Workload("throng.c", "-O2", "-pthread")
ROUND = 3500


class Pruning(ProbeCase):
    @without_sanitizers
    def test_counts_and_stacks_outlast_the_folding_of_cold_processes(self):
        crowd = self.start_gated(self.copy(THRONG), "forks", ROUND, 100)
        self.reach_gate(crowd)
        terminal = self.terminal("-p", crowd.pid, "--budget", 0, "--probe", "toil")
        terminal.wait_for("probes: 1")
        terminal.press("6")
        for rounds in range(1, 5):
            self.open_gate(crowd)
            self.reach_gate(crowd)
            terminal.wait_for(rf" {rounds * ROUND:,} .*toil")
            if rounds == 3:
                left, = terminal.wait_for(r"and (\d+) threads of 10\d\d\d").groups()
                self.assertLess(int(left), 5000)

        path = self.new_path(".functop")
        terminal.answer("w", "Save as", str(path))
        terminal.wait_for("saved")
        calls = self.report(path, "probes").rows
        self.assertEqual(sum(row["calls"] for row in calls), 4 * ROUND)
        self.assertEqual({tuple(row["stack"][-2:]) for row in calls}, {("main", "toil")})
        self.assertEqual({"main" in stack for stack in self.folded(path) if "toil" in stack},
                         {True})
