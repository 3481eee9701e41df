"""Each task of doc/guide.md at 80x24, by no other keys than those that the screen offers.
The slow system call needs ftrace, and is in guest/test_graph_keys.py."""
import itertools

from guest.holding import LEAKY
from guest.probing import PROBED, ProbeCase
from guest.scripts import PythonCase
from guest.slowness import SLOW_CALLS
from guest.user_trees import TREE
from guest.waking import WOKEN
from harness.case import Case, quick
from harness.sampled import SampledCase
from harness.waiting import wait_until
from harness.workload import Workload

from live import made
from live.postgres import PostgresCase

SPLIT = Workload("split.c", "-O2", "-g")
FOREVER = 10**9


class Newcomer:
    def open(self, *arguments):
        self.screen = self.terminal(*arguments, size=(80, 24))

    def use(self, label, then):
        self.screen.use(label)
        return self.screen.wait_for(then)

    def ask(self, label, text, then):
        """Typing replaces what a prompt offers, as the line above it says."""
        self.use(label, "Enter (go ahead|done)")
        if text:
            self.screen.type(text)
        self.screen.confirm()
        return self.screen.wait_for(then)

    def select(self, name):
        """By the arrow keys."""
        def is_reached():
            if name in self.screen.selected().split():
                return True
            self.screen.press(*next(steps))
            return False

        steps = itertools.cycle([["Down"]] * 14 + [["Up"] * 14])
        wait_until(is_reached, self.screen.screen)


class BusyCpu(Newcomer, SampledCase):
    @quick
    def test_process_callers_shape_line_past_and_saving(self):
        self.open("--", SPLIT, FOREVER)
        self.screen.wait_for_selected("burn")
        self.use("Processes", r"PID +CPU%.*COMMAND\n +\d+ +[\d.]+ +100\.0%")
        self.use("its functions", r"only process \d+ split[\s\S]* burn$")
        self.use("show all", r"\[1 Symbols\] ─")
        self.use("callers", r"Callers of burn\n.* ▸ \w+")
        self.use("expand all", r"▾ heavy\n.* main\n")
        self.use("back", "SYMBOL")
        self.use("Flame", "▏heavy.*▏light")
        self.use("symbols", "SYMBOL")
        self.use("code", r"code of burn[\s\S]*\d% +\d+ ")
        self.use("back", "SYMBOL")
        self.screen.wait_for(r"last ([4-9]|10) s")
        self.use("earlier", r"from [\d.]+ to [\d.]+ s")
        self.use("compare", r"BEFORE +AFTER +CHANGE")
        self.use("stop comparing", "CPU% +SELF")
        self.use("now", r"last \d+ s")
        self.ask("save", "hot.svg", "saved the stacks view")
        self.assertIn("burn", (self.folder / "hot.svg").read_text())


class BusyPython(Newcomer, PythonCase):
    def test_which_of_its_own_functions(self):
        self.open("--", *self.command("split=100000"))
        self.use("hide native", r"SYMBOL\n.* scripted\.py +burn$")


class Files(Newcomer, Case):
    def test_trouble_when_nobody_was_watching(self):
        self.open("open", made.with_trouble(self.new_path()))
        self.use("compare with calm", r"SYMBOL\n +0 +900 ms/s +\+900 ms/s +app +spike")

    def test_a_boards_recording(self):
        self.open("open", made.with_stacks(self.new_path(), {"main;poll;read": 9, "main;read": 1}))
        self.use("callers", r"Callers of read\n +90\.0% .* poll\n +10\.0% .* main")

    def test_before_and_after(self):
        self.open("diff", made.with_stacks(self.new_path(), {"main;a;hash": 100}, period=10**6),
                  made.with_stacks(self.new_path(), {"main;a;hash": 100, "main;b;hash": 400},
                                   period=10**6))
        self.screen.wait_for_selected(r"\+400 ms/s .* hash")
        self.use("callers", r"Callers of hash\n.* \+400 ms/s .* b\n")


class Calls(Newcomer, ProbeCase):
    def test_who_calls_this_and_with_what(self):
        process = self.at_gate(self.copy(PROBED), "rounds")
        self.open("-p", process.pid, "--budget", 0, "--probe", "z sum=n")
        self.screen.wait_for(r"\[3 Probes\][\s\S]* z sum=n")
        self.open_gate(process)
        self.screen.wait_for(r" 700 .*-1,400 .* y ← callers[\s\S]* 300 .* 300 .* x ← callers")
        self.ask("edit", "z if n > 0", r" 0 +z if n > 0")
        self.open_gate(process)
        self.screen.wait_for(r"100\.0% .* 300 .* x ← callers")
        self.use("tree of callers", r"\] tree of callers")
        self.use("latest calls", r"z\(n=1\) ← x ← callers")

    def test_counting_the_selected_function(self):
        self.open("--", self.copy(SPLIT), FOREVER)
        self.screen.wait_for_selected("burn")
        self.ask("count calls", None, r"\[3 Probes\][\s\S]* heavy ← main")

    def test_where_a_request_spends_its_time(self):
        process = self.start(self.copy(TREE), "requests", FOREVER)
        self.open("-p", process.pid, "--budget", 0)
        self.screen.wait_for("SYMBOL")
        self.ask("search", "request", "n next match")
        wait_until(lambda: self.screen.selected().split()[-2:] == ["request", "<"]
                   or self.screen.use("next match"), self.screen.screen)
        self.ask("time callees", None, r"\[2 Graph\].*\n.*>1ms.*\n.*▾ request")
        self.use("clear search", "Esc symbols")
        self.select("inner")
        self.use("expand", r"▾ inner.*\n.* quick.*\n.* ▸ nap")
        self.screen.use("costliest")
        self.screen.wait_for_selected("▸ nap")

    def test_a_few_calls_are_slow(self):
        process = self.at_gate(self.copy(SLOW_CALLS), "lock")
        self.open("-p", process.pid, "--budget", 0, "--probe", "handle")
        self.ask("why slow", "100ms", "No call has taken 100 ms")
        self.open_gate(process)
        self.screen.wait_for(r"(waiting for a lock in lookup.*\n.*){3}")
        self.use("open", r"ended by thread compactor")
        self.use("list", "slowest first")
        self.use("sum of all", "handle, 3 slow calls")

    def test_a_program_waits(self):
        process = self.start(WOKEN, "pool", 0)
        self.open("-p", process.pid, "--budget", 0)
        self.ask("measure", None, r"\[waiting for another thread\] in await_work")
        self.use("hide idle", r"\d idle threads hidden")
        self.screen.wait_for_no("await_work")
        self.select("lock]")
        self.use("who wakes it", r"Woken by\n.* thread compactor \(\d+\) in compact\b")
        self.screen.wait_for(r"Callers of \[waiting for a lock\]\n.* lookup$")
        self.use("back", "by cause")
        self.use("one thread", r"by thread[\s\S]* compactor ")
        self.select("compactor")
        self.use("its functions", r"only thread \d+ compactor[\s\S]*\[waiting for a timer\]")

    def test_memory_grows(self):
        process = self.at_gate(LEAKY, "rounds", 1024)
        self.open("-p", process.pid, "--leaks", "--budget", 0)
        self.screen.wait_for(" 0 B held")
        self.open_gate(process)
        self.screen.wait_for_selected("100 KiB .* remember")
        self.use("callers", r"Callers of remember\n.* serve$")
        self.use("back", "GROWTH/s")
        self.use("code", r"100\.0% .* (malloc|call)")


class SlowQuery(Newcomer, PostgresCase):
    def test_from_the_master_process_to_the_backend_that_held_the_row(self):
        server = self.start_server()
        holder, waiter = self.session(), self.session()
        holders_pid = self.ask_server(
            holder, "create table stock as select 7 id, 1 count; begin; "
                    "update stock set count = 2; select pg_backend_pid();")
        self.ask_server(waiter, "select 1;")
        self.open("-p", server.pid, "--budget", 0, "--probe", self.SPEC)
        self.screen.wait_for(r"\d older child processes are not watched")
        self.use("add children", "postgres and children")
        self.use("probes", "query__start")
        wait_until(lambda: self.ask_server(waiter, "select 1;")
                   and '"select 1;"' in self.screen.screen(), self.screen.screen)
        self.send(waiter, self.BLOCKED)
        self.use("slow calls", r"update stock.*not finished")
        self.send(holder, "commit;")
        self.select('"update')
        self.screen.wait_for(rf"released\s+by\s+process\s+postgres\s+\({holders_pid}\)")
