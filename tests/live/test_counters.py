"""Sampling by hardware counters, on a machine that workloads/fake_pmu.c makes up."""
import collections
import os
import re
import subprocess
from pathlib import Path

from harness.case import AS_NOBODY, quick, without_sanitizers
from harness.sampled import FINELY, STEADY, TRUNCATED, SampledCase, count_through, describe
from harness.waiting import patience, wait_until
from harness.workload import Workload

FAKE_PMU = Workload("fake_pmu.c", "-O2", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-shared", "-fPIC",
                    name="fake_pmu.so")
LAYERS = Workload("layers.c", "-O2")
FIXED_LAYERS = Workload("layers.c", "-O2", "-no-pie")
OUTGROWN = Workload("outgrown.c", "-O2", "-fomit-frame-pointer")
WITH_POINTERS = Workload("outgrown.c", "-O2", "-fno-omit-frame-pointer")
FRAMES = Workload("frames.c", "-O2")
HALVES = Workload("halves.c", *STEADY)
LAYERS_STACK = ("main", "outer", "middle", "inner")
MAX_RATE = "proc/sys/kernel/perf_event_max_sample_rate"
GUESTS = "sys/module/kvm_intel/refcnt"
PART_OF_THE_TIME = "the counter ran only part of the time"

Opening = collections.namedtuple("Opening", "cpu rate precision stack_size has_chain")


@without_sanitizers
class FakeMachineCase(SampledCase):
    def setUp(self):
        super().setUp()
        self.root = self.new_path()
        self.root.mkdir()
        self.root.chmod(0o777)
        self.library = self.copy(FAKE_PMU)

    def machine(self, behaviour):
        return {"LD_PRELOAD": str(self.library), "FAKE_PMU": behaviour, "FAKE_ROOT": str(self.root)}

    def set_file(self, name, value):
        path, draft = self.root / name, self.root / "draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(f"{value}\n")
        draft.rename(path)

    def samplers(self):
        """The counters that have been opened to sample at a rate."""
        lines = (self.root / "opened").read_text().splitlines()
        openings = [Opening(*map(int, line.split())) for line in lines]
        return [opening for opening in openings if opening.rate > 1]

    def run_on(self, behaviour, *arguments, command=(LAYERS, 100), prefix=()):
        """Returns the recording, and what functop has said."""
        (self.root / "opened").unlink(missing_ok=True)
        path = self.root / f"{self.new_path().name}.functop"
        settings = [f"{name}={value}" for name, value in self.machine(behaviour).items()]
        result = self.functop("record", "-o", path, *arguments, "--", *command,
                              prefix=(*prefix, "env", *settings))
        return path, result.stderr

    def assert_sampled_by(self, event, recording):
        self.assertRegex(self.report(recording, "symbols").meta["source"], f"^{event} 999 Hz")
        self.assert_whole_through(self.stacks(recording), *LAYERS_STACK)


class Trial(FakeMachineCase):
    @quick
    def test_a_counter_that_works_is_the_default(self):
        recording, said = self.run_on("")
        self.assert_sampled_by("cycles", recording)
        self.assertNotIn("counter", said)

    def test_cpu_shares_by_cycles_are_marked_and_add_up_to_the_kernels_count(self):
        screen = self.terminal("open", self.run_on("")[0])
        screen.use("Processes")
        scope, own = screen.wait_for(r"CPU ([\d.]+)%[\s\S]*COMMAND\n +\d+ +~([\d.]+) ").groups()
        self.assertAlmostEqual(float(own), float(scope), delta=1)

    def test_no_pmu_needs_no_note(self):
        recording, said = self.run_on("absent")
        self.assert_sampled_by("cpu-clock", recording)
        self.assertNotIn("counter", said)

    def test_one_that_fails_gives_way_to_the_timer(self):
        for behaviour, seen in (("dead", "counts nothing"),
                                ("silent precision=3", "counts, but takes no samples"),
                                ("taken", "got no turn on the processor"),
                                ("share_in_trial=30", "has to take turns with other counters"),
                                ("no_interrupt", "cannot be sampled (Operation not supported)")):
            with self.subTest(behaviour):
                recording, said = self.run_on(behaviour, command=(LAYERS, 20))
                symbols = self.report(recording, "symbols")
                self.assertRegex(symbols.meta["source"], "^cpu-clock 999 Hz")
                self.assertTrue(symbols.where(symbol="inner"))
                self.assertIn(f"sampling by cpu-clock, since the cycles counter {seen}", said)

    def test_doctor_says_what_the_trial_has_shown(self):
        for behaviour, line in (("precision=2", "cycles, with precise addresses"),
                                ("apple", "cycles, but not in virtual machines that run here"),
                                ("dead", "cpu-clock, since the cycles counter counts nothing")):
            output = self.functop("doctor", env=self.machine(behaviour), status=None).stdout
            self.assertRegex(output, rf"\nok +sampling +{line}\n")

    def test_an_event_by_name_is_kept_but_doubted(self):
        _, said = self.run_on("dead", "-e", "instructions", command=["true"])
        self.assertIn("instructions may get no samples: the cycles counter counts nothing", said)

    def test_precision_is_the_highest_that_opens_and_works(self):
        for behaviour, precision in (("precision=3", 3), ("precision=2", 2), ("precision=0", 0),
                                     ("precision=3 works_up_to=1", 1)):
            with self.subTest(behaviour):
                self.run_on(behaviour, command=["true"])
                self.assertEqual({each.precision for each in self.samplers()}, {precision})

    def test_a_third_kind_of_core_has_its_own_pmu(self):
        cpus = os.sched_getaffinity(0)
        if len(cpus) < 2:
            self.skipTest("this needs two CPUs")
        behaviour, on_first = f"low_power_cpu={max(cpus)}", ("taskset", "-c", min(cpus))
        _, said = self.run_on(behaviour, command=["true"], prefix=on_first)
        self.assertIn(f"since the cycles counter does not open on CPU {max(cpus)}", said)

        self.set_file("sys/bus/event_source/devices/cpu_lowpower/cpus", max(cpus))
        self.set_file("sys/bus/event_source/devices/cpu_lowpower/type", 12)
        recording, _ = self.run_on(behaviour, command=("taskset", "-c", max(cpus), LAYERS, 100))
        self.assert_sampled_by("cycles", recording)


class Multiplexing(FakeMachineCase):
    def check(self, command, **options):
        for share, is_warned in ((100, False), (60, True)):
            recording, _ = self.run_on(f"share={share}", command=(command, 150), **options)
            warnings = self.report(recording, "symbols").meta["warnings"]
            self.assertEqual(PART_OF_THE_TIME in str(warnings), is_warned, (share, warnings))

    def test_taking_turns_is_a_warning(self):
        self.check(LAYERS)

    def test_so_it_is_with_counters_for_each_thread(self):
        self.need_root("becoming another user")
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("an ordinary user may not sample here")
        self.binary = self.copy(self.binary)
        self.check(self.copy(LAYERS), prefix=AS_NOBODY)


class Guests(FakeMachineCase):
    def test_time_in_a_guest_is_below_the_thread_that_runs_it(self):
        self.set_file(GUESTS, 1)
        recording, _ = self.run_on("alters guest precision=3")
        self.assert_whole_through(self.stacks(recording), *LAYERS_STACK, "[guest]")

    def test_precision_is_given_up_when_a_guest_starts(self):
        self.set_file(GUESTS, 0)
        process = self.start(LAYERS, 1000 * patience())
        with self.recording("-p", process.pid,
                            env=self.machine("alters guest precision=3")) as recorder:
            self.assertEqual({each.precision for each in self.samplers()}, {3})
            self.set_file(GUESTS, 1)
            wait_until(lambda: self.samplers()[-1].precision == 0, "a counter that is not precise")
            wait_until(lambda: count_through(self.stacks_so_far(recorder), "inner", "[guest]"),
                       "samples of the guest")
        self.assertIn("a virtual machine has started", recorder.errors())

    def test_a_pmu_that_must_leave_guests_out_is_used(self):
        self.assert_sampled_by("cycles", self.run_on("apple")[0])


class Skid(FakeMachineCase):
    def test_a_user_event_has_no_kernel_frames(self):
        recording, _ = self.run_on("alters late", "-e", "cycles:u")
        self.assert_mostly_below(self.report(recording, "symbols"), "self", symbol="inner")

    def test_unknown_registers_cut_a_stack_and_ask_for_no_larger_copy(self):
        # The environment fills the copy.
        recording, _ = self.run_on("alters unknown_registers",
                                   command=("env", f"PAD={'x' * 20000}", OUTGROWN, "rbx", 400))
        self.assert_mostly_through(self.stacks(recording), TRUNCATED, "from_rbx", "count_down")
        self.assertEqual({each.stack_size for each in self.samplers()}, {16384})

    def stacks_with(self, moment, function):
        self.need_programs("nm")
        symbols = self.run_program("nm", FIXED_LAYERS).stdout
        address = re.search(rf"(\w+) t {function}\n", symbols, re.IGNORECASE)[1]
        recording, _ = self.run_on(f"alters precision=2 {moment}=0x{address}",
                                   command=(FIXED_LAYERS, 100))
        return self.stacks(recording)

    def test_a_precise_ip_in_the_caller_takes_the_sample(self):
        stacks = self.stacks_with("precise_ip", "middle")
        self.assert_whole_through(stacks, "main", "outer", "middle")
        self.assertEqual(max(stacks, key=stacks.get)[-1], "middle", describe(stacks))

    def test_a_precise_ip_that_does_not_fit_the_stack_is_left_out(self):
        self.assert_whole_through(self.stacks_with("precise_ip", "main"), *LAYERS_STACK)

    def test_registers_that_are_all_precise_are_believed(self):
        self.assert_whole_through(self.stacks_with("interrupt_ip", "outer"), *LAYERS_STACK)


class Chains(FakeMachineCase):
    """The fake PMU shows what functop asks the kernel for."""

    def test_long_chains_are_asked_for_only_while_stacks_need_them(self):
        process = self.start(WITH_POINTERS, "later", 20, stdin=subprocess.PIPE)
        with self.recording("-p", process.pid, *FINELY, env=self.machine("")) as recorder:
            self.assertTrue(self.samplers()[0].has_chain)
            wait_until(lambda: not self.samplers()[-1].has_chain, "a sampler without chains")
            process.stdin.close()
            wait_until(lambda: count_through(self.stacks_so_far(recorder), "run_large", "middle"),
                       "a stack that needs its chain")


class FallingLimit(FakeMachineCase):
    def test_sampling_goes_on_more_slowly_with_true_shares(self):
        process = self.start_gated(HALVES, 600)
        self.reach_gate(process)
        self.set_file(MAX_RATE, 100000)
        with self.recording("-p", process.pid, "-F", 4999, env=self.machine("")) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
            self.set_file(MAX_RATE, 2000)
            wait_until(lambda: "in place of 4999" in recorder.errors(), "a note")
            self.finish(process)
        rate = self.samplers()[-1].rate
        self.assert_between(999, rate, 1899)
        self.assertIn(f"sampling at {rate} Hz in place of 4999, since "
                      "kernel.perf_event_max_sample_rate is now 2000", recorder.errors())
        symbols = self.report(recorder.path, "symbols")
        self.assertRegex(symbols.meta["source"], f"^cycles {rate} Hz")
        self.assertAlmostEqual(symbols.share("total", symbol="second_half"), 50, delta=7)

    def test_a_rate_that_would_be_throttled_is_lowered_from_the_start(self):
        self.set_file(MAX_RATE, 1000)
        _, said = self.run_on("", command=["true"])
        self.assert_between(499, self.samplers()[-1].rate, 899)
        self.assertIn(f"sampling at {self.samplers()[-1].rate} Hz in place of 999", said)

    def test_a_larger_copy_opens_before_the_fall_has_been_noticed(self):
        process = self.start_gated("sh", "-c", 'echo ready; read go; exec "$0" array "$1" 20000',
                                   FRAMES, 1000 * patience())
        self.reach_gate(process)
        with self.recording("-p", process.pid, env=self.machine("")) as recorder:
            self.set_file(MAX_RATE, 500)
            self.open_gate(process)
            wait_until(lambda: count_through(self.stacks_so_far(recorder), "main", "run_array"),
                       lambda: f"whole stacks: {recorder.errors()}")
        self.assertNotIn("stay truncated", recorder.errors())
