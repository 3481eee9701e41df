"""prepare SERIES MODULES: fetches a guest's kernel, and compiles what its tests declare."""
import contextlib
import importlib
import signal
import sys

from . import qemu, workload

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    series, *modules = sys.argv[1:]
    if series in qemu.ARM64_SERIES:
        workload.compile_for_arm64()
    # The job that boots it meets the same obstacle, and reports it.
    with contextlib.suppress(qemu.Unavailable):
        qemu.Kernel(series)
        for module in modules:
            importlib.import_module(module)
        workload.build_declared(modules[0].partition(".")[0] + ".")
