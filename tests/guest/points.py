"""Static probes and expressions with known answers. The host runs these cases, and guests too."""
import collections

from guest.probing import ProbeCase
from harness.waiting import wait_until
from harness.workload import Workload

POINTS = Workload("points.c", "-O2", "-g", "-pthread")
UNREADABLE = "[unreadable]"


class PointCase(ProbeCase):
    def assert_keys(self, expected, program, *arguments):
        """`expected` is {spec: {key: calls}}, where a row without a key has None."""
        report = self.probe(expected, program, *arguments)
        found = {spec: collections.Counter() for spec in expected}
        for row in report.rows:
            spec, = (spec for spec in found if row["spec"].endswith(spec.removeprefix("libc")))
            found[spec][row.get("key")] += row["calls"]
        self.assertEqual({spec: dict(keys) for spec, keys in found.items()}, expected)
        return report


class PointFaults:
    def test_a_span_between_static_probes_is_split_by_text(self):
        report = self.probe(["usdt:shop:order until=usdt:shop:paid by=arg0:str sum=arg1"],
                            POINTS, "orders")
        self.assertEqual({row["key"]: (row["stack"][-2], row["calls"], row["sum"],
                                       row["unfinished"]) for row in report.rows},
                         {"tea": ("orders", 90, 4500, 1), "cake": ("orders", 10, 450, 0)})
        self.assertGreater(report.one(key="cake")["avg_ns"], 19e6)
        self.assert_whole(report.rows)
        self.assertIn('Durations in usdt:shop:order "cake" <- orders',
                      self.functop("report", self.path).stdout)

    def test_semaphores_are_raised_and_then_back_at_0_even_after_sigkill(self):
        process = self.start_gated(self.copy(POINTS), "semaphores")
        self.reach_gate(process)
        self.open_gate(process)
        self.reach_gate(process)

        def raised():
            self.open_gate(process)
            line = process.stdout.readline()
            self.reach_gate(process)
            return [int(word) != 0 for word in line.split()]

        options = "-p", process.pid, "-F", 0, "--budget", 0, "--probe"
        with self.recording(*options, "usdt:shop:order until=usdt:shop:paid"):
            self.assertEqual(raised(), [True, True])
        self.assertEqual(raised(), [False, False])
        watcher = self.start(self.binary, "-b", *options, "usdt:shop:paid")
        wait_until(lambda: raised() == [False, True], "the semaphore to be raised")
        watcher.kill()
        wait_until(lambda: raised() == [False, False], "the semaphore to be lowered")

    def test_if_compares_text_and_decimals(self):
        calls = {'path == "/a b"': 7, "path == '/a'": 3, 'path != "/a"': 7,
                 'header.kind == "POST"': 10, "weight == 0.1": 4, "weight < -1": 6,
                 "price > 1.5": 3}
        self.assert_keys({f"serve if request->{test}": {None: count}
                          for test, count in calls.items()}, POINTS, "fields")

    def test_null_and_wild_pointers_are_counted_apart(self):
        self.assert_keys({"serve by=request->id": {UNREADABLE: 5, 5: 1},
                          "serve sum=request->id": {UNREADABLE: 5, None: 1},
                          "look_up by=name": {UNREADABLE: 5, "edge": 1},
                          "look_up time if name == 'edge'": {UNREADABLE: 5, None: 1}},
                         POINTS, "wild")
