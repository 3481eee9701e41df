"""Python's own functions, in the same stacks as native code and the kernel."""
import collections
import math
import re
import signal
import subprocess

from guest.scripts import LOOP, EveryKernel, PythonCase, calls_by_lines
from harness.case import AS_NOBODY, Report, quick, without_sanitizers
from harness.pythons import SCRIPTED, SHOP_PARTS, SYSTEM_PYTHON, Shop, line_of, python
from harness.sampled import FINELY, TRUNCATED, count_through, describe
from harness.waiting import patience, wait_until
from harness.workload import Workload

EMBEDDER = Workload("embedder.c", "-O2", "-pthread")
GIL = "[waiting for the GIL]"
# Compares each line that functop could show with what the interpreter itself says.
LINES = """
import os, sys
def here():
    os.write(sink, bytes(sys._getframe(1).f_lineno))
def decorate(function): return function
source = "@decorate\\ndef far():\\n" + "    here()\\n" * 3 + "\\n" * 300 + "    here()\\n"
source += "    x = [" + "1, here(), " * 100 + "\\n here()]\\n    while x: x = here()\\n"
source += "    for x in (1, 2):\\n" + "\\n" * 200 + "        here()\\n    here()\\n"
sink = os.open(os.devnull, os.O_WRONLY)
exec(source)
far()
for blank in range(12):
    del far
    exec("def far():" + "\\n" * blank + "\\n    here()")
    far()
"""


def shares(amounts):
    return [100 * amount / sum(amounts) for amount in amounts]


class Versions(PythonCase):
    def check(self, interpreter, is_qualified=True, links_throws=True):
        process = self.at_gate(*self.command("gate", "kinds", "churn=0.15", python=interpreter))
        recording = self.record_rest(process, *FINELY)
        stacks = self.stacks(recording)
        self.check_order(stacks, "Cache." if is_qualified else "")
        self.check_reused_addresses(stacks)
        thrown = {frames: count for frames, count in stacks.items() if "catcher" in frames}
        for frames in thrown:
            if "burn" in frames:
                names = [name for name in frames if name in ("kinds", "delegator", "catcher", LOOP)]
                self.assertEqual(names[-3:], ["kinds", "delegator", "catcher"] if links_throws
                                 else [LOOP, LOOP, "catcher"])
        self.assertLess(count_through(stacks, LOOP) - count_through(thrown, LOOP),
                        sum(stacks.values()) / 100, describe(stacks))
        self.check_lines(interpreter)
        self.check_subinterpreters(interpreter)

    def check_order(self, stacks, prefix):
        self.assert_only_below(stacks, "main", "kinds", "größe_计算")
        self.assert_only_below(stacks, "kinds", prefix + "lookup")
        self.assert_only_below(stacks, "consume", "passed_on", "numbers", "burn")
        self.assert_only_below(stacks, "outer_task", "inner_task", "burn")
        self.assert_only_below(stacks, "kinds", *["descend"] * 1000, "burn")
        self.assertTrue(count_through(stacks, prefix + "__init__", "burn"))
        self.assertFalse(count_through(stacks, "__init__", prefix + "__init__", "burn"))
        # Python calls C, which calls Python.
        between = {frames[frames.index("through_c") + 1:frames.index("key_of")]
                   for frames in stacks if "key_of" in frames}
        self.assertEqual(len(between), 1, between)
        self.assertRegex(";".join(*between), r"^(python3\.\d+\+0x|builtin_sorted)")
        # That thread has let go of the GIL, and the main one runs meanwhile.
        deflating = [frames for frames in stacks if "deflate" in frames]
        self.assertTrue(deflating)
        for frames in deflating:
            self.assertIn("squeeze", frames[:frames.index("deflate")])
            self.assertNotIn("kinds", frames)

    def check_reused_addresses(self, stacks):
        pairs = collections.Counter(re.search(r"made_\d+(\d);witness_(\d)|$", ";".join(frames))
                                    .groups() for frames in stacks if "spin" in frames)
        self.assertEqual(set(pairs), {(digit, digit) for digit in "0123456789"})

    def check_lines(self, interpreter):
        recording = self.record("-F", 0, "--budget", 0, "--probe", "libc:write sum=arg2", "--",
                                interpreter, "-S", "-c", LINES)
        rows = [row for row in self.report(recording, "probes").rows if "far" in row["stack"]]
        self.assertEqual(sum(row["calls"] for row in rows), 109 + 12)
        for row in rows:
            self.assertEqual(row["lines"][row["stack"].index("far")] * row["calls"], row["sum"])

    def check_subinterpreters(self, interpreter):
        recording = self.record("-F", 0, "--budget", 0, "--probe", "libc:write", "--",
                                *self.command("guests", python=interpreter))
        calls = collections.Counter()
        for row in self.report(recording, "probes").rows:
            calls[tuple(name for name in row["stack"] if name.startswith("guest"))] += row["calls"]
        del calls[()], calls["guests", ]
        self.assertEqual(calls, {("guests", f"guest_{count}"): count for count in range(1, 7)})

    @quick
    def test_the_systems_own(self):
        self.check(SYSTEM_PYTHON)

    @without_sanitizers
    def test_3_9(self):
        self.check(python("3.9"), is_qualified=False, links_throws=False)

    @without_sanitizers
    def test_3_10(self):
        self.check(python("3.10"), is_qualified=False)

    @without_sanitizers
    def test_3_12(self):
        self.check(python("3.12"))

    @without_sanitizers
    def test_3_13(self):
        self.check(python("3.13"))

    @without_sanitizers
    def test_3_14(self):
        self.check(python("3.14"))

    @without_sanitizers
    def test_3_14_free_threaded(self):
        self.check(python("3.14t"))

    def test_a_thread_that_runs_its_own_copy_of_the_code_has_the_right_lines(self):
        recording = self.record("--", *self.command("rivals", python=python("3.14t")))
        annotation = self.report(recording, "annotation", "--symbol", "rival")
        self.assertGreater(annotation.one(line=line_of("burn(0.2)"))["total"],
                           0.98 * annotation.meta["symbol_samples"])

    def test_the_trampolines_of_a_perf_map_give_way_too(self):
        process = self.at_gate(python("3.12"), "-X", "perf", SCRIPTED, "gate", "split=1")
        self.addCleanup((self.folder / f"/tmp/perf-{process.pid}.map").unlink)
        self.assert_only_below(self.stacks(self.record_rest(process)), "timed", "heavy", "burn")


@without_sanitizers
class Hosts(PythonCase):
    def test_a_program_that_loads_libpython_and_calls_it_from_a_thread(self):
        library = self.run_program(SYSTEM_PYTHON, "-c", "import sysconfig as s; "
                                   "print(s.get_config_var('INSTSONAME'), end='')").stdout
        code = f"import runpy; s = runpy.run_path('{SCRIPTED}'); s['gate'](); s['split']('1')"
        stacks = self.stacks(self.record_rest(self.at_gate(EMBEDDER, library, code)))
        self.assert_only_below(stacks, "<module>", "split", "timed", "heavy", "burn")
        self.assertTrue(all("run_plugin" in frames for frames in stacks if "heavy" in frames))

    def test_an_interpreter_under_any_name(self):
        process = self.start(*self.command("split=100000", python=self.copy(SYSTEM_PYTHON, "app")))
        screen = self.terminal("-p", process.pid, "--sort", "total")
        screen.wait_for(r"scripted\.py +burn")

    def test_a_script_in_a_virtual_environment_from_its_first_line(self):
        self.run_program(SYSTEM_PYTHON, "-m", "venv", "--without-pip", "venv")
        script = self.folder / "tool"
        script.write_text(f"#!{self.folder}/venv/bin/python -S\nimport os\nos.write(1, b'')\n")
        script.chmod(0o755)
        recording = self.record("-F", 0, "--probe", "libc:write", "--", script)
        rows = self.report(recording, "probes").rows
        self.assertEqual([row["lines"][row["stack"].index("<module>")] for row in rows], [3])

    def test_a_container_has_its_own_source(self):
        self.need_namespaces()
        inside = self.folder / "inside"
        inside.mkdir()
        outer = self.at_gate(*self.contained(
            f"mount -t tmpfs none {inside}; cp {SCRIPTED} {inside}; "
            f"exec {SYSTEM_PYTHON} -S {inside}/scripted.py gate split=100000"))
        self.open_gate(outer)
        screen = self.terminal("-p", self.child_of(outer), "--image", "scripted.py")
        screen.wait_for_selected("burn")
        screen.press("a")
        screen.wait_for(r"\d%.* for _ in range\(20000\)")

    def test_brief_forked_workers_have_frames_from_their_birth(self):
        stacks = self.stacks(self.record_rest(self.at_gate(*self.command("gate", "workers"))))
        self.assertGreater(count_through(stacks, "workers", "worker", "burn"), 100)
        # A sample can fall in an outermost loop that has no frame yet, but not for each worker.
        self.assertLess(count_through(stacks, LOOP), 4, describe(stacks))

    def test_django_under_gunicorn_has_its_true_shares(self):
        shop = Shop(self.folder, workers=2)
        master = self.start(*shop.command)
        shop.wait_until_open()
        workers = self.run_program("pgrep", "-d,", "-P", master.pid).stdout.strip()
        with self.recording("-p", workers, *FINELY) as recorder:
            truth = collections.Counter()
            while truth.total() < 2:
                truth += shop.ask(10)
        symbols = self.report(recorder.path, "symbols")
        found = [symbols.one(symbol=part, language="python")["total"] for part in SHOP_PARTS]
        for true, shown in zip(shares([truth[part] for part in SHOP_PARTS]), shares(found)):
            self.assertAlmostEqual(shown, true, delta=2)
        self.assertLess(symbols.share("total", symbol=LOOP), 1)
        # The copy of the stack has to grow first, which is not Python's doing.
        served = {frames: count for frames, count in self.stacks(recorder.path).items()
                  if "listing" in frames}
        self.assertEqual(count_through(served, "SyncWorker.handle", "SyncWorker.handle_request"),
                         sum(served.values()))
        self.assertLess(symbols.meta["truncated"], symbols.meta["samples"] / 100)


class Sources(PythonCase, EveryKernel):
    def test_a_probe_says_which_line_wrote(self):
        recording = self.record("-F", 0, "--probe", "libc:write", "--", *self.command("writes"))
        rows = self.report(recording, "probes").rows
        self.assertEqual(sorted(calls_by_lines(rows, "note").values()), [12, 30])
        at = rows[0]["stack"].index("note")
        self.assertEqual((rows[0]["languages"][at], rows[0]["files"][at], rows[0]["languages"][-1]),
                         ("python", str(SCRIPTED), "native"))
        self.assertIn(f"<- note (scripted.py:{line_of('# in note')}) "
                      f"<- writes (scripted.py:{line_of('# twelve')})",
                      self.functop("report", recording, "--view", "probes").stdout)

    def test_off_cpu_shows_who_waits_for_the_gil(self):
        stacks = self.stacks(self.record("--off-cpu", "--budget", 0, "--", *self.command("rivals")))
        waiting = {frames: count for frames, count in stacks.items() if GIL in frames}
        # Each of the two waits while the other runs, but for its first and last turns.
        self.assertGreater(count_through(waiting, "rival", "burn"), 0.3e9, describe(stacks))
        self.assertFalse([frames for frames in waiting if any("sem_" in name for name in frames)])

    def test_each_of_many_threads_that_were_asleep_has_its_frames(self):
        process = self.at_gate(*self.command("idlers=500", "gate"))
        stacks = self.stacks(self.record("--off-cpu", "-p", process.pid, "--duration", 0.1))
        self.assertFalse(count_through(stacks, LOOP), describe(stacks))
        self.assertAlmostEqual(count_through(stacks, "idler") / count_through(stacks, "gate"), 500,
                               delta=25)

    def test_alloc_has_exact_bytes(self):
        stacks = self.stacks(self.record("--alloc", "--budget", 0, "--", *self.command("hoard")))
        self.assert_between(12 << 20, count_through(stacks, "main", "hoard"), (12 << 20) + 4096)

    def test_a_timer_for_each_thread(self):
        stacks = self.stacks(self.record("-e", "task-clock", "--", *self.command("split=1")))
        self.assert_only_below(stacks, "timed", "heavy", "burn")


class Outputs(PythonCase):
    def setUp(self):
        super().setUp()
        self.path = self.shared_recording(*FINELY, "--", *self.command("split"))

    def assert_share(self, part, whole, percent):
        self.assertAlmostEqual(100 * part / whole, percent, delta=1 + 150 / math.sqrt(whole))

    def test_symbols_have_their_shares_language_file_and_line(self):
        symbols = self.report(self.path, "symbols")
        for name, percent in ("heavy", 60), ("medium", 30), ("light", 10):
            row = symbols.one(symbol=name)
            self.assert_share(row["total"], symbols.one(symbol="timed")["total"], percent)
            self.assertEqual((row["language"], row["image"], row["file"], row["line"]),
                             ("python", "scripted.py", str(SCRIPTED), line_of(f"def {name}(")))
        self.assertEqual({row["language"] for row in symbols.where(image="[kernel]")}, {"kernel"})
        self.assertEqual(symbols.one(symbol="Py_BytesMain")["language"], "native")
        self.assertNotIn("file", symbols.one(symbol="Py_BytesMain"))

    def test_hiding_native_code_gives_its_time_to_the_function_that_called_it(self):
        symbols = self.report(self.path, "symbols", "--hide-native")
        self.assertEqual({row["language"] for row in symbols.rows if row["symbol"] != TRUNCATED},
                         {"python"})
        self.assertEqual(symbols.one(symbol="burn")["self"],
                         self.report(self.path, "symbols").one(symbol="burn")["total"])
        self.assertIn(("python3", "<module>", "main", "split", "timed", "heavy", "burn"),
                      self.folded(self.path, "--hide-native"))

    def test_callers_and_stacks(self):
        callers = self.report(self.path, "callers", "--symbol", "burn")
        self.assertEqual([row["path"] for row in callers.rows if len(row["path"]) == 1],
                         [["heavy"], ["medium"], ["light"]])
        (row,) = [row for row in self.report(self.path, "stacks").rows
                  if row["path"][-1] == "medium"]
        self.assertEqual((row["language"], row["line"]), ("python", line_of("def medium(")))

    def test_each_line_has_its_share(self):
        annotation = self.report(self.path, "annotation", "--symbol", "heavy")
        self.assertEqual(annotation.rows[0]["text"], "def heavy(seconds):")
        self.assert_share(annotation.one(line=line_of("# three quarters"))["total"],
                          annotation.meta["symbol_samples"], 75)

    def test_a_source_that_is_gone_or_changed_or_private_is_not_shown(self):
        script = self.copy(SCRIPTED)
        recording = self.record("--", SYSTEM_PYTHON, "-S", script, "split=1")

        def assert_lines_alone(why):
            text = self.functop("annotate", recording, "heavy").stdout
            self.assertIn(why, " ".join(text.split()))
            self.assertRegex(text, rf"\d% +{line_of('# three quarters')} ")
            self.assertNotIn("three quarters", text)

        script.chmod(0o600)
        assert_lines_alone("not everyone may read it")
        self.assertIn("three quarters", self.functop("annotate", recording, "heavy",
                                                     "--source-dir", self.folder).stdout)
        script.chmod(0o644)
        script.write_text("\n" + script.read_text())
        assert_lines_alone("it is not the text that ran")
        script.unlink()
        assert_lines_alone("no source: sought at")

    def test_exports_and_diff(self):
        def exported(form):
            return self.functop("report", self.path, "--format", form).stdout

        self.assertRegex(exported("csv"), r"(?m)^heavy,scripted.py,.*,python,/.*scripted.py,\d+$")
        self.assertIn("<title>heavy (", exported("svg"))
        other = self.record("--", *self.command("rivals"))
        rows = self.functop("diff", self.path, other, "--format", "csv", "--sort", "total").stdout
        self.assertRegex(rows, r"(?m)^burn,scripted.py,\d+,[1-9]\d*,,\d+,[1-9].*,python,/")
        self.need_programs("go")
        with open(self.folder / "profile", "w") as profile:
            subprocess.run([self.binary, "report", self.path, "--format", "pprof"], stdout=profile,
                           stderr=subprocess.DEVNULL, check=True)
        raw = self.run_program("go", "tool", "pprof", "-raw", "profile").stdout
        start = line_of("def heavy(")
        self.assertTrue(f"heavy {SCRIPTED}:{start + 1} s={start}(" in raw,
                        [line for line in raw.splitlines() if "heavy" in line])


class Namesakes(PythonCase):
    def release(self, name, blog, shop):
        """Two files of one name, each with a function of one name, in a folder for this release."""
        for package in "blog", "shop":
            (self.folder / name / package).mkdir(parents=True)
            (self.folder / name / package / "models.py").write_text(
                "def save(count):\n    return bytearray(count << 20)\n")
        (self.folder / name / "main.py").write_text(
            f"import blog.models, shop.models\nblog.models.save({blog})\nshop.models.save({shop})")
        return self.record("--alloc", "--", SYSTEM_PYTHON, "-BS", self.folder / name / "main.py")

    def test_they_are_told_apart_in_a_report_and_matched_in_a_diff(self):
        old, new = self.release("old", 9, 1), self.release("new", 2, 8)
        rows = self.report(old, "symbols").where(symbol="save")
        self.assertEqual(len({row["image"] for row in rows}), 2)
        changes = Report(self.functop("diff", old, new, "--format", "json").stdout)
        self.assertEqual({(row["file"].split("/")[-2], row["old_total"] >> 20, row["total"] >> 20)
                          for row in changes.where(symbol="save")},
                         {("blog", 9, 2), ("shop", 1, 8)})


class Trouble(PythonCase):
    def said_and_stacks(self, *arguments, **options):
        path = self.path = self.folder / "open" / "recording"
        path.parent.mkdir()
        path.parent.chmod(0o777)
        said = self.functop("record", "-o", path, *arguments, **options).stderr
        return [line for line in said.splitlines() if "Python" in line], self.stacks(path)

    def assert_native(self, stacks):
        self.assert_mostly_through(stacks, LOOP, percent=50)
        self.assertFalse(count_through(stacks, "burn"))

    def test_no_runtimes_gives_native_stacks(self):
        said, stacks = self.said_and_stacks("--no-runtimes", "--", *self.command("split=1"))
        self.assert_native(stacks)
        self.assertEqual(said, [])

    def test_an_unknown_version_is_named(self):
        said, stacks = self.said_and_stacks("--", *self.command("split=1", python=python("3.8")))
        self.assert_native(stacks)
        self.assertRegex(*said, "python3.* it is older than Python 3.9, and functop reads 3.9 to")
        self.assertIn(self.report(self.path, "symbols").one(symbol=LOOP)["note"], said[0])

    def test_the_loop_has_the_reason_even_if_it_is_first_seen_after_the_message(self):
        process = self.start(python("3.8"), "-", stdin=subprocess.PIPE)

        def send_comments():
            """Returns when most have been read, so the interpreter has started."""
            return process.stdin.write("# so far it only reads\n" * 100000)

        send_comments()
        with self.recording("-p", process.pid) as recorder:
            wait_until(lambda: send_comments() and "older than" in recorder.errors(), "the message")
            process.communicate("for _ in range(10**7): pass\n", patience())
        self.assertIn("older than", self.report(recorder.path, "symbols").one(symbol=LOOP)["note"])

    def test_a_missing_privilege_is_named(self):
        self.binary = self.copy(self.binary)
        if "NO   sampling  " in self.functop("doctor", prefix=AS_NOBODY).stdout:
            self.skipTest("an ordinary user may not sample here")
        said, stacks = self.said_and_stacks("--", SYSTEM_PYTHON, self.copy(SCRIPTED), "split=1",
                                            prefix=AS_NOBODY)
        self.assert_native(stacks)
        self.assertRegex(*said, "have no Python functions: .* need root")

    def test_a_frame_that_leads_nowhere_gives_the_native_stack(self):
        said, stacks = self.said_and_stacks("--", *self.command("damaged=nowhere"))
        self.assertGreater(count_through(stacks, LOOP), 30, describe(stacks))
        self.assertRegex(*said, "^functop: some stacks of .* a frame could not be read")

    def test_a_circle_of_frames_and_a_very_deep_stack_are_cut(self):
        _, stacks = self.said_and_stacks("--", *self.command("damaged=itself", "too_deep"))
        for name in "damaged", "descend":
            self.assertGreater(count_through(stacks, TRUNCATED, *[name] * 2047, "burn"), 30)

    @without_sanitizers
    def test_a_thread_behind_too_many_others_is_told_of(self):
        process = self.at_gate(*self.command("crowd=8300", "gate", "split=1", "gate"))
        with self.recording("-p", process.pid) as recorder:
            self.open_gate(process)
            process.stdout.readline()
        self.assert_native(self.stacks(recorder.path))
        self.assertIn("only the newest 8,000 or so threads", recorder.errors())

    def test_a_name_that_cannot_be_read_is_not_guessed_and_a_long_one_is_cut(self):
        symbols = self.report(self.record("--", *self.command("unreadable")), "symbols")
        unknown = symbols.one(symbol="[unknown]", language="python")
        self.assertIn("could not be read", unknown["note"])
        self.assertGreater(unknown["total"], 30)
        self.assertEqual(symbols.one(symbol="x")["file"], "x" * 1016 + "...")

    def test_names_stay_text(self):
        recording = self.record("--", *self.command("hostile"))
        row = self.report(recording, "symbols").one(symbol="a;b\\x0a\\x1b[2J\ufffd\U0001f40d")
        self.assertEqual(row["file"], "/no/such\\x1b[31m;\ufffd.py")

    def test_when_the_ring_of_names_is_full_the_rest_are_unknown(self):
        process = self.at_gate(*self.command("gate", "flood", "gate"))
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0,
                            "--probe", "libc:write") as recorder:
            recorder.send_signal(signal.SIGSTOP)
            self.open_gate(process)
            self.reach_gate(process)
            recorder.send_signal(signal.SIGCONT)
        calls = collections.Counter()
        for row in self.report(recorder.path, "probes").rows:
            if "flood" in row["stack"]:
                calls[row["stack"][row["stack"].index("flood") + 1][:5]] += row["calls"]
        self.assertEqual((set(calls), calls.total()), ({"made_", "[unkn"}, 3000))
