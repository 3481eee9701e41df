"""A bad link, CPUs that come and go, reused PIDs and random keys, with tracing on."""
import os
import random
import subprocess
from pathlib import Path

from harness.raw_terminal import RawTerminal
from harness.terminal import has_ended
from harness.waiting import patience, wait_until
from harness.workload import Workload
from screen import test_looking_back

from .emulated import GuestCase
from .tracing import MKDIR_FILTER, ONLY_MKDIR, SYSCALLS, TracingCase, wait_for_recording

THRONG = Workload("throng.c", "-O2", "-pthread")


class Link(TracingCase):
    start_sshd = test_looking_back.Stream.start_sshd

    def test_a_dropped_ssh_connection_ends_it_and_its_tracing(self):
        with open("/etc/passwd", "a") as users:
            print("sshd:x:100:65534::/run/sshd:/usr/sbin/nologin", file=users)
        ssh, *login = self.start_sshd()
        client = self.start(ssh, "-tt", *login, f"echo $$ >{self.folder}/pid; exec", self.binary,
                            "-F", 0, *ONLY_MKDIR, env={"TERM": "xterm"}, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        wait_until(lambda: b"vfs_mkdir" in os.read(client.stdout.fileno(), 1 << 16), "the screen")
        wait_for_recording()
        client.kill()
        wait_until(lambda: has_ended(int((self.folder / "pid").read_text())), "functop to end")

    def test_a_stalled_terminal_does_not_keep_tracing_on(self):
        terminal = RawTerminal(self, [self.binary, "-F", 0, *ONLY_MKDIR])
        wait_for_recording()
        terminal.wait_for("vfs_mkdir")
        terminal.stall()
        terminal.process.terminate()
        self.assertEqual(terminal.process.wait(patience()), 0)


class Machine(GuestCase):
    def samples_of(self, recorder, comm):
        return sum(row["self"] for row in self.rows_so_far(recorder, "processes")
                   if row["comm"] == comm)

    def test_a_cpu_that_comes_online_is_sampled_each_time(self):
        online = Path("/sys/devices/system/cpu/cpu1/online")
        self.addCleanup(online.write_text, "1")
        online.write_text("0")
        with self.recording() as recorder:
            for name in "first", "again":
                online.write_text("0")
                online.write_text("1")
                spinner = self.start("taskset", "-c", 1, self.copy(THRONG, name), "execs", 1, 10**9)
                wait_until(lambda: self.samples_of(recorder, name) > 20, f"samples of {name}")
                spinner.kill()
                spinner.wait()
        self.assertIn("CPUs have gone offline or come online", recorder.errors())

    def test_a_reused_pid_is_another_process(self):
        programs = [self.copy(THRONG, name) for name in ("older", "newer")]

        def pid_of_run(program, wanted):
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(wanted - 1))
            process = self.start(program, "execs", 1, 500000)
            self.assertEqual(process.wait(), 0)
            return process.pid

        with self.recording() as recorder:
            # A new thread of functop's may take the number first.
            pid = next(pid for pid in range(30000, 30500, 100)
                       if all(pid_of_run(program, pid) == pid for program in programs))
        rows = self.report(recorder.path, "processes").where(pid=pid)
        self.assertEqual(sorted(row["comm"] for row in rows), ["newer", "older"])
        symbols = self.report(recorder.path, "symbols")
        self.assertEqual({row["image"] for row in symbols.where(symbol="toil")}, {"older", "newer"})


class RandomKeys(TracingCase):
    # All but q, and those that send signals or stop the output.
    KEYS = [*(chr(code) for code in range(32, 127) if chr(code) != "q"),
            *"123456\r\r\r\r\t\x15\x7fé",
            *(f"\x1bO{arrow}" for arrow in "ABBBCCD"), "\x1b[5~", "\x1b[6~", *["\x1b"] * 8]
    # Few enough functions to hook quickly, whatever becomes of the other settings.
    WORDS = ["vfs_mkdir", "vfs_rmdir", "make_folder", "libc:mkdir time", "syscalls:in_child", "1",
             "off-cpu", "alloc", "page-faults", "0", "-1", "9" * 30]

    def next_keys(self, chance):
        kind = chance.random()
        if kind < 0.1:
            return f"{chance.choice('bfxpMDLBw/')}\x15{chance.choice(self.WORDS)}\r"
        if kind < 0.13:
            return f"\x1b[<0;{chance.randrange(1, 130)};{chance.randrange(1, 50)}M"
        return chance.choice(self.KEYS)

    def test_nothing_crashes_and_tracefs_is_put_back(self):
        chance = random.Random(int(os.environ.get("SEED", 1)))
        # Emulated and under ThreadSanitizer, it would do nothing but unwind its own samples.
        rate = ("-F", 5 if b"__tsan_init" in self.binary.read_bytes() else 29)
        terminal = RawTerminal(self, [
            self.binary, *rate, "--graph", "vfs_mkdir", "--filter", f"vfs_mkdir {MKDIR_FILTER}",
            "--probe", f"{SYSCALLS}:make_folder time"], (120, 40),
            env={"TSAN_OPTIONS": f"log_path={self.folder}/races"})
        terminal.wait_for("probes: 1")
        self.start("sh", "-c", 'while "$0" "child 1" "mkdir 3" "sleep 1 300"; do :; done', SYSCALLS)
        for _ in range(40):
            terminal.type("".join(self.next_keys(chance) for _ in range(15)))
            wait_until(lambda: not terminal.unread_keys() or terminal.process.poll() is not None,
                       "the keys to be read")
            self.assertIsNone(terminal.process.poll(), terminal.output[-3000:])
        terminal.process.terminate()
        status = terminal.process.wait(patience())
        self.assertEqual([log.read_text() for log in self.folder.glob("races.*")], [])
        self.assertEqual(status, 0, terminal.output[-3000:])
