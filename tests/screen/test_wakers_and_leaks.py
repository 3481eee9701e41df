"""Wakers and held bytes on a screen of 80 by 24."""
from guest.amounts import AmountsCase
from guest.holding import LEAKY
from guest.waking import WOKEN


class SmallScreen(AmountsCase):
    def test_a_leak_is_shown_with_its_growth_and_its_callers(self):
        process = self.start_gated(LEAKY, "rounds", 1024)
        self.reach_gate(process)
        terminal = self.terminal("-p", process.pid, "--leaks", "--budget", 0, size=(80, 24))
        terminal.wait_for(r"leaks .* 0 B held")
        self.open_gate(process)
        terminal.wait_for(r"100 KiB held\s+1,024 blocks")
        terminal.wait_for(r"BYTES +GROWTH/s +SYMBOL\n"
                          r" +100\.0% +100\.0% +100 KiB +\+[\d.]+ [KM]iB +remember$")
        terminal.press("Enter")
        terminal.wait_for(r"Callers of remember\n.* 100 KiB .* serve$")
        terminal.press("Escape")
        terminal.wait_for_no("Callers")
        terminal.resize(120, 24)
        terminal.wait_for(r"BLOCKS +GROWTH/s.*\n.* 100 KiB +1,024 .* remember$")
        terminal.press("z")
        terminal.wait_for(r" 0 B held")

    def test_enter_on_a_wait_names_its_waker_and_y_hides_the_idle(self):
        process = self.start(WOKEN, "pool", 0)
        terminal = self.terminal("-p", process.pid, "--off-cpu", "--budget", 0, size=(80, 24))
        terminal.wait_for("await_work")
        terminal.press("y")
        terminal.wait_for(r"\d idle threads hidden")
        terminal.wait_for_no("await_work")
        terminal.answer("/", "Search", "lookup")
        terminal.wait_for_selected("lookup")
        terminal.press("Enter")
        terminal.wait_for(r"Woken by\n.* thread compactor \(\d+\) in compact\b")
        terminal.press("Down")
        terminal.wait_for_selected("thread compactor")
        terminal.press("Right")
        terminal.wait_for(r"^ +compact$")
