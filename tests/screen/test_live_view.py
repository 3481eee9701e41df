"""The live list of symbols, and choosing what it shows."""
import os
import re
import signal

from harness.case import AS_NOBODY, Case, quick
from harness.waiting import wait_until
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2")
FAMILY = Workload("family.c", "-O2", "-pthread")
FOREVER = 10**9
ROW = r"^ +<?[\d.]+ +<?([\d.]+)% +<?([\d.]+)%  .{10}  (\S+) +(\S+)"


def samples(terminal):
    return int(terminal.wait_for(r"([\d,]+) samples?")[1].replace(",", ""))


def rows(terminal):
    return re.findall(ROW, terminal.screen(), re.MULTILINE)


def symbols(terminal):
    return [row[3] for row in rows(terminal)]


def is_ordered(values):
    return len(values) > 3 and values == sorted(values)


def cpu_ticks(pid):
    with open(f"/proc/{pid}/stat") as file:
        return int(file.read().rpartition(")")[2].split()[11])


class LiveView(Case):
    def setUp(self):
        super().setUp()
        self.need_sampling()

    def watch_split(self, *arguments):
        self.target = self.start(SPLIT, FOREVER)
        terminal = self.terminal("-d", 0.2, "-p", self.target.pid, *arguments)
        terminal.wait_for(r"(?s)(?=.*split +tiny)(?=.*split +light)(?=.*split +heavy)")
        return terminal

    @quick
    def test_burn_is_on_top_with_its_share_and_trend(self):
        self.watch_split().wait_for(
            r"SELF +TOTAL +TREND +IMAGE +SYMBOL\n.* (9\d|100)\.\d% .*[▁-█]  split +burn")

    @quick
    def test_sorting_keeps_the_cursor_on_its_function(self):
        terminal = self.watch_split()
        terminal.answer("/", "Search:", "light")
        terminal.press("s")
        terminal.wait_for("sorted by total")
        wait_until(lambda: is_ordered([-float(row[1]) for row in rows(terminal)]), terminal.screen)
        terminal.press("s")
        terminal.wait_for("sorted by name")
        wait_until(lambda: is_ordered(symbols(terminal)), terminal.screen)
        terminal.wait_for_selected("light")

    def test_a_search_that_finds_nothing_says_so(self):
        terminal = self.watch_split()
        terminal.answer("/", "Search:", "absent")
        terminal.press("n")
        terminal.wait_for("nothing here matches 'absent'")

    @quick
    def test_a_filter_hides_other_rows_until_escape(self):
        terminal = self.watch_split()
        terminal.answer("\\", "Filter rows:", "HEAVY")
        wait_until(lambda: symbols(terminal) == ["heavy"], terminal.screen)
        terminal.press("Escape")
        terminal.wait_for(r"split +burn")

    @quick
    def test_freezing_holds_the_figures_while_counting_goes_on(self):
        terminal = self.watch_split("--cumulative")
        terminal.press("Z", "s")
        terminal.wait_for(r"(?s)FROZEN.*sorted by total")
        frozen, ticks = samples(terminal), cpu_ticks(self.target.pid)
        wait_until(lambda: cpu_ticks(self.target.pid) > ticks + 50, "the target to run on")
        terminal.press("s")
        terminal.wait_for("sorted by name")
        self.assertEqual(samples(terminal), frozen)
        terminal.press("Z")
        wait_until(lambda: samples(terminal) > frozen + 300, terminal.screen)

    @quick
    def test_a_reset_forgets_the_samples(self):
        terminal = self.watch_split("--cumulative")
        self.target.send_signal(signal.SIGSTOP)
        os.waitpid(self.target.pid, os.WUNTRACED)
        terminal.press("z")
        terminal.wait_for(r" 0 samples")
        terminal.wait_for("No samples")
        self.target.send_signal(signal.SIGCONT)
        terminal.wait_for(r"split +burn")

    def test_the_window_slides_past_what_has_stopped(self):
        terminal = self.watch_split()
        self.target.send_signal(signal.SIGSTOP)
        terminal.wait_for(r"last 10 s +0 samples")
        terminal.press("c")
        terminal.wait_for(r"split +burn")

    @quick
    def test_p_changes_the_processes_while_running(self):
        other = self.start(FAMILY, FOREVER)
        terminal = self.watch_split()
        terminal.press("5")
        terminal.wait_for(rf" {self.target.pid} .* /")
        terminal.answer("p", "Watch PIDs", f"{self.target.pid} {other.pid}")
        terminal.wait_for(rf" {other.pid} .* /")
        terminal.answer("p", "Watch PIDs", str(other.pid))
        terminal.wait_for(rf"pid {other.pid} family")
        terminal.press("1")
        terminal.wait_for(r"family +in_main")
        self.assertNotIn("burn", symbols(terminal))

    def test_a_bad_pid_is_refused_and_watching_goes_on(self):
        terminal = self.watch_split()
        terminal.is_refused("p", "Watch PIDs", "4194305", "no process has PID 4194305")
        terminal.wait_for(rf"pid {self.target.pid} split")

    @quick
    def test_a_commands_profile_and_output_outlive_it(self):
        terminal = self.terminal("--", "sh", "-c", rf"printf 'a\033[2Jb\n'; {SPLIT} 300; exit 3")
        terminal.wait_for(r"\(exited\)")
        terminal.wait_for(r"split +burn")
        terminal.press("6")
        terminal.wait_for(r"a\\x1b\[2Jb")
        terminal.wait_for("sh exited with status 3")

    def test_panes_that_need_root_say_so_and_sampling_goes_on(self):
        with open("/proc/sys/kernel/perf_event_paranoid") as file:
            if int(file.read()) > 2:
                self.skipTest("perf_event_paranoid lets no ordinary user sample")
        self.binary = self.copy(self.binary)
        terminal = self.terminal("--", self.copy(SPLIT), FOREVER,
                                 prefix=AS_NOBODY if os.geteuid() == 0 else ())
        terminal.wait_for(r"split +burn")
        terminal.wait_for(r"2 Graph: .*root")
        terminal.wait_for(r"3 Probes: probes need root")
