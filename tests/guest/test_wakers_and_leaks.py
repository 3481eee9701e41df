"""Wakers and held blocks on the oldest kernel, whose programs are built another way."""
from guest.amounts import AmountsCase
from guest.emulated import GuestCase, borrowing
from guest.holding import LEAKY, KnownLeaks
from guest.waking import KnownWakers
from harness.case import on_kernels
from harness.workload import Workload

# The guest's own libraries are on 9p, where no uprobe can go.
STATIC_LEAKY = Workload(LEAKY.source.name, *LEAKY.flags, "-static")


@on_kernels("5.10")
@borrowing(KnownWakers, "a_timer_is_not_blamed_on_the_thread_that_it_interrupted",
           "a_writer_outside_the_scope_is_named_with_its_stack")
class OldestKernel(AmountsCase, GuestCase):
    wakers = KnownWakers.wakers

    def test_every_way_to_get_and_free_a_block_is_followed(self):
        KnownLeaks.assert_every_way_is_followed(self, self.start_gated(STATIC_LEAKY, "every-way"))
