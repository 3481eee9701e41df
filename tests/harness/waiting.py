"""Tests wait for a condition, never for a time."""
import time

from . import places


def patience():
    """Only a failing test waits this long. Beside the others, a real compiler takes a minute."""
    return 240


def _pause(waited, look):
    """To look often takes a process, so a long wait looks less often. Nor may looking take more
    than half of a CPU from what is being waited for."""
    return min((0.05 if places.guest_series() else 0.01) + waited / 8, 0.2) + min(look, 0.5)


def wait_until(condition, describe, interval=None):
    """Returns the first true value of condition(). `describe` is text, or a function giving it.
    Give `interval`, the seconds between looks, for a state that soon passes."""
    started = looked = time.monotonic()
    while not (value := condition()):
        now = time.monotonic()
        if now - started > patience():
            awaited = describe() if callable(describe) else describe
            raise AssertionError(f"waited in vain for {awaited}")
        time.sleep(interval or _pause(now - started, now - looked))
        looked = time.monotonic()
    return value
