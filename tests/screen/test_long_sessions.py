"""A live view that has seen more than it can keep."""
from guest.probing import ProbeCase
from harness.case import without_sanitizers
from harness.workload import Workload

THRONG = Workload("throng.c", "-O2", "-pthread")
# Processes in each round. Only the first of them lives long enough to be sampled.
ROUND = 50
MOST_THREADS = 10000


class Pruning(ProbeCase):
    def run_rounds(self, count):
        for _ in range(count):
            self.open_gate(self.crowd)
            self.reach_gate(self.crowd)
        self.rounds += count
        self.screen.wait_for(rf" {self.rounds * ROUND:,} .*toil")

    @without_sanitizers
    def test_counts_and_stacks_outlast_the_folding_of_cold_processes(self):
        self.crowd, self.rounds = self.start_gated(self.copy(THRONG), "forks", ROUND, 5000, 1), 0
        self.reach_gate(self.crowd)
        self.screen = self.terminal("-p", self.crowd.pid, "--budget", 0, "--probe", "toil")
        self.screen.wait_for("probes: 1")
        self.screen.press("6")
        # A probe holds on to a process for a few refreshes, so the limit is reached slowly.
        self.run_rounds(MOST_THREADS // ROUND - 6)
        for _ in range(6):
            self.run_rounds(1)
        left, before = map(int, self.screen.wait_for(r"and (\d+) threads of (\d+)").groups())
        busy = self.rounds
        self.run_rounds(20)

        path = self.new_path(".functop")
        self.screen.answer("w", "Save as", str(path))
        self.screen.wait_for("saved")
        threads = self.report(path, "threads")
        self.assert_between(MOST_THREADS - 1, before, MOST_THREADS + 5)
        # Left are those that have a sample, and those of the last rounds.
        self.assert_between(busy, left, len(threads.rows) + 5 * ROUND)
        sampled = [row for row in threads.rows if row["pid"] != self.crowd.pid and row["self"] >= 3]
        # One that is preempted may miss the ticks of its CPU's timer.
        self.assert_between(0.95 * self.rounds - threads.meta["lost"], len(sampled),
                            self.rounds + 5)
        calls = self.report(path, "probes").rows
        self.assertEqual(sum(row["calls"] for row in calls), self.rounds * ROUND)
        self.assertEqual({tuple(row["stack"][-2:]) for row in calls}, {("main", "toil")})
        self.assertEqual({"main" in stack for stack in self.folded(path) if "toil" in stack},
                         {True})
