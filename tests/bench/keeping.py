"""What it costs to leave `record --keep` running, at the whole system's 99 Hz."""
import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import workload
from harness.keeping import MOODS, Moody, Recorder
from harness.waiting import wait_until

from . import guests
from .figures import Figure, columns
from .programs import cpu_seconds, functop, functop_report, peak_megabytes, require, running
from .sampling import redis

# None holds, but each is looked at.
CONDITIONS = ("--when=cpu>99999%", "--when=pressure:memory>99%")
KEPT_SECONDS = 60
PROCESSES = 100000
MOST_MEGABYTES = 60


@contextlib.contextmanager
def _recorder(seconds, *arguments):
    errors = Path("errors").resolve()
    with errors.open("w") as stderr, running(
            *functop("record", "-o", Path("trouble").resolve(), "--keep", seconds, "--after", 0,
                     "-F", 99, *CONDITIONS, *arguments), stderr=stderr) as process:
        yield Recorder(process, Path("trouble").resolve(), errors)


@contextlib.contextmanager
def _moody():
    with running(MOODS, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Moody(process)


def _held_megabytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def _pinned_megabytes(pid):
    """With its perf rings, which the kernel holds whole however little of them is resident."""
    rings = re.findall(r"(?m)^(\w+)-(\w+) .*\[perf_event]$", Path(f"/proc/{pid}/maps").read_text())
    return _held_megabytes(pid) + sum(int(end, 16) - int(start, 16) for start, end in rings) / 2**20


def _own_share(recorder, worker, seconds):
    """In percent of the worker's CPU time, once the first symbols have been read."""
    time.sleep(seconds / 6)
    spent, worked = cpu_seconds(recorder), cpu_seconds(worker)
    time.sleep(seconds)
    return 100 * (cpu_seconds(recorder) - spent) / (cpu_seconds(worker) - worked)


def server(options):
    """Beside perf's own recorder. That only waits while the kernel fills its rings, each of which
    needs 48 MB for a minute."""
    def run():
        with _recorder(KEPT_SECONDS, "-p", pid) as recorder, running(
                "perf", "record", "-q", "--overwrite", "--switch-output", "--call-graph", "dwarf",
                "-F", 99, "-m", "64M", "-p", pid) as perf:
            own = _own_share(recorder.pid, pid, options.seconds)
            memory = _pinned_megabytes(recorder.pid), _pinned_megabytes(perf.pid)
            recorder.ask()
            return own, *memory, peak_megabytes(recorder.pid)

    require("perf")
    with redis() as pid:
        own, ours, theirs, peak = columns(run() for _ in range(options.runs))
    yield Figure("own CPU for a busy core, %", own, limit=0.3)
    yield Figure("heap and rings while it waits, MB", ours, theirs)
    yield Figure("peak RSS once it has written a file, MB", peak, limit=MOST_MEGABYTES)


def churn(options):
    """A file is written for every 10,000 processes, and they leave no gap between them."""
    def run():
        held, files = [], []
        with _moody() as worker, _recorder(10, "--max-files", 99, "-p", worker.pid) as recorder:
            spent = cpu_seconds(recorder.pid)
            for _ in range(20):
                worker.do(f"swarm {PROCESSES // 10}")
                files.append(recorder.ask())
                held.append(_held_megabytes(recorder.pid))
            each = (cpu_seconds(recorder.pid) - spent) / (2 * PROCESSES)
            return (1e6 * each, peak_megabytes(recorder.pid), max(held[10:]) / max(held[:10]),
                    sum(functop_report(path)["meta"]["lost"] for path in files))

    each, peak, growth, lost = columns(run() for _ in range(options.runs))
    yield Figure("own CPU for a process, with the files, us", each)
    yield Figure("peak RSS, MB", peak, limit=MOST_MEGABYTES)
    yield Figure("memory after 200,000 and 100,000, times", growth, limit=1.05)
    yield Figure("samples lost, in all runs", [sum(lost)], limit=0)


def whole_system(options):
    """In a guest whose clock counts instructions, so that the emulator's slowness is left out."""
    workload.build_declared("harness.")
    own, peak = guests.figures_of("bench.keeping", options.runs, options.seconds,
                                  counts_instructions=True)
    yield Figure("own CPU for a busy core, %", own, limit=0.3)
    yield Figure("peak RSS once it has written a file, MB", peak, limit=MOST_MEGABYTES)


def _whole_system_once(seconds):
    with _moody() as worker, _recorder(KEPT_SECONDS) as recorder:
        worker.do(f"crowd {os.cpu_count()}")
        wait_until(lambda: cpu_seconds(worker.pid) > 1, "the work to start")
        own = _own_share(recorder.pid, worker.pid, seconds)
        recorder.ask()
        return own, peak_megabytes(recorder.pid)


if __name__ == "__main__":
    os.chdir("/tmp")
    runs, seconds = int(sys.argv[1]), float(sys.argv[2]) / 3
    guests.hand_over(_whole_system_once(seconds) for _ in range(runs))
