"""Blocks that are known to be held. The host runs these cases, and so does a guest."""
from harness.workload import Workload

LEAKY = Workload("leaky.c", "-O2", "-pthread")

# Blocks and bytes. The other sites of `leaky every-way` keep nothing.
KEPT = {"grown": (10, 2000000), "shrunk": (10, 300), "regrown": (10, 95000),
        "outlasts_failure": (20, 14000), "from_nothing": (10, 1100), "as_array": (10, 1200),
        "zeroed": (10, 1300), "by_posix_memalign": (10, 1400), "by_aligned_alloc": (10, 1920),
        "by_memalign": (10, 1500), "by_valloc": (10, 1600), "strdup": (10, 170),
        "in_ended_thread": (10, 1700)}


def held_by(report):
    return {row["symbol"]: (row["calls"], row["self"]) for row in report.rows if row["self"]}


class KnownLeaks:
    def assert_every_way_is_followed(self, process):
        self.reach_gate(process)
        report = self.report(self.record_rest(process, "--leaks", "--budget", 0), "symbols")
        # The C library keeps a few blocks of its own for a thread.
        own = sum(row["total"] for row in report.where(symbol="pthread_create"))
        self.assertEqual({name: held for name, held in held_by(report).items() if name in KEPT},
                         KEPT)
        self.assertEqual(report.meta["samples"] - own, sum(size for _, size in KEPT.values()),
                         held_by(report))
        self.assertEqual(report.meta["warnings"], [])

    def test_every_way_to_get_and_free_a_block_is_followed(self):
        self.assert_every_way_is_followed(self.start_gated(LEAKY, "every-way"))
