"""Where a test and its workload run, when that matters."""
import contextlib
import os


@contextlib.contextmanager
def on_own_cpu(pid):
    """Keeps that process on one CPU, and the caller on another if there is one."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(pid, {min(cpus)})
    os.sched_setaffinity(0, {max(cpus)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)
