"""Python's frames, in the workload scripted.py. The host runs these cases, and guests some."""
import collections

from harness.pythons import SCRIPTED, SYSTEM_PYTHON, line_of
from harness.sampled import count_through, describe, user_stacks

from .probing import ProbeCase

LOOP = "_PyEval_EvalFrameDefault"


def calls_by_lines(rows, function):
    """Of a probe: by the lines of this function and of its caller."""
    calls = collections.Counter()
    for row in rows:
        if function in row["stack"]:
            at = row["stack"].index(function)
            calls[tuple(row["lines"][at - 1:at + 1])] += row["calls"]
    return dict(calls)


class PythonCase(ProbeCase):
    def setUp(self):
        super().setUp()
        self.need_programs(SYSTEM_PYTHON)

    def command(self, *cases, python=SYSTEM_PYTHON):
        return [python, "-S", SCRIPTED, *cases]

    def assert_only_below(self, stacks, *names):
        """Some stacks have the last two of these, and then all of them with no others between."""
        ends = {frames: count for frames, count in stacks.items()
                if names[-2] in frames and names[-1] in frames[frames.index(names[-2]):]}
        self.assertTrue(ends, f"no stack has {names}:{describe(stacks)}")
        self.assertEqual(count_through(ends, *names), sum(ends.values()), describe(ends))


class EveryKernel:
    def test_samples_waits_and_a_probe_have_python_frames(self):
        # In a guest, only a copy of the program can take a probe.
        python = self.copy(SYSTEM_PYTHON, "python3")
        process = self.at_gate(*self.command("idlers", "gate", "writes", "rivals", python=python))
        recording = self.record_rest(process, "--wall", "-F", 199, "--budget", 0,
                                     "--probe", "_Py_write")
        stacks = user_stacks(self.folded(recording, "--view", "stacks"))
        self.assert_only_below(stacks, "Thread.run", "rival", "burn")
        self.assert_only_below(stacks, "Thread.run", "idler", "Event.wait")
        self.assert_only_below(stacks, "rivals", "Thread.join")
        probes = self.report(recording, "probes")
        self.assertEqual(calls_by_lines(probes.rows, "note"),
                         {(line_of("# thirty"), line_of("# in note")): 30,
                          (line_of("# twelve"), line_of("# in note")): 12}, probes.document)
