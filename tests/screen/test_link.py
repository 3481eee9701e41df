"""A bad link: a terminal that stops reading, and one of any size."""
import os
import random
import re
import select
import signal
from pathlib import Path

from harness.case import quick
from harness.raw_terminal import RawTerminal
from harness.sampled import SampledCase
from harness.terminal import state_of
from harness.waiting import patience, wait_until
from harness.workload import Workload

THRONG = Workload("throng.c", "-O2", "-pthread")
SPLIT = Workload("split.c", "-O2", "-g")


class Stalls(SampledCase):
    def watch(self, *arguments):
        self.target = self.start_gated(THRONG, "forks", 1, 3000000)
        self.reach_gate(self.target)
        terminal = RawTerminal(self, [self.binary, "-p", self.target.pid, *arguments])
        terminal.wait_for("999 Hz")
        return terminal

    def test_no_sample_is_lost(self):
        terminal = self.watch()
        terminal.stall()
        self.open_gate(self.target)
        self.reach_gate(self.target)
        terminal.is_reading = True

        def saved_samples():
            path = self.new_path(".functop")
            terminal.type(f"w\x15{path}\r")
            wait_until(lambda: not self.functop("report", path, status=None).returncode, "a file")
            meta = self.report(path, "symbols").meta
            self.assertEqual(meta["lost"], 0)
            return meta["samples"]

        wait_until(lambda: saved_samples() > 2850, "the samples of three seconds")
        self.assertLess(saved_samples(), 3300)

    def test_a_loss_shows_though_no_sample_follows_it(self):
        target = self.start_gated(THRONG, "threads", 1, 1500000)
        self.reach_gate(target)
        terminal = RawTerminal(self, [self.binary, "-p", target.pid])
        terminal.wait_for("lost 0")
        terminal.process.send_signal(signal.SIGSTOP)
        self.finish(target)
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for("lost samples skew")

    def test_it_can_still_be_ended(self):
        for name, end in [("q", lambda: terminal.type("q")),
                          ("SIGTERM", lambda: terminal.process.terminate())]:
            with self.subTest(name):
                terminal = self.watch()
                terminal.stall()
                end()
                self.assertEqual(terminal.process.wait(patience()), 0)
                self.assertTrue(terminal.has_its_modes_back())

    def test_so_it_can_after_ctrl_s(self):
        terminal = self.watch()
        terminal.type("\x13")
        wait_until(lambda: not select.select([], [terminal.slave], [], 0)[1], "output to stop")
        terminal.process.terminate()
        self.assertEqual(terminal.process.wait(patience()), 0)

    @quick
    def test_a_key_during_the_stall_is_obeyed_and_the_screen_recovers(self):
        terminal = self.watch()
        terminal.stall()
        terminal.type("?")
        wait_until(lambda: not terminal.unread_keys(), "the key to be read")
        terminal.is_reading = True
        wait_until(lambda: "Each row is" in terminal.output, "the help")

    def test_ctrl_z_stops_it_and_the_screen_recovers(self):
        terminal = self.watch()
        terminal.stall()
        terminal.process.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(terminal.process.pid) == "T", "functop to stop")
        self.assertTrue(terminal.has_its_modes_back())
        terminal.is_reading = True
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_for("999 Hz")
        terminal.type("?")
        wait_until(lambda: "Each row is" in terminal.output, "the help")

    def test_drawing_never_ignores_ctrl_z(self):
        """To ignore a signal for a moment is to discard one that is pending."""
        terminal = self.watch()
        status = Path(f"/proc/{terminal.process.pid}/status")
        for _ in range(50):
            terminal.type("\f")
            for _ in range(200):
                ignored = int(re.search(r"SigIgn:\s*(\w+)", status.read_text())[1], 16)
                self.assertFalse(ignored & 1 << signal.SIGTSTP - 1)
            wait_until(lambda: not terminal.unread_keys(), "the key to be read")

    def test_batch_output_that_nobody_reads_can_be_ended(self):
        unread, output = os.pipe()
        self.addCleanup(os.close, unread)
        self.addCleanup(os.close, output)
        functop = self.start(self.binary, "-b", "-d", 0.1, "--", SPLIT, 10**9, stdout=output)
        wait_until(lambda: select.select([unread], [], [], 0)[0], "the first frame")
        while select.select([], [output], [], 0)[1]:
            os.write(output, bytes(select.PIPE_BUF))
        wait_until(lambda: "pipe" in open(f"/proc/{functop.pid}/wchan").read(), "a write to block")
        functop.send_signal(signal.SIGTERM)
        self.assertEqual(functop.wait(patience()), 0)


class Sizes(SampledCase):
    # Each pane, a drill, an annotation, the help and a prompt.
    PAGES = ["1", "2", "3", "4", "5", "6", "1\r", "a", "?", "?/burn", "\r["]
    SIZES = [(1, 1), (2, 1), (1, 9), (3, 2), (9, 3), (80, 4), (20, 6), (0, 0), (900, 300)]

    def watch(self, size):
        terminal = RawTerminal(self, [self.binary, "--", SPLIT, 10**9], size)
        wait_until(lambda: terminal.output, "the first frame")
        return terminal

    def assert_survived(self, terminal):
        terminal.resize(120, 40)
        terminal.wait_for("quit")
        terminal.type("q")
        self.assertEqual(terminal.process.wait(patience()), 0)
        self.assertTrue(terminal.has_its_modes_back())

    @quick
    def test_every_page_at_every_small_size(self):
        terminal = self.watch((1, 1))
        terminal.resize(120, 40)
        terminal.wait_for("heavy")
        for keys in self.PAGES:
            terminal.type(keys)
            for size in self.SIZES:
                terminal.resize(*size)
                terminal.type("\f")
                wait_until(lambda: not terminal.unread_keys() or terminal.process.poll(), "a frame")
        self.assert_survived(terminal)

    def test_a_storm_of_resizes(self):
        terminal = self.watch((80, 24))
        terminal.wait_for("heavy")
        chance = random.Random(1)
        for keys in self.PAGES:
            terminal.type(keys)
            for _ in range(3000):
                terminal.resize(chance.randrange(1, 250), chance.randrange(1, 80))
        self.assert_survived(terminal)
