"""How long a key takes to show on the terminal."""
import itertools
import math
import time
from pathlib import Path

from harness.waiting import wait_until
from harness.workload import Workload

from .figures import Figure
from .programs import Screen, cpu_seconds, functop, running
from .sampling import compiler_at_work

CROWD = Workload("crowd.c", "-O2")
LIMIT = 30
SHOW_CURSOR = b"\x1b[?25h"
# Every key changes the screen, and each round ends where it began.
MOVES = ["j", "k", "\x1b[6~", "\x1b[5~", "G", "g"]
VIEWS = ["s", "s", "s", "s", "5", "1", "4", "1", "?", "?"]


def answer_times(screen, keys, count):
    """In milliseconds. The pauses let the keys fall at all points between two refreshes."""
    times = []
    for key in itertools.islice(itertools.cycle(keys), count):
        times.append(1000 * screen.answer_time(key))
        time.sleep(0.023)
    return times


def row_times(screen, keys, count):
    """Until the key's rows are there: a search waits for those, and then shows the cursor."""
    times = []
    for key in itertools.islice(itertools.cycle(keys), count):
        times.append(1000 * screen.time_until(f"{key}/", SHOW_CURSOR))
        screen.answer_time("\r")
        time.sleep(0.023)
    return times


def p99(times):
    return sorted(times)[math.ceil(0.99 * len(times)) - 1]


def figures(title, times):
    yield Figure(f"{title}, ms", times)
    yield Figure(f"  p99 of {len(times)}", [p99(times)], limit=LIMIT)


def with_many_symbols(options):
    with (running(CROWD) as crowd,
          Screen(*functop("-p", crowd.pid, "-F", 20000, "--cumulative")) as screen):
        end = cpu_seconds(crowd.pid) + 11
        while cpu_seconds(crowd.pid) < end:
            time.sleep(0.1)
        screen.type("w\x15symbols.csv\r")
        wait_until(lambda: screen.time_to_first({b"saved"}), "the list to be saved")
        yield Figure("distinct symbols", [len(Path("symbols.csv").read_text().splitlines()) - 1])
        yield from figures("a key that moves", answer_times(screen, MOVES, 60 * options.runs))
        yield from figures("a key that changes the view",
                           answer_times(screen, VIEWS, 50 * options.runs))
        yield Figure("  until its rows are there, ms",
                     row_times(screen, VIEWS[:-2], 16 * options.runs))


def while_symbols_load(options):
    times = []
    with compiler_at_work() as pid:
        for _ in range(4 * options.runs):
            with Screen(*functop("-p", pid)) as screen:
                wait_until(lambda: screen.time_to_first({b"functop"}), "the first frame")
                times += answer_times(screen, VIEWS[4:], 12)
    yield from figures("a key in the first 0.3 s", times)
