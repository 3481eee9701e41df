"""Headless Chromium, driven over a pipe. It can resolve no name, so it reaches no network."""
import fcntl
import json
import os
import select

from harness.waiting import patience, wait_until


class Browser:
    def __init__(self, case, path, fragment=""):
        case.need_programs("chromium")
        (commands, self._commands), (self._replies, replies) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, replies)]
        case.start("bash", "-c", f'exec "$@" 3<&{ends[0]} 4>&{ends[1]} 2>/dev/null', "bash",
                   "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
                   "--disable-background-networking", "--disable-component-update",
                   "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--remote-debugging-pipe", "--window-size=1200,800",
                   f"--user-data-dir={case.new_path()}", "about:blank", pass_fds=ends,
                   env={"HOME": str(case.folder), "TMPDIR": str(case.folder)})
        for end in (commands, replies, *ends):
            os.close(end)
        case.addCleanup(self._close)
        self._number, self._unread, self._session, self.events = 0, b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Network.enable")
        self.call("Page.navigate", url=path.as_uri() + fragment)
        wait_until(lambda: self.evaluate("location.protocol + document.readyState")
                   == "file:complete", "the page to load")

    def _close(self):
        """Chromium ends when its pipe does, and until then it writes to its folder."""
        os.close(self._commands)
        while select.select([self._replies], [], [], patience())[0] and os.read(self._replies, 999):
            pass
        os.close(self._replies)

    def call(self, method, **params):
        self._number += 1
        request = {"id": self._number, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._replies], [], [], patience())[0], "Chromium hangs"
                more = os.read(self._replies, 1 << 16)
                assert more, "Chromium has ended"
                self._unread += more
            text, _, self._unread = self._unread.partition(b"\0")
            message = json.loads(text)
            if message.get("id") == self._number:
                assert "result" in message, message
                return message["result"]
            self.events.append(message)

    def evaluate(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def box(self, element):
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")

    def point_at(self, element, click=False):
        box = self.box(element)
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        for step in ("mousePressed", "mouseReleased") if click else ():
            self.call("Input.dispatchMouseEvent", type=step, button="left", clickCount=1, **place)

    def type(self, text):
        for key in text:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key)

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]
