"""The base of the tests that run only in guests. It spares them what emulation makes slow."""
import ctypes
import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.case import is_marked
from harness.sampled import SampledCase
from harness.terminal import Terminal
from harness.waiting import wait_until
from harness.workload import Workload

DOZING = ("-O2", "-include", "dozing.h")
# For a workload whose samples are counted. It must be sampled at this rate.
TICK_HZ = 50
TICKING = ("-O2", "-D_GNU_SOURCE", "-include", "ticking.h", f"-DTICK_HZ={TICK_HZ}")
DOZER = Workload("layers.c", *DOZING)
FOREVER = 10**8
KERNEL_LISTS = ("/proc/kallsyms", "/sys/kernel/tracing/available_filter_functions")
LIBC = ctypes.CDLL(None)
MS_BIND, MNT_DETACH = 0x1000, 2


def with_live_lists(test):
    """Marks a test or a class that reads KERNEL_LISTS themselves. Others get copies."""
    test.with_live_lists = True
    return test


def borrowing(host_tests, *names):
    """Gives a class some tests that the host runs too, because the kernel matters to them."""
    def add_to(case):
        for name in names:
            setattr(case, f"test_{name}", getattr(host_tests, f"test_{name}"))
        return case

    return add_to


def loaded_modules():
    return tuple(line.split()[0] for line in Path("/proc/modules").read_text().splitlines())


@functools.cache
def _copy_of(path, _modules):
    return shutil.copy(path, tempfile.mkdtemp(prefix="functop-list-"))


class AttachedTerminal(Terminal):
    """Keeps one tmux client for all keys and looks. To start one takes a tenth of a second."""
    client = None

    def tmux(self, *arguments, check=True):
        if arguments[0] not in ("send-keys", "capture-pane"):
            return super().tmux(*arguments, check=check)
        if not self.client:
            self.client = subprocess.Popen(
                ["tmux", "-u", "-S", self.folder / "socket", "-C", "attach", "-f",
                 "no-output,ignore-size"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                encoding="utf-8", errors="replace")
            self._answer()
        print(shlex.join(arguments), file=self.client.stdin, flush=True)
        return self._answer()

    def _answer(self):
        text = ""
        for line in self.client.stdout:
            if re.match(r"%(end|error) \d", line):
                assert line.startswith("%end"), text
                return text
            text = "" if re.match(r"%begin \d", line) else text + line
        raise AssertionError("tmux has gone")

    def hang_up(self):
        if self.client:
            with self.client:
                # Left to itself, it waits for ever to write what tmux still has for it.
                self.client.kill()
            self.client = None
        super().hang_up()


class GuestCase(SampledCase):
    def setUp(self):
        super().setUp()
        # The kernel takes a second to print them, at every start of functop.
        for path in () if is_marked(self, with_live_lists) else KERNEL_LISTS:
            copy = _copy_of(path, loaded_modules())
            self.assertFalse(LIBC.mount(os.fsencode(copy), path.encode(), None, MS_BIND, None))
            self.addCleanup(LIBC.umount2, path.encode(), MNT_DETACH)

    def terminal(self, *arguments, size=(120, 40), env=None, prefix=()):
        self.need_programs("tmux")
        terminal = AttachedTerminal([*prefix, self.binary, *arguments], size, env or {},
                                    self.folder)
        self.addCleanup(terminal.close)
        return terminal

    def cgroup(self, path):
        folder = Path("/sys/fs/cgroup", path)
        folder.mkdir()
        self.addCleanup(folder.rmdir)
        return folder

    def start_in(self, cgroup, *command):
        return self.start("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh", *command)

    def wait_for_stacks(self, recorder, *patterns):
        """Until each pattern matches a line of the folded stacks."""
        def folded():
            return self.report_so_far(recorder, "--format", "folded")

        def has_all(text):
            return all(re.search(pattern, text, re.MULTILINE) for pattern in patterns)

        wait_until(lambda: has_all(folded()),
                   lambda: f"{patterns} among\n{folded()[-3000:]}{recorder.errors()}")
