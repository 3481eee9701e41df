"""`report -o FILE`, and the file for the Firefox Profiler and speedscope."""
import base64
import collections
import json
import os
import re

from harness import nodes
from harness.case import quick, without_sanitizers
from harness.waiting import wait_until

from live import made
from live.browser import Browser
from live.reading import Reports

STACKS = {"main;heavy;burn": 60, "main;light;burn": 30, "main;light": 10}


@quick
class Output(Reports):
    def setUp(self):
        super().setUp()
        self.path = made.with_stacks(self.folder / "in", STACKS)

    def test_the_ending_chooses_the_format_unless_that_is_given(self):
        for name, format, options in [("a.svg", "svg", []), ("a.json", "json", []),
                                      ("a.firefox.json", "firefox", []), ("a.txt", "text", []),
                                      ("b.json", "folded", ["--format", "folded"])]:
            self.assertEqual(self.functop("report", "in", "-o", name, *options).stdout, "")
            self.assertEqual((self.folder / name).read_text(),
                             self.functop("report", "in", "--format", format).stdout)

    def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_report(self):
        out = self.folder / "out.csv"
        out.write_text("precious")
        self.assertIn("--force", self.functop("report", "in", "-o", out, status=1).stderr)
        self.functop("report", "in", "-o", out, "--force", "--view", "graph", status=1)
        self.functop("report", "in", "-o", out, "--force", status=1,
                     prefix=("prlimit", "--fsize=9"))
        self.assertEqual((out.read_text(), sorted(os.listdir(self.folder))),
                         ("precious", ["in", "out.csv"]))
        self.functop("diff", "in", "in", "-o", out, "--force")
        self.assertIn("old_self", out.read_text())


class Firefox(Reports):
    def setUp(self):
        super().setUp()
        recording = made.Recording()
        for second, (stack, count) in enumerate(STACKS.items()):
            recording.sample(second + 0.5, stack.split(";"), count)
            recording.tick(second + 1)
        recording.sample(3.5, ["main", "</script>\x1b"], 5, thread=(7, 8, "helper"))
        recording.tick(4)
        self.functop("report", recording.write(self.folder / "in"), "-o", "out.firefox.json")
        self.text = (self.folder / "out.firefox.json").read_bytes()

    @quick
    def test_each_thread_has_its_stacks_at_their_times(self):
        profile = json.loads(self.text)
        shared, found = profile["shared"], collections.defaultdict(dict)

        def names(stack):
            if stack is None:
                return []
            function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
            return [*names(shared["stackTable"]["prefix"][stack]),
                    shared["stringArray"][shared["funcTable"]["name"][function]]]

        for thread in profile["threads"]:
            samples = thread["samples"]
            for stack, time, weight in zip(samples["stack"], samples["time"], samples["weight"]):
                found[thread["name"]][";".join(names(stack))] = (time // 1000, weight)
        self.assertEqual(found, {
            "app": {stack: (second, count) for second, (stack, count) in enumerate(STACKS.items())},
            "helper": {"main;</script>\\x1b": (3, 5)}})

    @without_sanitizers
    def test_speedscope_imports_it(self):
        loader = self.folder / "loader.js"
        loader.write_text('speedscope.loadFileFromBase64("out.firefox.json", '
                          f'"{base64.b64encode(self.text).decode()}")')
        browser = Browser(self, nodes.speedscope(), f"#view=sandwich&localProfilePath={loader}")

        def table():
            text = browser.evaluate("document.body.innerText")
            rows = re.findall(r"\(([\d.]+)%\)\s+\S+ \(<?([\d.]+)%\)\s+(\w+)", text)
            return {name: (round(float(total)), round(float(own))) for total, own, name in rows}

        self.assertEqual(wait_until(table, "speedscope's table"), {
            "main": (100, 0), "burn": (90, 90), "heavy": (60, 0), "light": (40, 10)})
