"""User trees on each kernel, and the way from one into the kernel's own graph."""
from guest.emulated import GuestCase, borrowing
from guest.user_trees import TREE, TreeCase, Trees
from harness.case import on_every_kernel


@on_every_kernel
@borrowing(Trees, "signal_handlers_and_forked_children_are_not_taken_for_callees",
           "under_a_threshold_only_slow_calls_count_with_all_their_callees")
class KernelsVerifier(TreeCase, GuestCase):
    pass


class UserTrees(TreeCase, GuestCase):
    def test_f_on_a_system_call_goes_on_into_the_kernel_for_that_process(self):
        process = self.start(self.copy(TREE), "requests", 10**9)
        terminal = self.terminal("-F", 0, "--budget", 0, "--graph", "tree:request", "--filter",
                                 "*mkdir*")
        terminal.wait_for(r"mkdir .*system call")
        terminal.press("2")
        terminal.answer("/", "Search", "mkdir")
        terminal.wait_for_selected("mkdir")
        terminal.wait_for("f into the kernel")
        terminal.press("f")
        terminal.wait_for("Go on into the kernel at: __x64_sys_mkdir")
        terminal.press("Enter")
        terminal.wait_for(rf"__x64_sys_mkdir \(.*pid {process.pid}, filtered\)")
        terminal.wait_for(r" request [\s\S]* __x64_sys_mkdir[\s\S]* do_mkdirat")
