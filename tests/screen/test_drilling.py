"""From a hot function to its callers, its threads and its place in the flame graph."""
import re

from harness.case import quick, without_sanitizers
from harness.sampled import SampledCase, count_through
from harness.workload import Workload

from live import made

SPLIT = Workload("split.c", "-O2")
INLINED = Workload("inlined.c", "-O2", "-g")
FRAMES = Workload("frames.c", "-O2")
WORDS = Workload("words.cc", "-O2")
OLD_AND_NEW = Workload("old_and_new.c", "-O2", "-pthread")
FOREVER = 10**9
SHARE = r"<?([\d.]+)%"


class Small(SampledCase):
    size = (80, 24)

    def open(self, *command):
        """A recording holds still, so that each key has one right answer."""
        self.open_file(self.shared_recording("--", *command))

    def open_file(self, path):
        self.path = path
        self.screen = self.terminal("open", path, size=self.size)
        self.screen.wait_for(r"\[1 Symbols\].*\n.*SYMBOL\n.*%")

    def watch(self, *command):
        self.screen = self.terminal("-d", 0.2, "--", *command, size=self.size)

    def press(self, *keys, then):
        self.screen.press(*keys)
        return self.screen.wait_for(then)

    def move(self, *keys, to):
        self.screen.press(*keys)
        self.screen.wait_for_selected(to)

    def share_of(self, *names, among=()):
        """Of the samples whose stacks have these frames in a row. A function's total is another
        number, since a sample can also fall in its own few instructions."""
        stacks = self.folded(self.path)
        return 100 * count_through(stacks, *names) / count_through(stacks, *among)

    def assert_shows(self, shown, share):
        """To the digit, though a tie may be rounded either way."""
        self.assertAlmostEqual(float(shown), share, delta=0.0501)

    def test_a_callers_share_leaves_out_its_own_time_and_its_other_callees(self):
        self.open_file(made.with_stacks(self.new_path(), {
            "main;heavy;burn": 60, "main;heavy": 15, "main;heavy;other": 5, "main;light;burn": 40}))
        self.press("Enter", then=r"Callers of burn\n +60\.0% .* ▸ heavy\n +40\.0% .* ▸ light\n")

    @quick
    def test_callers_callees_breadcrumb_and_back(self):
        self.open(SPLIT, 500)
        callers = self.press("Enter", then=r"\[1 Symbols\] › burn ─.*\n.*\n.*▾ Callers of burn\n"
                             + "".join(rf" +{SHARE} .* ▸ {name}\n"
                                       for name in ("heavy", "light", "tiny")))
        for shown, name in zip(callers.groups(), ("heavy", "light", "tiny")):
            self.assert_shows(shown, self.share_of(name, "burn", among=["burn"]))
        burn = self.report(self.path, "symbols").one(symbol="burn")
        self.assert_shows(self.screen.wait_for(rf"Callees +\({SHARE} is in its own code\)")[1],
                          100 * burn["self"] / burn["total"])
        self.press("Down", "Right", then=r"▾ heavy\n.*  ▸ main\n")
        self.press("Down", "Enter", then="› burn › main ─")
        self.screen.wait_for(r"Callees .*\n.* heavy\n.* light\n.* tiny\n")
        self.press("Escape", then=r"› burn ─(.*\n)+.*▾ heavy")
        self.screen.wait_for_selected("main")
        self.press("Left", "Left", then=r"▸ heavy\n.*▸ light")
        self.press("Escape", then=r"\[1 Symbols\] ─.*\n.*SYMBOL")
        self.screen.wait_for_selected("burn")

    def test_a_long_breadcrumb_keeps_its_newest_steps(self):
        self.open(WORDS, 300)
        self.screen.answer("/", "Search", "Counter::add")
        self.press("Enter", then="› words::Counter::add ─")
        for name in ("words::count", "main", "__libc_start_call_main", "__libc_start_main"):
            self.screen.wait_for("Callers of")
            self.press("Down", "Enter", then=f"› {name} ─|› \\S+ ─" if "libc" in name
                       else f"› {name} ─")
        self.screen.wait_for(r"\] … › .*main " if self.size[0] < 100 else r"\] › words::Counter")

    @quick
    def test_inlined_frames_appear_live_when_drilling(self):
        self.watch(INLINED, FOREVER)
        self.screen.wait_for_selected("host")
        self.press("Enter", then=r"Callees.*\n(.*\n)*.*▸ wrapper \[inlined\]")
        self.screen.answer("/", "Search", "wrapper")
        self.screen.wait_for_selected("wrapper")
        self.press("Enter", then=r"› host › wrapper ─(.*\n)+.* spin \[inlined\]")

    def test_code_has_its_source_after_only_inlined_names_were_read(self):
        self.watch(INLINED, FOREVER)
        self.screen.wait_for_selected("host")
        self.press("4", then="▏wrapper")
        self.press("1", then=r"\[1 Symbols\]")
        self.press("a", then=r"code of host(.*\n)+.*sink\b")

    def test_truncated_stacks_are_in_the_header_and_the_callers(self):
        self.open(FRAMES, "array", 200, 70000)
        self.screen.wait_for(r"truncated (9\d|100)")
        self.press("Enter", "Down", "Right", then=r"▾ run_array\n.* \[truncated\]")
        self.press("Down", then="outer callers of these stacks could not be found")

    def test_an_unnamed_row_says_what_to_do(self):
        self.open(Workload("split.c", "-O2", "-s"), 200)
        self.screen.wait_for_selected(r"split\+0x")
        self.screen.wait_for("stripped; give --symfs")

    @quick
    def test_grouping_and_zooming_to_a_thread(self):
        self.open(OLD_AND_NEW, 200)
        self.press("v", then=r"by image.*\n.*IMAGE\n.* (9\d|100)\.\d% .* old_and_new$")
        self.press("v", then=r"by process.*\n.*COMMAND.*\n.* 100\.0% .* /")
        threads = self.press("v", then=r"by thread.*\n +TID .* THREAD .*COMMAND\n"
                             + r" +(\d+) .* (old|new) .* /.*\n" * 2)
        self.press("Enter", then=rf"only thread {threads[1]} {threads[2]} .*\n.*SYMBOL\n"
                   rf".* (9\d|100)\.\d% .* {threads[2]}_work$")
        self.assertNotIn(f"{threads[4]}_work", self.screen.screen())
        self.press("4", then=rf"Flame\] only thread.*\n.*\n▏{threads[2]} *$")
        self.press("1", "Escape", then=f"{threads[4]}_work")
        self.press("t", then="by thread")

    def test_zooming_to_an_image_keeps_the_shares(self):
        self.open(SPLIT, 300)
        before = self.screen.wait_for(rf"{SHARE} +{SHARE} .* burn$").groups()
        self.screen.wait_for("libc.so")
        self.press("d", then=r"\] only split ")
        self.screen.wait_for_no("libc.so")
        self.assertEqual(self.screen.wait_for(rf"{SHARE} +{SHARE} .* burn$").groups(), before)
        self.press("4", then=r"▏_start.*\n.*▏main")
        self.press("Escape", then=r"▏_start.*\n.*▏__libc_start_main")

    @quick
    def test_hiding_kernel_or_user_code_keeps_the_shares(self):
        self.need_root("sampling the kernel")
        self.open("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
        top = self.screen.wait_for(r"SYMBOL\n(.*\[kernel\].*)$")[1]
        self.press("K", then=r"kernel hidden(.*\n)+.* libc\.so")
        self.screen.wait_for_no(r"\[kernel\]")
        self.press("U", then=r"user code hidden.*\n.*\n +"
                   + " +".join(map(re.escape, top.split())))
        self.screen.wait_for_no(r"libc\.so")
        self.press("4", then=r"^▏dd.*\n.*(entry_SYSCALL|callers.*sys)")
        self.press("U", then=r"\[4 Flame\] ─(.*\n)+.*(__libc_start_main|callers)[\s\S]*▏read\b")

    def test_flame_boxes_are_as_wide_as_their_shares(self):
        self.open(SPLIT, 500)
        # By chance, tiny may get too few samples for a box with its name.
        row, last = self.press("4", then=r"▏main.*\n(.*▏heavy.*▏light *▏(t|\+\d).*)$").groups()
        for name, next_name in (("heavy", "light"), ("light", last)):
            columns = row.index(f"▏{next_name}") - row.index(f"▏{name}")
            self.assertAlmostEqual(columns, self.size[0] * self.share_of("main", name) / 100,
                                   delta=1.01)

    @quick
    def test_flame_keys_zoom_search_and_inversion(self):
        self.open(SPLIT, 500)
        self.press("4", then=r"100\.0% total, .* split +\(all threads")
        self.move(*["Down"] * 6, to="burn")
        self.move("Up", to="heavy")
        self.move("Right", to="light")
        shown = self.press("Enter", then=rf"zoomed to light.*\n +{SHARE} total.* light +split")
        self.assert_shows(shown[1], self.share_of("main", "light"))
        self.screen.wait_for(r"^▏main *\n▏light *\n.*▏burn")
        self.move("Up", to="main")
        self.move("Down", to="light")
        self.press("r", then="› light ─")
        self.press("Escape", then="zoomed to light")
        self.press("Escape", then="▏heavy.*▏light")
        self.move("g", to="split")
        self.screen.answer("/", "Search", "tiny")
        matched = self.screen.wait_for(f"'tiny' matches {SHARE}")
        self.assert_shows(matched[1], self.share_of("tiny"))
        self.press("n", then="self +tiny +split")
        self.press("i", then=r"leaves first.*\n.*\n.*▏burn.*\n.*▏heavy.*▏light")
        self.screen.wait_for("Callers are below")

    def test_flame_cursor_stays_on_its_function_when_its_path_is_gone(self):
        recording = made.Recording()
        for second in range(1, 61):
            for caller, count in [("old", 10)] if second <= 10 else [("a", 3), ("b", 7)]:
                recording.sample(second - 0.5, ["main", caller, "target"], count)
            recording.tick(second)
        self.open_file(recording.write(self.new_path()))
        self.press("4", "]", then=r"from 0.0 to 10.0 s(.*\n)+▏old *\n▏target")
        self.press("G", then=r"100\.0% total.* self +target")
        self.press("]", then=r"70\.0% total.* self +target")

    def test_flame_scrolls_down_a_deep_stack_and_counts_recursion_once(self):
        self.open(FRAMES, "recursion", 200, 100)
        self.press("4", then=r"\d\d\d? callers: .*recurse[\s\S]*▏leaf")
        self.press("E", then="▏run_recursion")
        self.assertNotIn("▏leaf", self.screen.screen())
        self.press("G", then="▏leaf")
        self.screen.answer("/", "Search", "recurse")
        matched = self.screen.wait_for(f"'recurse' matches {SHARE}")
        self.assert_shows(matched[1], self.share_of("recurse"))

    def test_live_flame_annotates_and_offers_to_probe_its_function(self):
        self.watch(SPLIT, FOREVER)
        self.screen.wait_for_selected("burn")
        self.press("4", then="▏heavy.*▏light")
        self.screen.answer("/", "Search", "light")
        self.move("n", to="light")
        self.press("b", then="split:light")
        self.press("Escape", then="q quit")
        self.press("a", then="› code of light")
        self.press("Escape", then=r"\[4 Flame\]")


@without_sanitizers
class Large(Small):
    size = (160, 50)
