"""The keys on a function of Java or JavaScript."""
import re
import shutil

from harness import javas, nodes
from harness.sampled import SampledCase


class JitKeys(SampledCase):
    def test_one_row_for_a_java_method_with_its_source_from_the_projects_folder(self):
        project = self.folder / "src/main/java/shop"
        project.mkdir(parents=True)
        shutil.copy2(javas.BREW.source, project)
        process = self.start(*javas.brew(javas.SYSTEM_JAVA, "-Xbatch", "split=100000"))
        screen = self.terminal("-d", 0.2, "-p", process.pid, size=(80, 24))
        screen.wait_for("P hide native")
        screen.press("P")
        screen.wait_for(r"shop\.Brew\.burn")
        # A name that does not fit keeps its end.
        screen.wait_for(r"ThreadImpl\.java +(ThreadImpl\.)?getCurrentThreadCpuTime")
        screen.answer("/", "Search", "Brew.burn")
        screen.wait_for_selected(r"Brew\.java +shop\.Brew\.burn")
        screen.press("b")
        screen.wait_for(r"shop\.Brew\.burn is not machine code, so it cannot be probed")
        screen.press("Enter")
        screen.wait_for(r"(?s)Callers.*Brew\.heavy.*Brew\.medium.*Brew\.light")
        screen.press("Escape", "a")
        screen.wait_for(r"in or below shop\.Brew\.burn of Brew\.java")
        screen.wait_for_selected(rf"\d% +{javas.line_of('// the loop')} +for \(long i")
        screen.press("Escape", "4")
        screen.wait_for(r"shop\.Brew\.heavy.*[^\w.]light")

    def test_a_java_name_gives_way_to_its_inlined_mark(self):
        process = self.start(*javas.brew(javas.SYSTEM_JAVA, "-Xbatch", "-XX:-TieredCompilation",
                                         "-XX:CompileCommand=dontinline,shop.Brew::burn",
                                         "nested=100000"))
        screen = self.terminal("-d", 0.2, "-p", process.pid, size=(50, 24))
        screen.wait_for_selected(r"Brew\.burn")
        screen.press("Enter")
        screen.wait_for(r"(?s)Callers.* Brew\.inner \[inlined\]")

    def test_a_javascript_function_has_its_source(self):
        process = self.start(nodes.node(24), "--expose-gc", nodes.SCRIPT, "split=100000")
        screen = self.terminal("-d", 0.2, "-p", process.pid, size=(80, 24))
        screen.wait_for("P hide native")
        screen.press("P")
        screen.wait_for("burn")
        screen.answer("/", "Search", "burn")
        screen.wait_for_selected(r"scripted\.js +burn")
        screen.press("a")
        screen.wait_for(r"in or below burn of scripted\.js")
        screen.wait_for_selected(r"\d% +\d+ +" + re.escape("for (let i = 0; i < rounds"))
