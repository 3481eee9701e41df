"""Kernels that preempt their own code, and so our BPF programs too."""
import re
from pathlib import Path

from harness.case import on_kernels

from .probing import PROBED, ProbeCase, total
from .tracing import SYSCALLS, TracingCase, calls_by_path, in_own_mounts

READV = "__x64_sys_readv"
SKIPPED_BIRTH = "a process ran before it was known to be watched, so calls may be missing"
SCHEDULER = ("rcu_note_context_switch finish_task_switch* update_curr* put_prev_* set_next_* "
             "update_rq_clock preempt_schedule_irq *irqentry_exit_cond_resched")
# To leave these out makes hooking quick. Left are the scheduler, locks, vfs_* and shmem_*.
THE_REST = "[!_fiprsuv]* _[!_r]* __[!h]* f[!i]* i[!r]* p[!iru]* r[!ac]* s[!ch]* u[!p]* v[!f]*"


@on_kernels("7")
class Preemption(ProbeCase, TracingCase):
    def setUp(self):
        super().setUp()
        debugfs = in_own_mounts("mount -t debugfs none /sys/kernel/debug")
        control = "/sys/kernel/debug/sched/preempt"
        models = self.run_program(*debugfs, "cat", control, status=None).stdout
        if "full" not in models:
            self.skipTest("this kernel does not preempt its own code")
        choose = (*debugfs, "sh", "-c", f"echo $0 >{control}")
        self.addCleanup(self.run_program, *choose, re.search(r"\((\w+)\)", models)[1])
        self.run_program(*choose, "full")

    def graph_beside(self, rival, order, *options):
        """Gives the graph, and how long the kernel says that the worker has waited for its CPU."""
        def waited():
            return int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[1])

        worker = self.worker()
        worker.do("move 1 0")
        functop = self.start_recording(*options, "-p", worker.pid)
        rival, before = self.start("taskset", "-c", 0, *rival), waited()
        worker.do(order)
        after = waited()
        rival.kill()
        return self.finish(functop), after - before

    def test_its_row_has_the_time_that_the_thread_waited(self):
        arguments = (("sh", "-c", "while :; do :; done"), "zeros 1 100000000", "--graph",
                     f"{READV} __x64_sys_munmap", "--filter", f"{SCHEDULER} try_to_wake_up")
        graph, waited = self.graph_beside(*arguments)
        # A page fault may wake a thread of the kernel's, which calls some of the same functions.
        self.assertEqual({path for path in calls_by_path(graph)
                          if path.startswith(READV) and "try_to_wake_up" not in path},
                         {READV, f"{READV} [preempted]"})
        preempted = sum(row["total_ns"] for row in graph.rows if row["path"][-1] == "[preempted]")
        self.assert_between(0.85, preempted / waited, 1.15)

        graph, waited = self.graph_beside(*arguments, "--no-sleep-time")
        self.assert_between(1, graph.one(path=[READV, "[preempted]"])["total_ns"], waited / 4)

    def test_a_narrowed_graph_has_none_of_the_schedulers_functions(self):
        graph, _ = self.graph_beside(("chrt", "--fifo", 1, SYSCALLS, "sleep 1000000 2"),
                                     "mkdir 600", "--graph", "vfs_mkdir", "--notrace", THE_REST)
        root, dropped = graph.one(path=["vfs_mkdir"]), graph.meta["dropped_calls"]
        # Under so many interrupts the kernel now and then leaves out the exit of one.
        self.assertEqual((root["calls"] + dropped, graph.meta["lost"]), (600, 0))
        self.assertLess(dropped, 12)

        # To sleep, or to wake a thread of the kernel's, it does call some of them.
        def calls_of(names):
            return sum(calls for path, calls in calls_by_path(graph).items()
                       if re.search(f"({names})[^ ]*$", path)
                       and not re.search(r"\bschedule\b|wake", path))

        # A thread that is preempted on its way to the scheduler still goes there, unasked.
        self.assertLess(20 * calls_of("context_switch|task_switch|irqentry|preempt_sch|rearm"),
                        calls_of(r"\[preempted"), calls_by_path(graph))
        self.assertEqual(sum(row["self_ns"] for row in graph.rows), root["total_ns"])

    def test_threads_that_take_turns_inside_a_probe_keep_their_calls_apart(self):
        program = self.copy(PROBED)
        path = self.record("-F", 0, "--budget", 0, "--probe", f"{program}:z time sum=n wide", "--",
                           "taskset", "-c", 0, "sh", "-c", "$0 threads & $0 threads; wait", program)
        rows = self.report(path, "probes").rows
        by_caller = {name: [row for row in rows if row["stack"][-2] == name] for name in "xy"}
        self.assertEqual({name: [total(each, field) for field in ("calls", "sum", "unfinished")]
                          for name, each in by_caller.items()},
                         {"x": [2400, 2400, 0], "y": [5600, -11200, 0]})
        self.assertEqual(total(rows), 8000)
        # When both start a thread at once, the kernel may skip the hook that follows births.
        self.assertLessEqual({row["note"] for row in rows if row["partial"]}, {SKIPPED_BIRTH})
