"""Calls that are slow for a known reason. The host runs these cases, and guests some."""
from guest.probing import ProbeCase
from harness.workload import Workload

SLOW_CALLS = Workload("slow_calls.c", "-O2", "-g", "-pthread")
MILLISECOND = 10**6
ASLEEP, RUNNING, WITHOUT_CPU = "[sleeping]", "running", "[waiting for a CPU]"


def time_of(call, state=None, below=None):
    return sum(part["ns"] for part in call["parts"]
               if state in (None, part["state"]) and below in (None, *part["stack"]))


def longest_part(call, state=ASLEEP):
    return max((part for part in call["parts"] if part["state"] == state),
               key=lambda part: part["ns"])


class SlowCase(ProbeCase):
    def slow_calls(self, reason, milliseconds=100, spec="handle slow=60ms"):
        """Returns the three slow calls, after checking what holds for any."""
        process = self.start_gated(self.copy(SLOW_CALLS), reason, milliseconds)
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", spec) as recorder:
            self.open_gate(process)
            self.told = [list(map(int, process.stdout.readline().split())) for _ in range(3)]
            self.reach_gate(process)
            self.finish(process)
        self.path, self.pid = recorder.path, process.pid
        report = self.report(self.path, "slow-calls")
        calls = {call["arguments"][0]["value"]: call for call in report.rows}
        # On a busy machine a fast request may be held up too.
        calls = [calls[request] for request in (-1, -2, -3)]
        self.assertEqual((report.meta["unexplained"], report.meta["unlisted"]), (0, 0))
        for call, (length, *_) in zip(calls, self.told):
            if call["finished"]:
                self.assert_between(0.6 * length, call["duration_ns"], length)
            self.assert_adds_up(call)
        return calls

    def assert_adds_up(self, call):
        self.assertEqual(time_of(call), call["duration_ns"])
        doubtful = time_of(call, "[unattributed]") + time_of(call, below="[not stored]")
        self.assertLessEqual(doubtful, 0.05 * call["duration_ns"], call)


class Reasons:
    def test_a_convoy_names_the_stack_of_the_holder(self):
        for call in self.slow_calls("lock", 200):
            wait = longest_part(call)
            self.assertGreater(time_of(call, ASLEEP, "lookup"), 0.7 * call["duration_ns"])
            self.assertEqual((wait["waker"]["comm"], wait["waker"]["pid"]), ("compactor", self.pid))
            self.assertEqual(wait["waker"]["stack"][2:4], ["compactor", "compact"])
            self.assertRegex(call["verdict"], r"^\d+ ms: \d+% waiting for a lock in lookup, "
                                              r"released by thread compactor in compact$")

    def test_a_call_that_is_slow_on_the_cpu_names_its_hot_callee(self):
        for call, (_, parsed, summed) in zip(self.slow_calls("cpu", 200), self.told):
            running = time_of(call, RUNNING)
            # The program's clock counts whole milliseconds, and includes each switch of threads.
            self.assertGreater(running, 190 * MILLISECOND, call)
            # If the host holds the CPU back outside both, the next sample stands for that time.
            outside = max(running / MILLISECOND - parsed - summed, 0)
            for name, ran in (("parse", parsed), ("checksum", summed)):
                self.assert_between(ran - 20, time_of(call, RUNNING, name) / MILLISECOND,
                                    ran + 20 + outside, call)
            if time_of(call, RUNNING, "checksum") > max(time_of(call, WITHOUT_CPU), running / 2):
                self.assertRegex(call["verdict"], r"% running in checksum$")

    def test_a_timer_is_named_as_one(self):
        for call in self.slow_calls("timer"):
            wait = longest_part(call)
            self.assertGreater(wait["ns"], 90 * MILLISECOND)
            self.assertIn("back_off", wait["stack"])
            self.assertEqual(wait["waker"]["comm"], "[timer]")
