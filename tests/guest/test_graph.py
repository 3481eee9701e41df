"""function_graph and the flat tracer, by option, on workloads whose calls are known."""
import collections
import contextlib
import os
import re
import signal
from pathlib import Path

from harness.case import on_every_kernel, on_kernels, quick
from harness.terminal import state_of
from harness.waiting import wait_until

from .emulated import with_live_lists
from .tracing import (MKDIR_FILTER, MOST_FUNCTIONS, ONLY_MKDIR, SYSCALLS, TRACEFS, TracingCase,
                      calls_by_path, guardians, in_own_mounts, listed, put_back, recording_buffer,
                      wait_for_unhooking, write)

MILLISECOND = 1_000_000
SLEEP, MIGRATE, READV = (f"__x64_sys_{name}"
                         for name in ("clock_nanosleep", "sched_setaffinity", "readv"))
MKDIR_CALLEES = ("--graph", "vfs_mkdir", "--filter", MKDIR_FILTER)
# They cost a flood of getppid much of its time, and record nothing.
IDLE_HOOKS = "*getppid *pid_nr* *rcu_read_*"
INTERRUPT_CODE = re.compile("irq_enter|irq_exit|sysvec|hrtimer_interrupt|do_softirq|^tick_irq")


def names_in(report):
    return {row["path"][-1] for row in report.rows}


class Counts(TracingCase):
    @with_live_lists
    def test_every_mkdir_is_counted(self):
        # Narrowing would leave callees out if the first mkdir took over a second to come.
        graph = self.report(self.trace("--graph", "vfs_mkdir", "--no-narrow",
                                       orders=["mkdir 200"]), "graph")
        root = self.assert_exact(graph, "vfs_mkdir", 200)
        self.assert_exact(graph, "vfs_mkdir shmem_mkdir", 200)
        self.assertFalse(graph.meta["estimated"])
        self.assertEqual(sum(row["self_ns"] for row in graph.rows), root["total_ns"])
        self.assertEqual(sum(bar["calls"] for bar in root["histogram"]), 200)
        self.assertLessEqual(root["p99_ns"], root["max_ns"])

    @on_every_kernel
    def test_the_tree_is_the_one_that_trace_cmd_sees(self):
        self.need_programs("trace-cmd")
        ours = calls_by_path(self.report(self.trace(*MKDIR_CALLEES, orders=["mkdir 100"]), "graph"))
        self.addCleanup(put_back, self.found)
        self.addCleanup(write, "trace", "")
        filters = [f"-l{pattern}" for pattern in ("vfs_mkdir", *MKDIR_FILTER.split())]
        # It mounts debugfs, and leaves that.
        trace_cmd = (*in_own_mounts("true"), "trace-cmd")
        self.run_program(*trace_cmd, "start", "-p", "function_graph", "-g", "vfs_mkdir", *filters)
        self.run_program(SYSCALLS, "move 1 0", "mkdir 100")
        theirs, path = collections.Counter(), []
        text = self.run_program(*trace_cmd, "show").stdout
        for indent, name in re.findall(r"\|  ( *)([\w.]+)\(\)", text):
            path[len(indent) // 2:] = [name]
            theirs[" ".join(path)] += 1
        self.assertGreater(len(theirs), 5)
        self.assertEqual(ours, dict(theirs))

    @quick
    @on_kernels("6.1", "7")
    def test_a_pid_brings_its_threads_and_children_and_nobody_else(self):
        chosen, other = self.worker(), self.worker()
        functop = self.start_recording("--graph", "all", "--filter", "vfs_mkdir shmem_rmdir",
                                       "-p", chosen.pid)
        other.begin("mkdir paced")
        for order in ("mkdir 100", "thread 20", "child 3"):
            chosen.do(order)
        self.assertGreater(other.stop(), 0)
        self.assertEqual(calls_by_path(self.finish(functop)),
                         {"vfs_mkdir": 123, "shmem_rmdir": 123})

    def test_a_process_that_joins_the_cgroup_later_is_traced(self):
        first, later = self.worker(), self.worker()
        group = Path("/sys/fs/cgroup/traced")
        group.mkdir()
        self.addCleanup(group.rmdir)
        for worker in (first, later):
            self.addCleanup(worker.exit)
        (group / "cgroup.procs").write_text(str(first.pid))
        functop = self.start_recording(*ONLY_MKDIR, "--cgroup", group)
        first.do("mkdir 1")
        later.do("mkdir 100")
        (group / "cgroup.procs").write_text(str(later.pid))
        pids = recording_buffer() / "set_ftrace_pid"
        wait_until(lambda: str(later.pid) in listed(pids), "the new member to be traced")
        later.do("mkdir 10")
        row = self.finish(functop).one(path=["vfs_mkdir"])
        self.assertEqual((row["calls"], row["partial"]), (11, True))

    def test_a_process_of_the_name_that_comes_and_goes_marks_the_counts(self):
        first = self.worker()
        functop = self.start_recording(*ONLY_MKDIR, "--comm", "syscalls")
        first.do("mkdir 5")
        self.run_program(SYSCALLS, "mkdir 1")
        graph = self.finish(functop)
        self.assertTrue(graph.one(path=["vfs_mkdir"])["partial"])
        self.assertIn("a new process ran before it could be traced", graph.meta["notes"][0])

    def test_a_call_that_is_deeper_than_the_kernel_follows_is_marked(self):
        for module in "tunnel4", "ip_tunnel", "ipip":
            self.run_program("/busybox", "insmod", f"/modules/{module}.ko")
            self.addCleanup(self.run_program, "/busybox", "rmmod", module)
        # Each tunnel sends through the one before it, which takes about ten levels of calls.
        for subnet in range(1, 8):
            self.run_program("/busybox", "sh", "-ec", f"""
                /busybox ip tunnel add t{subnet} mode ipip remote 10.0.{subnet - 1}.1
                /busybox ifconfig t{subnet} 10.0.{subnet}.2 netmask 255.255.255.0""")
        for subnet, is_cut in (2, False), (7, True):
            graph = self.report(self.trace("--graph", "udp_sendmsg", "--depth", 0, "--filter",
                                           "ip_* __ip_* *_xmit",
                                           orders=[f"send 3 {subnet}"]), "graph")
            self.assertEqual(graph.one(path=["udp_sendmsg"])["calls"], 3)
            self.assertEqual(max(len(row["path"]) for row in graph.rows) == 50, is_cut)
            self.assertEqual({row["partial"] for row in graph.rows}, {is_cut})
            self.assertEqual("deeper than the kernel" in " ".join(graph.meta["notes"]), is_cut)

    def test_a_name_covers_the_copies_that_the_compiler_made(self):
        graph = self.report(self.trace("--graph", "do_mkdirat", "--filter", "link_path_walk",
                                       orders=["mkdir 10"]), "graph")
        self.assertEqual([row["calls"] for row in graph.rows
                          if row["path"][-1].startswith("link_path_walk.part.")], [10])

    def test_a_glob_covers_them_too_as_a_root_or_a_filter(self):
        def stems(*options):
            graph = self.report(self.trace(*options, orders=["mkdir 10"]), "graph")
            return {re.sub(r"\.\S*", "", path): calls
                    for path, calls in calls_by_path(graph).items()}

        # Its only hook is in a copy. The program's start looks up paths too.
        root = stems("--graph", "do_mkdirat link_p*_walk", "--filter", "do_mkdirat")
        self.assertEqual(root["do_mkdirat link_path_walk"], 10)
        self.assertGreaterEqual(root["link_path_walk"], 10)
        self.assertEqual(stems("--graph", "do_mkdirat", "--filter", "link_p*_walk"),
                         {"do_mkdirat": 10, "do_mkdirat link_path_walk": 10})

    @on_kernels("6.1", "7")
    @quick
    def test_calls_that_sleep_or_migrate_stay_whole_and_apart(self):
        sleeper, mover = self.worker(), self.worker()
        functop = self.start_recording("--graph", SLEEP, "--graph", MIGRATE, "--filter",
                                       "hrtimer_nanosleep sched_setaffinity schedule",
                                       "-p", f"{sleeper.pid},{mover.pid}")
        sleeper.begin("sleep 20 15")
        mover.do("migrate 200")
        sleeper.result()
        sleeper.do("sleep 1 1100")
        graph = self.finish(functop)
        sleeps = self.assert_exact(graph, SLEEP, 21)
        self.assert_exact(graph, f"{SLEEP} hrtimer_nanosleep", 21)
        self.assert_exact(graph, f"{MIGRATE} sched_setaffinity", 200)
        self.assertGreaterEqual(sleeps["total_ns"], 1400 * MILLISECOND)
        self.assertEqual(sleeps["marker"], "$")
        self.assertEqual(sum(sleeps["markers"][marker] for marker in "*@$"), 21)

        slowest = self.report(functop.recording, "slowest").where(function=SLEEP)[0]
        self.assertEqual((slowest["duration_ns"], slowest["comm"], slowest["tid"],
                          slowest["partial"]), (sleeps["max_ns"], "syscalls", sleeper.pid, False))
        self.assertEqual([(step["depth"], step["function"]) for step in slowest["steps"]
                          if step["marker"] == "$"],
                         list(enumerate((SLEEP, "hrtimer_nanosleep", "schedule"))))

    def test_lost_events_drop_calls_and_say_so(self):
        worker = self.worker()
        functop = self.start_recording(*MKDIR_CALLEES, "-p", worker.pid)
        worker.do("move 1 0")
        write(recording_buffer() / "buffer_size_kb", 8)
        stopped = (*guardians(), functop.pid)
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        for thread in os.listdir(f"/proc/{functop.pid}/task"):
            wait_until(lambda: state_of(thread) == "T", "functop to stop")
        worker.do("mkdir 500")
        for pid in reversed(stopped):
            os.kill(pid, signal.SIGCONT)
        graph = self.finish(functop)
        calls = graph.one(path=["vfs_mkdir"])["calls"]
        # What fits in the buffer and the reader's page: two to four pages, at 64 to 80 bytes for
        # an entry with its exit.
        steps = sum(row["calls"] for row in graph.rows)
        self.assert_between(2 * 4096 / 80 - steps / calls, steps, 4 * 4096 / 64)
        self.assertGreater(graph.meta["lost"], 0)
        self.assertIn("LOST", functop.said)
        # Half of a call, or two joined, would make some callee's count differ.
        self.assertEqual({(row["calls"] % calls, row["partial"]) for row in graph.rows},
                         {(0, True)})

    @on_every_kernel
    @quick
    def test_the_flat_tracer_counts_by_caller(self):
        recording = self.trace("--functions", "--filter", "vfs_mkdir inc_nlink",
                               orders=["move 1 1", "mkdir 150"])
        self.assert_flat_counts(recording, 150)

    def assert_flat_counts(self, recording, calls):
        functions = self.report(recording, "functions")
        row = functions.one(function="vfs_mkdir")
        self.assertRegex(row["caller"], "^(do|filename)_mkdirat$")
        self.assertEqual(row["calls"], calls)
        self.assertEqual(functions.one(function="inc_nlink", caller="shmem_mkdir")["calls"], calls)
        events = self.report(recording, "events").where(function="vfs_mkdir")
        self.assertEqual(len(events), calls)
        self.assertEqual({(event["cpu"], event["caller"]) for event in events},
                         {(1, row["caller"])})
        self.assertEqual({event["comm"] for event in events}, {"syscalls"})
        times = [event["timestamp_ns"] for event in events]
        self.assertEqual(times, sorted(set(times)))

    @with_live_lists
    @on_kernels("6.1", "7")
    def test_text_is_read_when_addresses_are_hidden(self):
        self.set_sysctl("kernel/kptr_restrict", 2)
        # So many that a read is likely to end at the last entry of a CPU. They also pin the worker.
        recording = self.trace("--graph", f"vfs_mkdir {MIGRATE}", "--filter",
                               f"{MKDIR_FILTER} sched_setaffinity schedule",
                               orders=["migrate 1500", "mkdir 100"])
        graph = self.report(recording, "graph")
        self.assertIn("as text", graph.meta["source"])
        calls = calls_by_path(graph)
        self.assertEqual(calls["vfs_mkdir shmem_mkdir shmem_mknod"], 100)
        # The kernel's text can pair an entry with a later call's exit on the same CPU.
        self.assertEqual(calls.get(MIGRATE, 0) + graph.meta["dropped_calls"], 1500)
        self.assertEqual(calls.get(MIGRATE), calls.get(f"{MIGRATE} sched_setaffinity"))

    def test_text_is_read_when_the_formats_are_missing(self):
        options = ("options/record-tgid", "options/sym-offset", "options/func-no-repeats")
        with self.someone_else_sets({path: 1 for path in options if (TRACEFS / path).exists()}):
            recording = self.trace(
                "--functions", "--filter", "vfs_mkdir inc_nlink", orders=["move 1 1", "mkdir 50"],
                prefix=in_own_mounts(f"mount -t tmpfs none {TRACEFS}/events"))
        self.assertIn("as text", self.report(recording, "functions").meta["source"])
        self.assert_flat_counts(recording, 50)


class Options(TracingCase):
    @on_kernels("6.1", "7")
    def test_depth_exclusion_and_sleep_time(self):
        recording = self.trace("--graph", f"vfs_mkdir {SLEEP}", "--filter", MKDIR_FILTER,
                               "--depth", 2, "--notrace", "shmem_mkdir", "--no-sleep-time",
                               orders=["mkdir 10", "sleep 5 100"])
        graph = self.report(recording, "graph")
        self.assert_exact(graph, "vfs_mkdir shmem_mknod", 10)
        self.assertEqual(max(len(row["path"]) for row in graph.rows), 2)
        # The shortest, since the host can hold any one of them back.
        shortest = next(bar for bar in self.assert_exact(graph, SLEEP, 5)["histogram"]
                        if bar["calls"])
        self.assertLess(shortest["above_ns"], 5 * MILLISECOND)

    def test_threshold_and_cpus(self):
        recording = self.trace("--graph", SLEEP, "--filter", "hrtimer_nanosleep", "-C", 1,
                               "--threshold", "500ms",
                               orders=["move 1 0", "sleep 1 510", "move 1 1", "sleep 5 0",
                                       "sleep 2 510"])
        self.assertEqual(calls_by_path(self.report(recording, "graph")),
                         {SLEEP: 2, f"{SLEEP} hrtimer_nanosleep": 2})

    @on_kernels("6.1", "7")
    def test_interrupts_are_left_out_unless_asked_for(self):
        def graph(*options):
            return self.report(self.trace("--graph", READV, "--filter", hooked, *options,
                                          orders=["zeros 4 10000000"]), "graph")

        # The scheduler and a wake-up use timers too. The last three tell their calls apart.
        hooked = ("irq_* *sysvec* *hrtimer_* tick_* *softirq* idle_cpu "
                  "rcu_note_context_switch finish_task_switch* try_to_wake_up")
        self.assertEqual({path: calls for path, calls in calls_by_path(graph()).items()
                          if path != f"{READV} [preempted]" and "try_to_wake_up" not in path},
                         {READV: 4})
        with_interrupts = graph("--irqs")
        self.assert_exact(with_interrupts, READV, 4)
        self.assertLessEqual({"hrtimer_interrupt", "irq_exit_rcu"}, names_in(with_interrupts))


class Cost(TracingCase):
    def test_narrowing_misses_no_call_and_learns_a_late_slow_path(self):
        worker = self.worker()
        functop = self.start_recording("--graph", READV, "--notrace", MOST_FUNCTIONS,
                                       "-p", worker.pid)
        hooks = recording_buffer() / "set_ftrace_filter"

        def timer_is_hooked():
            return any(name.startswith("timerfd_read") for name in listed(hooks))

        worker.begin("zeros paced 1")
        wait_until(lambda: listed(hooks), "the hooks to be narrowed")
        calls = worker.stop()
        self.assertFalse(timer_is_hooked())
        worker.begin("timer paced 200")
        wait_until(timer_is_hooked, "the slow path to be learned")
        calls += worker.stop() + worker.do("timer 1 1100")

        graph = self.finish(functop)
        self.assert_exact(graph, READV, calls)
        self.assertTrue(graph.meta["narrowed"])
        self.assertEqual(list(filter(INTERRUPT_CODE.search, names_in(graph))), [])
        late = [row for row in graph.rows if "timerfd_read" in " ".join(row["path"])]
        self.assertEqual({row["partial"] for row in late}, {True})
        self.assertIn("schedule", [row["path"][-1] for row in late if row["marker"] == "$"])

    def test_an_idle_root_is_waited_for_on_a_quiet_machine(self):
        worker = self.worker()
        functop = self.start_recording("--graph", "vfs_mkdir", "--notrace", MOST_FUNCTIONS,
                                       "-p", worker.pid, budget=100)
        # Twice as long as the first burst lasts on a busy one.
        worker.do("sleep 1 2000")
        worker.do("mkdir 100")
        graph = self.finish(functop)
        self.assert_exact(graph, "vfs_mkdir", 100)
        self.assert_exact(graph, "vfs_mkdir shmem_mkdir", 100)

    def test_a_root_that_runs_before_its_callees_are_known_is_marked_and_then_learned(self):
        worker = self.worker()
        functop = self.start_recording("--graph", f"vfs_mkdir {READV}", "--notrace",
                                       MOST_FUNCTIONS, "-p", worker.pid)
        hooks = recording_buffer() / "set_ftrace_filter"
        worker.begin("zeros paced 1")
        wait_until(lambda: listed(hooks), "the hooks to be narrowed")
        reads = worker.stop()
        worker.begin("mkdir paced")
        wait_until(lambda: "shmem_mkdir" in listed(hooks), "the callees to be learned")
        calls = worker.stop()

        graph = self.finish(functop)
        self.assert_exact(graph, READV, reads)
        root, callee = graph.one(path=["vfs_mkdir"]), graph.one(path=["vfs_mkdir", "shmem_mkdir"])
        self.assertEqual((root["calls"], root["partial"], callee["partial"]), (calls, True, True))
        self.assertIn("vfs_mkdir ran before its callees were known", graph.meta["notes"][0])

    def estimate_over_truth(self):
        worker, spender = self.worker(), self.worker()
        os.sched_setscheduler(worker.pid, os.SCHED_FIFO, os.sched_param(1))
        worker.begin("move steady 0")
        spender.begin("mkdir flood")
        functop = self.start_recording(*MKDIR_CALLEES, "--graph", MIGRATE, "-p",
                                       f"{worker.pid},{spender.pid}", budget=25)
        # On one CPU, the worker makes up for any delay before functop can end a slice.
        for thread in os.listdir(f"/proc/{functop.pid}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), {0})
        wait_for_unhooking()
        wait_until(recording_buffer, "a second slice", interval=0.02)
        wait_for_unhooking()
        graph = self.finish(functop)
        root = graph.one(path=[MIGRATE])
        self.assertTrue(graph.meta["estimated"] and root["estimated"])
        self.assertIn("estimates", functop.said)
        calls = 200 * graph.meta["duration_ns"] / 1e9
        spender.stop()
        worker.stop()
        return root["calls"] / calls

    def test_over_budget_it_runs_in_slices_and_is_unhooked_between_them(self):
        # A slice is spoilt if the host runs something else just at either end.
        for _ in range(5):
            if abs((ratio := self.estimate_over_truth()) - 1) < 0.12:
                break
        self.assertAlmostEqual(ratio, 1, delta=0.12)

    @on_kernels("6.1", "7")
    def test_the_cost_includes_hooks_that_record_nothing(self):
        worker = self.worker()
        # The cost is sampled at this rate too, so a busy host takes as many samples from both.
        functop = self.start_recording("--graph", "vfs_mkdir", "--filter", IDLE_HOOKS, "-F", 97,
                                       "-p", worker.pid)
        worker.do("getppid 700000")
        graph = self.finish(functop)
        self.assertEqual(graph.rows, [])
        stacks = self.folded(functop.recording, "--view", "stacks")
        in_hooks = sum(samples for stack, samples in stacks.items()
                       if re.search("ftrace|function_graph", " ".join(stack))) / 97
        cost = graph.meta["tracing_cost"] * graph.meta["duration_ns"] / 1e9
        self.assert_between(0.7, cost / in_hooks, 1.5)
