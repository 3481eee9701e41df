"""Each TEST of tests/unit as a Case, so that the runner treats it as it does the others."""
import subprocess

from . import places
from .case import Case, quick

PROGRAM = "tests/unit/unit"


@quick
class UnitTest(Case):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def id(self):
        return self.name

    __str__ = id

    def runTest(self):
        program = places.build() / PROGRAM
        if not program.exists():
            self.skipTest("cmocka was missing when configure ran")
        result = self.run_program(program, self.name.removeprefix("unit."), cwd=places.TESTS,
                                  status=None, env={"CMOCKA_MESSAGE_OUTPUT": "STDOUT"})
        said = result.stdout + result.stderr
        self.assertEqual(result.returncode, 0, said)
        if "[  SKIPPED ]" in said:
            self.skipTest(said)
        self.assertIn("[       OK ]", said)


def unit_tests():
    program = places.build() / PROGRAM
    if not program.exists():
        return [UnitTest("unit.all")]
    listed = subprocess.run([program, "--list"], check=True, capture_output=True, text=True).stdout
    return [UnitTest(f"unit.{name}") for name in dict.fromkeys(listed.split())]
