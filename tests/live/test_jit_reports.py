"""A recording of Java or JavaScript in each export, in a diff and beside its source."""
import shutil
import subprocess

from guest.ledgers import CLASSES, SCRIPT, LedgerCase, java_ledger, node_ledger
from harness.case import Report
from harness.javas import SYSTEM_JAVA
from harness.nodes import node
from harness.sampled import FINELY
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

    def test_another_text_is_not_shown_as_the_source(self):
        recording = self.record_cuts()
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
