"""The keys on a Python function."""
from guest.scripts import PythonCase
from harness.pythons import line_of


class PythonKeys(PythonCase):
    def test_callers_source_and_what_cannot_be_done(self):
        screen = self.terminal("-d", 0.2, "--", *self.command("split=100000"), size=(80, 24))
        screen.wait_for("P hide native")
        screen.press("P", "g")
        screen.wait_for(r"native code hidden.*\n.*\n.* (9\d|100)\.\d% .* scripted\.py +burn")
        screen.wait_for_selected("burn")
        screen.press("f")
        screen.wait_for(r"burn is not machine code, so its calls cannot be timed\. Press Enter")
        screen.press("b")
        screen.wait_for(r"burn is not machine code, so it cannot be probed\. Press Enter")
        screen.press("Enter")
        screen.wait_for(r"(?s)Callers.*heavy.*medium.*light")
        screen.press("Escape", "a")
        screen.wait_for(r"in or below burn of scripted\.py")
        screen.wait_for_selected(rf"\d% +{line_of('range(20000)')} +for _ in range")
