"""worker RESULTS [NAMES]: runs these tests, and appends a line of JSON for each to a file.

Without NAMES it runs each test that is appended to the file `names` beside it, up to an empty line.
"""
import itertools
import json
import os
import signal
import sys
import time
import unittest
from pathlib import Path

from .unit import UnitTest
from .waiting import wait_until

PATIENCE_SECONDS = int(os.environ.get("FUNCTOP_PATIENCE", 600))


class ResultFile(unittest.TestResult):
    def __init__(self, path):
        super().__init__()
        self.path, self.running, self.unreported = path, None, []

    def startTest(self, test):
        self.running, self.started = test, time.monotonic()
        signal.alarm(PATIENCE_SECONDS)

    def stopTest(self, test):
        signal.alarm(0)
        # Unless a stop has cut it short.
        if not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            self.unreported.remove(test.id())
            self.write([test.id()], time.monotonic() - self.started)

    def write(self, names, seconds=0):
        if faults := self.failures + self.errors:
            outcome, detail = "failed", "\n".join(f"{test}\n{text}" for test, text in faults)
        elif self.skipped:
            outcome, detail = "skipped", self.skipped[0][1]
        else:
            outcome, detail = "passed", ""
        self.failures, self.errors, self.skipped = [], [], []
        with open(self.path, "a") as file:
            for name in names:
                print(json.dumps([name, outcome, detail, seconds]), file=file)

    def run_class(self, tests):
        """One suite, so that they share their class's set-up."""
        self.unreported = [test.id() for test in tests]
        try:
            unittest.TestSuite(tests).run(self)
        except KeyboardInterrupt:
            # unittest leaves these undone, and they end the programs that a test has started.
            if self.running:
                self.running.doCleanups()
            tests[0].doClassCleanups()
            raise
        # What is left came from the class's set-up or clean-up.
        if self.failures or self.errors or self.skipped:
            self.write(self.unreported or [tests[0].id().rpartition(".")[0]])


def load(name):
    if name.startswith("unit."):
        return UnitTest(name)
    test, = unittest.defaultTestLoader.loadTestsFromName(name)
    return test


def names_as_they_come(path):
    with open(path) as file:
        while name := wait_until(file.readline, "the name of a test").strip():
            yield name


def give_up(*_):
    raise TimeoutError(f"the test was still running after {PATIENCE_SECONDS} s")


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, give_up)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = ResultFile(sys.argv[1])
    for _, tests_of_class in itertools.groupby(map(load, sys.argv[2:]), type):
        results.run_class(list(tests_of_class))
    if not sys.argv[2:]:
        for name in names_as_they_come(Path(sys.argv[1]).with_name("names")):
            results.run_class([load(name)])
