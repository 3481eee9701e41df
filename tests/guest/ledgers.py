"""Java and JavaScript in the stacks of probes and waits. The host runs these, and guests some."""
import collections
import re
import signal

from harness import places
from harness.javas import SYSTEM_JAVA, java
from harness.sampled import count_through, describe, user_stacks
from harness.waiting import wait_until
from harness.workload import Workload, line_in

from .probing import ProbeCase, total

CLASSES = Workload("Ledger.java")
SCRIPT = places.TESTS / "workloads/ledger.js"
# Each tier is reached early, and at the same call in every run.
EAGER = ["-Xbatch", "-XX:Tier3BackEdgeThreshold=2000", "-XX:Tier4BackEdgeThreshold=8000",
         "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::upset"]


def java_ledger(version, *cases):
    return [java(version), "-Xmx64m", "-XX:+UseSerialGC", *EAGER, "-cp", CLASSES, "books.Ledger",
            *cases]


def node_ledger(node, *cases):
    # While another thread changes the mappings a stack is copied, and may then have an [unknown].
    return [node, "--expose-gc", "--single-threaded", SCRIPT, *cases]


def short(name):
    return re.sub(r"^books\.Ledger[.$]|_\[[ij]\]$", "", name)


def calls_by_caller_of_note(rows):
    """By that caller, its line, and the line in note()."""
    calls = collections.Counter()
    for row in rows:
        names = list(map(short, row["stack"]))
        assert "note" in names, (row["calls"], names)
        at = names.index("note")
        calls[names[at - 1], *row["lines"][at - 1:at + 1]] += row["calls"]
    return dict(calls)


class LedgerCase(ProbeCase):
    point = "libc:ftruncate"

    def count(self, command, *rounds, options=(), cut=0, env=None, stalls=False):
        """The ledger is at a gate before each round, which makes so many calls, and after all.
        `cut` of the calls are too deep. If functop `stalls`, it misses the first round."""
        process, calls = self.at_gate(*command), 0
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", self.point,
                            *options, env=env) as recorder:
            if stalls:
                recorder.send_signal(signal.SIGSTOP)
            for more in rounds:
                calls += more
                self.open_gate(process)
                self.reach_gate(process)
                recorder.send_signal(signal.SIGCONT)
                wait_until(lambda: total(self.rows_so_far(recorder, "probes")) >= calls,
                           f"{calls} calls")
        self.path, self.errors = recorder.path, recorder.errors()
        rows = self.report(self.path, "probes").rows
        self.assertEqual(total(row for row in rows if row["stack"][0] == "[truncated]"), cut, rows)
        return rows

    def assert_cuts(self, rows, source, first, second):
        note = line_in(source, "// in note")
        self.assertEqual(calls_by_caller_of_note(rows),
                         {("cuts", line_in(source, "// first cut"), note): first,
                          ("cuts", line_in(source, "// second cut"), note): second})

    def stacks_by_thread(self):
        stacks = collections.defaultdict(collections.Counter)
        for frames, time in self.folded(self.path, "--view", "stacks").items():
            for user in user_stacks({frames: time}):
                stacks[frames[0]][tuple(map(short, user))] += time
        return stacks

    def assert_waits_in(self, stacks, *names):
        self.assertGreater(count_through(stacks, *names), 0.9 * sum(stacks.values()),
                           f"{names}{describe(stacks)}")


class EveryKernel:
    def test_a_probe_and_waits_have_java_frames(self):
        rows = self.count(java_ledger(SYSTEM_JAVA, "idlers", "gate", "few", "gate"), 42,
                          options=["--off-cpu"])
        self.assert_cuts(rows, CLASSES.source, 30, 12)
        self.assert_waits_in(self.stacks_by_thread()["the one that wants news"],
                             "wantNews", "java.lang.Object.wait")

    def test_a_probe_and_waits_have_javascript_frames(self):
        self.need_programs("node")
        rows = self.count(node_ledger("node", "gate", "few", "doze", "gate"), 42,
                          options=["--off-cpu"])
        self.assert_cuts(rows, SCRIPT, 30, 12)
        stacks = sum(self.stacks_by_thread().values(), collections.Counter())
        self.assertGreater(count_through(stacks, "main", "doze"), 190e6, describe(stacks))
