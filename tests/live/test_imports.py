"""The text of other tools, clean and as it arrives after being pasted."""
import collections
import gzip
import lzma
import re

from harness.case import Case, Report, quick

from live.made import sample_bytes

FOLDED = "app;main;parse 30\napp;main;std::map<int, int>::at(int const&) 20\napp;vfs_read_[k] 5\n"
PERF_SCRIPT = """\
Web Content 2  4121/4122 [003] 1277.014613:     250000 cpu-clock:pppH:
\tffffffff816d92ca vfs_write+0x7a ([kernel.kallsyms])
\t            125f f(int, char (*)[4])+0xf (/opt/my app (old)/app)
\t            1100 main+0x10 (/opt/my app (old)/app)

Web Content 2  4121/4122 [003] 1277.014700: sched:sched_wakeup: comm=x pid=7 prio=120
\t            1100 main+0x10 (/opt/my app (old)/app)

Web Content 2  4121/4122 [003] 1279.014863:     250000 cpu-clock:pppH:
\t            1100 main+0x10 (/opt/my app (old)/app)
"""


def logged(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(True)).encode()


PASTINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "prompt": lambda text: f"root@web-3:/tmp# cat out.txt\n{text}".encode(),
    "title": lambda text: f"Hi Ann,\n\nhere is the trace from run 2\n\n{text}".encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "tabs": lambda text: "".join(
        re.sub(" {2,}$", "\t", line[at:at + 8]) if len(line) > at + 8 else line[at:at + 8]
        for line in text.expandtabs().splitlines(True) for at in range(0, len(line), 8)).encode(),
    "a tab for four spaces": lambda text: text.replace("    ", "\t").encode(),
    "squeezed": lambda text: re.sub(" +", " ", text).encode(),
    "quoted": lambda text: "".join(f"> {line}" for line in text.splitlines(True)).encode(),
    "indented": lambda text: "".join(f"    {line}" for line in text.splitlines(True)).encode(),
    "trailing blanks": lambda text: text.replace("\n", "   \n").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "UTF-16 in gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "big-endian UTF-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "dmesg": logged("[ 1234.567890] "),
    "dmesg -T": logged("[Fri Jan  1 11:14:38 2027] "),
    "syslog": logged("Jan  1 11:14:38 web-3 kernel: [ 1234.567890] "),
    "logger": lambda text: logged("Jan  1 11:14:38 web-3 root: ")(text.replace("\t", "#011")),
    "docker": logged("2027-01-01T11:14:38.123456789Z "),
    "docker compose": logged("web-1  | "),
    "a container's file": logged("2027-01-01T11:14:38.123456789Z stdout F "),
    "cat -n": lambda text: "".join(f"{number:6}\t{line}" for number, line
                                   in enumerate(text.splitlines(True), 1)).encode(),
    "kubectl": logged("[pod/web-7d4b/app] "),
    "a mail's head": lambda text: f"Subject: slow\n\nHere is run 2 of it:\n{text}".encode(),
    "a signature": lambda text: f"{text}\nAnn, room 101\n".encode(),
    "xz": lambda text: lzma.compress(text.encode()),
}


def sample(name):
    return sample_bytes(f"{name}.txt").decode()


def true_tree(text):
    """{path: (calls, nanoseconds)} of a whole trace of one task."""
    path, tree = [], collections.defaultdict(lambda: (0, 0))
    for duration, call in re.findall(r"^ \d\) .*?([\d.]*)(?: us)? +\| +(.*)", text, re.MULTILINE):
        if not call.startswith("}"):
            path.append(re.match(r"[\w.]+", call)[0])
        if duration:
            calls, total = tree[tuple(path)]
            tree[tuple(path)] = calls + 1, total + round(1000 * float(duration))
            path.pop()
    return dict(tree)


def tree_of(report):
    return {tuple(row["path"]): (row["calls"], row["total_ns"]) for row in report.rows}


class Imports(Case):
    def read(self, content, *options):
        """The view that the file has data for."""
        (self.folder / "input").write_bytes(content.encode() if isinstance(content, str)
                                            else content)
        return Report(self.functop("report", "input", "--format", "json", *options).stdout)


class Ftrace(Imports):
    @quick
    def test_every_set_of_columns_gives_the_true_tree(self):
        truth = true_tree(sample("graph-default"))
        self.assertGreater(len(truth), 100)
        for name in "graph-default", "graph-latency", "graph-proc-abstime-tail":
            self.assertEqual(tree_of(self.read(sample(name))), truth, name)
        without_cpu = re.sub(r"(?m)^ \d\) ", "", sample("graph-default"))
        self.assertEqual(tree_of(self.read(without_cpu)), truth)

    def test_without_durations_calls_are_still_counted(self):
        report = self.read(re.sub(r"(?m)^( \d\)).*?\|", r"\1", sample("graph-default")))
        self.assertEqual(tree_of(report), {path: (calls, 0) for path, (calls, _)
                                           in true_tree(sample("graph-default")).items()})
        self.assertIn("has no durations", report.meta["notes"][0])

    def test_tasks_are_told_apart_by_their_column_or_by_banners(self):
        tree = tree_of(self.read(sample("graph-sleeping")))
        self.assertEqual(tree[("vfs_read",)][0], sample("graph-sleeping").count(" vfs_read() {"))
        self.assertEqual(tree_of(self.read(sample("graph-switches"))), tree)

    def test_lost_events_are_counted_and_join_no_calls(self):
        report = self.read(sample("graph-lost"))
        self.assertEqual(report.meta["lost"], 41470)
        self.assertFalse(report.where(path=["read_zero"]))
        self.assertEqual(report.one(path=["[truncated]", "read_zero"])["total_ns"], 2484)

    def test_a_start_in_mid_call_makes_no_false_root(self):
        report = self.read(sample("graph-mid-call"))
        self.assertEqual({row["path"][0] for row in report.rows}, {"[truncated]"})
        self.assertIn("input, line 9: the start or the end of a call is missing",
                      report.meta["notes"][0])

    def test_a_cut_anywhere_gives_whole_calls_and_says_so(self):
        lines = sample("graph-default").splitlines(True)
        truth = true_tree("".join(lines))
        for cut in range(20, len(lines) - 20, 37):
            for part in lines[:cut], lines[cut:]:
                report = self.read("".join(part))
                self.assertRegex(" ".join(report.meta["notes"]), r"line \d+: .* call")
                self.assertLessEqual({path for path in tree_of(report) if path[0] != "[truncated]"},
                                     set(truth))

    @quick
    def test_a_jump_in_the_indentation_loses_no_call(self):
        report = self.read(sample("graph-depth-jump"))
        root = report.one(path=["vfs_mkdir"])
        self.assertEqual((root["calls"], root["max_ns"], report.meta["notes"]), (3, 8635010, []))

    def test_a_leaf_that_the_kernel_has_paired_with_a_later_exit_is_dropped(self):
        report = self.read(" 0)  app-7  |               |  root() {\n"
                           " 0)  app-7  | # 5000.000 us |    wait();\n"
                           " 1)  app-7  |   9.000 us    |    } /* wait */\n"
                           " 1)  app-7  | + 12.000 us   |  } /* root */\n"
                           " 1)  app-7  |   3.000 us    |  root();\n")
        self.assertEqual(tree_of(report), {("root",): (1, 3000)})
        self.assertEqual(report.meta["dropped_calls"], 1)

    def test_the_function_tracer_counts_by_caller(self):
        text = sample("function")
        truth = collections.Counter(re.findall(r": (\S+) <-(\S+)", text))
        for columns in (text, text.replace(" ..... ", " "), text.replace(" [0", " (    160) [0"),
                        re.sub(r"(?m)^ .*?: ", "", text), text.replace(" cat-", " a-1 [b]: c-")):
            self.assertEqual({(row["function"], row["caller"]): row["calls"]
                              for row in self.read(columns).rows}, truth)

    @quick
    def test_trace_cmd_and_its_other_events(self):
        graph, flat = (self.read(sample(f"trace-cmd-{name}")) for name in ("graph", "function"))
        self.assertEqual(tree_of(graph)[("vfs_mkdir",)], (3, 852101 + 139688 + 1223054))
        self.assertEqual(graph.one(path=["vfs_mkdir", "shmem_mkdir"])["marker"], "#")
        self.assertEqual(flat.one(function="vfs_mkdir")["calls"], 3)
        for report in graph, flat:
            self.assertIn("input: 1 other trace event was passed over", report.meta["notes"])

    def test_a_wrapped_line_is_named(self):
        text = sample("function").replace("14.694657: vfs_open <-", "14.694657: vfs_open\n<-")
        self.assertRegex(self.read(text).meta["notes"][0], "line 15: .* wrapped")

    def test_a_garbled_first_call_is_not_taken_for_a_title(self):
        text = sample("graph-default").replace("mutex_unlock();", "mutex unlock", 1)
        self.assertIn("line 5: it is not ftrace output", self.read(text).meta["notes"][0])

    @quick
    def test_it_opens_at_the_graph(self):
        (self.folder / "trace").write_text(sample("graph-default"))
        screen = self.terminal("open", "trace", size=(80, 24))
        screen.wait_for(r"\[2 Graph\](.*\n)+ ! +2 +793 us .* do_sys_openat2")


@quick
class Stacks(Imports):
    def test_folded_stacks_come_out_as_they_went_in(self):
        self.assertEqual(self.functop("report", "-", "--format", "folded", input=FOLDED).stdout,
                         FOLDED)
        self.assertEqual(self.read(FOLDED + FOLDED).one(symbol="parse")["self"], 60)
        self.assertEqual(self.read(FOLDED).one(symbol="vfs_read")["image"], "[kernel]")

    def test_a_bad_count_is_named(self):
        report = self.read(FOLDED + "app;main 1,500\n")
        self.assertEqual(report.meta["samples"], 55)
        self.assertIn("line 4: its count is not a number in plain digits", report.meta["notes"][0])

    def selves(self, content):
        return {row["symbol"]: row["self"] for row in self.read(content).rows if row["self"]}

    def test_fractions_keep_their_shares_unless_they_could_be_thousands(self):
        report = self.read("a;few 0.25\na;more 0.75\na;most 3\n")
        self.assertEqual([report.share(symbol=name) for name in ("few", "more", "most")],
                         [6.25, 18.75, 75])
        (self.folder / "input").write_text("a;b 1.500\na;c 900\n")
        self.assertIn("line 1: the point in its count may mark thousands or decimals",
                      self.functop("report", "input", status=1).stderr)

    def test_of_two_counts_the_second_is_shown_and_neither_is_part_of_a_name(self):
        self.assertEqual(self.selves("a;f 3 5\na;b;f 0 4\n"), {"f": 9})
        self.assertEqual(self.selves("a;worker 3 5\na;f 4\n"), {"worker 3": 5, "f": 4})

    def test_mangled_names_are_demangled(self):
        for form in "app;{} 1\n", "app 7 1.5: 1 cycles: 1100 {}+0x4 (/app)\n":
            self.assertEqual(self.selves("".join(map(form.format, ("_Z4spini", "_RNvC3app3run")))),
                             {"spin(int)": 1, "app::run": 1})

    def test_a_thread_may_be_named_like_a_comment_an_address_or_a_column(self):
        names = "# 2", "dd", "cc1", "kworker/0:1", "a [1] 2", "K", "12"
        for form in ("{} 7/{} 1.5: 1 cycles:\n\t1100 f (/app)\n\n",
                     "{:>16} {:5} [000] 1.5: 1 cycles:      401100 f (/app)\n"):
            self.read("".join(form.format(name, tid) for tid, name in enumerate(names, 70)))
            self.assertEqual({row["comm"] for row in self.report("input", "threads").rows},
                             set(names))

    def test_frames_that_have_lost_their_indentation(self):
        self.assertEqual(self.read(re.sub(r"(?m)^\s+", "", PERF_SCRIPT)).rows,
                         self.read(PERF_SCRIPT).rows)

    def test_a_title_is_no_sample_though_the_samples_have_as_few_columns(self):
        self.assertEqual(self.selves("Here it is:\n\napp cycles:\n\t1100 f (/app)\n"), {"f": 1})

    def test_a_hybrid_cpus_events_are_one(self):
        self.assertEqual(self.selves("".join(
            f"app 7 1.5: 10 cpu_{core}/cycles/P: 1100 on_{core} (/app)\n"
            for core in ("atom", "core", "core"))), {"on_atom": 1, "on_core": 2})

    def test_inlined_frames_stay_so_with_source_lines_and_in_javas_chains(self):
        for mark, frames in [("", "\t1100 in\n  a.h:3 (inlined)\n\t1100 outer (/app)\n  a.c:9\n"),
                             ("_[j]", "\t1100 outer->in (/tmp/perf-7.map)\n")]:
            self.read(f"app 7 1.5: 1 cycles:\n{frames}")
            self.assertEqual(self.folded("input"), {("app", f"outer{mark}", "in_[i]"): 1})

    def test_uneven_periods_give_exact_shares(self):
        report = self.read("".join(f"app 7 1.5: {period} faults: 1100 f{period} (/app)\n"
                                   for period in (1, 9, 990)))
        self.assertEqual([row["self_share"] for row in report.rows], [0.99, 0.009, 0.001])

    def test_perf_script_with_awkward_names(self):
        report = self.read(PERF_SCRIPT)
        self.assertEqual(self.folded("input"), {
            ("Web Content_2", "main", "f(int, char (*)[4])", "vfs_write_[k]"): 1,
            ("Web Content_2", "main"): 1})
        self.assertEqual(report.meta["notes"], [
            "input: cpu-clock:pppH is shown. The file also has sched:sched_wakeup; choose with -e, "
            "or with M on the screen"])
        self.assertEqual(self.read(PERF_SCRIPT, "-e", "sched:sched_wakeup").meta["samples"], 1)
        self.assertEqual(self.read(PERF_SCRIPT, "--from", 1).meta["samples"], 1)


class AnyText(Imports):
    def test_pasting_changes_nothing(self):
        texts = {name: sample(name) for name in ("graph-default", "graph-latency", "graph-switches",
                                                 "function", "trace-cmd-graph")}
        for name, text in {**texts, "folded": FOLDED, "perf script": PERF_SCRIPT}.items():
            clean = self.read(text).rows
            for pasting, paste in PASTINGS.items():
                with self.subTest(name=name, pasting=pasting):
                    self.assertEqual(self.read(paste(text)).rows, clean)

    @quick
    def test_what_cannot_be_read_is_named(self):
        for content, message in [
            (b"PERFILE2" + bytes(100), "cut short or damaged in its header"),
            (b"heap profile: 1: 8 [1: 8] @ heap/1\n", "fetch it without ?debug=1"),
            (b"\x17\x08Dtracing7\0" + bytes(100), "convert it with: trace-cmd report -i input"),
            (b"", "input is empty"),
            (b"Dear Ann,\nthe server is slow.\n", "no line looks like one of them"),
            (b"<script>\nfunction start() {\n  draw();\n}\n</script>\n", "no line looks like one"),
            (b"CPU: 0\nentries: 0\noverrun: 0\n", "no line looks like one of them"),
            (b"app 7 1.5: PERF_RECORD_COMM: app:7/7\n", "has no samples"),
            (logged("~~ ")(PERF_SCRIPT.replace("Web Content 2", "app")),
             "line 2: neither this nor any other line is a frame"),
            (b"a;b 0\n", "has no stack with a count above 0"),
            (b"# tracer: nop\n#\n", "a trace with no function calls"),
            (b"# tracer: function_graph\n0),1.0 us,f\n", "input, line 2: neither this"),
            (gzip.compress(FOLDED.encode())[:20], "cut short"),
        ]:
            (self.folder / "input").write_bytes(content)
            for command in "report", "open":
                self.assertIn(message, self.functop(command, "input", status=1).stderr)

    def test_a_view_or_a_time_that_the_file_lacks_is_refused(self):
        self.read(FOLDED)
        for options, message in [(["--view", "graph"], "has no graph; try --view symbols"),
                                 (["--from", 1], "has no times")]:
            self.assertIn(message, self.functop("report", "input", *options, status=1).stderr)
