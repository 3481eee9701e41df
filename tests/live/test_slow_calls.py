"""Why a call was slow, on programs whose reason is known."""
import signal
import subprocess

from guest.probing import PROBED, total
from guest.slowness import (ASLEEP, MILLISECOND, RUNNING, SLOW_CALLS, WITHOUT_CPU, Reasons,
                            SlowCase, longest_part, time_of)
from harness.case import quick
from harness.waiting import wait_until

from live.postgres import PostgresCase


class SlowCalls(Reasons, SlowCase):
    def test_a_call_that_waits_for_a_cpu_says_so(self):
        for call in self.slow_calls("crowded", 60):
            # Three rivals share its CPU.
            self.assertGreater(time_of(call, WITHOUT_CPU), 0.6 * call["duration_ns"])
            self.assert_between(58 * MILLISECOND, time_of(call, RUNNING), 90 * MILLISECOND)
            self.assertRegex(call["verdict"], r"% waiting for a CPU$")

    def test_the_waker_may_be_a_process_outside_the_scope(self):
        for call in self.slow_calls("backend"):
            waker = longest_part(call)["waker"]
            self.assertEqual(waker["comm"], "backend")
            self.assertNotEqual(waker["pid"], self.pid)
            self.assertEqual(waker["stack"][0], "_start")
            self.assertIn("send_reply", waker["stack"])
            self.assertIn(f"waiting to read in ask_backend, woken by process backend "
                          f"({waker['pid']}) in send_reply", call["verdict"])

    def test_a_call_with_more_stacks_than_the_kernel_holds_at_once_loses_none(self):
        for call in self.slow_calls("scatter", 120):
            depths = {part["stack"].count("nap_at_depth") for part in call["parts"]
                      if part["state"] == ASLEEP}
            self.assertEqual(depths, set(range(1, 41)), call)

    def test_a_call_that_is_left_by_longjmp_is_listed_as_unfinished(self):
        for call in self.slow_calls("longjmp"):
            self.assertEqual((call["finished"], call["running"]), (False, False))
            self.assertIn("its end was not seen", call["verdict"])
            self.assertIn("give_up", longest_part(call)["stack"])

    @quick
    def test_the_sum_has_all_slow_calls_beside_a_normal_one(self):
        self.slow_calls("mix", 50)
        calls = self.report(self.path, "slow-calls").rows
        summed = self.report(self.path, "slow-sum").one()
        self.assertEqual((summed["calls"], summed["total_ns"]),
                         (len(calls), total(calls, "duration_ns")))
        for state in (ASLEEP, RUNNING, WITHOUT_CPU):
            self.assertEqual(time_of(summed, state), sum(time_of(call, state) for call in calls))
        self.assert_between(1, summed["normal_ns"], MILLISECOND / 10)
        self.assertEqual(total(self.report(self.path, "probes").rows), 203)
        folded = self.functop("report", "--view", "slow-sum", "--format", "folded", self.path)
        self.assertEqual(sum(int(line.split()[-1]) for line in folded.stdout.splitlines()),
                         summed["total_ns"])

    def test_a_call_that_never_returns_shows_as_it_grows(self):
        process = self.start_gated(self.copy(SLOW_CALLS), "hang")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe",
                            "handle slow=50ms") as recorder:
            def hanging(longer_than):
                return [call for call in self.rows_so_far(recorder, "slow-calls")
                        if call["running"] and call["duration_ns"] > longer_than]

            self.open_gate(process)
            first, = wait_until(lambda: hanging(0), "the call")
            later, = wait_until(lambda: hanging(first["duration_ns"]), "the call to grow")
            self.assertIn("hang", longest_part(later)["stack"])
            self.assertIn("so far", later["verdict"])
            self.assert_adds_up(later)
            process.send_signal(signal.SIGUSR1)
            wait_until(lambda: not hanging(0), "the call to end")
        call, = [call for call in self.report(recorder.path, "slow-calls").rows
                 if call["result"] == -2]
        self.assertGreater(call["duration_ns"], later["duration_ns"])

    def test_calls_that_are_nested_too_deeply_are_counted_as_unexplained(self):
        self.probe(["handle slow=50ms"], SLOW_CALLS, "nest", 60)
        report = self.report(self.path, "slow-calls")
        nested = [call for call in report.rows if call["arguments"][0]["value"] < 0]
        self.assertEqual((len(nested), report.meta["unexplained"]), (3 * 4, 3 * 2))
        self.assertIn("6 more slow calls found no room", self.functop("report", self.path).stdout)

    def test_in_a_flood_every_slow_call_is_listed_or_counted(self):
        process = self.start_gated(self.copy(PROBED), "rounds")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe",
                            "z slow=1ns") as recorder:
            for rounds in (5, 10):
                for _ in range(5):
                    self.open_gate(process)
                    self.reach_gate(process)
                wait_until(lambda: total(self.rows_so_far(recorder, "probes")) == 1000 * rounds,
                           "the calls")
        report = self.report(recorder.path, "slow-calls")
        self.assertEqual(len(report.rows), 1000)
        self.assertEqual(report.meta["unlisted"] + report.meta["unexplained"], 9000)
        self.assertGreater(report.meta["unexplained"], 0)
        self.assertIn("only the 1,000 slowest", self.functop("report", recorder.path).stdout)

    def test_an_empty_list_says_why(self):
        for clause, words in (("time", "No probe with slow= is running."),
                              ("slow=100s", "No call has taken 100 s or more.")):
            self.assertIn(words, self.functop(
                "-b", "--view", "slow-calls", "--probe", f"handle {clause}", "--",
                self.copy(SLOW_CALLS), "timer", 0).stdout)

    def test_a_threshold_at_the_p99_follows_the_calls_so_far(self):
        process = self.start_gated(self.copy(PROBED), "rounds")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe",
                            "z slow=p99") as recorder:
            def slow_calls():
                self.open_gate(process)
                self.reach_gate(process)
                return self.rows_so_far(recorder, "slow-calls")

            wait_until(slow_calls, "a call above the p99")
        summed = self.report(recorder.path, "slow-sum").one()
        self.assertLess(summed["calls"], total(self.report(recorder.path, "probes").rows) / 2)
        self.assertIn("took longer than the p99 of earlier calls", summed["verdict"])

    def test_over_its_budget_it_says_that_calls_may_be_missing(self):
        process = self.start(self.copy(PROBED), "forever")
        with self.recording("-p", process.pid, "-F", 0, "--budget", 2, "--probe",
                            "z slow=5ms") as recorder:
            wait_until(lambda: "slow calls may be missing" in self.functop(
                "report", "--view", "slow-calls", recorder.path, status=None).stdout, "a rest")


class PostgreSQL(PostgresCase):
    def test_the_slow_query_waited_for_a_row_that_another_backend_released_at_commit(self):
        server = self.start_server()
        self.run_program(self.tools / "pgbench", "-i", "-q", env=self.env)
        with self.recording("-p", server.pid, "-F", 0, "--budget", 0, "--probe",
                            self.SPEC) as recorder:
            def is_counted(query):
                return any(row["key"] == query for row in self.rows_so_far(recorder, "probes"))

            holder, waiter = self.session(), self.session()
            # A backend is probed a moment after its fork.
            wait_until(lambda: self.ask_server(waiter, "select 1;") and is_counted("select 1;"),
                       "a probe")
            self.start(self.tools / "pgbench", "-S", "-T", 3600, "-R", 500, env=self.env,
                       stderr=subprocess.DEVNULL)
            wait_until(lambda: total(self.rows_so_far(recorder, "probes")) > 200, "pgbench")
            holders_pid = int(self.ask_server(
                holder, "create table stock as select 7 id, 1 count; begin; "
                        "update stock set count = 2; select pg_backend_pid();"))
            self.send(waiter, self.BLOCKED)
            wait_until(lambda: any(call["key"] == self.BLOCKED and call["duration_ns"] > 3e8
                                   for call in self.rows_so_far(recorder, "slow-calls")),
                       "the query to show while it waits")
            self.send(holder, "commit;")
            self.ask_server(waiter, "select 2;")
        report = self.report(recorder.path, "slow-calls")
        call = report.one(key=self.BLOCKED)
        self.assertTrue(call["finished"])
        # On a busy machine others are slow too, but none of them waits for a lock.
        self.assertEqual([row for row in report.rows if time_of(row, below="ProcSleep")], [call])
        self.assert_adds_up(call)
        self.assertGreater(time_of(call, ASLEEP, "XactLockTableWait"), 0.7 * call["duration_ns"])
        self.assertGreater(time_of(call, ASLEEP, "heap_update"), 0.7 * call["duration_ns"])
        # The holder may also end a short wait for one of the server's own locks.
        waker = max((part for part in call["parts"] if "waker" in part),
                    key=lambda part: part["ns"])["waker"]
        self.assertEqual(waker["pid"], holders_pid)
        self.assertLessEqual({"CommitTransactionCommand", "ProcLockWakeup"}, set(waker["stack"]))
        self.assertRegex(call["verdict"], r"% waiting for a lock in XactLockTableWait, ")
