"""Sizes, character sets and colours, and the terminal left as it was on every way out."""
import os
import re
import signal

from harness.case import Case, quick, without_sanitizers
from harness.terminal import has_ended
from harness.waiting import wait_until
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")
COLOUR = r"\x1b\[(\d+;)*[34][0-7](;\d+)*m"


class TerminalCase(Case):
    def watch_split(self, *arguments, **options):
        self.need_sampling()
        terminal = self.terminal(*arguments, "--", SPLIT, 10**9, **options)
        terminal.wait_for(r"split +burn")
        terminal.wait_for(r"split +heavy")
        return terminal


class Drawing(TerminalCase):
    @quick
    def test_80x24_has_the_header_one_pane_that_names_the_others_and_the_footer(self):
        lines = self.watch_split(size=(80, 24)).screen().splitlines()
        header = " ".join(lines[:2])
        self.assertRegex(header, r"functop .* pid \d+ split .*(cycles|cpu-clock) 999 Hz")
        self.assertRegex(header, r"lost \d+ .*own cost \d")
        titles = [line for line in lines if line.startswith("─")]
        self.assertEqual([re.findall(r"\d \w+", title) for title in titles],
                         [["1 Symbols", "2 Graph", "3 Probes", "4 Flame", "5 Processes", "6 Log"]])
        self.assertRegex(lines[22], r"^ Enter callers .*b count calls")
        self.assertRegex(lines[23], r"\? help  q quit$")

    def test_o_and_a_tall_screen_put_the_graph_and_the_probes_below(self):
        stacked = r"^─ \[1 Symbols[\s\S]*^─ 2 Graph.*\n─ 3 Probes"
        terminal = self.watch_split(size=(80, 24))
        terminal.press("O")
        terminal.wait_for(stacked)
        terminal.press("O")
        terminal.wait_for_no(stacked)
        terminal.resize(80, 40)
        terminal.wait_for(stacked)

    @quick
    def test_help_opens_scrolls_and_closes(self):
        terminal = self.watch_split(size=(80, 24))
        terminal.press("?")
        terminal.wait_for(r"The Symbols pane")
        terminal.press("G")
        terminal.wait_for(r"^ +q F10 +Quit\.$")
        terminal.press("Escape")
        terminal.wait_for(r"split +burn")

    @quick
    def test_a_resize_redraws_and_keeps_the_cursor(self):
        terminal = self.watch_split(size=(80, 24))
        terminal.answer("/", "Search:", "heavy")
        terminal.wait_for_selected("heavy")
        for columns, rows in ((160, 50), (1, 1), (7, 3), (100, 30)):
            terminal.resize(columns, rows)
            if columns >= 80:
                terminal.wait_for(rf"\A(.*\n){{{rows - 1}}}.*q quit\n\Z")
                terminal.wait_for(rf"^(?=─ \[1 Symbols).{{{columns}}}$")
                terminal.wait_for_selected("heavy")

    @quick
    def test_ascii_where_there_is_no_utf8(self):
        for arguments, env in ((["--ascii"], {}), ([], {"LC_ALL": "C"}),
                               ([], {"LANG": "xx_XX.UTF-8"})):
            with self.subTest(arguments=arguments, env=env):
                terminal = self.watch_split(*arguments, env=env)
                terminal.press("Enter")
                terminal.wait_for(r"v Callers")
                self.assertTrue(terminal.screen().isascii(), terminal.screen())
                terminal.close()

    def test_without_colour_the_cursor_still_shows(self):
        self.assertRegex(self.watch_split().screen(attributes=True), COLOUR)
        for arguments, env in ((["--no-color"], {}), ([], {"NO_COLOR": "1"}),
                               ([], {"TERM": "vt100"})):
            with self.subTest(arguments=arguments, env=env):
                terminal = self.watch_split(*arguments, env=env)
                terminal.wait_for_selected("burn")
                self.assertNotRegex(terminal.screen(attributes=True), COLOUR)
                terminal.close()

    def test_an_unknown_terminal_is_taken_for_xterm(self):
        self.watch_split(env={"TERM": "no-such-terminal"}).wait_for("xterm is assumed")


class Leaving(TerminalCase):
    def command_pid(self, terminal):
        return int(terminal.wait_for(r"pid (\d+) split")[1])

    @quick
    def test_quitting_restores_the_terminal_and_ends_the_command(self):
        for key in ("q", "C-c"):
            with self.subTest(key):
                terminal = self.watch_split()
                command = self.command_pid(terminal)
                terminal.press(key)
                self.assertEqual(terminal.exit_status(), 0)
                self.assertTrue(terminal.is_restored())
                self.assertTrue(has_ended(command))

    def test_a_signal_restores_the_terminal(self):
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1):
            with self.subTest(number):
                terminal = self.watch_split()
                os.kill(terminal.pid, number)
                self.assertTrue(terminal.is_restored())

    @without_sanitizers
    def test_a_crash_restores_the_terminal(self):
        for number in (signal.SIGSEGV, signal.SIGABRT):
            with self.subTest(number):
                terminal = self.watch_split(prefix=["prlimit", "--core=0"])
                command = self.command_pid(terminal)
                os.kill(terminal.pid, number)
                self.assertEqual(terminal.exit_status(), 128 + number)
                self.assertTrue(terminal.is_restored())
                wait_until(lambda: has_ended(command), "the command to end with functop")

    def test_it_exits_when_the_terminal_goes_away_without_a_signal(self):
        terminal = self.watch_split(prefix=["env", "--ignore-signal=HUP"])
        pid = terminal.pid
        terminal.hang_up()
        wait_until(lambda: has_ended(pid), "functop to end")

    def test_a_count_of_refreshes_ends_it(self):
        self.need_sampling()
        terminal = self.terminal("-n", 2, "-d", 0.1, "--", SPLIT, 10**9)
        self.assertEqual(terminal.exit_status(), 0)
        self.assertTrue(terminal.is_restored())
