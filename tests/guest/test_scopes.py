"""Sampling by name, cgroup, CPU and the whole system; and the kernel's code that comes and goes."""
import os
import random
import signal
import subprocess
from pathlib import Path

from guest.emulated import DOZER, DOZING, FOREVER, TICK_HZ, TICKING, GuestCase, with_live_lists
from guest.probing import PROBED, total
from guest.tracing import in_own_mounts
from harness.case import AS_NOBODY, on_every_kernel, on_kernels, quick
from harness.sampled import holds
from harness.waiting import wait_until
from harness.workload import Workload

LAYERS = Workload("layers.c", *TICKING)
IMPOSTOR = Workload("layers.c", *DOZING, "-DLEAF=impostor", name="other")
FORKS = Workload("forks.c", *TICKING)
BPF_LOOP = Workload("bpf_loop.c", *TICKING)
LAYERS_STACK = ("main", "outer", "middle", "inner")
CONTAINER_ID = "0123456789ab" + "c" * 52


class Scopes(GuestCase):
    def pids(self, recording):
        return {row["pid"] for row in self.report(recording, "processes").rows}

    def assert_samples(self, samples, milliseconds, delta=0.25):
        """Of a workload that is TICKING."""
        self.assertAlmostEqual(samples / (TICK_HZ * milliseconds / 1000), 1, delta=delta)

    @on_every_kernel
    def test_comm_takes_in_later_processes_of_that_name(self):
        first = self.start_gated(LAYERS, 1000)
        self.start(IMPOSTOR, FOREVER)
        self.reach_gate(first)
        with self.recording("--comm", "layers", "-F", TICK_HZ) as recorder:
            self.finish(first)
            later = self.start(self.copy(IMPOSTOR, "layers"), FOREVER)
            self.wait_for_stacks(recorder, "impostor")
        self.assertEqual(self.pids(recorder.path), {first.pid, later.pid})
        symbols = self.report(recorder.path, "symbols")
        self.assert_samples(symbols.one(symbol="inner")["total"], 1000)

    @on_kernels("6.1", "6.12")
    def test_cgroup_takes_in_those_below_it_and_names_containers(self):
        # The kernel gives cgroups their perf_event controller once any other has been enabled.
        for controllers in ("", "+pids"):
            Path("/sys/fs/cgroup/cgroup.subtree_control").write_text(controllers)
            name = f"web{len(controllers)}.slice"
            service = self.cgroup(name)
            container = self.cgroup(f"{name}/docker-{CONTAINER_ID}.scope")
            outsider = self.start(IMPOSTOR, FOREVER)
            with self.recording("--cgroup", name, "-F", 99) as recorder:
                first = self.start_in(service, DOZER, FOREVER)
                second = self.start_in(container, IMPOSTOR, FOREVER)
                self.wait_for_stacks(recorder, "middle;inner", "middle;impostor")
                for process in (outsider, first, second):
                    process.kill()
            rows = self.report(recorder.path, "processes").rows
            self.assertEqual({row["pid"]: row["cgroup"] for row in rows},
                             {first.pid: f"/{name}", second.pid: "docker:0123456789ab"})
        self.assertNotIn("as a whole", recorder.errors())

    @on_kernels("6.1", "6.12")
    def test_a_parent_that_forks_often_keeps_its_samples(self):
        paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
        self.addCleanup(paranoid.write_text, paranoid.read_text())
        paranoid.write_text("1")
        self.folder.chmod(0o777)
        self.binary = self.copy(self.binary)
        # Whether a tick of the CPU's timer meets the parent or a child is chance: 75 vary by 8.
        for user, delta in (((), 0.5), (AS_NOBODY, 0.25)):
            recording = self.record("-F", TICK_HZ, "--", "sh", "-c", '"$@"; :', "sh",
                                    self.copy(FORKS), 1500, prefix=user)
            self.assert_samples(self.report(recording, "processes").rows[0]["self"], 1500, delta)

    def test_a_process_that_is_moved_into_the_cgroup_marks_the_counts(self):
        service, program = self.cgroup("moved.slice"), self.copy(PROBED)
        options = ("--cgroup", service.name, "-F", 0, "--budget", 0, "--probe", f"{program}:z wide")
        with self.recording(*options) as recorder:
            self.assertEqual(self.start_in(service, program, "callers").wait(), 0)
        rows = self.report(recorder.path, "probes").rows
        self.assertEqual((total(rows), total(rows, "partial")), (1000, 0))

        running = self.start(program, "paced")
        with self.recording(*options) as recorder:
            (service / "cgroup.procs").write_text(str(running.pid))
            wait_until(lambda: total(self.rows_so_far(recorder, "probes")), "its calls")
        running.kill()
        running.wait()
        self.assertEqual({row["partial"] for row in self.report(recorder.path, "probes").rows},
                         {True})

    @on_kernels("6.1", "6.12")
    def test_a_short_stay_in_the_cgroup_is_marked_and_one_that_has_left_is_not_counted(self):
        service, program = self.cgroup("left.slice"), self.copy(PROBED)
        options = ("--cgroup", service.name, "-F", 0, "--budget", 0, "--probe", f"{program}:z wide")
        for before, after, calls in ((service, service.parent, "0"),
                                     (service.parent, service, ">0")):
            process = self.start_gated(program, "callers")
            self.reach_gate(process)
            (before / "cgroup.procs").write_text(str(process.pid))
            with self.recording(*options) as recorder:
                # So that no search can find it.
                recorder.send_signal(signal.SIGSTOP)
                os.waitpid(recorder.pid, os.WUNTRACED)
                (after / "cgroup.procs").write_text(str(process.pid))
                self.finish(process)
                recorder.send_signal(signal.SIGCONT)
            self.assertRegex(self.functop("report", recorder.path).stdout, rf" {calls} +z ")

    @quick
    def test_cpus(self):
        self.start("taskset", "-c", 0, IMPOSTOR, FOREVER)
        with self.recording("-C", 1, "-F", TICK_HZ, prefix=("taskset", "-c", 0)) as recorder:
            self.run_program("taskset", "-c", 1, LAYERS, 1000)
        symbols = self.report(recorder.path, "symbols")
        self.assertEqual(symbols.meta["scope"], "whole system on CPU 1")
        self.assert_samples(symbols.one(symbol="inner")["total"], 1000)
        self.assertEqual(symbols.where(symbol="impostor"), [])
        self.assertEqual({frames[0] for frames in self.stacks(recorder.path)
                          if holds(frames, LAYERS_STACK)}, {"_start"})

    def test_idle_time_is_a_figure_and_no_row(self):
        recording = self.record("-C", 1, "--duration", 1, prefix=("taskset", "-c", 0))
        symbols = self.report(recording, "symbols")
        self.assert_between(0.9, symbols.meta["idle"], 1)
        self.assertEqual([row for row in symbols.rows if row["self"] and "halt" in row["symbol"]],
                         [])
        self.start(LAYERS, FOREVER)
        self.terminal().wait_for(r"idle \d+%(.*\n)+.*SYMBOL\n.* layers +inner$")

    def test_screen_of_the_whole_system(self):
        self.cgroup("system.slice")
        self.cgroup("system.slice/system-with-a-long-name.slice")
        service = self.cgroup("system.slice/system-with-a-long-name.slice/web.service")
        self.start_in(service, DOZER, FOREVER)
        self.start_in(self.cgroup(f"libpod-{CONTAINER_ID}.scope"), IMPOSTOR, FOREVER)
        terminal = self.terminal(size=(80, 24))
        terminal.wait_for("whole system")
        terminal.press("5")
        terminal.wait_for(r"% +web +/\S+/layers ")
        terminal.wait_for(r"% +podman:0123456789ab +/\S+/other ")
        terminal.answer("F4", "Filter", "long-name")
        terminal.wait_for(r"/system\.slice/system-with-a-long-name\.slice/web\.service$")

    def test_f_in_the_flame_pane_offers_its_kernel_function(self):
        terminal = self.terminal("-F", 99, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
        terminal.wait_for("Symbols")
        terminal.press("4")
        terminal.wait_for("▏ksys_read")
        terminal.answer("/", "Search", "ksys_read")
        terminal.press("n")
        terminal.wait_for(r"self +ksys_read")
        terminal.press("f")
        terminal.wait_for(r": ksys_read *\n?\Z")

    def mount_overlay(self):
        for name in ("lower", "upper", "work", "merged"):
            (self.folder / name).mkdir()
        self.run_program("/busybox", "insmod", "/modules/overlay.ko")
        self.addCleanup(self.run_program, "/busybox", "rmmod", "overlay")
        self.run_program("mount", "-t", "overlay", "none", "merged", "-o",
                         "lowerdir=lower,upperdir=upper,workdir=work")
        self.addCleanup(self.run_program, "umount", "merged")

    def search_overlay(self, recorder):
        """Until that has been sampled."""
        def is_sampled():
            for _ in range(1000):
                os.access(f"{self.folder}/merged/{random.getrandbits(64)}", os.F_OK)
            return "ovl_lookup_[k]" in self.report_so_far(recorder, "--format", "folded")

        wait_until(is_sampled, "a sample in ovl_lookup")

    def unload_overlay(self):
        if "overlay" in Path("/proc/modules").read_text():
            self.run_program("/busybox", "rmmod", "overlay")

    @with_live_lists
    def test_module_that_is_loaded_after_the_start(self):
        self.unload_overlay()
        with self.recording("-p", os.getpid(), "-F", 99) as recorder:
            self.wait_for_stacks(recorder, "do_syscall_64")
            self.mount_overlay()
            self.search_overlay(recorder)
        symbols = self.report(recorder.path, "symbols")
        self.assertEqual(symbols.one(symbol="ovl_lookup")["image"], "[overlay]")

    @with_live_lists
    @on_kernels("6.1", "6.12")
    def test_module_is_named_without_reading_kallsyms(self):
        self.unload_overlay()
        self.mount_overlay()
        no_list = in_own_mounts("mount --bind /dev/null /proc/kallsyms")
        with self.recording("-p", os.getpid(), "-F", 99, prefix=no_list) as recorder:
            self.search_overlay(recorder)
        symbols = self.report(recorder.path, "symbols")
        self.assertEqual(symbols.one(symbol="ovl_lookup")["image"], "[overlay]")
        self.assertEqual(symbols.one(symbol="do_syscall_64")["image"], "[kernel]")

    def wait_until_freed(self, name):
        wait_until(lambda: not self.run_program("grep", f"_{name}\\s", "/proc/kallsyms",
                                                status=None).stdout, "the program to be freed")

    def samples_by_program(self, recording):
        """Without functop's own, which run in the scope's forks and exits."""
        rows = self.report(recording, "symbols").where(image="[bpf]")
        return {row["symbol"].split("_")[-1]: row["total"] for row in rows
                if "_follow_" not in row["symbol"]}

    @with_live_lists
    @on_kernels("6.1", "6.12")
    def test_bpf_programs_that_take_turns_at_one_address(self):
        process = self.start_gated(BPF_LOOP, 800, "before", "first", "second")
        self.reach_gate(process)
        # Stopped, functop comes to the samples only when the programs have gone.
        with self.recording("-p", process.pid, "-F", TICK_HZ) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            for name in ("before", "first", "second"):
                self.open_gate(process)
                self.reach_gate(process)
                self.wait_until_freed(name)
                if name != "second":
                    self.open_gate(process)
                    self.reach_gate(process)
            recorder.send_signal(signal.SIGCONT)
        samples = self.samples_by_program(recorder.path)
        self.assertEqual(samples.keys(), {"first", "second"})
        for name in samples:
            # About a sixth of each turn goes to the kernel's loop around the program.
            self.assert_between(0.5, samples[name] / (TICK_HZ * 0.8), 1.15, name)

    @with_live_lists
    def test_bpf_programs_that_are_loaded_outside_the_scope(self):
        shell = self.start("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with self.recording("-p", shell.pid, "-F", 99) as recorder:
            for name in ("first", "second"):
                loader = self.start_gated(BPF_LOOP, 0, name)
                self.reach_gate(loader)
                print(f"{BPF_LOOP} {FOREVER} -{name} &", file=shell.stdin, flush=True)
                self.wait_for_stacks(recorder, rf"_{name}_\[k\]")
                print("kill $!; wait; echo ready", file=shell.stdin, flush=True)
                self.reach_gate(shell)
                self.open_gate(loader)
                self.reach_gate(loader)
                self.finish(loader)
                self.wait_until_freed(name)
        self.assertEqual(self.samples_by_program(recorder.path).keys(), {"first", "second"})
