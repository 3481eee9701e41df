"""The whole system as root, and what an ordinary user gets at each perf_event_paranoid."""
from pathlib import Path

from harness.case import AS_NOBODY, quick

from .emulated import DOZER, FOREVER, GuestCase, with_live_lists

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


@with_live_lists
class Privileges(GuestCase):
    def set_paranoid(self, level):
        self.addCleanup(PARANOID.write_text, PARANOID.read_text())
        PARANOID.write_text(str(level))

    @quick
    def test_root_sees_the_whole_system_by_default(self):
        self.start(*AS_NOBODY, DOZER, FOREVER)
        terminal = self.terminal()
        terminal.wait_for(r"whole system +CPU [\d.]+% +idle \d+% +cpu-clock 99 Hz")
        terminal.wait_for(r"layers +inner")
        terminal.wait_for(r"\[kernel\] +[a-z_]")

    def test_doctor_finds_nothing_missing_for_root(self):
        output = self.functop("doctor").stdout
        for subject in ("sampling", "the whole system", "kernel names", "graph", "probes"):
            self.assertRegex(output, rf"\nok +{subject}  ")

    def test_debians_default_is_explained(self):
        self.set_paranoid(3)
        result = self.functop("-b", "--", "true", prefix=AS_NOBODY, status=1)
        self.assertRegex(result.stderr, r"\Afunctop: .*perf_event_paranoid.*\n\Z")

    def test_an_ordinary_user_gets_their_own_processes(self):
        self.set_paranoid(2)
        self.start(self.copy(DOZER, "roots"), FOREVER)
        self.start(*AS_NOBODY, DOZER, FOREVER)
        terminal = self.terminal("-F", 99, prefix=AS_NOBODY)
        terminal.wait_for("your own processes")
        terminal.wait_for(r"layers +inner")
        self.assertNotIn("roots", terminal.screen())
