"""The guest's side of the soak: every source on, and processes that keep coming and going."""
import itertools
import os
import time

from guest.tracing import TracingCase, wait_for_recording
from harness.keeping import KeepingCase
from harness.raw_terminal import RawTerminal
from harness.waiting import patience, wait_until

from .measures import assert_flat, check_sources, every_source, holdings, start_work, tasks_started

STALLED_MINUTE = 2
PROCESSES = 100000
MOST_KILOBYTES = 60 * 10**6 / 1024


def minutes():
    """Gives 1, 2 and so on, each when so many have passed."""
    began = time.monotonic()
    for minute in itertools.count(1):
        time.sleep(max(0, began + 60 * minute - time.monotonic()))
        yield minute


class LiveView(TracingCase):
    def test_it_stays_flat(self):
        event, rows = os.environ["EVENT"], []
        start_work(self)
        terminal = RawTerminal(self, [self.binary, *every_source(),
                                      *(["-e", event] if event else [])])
        wait_for_recording()
        terminal.wait_for("probes: 2")
        for minute in itertools.islice(minutes(), int(os.environ["MINUTES"])):
            terminal.is_reading = True
            self.assertIsNone(terminal.process.poll(), terminal.output)
            rows.append(holdings(terminal.process.pid, minute))
            if minute + 1 == STALLED_MINUTE:
                terminal.stall()
            else:
                terminal.type("412356"[minute % 6])

        # The recording stays, for whoever wants to know why the soak failed.
        path = "/out/session.functop"
        terminal.type(f"1w\x15{path}\r")
        wait_until(lambda: not self.functop("report", path, status=None).returncode, "a file")
        lost = check_sources(self, path)
        terminal.type("q")
        self.assertEqual(terminal.process.wait(patience()), 0)
        assert_flat(self, rows)
        self.assertEqual(lost, 0)


class Keep(KeepingCase, TracingCase):
    def soak(self, options, is_over):
        """Asks for a file each minute, so that the files cover all of the time and each other's
        writing. Returns the last."""
        start_work(self)
        recorder, rows = self.keep(60, "--max-files", 2, *options), []
        for minute in minutes():
            rows.append(holdings(recorder.pid, minute))
            path = recorder.ask()
            if is_over(minute):
                break
        self.assertEqual(recorder.stop(), 0)
        print(recorder.said(".*wrote.*")[-1])
        self.assertEqual(recorder.said(".*LOST.*"), [])
        self.assertEqual(len(recorder.names()), 2)
        assert_flat(self, rows)
        return path, rows[-1]["peak RSS kB"]

    def soak_every_source(self, event):
        path, _ = self.soak([event, *every_source()],
                            lambda minute: minute >= int(os.environ["MINUTES"]) / 3)
        self.assertEqual(check_sources(self, path), 0)

    def test_cpu_time_while_100_000_processes_come_and_go(self):
        goal = tasks_started() + PROCESSES
        self.moody().begin(f"swarm {10 * PROCESSES}")
        path, peak = self.soak([], lambda minute: minute >= int(os.environ["MINUTES"])
                               and tasks_started() >= goal)
        self.assertLess(peak, MOST_KILOBYTES)
        self.assertTrue(self.report(path, "processes").where(comm="brief"))

    def test_waits(self):
        self.soak_every_source("--off-cpu")

    def test_allocations(self):
        self.soak_every_source("--alloc")
