"""Code that a process compiles for itself is named from its perf map."""
import os
import re
from pathlib import Path

from harness.case import quick, without_sanitizers
from harness.pythons import python
from harness.sampled import FINE_RATE, FINELY, SampledCase, count_through, describe
from harness.waiting import wait_until
from harness.workload import Workload

JIT = Workload("jit.c", "-O2")

JAVASCRIPT = """
function crunch(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; return sum }
// Only the sum is exact: the kernel divides it between user and system by its ticks.
function used() { const { user, system } = process.cpuUsage(); return user + system }
function drive(start) { while (used() < start + 6e5) crunch(3e6) }
console.log(process.pid); drive(used())
"""
PYTHON = """
import os, time
def crunch(): return sum([n * n for n in range(20000)])
def drive(start):
    while time.process_time() < start + 0.6: crunch()
print(os.getpid()); drive(time.process_time())
"""


class PerfMaps(SampledCase):
    def start_jit(self, *command):
        process = self.start_gated(*command or [JIT])
        self.place = process.stdout.readline().strip()
        self.reach_gate(process)
        return process

    def map_of(self, pid):
        path = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        return path

    def run_round(self, process):
        self.open_gate(process)
        self.reach_gate(process)

    def wait_for_name(self, recorder, name):
        wait_until(lambda: count_through(self.stacks_so_far(recorder), "enter", f"{name}_[j]"),
                   lambda: f"{name} among{describe(self.stacks_so_far(recorder))}")

    def top_row(self, process):
        with self.recording("-p", process.pid) as recorder:
            self.run_round(process)
        return self.report(recorder.path, "symbols").rows[0]

    def test_map_that_grows_half_a_line_at_a_time_in_a_container(self):
        self.need_namespaces()
        # It runs from its working folder, since its own /tmp may hide that.
        self.copy(JIT)
        process = self.start_jit(*self.contained("mount -t tmpfs none /tmp; exec ./jit"))
        pid = self.child_of(process)
        self.map_of(pid).write_text(f"{self.place} outside\n")
        with open(f"/proc/{pid}/root/tmp/perf-1.map", "wb", buffering=0) as inside:
            with self.recording("-p", pid) as recorder:
                inside.write(f"{self.place} count".encode())
                self.run_round(process)
                self.wait_for_name(recorder, "[unknown]")
                inside.write(b" down (hot)\n")
                self.wait_for_name(recorder, "count down (hot)")
        stacks = self.stacks(recorder.path)
        self.assert_whole_through(stacks, "main", "enter", "count down (hot)_[j]")
        self.assertEqual(count_through(stacks, "count_[j]"), 0)

    def test_map_that_is_written_anew(self):
        process = self.start_jit()
        path = self.map_of(process.pid)
        path.write_text("1000 10 something else that was compiled before it\n")
        with self.recording("-p", process.pid) as recorder:
            self.run_round(process)
            self.wait_for_name(recorder, "[unknown]")
            path.write_text(f"{self.place} rewritten\n" + "2000 10 and more than before\n" * 5)
            self.wait_for_name(recorder, "rewritten")

    def test_map_left_by_an_earlier_process_is_ignored(self):
        process = self.start_jit()
        path = self.map_of(process.pid)
        path.write_text(f"{self.place} stale\n")
        os.utime(path, (0, path.stat().st_mtime - 3600))
        top = self.top_row(process)
        self.assertEqual((top["symbol"], top["image"]), ("[unknown]", "[jit]"))
        self.assertIn("older than the process", top["note"])

    def test_map_of_another_user_is_ignored(self):
        self.need_root("giving a file away")
        process = self.start_jit()
        path = self.map_of(process.pid)
        path.write_text(f"{self.place} foreign\n")
        os.chown(path, 65534, 65534)
        self.assertIn("another user owns it", self.top_row(process)["note"])

    def test_each_runtime_is_told_how_to_write_a_map(self):
        for name, advice in (("node", "start node with --perf-basic-prof"),
                             ("java", "Compiler.perfmap`, and start Java with"),
                             ("python3", "start Python with -X perf"),
                             ("other", "have the runtime write one")):
            top = self.report(self.record("--", self.copy(JIT, name), 100), "symbols").rows[0]
            self.assertIn(advice, top["note"])

    def record_runtime(self, *command, options=()):
        """The program prints its PID."""
        path = self.new_path()
        result = self.functop("record", "-o", path, *FINELY, *options, "--", *command)
        self.map_of(int(result.stdout))
        return path, result.stderr

    @quick
    def test_node(self):
        self.need_programs("node")
        recording, _ = self.record_runtime("node", "--perf-basic-prof", "--no-turbo-inlining",
                                           "--no-concurrent-recompilation",
                                           "--interpreted-frames-native-stack", "-e", JAVASCRIPT,
                                           options=["--no-runtimes"])
        stacks = self.stacks(recording)
        hot = {frames: count for frames, count in stacks.items()
               if re.search(r"drive [^;]*_\[j\];[^;]*\*crunch [^;]*_\[j\]$", ";".join(frames))}
        # 600 ms, less what it takes to optimise crunch.
        self.assert_between(0.5, sum(hot.values()) / FINE_RATE, 0.7, describe(stacks))
        self.assertEqual(max(hot, key=hot.get)[0], "_start")

    @without_sanitizers
    def test_node_without_a_map(self):
        self.need_programs("node")
        recording, said = self.record_runtime("node", "-e", JAVASCRIPT, options=["--no-runtimes"])
        self.assertIn("start node with --perf-basic-prof", said)
        self.assertIn("--perf-basic-prof", self.report(recording, "symbols").rows[0]["note"])

    def test_python_with_a_map(self):
        recording, _ = self.record_runtime(python("3.12"), "-X", "perf", "-c", PYTHON,
                                           options=["--no-runtimes"])
        stacks = self.stacks(recording)
        whole = sum(count for frames, count in stacks.items()
                    if re.match(r"_start;.*;py::drive:.*;py::crunch:", ";".join(frames)))
        self.assertAlmostEqual(whole / FINE_RATE, 0.6, delta=0.075, msg=describe(stacks))
