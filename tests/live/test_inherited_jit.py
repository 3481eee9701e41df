"""A forked child runs code that its parent compiled, and listed in the parent's perf map."""
import contextlib
import os
import time
from pathlib import Path

from harness.sampled import SampledCase, count_through, describe
from harness.waiting import wait_until
from harness.workload import Workload

JIT_FAMILY = Workload("jit_family.c", "-O2", "-fno-omit-frame-pointer")


class InheritedMaps(SampledCase):
    def setUp(self):
        super().setUp()
        self.parent = self.start_gated(JIT_FAMILY, 60)
        self.place = self.parent.stdout.readline().strip()
        self.reach_gate(self.parent)
        self.map = self.name_code(self.parent.pid, "inherited")

    def name_code(self, pid, name):
        path = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        with open(path, "a") as file:
            print(self.place, name, file=file)
        return path

    def fork(self):
        self.open_gate(self.parent)
        child = int(self.parent.stdout.readline())
        self.reach_gate(self.parent)
        return child

    def run_round(self):
        self.open_gate(self.parent)
        self.reach_gate(self.parent)

    def wait_until_held(self, recorder):
        """Until functop has come to the fork."""
        def is_held():
            links = Path(f"/proc/{recorder.pid}/fd").iterdir()
            with contextlib.suppress(FileNotFoundError):
                return any(os.path.samefile(link, self.map) for link in links)

        wait_until(is_held, "functop to open the parent's map")

    def assert_both_run(self, recorder, name):
        stacks = self.stacks(recorder.path)
        for runner in ("child", "grandchild"):
            self.assertGreater(count_through(stacks, runner, f"{name}_[j]"),
                               0.8 * count_through(stacks, runner), describe(stacks))

    def test_child_has_the_names_from_before_its_fork(self):
        with self.recording("-p", self.parent.pid) as recorder:
            self.fork()
            self.wait_until_held(recorder)
            self.name_code(self.parent.pid, "compiled_later")
            self.run_round()
        self.assert_both_run(recorder, "inherited")

    def test_childs_own_names_come_first(self):
        with self.recording("-p", self.parent.pid) as recorder:
            self.name_code(self.fork(), "own")
            self.run_round()
        self.assert_both_run(recorder, "own")

    def test_child_that_was_forked_before_functop_started(self):
        child = self.fork()
        with self.recording("-p", child) as recorder:
            self.run_round()
        self.assert_both_run(recorder, "inherited")

        os.utime(self.name_code(self.parent.pid, "compiled_later"), (time.time() + 1,) * 2)
        with self.recording("-p", child) as recorder:
            self.run_round()
        self.assert_both_run(recorder, "[unknown]")
        notes = [row["note"] for row in self.report(recorder.path, "symbols").where(image="[jit]")]
        self.assertIn("it has changed since the fork", "".join(notes))
