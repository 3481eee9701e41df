"""How time and memory grow with the machine, by the synthetic streams of replay.c."""
import os
import re
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import places

from .figures import Figure, columns
from .programs import Screen, functop, running

USUAL = {"cpus": 16, "processes": 200, "stacks": 2000}
GROWN = {"160 CPUs": {"cpus": 160}, "2,000 processes": {"processes": 2000},
         "20,000 stacks": {"stacks": 20000},
         "all three": {name: 10 * usual for name, usual in USUAL.items()}}


def _replay(options, changes):
    """Milliseconds of CPU time for each second of the stream, and megabytes."""
    sizes = {**USUAL, **changes, "seconds": int(options.seconds)}
    output = subprocess.check_output([places.build() / "tests/bench/replay",
                                      *map(str, sizes.values())])
    return map(float, output.split())


def _locked_kilobytes_a_cpu():
    with running("sleep", "infinity") as target:
        with Screen(*functop("-p", target.pid, "-F", 99)) as screen:
            time.sleep(1)
            maps = Path(f"/proc/{screen.pid}/maps").read_text()
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", maps, re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in rings) / 1024 / os.cpu_count()


def growth(options):
    """The peer is functop itself, on 16 CPUs with 200 processes and 2,000 stacks."""
    for title, changes in GROWN.items():
        cpu, memory, usual_cpu, usual_memory = columns(
            (*_replay(options, changes), *_replay(options, {})) for _ in range(options.runs))
        yield Figure(f"{title}: CPU, ms/s", cpu, usual_cpu, 10)
        yield Figure(f"{title}: memory, MB", memory, usual_memory, 10)
    yield Figure("busy CPUs that would take one whole core", [160 * 1000 / median(cpu)])
    yield Figure("locked memory for a CPU at 99 Hz, kB", [_locked_kilobytes_a_cpu()])
