"""Tests wait for a condition, never for a time."""
import time

from . import places


def patience():
    """Only a failing test waits this long."""
    return 240 if places.guest_series() else 90


def wait_until(condition, describe):
    """Returns the first true value of condition(). `describe` is text, or a function giving it."""
    deadline = time.monotonic() + patience()
    while not (value := condition()):
        if time.monotonic() > deadline:
            awaited = describe() if callable(describe) else describe
            raise AssertionError(f"waited in vain for {awaited}")
        time.sleep(0.25 if places.guest_series() else 0.03)
    return value
