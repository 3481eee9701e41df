"""Go's stacks go on where its runtime has changed stacks."""
import re

from guest.probing import ProbeCase, total
from harness.case import without_sanitizers
from harness.sampled import TRUNCATED, SampledCase, describe
from harness.waiting import patience, wait_until
from harness.workload import Workload

SWITCHING = Workload("switching.go")
GOROUTINE = r"runtime\.goexit;runtime\.main;main\.main;"
# Between these two, Go's versions differ.
INTO_C = r"(main\._Cfunc_\w+;)+(runtime\.cgocall;)?runtime\.asmcgocall;"


def line_of(frames):
    return ";".join(frames).replace(".abi0", "")


class GoCase(SampledCase):
    def assert_all_match(self, stacks, function, pattern):
        """A few may be cut, as by the runtime's signals, but none may be wrong."""
        stacks = {frames: count for frames, count in stacks.items() if function in frames}
        others = {frames: count for frames, count in stacks.items()
                  if not re.match(pattern, line_of(frames))}
        self.assertLess(sum(others.values()), sum(stacks.values()) / 5, describe(stacks))
        self.assertLessEqual({frames[0] for frames in others}, {TRUNCATED}, describe(others))


class Samples(GoCase):
    def test_c_code_is_below_the_go_code_that_calls_it(self):
        self.assert_all_match(self.stacks_of(SWITCHING, "c", 150), "c_spin",
                              rf"{GOROUTINE}main\.inC;{INTO_C}(\w+c_spin;)?c_spin")

    def test_the_system_stack_is_below_its_goroutine(self):
        self.assert_all_match(self.stacks_of(SWITCHING, "system", 50), "runtime.traceback1",
                              rf"{GOROUTINE}main\.onSystemStack;(runtime\.Stack;)?"
                              r"runtime\.systemstack;runtime\.Stack\.func1;")

    @without_sanitizers
    def test_so_is_the_vdso(self):
        stacks = self.stacks_of(SWITCHING, "clock", 150)
        self.assert_mostly_through(stacks, "main.main", "main.inClock", percent=80)

    @without_sanitizers
    def test_the_scheduler_has_a_root_of_its_own(self):
        self.assert_all_match(self.stacks_of(SWITCHING, "scheduler", 100), "runtime.goschedImpl",
                              r"runtime\.(mcall|morestack);")

    @without_sanitizers
    def test_c_code_without_frame_pointers_is_not_passed_over(self):
        self.assert_all_match(self.stacks_of(SWITCHING, "callback", 50), "main.inGoAgain",
                              rf"({re.escape(TRUNCATED)};(calledBack;)?|.*c_call_back;calledBack;)"
                              "crosscall2;")


@without_sanitizers
class InTheKernel(GoCase, ProbeCase):
    def test_a_probe_goes_from_go_through_c_back_to_go(self):
        rows = self.probe(["main.inGoAgain"], SWITCHING, "callback", 20).rows
        self.assertEqual(total(rows), 20)
        self.assert_all_match({tuple(row["stack"]): row["calls"] for row in rows}, "main.inGoAgain",
                              rf"{GOROUTINE}main\.throughC;{INTO_C}(\w+;)?c_call_back;calledBack;"
                              r"crosscall2;runtime\.cgocallback;")

    def test_a_wait_in_c_is_below_the_go_code_that_calls_it(self):
        # Until a file's table is in the kernel, stacks are copied, and a copy ends at the switch.
        process = self.start(SWITCHING, "nap", 100 * patience())
        pattern = rf"{GOROUTINE}main\.napInC;{INTO_C}(\w+;)?c_nap;usleep;"
        with self.recording("-p", process.pid, "--off-cpu") as recorder:
            wait_until(lambda: any(re.match(pattern, line_of(frames))
                                   for frames in self.stacks_so_far(recorder)),
                       lambda: f"a whole stack among{describe(self.stacks_so_far(recorder))}")
