"""Tracing by keys alone, in a real terminal."""
import re

from harness.case import quick
from harness.waiting import wait_until

from .emulated import with_live_lists
from .tracing import (MKDIR_FILTER, MOST_FUNCTIONS, ONLY_MKDIR, TRACEFS, TracingCase, guardians,
                      hooked_functions, in_own_mounts, listed, read, recording_buffer,
                      wait_for_recording)

SLEEP = "__x64_sys_clock_nanosleep"


def row(calls, function):
    """A pattern for a row of the Graph pane."""
    return rf"^ ?.? +{calls} .*[ ▸▾]{function}\b"


class Keys(TracingCase):
    def open(self, *arguments, **options):
        self.screen = self.terminal(*arguments, **options)
        self.screen.wait_for("1 Symbols")
        return self.screen

    def confirm(self, key, prompt):
        """Takes what the prompt offers."""
        self.screen.press(key)
        self.screen.wait_for(prompt)
        self.screen.press("Enter")

    def wait_for_graph(self, summary):
        """Until tracing has started afresh with settings that the header sums up like this."""
        self.screen.wait_for(rf"graph: {summary}")
        wait_for_recording()

    def graph_rows(self):
        """Without the notes around them, which may name a function that has no row."""
        pane = re.search(r"(?s)2 Graph.*?FUNCTION(.*)", self.screen.screen())[1]
        rows = re.findall(r"(?m)^.*\d%.*$", pane)
        self.assertTrue(rows, pane)
        return "\n".join(rows)

    def select(self, name):
        def is_found():
            self.screen.answer("/", "Search", name)
            return re.search(rf"\b{name}\b", self.screen.selected())

        wait_until(is_found, lambda: f"{name} on this screen:\n{self.screen.screen()}")
        self.screen.press("Escape")
        self.screen.wait_for_no("n next")

    def assert_lets_go(self):
        wait_until(lambda: not guardians(), "functop to let go of tracefs")
        self.assert_tracefs_is(self.found)

    def quit(self):
        self.screen.press("q")
        self.assertEqual(self.screen.exit_status(), 0)

    def test_select_trace_expand_and_collapse(self):
        worker = self.worker()
        worker.begin("mkdir paced")
        screen = self.open("-p", worker.pid, "-F", 99, "--budget", 0, "--cumulative",
                           "--notrace", MOST_FUNCTIONS, size=(80, 24))
        screen.wait_for("vfs_|shmem_|kmem_|syscall|spin")
        self.select("vfs_mkdir")
        self.confirm("f", "Time the calls below: vfs_mkdir$")
        screen.wait_for_selected("▾ vfs_mkdir")
        screen.wait_for("▸ shmem_mkdir")
        self.assertNotIn("shmem_mknod", self.graph_rows())

        def is_costliest():
            """A call in which the host ran something else can put another child ahead."""
            screen.press("g", "l")
            return "▸ shmem_mkdir" in screen.selected()

        wait_until(is_costliest, lambda: f"l to reach shmem_mkdir:\n{screen.screen()}")
        screen.press("Right")
        screen.wait_for(r"▾ shmem_mkdir.*\n.* shmem_mknod")

        # Expansions and cursor outlast new figures, and the narrowing.
        screen.wait_for(r"narrowed to \d+ functions")
        worker.stop()
        screen.wait_for_selected("▾ shmem_mkdir")
        screen.press("Left")
        screen.wait_for_selected("▸ shmem_mkdir")
        screen.press("u", "Left")
        screen.wait_for_selected("▸ vfs_mkdir")
        self.assertNotIn("shmem_mkdir", self.graph_rows())

        self.confirm("W", "hooks everything.*: off$")
        screen.wait_for(r"graph: vfs_mkdir \(\d+,\d\d\d functions")
        self.assertEqual(listed(wait_for_recording() / "set_ftrace_filter"), [])
        self.quit()

    def test_roots_filters_and_exclusions(self):
        worker = self.worker()
        screen = self.open("-F", 0, "--budget", 0, "-p", worker.pid)
        screen.press("2", "F")
        screen.wait_for("Trace only")
        screen.type("shmem_mk")
        screen.wait_for("Tab: .*shmem_mkdir.*\n not a whole name yet")
        screen.type("d")
        screen.press("Tab")
        screen.wait_for("matches 1 function\n.*Trace only: shmem_mkdir$")
        screen.type(" shmem_mkn?d")
        screen.wait_for("matches 2 functions")
        screen.press("Enter")
        screen.answer("f", "Time the calls below", "vfs_mkdir")
        self.wait_for_graph(r"vfs_mkdir \(3 functions")
        worker.do("mkdir 25")
        screen.wait_for(row(25, "shmem_mkdir"))

        screen.is_refused("F", "Trace only", "shmem_nothing*",
                          r"'shmem_nothing\*' matches no kernel function")
        self.assertEqual(hooked_functions(), {"vfs_mkdir", "shmem_mkdir", "shmem_mknod"})
        worker.do("mkdir 5")
        screen.wait_for(row(30, "vfs_mkdir"))

        screen.press("Down")
        self.confirm("x", "Exclude: shmem_mkdir$")
        self.wait_for_graph(r"vfs_mkdir \(2 functions")
        worker.do("mkdir 7")
        screen.wait_for(row(7, "shmem_mknod"))
        self.assertNotIn("▸ shmem_mkdir", screen.screen())
        screen.answer("X", "Exclude", "")
        screen.answer("f", "Time the calls below", "vfs_mkdir vfs_rmdir")
        self.wait_for_graph(r"vfs_mkdir vfs_rmdir \(4 functions")
        worker.do("mkdir 8")
        screen.wait_for(row(8, "vfs_rmdir"))

        screen.press("g")
        self.confirm("f", "Time the calls below: vfs_rmdir$")
        self.wait_for_graph(r"vfs_rmdir \(")
        self.assertEqual(listed("set_graph_function"), ["vfs_rmdir"])
        screen.answer("f", "Time the calls below", "")
        self.assert_lets_go()
        self.quit()

    def test_after_x_the_callees_keep_their_call_order_and_m_goes_there_and_back(self):
        worker = self.worker()
        screen = self.open("-F", 0, "--budget", 0, "-p", worker.pid, "--graph", "do_mkdirat",
                           "--filter", "filename_create vfs_mkdir shmem_mkdir mnt_drop_write",
                           size=(80, 24))
        self.wait_for_graph("do_mkdirat")
        worker.do("mkdir 5")
        screen.wait_for(r"filename_create\n.* vfs_mkdir\n.* mnt_drop_write")
        self.select("vfs_mkdir")
        screen.use("exclude")
        screen.confirm()
        self.wait_for_graph(r"do_mkdirat \(.*some excluded")
        worker.do("mkdir 6")
        screen.wait_for(r" 6 .* filename_create\n.* shmem_mkdir\n.* mnt_drop_write")

        screen.answer("m", "Count these kernel functions", "vfs_rmdir")
        screen.wait_for("functions: vfs_rmdir")
        screen.use("back to the graph")
        screen.wait_for("Time the calls below: do_mkdirat$")
        screen.confirm()
        screen.wait_for("graph: do_mkdirat")
        self.quit()

    def test_the_guides_slow_system_call_takes_only_the_footers_keys(self):
        worker = self.worker()
        screen = self.open("-F", 0, "--budget", 0, "-p", worker.pid, "--graph", SLEEP, "--filter",
                           "hrtimer_nanosleep schedule", "--threshold", "700ms", size=(80, 24))
        screen.wait_for(r"\[2 Graph\].*\n No call has been that slow yet")
        wait_for_recording()
        worker.do("sleep 3 0")
        worker.do("sleep 1 750")
        screen.wait_for(rf">10us +>100us +>1ms .*\n.* 1 .* 1 +1 +1 .*▾ {SLEEP[:15]}")
        screen.use("costliest")
        screen.wait_for_selected("hrtimer_nanosleep")
        screen.use("slowest call")
        screen.wait_for(r"slowest calls[\s\S]*^ [@$] .* schedule$")
        self.quit()

    def test_depth_threshold_switches_and_the_slowest_call(self):
        worker = self.worker()
        screen = self.open("-F", 0, "--budget", 0, "-p", worker.pid, "--graph", SLEEP, "--filter",
                           "hrtimer_nanosleep schedule", "--tracing-off")
        screen.press("2")
        screen.wait_for("graph off")
        self.assert_tracefs_is(self.found)
        self.confirm("T", "Switch tracing: on$")
        self.wait_for_graph(SLEEP)
        worker.do("sleep 3 0")
        worker.do("sleep 1 1100")
        screen.wait_for(row(4, SLEEP))
        screen.press("H")
        screen.wait_for(rf"Durations of {SLEEP}(.*\n)+ \$ .* s +1 ")
        screen.press("H", "o")
        screen.wait_for(rf"^ ?\$ .*{SLEEP} +syscalls-{worker.pid} on CPU \d at [\d.]+ s\n"
                        r" ?\$ .*hrtimer_nanosleep\n ?\$ .*schedule$")
        screen.press("Escape")
        screen.wait_for(row(4, SLEEP))

        # Off is unhooked, and on again goes on counting.
        self.confirm("T", "Switch tracing: off$")
        screen.wait_for("graph off")
        self.assert_tracefs_is(self.found)
        worker.do("sleep 10 0")
        self.confirm("T", "Switch tracing: on$")
        self.wait_for_graph(SLEEP)
        worker.do("sleep 1 0")
        screen.wait_for(row(5, SLEEP))

        screen.answer("D", "Depth", "2")
        screen.answer("L", "take at least", "700ms")
        self.confirm("I", "Interrupts in the graph: on$")
        self.wait_for_graph(r".*depth 2, at least 700 ms, with interrupts")
        self.assertEqual((read("max_graph_depth"), read("tracing_thresh")), ("2", "0"))
        worker.do("sleep 2 0")
        worker.do("sleep 1 750")
        screen.wait_for(row(1, "hrtimer_nanosleep"))
        self.assertNotIn("▸", screen.screen())
        self.confirm("S", "Count time asleep: off$")
        self.wait_for_graph(".*no sleep time")
        self.assertEqual(read("options/sleep-time"), "0")
        self.quit()

    def test_tracing_stops_with_the_last_thing_that_limits_it(self):
        first, second = self.worker(), self.worker()
        screen = self.open("-F", 0, "--budget", 0, "--graph", "all", "--filter", "vfs_mkdir")
        self.wait_for_graph("all")
        screen.answer("F", "Trace only", "")
        screen.wait_for("graph stopped")
        screen.wait_for("would cover the whole")
        self.assert_lets_go()

        screen.answer("F", "Trace only", "vfs_mkdir")
        screen.answer("p", "Watch PIDs", f"{first.pid} {second.pid}")
        wait_until(lambda: (folder := recording_buffer()) and listed(folder / "set_ftrace_pid"),
                   "the PIDs to be set")
        first.do("mkdir 10")
        second.do("thread 1")
        screen.wait_for(row(11, "vfs_mkdir"))
        screen.answer("p", "Watch PIDs", str(second.pid))
        screen.wait_for_no(row(11, "vfs_mkdir"))
        self.wait_for_graph("all")
        first.do("mkdir 10")
        second.do("child 2")
        screen.wait_for(row(2, "vfs_mkdir"))
        second.exit()
        screen.wait_for("graph stopped")
        self.assert_lets_go()
        screen.wait_for(row(2, "vfs_mkdir"))
        self.quit()

    def test_one_key_lifts_the_budget(self):
        worker = self.worker()
        screen = self.open("-F", 0, "--budget", 2, "-p", worker.pid, "--graph", "vfs_mkdir",
                           "--filter", MKDIR_FILTER)
        screen.press("2")
        worker.begin("mkdir flood")
        screen.wait_for("over budget")
        screen.wait_for(row(r">?~[\d,]+", "vfs_mkdir"))
        worker.stop()
        screen.wait_for("B count exactly")
        self.confirm("B", "counts exactly.*: 0$")
        screen.wait_for_no("over budget")
        self.wait_for_graph("vfs_mkdir")
        worker.do("mkdir 300")
        screen.wait_for(row(300, "vfs_mkdir"))
        self.quit()

    @with_live_lists
    def test_the_flat_tracer_and_a_module_that_comes_later(self):
        worker = self.worker()
        screen = self.open("-F", 0, "--budget", 0, *ONLY_MKDIR)
        screen.answer("m", "Count these kernel functions", "vfs_rmdir")
        screen.wait_for("functions: vfs_rmdir")
        wait_for_recording()
        worker.do("mkdir 12")
        screen.wait_for(row(12, "vfs_rmdir"))
        screen.press("Right")
        screen.wait_for(row(12, "do_rmdir"))
        screen.press("v")
        screen.wait_for(rf"syscalls +{worker.pid} +\d +[.\w]{{4}} +\d+\.\d{{6}} +"
                        "vfs_rmdir . do_rmdir")
        screen.press("v")

        self.run_program("/busybox", "insmod", "/modules/dummy.ko", "numdummies=0")
        self.addCleanup(self.run_program, "/busybox", "rmmod", "dummy")
        screen.answer("F", "Trace only", ":mod:dummy")
        screen.wait_for("functions: :mod:dummy")
        wait_for_recording()
        self.run_program("/busybox", "ip", "link", "add", "test0", "type", "dummy")
        screen.wait_for(row(1, "dummy_setup"))
        self.quit()

    @quick
    def test_without_function_graph_the_flat_tracer_is_offered(self):
        worker = self.worker()
        (self.folder / "tracers").write_text("function nop\n")
        screen = self.open("-F", 0, "--graph", "vfs_mkdir", prefix=in_own_mounts(
            f"mount --bind tracers {TRACEFS}/available_tracers"))
        screen.press("2")
        screen.wait_for(r"no function_graph tracer(?s:.*)press\s+m")
        screen.answer("m", "Count these kernel functions", "vfs_mkdir")
        wait_for_recording()
        worker.do("mkdir 3")
        screen.wait_for(row(3, "vfs_mkdir"))
        self.quit()

    def test_an_untraceable_function_offers_its_caller(self):
        worker = self.worker()
        worker.begin("zeros flood 20000000")
        screen = self.open("-p", worker.pid, "-F", 49, "--cumulative")
        assembly = screen.wait_for(r"\b(clear_page_\w+|clear_user_\w+|rep_stos_\w+)")[1]
        worker.stop()
        self.select(assembly)
        screen.press("f")
        caller = screen.wait_for(rf"{assembly} cannot be traced(?s:.*)caller,\s+([\w.]+)")[1]
        self.assertRegex(read("available_filter_functions"), rf"(?m)^{caller}$")
        screen.press("Tab")
        screen.wait_for(f"Time the calls below: {caller}$")
