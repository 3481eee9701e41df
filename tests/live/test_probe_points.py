"""Static probes, spans, keys and fields, in processes that the tests start."""
import xml.etree.ElementTree

from guest.points import POINTS, UNREADABLE, PointCase, PointFaults
from harness.case import quick
from harness.workload import Workload

POINTS_O0 = Workload("points.c", "-O0", "-gdwarf-4", "-pthread")


class KnownFaults(PointFaults, PointCase):
    pass


class StaticProbes(PointCase):
    def test_constants_registers_and_memory_are_read_with_their_signs(self):
        expected = {f"usdt:shop:forms by=arg{index}": {value: 100}
                    for index, value in enumerate([7, -5, 30, 20, -3, 65535])}
        expected.update({"usdt:shop:price by=arg0": {1.25: 100},
                         "usdt:shop:price by=arg1": {2.5: 100},
                         "usdt:shop:order by=arg0[1]:u8": {ord("e"): 90, ord("a"): 10},
                         "usdt:shop:order if arg0 == 'cake'": {None: 10},
                         "usdt:shop:twice if arg0 == 1": {None: 101}})
        self.assert_keys(expected, POINTS, "orders")

    def test_unoptimised_code_and_the_bit_fields_of_dwarf_4_are_read(self):
        self.assert_keys({"usdt:shop:forms by=arg4": {-3: 100},
                          "serve by=request->header.bias": {-9: 10}}, POINTS_O0, "orders", "fields")

    def test_a_glob_counts_each_probe_in_a_child(self):
        rows = self.probe(["usdt:shop:p*"], POINTS, "children").rows
        self.assertEqual({row["probe"]: (row["stack"][-2], row["calls"]) for row in rows},
                         {"usdt:shop:paid": ("orders", 99), "usdt:shop:price": ("show_price", 100)})
        self.assert_whole(rows)


class Spans(PointCase):
    def test_a_span_joins_functions_and_static_probes(self):
        unfinished = {"begin until=end": 0, "begin until=usdt:shop:paid": 1,
                      "usdt:shop:order until=end": 0, "begin until=begin": 1}
        report = self.probe(unfinished, POINTS, "orders")
        for spec, count in unfinished.items():
            row = report.one(spec=f"points:{spec}")
            self.assertEqual((row["calls"], row["unfinished"]), (100, count), spec)
            self.assertGreater(row["total_ns"], 190e6, spec)


class Keys(PointCase):
    def test_keys_after_the_first_thousand_share_a_row(self):
        report = self.assert_keys(
            {"look_up by=number": {**dict.fromkeys(range(1000), 2), "[other]": 400},
             "look_up by=name": {**{f"key{n}": 2 for n in range(1000)}, "[other]": 400}},
            POINTS, "many_keys")
        self.assertIn("more than 1000 values", report.rows[0]["note"])

    def test_hostile_text_stays_text(self):
        keys = ["", "a;b c", '\\x1b[2J\\x0a"\\', "\\xff\\xfe", "café", "12", "%s%n", "<b>&",
                "\\x5bother]", 255 * "x" + "..."]
        self.assert_keys({"look_up by=name": dict.fromkeys(keys, 1)}, POINTS, "keys")
        self.assertNotIn("\x1b", self.functop("report", self.path).stdout)
        folded = self.folded(self.path, "--view", "probes")
        self.assertEqual([frames[-2] for frames in folded], len(keys) * ["look_up"])
        xml.etree.ElementTree.fromstring(
            self.functop("report", self.path, "--view", "probes", "--format", "svg").stdout)


class Fields(PointCase):
    @quick
    def test_each_kind_of_field_is_read(self):
        fields = {"header.kind": {"POST": 10}, "header.level": {21: 10}, "header.bias": {-9: 10},
                  "header.wide": {2**39: 10}, "header.length": {60000: 10},
                  "path": {"/a": 3, "/a b": 7}, "path[1]": {ord("a"): 10},
                  "next->path": {"/last": 6, UNREADABLE: 4}, "marks[2]": {-3: 10},
                  "grid[1][2]": {6: 10}, "corners[1].y": {4: 10}, "low": {-1: 10},
                  "state": {-1: 2, 0: 8}, "is_last": {0: 9, 1: 1}, "weight": {0.1: 4, -2.5: 6}}
        self.assert_keys({f"serve by=request->{path}": keys for path, keys in fields.items()},
                         POINTS, "fields")

    def test_sums_and_histograms_take_fields_and_decimals(self):
        report = self.probe(["serve sum=request->price hist=request->price", "serve sum=*count",
                             "serve sum=request->weight"], POINTS, "fields")
        row = report.one(sum=11.25)
        self.assertEqual([(each["from"], each["calls"]) for each in row["values"]],
                         [(0, 4), (1, 4), (2, 2)])
        self.assertEqual(report.one(spec="points:serve sum=*count")["sum"], 45)
        self.assertAlmostEqual(report.one(spec="points:serve sum=request->weight")["sum"], -14.6, 4)


class Refusals(PointCase):
    def test_each_says_its_cause(self):
        causes = {
            "weigh sum=grams": "in a register that the kernel does not show",
            "weigh by=header.length": "header of weigh is passed by value",
            "serve by=request->pth": "request has no field 'pth'; did you mean path?",
            "serve by=request->header": "request->header is a structure",
            "serve by=request->marks": "request->marks is an array",
            "serve by=request->marks[4]": "request->marks has 4 elements",
            "serve by=request->grid[1][3]": "request->grid[1] has 3 elements",
            "serve by=request->id.x": "request->id is not a structure",
            "serve sum=request->header.kind": "is a string, where a number is needed",
            "serve sum=request->price:i64": "is a floating-point number, and cannot",
            "serve if request->id == 'x'": "request->id is not a pointer",
            "serve if request->id > 1.5": "request->id is a whole number",
            "usdt:shop:ordr": "did you mean usdt:shop:order",
            "usdt:order": "did you mean usdt:shop:order?",
            "usdt:shop:order time": "add until=",
            "usdt:shop:order by=arg2": "has 2 parameters",
            "usdt:shop:order by=name": "have no names",
            "usdt:shop:order by=arg0->x": "the type of arg0 is not known",
            "begin until=ennd": "did you mean end?",
        }
        for spec, cause in causes.items():
            said = self.functop("-b", "--probe", spec, "--", POINTS, status=1).stderr
            self.assertRegex(said, r"\Afunctop: .*\n\Z")
            self.assertIn(cause, said)


class Prompt(PointCase):
    def test_static_probes_are_completed(self):
        process = self.start_gated(self.copy(POINTS), "orders")
        self.reach_gate(process)
        terminal = self.terminal("-p", process.pid, "-F", 0, "--budget", 0, "--probe", "end")
        terminal.wait_for(r" 0 +end\b")
        terminal.press("b")
        terminal.wait_for("Count the calls of:")
        terminal.type("usdt:")
        for name in ("forms", "order", "paid", "price", "twice"):
            terminal.wait_for(f"shop:{name}")
        terminal.type("shop:o")
        terminal.wait_for_no("shop:paid")
        terminal.press("Tab")
        terminal.wait_for("Count the calls of: usdt:shop:order")
        terminal.type(" by=arg0:str until=usdt:shop:pa")
        terminal.wait_for("shop:paid")
        terminal.press("Tab")
        terminal.wait_for("until=usdt:shop:paid")
        terminal.press("Enter")
        terminal.wait_for(r" 0 .*usdt:shop:order")
        self.finish(process)
        terminal.wait_for(r' 90 .*"tea"[\s\S]* 10 .*"cake"')
