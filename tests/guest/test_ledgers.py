"""The walks in BPF through Java and JavaScript, on the oldest kernel and the newest."""
from harness.case import on_kernels
from harness.qemu import SERIES

from .emulated import GuestCase
from .ledgers import EveryKernel, LedgerCase


@on_kernels("5.10", SERIES[-1])
class Kernels(GuestCase, LedgerCase, EveryKernel):
    # The C library is on 9p, which takes no uprobe.
    point = "kernel:do_sys_ftruncate"
