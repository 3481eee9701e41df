"""The manual page and the completions hold what the program itself says."""
import re

from harness import places
from harness.case import Case, quick, without_sanitizers

ZSH_SESSION = r"""
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD; stty cols 300 rows 300"
zpty -w shell 'unsetopt listambiguous; LISTMAX=1000; finish() { print "\nTHE""END" }'
zpty -w shell "zle -N finish; bindkey ^B finish; print THE''START"
zpty -r shell seen '*THESTART*'
zpty -n -w shell "$2"$'\t\C-b'
zpty -r shell seen '*THEEND*'
print -r -- $seen
"""


@without_sanitizers
class Manual(Case):
    def options(self):
        """[(how it is written, its help)]"""
        text = self.functop("--help").stdout.partition("\n\n")[2].rpartition("\nViews:")[0]
        found = re.findall(r"^  ((?:-\w, )?--[\w-]+(?: [A-Z][A-Z,.]*)?) +(.*)", text, re.MULTILINE)
        self.assertEqual(len(found), len(re.findall("^  ", text, re.MULTILINE)))
        return found

    def section(self, title):
        """The paragraphs of one section, as a reader sees them."""
        self.need_programs("mandoc")
        page = self.run_program("mandoc", "-Tascii", "-Owidth=500",
                                places.build() / "doc/functop.1").stdout
        body = re.search(rf"(?ms)^{title}\n(.*?)^\S", re.sub(".\b", "", page))[1]
        paragraphs = re.findall(r"(?m)^ {7}\S.*\n(?: {14}.*\n)?", body)
        return [" ".join(text.split()) for text in paragraphs]

    @quick
    def test_the_page_is_valid(self):
        self.need_programs("mandoc")
        self.run_program("mandoc", "-Tlint", "-Wwarning", places.build() / "doc/functop.1")

    @quick
    def test_its_options_are_those_of_help(self):
        written = [re.sub(r" \[[a-z, ]+\]$", "", text) for text in self.section("OPTIONS")[1:]]
        self.assertEqual(written, [f"{names} {text}" for names, text in self.options()])

    @quick
    def test_its_keys_are_those_of_the_help_screen(self):
        terminal = self.terminal("open", places.TESTS / "recordings/version1-graph.functop",
                                 size=(130, 180))
        terminal.wait_for("q quit")
        terminal.press("?")
        terminal.wait_for("Ctrl-L")
        shown = " ".join(terminal.screen().partition("\n Moving\n")[2].split())
        written = self.section("KEYS")[1:]
        self.assertRegex(shown, ".*".join(map(re.escape, written)))
        self.assertEqual(len(written), (places.SOURCE / "ui/actions.h").read_text().count("\tX("))

    def complete_in_bash(self, *words):
        script = ('. "$0"; compopt() { :; }; COMP_WORDS=(functop "$@"); COMP_CWORD=$#; _functop;'
                  'echo "${COMPREPLY[@]}"')
        return self.run_program("bash", "-c", script, places.build() / "packaging/functop",
                                *words).stdout.split()

    def test_bash_offers_each_option_where_the_program_takes_it(self):
        names = {re.search(r"--\S+", names)[0] for names, _ in self.options()}
        for subcommand in ("record", "open", "report", "annotate", "diff", "doctor"):
            # The second word is never valid, so nothing runs.
            taken = {name for name in names - {"--help", "--version"}
                     if "does not go with" not in self.functop(subcommand, name, "--none", "--none",
                                                               status=2).stderr}
            self.assertEqual(set(self.complete_in_bash(subcommand, "--")),
                             taken | {"--help", "--version"}, subcommand)

    @quick
    def test_bash_completes_subcommands_values_and_commands(self):
        self.assertEqual(self.complete_in_bash("re"), ["record", "report"])
        self.assertEqual(self.complete_in_bash("--pi"), ["--pid"])
        self.assertEqual(self.complete_in_bash("report", "--format", "=", "sv"), ["svg"])
        self.assertEqual(self.complete_in_bash("report", "--view", ""),
                         re.findall(r"[\w-]+", re.search(r"(?s)Views:(.*?)\n\S",
                                                         self.functop("--help").stdout)[1]))
        self.assertIn("1", self.complete_in_bash("-p", "1"))
        self.assertIn("sleep", self.complete_in_bash("--", "slee"))

    def test_zsh_completes(self):
        self.need_programs("zsh")
        for typed, offered in (("functop ann", "otate"), ("functop report --format pp", "rof"),
                               ("functop --pro", "be"), ("functop -- hostnam", "e"),
                               ("functop record -", "--force +(-- )?overwrite that file")):
            seen = self.run_program("zsh", "-fc", ZSH_SESSION, "zsh", places.build() / "packaging",
                                    typed, env={"TERM": "vt100"}).stdout
            self.assertRegex(re.sub(r"\x1b\[[\d;?]*\w", "", seen),
                             offered if " " in offered else typed.split()[-1] + offered)
