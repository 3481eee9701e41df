"""Adding, editing, pausing and removing probes from the keyboard."""
import os
import resource
import signal
import subprocess

from guest.probing import PROBED, STALL, ProbeCase
from harness.case import quick, without_sanitizers
from harness.terminal import state_of
from harness.waiting import wait_until
from harness.workload import Workload

PLUS = Workload("plus.cc", "-O2", "-g")


class ProbeKeys(ProbeCase):
    def watch_rounds(self, *options, **more):
        """Each call of `self.round()` then calls z 300 times from x and 700 times from y."""
        process = self.start_gated(self.copy(PROBED), "rounds")
        self.reach_gate(process)

        def one_round():
            self.open_gate(process)
            self.reach_gate(process)

        self.round = one_round
        terminal = self.terminal("-p", process.pid, "--budget", 0, *options, **more)
        terminal.wait_for("Symbols")
        return terminal

    def test_b_probes_the_selected_function(self):
        process = self.start(self.copy(PROBED), "forever")
        terminal = self.terminal("-p", process.pid, size=(80, 24))
        terminal.wait_for(r"probed +z\b")
        terminal.answer("/", "Search", "forever")
        terminal.answer("\\", "Filter", "x")
        terminal.wait_for_selected(r"probed +x\b")
        terminal.press("b")
        terminal.wait_for("Count the calls of: probed:x")
        terminal.press("Enter")
        terminal.wait_for(r"100\.0%.* forever . main")
        terminal.wait_for(r"probes: 1 +tracing cost ~\d")
        terminal.wait_for(r"over budget")
        terminal.answer("B", "Budget", "0")
        terminal.wait_for_no(r"over budget|~\d+,\d")
        terminal.wait_for(r"100\.0%.* forever . main")

    def test_calls_missed_under_ctrl_z_are_admitted_until_a_reset(self):
        terminal = self.watch_rounds("--probe", "z", size=(160, 40))
        terminal.press("3")
        self.round()
        terminal.wait_for(r" 1,000 .* z\b")
        os.kill(terminal.pid, signal.SIGTSTP)
        wait_until(lambda: state_of(terminal.pid) == "T", "functop to stop")
        self.round()
        os.kill(terminal.pid, signal.SIGCONT)
        terminal.wait_for(r">1,000 .* z\b")
        terminal.press("z")
        terminal.wait_for(r" 0 +z\b")

    @without_sanitizers
    def test_a_reset_forgets_calls_whose_stacks_have_not_been_read_yet(self):
        process = self.start_gated(self.copy(PROBED), "rounds")
        self.reach_gate(process)
        stall = {"LD_PRELOAD": str(STALL), "STALL_AT": f"/proc/{process.pid}/status"}
        terminal = self.terminal("-p", process.pid, "-F", 0, "--budget", 0, "--probe", "z",
                                 env=stall)
        wait_until((self.folder / "stalled").exists, "functop to look for the process")
        terminal.press("z")
        wait_until(lambda: "updating" in terminal.frame(), terminal.frame)
        self.open_gate(process)
        self.reach_gate(process)
        (self.folder / "stalled").unlink()
        terminal.wait_for(r" 0 +z\b")
        self.open_gate(process)
        self.reach_gate(process)
        process.kill()
        terminal.wait_for(r"exited[\s\S]* 1,000 +▾ z\b")

    def test_a_process_that_could_not_be_probed_is_admitted_after_a_reset_too(self):
        shell = self.start("bash", stdin=subprocess.PIPE)
        terminal = self.terminal("-p", shell.pid, "-F", 0, "--probe", "libc:fork", size=(160, 40))
        terminal.wait_for(r" 0 +fork")
        # The status line holds only the latest of the shortage's messages.
        terminal.press("6")
        limits = resource.prlimit(terminal.pid, resource.RLIMIT_NOFILE)
        # Fewer than it has open, but no fewer than it polls, since poll() would refuse those.
        resource.prlimit(terminal.pid, resource.RLIMIT_NOFILE, (os.cpu_count() + 6, limits[1]))
        print("(read -r line)", file=shell.stdin, flush=True)
        terminal.wait_for("a process is not being probed")
        resource.prlimit(terminal.pid, resource.RLIMIT_NOFILE, limits)
        terminal.press("3")
        terminal.wait_for(r">1 +▾ fork")
        terminal.press("z")
        terminal.wait_for(r">0 +fork")

    @quick
    def test_a_probe_is_edited_paused_reset_and_removed(self):
        terminal = self.watch_rounds("--probe", "z")
        terminal.press("3")
        self.round()
        terminal.wait_for(r"70\.0% .* 700 .* y . callers")
        terminal.press("T")
        terminal.wait_for("Pause probe: probed:z")
        terminal.press("Enter")
        terminal.wait_for(r"z +paused")
        self.round()
        terminal.press("z")
        terminal.wait_for_no(" 700 ")
        terminal.is_refused("e", "Change probe to: probed:z", "z sum=nothing",
                            "no parameter 'nothing'")
        terminal.wait_for(r"z +paused")
        terminal.answer("e", "Change probe to", "z sum=n hist=n")
        terminal.wait_for(r"z sum=n hist=n +probed")
        terminal.wait_for_no("paused")
        self.round()
        terminal.wait_for(r" 700 .* -1,400 .* y . callers")
        terminal.wait_for(r"Values of n +of z\n +-3 to -2 +700 ")
        terminal.press("x")
        terminal.wait_for("Remove probe: probed:z sum=n hist=n")
        terminal.press("Enter")
        terminal.wait_for("Press b to count")

    def test_a_reset_loses_no_hit(self):
        terminal = self.watch_rounds("--probe", "z")
        terminal.press("3")
        self.round()
        terminal.wait_for(r" 1,000 +. z ")
        terminal.press("z")
        terminal.wait_for(r" 0 +z ")
        self.round()
        self.round()
        terminal.wait_for(r" 2,000 +. z ")

    @quick
    def test_v_shows_the_tree_of_callers_and_the_latest_calls(self):
        terminal = self.watch_rounds("--probe", "z time if n < 0")
        self.round()
        terminal.press("3")
        terminal.wait_for(r"AVG +P99 +MAX")
        terminal.press("H")
        terminal.wait_for(r"Durations +of z")
        terminal.press("v")
        terminal.wait_for(r"tree of callers[\s\S]* 700 .* y +probed\n.* 700 .* callers +probed")
        terminal.press("v")
        terminal.wait_for(r"latest calls[\s\S]*probed +\d+ +. z\(n=-2\) in \d.* . y . callers")

    def test_overloads_open_a_picker(self):
        terminal = self.terminal("--", self.copy(PLUS), 10**12)
        terminal.wait_for("add")
        terminal.answer("b", "Count the calls of", "add sum=arg0")
        terminal.wait_for(r"add\(int\) sum=arg0\n +add\(int, int\) sum=arg0\n Probe which")
        terminal.press("Down", "Enter")
        terminal.wait_for(r"add\(int, int\) sum=arg0 +plus.*\n.*100\.0%.* large\(\) . main")
