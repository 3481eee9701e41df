"""The runner itself, on a copy of the harness that has a few made-up tests and no real guest."""
import re
import shutil
import signal
import string
import subprocess

from harness import places
from harness.case import Case, quick, without_sanitizers
from harness.terminal import has_ended
from harness.waiting import patience, wait_until

# Files in the folder above tests/ steer these, and note what they did.
HEAD = '''
import os, signal
from harness import places
from harness.case import Case, on_every_kernel, quick, without_sanitizers


def note(name, line):
    with open(places.SOURCE / name, "a") as file:
        print(line, file=file)


class Steps(Case):
    @classmethod
    def setUpClass(cls):
        note("set-ups", cls.__module__)

    def step(self):
        name = self.id().split(".")[0] + self.id()[-2:]
        note("ran", name)
        if (places.SOURCE / f"hold-{name}").exists():
            note("pids", f"{os.getpid()} {self.start('sleep', 'infinity').pid}")
            signal.pause()
        if (places.SOURCE / f"crash-{name}").exists():
            os._exit(1)
        self.assertFalse((places.SOURCE / f"fail-{name}").exists())

'''
TESTS = {
    "live": """
    @quick
    def test_a(self): self.step()
    @without_sanitizers
    def test_b(self): self.step()
    def test_c(self): self.step()
""", "guest": """
    @quick
    def test_a(self): self.step()
    @on_every_kernel
    def test_b(self): self.step()
    def test_c(self): self.step()
"""}
QEMU = """
import subprocess
SERIES, ARM64_SERIES, Unavailable, Kernel = ("first", "second"), (), LookupError, str

class Guest:
    def __init__(self, kernel, build, out, command):
        self.process = subprocess.Popen([part.replace("/out", str(out)) for part in command],
                                        cwd="tests")
    __enter__ = lambda self: self
    last_words = lambda self: ""
    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
"""
HOST = ["live.a", "live.b", "live.c"]
GUESTS = ["guest.a first", "guest.b first", "guest.c first", "guest.b second"]


def results(output, outcome="passed"):
    found = re.findall(rf"(?m)^{outcome} +(\w+)\.\S+_(\w)(?: \[(\w+)\])?", output.split("\n\n")[0])
    return [f"{folder}.{letter} {label}".strip() for folder, letter, label in found]


@without_sanitizers
class Runner(Case):
    def setUp(self):
        super().setUp()
        tests = self.folder / "tests"
        shutil.copytree(places.TESTS / "harness", tests / "harness")
        shutil.copy(places.TESTS / "run", tests)
        (tests / "harness/qemu.py").write_text(QEMU)
        for folder, text in TESTS.items():
            (tests / folder).mkdir()
            (tests / folder / "test_steps.py").write_text(HEAD + text)
        (self.folder / "build").mkdir()
        (self.folder / "build/functop").write_text("one build")
        self.command = ["tests/run", "--build", "build", "--jobs", 1, "Steps"]

    def run_tests(self, *options, status=0):
        return self.run_program(*self.command, *options, status=status).stdout

    def noted(self, name):
        path = self.folder / name
        return path.read_text().split() if path.exists() else []

    def test_each_test_gets_its_builds_and_kernels_and_the_host_comes_first(self):
        self.assertEqual(results(self.run_tests()), HOST + GUESTS)
        self.assertEqual(len(self.noted("set-ups")), 3)
        self.assertEqual(results(self.run_tests("--sanitized", "build")),
                         ["live.b", "live.a sanitized", "live.c sanitized", *GUESTS])
        self.assertEqual(results(self.run_tests("--kernel", "second")),
                         HOST + [f"guest.{letter} second" for letter in "abc"])
        self.assertCountEqual(results(self.run_tests("--quick")), ["live.a", "guest.a first"])

    @quick
    def test_it_stops_at_the_first_failure_and_goes_on_from_there(self):
        for name in "fail-live_b", "hold-live_c":
            (self.folder / name).touch()
        output = self.run_tests("--fail-fast", status=1)
        self.assertEqual((results(output), results(output, "failed")), (["live.a"], ["live.b"]))
        self.assertNotIn("guest_a", self.noted("ran"))
        for name in "fail-live_b", "hold-live_c":
            (self.folder / name).unlink()
        output = self.run_tests("--resume")
        self.assertEqual(results(output), HOST[1:] + GUESTS)
        self.assertRegex(output, r"\n7 passed, 0 failed, 0 skipped\n\Z")

    def test_a_signal_ends_workers_guests_and_their_programs(self):
        for number, held, rest in ((signal.SIGINT, "live_b", HOST[1:] + GUESTS),
                                   (signal.SIGTERM, "guest_c", GUESTS[2:])):
            (self.folder / f"hold-{held}").touch()
            runner = self.start("env", "--default-signal", *self.command, stdout=subprocess.PIPE)
            before = []
            while len(before) < len(HOST + GUESTS) - len(rest):
                before += results(runner.stdout.readline())
                self.assertIsNone(runner.poll())
            pids = wait_until(lambda: self.noted("pids"), "the test to start its program")
            runner.send_signal(number)
            self.assertEqual(runner.wait(patience()), 1)
            self.assertRegex(runner.stdout.read(), rf"--resume.*\n{len(before)} passed, 0 failed")
            self.assertEqual([has_ended(pid) for pid in pids], [True, True])
            for name in f"hold-{held}", "pids":
                (self.folder / name).unlink()
            self.assertEqual(results(self.run_tests("--resume")), rest)

    def test_results_of_another_binary_or_other_tests_are_not_trusted(self):
        self.command[-1] = "live."
        self.run_tests()
        self.assertEqual(results(self.run_tests("--resume")), [])
        for changed in "build/functop", "tests/live/test_steps.py", "tests/harness/case.py":
            with open(self.folder / changed, "a") as file:
                file.write("\n")
            self.assertEqual(results(self.run_tests("--resume")), HOST, changed)
        self.assertEqual(results(self.run_tests()), HOST)

    def test_a_worker_that_dies_fails_what_it_has_not_reported(self):
        (self.folder / "crash-live_b").touch()
        self.command[-1] = "live."
        self.assertRegex(self.run_tests(status=1), r"\n1 passed, 2 failed, 0 skipped\n\Z")

    def test_a_guest_that_dies_fails_what_it_has_not_reported(self):
        (self.folder / "crash-guest_a").touch()
        self.command[-1] = "guest."
        self.assertRegex(self.run_tests(status=1), r"\n1 passed, 3 failed, 0 skipped\n\Z")

    def test_one_guest_takes_the_tests_that_another_has_no_time_for(self):
        (self.folder / "tests/guest/test_steps.py").write_text(HEAD + "".join(
            f"    def test_{letter}(self): self.step()\n" for letter in string.ascii_lowercase))
        (self.folder / "hold-guest_a").touch()
        runner = self.start("tests/run", "--build", "build", "--jobs", 6, "guest.")
        wait_until(lambda: "guest_z" in self.noted("ran") and self.noted("pids"), "the last test")
        runner.terminate()
        runner.wait(patience())
        # The guest that is held has the next test in hand.
        self.assertCountEqual(self.noted("ran"),
                              [f"guest_{letter}" for letter in string.ascii_lowercase
                               if letter != "b"])
