"""The kinds of work that the runner does side by side. Each yields Results as they come."""
import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import places, qemu, workload

Result = collections.namedtuple("Result", "name outcome detail seconds", defaults=("", 0))
# ncurses keeps its first screen when it does not know the terminal.
KNOWN_LEAKS = "leak:new_prescr\n"


def _follow(process, results_path, names, explain):
    """Yields what a worker writes. A test that it never reports has failed."""
    seen = 0
    while True:
        ended = process.poll() is not None
        lines = results_path.read_text().split("\n")[:-1]
        yield from (Result(*json.loads(line)) for line in lines[seen:])
        seen = len(lines)
        if ended:
            break
        time.sleep(0.2)
    for index, name in enumerate(names[seen:]):
        yield Result(name, "failed", "never ran" if index else f"no result\n{explain()}")


def unit_tests(build, wanted):
    program = build / "tests/unit/unit"
    if not program.exists():
        yield Result("unit", "skipped", "cmocka was missing when configure ran")
        return
    run = subprocess.run([program], env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                         cwd=places.TESTS, capture_output=True, text=True, errors="replace")
    lines = re.findall(r"^(ok|not ok) \d+ - (\S+)\n((?:#.*\n)*)", run.stdout, re.MULTILINE)
    for verdict, name, comments in lines:
        if wanted(f"unit.{name}"):
            yield Result(f"unit.{name}", "passed" if verdict == "ok" else "failed", comments)
    if not lines or (run.returncode and all(line[0] == "ok" for line in lines)):
        yield Result("unit", "failed", f"exit status {run.returncode}\n{run.stderr}")


def host_tests(build, names, sanitized):
    with tempfile.TemporaryDirectory(prefix="functop-job-") as folder:
        results, log = Path(folder, "results"), Path(folder, "log")
        results.touch()
        env = {**os.environ, "FUNCTOP_BUILD": str(build)}
        if sanitized:
            # Open to all, since some tests run functop as another user.
            os.chmod(folder, 0o1777)
            env["FUNCTOP_SANITIZER_LOGS"] = folder
            leaks = Path(folder, "known-leaks")
            leaks.write_text(KNOWN_LEAKS)
            env["ASAN_OPTIONS"] = f"log_path={folder}/sanitizer"
            env["LSAN_OPTIONS"] = f"suppressions={leaks}:print_suppressions=0"
            env["UBSAN_OPTIONS"] = f"log_path={folder}/sanitizer:print_stacktrace=1"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-B", "-m", "harness.worker", results, *names], env=env,
                cwd=places.TESTS, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        yield from _follow(process, results, names, log.read_text)


def _read_handed_over(build, folder):
    """A recording from another machine, and the report that functop made of it there."""
    arguments = (folder / "arguments").read_text().split("\n")
    run = subprocess.run([build / "functop", "report", folder / "recording", *arguments],
                         capture_output=True, text=True)
    same = run.stdout == (folder / "report").read_text()
    return Result(f"opens_here.{folder.name}", "passed" if same else "failed",
                  run.stderr or run.stdout[:2000])


def guest_tests(build, names, series, native_build=None):
    try:
        kernel = qemu.Kernel(series)
    except qemu.Unavailable as reason:
        outcome = "failed" if os.environ.get("CI") else "skipped"
        yield from (Result(name, outcome, str(reason)) for name in names)
        return
    workload.build_declared(names[0].partition(".")[0] + ".")
    with tempfile.TemporaryDirectory(prefix="functop-guest-") as folder:
        results = Path(folder, "results")
        results.touch()
        command = ["/usr/bin/python3", "-B", "-m", "harness.worker", "/out/results", *names]
        with qemu.Guest(kernel, build, Path(folder), command) as guest:
            yield from _follow(guest.process, results, names, guest.last_words)
        for recording in sorted(Path(folder).glob("handed-over/*")):
            yield _read_handed_over(native_build or build, recording)
