"""A recording of Java or JavaScript in each export, in a diff and beside its source."""
import shutil
import subprocess

from guest.ledgers import CLASSES, SCRIPT, LedgerCase, java_ledger, node_ledger
from harness.case import Report
from harness.javas import SYSTEM_JAVA
from harness.nodes import node
from harness.sampled import FINELY, SampledCase, count_through
from harness.waiting import wait_until
from harness.workload import line_in


class EachLanguage:
    def record_cuts(self):
        self.count(self.ledger("gate", "many", "gate"), 42000, options=FINELY)
        return self.path

    def test_a_function_that_is_inlined_at_times_is_one_row_and_two_frames(self):
        many = self.record_cuts()
        note, cuts = self.prefix + "note", self.prefix + "cuts"
        row = self.report(many, "symbols").one(symbol=note)
        self.assertEqual((row["language"], row["file"]), (self.language, self.file))
        frames = [row for row in self.report(many, "stacks").rows if row["path"][-1] == note]
        self.assertEqual({frame["inlined"] for frame in frames}, {False, True})
        self.assertEqual(sum(frame["total"] for frame in frames), row["total"])
        self.assertEqual(self.report(many, "callers", "--symbol", note).one(path=[cuts])["total"],
                         row["total"])

        changes = Report(self.functop("diff", many, many, "--format", "json").stdout)
        change = changes.one(symbol=note)
        self.assertEqual((change["old_total"], change["total"]), (row["total"], row["total"]))
        self.assertIn(f"<title>{note} [inlined] (",
                      self.functop("report", many, "--format", "svg").stdout)

        self.assertEqual({language for row in self.report(many, "probes", "--hide-native").rows
                          for language in row["languages"][:-1]}, {self.language})

        shutil.copy(self.source, self.folder)
        lines, first = (self.report(many, "annotation", "--symbol", cuts),
                        line_in(self.source, "// first cut"))
        self.assertIn("// first cut", lines.one(line=first)["text"])
        totals = [lines.one(line=line)["total"]
                  for line in (first, line_in(self.source, "// second cut"))]
        self.assertGreater(min(totals), 0)
        self.assertGreaterEqual(sum(totals), 0.98 * row["total"])

        self.need_programs("go")
        with open(self.folder / "profile", "wb") as profile:
            subprocess.run([self.binary, "report", many, "--format", "pprof"], stdout=profile,
                           check=True)
        self.assertIn(f"{cuts} {self.file}:{first} ",
                      self.run_program("go", "tool", "pprof", "-raw", "profile").stdout)


class Java(LedgerCase, EachLanguage):
    language, source, prefix, file = "java", CLASSES.source, "books.Ledger.", "books/Ledger.java"

    def ledger(self, *cases):
        return java_ledger(SYSTEM_JAVA, *cases)

    def test_a_method_takes_no_probe(self):
        said = self.functop("record", "-o", self.new_path(), "--probe", "books.Ledger.note",
                            "-p", self.at_gate(*self.ledger("gate")).pid, status=1).stderr
        self.assertIn("only machine code can be probed or timed, not a function of Python", said)

    def test_another_text_is_not_shown_as_the_source(self):
        recording = self.record_cuts()
        shutil.copy(self.source, self.folder)
        self.assertIn("the text is from ./Ledger.java",
                      self.functop("annotate", recording, "books.Ledger.cuts").stdout)
        (self.folder / "Ledger.java").write_text(self.source.read_text().replace("cuts", "cut"))
        self.assertIn("is not the text that ran",
                      self.functop("annotate", recording, "books.Ledger.cuts").stdout)


class JavaScript(LedgerCase, EachLanguage):
    language, source, prefix, file = "javascript", SCRIPT, "", str(SCRIPT)

    def ledger(self, *cases):
        return node_ledger(node(18), *cases)

    def test_nodes_own_functions_say_that_they_have_no_file(self):
        self.assertIn("node:fs is built into Node",
                      self.functop("annotate", self.record_cuts(), "ftruncateSync").stdout)


class Namesakes(SampledCase):
    """Each function allocates as many MiB as its call says."""
    CLASSES = ("class A { run(n) { return Buffer.allocUnsafeSlow(n << 20); } }\n"
               "class B { run(n) { return Buffer.allocUnsafeSlow(n << 20); } }\n"
               "function main() { new A().run(2); new B().run(5); }\n"
               "[7].map((n) => Buffer.allocUnsafeSlow(n << 20));\n"
               "main();\n")

    def record_script(self, release, text):
        path = self.folder / release / "app.js"
        path.parent.mkdir()
        path.write_text(text)
        gate = r"fs.writeSync(1, 'ready\n'); fs.readSync(0, Buffer.alloc(1));"
        process = self.at_gate(node(24), "--single-threaded", "-e",
                               f"{gate} require('{path}'); {gate}")
        with self.recording("-p", process.pid, "--alloc", "--budget", 0) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
        return recorder.path

    def test_a_diff_follows_them_when_their_lines_have_moved(self):
        old = self.record_script("old", self.CLASSES)
        new = self.record_script("new", "// A now stands where B did.\n" + self.CLASSES)
        rows = Report(self.functop("diff", old, new, "--format", "json").stdout).rows
        self.assertCountEqual(
            [(row["symbol"], row["old_total"] >> 20, row["total"] >> 20) for row in rows
             if row["image"] == "app.js"],
            [("run", 2, 2), ("run", 5, 5), ("main", 7, 7), ("(anonymous app.js:5)", 7, 7),
             ("(anonymous app.js:1)", 14, 14)])

    def test_a_diff_with_folded_stacks_goes_by_name(self):
        name = "(anonymous [eval]:1)"
        script = "(() => { for (const end = Date.now() + 9e5; Date.now() < end;); })()"
        with self.recording("-p", self.start(node(24), "-e", script).pid) as recorder:
            wait_until(lambda: count_through(self.stacks_so_far(recorder), name) > 10, name)
        (self.folder / "folded").write_text(f"node;{name} 10\n")
        changes = Report(self.functop("diff", "folded", recorder.path, "--format", "json").stdout)
        row = changes.one(symbol=name)
        self.assertEqual(row["old_total"], 10)
        self.assertGreater(row["total"], 10)

    def test_a_report_says_which_it_has_chosen_and_takes_a_line(self):
        recording = self.record_script("one", self.CLASSES)
        for name, mebibytes, note in ("run", 5, "2 functions are named 'run'"), ("run:1", 2, ""):
            result = self.functop("report", recording, "--view", "callers", "--symbol", name,
                                  "--image", "app.js", "--format", "json")
            self.assertEqual(Report(result.stdout).one(path=["main"])["total"] >> 20, mebibytes)
            self.assertEqual(result.stderr.removeprefix("functop: ").partition(".")[0], note)

    def test_those_on_one_line_have_a_row_each_and_far_along_it_a_column(self):
        call = "[%d].map((n)=>Buffer.allocUnsafeSlow(n<<20));"
        text = call % 2 + call % 3 + call % 4 + call % 5
        rows = self.report(self.record_script("small", text), "symbols").where(image="app.js")
        self.assertCountEqual(
            [(row["symbol"], row["total"] >> 20) for row in rows],
            [*(("(anonymous app.js:1)", size) for size in (2, 3, 4, 14)),
             (f"(anonymous app.js:1:{text.rindex('(n)') + 1})", 5)])
