"""Waits whose wakers are known. The host runs these cases, and so does a guest."""
import collections

from harness.workload import Workload

WOKEN = Workload("woken.c", "-O2", "-pthread")
ROUNDS = 20


def wakers_of(report, function, *candidates):
    """{(who, the candidates in its stack): waits that it ended}"""
    wakers = collections.Counter()
    for row in report.rows:
        if function in row["stack"] and row["stack"][-1] == "[sleeping]":
            frames = (name for name in row["waker_stack"] if name in candidates)
            wakers[row["waker_comm"], *frames] += row["calls"]
    return wakers


class KnownWakers:
    def wakers(self, *arguments):
        self.path = self.record("--budget", 0, *arguments)
        return self.report(self.path, "wakers")

    def test_a_mutex_is_released_by_its_holder(self):
        report = self.wakers("--wall", "--", WOKEN, "mutex", ROUNDS)
        self.assertEqual(wakers_of(report, "lookup", "compactor", "compact"),
                         {("compactor", "compactor", "compact"): ROUNDS})

    def test_a_timer_is_not_blamed_on_the_thread_that_it_interrupted(self):
        report = self.wakers("--off-cpu", "--", WOKEN, "timer", ROUNDS)
        wakers = wakers_of(report, "nap", "hog")
        self.assertEqual(set(wakers), {("[timer]",)})
        # A thread that is held up on its way to sleep finds that the time is over.
        self.assert_between(ROUNDS // 2, wakers["[timer]", ], ROUNDS)

    def test_a_writer_outside_the_scope_is_named_with_its_stack(self):
        writer = self.start_gated(WOKEN, "converse", ROUNDS)
        reader = int(writer.stdout.readline())
        self.reach_gate(writer)
        with self.recording("-p", reader, "--off-cpu", "--budget", 0) as recorder:
            self.open_gate(writer)
            self.reach_gate(writer)
        report = self.report(recorder.path, "wakers")
        for kind in "pipe", "unix", "tcp":
            self.assertEqual(wakers_of(report, f"read_{kind}", "main", f"write_{kind}"),
                             {("writer", "main", f"write_{kind}"): ROUNDS})
        self.assertEqual({row["pid"] for row in self.report(recorder.path, "threads").rows},
                         {reader})
