"""Where things are, for the process that runs tests."""
import os
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
SOURCE = TESTS.parent


def build():
    return Path(os.environ["FUNCTOP_BUILD"])


def workload_cache():
    return Path(os.environ["FUNCTOP_WORKLOADS"])


def downloads():
    """For kernels and interpreters, which all clones share."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "functop-tests")


def guest_series():
    """One of qemu.SERIES inside a guest, else None."""
    return os.environ.get("FUNCTOP_GUEST")


def is_sanitized():
    return "FUNCTOP_SANITIZER_LOGS" in os.environ
