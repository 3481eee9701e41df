"""Java and JavaScript in the stacks of probes, waits and slow calls."""
import collections

from guest.ledgers import (CLASSES, SCRIPT, EveryKernel, LedgerCase, calls_by_caller_of_note,
                           java_ledger, node_ledger, short)
from harness.case import quick, without_sanitizers
from harness.javas import SYSTEM_JAVA
from harness.nodes import node
from harness.waiting import wait_until
from harness.workload import Workload, line_in

TWINS = range(10, 16)


def calls_by_twin(rows):
    calls = collections.Counter()
    for (caller, *_), count in calls_by_caller_of_note(rows).items():
        calls[caller.lower().removesuffix(".run")] += count
    return calls


class Here(LedgerCase, EveryKernel):
    def test_a_node_that_another_has_started_keeps_its_frames(self):
        rows = self.count(node_ledger(node(24), "gate", "spawn"), 0, 42, 42)
        self.assert_cuts(rows, SCRIPT, 60, 24)

    def test_a_node_keeps_its_frames_though_proc_was_an_exec_ahead(self):
        rows = self.count(node_ledger(node(24), "gate", "again", "again",
                                      *["few", "gate"] * 4), *[42] * 4, stalls=True)
        # The first round is over before BPF can be told that the new program is Node.
        self.assert_cuts([row for row in rows if "note" in row["stack"]], SCRIPT, 90, 36)

    @without_sanitizers
    def test_more_processes_than_bpf_can_be_told_of(self):
        jvm = Workload("unborn_jvm.c", "-rdynamic", name="libjvm.so")
        shell = self.at_gate("sh", "-c", "echo ready; read _; "
                             f"for _ in $(seq 1025); do {jvm} & done; wait")
        with self.recording("-p", shell.pid, "-F", 0, "--off-cpu") as recorder:
            self.open_gate(shell)
            wait_until(lambda: "more than 1024 processes run Java or Node" in recorder.errors(),
                       recorder.errors)
        self.assertEqual(recorder.errors().count("may lack Java and JavaScript functions"), 1)


class EachVersion:
    def test_calls_are_counted_exactly_by_line_through_all_tiers(self):
        rows = self.count(self.ledger("gate", "many", "gate"), 42000)
        self.assert_cuts(rows, self.source, 30000, 12000)
        marks = {name.endswith("_[i]") for frames in self.folded(self.path, "--view", "probes")
                 for name in frames if short(name) == "note"}
        self.assertEqual(marks, {False, True})

    def test_code_that_takes_the_place_of_its_twin_has_its_own_calls(self):
        rows = self.count(self.ledger("gate", "twins"), *TWINS)
        self.assertEqual(dict(calls_by_twin(rows)), {f"twin{number}": number for number in TWINS},
                         [(row["stack"][-10:], row["calls"]) for row in rows])


class EachJava(EachVersion):
    source = CLASSES.source

    def ledger(self, *cases):
        return java_ledger(self.version, *cases)

    def test_a_deoptimised_caller_keeps_its_name_and_line(self):
        (row,) = self.count(self.ledger("gate", "deoptimised", "gate"), 100)
        at = row["stack"].index("books.Ledger.trusting")
        self.assertEqual((list(map(short, row["stack"][at - 2:at + 3])), row["lines"][at]),
                         (["main", "deoptimised", "trusting", "upset", "note"],
                          line_in(self.source, "// upsets")))


class EachNode(EachVersion):
    source = SCRIPT

    def ledger(self, *cases):
        return node_ledger(node(self.version), *cases)

    def test_closures_that_the_collector_moves_have_one_name(self):
        rows = self.count(self.ledger("gate", "closures", "gate"), 20000)
        self.assertEqual({caller for caller, *_ in calls_by_caller_of_note(rows)}, {"brief"})
        self.assertLess(len(rows), 10)


class Java11(LedgerCase, EachJava):
    version = 11


class Java25(LedgerCase, EachJava):
    version = 25


class Node18(LedgerCase, EachNode):
    version = 18


class Node24(LedgerCase, EachNode):
    version = 24


class SystemJava(LedgerCase):
    def test_a_stack_too_deep_for_the_walk_keeps_its_inner_frames_and_says_so(self):
        rows = self.count(java_ledger(SYSTEM_JAVA, "gate", "deep", "gate"), 6, cut=3)
        whole, cut = sorted(row["stack"].count("books.Ledger.descend") for row in rows)
        self.assertEqual(whole, 201)
        self.assert_between(240, cut, 1000)

    def test_threads_that_wait_for_a_lock_are_not_idle_and_the_rest_are(self):
        self.count(java_ledger(SYSTEM_JAVA, "idlers", "gate", "few", "gate"), 42,
                   options=["--off-cpu"])
        busy = {row["comm"] for row in self.report(self.path, "threads", "--hide-idle").rows}
        self.assertEqual({name for name in busy if name.startswith("the ")},
                         {"the one that wants the lock", "the one that wants the monitor"})

    @quick
    def test_a_slow_call_names_the_method_that_waits_and_the_one_that_held_the_monitor(self):
        process = self.at_gate(*java_ledger(SYSTEM_JAVA, "gate", "convoy", "gate"))
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe",
                            "libjvm:ObjectMonitor::enter slow=100ms") as recorder:
            self.open_gate(process)
            # A thread's whole name can be read only while it lives.
            wait_until(lambda: self.rows_so_far(recorder, "slow-calls"), "a first call")
            self.open_gate(process)
            call, = wait_until(lambda: [call for call in self.rows_so_far(recorder, "slow-calls")
                                        if call["finished"] and "wantMonitor" in call["verdict"]],
                               "the call")
        self.assertEqual(call["comm"], "the one at the back")
        self.assertRegex(call["verdict"], r"waiting for a lock in books\.Ledger\.wantMonitor, "
                                          r".* in books\.Ledger\.convoy$")
