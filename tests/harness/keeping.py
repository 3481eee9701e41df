"""What the tests of `record --keep` share: a workload that takes orders, and the recorder."""
import re
import signal
import subprocess

from .sampled import SampledCase
from .waiting import patience, wait_until
from .workload import Workload

MOODS = Workload("moods.c", "-O2", "-pthread")
SECOND = 10**9
AT_ONCE = ("--after", 0)
# Far from the 1% of a calm workload, and from the 40% of a busy one that has to share its CPU.
BUSY = "cpu>5%"


class Moody:
    """See moods.c."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.do("calm 0")

    def begin(self, order):
        print(order, file=self.process.stdin, flush=True)

    def do(self, *orders):
        for order in orders:
            self.begin(order)
            assert self.process.stdout.readline() == "done\n"

    def exit(self):
        self.process.stdin.close()
        self.process.wait()


class Recorder:
    def __init__(self, process, path, errors):
        self.process, self.pid, self.path, self.errors = process, process.pid, path, errors
        self.wait_for("keeping the last")

    def said(self, pattern):
        return re.findall(pattern, self.errors.read_text(), re.MULTILINE)

    def wait_for(self, pattern, times=1):
        wait_until(lambda: self.process.poll() is not None or len(self.said(pattern)) >= times,
                   lambda: f"{pattern!r} {times} times in:\n{self.errors.read_text()}")
        assert len(self.said(pattern)) >= times, self.errors.read_text()
        return self.said(pattern)[times - 1]

    def file(self, count):
        """The path of that one of its files, once it is there."""
        return self.path.parent / self.wait_for(r"^functop: wrote .*/(\S+) \(", count)

    def ask(self):
        """Returns the file that SIGUSR1 gives. All earlier ones have been written by then."""
        pattern = r"^functop: wrote .*/(\S+) \(.* for SIGUSR1"
        written = len(self.said(pattern))
        self.process.send_signal(signal.SIGUSR1)
        return self.path.parent / self.wait_for(pattern, written + 1)

    def names(self):
        """Of all that is in the folder."""
        return sorted(path.name for path in self.path.parent.iterdir())

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(patience())


class KeepingCase(SampledCase):
    moods = MOODS

    def moody(self, *prefix):
        return Moody(self.start(*prefix, self.moods, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE))

    def keep(self, seconds, *arguments, prefix=(), **options):
        """Its files are kept/trouble.1 and so on."""
        path, errors = self.folder / "kept/trouble", self.new_path()
        path.parent.mkdir(exist_ok=True)
        with errors.open("w") as stderr:
            return Recorder(self.start(*prefix, self.binary, "record", "-o", path, "--keep",
                                       seconds, *arguments, stderr=stderr, **options),
                            path, errors)
