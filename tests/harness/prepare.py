"""prepare SERIES FOLDER: fetches a guest's kernel, and compiles what that folder's tests declare.

It runs in a fork of the runner, which has imported them."""
import contextlib
import sys

from . import qemu, workload

if __name__ == "__main__":
    series, folder = sys.argv[1:]
    if series in qemu.ARM64_SERIES:
        workload.compile_for_arm64()
    # The job that boots it meets the same obstacle, and reports it.
    with contextlib.suppress(qemu.Unavailable):
        qemu.Kernel(series)
        workload.build_declared((f"{folder}.", "harness."))
