"""`record --keep` on the whole system, on pressure and the kernel's graph, and on a full disk."""
import signal
import sys
from pathlib import Path

from guest.kernel_maps import KernelMap
from guest.tracing import TracingCase, in_own_mounts
from harness.case import on_every_kernel, quick
from harness.keeping import AT_ONCE, SECOND, KeepingCase
from harness.waiting import wait_until


class Keep(KeepingCase, TracingCase):
    @quick
    @on_every_kernel
    def test_the_whole_system_under_pressure_names_processes_that_have_gone(self):
        worker = self.moody()
        recorder = self.keep(600, *AT_ONCE, "--when", "pressure:cpu>90%")
        worker.do("spawn 30")
        worker.begin("crowd 4")
        path = recorder.file(1)
        worker.process.kill()
        meta = self.report(path, "symbols").meta
        self.assertEqual((meta["trigger"], meta["lost"]), ("pressure:cpu>90%", 0))
        self.assertRegex(meta["trigger_reason"], r"on this machine waited for a CPU (9\d|100)%")
        stacks = self.folded(recorder.ask())
        self.assertTrue([frames for frames in stacks if frames[0] == "brief"
                         and "in_brief" in frames])
        self.assertTrue([frames for frames in stacks if "never_rest" in frames])

    def test_cpu_of_the_whole_system_counts_every_cpu(self):
        worker = self.moody()
        recorder = self.keep(5, *AT_ONCE, "--when", "cpu>180%")
        worker.begin("crowd 2")
        path = recorder.file(1)
        worker.process.kill()
        self.assertRegex(self.report(path, "symbols").meta["trigger_reason"],
                         r"^the whole system used (1[89]|2[0-4])\d% of one CPU")

    def test_a_cgroup_has_its_own_pressure_of_each_kind(self):
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
        cgroup = self.cgroup("kept.slice")
        kinds = [f"--when=pressure:{kind}>50%" for kind in ("cpu", "io", "memory")]
        recorder = self.keep(5, *AT_ONCE, *kinds, "--cgroup", cgroup.name)
        outsider = self.moody()
        outsider.do("crowd 4", "nap 2500")
        outsider.process.kill()
        self.assertEqual(recorder.names(), [])

        # With no swap, the kernel can only make it wait.
        (cgroup / "memory.high").write_text("40M")
        self.start_in(cgroup, sys.executable, "-c", "b'x' * 10**9")
        meta = self.report(recorder.file(1), "symbols").meta
        self.assertEqual(meta["trigger"], "pressure:memory>50%")
        self.assertIn("tasks in the cgroup waited for memory", meta["trigger_reason"])

    def test_the_kernels_own_threads_do_not_fill_the_table_of_waits(self):
        worker = self.worker()
        recorder = self.keep(5, "--off-cpu", "--budget", 5)
        counts = KernelMap(self, recorder.pid, "counts")
        tasks = len(list(Path("/proc").glob("[0-9]*/task/*")))
        worker.begin("sleep flood 0")
        counts.wait_until_it_has_had(4 * tasks)
        worker.stop()
        wait_until(lambda: counts.count() < 3 * tasks, lambda: f"{counts.count()} keys to go")

    def test_a_kernel_without_pressure_is_refused(self):
        result = self.functop("record", "-o", "kept", "--keep", 5, "--when", "pressure:io>5%",
                              prefix=in_own_mounts("mount -t tmpfs none /proc/pressure"), status=1)
        self.assertRegex(result.stderr, r"\Afunctop: .*cannot read /proc/pressure/io.*psi=1\n\Z")

    def test_the_graph_keeps_a_slow_call_after_many_slower_ones(self):
        worker = self.worker()
        recorder = self.keep(1, "--after", 1, "--when", "slow", "--graph", "do_nanosleep",
                             "--filter", "do_nanosleep", "--threshold", "200ms", "-F", 0,
                             "--budget", 0, "-p", worker.pid)
        worker.do("sleep 5 450")
        self.moody().do("calm 4000")
        written = int(recorder.ask().suffix[1:])
        worker.do("sleep 1 210")
        path = recorder.file(written + 1)
        (call,) = self.report(path, "slowest").rows
        self.assertGreater(call["duration_ns"], 0.21 * SECOND)
        self.assertEqual(self.report(path, "graph").one(path=["do_nanosleep"])["calls"], 1)
        self.assertEqual(recorder.stop(), 0)

    def test_a_full_disk_loses_one_file_and_keeps_the_older(self):
        folder = self.folder / "kept"
        folder.mkdir()
        self.run_program("mount", "-t", "tmpfs", "-o", "size=1m", "none", folder)
        self.addCleanup(self.run_program, "umount", folder)
        recorder = self.keep(5, *AT_ONCE, "--max-files", 1, "-p", self.moody().pid)
        recorder.ask()
        self.run_program("cp", "/dev/zero", folder / "filler", status=1)
        recorder.process.send_signal(signal.SIGUSR1)
        recorder.wait_for("cannot write .*trouble.2: No space left on device; that loses")
        self.assertEqual(recorder.names(), ["filler", "trouble.1"])
        (folder / "filler").unlink()
        self.assertEqual(self.report(recorder.ask(), "symbols").meta["trigger"], "SIGUSR1")
        self.assertEqual((recorder.stop(), recorder.names()), (0, ["trouble.2"]))
