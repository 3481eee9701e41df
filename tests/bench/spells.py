"""What a sampler adds to its target. The machine's speed drifts by more than that. So the sampler's
events are switched off and on every 30 ms or so, and each spell is set against its neighbours."""
import contextlib
import ctypes
import fcntl
import os
import statistics
import time
from pathlib import Path

from .programs import cpu_seconds

SYS_PIDFD_GETFD = 438
PERF_ENABLE, PERF_DISABLE = 0x2400, 0x2401


@contextlib.contextmanager
def perf_events_of(pid):
    """Copies of the process's descriptors."""
    process = os.pidfd_open(pid)
    events = [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(link.name), 0)
              for link in Path(f"/proc/{pid}/fd").iterdir() if "perf_event" in os.readlink(link)]
    try:
        yield events
    finally:
        for descriptor in process, *events:
            os.close(descriptor)


def costs_off_and_on(cost, seconds, sampler):
    """Pairs: the mean of two spells without the sampler, and the one with it between them."""
    def spell(switch):
        for event in events:
            fcntl.ioctl(event, switch)
        return cost()

    with sampler as recorder:
        # Until it has settled on its sampler.
        for _ in range(100):
            cost()
        with perf_events_of(recorder.pid) as events:
            spells, end = [spell(PERF_DISABLE)], time.monotonic() + seconds
            while time.monotonic() < end:
                spells += spell(PERF_ENABLE), spell(PERF_DISABLE)
    return [((before + after) / 2, on)
            for before, on, after in zip(spells[::2], spells[1::2], spells[2::2])]


def added_time(pid, work, seconds, sampler):
    """In percent."""
    def cost():
        began = cpu_seconds(pid)
        work()
        return cpu_seconds(pid) - began

    return statistics.median(100 * (on / off - 1)
                             for off, on in costs_off_and_on(cost, seconds, sampler))
