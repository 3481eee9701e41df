"""Files that hold more than is shown of them. Each says what it has left out."""
import lzma
import struct
import zlib

from harness.case import Case, without_sanitizers

from live import made
from live.test_imports import Imports, sample

MISSING_CALLS = "some calls may be missing"


def graph_line(depth, call, microseconds=None):
    return f" 0) {f'{microseconds}.000 us' if microseconds else ''} |  {'  ' * depth}{call}\n"


class Traces(Imports):
    def test_calls_that_are_too_deep_count_as_their_callers_own_time(self):
        entries = "".join(graph_line(depth, "f() {") for depth in range(2000))
        exits = "".join(graph_line(depth, "} /* f */", 2000 - depth)
                        for depth in reversed(range(2000)))
        for text in entries + exits, exits:
            graph = self.read(text)
            self.assertEqual([(row["calls"], row["self_ns"], row["partial"]) for row in graph.rows],
                             [(1, 1000, True)] * 254 + [(1, 1746000, True)])
            self.assertIn("calls over 255 levels deep", graph.meta["notes"][0])

    @without_sanitizers
    def test_the_slowest_call_is_kept_though_it_has_too_many_steps(self):
        graph = self.read(graph_line(0, "root();", 7) + graph_line(0, "root() {")
                          + graph_line(1, "f();", 1) * 200001 + graph_line(0, "}", 900000))
        self.assertEqual([(row["calls"], row["partial"]) for row in graph.rows],
                         [(2, False), (200001, False)])
        slowest = self.functop("report", "input", "--view", "slowest").stdout
        self.assertRegex(slowest[:1000], r"900 ms .* root .*partial\)\n")
        self.assertEqual(slowest.count(" f\n"), 199999)

    def test_an_overrun_buffer_marks_the_rows_and_the_flame_graph(self):
        self.assertEqual({row["partial"] for row in self.read(sample("graph-lost")).rows}, {True})
        self.assertIn(MISSING_CALLS, self.functop("report", "input", "--format", "svg").stdout)

    def test_a_dropped_call_is_told_of_where_the_format_cannot_show_it(self):
        for name, is_told in ("graph-mid-call", True), ("graph-sleeping", False):
            self.read(sample(name))
            said = self.functop("report", "input", "--format", "folded").stderr
            self.assertEqual(MISSING_CALLS in said, is_told, said)

    def test_the_list_of_events_says_that_it_has_only_the_latest(self):
        text = "".join(f"cat-7 [000] ..... 5.{index:06}: f <-g\n" for index in range(1500))
        self.assertEqual(self.read(text).one(function="f")["calls"], 1500)
        events = self.report("input", "events")
        self.assertEqual([row["timestamp_ns"] for row in events.rows],
                         list(range(5_001_000_000, 5_001_500_000, 1000)))
        self.assertIn("only the latest calls are listed", events.meta["warnings"][0])
        self.assertIn(events.meta["warnings"][0],
                      self.functop("report", "input", "--view", "events").stdout)


class Stacks(Imports):
    def test_inlined_frames_past_the_limit_take_no_self_time(self):
        names = [f"f{index}_[i]" for index in range(300)]
        symbols = self.read(";".join(["host", *names]) + " 7\n")
        self.assertEqual([(row["symbol"], row["self"]) for row in symbols.rows], [("host", 7)])
        self.assertEqual(self.folded("input"), {("host", *names[:254], "[truncated]_[i]"): 7})

    def test_a_perf_script_stack_that_is_too_deep_is_marked(self):
        self.read("app 7 1.5: 1 cycles:\n"
                  + "".join(f"\t1100 f{index} (/app)\n" for index in range(5000)))
        (stack,) = self.folded("input")
        self.assertEqual((stack[1], stack[-1], len(stack)), ("[truncated]", "f0", 1 + 4096))

    def test_huge_periods_keep_their_shares(self):
        symbols = self.read("".join(f"app 7 1.5: {period << 42} cycles: 1100 {name} (/app)\n" * 100
                                    for name, period in (("short", 1), ("long", 3))))
        self.assertEqual(symbols.share(symbol="long"), 75)

    def test_a_count_that_is_too_large_is_named(self):
        self.assertIn("line 2: its count is larger than functop can hold",
                      self.read(f"a;b 1\na;c {2**64}\na;d 1\n").meta["notes"][0])

    def test_a_flame_graph_says_that_it_leaves_out_narrow_frames(self):
        for wide, is_told in (19999, False), (40000, True):
            self.read(f"main;wide {wide}\nmain;narrow 1\n")
            svg = self.functop("report", "input", "--format", "svg").stdout
            self.assertEqual(("under 0.005% are not drawn" in svg, ">narrow<" not in svg),
                             (is_told, is_told))

    def test_a_flame_graph_of_many_deep_stacks_has_a_limit_on_its_frames(self):
        deep = ";".join(f"f{depth}" for depth in range(1000))
        self.read("".join(f"root{number};{deep} {1 + 99 * (number < 9)}\n"
                          for number in range(300)))
        svg = self.functop("report", "input", "--format", "svg").stdout
        self.assert_between(9000, svg.count("<rect"), 100010)
        self.assertIn("are not drawn", svg)
        self.assertIn("root8 ", svg)

    def test_counts_that_add_up_past_64_bits_are_refused(self):
        for line in "a;f{} 9000000000000000000\n", "a 7 1.5: 9000000000000000000 e: 11 f{} (/a)\n":
            (self.folder / "input").write_text("".join(map(line.format, range(3))))
            self.assertIn("add up to more than 2^64",
                          self.functop("report", "input", status=1).stderr)


class Compression(Case):
    @without_sanitizers
    def test_a_small_file_that_unpacks_past_the_limit(self):
        """Each block of the frame says to repeat one byte 128 KiB times."""
        block = (1 << 17 << 3 | 1 << 1).to_bytes(3, "little") + b"\n"
        (self.folder / "input").write_bytes(
            made.stored_frame(b"a;b 1\n" * 1000) + struct.pack("<IBB", 0xfd2fb528, 0, 7 << 3)
            + block * 300000 + b"\1\0\0")
        self.assertIn("over 500 times its size", self.functop("report", "input", status=1).stderr)

    def test_a_window_that_is_too_large_is_not_called_damage(self):
        xz = bytearray(lzma.compress(b"a;b 1\n", preset=0))
        # The block's header has the size of the dictionary, here 1 GiB, and then its checksum.
        xz[16] = 36
        xz[20:24] = struct.pack("<I", zlib.crc32(xz[12:20]))
        zstd = struct.pack("<IBB", 0xfd2fb528, 0, 20 << 3) + b"\x31\0\0a;b 1\n"
        for content in xz, zstd:
            (self.folder / "input").write_bytes(content)
            self.assertIn("too much memory to unpack",
                          self.functop("report", "input", status=1).stderr)


class Listings(Case):
    def said(self, source, status):
        """By `annotate`, of a function that has samples at its start."""
        self.need_programs("gcc")
        (self.folder / "app.c").write_text(source)
        self.run_program("gcc", "-g", "-nostdlib", "-static", "-o", "app", "app.c",
                         "-Wl,-e,spin,--build-id=0xabcdef12,-Ttext=0x500000")
        recording = made.Recording()
        recording.sample(0.5, ["spin"], 9, recording.image(build_id="abcdef12"), address=0x500000)
        recording.tick(1)
        result = self.functop("annotate", recording.write(self.new_path()), "spin", "--symfs",
                              self.folder, status=status)
        return result.stdout + result.stderr

    def test_a_function_that_is_too_long(self):
        self.assertIn("spin has over 1 MiB of code",
                      self.said('void spin(void) { asm(".skip 1 << 20"); }\n', status=1))

    @without_sanitizers
    def test_a_source_file_with_too_many_lines(self):
        self.assertIn("app.c is shown only up to line 1,048,576",
                      self.said("\n" * (1 << 20) + "void spin(void) {}\n", status=0))
