"""The running kernel's /proc/profile, /proc/kcore and trace text."""
import contextlib
import itertools
import re
import signal
import sys
from pathlib import Path

from harness.case import Report, on_kernels, quick
from harness.waiting import wait_until

from .emulated import GuestCase

PROFILE, SWITCH = Path("/proc/profile"), Path("/sys/kernel/profiling")
TRACEFS = Path("/sys/kernel/tracing")
IN_KERNEL = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k")
# Runs a command for which perf_event_open fails with ENOSYS, as on a kernel built without it.
WITHOUT_PERF = (sys.executable, "-S", "-c", """
import ctypes, os, struct, sys
steps = (0x20, 0, 0, 0), (0x15, 0, 1, 298), (6, 0, 0, 0x50000 + 38), (6, 0, 0, 0x7fff0000)
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
assert not ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)))
os.execv(sys.argv[1], sys.argv[1:])
""")


def ticks_so_far():
    return sum(memoryview(PROFILE.read_bytes()).cast("I")[1:])


class KernelFiles(GuestCase):
    @quick
    def test_ticks_are_read_and_reset_but_never_switched_on(self):
        """One test, because counting cannot be switched off again."""
        self.assertIn("stays on until a reboot", self.functop("report", PROFILE, status=1).stderr)
        self.functop("-b", "-n", 1, prefix=WITHOUT_PERF, status=1)
        self.assertEqual((SWITCH.read_text(), PROFILE.exists()), ("0\n", False))

        SWITCH.write_text("8")
        self.ticker = self.start(*IN_KERNEL)
        wait_until(lambda: ticks_so_far() > 400, "some ticks")
        self.ticker.send_signal(signal.SIGSTOP)
        self.check_copy()
        self.check_screen()
        self.check_fallback()

    @contextlib.contextmanager
    def ticking(self):
        """Only for so long, or the ticks could grow back before a reset has been seen."""
        self.ticker.send_signal(signal.SIGCONT)
        yield
        self.ticker.send_signal(signal.SIGSTOP)

    def check_copy(self):
        (self.folder / "copy").write_bytes(PROFILE.read_bytes())
        files = ("copy", "--map", "/proc/kallsyms")
        self.assertEqual(
            self.functop("report", *files, "--format", "readprofile").stdout,
            self.run_program("readprofile", "-p", "copy", "-m", "/proc/kallsyms").stdout)
        before = ticks_so_far()
        report = self.report(PROFILE, "symbols", "--reset")
        after = ticks_so_far()
        self.assertGreaterEqual(report.meta["samples"], before)
        self.assertTrue([row for row in report.rows[:5] if "chacha" in row["symbol"]])
        self.assertLess(after, before)

    def check_screen(self):
        screen = self.terminal("open", PROFILE)

        def total():
            return int(screen.wait_for(r"total ([\d,]+) tick")[1].replace(",", ""))

        first = total()
        with self.ticking():
            screen.wait_for(r"PER BYTE(.*\n)+.*chacha")
            wait_until(lambda: total() > first + 300, "the ticks to grow")
        before = ticks_so_far()
        screen.press("z")
        screen.wait_for("Set the kernel's counters to zero")
        screen.press("Enter")
        wait_until(lambda: total() < first + 300, "the screen to start again")
        self.assertLess(ticks_so_far(), before)
        screen.press("q")
        self.assertEqual(screen.exit_status(), 0)

    def check_fallback(self):
        screen = self.terminal(prefix=WITHOUT_PERF)
        screen.wait_for("kernel ticks")
        with self.ticking():
            screen.wait_for(r"kernel ticks, step 256(.*\n)+.*PER BYTE(.*\n)+.*chacha")
        screen.press("q")
        self.assertEqual(screen.exit_status(), 0)

    @quick
    def test_a_kernel_function_is_annotated_from_memory(self):
        path = self.record("-F", 199, "--", *IN_KERNEL, "count=300")
        hottest = self.report(path, "symbols", "--hide-user").rows[0]
        code = self.report(path, "annotation", "--symbol", hottest["symbol"])
        self.assertEqual(sum(row["self"] for row in code.rows), hottest["self"])
        self.assertTrue([row for row in code.rows if re.match("ret|jmp", row["text"])])
        self.assertIn("give --vmlinux", code.meta["notes"][0])


@on_kernels("6.1", "7")
class EveryColumn(GuestCase):
    """One buffer, printed by the kernel in each way that it can."""

    def set(self, name, value):
        before = "".join(line for line in (TRACEFS / name).read_text().splitlines(True)
                         if line[0] != "#")
        self.addCleanup((TRACEFS / name).write_text, before)
        (TRACEFS / name).write_text(value)

    def printings(self, tracer, combined, alone):
        """The rows for each combination of some options, and with each other one turned over."""
        self.set("tracing_on", "0")
        self.set("set_ftrace_filter", "vfs_mkdir\nshmem_mkdir\nshmem_mknod\n")
        self.set("current_tracer", tracer)
        (TRACEFS / "tracing_on").write_text("1")
        self.run_program("taskset", 1, "mkdir", "a", "b", "c")
        (TRACEFS / "tracing_on").write_text("0")
        usual = {name: (TRACEFS / "options" / name).read_text().strip() for name in combined + alone
                 if (TRACEFS / "options" / name).exists()}
        for name, value in usual.items():
            self.set(f"options/{name}", value)
        changes = [dict(zip(combined, values))
                   for values in itertools.product("01", repeat=len(combined))]
        changes += [{name: "10"[int(usual[name])]} for name in alone if name in usual]
        before = usual
        for change in changes:
            for name, value in {**usual, **change}.items() - before.items():
                (TRACEFS / "options" / name).write_text(value)
            before = {**usual, **change}
            report = Report(self.functop("report", TRACEFS / "trace", "--format", "json").stdout)
            yield report, f"{change}\n{report.meta['notes']}"

    def test_function_graph(self):
        times = set()
        for report, text in self.printings(
                "function_graph",
                ["funcgraph-cpu", "funcgraph-proc", "funcgraph-abstime", "funcgraph-duration",
                 "latency-format"],
                ["funcgraph-overhead", "funcgraph-tail", "funcgraph-overrun", "funcgraph-retval",
                 "context-info", "sym-offset", "sym-addr"]):
            self.assertEqual([(row["path"][-1], len(row["path"]), row["calls"])
                              for row in report.rows],
                             [("vfs_mkdir", 1, 3), ("shmem_mkdir", 2, 3), ("shmem_mknod", 3, 3)],
                             text)
            times.add(tuple(row["total_ns"] for row in report.rows))
        self.assertEqual(len(times - {(0, 0, 0)}), 1, times)

    def test_function(self):
        for report, text in self.printings(
                "function", ["irq-info", "record-tgid", "latency-format", "sym-offset"],
                ["sym-addr", "context-info", "print-parent"]):
            self.assertEqual({row["function"]: row["calls"] for row in report.rows},
                             {"vfs_mkdir": 3, "shmem_mkdir": 3, "shmem_mknod": 3}, text)
