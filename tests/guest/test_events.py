"""Waits and tracepoints, whose programs run for every process, and the rest on each kernel."""
import signal

from guest.amounts import ALLOCATES, WAITS, AmountsCase, KnownAmounts
from guest.emulated import TICK_HZ, TICKING, GuestCase, borrowing
from guest.tracing import in_own_mounts
from harness.case import AS_NOBODY, on_every_kernel, on_kernels, quick
from harness.terminal import state_of
from harness.waiting import wait_until
from harness.workload import Workload

TICKING_WAITS = Workload("waits.c", *TICKING, "-pthread")
SLEEPING, FOR_CPU = "[sleeping]", "[waiting for a CPU]"


def time_in(stacks, function, *endings):
    return sum(time for stack, time in stacks.items()
               if function in stack and (not endings or stack[-1] in endings))


@on_every_kernel
@borrowing(KnownAmounts, "each_allocation_is_counted_once")
class KernelsVerifier(AmountsCase, GuestCase):
    pass


@borrowing(KnownAmounts, "touched_pages_are_counted_exactly")
class Amounts(AmountsCase, GuestCase):
    def test_allocations_of_the_whole_system_are_counted(self):
        # The guest's own libraries are on 9p, where no uprobe can go.
        library = self.copy("/usr/lib/x86_64-linux-gnu/libc.so.6")
        process = self.start("env", f"LD_PRELOAD={library}", "GATE=1", "LINGER=1", ALLOCATES,
                             stdin=-1, stdout=-1)
        self.reach_gate(process)
        with self.recording("--alloc", "--budget", 0) as recorder:
            # Its mappings are read at its first hit, so it must outlive that.
            self.open_gate(process)
            self.reach_gate(process)
        self.assertEqual(self.report(recorder.path, "symbols").one(symbol="small_site")["calls"],
                         3000)


class Waits(AmountsCase, GuestCase):
    def measure(self, job, *options, program=WAITS):
        """Gives the stacks, and what the workload says each function waited and took."""
        self.path = self.new_path()
        lines = self.functop("record", "-o", self.path, *options, "--", program, job).stdout
        rows = [line.split() for line in lines.splitlines()]
        return self.folded(self.path), {name: (int(waited), int(took))
                                        for name, waited, took in rows}

    def assert_shares(self, stacks, told):
        """Within 2 points. On a quiet machine the two bounds are the same; on a busy one the
        workload cannot tell a wait from the host holding its CPU back."""
        two_points = 0.02 * sum(took for _, took in told.values())
        for name, (waited, took) in told.items():
            self.assert_between(waited - two_points, time_in(stacks, name, SLEEPING, FOR_CPU),
                                took + two_points, name)

    def test_time_that_a_hypervisor_takes_is_told_of(self):
        def said(steal):
            stat = self.new_path()
            stat.write_text("cpu  1000 0 1000 1000 0 0 0 1000 0 0\n")
            later = f"cpu  1200 0 1100 9000 0 0 0 {1000 + steal} 0 0"
            return self.functop("record", "-o", self.new_path(), "--wall", "-F", 1, "--",
                                "sh", "-c", f"echo '{later}' > {stat}",
                                prefix=in_own_mounts(f"mount --bind {stat} /proc/stat")).stderr

        self.assertIn("the hypervisor has held back 25.0% of", said(100))
        self.assertNotIn("hypervisor", said(12))

    @on_every_kernel
    @quick
    def test_two_sleeps_have_their_shares(self):
        stacks, told = self.measure("sleeps", "--off-cpu")
        self.assert_shares(stacks, told)
        self.assert_between(0.98 * 4 * 150e6, time_in(stacks, "long_sleep", SLEEPING),
                            told["long_sleep"][1])
        longest = max(stacks, key=stacks.get)
        self.assertEqual((longest[1], longest[-2:]), ("_start", ("__schedule_[k]", SLEEPING)))
        self.assertLessEqual({"main", "long_sleep", "do_nanosleep_[k]"}, set(longest))
        report = self.report(self.path, "symbols")
        # Only a preemption can come where there is no stack to be had, as in the middle of exec.
        self.assertEqual([report.meta[key] for key in ("unit", "truncated", "lost")],
                         ["ns", time_in(stacks, "[truncated]", FOR_CPU), 0])
        self.assertGreaterEqual(report.one(symbol="long_sleep")["calls"], 4)
        self.assertEqual(sum(row["self"] for row in self.report(self.path, "images").rows),
                         report.meta["samples"])

    def test_a_contended_mutex_is_charged_to_the_thread_that_waits(self):
        stacks, told = self.measure("mutex", "--off-cpu")
        self.assert_shares(stacks, told)
        longest = max((stack for stack in stacks if "take_lock" in stack), key=stacks.get)
        self.assertEqual((longest[0], longest[-1]), ("contender", SLEEPING))
        self.assertIn("futex_wait_[k]", longest)

    @on_every_kernel
    @quick
    def test_wall_time_has_running_and_waiting(self):
        stacks, told = self.measure("mixed", "--wall", "-F", TICK_HZ, program=TICKING_WAITS)
        self.assert_shares(stacks, told)
        running = time_in(stacks, "compute") - time_in(stacks, "compute", FOR_CPU)
        self.assert_between(0.8, running / (4 * 400e6), 1.1)
        self.assertEqual(time_in(stacks, "compute", SLEEPING), 0)

    def test_rivals_for_one_cpu_wait_for_it(self):
        stacks, told = self.measure("rivals", "--off-cpu")
        waited, _ = told["rival"]
        self.assertAlmostEqual(time_in(stacks, "rival", FOR_CPU) / waited, 1, delta=0.1)
        self.assertEqual(time_in(stacks, "rival", SLEEPING), 0)

    def test_a_disk_wait_is_told_from_a_sleep(self):
        self.run_program("busybox", "insmod", "/modules/loop.ko", "max_loop=1")
        self.addCleanup(self.run_program, "busybox", "rmmod", "loop", status=None)
        disk = self.new_path()
        disk.write_bytes(bytes(1 << 20))
        self.run_program("busybox", "losetup", "/dev/loop0", disk)
        self.addCleanup(self.run_program, "busybox", "losetup", "-d", "/dev/loop0")
        report = self.symbols("--off-cpu", "--", WAITS, "disk", "/dev/loop0")
        stacks = self.folded(self.path)
        self.assertGreater(time_in(stacks, "read_disk", "[disk wait]"), 0)
        self.assertEqual(time_in(stacks, "read_disk", SLEEPING), 0)
        # A read that is done before the reader has left its CPU is no wait.
        self.assert_between(180, report.one(symbol="[disk wait]")["calls"], 205)

    @on_every_kernel
    def test_a_thread_that_never_wakes_is_shown_with_its_whole_stack(self):
        blocked, stopped = self.start_gated(WAITS), self.start_gated(WAITS)
        for process in (blocked, stopped):
            self.reach_gate(process)
        stopped.send_signal(signal.SIGSTOP)
        for process, state in ((blocked, "S"), (stopped, "T")):
            self.wait_for_state(process, state)
        report = self.symbols("--off-cpu", "-p", f"{blocked.pid},{stopped.pid}", "--duration", 1)
        for name in (SLEEPING, "[stopped]"):
            self.assertAlmostEqual(report.one(symbol=name)["self"] / report.meta["duration_ns"], 1,
                                   delta=0.1)
        self.assertEqual({(stack[1], "stuck" in stack) for stack in self.folded(self.path)},
                         {("_start", True)})

    def wait_for_state(self, process, state):
        wait_until(lambda: state_of(process.pid) == state, f"state {state}")

    def test_the_whole_system_has_its_sleepers(self):
        process = self.start_gated(WAITS)
        self.reach_gate(process)
        self.wait_for_state(process, "S")
        duration = self.symbols("--off-cpu", "--duration", 1).meta["duration_ns"]
        stacks = self.folded(self.path)
        for sleeper in ("stuck", "kthreadd"):
            self.assertAlmostEqual(time_in(stacks, sleeper, SLEEPING) / duration, 1, delta=0.1)

    def test_an_ordinary_user_is_told_what_it_takes(self):
        result = self.run_program(*AS_NOBODY, self.copy(self.binary), "-b", "--off-cpu", "--",
                                  "true", status=1)
        self.assertRegex(result.stderr, r"\Afunctop: .*root.*\n\Z")


def breaks_in(report):
    return [report.one(symbol=name)["total"] for name in ("few_breaks", "many_breaks")]


class Tracepoints(AmountsCase, GuestCase):
    @on_every_kernel
    @quick
    def test_every_brk_is_counted_and_a_stranger_is_left_out(self):
        chosen, stranger = (self.start_gated(WAITS, "breaks") for _ in range(2))
        for process in (chosen, stranger):
            self.reach_gate(process)
        with self.recording("-p", chosen.pid, "-e", "syscalls:sys_enter_brk") as recorder:
            self.finish(stranger)
            self.finish(chosen)
        self.assertEqual(breaks_in(self.report(recorder.path, "symbols")), [300, 700])

    def test_a_period_samples_them(self):
        few, many = breaks_in(self.symbols("-e", "syscalls:sys_enter_brk", "--period", 10, "--",
                                           WAITS, "breaks"))
        self.assertAlmostEqual(few, 30, delta=2)
        self.assertAlmostEqual(many, 70, delta=2)

    @on_kernels("6.1", "7")
    def test_the_scheduler_has_whole_stacks_without_the_tracing_frames(self):
        for event in ("sched:sched_switch", "context-switches"):
            stacks = self.folded(self.record("-e", event, "--", WAITS, "sleeps"))
            sleeps = {stack: count for stack, count in stacks.items()
                      if {"long_sleep", "do_nanosleep_[k]", "schedule_[k]"} <= set(stack)}
            # A sleep that is woken early goes back to sleep.
            self.assertGreaterEqual(sum(sleeps.values()), 4, stacks)
            # Some kernels start the stack in the caller of the function that has the event.
            self.assertLessEqual({(stack[1], stack[-1]) for stack in sleeps},
                                 {("_start", "__schedule_[k]"), ("_start", "schedule_[k]")})

    def test_a_wrong_name_gets_the_nearest(self):
        for name, status in (("syscalls:sys_enter_bkr", 1), ("sys_enter_brk", 2)):
            result = self.functop("-b", "-e", name, "--", "true", status=status)
            self.assertRegex(result.stderr, rf"'{name}'; did you mean syscalls:sys_enter_brk")


class Keys(AmountsCase, GuestCase):
    def test_one_key_goes_through_the_events(self):
        process = self.start(WAITS, "forever")
        terminal = self.terminal("-p", process.pid, "-F", 49, "-d", 0.5)
        terminal.wait_for("cpu-clock 49 Hz")
        terminal.answer("M", "Measure", "off-cpu")
        terminal.wait_for(r"off-cpu .* \d+ waits")
        terminal.wait_for(r"TIME +THREADS +WAITS")
        terminal.wait_for(r"[\d.]+ m?s .* short_sleep")
        terminal.answer("M", "Measure", "wall")
        terminal.wait_for("wall 49 Hz")
        terminal.wait_for(r"[\d.]+ m?s .* \[waiting for a timer\]")
        terminal.press("M", "C-u")
        terminal.type("syscalls:sys_enter_munm")
        terminal.press("Tab")
        terminal.wait_for("Measure.*: syscalls:sys_enter_munmap")
        terminal.press("Enter")
        terminal.wait_for(r"100\.0% .* touch_few")
        terminal.wait_for_no("waiting for")
