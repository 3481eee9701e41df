"""The base of every test that runs the real binary."""
import contextlib
import functools
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from . import fast_timers, places
from .qemu import SERIES
from .terminal import Terminal
from .waiting import patience

AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def quick(test):
    """Marks a test or a class as part of `./bootstrap check quick`."""
    test.quick = True
    return test


def on_kernels(*series):
    """Marks a guest test or class that depends on the kernel's version. Others get the first."""
    def mark(test):
        test.on_kernels = series
        return test

    return mark


on_every_kernel = on_kernels(*SERIES)


def spoils_the_guest(test):
    """Marks a guest test that changes what only a boot can undo. It runs after all others."""
    test.spoils_the_guest = True
    return test


def without_sanitizers(test):
    """Marks a test or a class that the sanitized build cannot, or need not, run."""
    test.without_sanitizers = True
    return test


def is_marked(test, mark):
    """What one of the marks above says of a TestCase, or else of its class."""
    return (getattr(getattr(test, test._testMethodName), mark.__name__, False)
            or getattr(test, mark.__name__, False))


def parse_folded(text):
    """Namesakes in two images give two lines with one stack."""
    stacks = {}
    for stack, _, count in (line.rpartition(" ") for line in text.splitlines()):
        frames = tuple(stack.split(";"))
        stacks[frames] = stacks.get(frames, 0) + int(count)
    return stacks


class Report:
    """One view as JSON."""

    def __init__(self, text):
        document = json.loads(text)
        self.document, self.meta, self.rows = document, document["meta"], document["rows"]

    def where(self, **fields):
        return [row for row in self.rows if all(row[key] == fields[key] for key in fields)]

    def one(self, **fields):
        rows = self.where(**fields)
        assert len(rows) == 1, f"{len(rows)} rows have {fields}, among {self.rows[:25]}"
        return rows[0]

    def share(self, column="self", **fields):
        """The percentage of all samples that the matching rows hold."""
        return 100 * sum(row[column] for row in self.where(**fields)) / self.meta["samples"]


class Case(unittest.TestCase):
    maxDiff = None
    _numbers = itertools.count()
    _shared = {}
    _turn = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="functop-test-"))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)
        self.addCleanup(self._fail_on_sanitizer_logs)
        # The user's own debuginfod servers are not ours to call.
        os.environ.pop("DEBUGINFOD_URLS", None)

    def _fail_on_sanitizer_logs(self):
        if places.is_sanitized():
            logs = list(Path(os.environ["FUNCTOP_SANITIZER_LOGS"]).glob("sanitizer.*"))
            text = "".join(log.read_text(errors="replace") for log in logs)
            for log in logs:
                log.unlink()
            if text:
                self.fail(text)

    @functools.cached_property
    def binary(self):
        return places.build() / "functop"

    def new_path(self, suffix=""):
        return self.folder / f"file{next(self._numbers)}{suffix}"

    def copy(self, program, name=None):
        """A copy in this test's folder, which any user can run and the test can change."""
        return Path(shutil.copy(program, self.folder / (name or Path(program).name)))

    def assert_between(self, least, value, most, message=None):
        if not least <= value <= most:
            self.fail(f"{value} is not from {least} to {most}: {message or ''}")

    def real_time(self):
        """A prefix for a command that others must not hold up, or none if that is not allowed."""
        prefix = ("chrt", "--rr", 1)
        return () if self.run_program(*prefix, "true", status=None).returncode else prefix

    def need_programs(self, *programs):
        for program in programs:
            if not shutil.which(program):
                self.skipTest(f"{program} is not installed")

    def need_root(self, reason):
        if os.geteuid():
            self.skipTest(f"{reason} needs root")

    def need_sampling(self):
        paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
        if paranoid > 2:
            self.need_root(f"sampling under perf_event_paranoid {paranoid}")

    def _words_of(self, command):
        """Returns once it may be run."""
        words = list(map(str, command))
        if not self._turn and fast_timers.are_needed_by(" ".join(words).split()):
            self._turn = fast_timers.wait_for_turn()
            self.addCleanup(self._turn.close)
        return words

    def run_program(self, *command, status=0, env=None, **options):
        """Runs to the end, and checks the exit status unless that is None."""
        options = {"cwd": self.folder, "encoding": "utf-8", "errors": "surrogateescape", **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(self._words_of(command), capture_output=True, timeout=patience(),
                                env={**os.environ, **(env or {})}, **options)
        if status is not None:
            self.assertEqual(result.returncode, status, f"{command}\n{result.stderr}")
        return result

    def start(self, *command, env=None, **options):
        """Starts a program that is ended, with its process group, when the test ends."""
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL,
                   "text": True, **options}
        process = subprocess.Popen(self._words_of(command), start_new_session=True,
                                   env={**os.environ, **(env or {})}, **options)
        self.addCleanup(_end, process)
        return process

    def functop(self, *arguments, prefix=(), **options):
        return self.run_program(*prefix, self.binary, *arguments, **options)

    def record(self, *arguments, **options):
        """Returns the recording's path."""
        path = self.new_path(".functop")
        self.functop("record", "-o", path, *arguments, **options)
        return path

    def shared_recording(self, *arguments):
        """As record(), but made once for all tests of a class. They must not change it."""
        key = (type(self), *map(str, arguments))
        if key not in self._shared:
            folder = tempfile.mkdtemp(prefix="functop-shared-")
            self.addClassCleanup(shutil.rmtree, folder)
            self.addClassCleanup(self._shared.pop, key, None)
            self._shared[key] = Path(shutil.move(self.record(*arguments), folder))
        return self._shared[key]

    def report(self, path, view, *arguments):
        return Report(self.functop("report", path, "--view", view, "--format", "json",
                                   *arguments).stdout)

    def folded(self, path, *arguments):
        """{(comm, root, ..., leaf): count}"""
        return parse_folded(self.functop("report", path, "--format", "folded", *arguments).stdout)

    def terminal(self, *arguments, size=(120, 40), env=None, prefix=()):
        """Starts functop in tmux."""
        self.need_programs("tmux")
        terminal = Terminal(self._words_of([*prefix, self.binary, *arguments]), size, env or {},
                            self.folder)
        self.addCleanup(terminal.close)
        return terminal


def _end(process):
    with process:
        # Until it is reaped, its id is ours and cannot be someone else's.
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
