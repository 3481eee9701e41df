"""Starts programs, with or without a terminal, and finds out what they cost."""
import contextlib
import fcntl
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import termios
import threading
import time
import unittest
from pathlib import Path

from harness import places
from harness.waiting import patience

ROWS, COLUMNS = 40, 120
ESCAPES = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]|[()].|.)")


def functop(*arguments):
    return [places.build() / "functop", *arguments]


def functop_report(path, *arguments):
    return json.loads(subprocess.check_output(
        functop("report", path, "--format", "json", *arguments)))


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"{program} is not installed")


@contextlib.contextmanager
def running(*command, stop_signal=signal.SIGINT, **options):
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "text": True, **options}
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, stop_signal)


def cpu_seconds(pid):
    """Of all its threads, and of the children that it has waited for."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    # The id that clock_getcpuclockid() makes.
    return time.clock_gettime(~pid << 3 | 2) + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds_of(*command):
    """Runs it to its end."""
    with running(*command, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert not status, f"{command} failed"
    return usage.ru_utime + usage.ru_stime


def cost_of(*command):
    """Its seconds of CPU, those by the clock, and its peak MB. A child of ours would start with
    our own peak, so GNU time stands between."""
    said = subprocess.run(["time", "-f", "%U %S %e %M", *map(str, command)], check=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE).stderr
    user, system, elapsed, kilobytes = map(float, said.split()[-4:])
    return user + system, elapsed, kilobytes / 1024


class Screen:
    """A program on a 120x40 terminal that is never behind, and notes when each byte came."""

    def __init__(self, *command):
        self._near, far = os.openpty()
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        self.chunks = []
        self._arrival = threading.Condition()
        self.started = time.monotonic()
        self._process = subprocess.Popen(["setsid", "--ctty", *map(str, command)], stdin=far,
                                         stdout=far, stderr=far,
                                         env={**os.environ, "TERM": "xterm-256color"})
        self.pid = self._process.pid
        os.close(far)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._near, 1 << 16):
                with self._arrival:
                    self.chunks.append((time.monotonic(), chunk))
                    self._arrival.notify()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        self._reader.join()
        os.close(self._near)

    def type(self, keys):
        os.write(self._near, keys.encode())

    def answer_time(self, key):
        """Seconds from a key to the next output."""
        return self.time_until(key, b"")

    def time_until(self, keys, wanted):
        """Seconds from the keys to the output that holds these bytes."""
        with self._arrival:
            seen, pressed = len(self.chunks), time.monotonic()
            self.type(keys)
            came = self._arrival.wait_for(
                lambda: [came for came, chunk in self.chunks[seen:] if wanted in chunk], patience())
            assert came, f"{keys!r} had no answer"
            return came[0] - pressed

    def time_to_quit(self):
        """Seconds from the key until the process has gone."""
        pressed = time.monotonic()
        self.type("q")
        assert not self._process.wait(), "it had failed"
        return time.monotonic() - pressed

    def bytes_since(self, moment):
        return sum(len(chunk) for came, chunk in self.chunks if came >= moment)

    def time_to_first(self, names):
        """Seconds from the start until one of these words was drawn; None if none has been."""
        for came, chunk in self.chunks:
            if not names.isdisjoint(re.findall(rb"\w+", ESCAPES.sub(b" ", chunk))):
                return came - self.started
        return None
