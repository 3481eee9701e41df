"""The walks in BPF through Java and JavaScript, as they are built for kernels before 6.1."""
from harness.case import on_kernels

from .emulated import GuestCase
from .ledgers import EveryKernel, LedgerCase


@on_kernels("5.10")
class OldKernel(GuestCase, LedgerCase, EveryKernel):
    # The C library is on 9p, which takes no uprobe.
    point = "kernel:do_sys_ftruncate"
