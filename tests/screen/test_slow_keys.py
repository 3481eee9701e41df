"""Finding out from the keyboard why a call was slow."""
import signal

from guest.slowness import SLOW_CALLS, SlowCase
from harness.case import quick


class SlowKeys(SlowCase):
    def watch(self, reason, *options):
        self.process = self.start_gated(self.copy(SLOW_CALLS), reason)
        self.reach_gate(self.process)
        return self.terminal("-p", self.process.pid, "--budget", 0, *options, size=(80, 24))

    @quick
    def test_enter_opens_a_slow_call_and_v_sums_them_all(self):
        terminal = self.watch("lock", "--probe", "handle slow=100ms")
        terminal.wait_for("No call has taken 100 ms or more so far")
        self.open_gate(self.process)
        terminal.wait_for(r"(\d+ ms +\d+% waiting for a lock in lookup.*\n.*?){3}")
        terminal.wait_for(r"handle\(request=-\d\) = -\d in thread slow_calls")
        terminal.press("Enter")
        terminal.wait_for("one slow call")
        terminal.wait_for(r"ended by thread compactor \(\d+\)")
        terminal.press("Escape")
        terminal.wait_for("slow calls, slowest first")
        terminal.press("v")
        terminal.wait_for(r"handle, 3 slow calls")
        terminal.wait_for(r"a normal call takes")

    def test_a_call_that_hangs_is_listed_before_it_ends(self):
        terminal = self.watch("hang", "--probe", "handle slow=100ms")
        terminal.wait_for("No call has taken")
        self.open_gate(self.process)
        terminal.wait_for(r">[\d.]+ m?s +not finished: \d+% waiting for another thread in hang")
        self.process.send_signal(signal.SIGUSR1)
        terminal.wait_for_no("not finished")
        terminal.wait_for(r"handle\(request=-1\) = -2")

    def test_o_offers_the_p99_of_a_timed_function(self):
        terminal = self.watch("timer", "--probe", "handle time")
        terminal.wait_for(r"probes: 1")
        self.open_gate(self.process)
        terminal.wait_for(r"\b[3-9] over 100\s+ms")
        terminal.press("o")
        terminal.wait_for(r"handle.* slow=2\d\d(\.\d+)?ms")
        terminal.press("Enter")
        terminal.wait_for(r"No call has taken 2\d\d ms or more so far")
