"""Lets only a few tests sample at a high rate at once.

Each functop has a timer on every CPU. When a slow machine cannot keep up with them all, its kernel
puts its timers off for a while, and every test that counts samples misses some.
"""
import contextlib
import fcntl
import time

from . import places

LOWEST_FAST_RATE = 4000
TURNS = 2


def are_needed_by(words):
    return not places.guest_series() and any(
        option == "-F" and rate.isdigit() and int(rate) >= LOWEST_FAST_RATE
        for option, rate in zip(words, words[1:]))


def _open_lock(name):
    places.workload_cache().mkdir(parents=True, exist_ok=True)
    return open(places.workload_cache() / f"fast-timers-{name}.lock", "w")


def wait_for_turn():
    """Returns a file. The turn lasts until that is closed."""
    with _open_lock("queue") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        while True:
            for turn in map(_open_lock, range(TURNS)):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return turn
                turn.close()
            time.sleep(0.02)
