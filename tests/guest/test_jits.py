"""The frames of Java and JavaScript on a whole machine."""
from harness.javas import SYSTEM_JAVA
from harness.sampled import count_through, describe
from harness.waiting import wait_until

from .emulated import GuestCase
from .ledgers import java_ledger, node_ledger, short

CASES = ("gate", *["many"] * 1000)


class WholeSystem(GuestCase):
    def assert_found(self, command, caller):
        def with_cuts():
            stacks = ((tuple(map(short, frames)), count)
                      for frames, count in self.stacks_so_far(recorder).items())
            return {frames: count for frames, count in stacks if "cuts" in frames}

        process = self.at_gate(*command)
        with self.recording() as recorder:
            self.open_gate(process)
            wait_until(lambda: sum(with_cuts().values()) > 50, "samples below cuts()")
        stacks = with_cuts()
        self.assertGreater(count_through(stacks, caller, "cuts"), 0.9 * sum(stacks.values()),
                           describe(stacks))

    def test_a_jvm_that_ran_before(self):
        self.assert_found(java_ledger(SYSTEM_JAVA, *CASES), "main")

    def test_a_node_that_ran_before(self):
        self.need_programs("node")
        self.assert_found(node_ledger("node", *CASES), "many")
