"""The guest's side of the soak: every source on, and processes that keep coming and going."""
import os
import re
import subprocess
import time
from pathlib import Path
from statistics import median

from guest.tracing import MKDIR_FILTER, SYSCALLS, TracingCase, wait_for_recording
from harness.raw_terminal import RawTerminal
from harness.waiting import patience, wait_until

CHURN = 'while "$0" "child 3" "thread 2" "mkdir 5" "sleep 1 500"; do :; done'
STALLED_MINUTE = 2
# A process that has just exited holds a few descriptors for another second.
SLACK = {"RssAnon kB": 1.05, "descriptors": 1.02, "BPF objects": 1, "perf events": 1, "threads": 1}


def holdings(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    files = subprocess.run(f"readlink /proc/{pid}/fd/*", shell=True, capture_output=True,
                           text=True).stdout
    return {"RssAnon kB": int(re.search(r"RssAnon:\s+(\d+)", status)[1]),
            "threads": int(re.search(r"Threads:\s+(\d+)", status)[1]),
            "descriptors": files.count("\n"),
            "BPF objects": files.count("anon_inode:bpf"),
            "perf events": files.count("[perf_event]"),
            "tasks started": int(re.search(r"processes (\d+)", Path("/proc/stat").read_text())[1])}


class Soak(TracingCase):
    def test_it_stays_flat(self):
        minutes, event = int(os.environ["MINUTES"]), os.environ["EVENT"]
        self.start("sh", "-c", CHURN, SYSCALLS)
        terminal = RawTerminal(self, [
            self.binary, "--graph", "vfs_mkdir", "--filter", f"vfs_mkdir {MKDIR_FILTER}",
            "--graph", f"{SYSCALLS}:in_thread", "--probe", f"{SYSCALLS}:make_folder time hist=arg0",
            "--probe", "libc:mkdir", *(["-e", event] if event else [])])
        wait_for_recording()
        terminal.wait_for("probes: 2")
        began, rows = time.monotonic(), []
        for minute in range(1, minutes + 1):
            if minute == STALLED_MINUTE:
                terminal.stall()
            else:
                terminal.type("412356"[(minute - 1) % 6])
            time.sleep(max(0, began + 60 * minute - time.monotonic()))
            terminal.is_reading = True
            self.assertIsNone(terminal.process.poll(), terminal.output)
            rows.append(holdings(terminal.process.pid))
            print(f"minute {minute:3}", *(f"{name} {value}" for name, value in rows[-1].items()),
                  sep=", ")
        lost = self.check_counts(terminal)
        terminal.type("q")
        self.assertEqual(terminal.process.wait(patience()), 0)

        # The history fills for ten minutes, so the second third is the one to compare with.
        middle, last = rows[minutes // 3:2 * minutes // 3], rows[2 * minutes // 3:]
        for name, slack in SLACK.items():
            self.assertLessEqual(median(row[name] for row in last),
                                 slack * median(row[name] for row in middle), name)
        self.assertEqual(lost, 0)

    def check_counts(self, terminal):
        """The recording stays, for whoever wants to know why the soak failed."""
        path = "/out/session.functop"
        terminal.type(f"1w\x15{path}\r")
        wait_until(lambda: not self.functop("report", path, status=None).returncode, "a file")
        meta = self.report(path, "symbols").meta
        graph = self.report(path, "graph")
        traced, timed = (graph.one(path=[root])["calls"] for root in ("vfs_mkdir", "in_thread"))
        probed = sum(row["calls"] for row in self.report(path, "probes").rows)
        print(f"{meta['samples']} samples, {meta['lost']} lost, {traced} traced calls, "
              f"{timed} in the user graph, {probed} probed calls")
        self.assertTrue(meta["samples"] and traced and timed and probed)
        return meta["lost"]
