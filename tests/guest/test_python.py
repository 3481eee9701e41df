"""Python's frames on each kernel, and on a whole machine."""
from harness.case import on_every_kernel

from .emulated import GuestCase
from .scripts import EveryKernel, PythonCase


@on_every_kernel
class Kernels(GuestCase, PythonCase, EveryKernel):
    pass


class WholeSystem(GuestCase, PythonCase):
    def test_a_process_that_ran_before_and_its_brief_children(self):
        process = self.at_gate(*self.command("gate", "workers"))
        with self.recording() as recorder:
            self.finish(process)
        self.assert_only_below(self.stacks(recorder.path), "main", "workers", "worker", "burn")
