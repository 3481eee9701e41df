"""A crowded machine, small limits on resources, and files that hold too much."""
import gzip
import lzma
import os
import re
import statistics
import subprocess
from pathlib import Path

from harness.case import AS_NOBODY, Case, quick, without_sanitizers
from harness.sampled import SampledCase
from harness.waiting import patience, wait_until
from harness.workload import Workload

THRONG = Workload("throng.c", "-O2", "-pthread")
SPLIT = Workload("split.c", "-O2")


def kilobytes_in_use(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


class Crowds(SampledCase):
    def test_2000_threads_are_each_counted(self):
        crowd = self.start_gated(THRONG, "threads", 2000, 1100)
        self.reach_gate(crowd)
        tids = {int(task) for task in os.listdir(f"/proc/{crowd.pid}/task")} - {crowd.pid}
        path = self.record_rest(crowd, "-F", 1999)
        threads = self.report(path, "threads")
        toil = self.report(path, "symbols").one(symbol="toil")
        lost, seen = threads.meta["lost"], {row["tid"] for row in threads.rows} - {crowd.pid}
        self.assertLessEqual(seen, tids)
        # One that is preempted may miss the ticks of its CPU's timer.
        self.assertGreaterEqual(len(seen) + lost, 1980)
        # Each spins for 2.2 periods, and by a timer of its own has only two samples, or one if it
        # changes CPUs.
        self.assert_between(3800 - lost, toil["total"], 4700)

    @without_sanitizers
    def test_100000_processes_come_and_go(self):
        if int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()) < 10000:
            self.skipTest("this kernel cannot sample often enough to see most of them")
        crowd = self.start_gated(THRONG, "vforks", 20000, 125)
        self.reach_gate(crowd)
        used = []
        # The kernel's names are read again, into fresh memory, when other tests load BPF programs.
        with self.recording("-p", crowd.pid, "-e", "cpu-clock:u", "-F", 10000) as recorder:
            for _ in range(5):
                self.open_gate(crowd)
                self.reach_gate(crowd)
                used.append(kilobytes_in_use(recorder.pid))
            # Queues come and go with the load. Keeping every process would take more than this.
            wait_until(lambda: min(*used[-2:], kilobytes_in_use(recorder.pid))
                       - max(used[:3]) < 3000, f"memory to come back from {used}")
        processes = self.report(recorder.path, "processes")
        lost = processes.meta["lost"]
        # Each lives for a little over one sample. The first 10,000 get a row; the rest share one.
        self.assert_between(9900 - lost, len(processes.rows), 10005)
        self.assertEqual({row["comm"] for row in processes.rows}, {"throng", "throng [other]"})
        each = statistics.mean(row["self"] for row in processes.where(comm="throng")
                               if row["pid"] != crowd.pid)
        self.assert_between(88000 - lost, processes.one(comm="throng [other]")["self"],
                            1.2 * each * 90000)
        self.assertEqual(sum(row["self"] for row in processes.rows), processes.meta["samples"])

    def test_a_target_that_keeps_on_execing_while_we_attach(self):
        crowd = self.start(THRONG, "execs", 10**9, 2000)
        for _ in range(3):
            with self.recording("-p", crowd.pid) as recorder:
                wait_until(lambda: any("toil" in stack for stack in self.stacks_so_far(recorder)),
                           "named samples")
            self.assertEqual({row["pid"] for row in self.report(recorder.path, "processes").rows},
                             {crowd.pid})

    def test_a_target_that_exits_while_we_attach(self):
        for milliseconds in range(0, 60, 4):
            # Unreaped, its PID stays ours.
            target = self.start(THRONG, "threads", 20, 50 * milliseconds)
            path = self.new_path()
            result = self.functop("record", "-o", path, "-p", target.pid, status=None)
            if result.returncode:
                self.assertEqual((result.returncode, len(result.stderr.splitlines())), (1, 1))
                self.assertRegex(result.stderr, "exited|no process")
            else:
                self.assertEqual(self.functop("report", path).stderr, "")
                names = {stack[0] for stack in self.folded(path)}
                self.assertLessEqual(names, {"throng", "[exited]"})

    def test_a_closed_pipe_ends_it(self):
        # A reader of text may have seen enough. A recording that is cut short is a failure.
        for arguments, status, said in ((["-b", "-d", 0.1], 0, r"\A\Z"),
                                        (["record", "-o", "-"], 1, r"\A.*Broken pipe.*\n\Z")):
            with self.subTest(arguments[0]):
                target = self.start(SPLIT, 10**9)
                functop = self.start(self.binary, *arguments, "-p", target.pid,
                                     stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                os.read(functop.stdout.fileno(), 1)
                functop.stdout.close()
                self.assertEqual(functop.wait(patience()), status)
                self.assertRegex(functop.stderr.read(), said)
                self.assertIsNone(target.poll())
                target.kill()


@without_sanitizers
class Resources(SampledCase):
    def setUp(self):
        super().setUp()
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.skipTest("an ordinary user may not sample here")
        self.user = () if os.geteuid() else AS_NOBODY
        self.folder.chmod(0o777)

    def record_under(self, limit):
        path = self.new_path()
        return path, self.run_program(*self.user, "prlimit", limit, self.copy(self.binary),
                                      "record", "-o", path, "--", self.copy(SPLIT), 200,
                                      status=None)

    def test_when_no_thread_can_be_started_names_still_come(self):
        target = self.start_gated(*self.user, self.copy(THRONG), "forks", 1, 300000)
        self.reach_gate(target)
        self.binary = self.copy(self.binary)
        with self.recording("-p", target.pid, prefix=self.user) as recorder:
            self.run_program(*self.user, "prlimit", "--pid", recorder.pid, "--nproc=1")
            self.open_gate(target)
            self.reach_gate(target)
        self.assert_mostly_below(self.report(recorder.path, "symbols"), symbol="toil")

    @quick
    def test_without_locked_memory_the_rings_are_smaller(self):
        path, result = self.record_under("--memlock=0")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assert_mostly_below(self.report(path, "symbols"), "self", symbol="burn")

    def test_too_few_descriptors_are_named(self):
        for count in 8, 16, 24, 32, 40, 44, 48, 64 + 4 * os.cpu_count():
            with self.subTest(count):
                path, result = self.record_under(f"--nofile={count}")
                self.assertIn(result.returncode, (0, 1), result.stderr)
                if result.returncode or self.report(path, "symbols").share(symbol="burn") < 97:
                    self.assertRegex(result.stderr, "ulimit -n")
                    self.assertLess(count, 64)


@without_sanitizers
class Files(Case):
    def refusal(self, content, *arguments, megabytes=400):
        (self.folder / "input").write_bytes(content)
        result = self.functop("report", *arguments, "input", status=1,
                              prefix=["prlimit", f"--as={megabytes << 20}", "--cpu=30"])
        self.assertEqual((result.stdout, len(result.stderr.splitlines())), ("", 1), result.stderr)
        return result.stderr

    @quick
    def test_a_line_without_end(self):
        self.assertIn("a line of over 16 MiB", self.refusal(b"a;b 1\n" * 999 + b"a;" * (9 << 20)))
        self.assertIn("a line of over 16 MiB", self.refusal(gzip.compress(b"x" * (1 << 24)) * 4))

    def test_a_decompression_bomb(self):
        lines = (b"main;" + b"x" * 1000 + b" 1\n") * 20000
        self.assertIn("over 500 times its size",
                      self.refusal(lzma.compress(lines, preset=1) * 5000))

    def test_long_lines_that_are_no_profile(self):
        line = gzip.compress(b"x" * (1 << 22) + b"\n")
        self.assertIn("no line near its start", self.refusal(line * 25))
        self.assertIn("over 500 times its size", self.refusal(line * 5000))

    def test_too_many_functions(self):
        lines = b"".join(b"f%d 1\n" % number for number in range((1 << 21) + 1))
        self.assertIn("more functions than functop can hold", self.refusal(lines, megabytes=1500))

    def test_too_many_symbols_in_a_map(self):
        (self.folder / "map").write_bytes(b"1000 T _stext\n" * ((1 << 21) + 1))
        self.assertIn("over two million symbols",
                      self.refusal(b"\4\0\0\0" + bytes(64), "--map", "map"))

    @quick
    def test_a_stack_that_is_too_deep_is_marked(self):
        (self.folder / "input").write_text(";".join(map(str, range(100000))) + " 7\n")
        (stack, count), = self.folded("input").items()
        self.assertEqual((stack[0], stack[-1], len(stack), count),
                         ("[truncated]", "99999", 4096, 7))
