"""perf samples the same process at the same time, and finds the same hot functions."""
import math
import re

from harness.case import without_sanitizers
from harness.sampled import SampledCase
from harness.waiting import wait_until


@without_sanitizers
class Redis(SampledCase):
    def setUp(self):
        super().setUp()
        self.need_programs("perf", "redis-server", "redis-benchmark")
        if self.run_program("perf", "--version", status=None).returncode:
            self.skipTest("the perf that is installed is not for this kernel")

    def perf_samples(self):
        """{symbol: samples} in the server's own file, where no function has two names."""
        text = self.run_program("perf", "report", "--stdio", "--fields", "sample,dso,symbol",
                                "-i", "perf.data", env={"HOME": str(self.folder)}).stdout
        rows = re.findall(r"^ +(\d+) +(\S+) +\[.\] (\S+)", text, re.MULTILINE)
        named = {symbol: int(count) for count, image, symbol in rows
                 if image.startswith("redis") and not symbol.startswith("0x")}
        return named, sum(int(count) for count, _, _ in rows)

    def test_the_top_functions_and_their_shares_are_those_of_perf(self):
        socket = self.new_path(".socket")
        server = self.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
        wait_until(socket.exists, "redis-server to listen")
        with self.recording("-p", server.pid, "-F", 2999) as recorder:
            # At another rate, so that the two timers cannot keep step.
            self.run_program("perf", "record", "-F", 2719, "-p", server.pid, "--no-buildid",
                             "--no-buildid-cache", "--no-bpf-event", "-o", "perf.data", "--",
                             "redis-benchmark", "-s", socket, "-n", 250000, "-P", 32,
                             "-r", 100000, "-t", "set,get,zadd")
        theirs, their_count = self.perf_samples()
        ours = self.report(recorder.path, "symbols")
        our_count = ours.meta["samples"]
        top = sorted(theirs, key=theirs.get, reverse=True)[:10]

        self.assertEqual(len(top), 10)
        self.assertIn(top[0], [row["symbol"] for row in ours.rows[:5]])
        for symbol in top:
            share = theirs[symbol] / their_count
            our_share = ours.share(symbol=symbol) / 100
            noise = math.sqrt(max(share, our_share) * (1 / their_count + 1 / our_count))
            self.assertAlmostEqual(our_share, share, delta=5 * noise, msg=symbol)
