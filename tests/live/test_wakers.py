"""Who ends each wait, and which threads only wait for work."""
from guest.amounts import AmountsCase
from guest.waking import WOKEN, KnownWakers, wakers_of


class Wakers(KnownWakers, AmountsCase):
    def test_an_idle_pool_is_hidden_and_a_wait_for_a_lock_is_not(self):
        process = self.start_gated(WOKEN, "pool", 50)
        self.reach_gate(process)
        with self.recording("-p", process.pid, "--off-cpu", "--budget", 0) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
        path = recorder.path
        self.assertEqual(len(self.report(path, "threads").where(comm="pool")), 4)
        threads = self.report(path, "threads", "--hide-idle")
        self.assertEqual(threads.where(comm="pool"), [])
        self.assertEqual(threads.meta["samples"], sum(row["self"] for row in threads.rows))
        wakers = self.report(path, "wakers", "--hide-idle")
        self.assertEqual(wakers_of(wakers, "lookup", "compact"), {("compactor", "compact"): 50})
        self.assertRegex(self.functop("report", path, "--view", "wakers", "--hide-idle").stdout,
                         r"idle threads hidden[\s\S]* 50 .* <- lookup <- .*\n"
                         r" +ended by thread compactor \(\d+\): .* <- compact <- ")
