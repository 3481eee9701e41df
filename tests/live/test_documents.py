"""The README and doc/ link to pages that exist, and show commands that the program takes."""
import re
import shlex

from harness import places
from harness.case import Case, quick, without_sanitizers

TOP = places.TESTS.parent
PAGES = [TOP / "README.md", *sorted((TOP / "doc").glob("*.md"))]


def commands_in(text):
    blocks = "".join(re.findall(r"^```\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    lines = re.findall(r"(?:^|^sudo |\| |\./)functop( [^|\n]*)", blocks, re.MULTILINE)
    lines += re.findall(r"`(?:sudo )?functop( [^`]*)`", text)
    # A synopsis has words in capitals, and a screen has its header.
    return [shlex.split(line, comments=True) for line in lines
            if not re.search(r"[A-Z]{3}|\[|^   ", line.partition(" #")[0].rstrip())]


def anchors_of(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}


@quick
@without_sanitizers
class Documents(Case):
    def test_every_command_has_valid_options(self):
        commands = [words for page in PAGES for words in commands_in(page.read_text())]
        self.assertGreater(len(commands), 50)
        for words in commands:
            # --help ends the program once the options before it have been read.
            self.functop(*words[:[*words, "--"].index("--")], "--help")

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    self.assertIn(anchor, anchors_of(target), page.name)

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(doc/{page.name})", PAGES[0].read_text())
