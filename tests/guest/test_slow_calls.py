"""Slow calls on each kernel: the scheduler's hooks and the verifier differ between them."""
from guest.emulated import GuestCase, borrowing
from guest.slowness import ASLEEP, MILLISECOND, SLOW_CALLS, Reasons, SlowCase, longest_part
from harness.case import on_every_kernel, on_kernels


@on_every_kernel
@borrowing(Reasons, "a_convoy_names_the_stack_of_the_holder")
class EveryKernel(SlowCase, GuestCase):
    pass


@on_kernels("5.10")
@borrowing(Reasons, "a_call_that_is_slow_on_the_cpu_names_its_hot_callee")
class OldestKernel(SlowCase, GuestCase):
    pass


class KernelFunctions(SlowCase, GuestCase):
    @on_kernels("5.10", "6.12")
    def test_a_slow_call_of_the_kernel_shows_its_wait_and_the_timer(self):
        self.probe(["kernel:do_sys_poll slow=60ms"], SLOW_CALLS, "timer", 300)
        calls = self.report(self.path, "slow-calls").rows
        self.assertEqual(len(calls), 3)
        for call in calls:
            self.assert_adds_up(call)
            wait = longest_part(call, ASLEEP)
            self.assertGreater(wait["ns"], 150 * MILLISECOND)
            self.assertIn("back_off", wait["stack"])
            self.assertEqual(wait["waker"]["comm"], "[timer]")
