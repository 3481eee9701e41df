"""The base of tests that look at sampled stacks and their names."""
import collections
import contextlib
import math
import signal
import subprocess
from pathlib import Path

from . import places
from .case import Case, Report, parse_folded
from .waiting import patience, wait_until

TRUNCATED = "[truncated]"
# What a program's start and end can take, whatever its length.
STRAY_SAMPLES = 25
# On a busy CPU a thread is sampled while it gives way, in time that the next one is charged for.
SWITCHING = 0.03
# For a test that counts samples: the more there are, the less chance moves their number.
FINE_RATE = 4999
FINELY = ("-F", FINE_RATE)
# Flags for the workload of such a test. No timer ticks while a hypervisor holds the CPU back.
STEADY = ("-O2", "-include", "ticking.h", "-DTICK_HZ=200")


def user_stacks(folded):
    """{(root, ..., leaf): count}, without the thread's name and kernel or inlined frames."""
    stacks = collections.Counter()
    for frames, count in folded.items():
        stacks[tuple(name for name in frames[1:] if not name.endswith(("_[k]", "_[i]")))] += count
    return stacks


def holds(frames, names):
    return any(frames[at:at + len(names)] == names for at in range(len(frames)))


def count_through(stacks, *names):
    """The samples whose stacks have these frames, one after the other."""
    return sum(count for frames, count in stacks.items() if holds(frames, names))


def describe(stacks):
    commonest = collections.Counter(stacks).most_common(12)
    return "".join(f"\n{count:6} {';'.join(frames)[-600:]}" for frames, count in commonest)


def all_but_strays(samples):
    return max(0.98 * samples - STRAY_SAMPLES, 0.8 * samples)


def thread_names(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return [path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")]
    return []


class SampledCase(Case):
    def setUp(self):
        super().setUp()
        self.need_sampling()
        self._reports_so_far = {}

    def stacks(self, recording):
        return user_stacks(self.folded(recording))

    def stacks_of(self, *command, **options):
        return self.stacks(self.record("--", *command, **options))

    def fine_stacks_of(self, *command):
        return self.stacks(self.record(*FINELY, "--", *command))

    def report_so_far(self, recorder, *options):
        """Of a recording that is still being written, and may be empty yet. It grows once a
        second, and is read again only then."""
        key = recorder.path, recorder.path.exists() and recorder.path.stat().st_size, options
        if key not in self._reports_so_far:
            result = self.functop("report", recorder.path, *options, status=None)
            self._reports_so_far[key] = "" if result.returncode else result.stdout
        return self._reports_so_far[key]

    def stacks_so_far(self, recorder):
        return user_stacks(parse_folded(self.report_so_far(recorder, "--format", "folded")))

    def rows_so_far(self, recorder, view):
        text = self.report_so_far(recorder, "--view", view, "--format", "json")
        return Report(text).rows if text else []

    def assert_mostly_through(self, stacks, *names, percent=None):
        """Without `percent`, all but the program's start and end. Emulation makes those long."""
        samples = sum(stacks.values())
        if percent or places.guest_series():
            least = samples * (percent or 80) / 100
        else:
            least = all_but_strays(samples)
        self.assertGreater(count_through(stacks, *names), least,
                           f"too few stacks have {names}:{describe(stacks)}")

    def assert_mostly_below(self, symbols, column="total", **fields):
        """This row has all but the program's start and end."""
        self.assertGreater(symbols.one(**fields)[column], all_but_strays(symbols.meta["samples"]))

    def assert_samples_of(self, milliseconds, samples, message=None):
        """Recorded FINELY. Whether a short turn on a CPU meets a tick of its timer is chance."""
        expected = milliseconds * FINE_RATE / 1000
        self.assertAlmostEqual(samples, expected, msg=message,
                               delta=3 * math.sqrt(expected) + SWITCHING * expected)

    def assert_family_ran(self, symbols, milliseconds):
        """Of the workload family.c."""
        for name in ("in_main", "in_thread", "in_child"):
            self.assert_samples_of(milliseconds, symbols.one(symbol=name)["total"], name)

    def assert_whole_through(self, stacks, *names):
        """Most stacks have these frames, and all of those start at the program's entry point."""
        self.assert_mostly_through(stacks, *names)
        roots = {frames[0] for frames in stacks if holds(frames, names)}
        self.assertEqual(roots, {"_start"}, describe(stacks))

    def need_namespaces(self):
        self.need_programs("unshare")
        if self.run_program(*self.contained("true"), status=None).returncode:
            self.skipTest("mount and PID namespaces cannot be made here; that needs root")

    def contained(self, script):
        """A command that runs a script as the first process of new mount and PID namespaces."""
        return ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
                "sh", "-ec", script]

    def child_of(self, process):
        return int(self.run_program("pgrep", "-P", process.pid).stdout)

    def start_gated(self, *command, **options):
        """Starts a workload that stops at each wait_at_gate()."""
        return self.start(*command, env={"GATE": "1"}, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **options)

    def at_gate(self, *command, **options):
        process = self.start_gated(*command, **options)
        self.reach_gate(process)
        return process

    def reach_gate(self, process):
        self.assertEqual(process.stdout.readline(), "ready\n")

    def open_gate(self, process):
        process.stdin.write("\n")
        process.stdin.flush()

    def finish(self, process):
        self.open_gate(process)
        self.assertEqual(process.wait(patience()), 0)

    @contextlib.contextmanager
    def recording(self, *arguments, prefix=(), env=None):
        """Records for as long as the block runs. Gives functop's process, which has a `path`."""
        folder = self.new_path()
        folder.mkdir()
        folder.chmod(0o777)
        with open(folder / "errors", "w") as errors:
            process = self.start(*prefix, self.binary, "record", "-o", folder / "recording",
                                 *arguments, env=env, stderr=errors)
        process.path, process.errors = folder / "recording", (folder / "errors").read_text
        # That thread starts once every source is armed.
        wait_until(lambda: process.poll() is not None or "model" in thread_names(process.pid),
                   "functop to start")
        self.assertIsNone(process.poll(), process.errors())
        yield process
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(patience()), 0, process.errors())

    def record_rest(self, process, *arguments, pid=None, **options):
        """Attaches to a workload that is at its last gate, and records it to its end."""
        with self.recording("-p", pid or process.pid, *arguments, **options) as recorder:
            self.finish(process)
        return recorder.path
