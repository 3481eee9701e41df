"""A real terminal: a tmux server of our own that runs one command."""
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .waiting import wait_until

# The shell outlives the command, so that the terminal can be examined afterwards.
WRAPPER = """trap : INT QUIT
stty -g >{folder}/modes-before
sh -c 'echo $$ >"$0"; exec "$@"' {folder}/pid {command}
status=$?
stty -g >{folder}/modes-after
echo $status >{folder}/status
exec cat
"""


class Terminal:
    def __init__(self, command, size, env, cwd):
        self.folder = Path(tempfile.mkdtemp(prefix="functop-tmux-"))
        settings = [f"{name}={value}" for name, value in {"LANG": "C.UTF-8", **env}.items()]
        line = shlex.join(["env", "-u", "LC_ALL", "-u", "NO_COLOR", *settings, *map(str, command)])
        (self.folder / "script").write_text(WRAPPER.format(folder=self.folder, command=line))
        (self.folder / "config").write_text("set -g status off\nset -s escape-time 0\n")
        self.tmux("-f", self.folder / "config", "new-session", "-d", "-x", size[0], "-y", size[1],
                  "-c", cwd, "sh", self.folder / "script")

    def tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-S", self.folder / "socket", *arguments]
        return subprocess.run(list(map(str, command)), check=check, capture_output=True,
                              encoding="utf-8", errors="replace").stdout

    def _read(self, name):
        path = self.folder / name
        return path.read_text().strip() if path.exists() else ""

    @property
    def pid(self):
        return int(wait_until(lambda: self._read("pid"), "the command to start"))

    def press(self, *keys):
        """Keys have tmux's names: "q", "Enter", "Escape", "Down", "C-c"."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text.replace(";", "\\;") if text[-1] == ";" else text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def frame(self, attributes=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if attributes else []))

    def screen(self, attributes=False):
        """The first frame whose rows are what its titles say."""
        def settled():
            frame = self.frame(attributes)
            return not re.search(r"\] (\x1b\[[\d;]*m)*updating", frame) and [frame]

        return wait_until(settled, lambda: f"the rows of this screen:\n{self.frame()}")[0]

    def wait_for(self, pattern):
        """Returns the match. `^` and `$` match at each line."""
        return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE),
                          lambda: f"{pattern!r} on this screen:\n{self.screen()}")

    def wait_for_no(self, pattern):
        wait_until(lambda: not re.search(pattern, self.screen(), re.MULTILINE),
                   lambda: f"{pattern!r} to leave this screen:\n{self.screen()}")

    def selected(self):
        """The text in reverse video between the first line and the last: the cursor's row."""
        is_reversed, found = False, []
        for line in self.screen(attributes=True).splitlines()[1:-1]:
            text = ""
            for codes, plain in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
                for code in codes.split(";") if not plain else ():
                    is_reversed = code == "7" or is_reversed and code not in ("", "0", "27")
                text += plain if is_reversed else ""
            found += [text] if text.strip() else []
        return "\n".join(found)

    def wait_for_selected(self, pattern):
        return wait_until(lambda: re.search(pattern, self.selected()),
                          lambda: f"the cursor on {pattern!r} on this screen:\n{self.screen()}")

    def _fill_in(self, key, prompt, text):
        self.press(key)
        self.wait_for(prompt)
        self.press("C-u")
        if text:
            self.type(text)

    def answer(self, key, prompt, text):
        """Opens a prompt with `key`, replaces what it offers with `text`, and confirms."""
        self._fill_in(key, prompt, text)
        self.confirm()

    def is_refused(self, key, prompt, text, reason):
        """As answer(), but the prompt must come back with the reason. It is then cancelled."""
        self._fill_in(key, prompt, text)
        self.press("Enter")
        self.wait_for(rf"Enter try again[\s\S]*{reason}")
        self.press("Escape")
        self.wait_for_no("Enter try again")

    def use(self, label):
        """Presses the key that the footer, or the list of panes, offers under this label."""
        def offered():
            lines = self.screen().splitlines()
            hints = "  ".join(lines[-2:] + [line for line in lines if line.startswith("─")])
            return re.search(rf"(?:^| )(\S+) {re.escape(label)}(?:  | ─|$)", hints)

        key = wait_until(offered, lambda: f"a key for {label!r} on this screen:\n{self.screen()}")
        self.press({"Esc": "Escape"}.get(key[1], key[1]))

    def confirm(self):
        """Takes what a prompt holds. Until it has gone, its hint can pass for the result."""
        def question():
            return self.frame().splitlines()[-1].partition(":")[:2]

        asked = wait_until(lambda: (found := question())[1] and found,
                           lambda: f"a prompt on this screen:\n{self.frame()}")
        self.press("Enter")
        wait_until(lambda: question() != asked, lambda: f"the prompt to close:\n{self.frame()}")

    def exit_status(self):
        return int(wait_until(lambda: self._read("status"),
                              lambda: f"the command to end, on this screen:\n{self.screen()}"))

    def is_restored(self):
        """After the command: line discipline, main screen, cursor and mouse are as they were."""
        self.exit_status()
        flags = "#{alternate_on}#{cursor_flag}#{mouse_any_flag}#{keypad_cursor_flag}"
        wait_until(lambda: self.tmux("display", "-p", flags).strip() == "0100",
                   lambda: f"the terminal's modes to return: {self.tmux('display', '-p', flags)}")
        return self._read("modes-before") == self._read("modes-after")

    def hang_up(self):
        self.tmux("kill-server", check=False)

    def close(self):
        if not self.folder.exists():
            return
        pid = self.pid
        try:
            if not self._read("status"):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    # A needless SIGCONT could cancel the stop that LeakSanitizer waits for at exit.
                    if state_of(pid) == "T":
                        os.kill(pid, signal.SIGCONT)
                    os.kill(pid, signal.SIGTERM)
                wait_until(lambda: has_ended(pid), "the command to end on SIGTERM")
        finally:
            self.hang_up()
            # Under its old name, the shell might add a file while it is being emptied.
            shutil.rmtree(self.folder.rename(f"{self.folder}-closed"))


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True
