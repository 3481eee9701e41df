"""Failing well: what is refused, and running out of memory, threads or descriptors."""
import lzma
import os
import resource
import subprocess

from guest.probing import PROBED, ProbeCase, total
from harness.case import AS_NOBODY, quick, without_sanitizers
from harness.sampled import SampledCase, thread_names
from harness.terminal import has_ended
from harness.waiting import patience, wait_until
from harness.workload import Workload

from live.failing import OUT_OF_MEMORY, THEN_A_LARGE_PROGRAM, take_memory_from

SPLIT = Workload("split.c", "-O2")


class OrdinaryUser(SampledCase):
    def setUp(self):
        super().setUp()
        self.user = () if os.geteuid() else AS_NOBODY
        self.folder.chmod(0o777)
        self.binary = self.copy(self.binary)
        if self.functop("-b", "--", "true", prefix=self.user, status=None).returncode:
            self.skipTest("an ordinary user may not sample here")

    @quick
    def test_a_refused_recording_starts_no_command_and_leaves_no_file(self):
        for request in (["--probe", "libc:write"], ["--graph", "libc:write"], ["-e", "alloc"],
                        ["--graph", "vfs_write"], ["--functions"],
                        ["--probe", "libc:write", "--off-cpu"]):
            with self.subTest(request):
                result = self.functop("record", "-o", "new", *request, "--", "touch", "started",
                                      prefix=self.user, status=1)
                self.assertRegex(result.stderr, r"\Afunctop: .*(root|CONFIG_).*\n\Z")
                self.assertEqual(os.listdir(self.folder), ["functop"])

    def test_a_refused_recording_replaces_no_file(self):
        old = self.folder / "old"
        old.write_text("precious")
        old.chmod(0o666)
        self.functop("record", "--force", "-o", old, "--probe", "libc:write", "--", "true",
                     prefix=self.user, status=1)
        self.assertEqual(old.read_text(), "precious")

    def test_a_file_that_cannot_be_read_is_not_said_to_lack_a_function(self):
        self.copy(PROBED, "secret").chmod(0o111)
        (self.folder / "text").write_text("no program")
        for name, cause in (("secret", "Permission denied"), ("text", "not an ELF file"),
                            ("absent", "No such file")):
            result = self.functop("-b", "--probe", f"./{name}:z", "--", "true", prefix=self.user,
                                  status=1)
            self.assertRegex(result.stderr, f"cannot read .*{name}: .*{cause}")

    @without_sanitizers
    def test_a_thread_that_cannot_be_started(self):
        target = self.start(*self.user, "sleep", 1000)
        wait_until(lambda: thread_names(target.pid) == ["sleep"], "the target to start")
        result = self.functop("record", "-o", "new", "-p", target.pid, status=1,
                              prefix=[*self.user, "prlimit", "--nproc=1"])
        self.assertRegex(result.stderr, r"\Afunctop: cannot start a thread: .*ulimit -u.*\n\Z")
        self.assertFalse((self.folder / "new").exists())


@without_sanitizers
class Memory(SampledCase):
    @quick
    def test_the_recording_is_kept_and_the_command_is_ended(self):
        def samples():
            rows = self.rows_so_far(functop, "processes")
            return total([row for row in rows if row["comm"] == "split"], "self")

        path = self.new_path()
        functop = self.start_gated(self.binary, "record", "-o", path, "--", "sh", "-c",
                                   f"env -u GATE {SPLIT} 200; echo $$; {THEN_A_LARGE_PROGRAM}",
                                   stderr=subprocess.PIPE)
        command = int(functop.stdout.readline())
        self.reach_gate(functop)
        functop.path = path
        wait_until(lambda: samples() >= 150, "samples to be written")
        take_memory_from(functop.pid)
        self.open_gate(functop)
        self.assertEqual(functop.wait(patience()), 1)
        self.assertTrue(has_ended(command))
        self.assertEqual(functop.stderr.read(), OUT_OF_MEMORY + "\n")
        self.assertIn("out of memory", self.functop("report", path).stderr)
        self.assert_between(150, samples(), 260)

    def test_the_terminal_is_restored(self):
        target = self.start_gated("sh", "-c", THEN_A_LARGE_PROGRAM)
        self.reach_gate(target)
        terminal = self.terminal("-p", target.pid)
        terminal.wait_for("q quit")
        take_memory_from(terminal.pid)
        self.open_gate(target)
        self.assertEqual(terminal.exit_status(), 1)
        self.assertTrue(terminal.is_restored())
        terminal.wait_for("^" + OUT_OF_MEMORY)

    def test_under_any_limit_it_works_or_names_the_lack(self):
        for option, least in ("--as", 24), ("--data", 8):
            for megabytes in range(least, least + 64, 8):
                path = self.new_path()
                result = self.functop("record", "-o", path, "--", SPLIT, 30, status=None,
                                      prefix=["prlimit", f"{option}={megabytes << 20}"])
                with self.subTest(option=option, megabytes=megabytes):
                    if result.returncode:
                        self.assertEqual(result.returncode, 1, result.stderr)
                        self.assertRegex(result.stderr, "out of memory|Cannot allocate memory")
                    else:
                        self.assertGreater(self.report(path, "symbols").share(symbol="burn"), 50)
                    if path.exists():
                        self.functop("report", path)

    def test_a_library_that_gets_none_does_not_make_a_file_look_damaged(self):
        # To unpack it, liblzma asks for the whole dictionary.
        filters = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 32 << 20}]
        (self.folder / "input").write_bytes(lzma.compress(b"a;b 1\n", filters=filters))
        self.functop("report", "input")
        result = self.functop("report", "input", prefix=["prlimit", f"--data={24 << 20}"], status=1)
        self.assertRegex(result.stderr, r"\Afunctop: out of memory, with `ulimit -d` at 24576 kB")


@without_sanitizers
class Descriptors(ProbeCase):
    def test_under_any_limit_it_works_or_names_the_lack(self):
        program = self.copy(PROBED)
        # Each CPU takes some for its events.
        limits = [count + 6 * os.cpu_count() for count in (24, 28, 32, 40, 52, 82, 220)]
        for request, view in ((["--probe", "z"], "probes"), (["--graph", "probed:z"], "graph"),
                              (["-e", "alloc"], None), (["--off-cpu"], None)):
            for limit in limits:
                path = self.new_path()
                result = self.functop("record", "-o", path, "--budget", 0, *request, "--", program,
                                      "callers", status=None,
                                      prefix=["prlimit", f"--nofile={limit}"])
                with self.subTest(request=request, limit=limit):
                    if result.returncode:
                        self.assertRegex(result.stderr, r"\Afunctop: .*`ulimit -n`\n\Z")
                        self.assertEqual((result.returncode, path.exists()), (1, False))
                        self.assertNotEqual(limit, limits[-1])
                    elif view:
                        self.assertEqual(total(self.report(path, view).rows), 1000)

    def test_a_process_that_cannot_be_looked_at_is_not_taken_for_ended(self):
        target = self.start("sleep", 1000)
        with self.recording("-p", target.pid) as recorder:
            limits = resource.prlimit(recorder.pid, resource.RLIMIT_NOFILE)
            # Fewer than it has open, but no fewer than it polls.
            resource.prlimit(recorder.pid, resource.RLIMIT_NOFILE, (os.cpu_count() + 6, limits[1]))
            wait_until(lambda: recorder.poll() is not None or "ulimit -n" in recorder.errors(),
                       "the lack to be named")
            resource.prlimit(recorder.pid, resource.RLIMIT_NOFILE, limits)
        self.assertIn("may be missing", recorder.errors())
        self.assertNotIn("exited", recorder.errors())
