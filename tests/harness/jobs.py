"""The kinds of work that the runner does side by side.

Each is a generator. It yields Results as they come and None while it has to wait, and ends what it
has started when it is closed."""
import collections
import contextlib
import json
import multiprocessing.context
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from . import places, qemu

Result = collections.namedtuple("Result", "name outcome detail seconds", defaults=("", 0))
# ncurses keeps its first screen when it does not know the terminal.
KNOWN_LEAKS = "leak:new_prescr\n"
CLEAN_UP_SECONDS = 20
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Child(multiprocessing.context.ForkProcess):
    """Runs a module of the harness. Being a fork, it need not import all the tests again."""

    def __init__(self, module, arguments, env, log):
        super().__init__()
        self.module, self.arguments, self.env, self.log = module, arguments, env, log
        waiting, self.ready = os.pipe()
        self.start()
        os.close(self.ready)
        os.read(waiting, 1)
        os.close(waiting)

    def run(self):
        # In a session of its own it hears of Ctrl-C once, from us, and can clean up in peace.
        os.setsid()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)
        os.close(self.ready)
        with open(os.devnull) as nothing:
            for standard, file in enumerate((nothing, self.log, self.log)):
                os.dup2(file.fileno(), standard)
        os.chdir(places.TESTS)
        os.environ.update(self.env)
        sys.argv[1:] = map(str, self.arguments)
        runpy.run_module(f"harness.{self.module}", run_name="__main__")

    def poll(self):
        return self.exitcode

    def stop(self):
        for number in signal.SIGTERM, signal.SIGKILL:
            if self.poll() is None:
                os.killpg(self.pid, number)
                self.join(CLEAN_UP_SECONDS)


@contextlib.contextmanager
def _python(module, *arguments, env=()):
    """Gives the process, and a function that reads its output."""
    with tempfile.NamedTemporaryFile(prefix="functop-log-") as log:
        process = _Child(module, arguments, env, log)
        try:
            yield process, lambda: Path(log.name).read_text(errors="replace")
        finally:
            process.stop()


def _follow(process, results_path, names, explain):
    """Yields what a worker writes. A test that it never reports has failed."""
    seen, ended = [], False
    while not ended:
        yield None
        ended = process.poll() is not None
        for line in results_path.read_text().split("\n")[len(seen):-1]:
            result = Result(*json.loads(line))
            seen.append(result.name)
            yield result
    for index, name in enumerate(collections.Counter(names) - collections.Counter(seen)):
        yield Result(name, "failed", "never ran" if index else f"no result\n{explain()}")


def host_tests(build, names, sanitized=False):
    with tempfile.TemporaryDirectory(prefix="functop-job-") as folder:
        results = Path(folder, "results")
        results.touch()
        env = {"FUNCTOP_BUILD": str(build)}
        if sanitized:
            # Open to all, since some tests run functop as another user.
            os.chmod(folder, 0o1777)
            env["FUNCTOP_SANITIZER_LOGS"] = folder
            leaks = Path(folder, "known-leaks")
            leaks.write_text(KNOWN_LEAKS)
            env["ASAN_OPTIONS"] = f"log_path={folder}/sanitizer"
            env["LSAN_OPTIONS"] = f"suppressions={leaks}:print_suppressions=0"
            env["UBSAN_OPTIONS"] = f"log_path={folder}/sanitizer:print_stacktrace=1"
        with _python("worker", results, *names, env=env) as (process, output):
            yield from _follow(process, results, names, output)


def prepare_guest(names, series):
    """Returns what went wrong, if anything. What has been done once is not done again."""
    with _python("prepare", series, names[0].partition(".")[0]) as (process, output):
        while process.poll() is None:
            yield None
        return process.poll() and output()


def _read_handed_over(build, folder):
    """A recording from another machine, and the report that functop made of it there."""
    arguments = (folder / "arguments").read_text().split("\n")
    run = subprocess.run([build / "functop", "report", folder / "recording", *arguments],
                         capture_output=True, text=True)
    return run.stdout != (folder / "report").read_text() and (
        f"its recording reads differently on the host:\n{run.stderr or run.stdout[:2000]}")


def _take_all(queue):
    return [queue.popleft() for _ in range(len(queue))]


def guest_tests(build, queue, series, native_build):
    """Takes tests from a queue that other guests share, so that all end at about the same time."""
    if fault := queue and (yield from prepare_guest(queue, series)):
        yield from (Result(name, "failed", "never ran" if index else fault)
                    for index, name in enumerate(_take_all(queue)))
    if not queue:
        return
    try:
        kernel = qemu.Kernel(series)
    except qemu.Unavailable as reason:
        outcome = "failed" if os.environ.get("CI") else "skipped"
        yield from (Result(name, outcome, str(reason)) for name in _take_all(queue))
        return
    with tempfile.TemporaryDirectory(prefix="functop-guest-") as folder:
        results, given = Path(folder, "results"), []
        results.touch()

        def give_next():
            name = queue.popleft() if queue else ""
            given.extend([name] if name else [])
            with open(Path(folder, "names"), "a") as file:
                print(name, file=file)

        # It always has one in hand, so that it need not wait for us.
        give_next()
        give_next()
        command = ["/usr/bin/python3", "-B", "-m", "harness.worker", "/out/results"]
        with qemu.Guest(kernel, build, Path(folder), command) as guest:
            for result in _follow(guest.process, results, given, guest.last_words):
                if result and guest.process.poll() is None:
                    give_next()
                if result and result.outcome == "passed":
                    handed = Path(folder, "handed-over", result.name.rpartition(".")[2])
                    if fault := handed.exists() and _read_handed_over(native_build, handed):
                        result = result._replace(outcome="failed", detail=fault)
                yield result
    # Only a guest that has died leaves any.
    yield from (Result(name, "failed", "never ran") for name in _take_all(queue))
