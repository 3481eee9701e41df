"""Each view in each format, read back by the programs that users read them with."""
import csv
import io
import json
import re
from xml.etree import ElementTree

from harness import places
from harness.case import Report, quick, without_sanitizers

from live import made
from live.browser import Browser
from live.reading import Reports

GRAPH, FLAT = (places.TESTS / f"recordings/version1-{name}.functop"
               for name in ("graph", "functions"))
STACKS = {"main;heavy;burn": 60, "main;light;burn": 30, "main;light": 10}
HOSTILE = [b"=cmd|' /C calc'!A0", b"+1", b"-2", b"@SUM(A1)", b" =1", b"\t=1", b"a;=b", b'q"uo,te',
           b"<script>window.hacked=1</script>", b"]]><img src='x' onerror='window.hacked=1'/>",
           b"&amp;", b"\x1b]0;owned\x07\x1b[2J", b"two\nlines\r", b"bad\xff\xc3", b"\xc2\x9b31m",
           "\u202eevil".encode(), "\uffff".encode(), b"back\\slash", b"ends in 12", b"%s%n",
           "caf\u00e9".encode()]
CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\udc80-\udcff]"


def hostile_recording(path):
    recording = made.Recording(host=b"".join(HOSTILE))
    for pid, name in enumerate(HOSTILE, 1):
        recording.sample(0.5, ["main", name], image=recording.image(name, name),
                         thread=(pid, pid, name))
    recording.add(made.MESSAGE, 1, 1, b"".join(HOSTILE))
    recording.tick(1)
    return recording.write(path)


def frame(name):
    return ("[...document.querySelectorAll('.frame')].find(frame => "
            f"frame.querySelector('text').textContent === {json.dumps(name)})")


def rectangle(name):
    return frame(name) + ".querySelector('rect')"


@quick
class Views(Reports):
    def test_text_json_and_csv_have_the_same_rows(self):
        views = [(GRAPH, [view]) for view in ("symbols", "images", "processes", "threads", "stacks",
                                              "graph", "slowest", "probes", "probe-tree", "calls")]
        views += [(GRAPH, ["callers", "--symbol", "burn"]), (FLAT, ["functions"]),
                  (GRAPH, ["callees", "--symbol", "main"]), (FLAT, ["events"])]
        for path, view in views:
            with self.subTest(view=view):
                rows = self.report(path, *view).rows
                text, table = (self.functop("report", path, "--format", name, "--view", *view)
                               .stdout for name in ("text", "csv"))
                cells = list(csv.DictReader(io.StringIO(table)))
                self.assertTrue(rows)
                self.assertEqual(len(cells), len(rows))
                for row, line in zip(rows, cells):
                    self.assertLessEqual(set(row), set(line))
                    for key, value in row.items():
                        if type(value) is int:
                            self.assertEqual(line[key], str(value))
                    name = next(row[key] for key in ("symbol", "function", "probe", "comm", "path",
                                                     "image") if row.get(key))
                    self.assertIn(name[-1] if isinstance(name, list) else name.split("/")[-1], text)

    def test_each_grouping_adds_up_exactly(self):
        recording = made.Recording()
        libc = recording.image("libc.so.6", "/lib/libc.so.6")
        recording.sample(0.5, ["main", "parse", (libc, "memcpy")], 50, thread=(7, 7, "app"))
        recording.sample(0.5, ["main", "send", (libc, "memcpy")], 30, thread=(7, 8, "app"))
        recording.sample(0.5, ["main", "parse"], 20, thread=(9, 9, "other"))
        recording.tick(1)
        path = recording.write(self.new_path())

        def table(key, column, *view):
            return {str(row[key]): row[column] for row in self.report(path, *view).rows}

        self.assertEqual(table("image", "self", "images"), {"libc.so.6": 80, "app": 20})
        self.assertEqual(table("pid", "self", "processes"), {"7": 80, "9": 20})
        self.assertEqual(table("tid", "self", "threads"), {"7": 50, "8": 30, "9": 20})
        self.assertEqual(table("symbol", "total", "symbols", "--image", "app"),
                         {"main": 100, "parse": 70, "send": 30})
        self.assertEqual(table("path", "total", "callers", "--symbol", "memcpy"),
                         {"['parse']": 50, "['parse', 'main']": 50,
                          "['send']": 30, "['send', 'main']": 30})
        self.assertEqual(table("path", "total", "callees", "--symbol", "parse"), {"['memcpy']": 50})
        self.assertIn("did you mean libc.so.6",
                      self.functop("report", path, "--image", "libc.so", status=1).stderr)

    def test_pprof_reads_samples_timings_and_counts(self):
        path = made.with_stacks(self.new_path(), STACKS)
        top = self.pprof(self.output("report", path, "--format", "pprof"), "-sample_index=0",
                         "-top")
        self.assertEqual(
            {name: (int(flat), int(total)) for flat, total, name
             in re.findall(r"^ +(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)$", top, re.MULTILINE)},
            {"burn": (90, 90), "light": (10, 40), "heavy": (0, 60), "main": (0, 100)})
        for recording, view, name in [(GRAPH, "graph", "vfs_mkdir"), (GRAPH, "probes", "z"),
                                      (GRAPH, "symbols", "burn"), (FLAT, "functions", "vfs_mkdir")]:
            written = self.output("report", recording, "--view", view, "--format", "pprof")
            self.assertRegex(self.pprof(written, "-top"), f"% +{name}\n")

    def test_binary_output_stays_off_a_terminal(self):
        screen = self.terminal("report", GRAPH, "--format", "pprof")
        screen.wait_for("pprof is not for a terminal")
        self.assertEqual(screen.exit_status(), 1)


@without_sanitizers
class FlameGraph(Reports):
    @quick
    def test_it_zooms_searches_and_has_tooltips(self):
        path = self.output("report", made.with_stacks(self.new_path(), STACKS), "--format", "svg",
                           suffix=".svg")
        page = Browser(self, path)

        def width(name):
            return round(100 * page.box(rectangle(name))["width"]
                         / page.box(rectangle("all"))["width"])

        self.assertEqual((width("heavy"), width("light")), (60, 40))
        page.point_at(rectangle("light"))
        self.assertEqual(page.evaluate("document.getElementById('details').textContent"),
                         "light (40 samples, 40.0%) in app")
        page.point_at(rectangle("light"), click=True)
        self.assertEqual((width("heavy"), width("light")), (0, 100))
        page.point_at("document.getElementById('reset')", click=True)
        self.assertEqual((width("heavy"), width("light")), (60, 40))
        page.type("/burn")
        self.assertEqual(page.evaluate("document.querySelectorAll('.match').length"), 2)
        self.assertIn("90.0%", page.evaluate("document.getElementById('matched').textContent"))
        self.assertEqual(page.seen("Runtime.exceptionThrown"), [])
        self.assertEqual([event["request"]["url"] for event
                          in page.seen("Network.requestWillBeSent")], [path.as_uri()])

    def test_hostile_names_run_nothing(self):
        page = Browser(self, self.output("report", hostile_recording(self.new_path()), "--format",
                                         "svg", suffix=".svg"))
        for name in HOSTILE[8:11]:
            page.point_at(rectangle(name.decode()))
            self.assertIn(name.decode(),
                          page.evaluate("document.getElementById('details').textContent"))
        self.assertEqual(page.evaluate("[typeof hacked, document.querySelectorAll('script').length,"
                                       "document.querySelectorAll('img, parsererror').length]"),
                         ["undefined", 1, 0])


class HostileNames(Reports):
    def setUp(self):
        super().setUp()
        self.path = hostile_recording(self.new_path())

    def outputs(self, form):
        for view in "symbols", "images", "processes", "threads", "stacks":
            for command in ["report", self.path], ["diff", self.path, self.path]:
                text = self.functop(*command, "--view", view, "--format", form).stdout
                self.assertNotRegex(text, CONTROLS)
                yield text

    @quick
    def test_text_has_no_control_codes(self):
        for text in self.outputs("text"):
            self.assertIn(r"\x1b]0;owned\x07", text)

    def test_json_keeps_printable_names_as_they_are(self):
        for text in self.outputs("json"):
            self.assertGreaterEqual(len(Report(text).rows), len(HOSTILE))
        names = {row["symbol"] for row in self.report(self.path, "symbols").rows}
        self.assertLessEqual({'q"uo,te', "back\\slash", "caf\u00e9", r"two\x0alines\x0d"}, names)

    def test_csv_has_no_formula(self):
        for text in self.outputs("csv"):
            rows = list(csv.reader(io.StringIO(text)))
            self.assertEqual({len(row) for row in rows}, {len(rows[0])})
            for cell in (part for row in rows for cell in row for part in cell.split(";")):
                self.assertNotRegex(cell, "^ *[-=+@]")

    @quick
    def test_svg_is_well_formed(self):
        for text in self.outputs("svg"):
            labels = {element.text for element in ElementTree.fromstring(text.encode()).iter()}
            self.assertIn(HOSTILE[8].decode(), labels)

    def test_folded_keeps_its_frames_and_counts(self):
        stacks = self.folded(self.path)
        self.assertEqual([(len(frames), count) for frames, count in stacks.items()],
                         [(3, 1)] * len(HOSTILE))

    def test_pprof_prints_no_control_codes(self):
        text = self.pprof(self.output("report", self.path, "--format", "pprof"), "-raw")
        self.assertIn(r"\x1b]0;owned", text)
        self.assertNotRegex(text, CONTROLS)

    def test_the_screen_obeys_none_of_them(self):
        screen = self.terminal("open", self.path, size=(160, 50))
        for key in "1", "5", "6":
            screen.press(key)
            screen.wait_for(rf"\[{key} \w+\](.*\n)+.*\\x1b\]0;owned")
        self.assertNotIn("owned", screen.tmux("display", "-p", "#{pane_title}"))
