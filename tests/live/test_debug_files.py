"""Stripped programs are named from whatever holds their symbols, or say what is missing."""
import http.server
import re
import socket
import threading
from pathlib import Path

from harness.case import quick
from harness.sampled import SampledCase
from harness.waiting import patience
from harness.workload import Workload

LAYERS = Workload("layers.c", "-O2", "-g")
IMPOSTOR = Workload("layers.c", "-O2", "-g", "-DLEAF=impostor")
LAYERS_STACK = ("main", "outer", "middle", "inner")


class Stripped(SampledCase):
    def setUp(self):
        super().setUp()
        self.need_programs("objcopy", "readelf", "nm")

    def strip(self, program, *flags):
        self.run_program("objcopy", "--strip-all", *flags, program, self.folder / "app")
        return self.folder / "app"

    def debug_file(self, program, name, *flags):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.run_program("objcopy", "--only-keep-debug", *flags, program, path)
        return path

    def build_id(self, program):
        return re.search(r"Build ID: (\w+)", self.run_program("readelf", "-n", program).stdout)[1]

    def build_id_name(self, program):
        build_id = self.build_id(program)
        return f".build-id/{build_id[:2]}/{build_id[2:]}.debug"

    def shrink_with_dwz(self):
        """Returns a debug file, and the file that holds what it shares with another."""
        self.need_programs("dwz")
        debug, other = self.debug_file(LAYERS, "shrunk"), self.debug_file(IMPOSTOR, "other")
        self.run_program("dwz", "-m", "common", "-M", "/absent/common", debug, other)
        return debug, self.folder / "common"

    def assert_named(self, recording):
        self.assert_whole_through(self.stacks(recording), *LAYERS_STACK)
        self.assert_mostly_through(self.folded(recording), "inner", "spin_[i]")

    def assert_unnamed(self, recording):
        top = self.report(recording, "symbols").rows[0]
        self.assertRegex(top["symbol"], r"^app\+0x")
        return top


class DebugFiles(Stripped):
    @quick
    def test_debug_link(self):
        for name, packing in (("app.debug", "none"), (".debug/app.debug", "zlib")):
            debug = self.debug_file(LAYERS, name, f"--compress-debug-sections={packing}")
            self.assert_named(self.record("--", self.strip(LAYERS, f"--add-gnu-debuglink={debug}")))
            debug.unlink()

    def test_debug_link_goes_by_build_id_or_else_checksum(self):
        for flag in ("-Wl,--build-id", "-Wl,--build-id=none"):
            right, wrong = (Workload("layers.c", *each.flags, flag) for each in (LAYERS, IMPOSTOR))
            program = self.strip(right, f"--add-gnu-debuglink={self.debug_file(right, 'a.debug')}")
            self.assert_named(self.record("--", program))
            self.debug_file(wrong, "a.debug")
            self.assert_unnamed(self.record("--", program))

    def test_build_id_file(self):
        self.need_namespaces()
        if not Path("/usr/lib/debug").is_dir():
            self.skipTest("there is no /usr/lib/debug to mount over")
        self.debug_file(LAYERS, f"debug/{self.build_id_name(LAYERS)}", "--compress-debug-sections")
        script = f"mount --bind debug /usr/lib/debug; exec {self.strip(LAYERS)}"
        process = self.start_gated(*self.contained(script))
        self.reach_gate(process)
        self.assert_named(self.record_rest(process, pid=self.child_of(process)))

    def test_debug_frame_in_the_debug_file(self):
        program = Workload("layers.c", "-O2", "-g", "-fno-asynchronous-unwind-tables")
        link = f"--add-gnu-debuglink={self.debug_file(program, 'app.debug')}"
        self.assert_named(self.record("--", self.strip(program, link)))

    @quick
    def test_mini_debug_info(self):
        self.need_programs("xz")
        self.run_program("xz", self.debug_file(LAYERS, "mini", "--strip-debug"))
        program = self.strip(LAYERS, "--add-section", ".gnu_debugdata=mini.xz")
        self.assert_whole_through(self.stacks_of(program), *LAYERS_STACK)

    def test_symfs(self):
        program = self.strip(LAYERS)
        for name in (str(program)[1:], "app", "app.debug", self.build_id_name(LAYERS)):
            with self.subTest(name):
                debug = self.debug_file(LAYERS, f"symfs/{name}")
                self.assert_named(self.record("--symfs", "symfs", "--", program, 100))
                debug.unlink()

    @quick
    def test_symfs_with_dwarf_that_is_shared(self):
        (self.folder / "symfs").mkdir()
        for path, name in zip(self.shrink_with_dwz(), ("app.debug", "common")):
            path.rename(self.folder / "symfs" / name)
        self.assert_named(self.record("--symfs", "symfs", "--", self.strip(LAYERS)))

    def test_symfs_with_another_build(self):
        self.debug_file(IMPOSTOR, "symfs/app")
        self.assert_unnamed(self.record("--symfs", "symfs", "--", self.strip(LAYERS)))

    def test_symfs_takes_an_unstripped_copy_that_has_no_build_id(self):
        right, wrong = (Workload("layers.c", *each.flags, "-Wl,--build-id=none")
                        for each in (LAYERS, Workload("layers.c", "-O1", "-g")))
        (self.folder / "symfs").mkdir()
        self.copy(right, "symfs/app")
        self.assert_named(self.record("--symfs", "symfs", "--", self.strip(right)))
        self.copy(wrong, "symfs/app")
        self.assert_unnamed(self.record("--symfs", "symfs", "--", self.strip(right)))

    def test_with_nothing_else_each_function_is_its_start(self):
        # main and middle stay exported, as neighbours whose names could be borrowed.
        program = Workload("layers.c", "-O2", "-rdynamic")
        lines = re.findall(r"^(\w+) . (\w+)$", self.run_program("nm", program).stdout, re.MULTILINE)
        starts = {name: f"app+{int(address, 16):#x}" for address, name in lines}
        recording = self.record("--", self.strip(program))
        self.assert_whole_through(self.stacks(recording),
                                  "main", starts["outer"], "middle", starts["inner"])
        self.assertRegex(self.assert_unnamed(recording)["note"], "stripped.*--symfs.*DEBUGINFOD")
        self.assertIn("stripped", self.functop("report", recording).stdout)


class Debuginfod(Stripped):
    def serve(self, program, *more):
        """Sends half of the file that it has for LAYERS, and the rest once `self.go_on` is set."""
        files = {self.build_id(LAYERS): program, **{self.build_id(path): path for path in more}}
        bodies = {f"/buildid/{name}/debuginfo": Path(files[name]).read_bytes() for name in files}
        go_on = threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if not (body := bodies.get(self.path)):
                    return self.send_error(404)
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body[:len(body) // 2])
                go_on.wait(patience())
                self.wfile.write(body[len(body) // 2:])

        self.server, self.go_on = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler), go_on
        threading.Thread(target=self.server.serve_forever, args=[0.02]).start()
        for step in (self.server.server_close, self.server.shutdown, go_on.set):
            self.addCleanup(step)
        return self.environment(self.server.server_port)

    def environment(self, port):
        return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
                "DEBUGINFOD_CACHE_PATH": str(self.folder / "cache"), "no_proxy": "127.0.0.1"}

    def test_recording_waits_for_the_download(self):
        env = self.serve(LAYERS)
        self.go_on.set()
        self.assert_named(self.record("--", self.strip(LAYERS), env=env))

    def test_dwarf_that_is_shared_is_downloaded_too(self):
        env = self.serve(*self.shrink_with_dwz())
        self.go_on.set()
        self.assert_named(self.record("--", self.strip(LAYERS), env=env))

    def test_file_of_another_build_is_not_used(self):
        env = self.serve(IMPOSTOR)
        self.go_on.set()
        self.assert_unnamed(self.record("--", self.strip(LAYERS), env=env))

    def test_server_that_fails_is_reported_once(self):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            result = self.functop("record", "-o", "recording", "--", self.strip(LAYERS),
                                  env=self.environment(deaf.getsockname()[1]))
        self.assertEqual(result.stderr.count("check DEBUGINFOD_URLS"), 1, result.stderr)
        self.assert_unnamed(self.folder / "recording")

    def watch_download(self):
        env = self.serve(LAYERS)
        terminal = self.terminal("--", self.strip(LAYERS), 1000 * patience(), env=env)
        terminal.wait_for(r"downloading symbols of app: (49|50)%")
        terminal.wait_for(r"app +app\+0x")
        return terminal

    @quick
    def test_screen_goes_on_during_the_download_and_then_has_names(self):
        terminal = self.watch_download()
        terminal.wait_for("being downloaded")
        self.go_on.set()
        terminal.wait_for(r"app +inner$")
        terminal.wait_for_no(r"downloading|app\+0x")

    def test_quitting_does_not_wait_for_the_download(self):
        terminal = self.watch_download()
        terminal.press("q")
        self.assertEqual(terminal.exit_status(), 0)
