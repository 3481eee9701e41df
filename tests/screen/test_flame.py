"""The flame graph on a small screen: folded trunks, merged slivers and colours."""
import re

from harness.case import Case, quick

from live import made

START = [f"start_{step}" for step in range(30)]


def boxes(line):
    """[(text, background, is underlined)] of a row with its attributes."""
    found, background, is_underlined = [], "49", False
    for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
        if colour := re.search(r"(?:^|;)(48;5;\d+|4[0-79])(?:;|$)", codes):
            background = colour[1]
        is_underlined = codes in ("4", "0;4") or is_underlined and codes not in ("0", "24")
        found += [(name.strip(), background, is_underlined) for name in text.split("▏")[1:]]
    return found


class Flame(Case):
    def open(self, stacks, *options, terminal="xterm-256color"):
        recording = made.Recording()
        images = {"k": recording.image("[kernel]", "", kind=1),
                  **{language: recording.image(language, language, kind=4, language=[language])
                     for language in ("python", "java", "javascript")}}
        for stack, count in stacks.items():
            recording.sample(0.5, [(images[name.split(":")[0]], name) if ":" in name else name
                                   for name in stack.split(";")], count)
        recording.tick(1)
        self.screen = self.terminal("open", recording.write(self.new_path()), *options,
                                    size=(80, 24), env={"TERM": terminal})
        self.screen.use("Flame")
        self.screen.wait_for("▏app")

    def press(self, *keys, then):
        self.screen.press(*keys)
        return self.screen.wait_for(then)

    def row_with(self, name):
        rows = map(boxes, self.screen.screen(attributes=True).splitlines())
        return next(row for row in rows if row and row[0][0] == name)

    @quick
    def test_the_trunk_takes_one_row_and_nothing_that_leaves_it_is_lost(self):
        trunk = ";".join(START)
        self.open({f"{trunk};parse": 60, f"{trunk};plan": 35, "start_0;start_1;early": 5})
        self.screen.wait_for(r"^▏app *\n▏▸ 28 callers: … › .*start_26 › start_27 *\n"
                             r"▏start_28 +▏\+1\n▏start_29\n▏parse {42}▏plan")
        self.press("Down", "Down", "Right", then=r" 5\.0% total.* early")
        self.press("g", "Down", then=r"95\.0% total.* start_27")
        self.screen.use("unfold")
        self.screen.wait_for(r"▏start_26\n▏start_27\n")
        self.screen.use("fold")
        self.screen.wait_for("28 callers")
        self.press("Down", "Down", "Down", "Enter", then=r"30 callers.*start_29 *\n▏parse *$")

    def test_a_deep_graph_folds_its_branches_too_but_not_the_users_own_scripts(self):
        own = ";".join(f"javascript:own_{step}" for step in range(5))
        self.open({f"main;run;{';'.join(START)};{own}": 70, "main;load;read": 30})
        self.screen.wait_for(r"▏run *\n▏read +▏▸ 30 callers.*\n"
                             + "".join(rf" +▏javascript:own_{step}\n" for step in range(5)))

    def test_a_hot_system_call_does_not_fold_its_caller_away(self):
        self.open({";".join([*START, "save", "write", *(f"k:step_{i}" for i in range(6))]): 9})
        self.screen.wait_for(r"30 callers.*\n▏save *\n▏write *\n▏k:step_0")

    def test_slivers_share_a_box_and_can_still_be_reached(self):
        self.open({"main;wide": 600, **{f"main;thin_{i};leaf": i + 1 for i in range(24)},
                   "main": 100})
        self.screen.wait_for(r"^▏wide {43}▏24 more *$")
        self.press("Down", "Down", "Right", then=r" 2\.4% total.* thin_23 .*one of 24 narrow ones")
        self.press("Right", then=r" 2\.3% total.* thin_22 ")
        self.press("Enter", then=r"^▏thin_22 *\n▏leaf *$")
        self.press("Escape", then="24 more")
        self.screen.answer("/", "Search", "thin_0")
        self.press("n", then="zoomed to thin_0")

    def test_each_language_has_its_colour_and_neighbours_differ(self):
        names = ["a", "b", "c", "k:d", "k:e", "python:f", "java:g", "javascript:h"]
        self.open({f"main;{name}": 10 for name in names})
        row = {name[:6]: background for name, background, _ in self.row_with("a")}
        colours = [row[name[:6]] for name in names]
        self.assertEqual(colours[0], colours[2])
        self.assertEqual(len(set(colours[1:])), 7)
        self.screen.wait_for("native +kernel +Python +Java +JavaScript")

    def test_neighbours_differ_among_eight_colours_and_without_any(self):
        for terminal, options in ("xterm", []), ("xterm-256color", ["--no-color"]):
            self.open({f"main;{name}": 10 for name in "abc"}, *options, terminal=terminal)
            looks = [box[1:] for box in self.row_with("a")]
            self.assertEqual((looks[0] == looks[1], looks[0] == looks[2]), (False, True))
