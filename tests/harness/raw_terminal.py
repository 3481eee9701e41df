"""A bare pseudo-terminal. Unlike tmux, it can stop reading, and takes any bytes as keys."""
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import termios
import threading

from .waiting import wait_until


class RawTerminal:
    def __init__(self, case, command, size=(200, 60), env=None):
        self.master, self.slave = os.openpty()
        self.modes = termios.tcgetattr(self.slave)
        self.resize(*size)
        self.is_reading, self._is_open, self._tail = True, True, b""
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        case.addCleanup(self._close)
        # The first terminal that a session opens becomes its own.
        self.process = case.start(
            "sh", "-c", 'exec "$@" <>"$0" >&0 2>&0',
            os.ttyname(self.slave), *command, stdin=subprocess.DEVNULL,
            env={"TERM": "xterm", "LANG": "C.UTF-8", **(env or {})})

    def _read(self):
        while self._is_open:
            if select.select([self.master] if self.is_reading else [], [], [], 0.05)[0]:
                self._tail = self._tail[-(1 << 16):] + os.read(self.master, 1 << 16)

    def _close(self):
        self._is_open = False
        self._reader.join()
        for fd in self.master, self.slave:
            with contextlib.suppress(OSError):
                os.close(fd)

    @property
    def output(self):
        """The latest, escape sequences and all."""
        return self._tail.decode(errors="replace")

    def type(self, keys):
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def unread_keys(self):
        return struct.unpack("i", fcntl.ioctl(self.slave, termios.FIONREAD, bytes(4)))[0]

    def wait_for(self, text):
        """Has the whole screen drawn again until the text is in it."""
        def is_shown():
            assert self.process.poll() is None, f"it has ended:\n{self.output[-3000:]!r}"
            return text in self.output or not self.unread_keys() and self.type("\f")

        self._tail = b""
        wait_until(is_shown, lambda: f"{text!r} in {self.output[-3000:]!r}")

    def stall(self):
        """Stops reading, and has the screen drawn again until nothing more fits."""
        self.is_reading = False
        wait_until(lambda: not select.select([], [self.slave], [], 0)[1] or
                   not self.unread_keys() and self.type("\f"), "the terminal to fill up")

    def has_its_modes_back(self):
        return termios.tcgetattr(self.slave) == self.modes
