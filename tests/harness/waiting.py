"""Tests wait for a condition, never for a time."""
import time

from . import places


def patience():
    """Only a failing test waits this long."""
    return 240 if places.guest_series() else 90


def wait_until(condition, describe):
    """Returns the first true value of condition(). `describe` is text, or a function giving it."""
    started = looked = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        if waited > patience():
            awaited = describe() if callable(describe) else describe
            raise AssertionError(f"waited in vain for {awaited}")
        # To look often takes a process, so a long wait looks less often.
        time.sleep(min((0.05 if places.guest_series() else 0.01) + waited / 8, 0.2))
        # Nor may looking take more than half of a CPU from what is being waited for.
        time.sleep(min(started + waited - looked, 0.5))
        looked = time.monotonic()
    return value


def catch(condition, describe):
    """As wait_until, for a state that passes within a tenth of a second."""
    end = time.monotonic() + patience()
    while not (value := condition()):
        assert time.monotonic() < end, f"waited in vain for {describe}"
        time.sleep(0.02)
    return value
