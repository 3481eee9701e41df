"""Runs the named tests in this process, and appends a line of JSON for each to a file."""
import json
import os
import signal
import sys
import time
import unittest

PATIENCE_SECONDS = int(os.environ.get("FUNCTOP_PATIENCE", 600))


class ResultFile(unittest.TestResult):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def run_one(self, name):
        self.failures, self.errors, self.skipped = [], [], []
        started = time.monotonic()
        signal.alarm(PATIENCE_SECONDS)
        unittest.defaultTestLoader.loadTestsFromName(name).run(self)
        signal.alarm(0)
        if faults := self.failures + self.errors:
            outcome, detail = "failed", "\n".join(f"{test}\n{text}" for test, text in faults)
        elif self.skipped:
            outcome, detail = "skipped", self.skipped[0][1]
        else:
            outcome, detail = "passed", ""
        with open(self.path, "a") as file:
            print(json.dumps([name, outcome, detail, time.monotonic() - started]), file=file)


def give_up(*_):
    raise TimeoutError(f"the test was still running after {PATIENCE_SECONDS} s")


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, give_up)
    results = ResultFile(sys.argv[1])
    for test_name in sys.argv[2:]:
        results.run_one(test_name)
