"""What someone who knows htop sees and tries first."""
import os
import re
import signal

from guest.probing import PROBED, ProbeCase
from harness.case import Case, quick
from harness.sampled import SampledCase
from harness.terminal import state_of
from harness.waiting import wait_until
from harness.workload import Workload

from live import made

SERVER = Workload("server.c", "-O2")
SPLIT = Workload("split.c", "-O2")
CAUSES = Workload("causes.c", "-O2", "-pthread")
THRONG = Workload("throng.c", "-O2", "-pthread")
SIZE = (80, 24)
FOREVER = 10**9


class Children(SampledCase):
    def setUp(self):
        super().setUp()
        self.server = self.at_gate(self.copy(SERVER), "room for a title" * 3)

    @quick
    def test_p_counts_the_children_that_it_leaves_out_and_one_key_adds_them(self):
        screen = self.terminal("-p", self.server.pid, size=SIZE)
        screen.wait_for(r"3 older child processes are not watched[\s\S]*Press A to watch them")
        screen.use("add children")
        screen.wait_for(rf"pid {self.server.pid} server and children[\s\S]*server +serve$")
        self.assertNotIn("not watched", screen.screen())
        screen.press("A")
        screen.wait_for("all child processes are watched already")

    def test_a_child_that_ends_is_no_longer_counted(self):
        shell = self.start("sh", "-c", "sleep 1000 & sleep 1000 & wait")
        children = wait_until(lambda: len(found := self.run_program(
            "pgrep", "-P", shell.pid, status=None).stdout.split()) == 2 and found, "two children")
        screen = self.terminal("-p", shell.pid, size=SIZE)
        screen.wait_for("2 older child processes are not watched")
        os.kill(int(children[0]), signal.SIGKILL)
        screen.wait_for("1 older child process is not watched")

    def test_a_recording_has_them_only_with_the_option_and_else_says_so(self):
        with self.recording("-p", self.server.pid) as recorder:
            pass
        report = self.report(recorder.path, "symbols")
        self.assertEqual((report.meta["unwatched_children"], report.where(symbol="serve")), (3, []))
        self.assertIn("3 older child processes were not watched", report.meta["warnings"][0])
        self.assertIn("3 older child processes are not watched; add --children", recorder.errors())

        with self.recording("-p", self.server.pid, "--children") as recorder:
            wait_until(lambda: self.rows_so_far(recorder, "symbols"), "samples")
        report = self.report(recorder.path, "processes")
        self.assertNotIn("unwatched_children", report.meta)
        self.assertEqual(report.rows[0]["command"], "server: busy worker")
        self.assertEqual(self.report(recorder.path, "symbols").rows[0]["symbol"], "serve")

    def test_the_option_needs_named_processes(self):
        self.assertIn("--children goes with -p or --comm",
                      self.functop("--children", "--", "true", status=2).stderr)

    def test_a_command_line_follows_its_process_and_stays_text(self):
        screen = self.terminal("-p", self.server.pid, "--children", size=SIZE)
        screen.use("Processes")
        worker = screen.wait_for(r"^ +(\d+) .* server: busy worker$")[1]
        os.kill(int(worker), signal.SIGUSR1)
        screen.wait_for(rf"^ +{worker} .* server: \\x1b\[2Jdone$")


class HowBusy(SampledCase):
    @quick
    def test_a_files_cpu_shares_units_and_command_lines(self):
        recording = made.Recording()
        for pid, count, cgroup, command in [
                (11, 120, "/system.slice/system-db.slice/db@15\\x2dmain.service", "db: writer"),
                (12, 50, "/lxc.payload.web/system.slice/nginx.service", "nginx: worker"),
                (13, 20, "docker:0123456789ab", ""), (14, 10, "/", "init")]:
            recording.sample(0.5, ["main", f"work{pid}"], count, thread=(pid, pid, "app"),
                             period=10**7, place=(cgroup, command))
        recording.add(made.TICK, made.SECOND, 0, 0, 0, 0, 2 * made.SECOND, 0)
        path = recording.write(self.new_path())
        screen = self.terminal("open", path, size=SIZE)
        screen.wait_for(r"CPU 200%[\s\S]*^ +120 +60\.0% .* work11\n +50\.0 +25\.0% .* work12$")
        screen.use("Processes")
        screen.wait_for(r"11 +120 +60\.0% +db@15-main +db: writer\n"
                        r" +12 +50\.0 +25\.0% +lxc:web +nginx: worker\n"
                        r" +13 +20\.0 +10\.0% +docker:0123456789ab +app\n"
                        r" +14 +10\.0 +5\.0% +init$")
        screen.answer("F4", "Filter", "nginx")
        screen.wait_for(r"COMMAND\n +12 .*\n\n")
        self.assertEqual(self.report(path, "symbols").meta["cpu"], 2)

    def test_live_cpu_shares_are_the_kernels_own_count(self):
        process = self.at_gate(THRONG, "threads", 1, 2000000)
        screen = self.terminal("-p", process.pid, "--cumulative", size=SIZE)
        screen.wait_for("0 samples")
        self.finish(process)
        screen.press("5")
        scope, seconds, own = map(float, screen.wait_for(
            r"\(exited\) +CPU ([\d.]+)%[\s\S]*over ([\d.]+) s[\s\S]*COMMAND\n +\d+ +([\d.]+)")
            .groups())
        # It has used two seconds. Each figure is rounded, and a sample is a matter of chance.
        self.assert_between(1.8, (scope + 0.5) * seconds / 100, 2.3 + seconds / 100)
        self.assert_between(1.7, own * seconds / 100, 2.3)

    def test_samples_lost_under_ctrl_z_are_not_blamed_on_the_rate(self):
        process = self.at_gate(THRONG, "threads", 1, 1500000)
        screen = self.terminal("-p", process.pid, size=SIZE)
        screen.wait_for("lost 0")
        os.kill(screen.pid, signal.SIGTSTP)
        wait_until(lambda: state_of(screen.pid) == "T", "functop to stop")
        self.finish(process)
        os.kill(screen.pid, signal.SIGCONT)
        screen.wait_for("samples were lost while functop was suspended")
        self.assertNotIn("lower -F", screen.screen())


class Waits(ProbeCase):
    WANTED = {"a lock": ("on_a_mutex", 1), "a timer": ("on_a_timer", 1), "a pipe": ("on_a_pipe", 1),
              "a socket": ("on_a_socket", 2), "a child": ("on_a_child", 1)}

    def assert_causes(self, screen):
        """The main thread waits for a pipe too, at its gate."""
        for cause, (function, threads) in self.WANTED.items():
            screen.wait_for(rf" {threads + (cause == 'a pipe')}\.0 +▸ \[waiting for {cause}\] in "
                            rf".*{function}")
        self.assertNotIn("[sleeping]", screen.screen())

    def watch(self, process):
        screen = self.terminal("-p", process.pid, "--off-cpu", "--budget", 0, size=SIZE)
        screen.wait_for(r"threads? waited")
        return screen

    @quick
    def test_the_first_screen_has_each_cause_and_reports_keep_their_frames(self):
        process = self.at_gate(CAUSES)
        self.open_gate(process)
        self.reach_gate(process)
        screen = self.watch(process)
        screen.wait_for(r"7 threads waited [\d.]+ s in the last \d+ s")
        self.assert_causes(screen)
        screen.use("Flame")
        screen.answer("/", "Search", "[waiting for a socket]")
        screen.wait_for(r"matches 28\.[5-7]%")
        screen.answer("w", "Save as", "waits.folded")
        screen.wait_for("saved the stacks view")
        leaves = re.findall(r";([^;]*) \d+$", (self.folder / "waits.folded").read_text(), re.M)
        self.assertEqual(set(leaves) - {"[waiting for a CPU]"}, {"[sleeping]"})

    def test_so_it_has_for_waits_that_begin_later(self):
        process = self.at_gate(CAUSES)
        screen = self.watch(process)
        self.open_gate(process)
        self.reach_gate(process)
        screen.press("z")
        self.assert_causes(screen)

    def test_a_wait_for_the_disk_is_one_cause_however_the_kernel_counts_it(self):
        recording = made.Recording()
        recording.add(made.STATUS, 0, made.SAMPLING, made.RUNNING, 0, 0, "off-cpu", "", 0, 2)
        kernel = recording.image("[kernel]", "", kind=1)
        for caller, inner, state in [("load", "io_schedule", "[disk wait]"),
                                     ("commit", "jbd2_log_wait_commit", "[uninterruptible]"),
                                     ("odd", "mystery", "[sleeping]")]:
            recording.sample(0.5, ["main", caller, (kernel, inner), recording.marker(state)],
                             period=made.SECOND)
        recording.tick(1)
        screen = self.terminal("open", recording.write(self.new_path()), size=SIZE)
        screen.wait_for(r"66\.7% .*\[waiting for the disk\] in commit, load\n"
                        r" +33\.3% .*\[sleeping\] in odd$")


class FunctionKeys(Case):
    def setUp(self):
        super().setUp()
        self.screen = self.terminal("open", made.with_stacks(self.new_path(), {
            "main;parse;read_b": 60, "main;read_a": 30, "main;sort": 10}), size=SIZE)
        self.screen.wait_for_selected("read_b")

    def press(self, *keys, then):
        self.screen.press(*keys)
        self.screen.wait_for(then)

    @quick
    def test_they_do_what_they_do_in_htop(self):
        self.press("F1", then="The Symbols pane")
        self.press("F1", "F3", then="Search:")
        self.press("r", "e", "a", "F3", then="Search: rea")
        self.screen.wait_for_selected("read_a")
        self.press("Escape", then="F2 setup")
        self.press("F5", then=r"Callers of read_a\n.* main")
        self.press("F5", "F6", then=r"self\n +total\n +name\n +image\n Sort by:")
        self.press("Down", "Down", "Enter", then=r"sorted by name.*\n.*\n.* main\n.* parse\n")
        self.press("F4", "s", "o", "Enter", then=r"SYMBOL\n.* sort\n\n")
        self.press("F2", then=r"K +Hide the kernel's functions +no")
        self.press("Down", "Enter", "F2", then=r"K +Hide the kernel's functions +yes")
        self.press("F2", "5", "F9", then="functop only watches. To end a process, run: kill 7")
        self.screen.press("F10")
        self.assertEqual(self.screen.exit_status(), 0)

    def test_a_key_that_does_nothing_here_says_so(self):
        for keys, answer in [("i", "does nothing here"), ("H", "does nothing here"),
                             ("Q", "does nothing here"), ("4v", "does nothing here"),
                             ("4s", "only one order"), ("6a", "does nothing here"),
                             ("1A", "not a live session"), ("E", "does nothing here")]:
            self.press(*keys, then=answer)
            self.screen.press("1")
            self.screen.wait_for_no(answer)


class Help(ProbeCase):
    def assert_explains_its_columns(self, screen, titles):
        """All but the last, which names the rows."""
        shown = screen.wait_for(rf"^─ \[.*\n(.*{titles}.*)  \S[^\n]*$")[1]
        screen.press("?")
        start = screen.wait_for(r"The \w+ pane\n([\s\S]*?)\n\n")[1]
        self.assertEqual(re.findall(r"(?m)^ {1,12}(\S+)  \S", start)[:len(shown.split())],
                         shown.split())
        screen.press("Escape")
        screen.wait_for("F2 setup")

    def test_it_starts_with_the_columns_of_the_present_pane(self):
        process = self.start(self.copy(PROBED), "forever")
        screen = self.terminal("-p", process.pid, "--probe", "z time sum=n", "--graph", "probed:x",
                               size=(160, 30))
        for keys, titles in [("3", "SUM"), ("v", "SUM"), ("v", "TID"), ("2", ">1ms"),
                             ("v", "SELF"), ("5", "PID"), ("1", "TOTAL"), ("Enter", "SHARE")]:
            screen.press(keys)
            self.assert_explains_its_columns(screen, titles)

    def test_it_has_the_warnings_that_the_header_has_no_room_for(self):
        recording = made.Recording()
        recording.add(made.STATUS, 0, made.SAMPLING, made.RUNNING, 4 | 2048 | 8192 | 32768, 0,
                      "cycles 100 Hz", "")
        recording.sample(0.5, ["main"])
        recording.add(made.LOSS, made.SECOND // 2, 0, 5)
        recording.tick(1)
        screen = self.terminal("open", recording.write(self.new_path()), size=SIZE)
        screen.wait_for(r"… \? shows more$")
        self.assertNotIn("too few samples", screen.screen())
        screen.press("?")
        wait_until(lambda: screen.press("Down") or "too few samples" in screen.screen(),
                   screen.screen)


class NothingIgnored(ProbeCase):
    def test_a_refused_answer_keeps_its_prompt_so_that_retyping_is_no_keys(self):
        screen = self.terminal("--", self.copy(SPLIT), FOREVER, size=SIZE)
        screen.wait_for_selected("burn")
        for key, pane in ("b", "3 Probes"), ("f", "2 Graph"):
            screen.press("1", key)
            screen.type("split:quiz")
            screen.press("Enter")
            screen.wait_for(r"\[1 Symbols[\s\S]*try again.*\n no function 'quiz'")
            screen.wait_for(": split:quiz$")
            screen.type("split:tiny")
            screen.confirm()
            screen.wait_for(rf"\[{pane}\][\s\S]* ▾ tiny")

    def test_the_graphs_prompt_takes_a_programs_function_without_its_image(self):
        screen = self.terminal("--", self.copy(SPLIT), FOREVER, size=SIZE)
        screen.wait_for_selected("burn")
        screen.wait_for("split +heavy")
        screen.press("f")
        screen.type("heavy")
        screen.confirm()
        screen.wait_for(r"▾ heavy\n.* burn")

    def test_a_plain_probe_says_why_it_lists_no_calls_and_its_keys_still_work(self):
        self.probe(["z"], PROBED, "callers")
        self.assertIn("A plain probe only counts", self.functop("report", self.path, "--view",
                                                                "calls").stdout)
        self.assertIn("A plain probe only counts",
                      self.report(self.path, "calls").meta["warnings"][0])
        process = self.start(self.copy(PROBED, "again"), "forever")
        screen = self.terminal("-p", process.pid, "--probe", "z", "--probe", "x", size=SIZE)
        screen.use("tree of callers")
        screen.use("latest calls")
        screen.wait_for("A plain probe only counts")
        screen.use("why slow")
        screen.wait_for("Explain slow calls: again:[xz] slow=p99$")

    def test_batch_output_has_the_callers_of_a_symbol(self):
        def frame(*options, **more):
            return self.functop("-b", "-d", 1000, *options, "--", SPLIT, 300, **more)

        self.assertRegex(frame("--view", "callers", "--symbol", "burn").stdout,
                         r"FUNCTION\n.*  heavy\n.*    main\n[\s\S]*  light\n")
        self.assertIn("No sample has had 'absent' in its stack",
                      frame("--view", "callees", "--symbol", "absent").stdout)
        self.assertIn("--view callers needs --symbol", frame("--view", "callers", status=2).stderr)
        self.assertIn("functop annotate",
                      frame("--view", "annotation", "--symbol", "burn", status=2).stderr)

    def test_an_option_that_has_no_effect_is_told_of(self):
        for options, told in [(["--hide-idle"], "--hide-idle has no effect"),
                              (["--view", "graph"], "nothing to show without --graph"),
                              (["--view", "calls"], "nothing to show without --probe"),
                              (["--view", "wakers"], "nothing to show without --off-cpu"),
                              (["--alloc", "-F", 50], "-F has no effect with --alloc")]:
            self.assertIn(told, self.functop("-b", *options, "--", SPLIT, 1).stderr)
        recording = made.Recording()
        recording.sample(0.5, ["main", "work"], 10)
        path = recording.write(self.new_path())
        self.assertIn("Every row is hidden",
                      self.functop("report", "--hide-user", path).stdout)
        self.assertIn("put open first", self.functop("--ascii", "open", "file", status=2).stderr)
