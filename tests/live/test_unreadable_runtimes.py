"""A JVM or a node whose memory may not be read, does not answer, or is changing."""
import re

from guest.ledgers import CLASSES, SCRIPT, LedgerCase, java_ledger, node_ledger
from harness.case import without_sanitizers
from harness.javas import SYSTEM_JAVA
from harness.nodes import node
from harness.sampled import FINELY, SampledCase
from harness.waiting import wait_until
from harness.workload import Workload

FORBIDDEN = Workload("unreadable.c", "-shared", "-fPIC", name="forbidden.so")
STUCK = Workload("unreadable.c", "-shared", "-fPIC", "-DSTUCK", name="stuck.so")
BRIEFLY = Workload("briefly_unreadable.c", "-shared", "-fPIC", "-D_GNU_SOURCE")


@without_sanitizers
class Unreadable(SampledCase):
    def assert_said_once(self, library, reason):
        for command in (java_ledger(SYSTEM_JAVA, "gate", "many", "gate"),
                        node_ledger(node(24), "gate", "many", "gate")):
            process = self.at_gate(*command)
            with self.recording("-p", process.pid, *FINELY,
                                env={"LD_PRELOAD": str(library)}) as recorder:
                self.open_gate(process)
                self.reach_gate(process)
                wait_until(lambda: reason in recorder.errors(), recorder.errors)
            said = [line for line in recorder.errors().splitlines()
                    if re.search("Java|perf-", line)]
            self.assertEqual([reason in line for line in said], [True], said)
            symbols = self.report(recorder.path, "symbols")
            self.assertEqual(symbols.meta["lost"], 0)
            self.assertGreater(sum(row["total"] for row in symbols.where(image="libc.so.6")), 10)
            self.assertEqual({row["symbol"] for row in symbols.rows
                              if row["language"].startswith("java")} - {"[unknown]"}, set())

    def test_memory_that_is_forbidden(self):
        self.assert_said_once(FORBIDDEN, "functop may not read its memory")

    def test_a_read_that_never_returns(self):
        self.assert_said_once(STUCK, "a read of its memory has not returned")


@without_sanitizers
class BrieflyUnreadable(LedgerCase):
    def assert_named_despite(self, text, command, source):
        rows = self.count(command, 42, env={"LD_PRELOAD": str(BRIEFLY), "UNREADABLE": text})
        self.assertIn("unreadable\n", self.errors)
        self.assert_cuts(rows, source, 30, 12)

    def test_a_script_still_names_all_its_hits(self):
        program, *arguments = node_ledger(node(18), "gate", "few", "gate")
        self.assert_named_despite("// first cut", [program, "--always-sparkplug", *arguments],
                                  SCRIPT)

    def test_a_class_still_names_all_its_hits(self):
        self.assert_named_despite("books/Ledger", java_ledger(SYSTEM_JAVA, "gate", "few", "gate"),
                                  CLASSES.source)
