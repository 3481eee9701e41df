"""Stepping through time, saving, and following another machine."""
import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess

from harness import places
from harness.case import Case, Report, quick
from harness.sampled import SampledCase
from harness.terminal import Terminal, has_ended
from harness.waiting import wait_until
from harness.workload import Workload

from live import made

PHASES = Workload("phases.c", "-O2")
FOREVER = 10**9
# While a test waits for seconds to pass, its workload leaves the CPU to others.
NAP = 30000
SSHD = shutil.which("sshd", path="/usr/sbin:/sbin:/usr/bin") or "sshd"


def top_row(name):
    return rf"SYMBOL\n.* {name}\n"


class InAFile(Case):
    def press(self, *keys, then):
        self.screen.press(*keys)
        self.screen.wait_for(then)

    @quick
    def test_brackets_step_through_all_of_it(self):
        self.screen = self.terminal("open", made.with_spike(self.new_path(), 60, 23), size=(80, 24))
        self.screen.wait_for(r"over 60.0 s")
        self.press("]", then=r"from 0.0 to 10.0 s\s+100 samples")
        self.press("[", then="this is the start")
        self.press("]", "]", then=r"from 20.0 to 30.0 s\s+190 samples")
        self.press("{", "{", "{", "]", "]", then=r"from 22.0 to 23.0 s(.*\n)+.* 90.0% .* spike")
        self.screen.wait_for(r"^ 0 s ▁+█+▁+ 60 s$")
        self.press("Escape", then=r"over 60.0 s\s+690 samples")
        self.press("[", then="from 50.0 to 60.0 s")
        self.press("]", then="this is the end")

    def test_a_file_of_hours_keeps_its_start_and_every_sample(self):
        self.screen = self.terminal("open", made.with_spike(self.new_path(), 10000, 5))
        self.screen.wait_for("100,090 samples")
        self.press("]", then=r"from 0.0 to 120.0 s\s+1,290 samples")
        self.screen.answer("w", "Save as", "copy")
        self.screen.wait_for("saved a recording as copy")
        self.assertEqual(self.folded("copy"),
                         {("app", "main", "steady"): 100000, ("app", "main", "spike"): 90})

    def test_w_keeps_every_source_even_where_seconds_had_to_be_summed(self):
        for original in sorted((places.TESTS / "recordings").glob("*.functop")):
            # The history holds 8,192 seconds apart.
            path = made.lengthened(original, self.new_path(), 9000)
            self.screen = self.terminal("open", path)
            self.screen.answer("w", "Save as", f"{path}.copy")
            self.screen.wait_for("saved a recording")
            for view in json.loads(original.with_suffix(".json").read_text()):
                self.assertCountEqual(self.report(f"{path}.copy", view).rows,
                                      self.report(original, view).rows, view)

    @quick
    def test_w_exports_the_stretch_and_replaces_no_file(self):
        self.screen = self.terminal("open", made.with_spike(self.new_path(), 60, 3))
        self.press("]", then="from 0.0 to 10.0 s")
        self.screen.answer("w", "Save as", "view.json")
        self.screen.wait_for("saved the symbols view in json as view.json")
        saved = (self.folder / "view.json").read_text()
        self.assertEqual(Report(saved).meta["samples"], 190)
        for name, message in [("view.json", "exists already"), ("no/x", "cannot write no/x")]:
            self.screen.is_refused("w", "Save as", name, message)
        self.assertEqual((self.folder / "view.json").read_text(), saved)


class Live(SampledCase):
    def test_a_spike_that_has_passed_can_be_seen_and_saved(self):
        screen = self.terminal("--", PHASES, 2000, FOREVER, NAP, size=(80, 24))
        screen.wait_for(" early")
        screen.wait_for_no(" early")
        screen.press(*"[" * 30)
        screen.wait_for(r"from 0.0 to (.*\n)+.*% .* early\n")
        screen.press(*"]" * 60)
        screen.wait_for(r"last 10 s(.*\n)+.*" + top_row("late"))

        screen.answer("w", "Save as", "saved")
        screen.wait_for("saved a recording as saved")
        self.assertEqual((self.folder / "saved").stat().st_mode & 0o777, 0o600)
        self.assertEqual(self.report("saved", "symbols").meta["notes"], [])
        start = self.report("saved", "symbols", "--to", 2)
        self.assertGreater(start.share("total", symbol="early"), 95)
        self.assertFalse(self.report("saved", "symbols", "--from", 5).where(symbol="early"))


class Stream(SampledCase):
    def pipeline(self, writer):
        self.need_programs("tmux")
        # The shell outlives both. A hang-up during LeakSanitizer's check would leave it spinning.
        line = f"trap : INT TERM; {shlex.join(map(str, writer))} | {self.binary} open -"
        screen = Terminal(["sh", "-c", line], (80, 24), {}, self.folder)
        self.addCleanup(screen.close)
        self.addCleanup(screen.press, "C-c")
        return screen

    def start_sshd(self):
        """Returns the command that logs in to a server of our own, on loopback."""
        self.need_programs(SSHD, "ssh", "ssh-keygen")
        # As root it will not start without this empty folder.
        if not os.geteuid() and not os.path.exists("/run/sshd"):
            os.mkdir("/run/sshd", 0o755)
            self.addCleanup(os.rmdir, "/run/sshd")
        for key in "host", "user":
            self.run_program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        (self.folder / "config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {self.folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {self.folder}/user.pub\nStrictModes no\nUsePAM no\n"
            "AuthenticationMethods publickey\n")
        (self.folder / "known").write_text(
            f"[127.0.0.1]:{port} {(self.folder / 'host.pub').read_text()}")
        server = self.start(SSHD, "-D", "-e", "-f", self.folder / "config", stderr=subprocess.PIPE)
        self.assertIn("Server listening", server.stderr.readline())
        return ["ssh", "-F", "none", "-i", "user", "-p", port, "-o", "UserKnownHostsFile=known",
                "-o", "BatchMode=yes", "-o", "IdentityAgent=none",
                f"{getpass.getuser()}@127.0.0.1"]

    def test_over_ssh_it_is_live_one_way_and_gets_every_key(self):
        workload = self.start(PHASES, 0, FOREVER, NAP)
        screen = self.pipeline([*self.start_sshd(), f"echo $$ >{self.folder}/recorder;", "exec",
                                self.binary, "record", "-o", "-", "-p", workload.pid])
        screen.wait_for(r"STREAM(.*\n)+.*" + top_row("late"))
        screen.wait_for(r"last ([3-9]|10) s")
        # ssh reads the terminal too, and would take its share of these.
        screen.press("/")
        for count in range(1, 21):
            screen.press("x")
            screen.wait_for("Search: " + "x" * count)
        screen.press("Escape")
        screen.wait_for_no("Search:")
        for key in "f", "b", "p", "T":
            screen.press(key)
            screen.wait_for("the stream is one-way")
            screen.press("j")
            screen.wait_for_no("one-way")
        screen.answer("w", "Save as", "remote")
        screen.wait_for("saved a recording as remote")
        self.assertGreater(self.report("remote", "symbols").share("total", symbol="late"), 99)

        screen.press("q")
        self.assertEqual(screen.exit_status(), 0)
        self.assertTrue(screen.is_restored())
        recorder = int((self.folder / "recorder").read_text())
        wait_until(lambda: has_ended(recorder), "the other end to stop recording")
        self.assertIsNone(workload.poll())

    @quick
    def test_a_stream_that_ends_or_breaks_stays_on_screen(self):
        path = made.with_spike(self.new_path(), 60, 3)
        for writer, message in [(["cat", path], "the stream has ended"),
                                (["head", "-c", -5, path], "standard input is cut short")]:
            screen = self.pipeline(writer)
            screen.wait_for(r"over 60.0 s\s+690 samples(.*\n)+.*" + message)

    @quick
    def test_trace_pipe_is_followed_as_it_is_written(self):
        os.mkfifo(self.folder / "pipe")
        screen = self.pipeline(["cat", "pipe"])
        with open(self.folder / "pipe", "w", buffering=1) as pipe:
            for calls in 1, 2, 3:
                pipe.write(" 0)               |  vfs_read() {\n 0)   1.000 us    |    inner();\n"
                           " 0)   3.000 us    |  }\n")
                screen.wait_for(rf" {calls} +3.0 us .* vfs_read")
