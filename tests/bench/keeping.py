"""What it costs to leave `record --keep` running, at the whole system's 99 Hz."""
import contextlib
import json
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


def _shares(watchers, busy_seconds, seconds):
    """The CPU time of each, in percent of that of the work."""
    time.sleep(seconds / 6)
    work, *spent = busy_seconds(), *map(cpu_seconds, watchers)
    time.sleep(seconds)
    work = busy_seconds() - work
    return [100 * (cpu_seconds(pid) - before) / work for pid, before in zip(watchers, spent)]


def server(options):
    """Beside perf's own recorder, whose ring only the kernel writes until a signal comes."""
    def run():
        with _recorder(KEPT_SECONDS, "-p", pid) as recorder, running(
                "perf", "record", "-q", "--overwrite", "--switch-output", "--call-graph", "dwarf",
                "-F", 99, "-m", "64M", "-p", pid) as perf:
            ours, theirs = _shares((recorder.pid, perf.pid), lambda: cpu_seconds(pid),
                                   options.seconds)
            calm = peak_megabytes(recorder.pid)
            recorder.ask()
            return ours, theirs, calm, peak_megabytes(recorder.pid), peak_megabytes(perf.pid)

    require("perf")
    with redis() as pid:
        ours, theirs, calm, written, peer = columns(run() for _ in range(options.runs))
    yield Figure("own CPU for a busy core, %", ours, limit=0.3)
    yield Figure("the same beside perf", ours, theirs)
    yield Figure("peak RSS while it waits, MB", calm, limit=MOST_MEGABYTES)
    yield Figure("peak RSS once it has written a file, MB", written, limit=MOST_MEGABYTES)
    yield Figure("the same beside perf", written, peer)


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
        (own,) = _shares([recorder.pid], lambda: cpu_seconds(worker.pid), seconds)
        recorder.ask()
        return own, peak_megabytes(recorder.pid)


if __name__ == "__main__":
    os.chdir("/tmp")
    runs, seconds = int(sys.argv[1]), float(sys.argv[2]) / 3
    Path("/out/figures").write_text(
        json.dumps(list(columns(_whole_system_once(seconds) for _ in range(runs)))))
