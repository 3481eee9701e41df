"""Files that the real perf has recorded, beside what `perf report` says of them."""
import collections
import gzip
import re
import shutil

from harness.case import Report, quick
from harness.sampled import TRUNCATED, SampledCase, count_through
from harness.workload import Workload

SPLIT = Workload("split.c", "-O2", "-g")
WITH_POINTERS = Workload("split.c", "-O0", "-fno-omit-frame-pointer")
BARE32 = Workload("bare32.c", "-O2", "-m32", "-nostdlib", "-static", "-ffreestanding")
NAMES = "burn", "heavy", "light", "tiny", "main"


class PerfCase(SampledCase):
    def setUp(self):
        super().setUp()
        self.need_programs("perf")
        self.home = {"HOME": str(self.folder)}

    def perf(self, *arguments, **options):
        return self.run_program("perf", *arguments, env=self.home, **options).stdout

    def perf_record(self, *arguments, **options):
        return self.perf("record", "--no-bpf-event", "-o", "perf.data", *arguments, **options)

    def read(self, *options, path="perf.data", **more):
        """With no perf on the PATH."""
        return Report(self.functop("report", path, "--format", "json", *options,
                                   env={**self.home, "PATH": "/nonexistent"}, **more).stdout)

    def perf_shares(self, *options, table=0):
        """{symbol: (self, total)} in percent."""
        text = self.perf("report", "--stdio", "--no-inline", "-g", "none", "--sort", "symbol",
                         *options).split("# Samples:")[1 + table]
        shares = collections.defaultdict(lambda: (0, 0))
        for total, own, name in re.findall(r"^ +([\d.]+)% +(?:([\d.]+)% +)?\[.\] (\S+)", text,
                                           re.MULTILINE):
            shares[name] = float(own or total), float(total)
        return shares

    def assert_shares_of_perf(self, report, names=NAMES, **options):
        theirs = self.perf_shares(**options)
        self.assertGreater(theirs[names[0]][1], 5)
        for name in names:
            for column, share in zip(("self", "total"), theirs[name]):
                ours = sum(100 * row[f"{column}_share"] if f"{column}_share" in row
                           else 100 * row[column] / report.meta["samples"]
                           for row in report.where(symbol=name))
                self.assertAlmostEqual(ours, share, delta=0.1, msg=f"{column} of {name}")


class Stacks(PerfCase):
    @quick
    def test_without_stacks(self):
        self.perf_record("-e", "cpu-clock:u", "-F", 999, SPLIT, 300)
        self.assert_shares_of_perf(self.read())

    def test_frame_pointer_chains(self):
        self.perf_record("-g", "-e", "cpu-clock:u", "-F", 999, WITH_POINTERS, 300)
        self.assert_shares_of_perf(self.read())
        self.assert_mostly_through(self.stacks("perf.data"), "main")

    def test_copied_stacks_plain_and_compressed(self):
        for options in [], ["-z"]:
            with self.subTest(options=options):
                self.perf_record("--call-graph", "dwarf", "-e", "cpu-clock:u", "-F", 999, *options,
                                 SPLIT, 300)
                self.assert_shares_of_perf(self.read(), NAMES[:4])
                self.assert_whole_through(self.stacks("perf.data"), "main")

    def test_a_file_that_is_cut_short_keeps_its_copied_stacks(self):
        self.perf_record("--call-graph", "dwarf", "-e", "cpu-clock:u", "-F", 999, SPLIT, 300)
        whole = (self.folder / "perf.data").read_bytes()
        (self.folder / "cut").write_bytes(whole[:len(whole) * 3 // 4])
        self.assertIn("lacks its end", "".join(self.read(path="cut").meta["notes"]))
        self.assert_whole_through(self.stacks("cut"), "main")

    def test_a_copy_that_is_too_short_is_marked(self):
        self.perf_record("--call-graph", "dwarf,16", "-e", "cpu-clock:u", "-F", 999, SPLIT, 200)
        stacks = self.stacks("perf.data")
        self.assertEqual({frames[0] for frames in stacks if "burn" in frames}, {TRUNCATED})
        self.assertGreater(count_through(stacks, "heavy", "burn"), 0)

    def test_a_pipe_and_a_file_that_was_gzipped(self):
        binary = {"encoding": None, "errors": None}
        piped = self.perf_record("-g", "-e", "cpu-clock:u", "-F", 999, "-o", "-", WITH_POINTERS,
                                 300, **binary)
        (self.folder / "perf.data").write_bytes(piped)
        report = self.read(path="-", input=piped, **binary)
        # Of a pipe's recording, perf report has only the self shares.
        self.assert_shares_of_perf(report, ["burn"])
        self.assert_between(50, report.share("total", symbol="heavy"), 70)
        self.perf_record("-g", "-e", "cpu-clock:u", "-F", 999, WITH_POINTERS, 100)
        packed = gzip.compress((self.folder / "perf.data").read_bytes())
        self.assertEqual(self.read(path="-", input=packed, **binary).rows, self.read().rows)

    def test_a_32_bit_program(self):
        self.perf_record("-e", "cpu-clock:u", "-F", 999, BARE32)
        self.assert_shares_of_perf(self.read(), ["count_down"])

    def test_the_kernel_and_many_short_processes(self):
        self.need_root("a sample of the kernel")
        self.perf_record("-g", "-e", "cpu-clock", "-F", 1999, "sh", "-c",
                         "for i in $(seq 60); do head -c 9M /dev/urandom | cksum; done")
        theirs = self.perf_shares()
        self.assert_shares_of_perf(self.read(), [max(theirs, key=theirs.get), "vfs_read"])


class Events(PerfCase):
    def test_each_is_named_and_can_be_chosen_and_counts_by_its_periods(self):
        self.perf_record("-e", "cpu-clock:u,page-faults:u", "-F", 999, "-k", "monotonic", "-d",
                         "--switch-events", SPLIT, 200)
        clock, faults = self.read(), self.read("-e", "page-faults")
        self.assertIn("cpu-clock:u is shown. The file also has page-faults:u",
                      "".join(clock.meta["notes"]))
        self.assertRegex("".join(clock.meta["notes"]), r"does not use: \d+ about mappings of data")
        self.assert_shares_of_perf(clock)
        by_image = collections.Counter()
        for row in faults.rows:
            by_image[row["image"]] += 100 * row.get("self_share",
                                                    row["self"] / faults.meta["samples"])
        theirs = re.findall(r"^ +([\d.]+)% +(\S+)", self.perf(
            "report", "--stdio", "--sort", "dso").split("# Samples:")[2], re.MULTILINE)
        self.assertTrue(theirs)
        for share, image in theirs:
            self.assertAlmostEqual(by_image[image], float(share), delta=0.1, msg=image)


class Binaries(PerfCase):
    def setUp(self):
        super().setUp()
        self.program = self.copy(SPLIT, "app")

    def replace_it(self):
        self.program.unlink()
        self.copy(WITH_POINTERS, "app")

    def test_a_rebuilt_program_comes_from_perfs_cache(self):
        self.perf_record("-e", "cpu-clock:u", "-F", 999, self.program, 200)
        self.replace_it()
        self.assert_shares_of_perf(self.read())

    def test_another_build_gives_no_names_and_symfs_does(self):
        self.perf_record("-N", "-e", "cpu-clock:u", "-F", 999, self.program, 200)
        named = self.read().one(symbol="burn")["self"]
        kept = self.folder / "root" / self.program.relative_to("/")
        kept.parent.mkdir(parents=True)
        shutil.copy(self.program, kept)
        self.replace_it()
        report = self.read()
        self.assertFalse([row for row in report.rows if row["symbol"] in NAMES])
        self.assertIn("--symfs", str(report.document))
        self.assertEqual(self.read("--symfs", "root").one(symbol="burn")["self"], named)


class Script(PerfCase):
    """Any fields and options give the stacks that a plain list of fields has."""
    FIELDS = ["", "comm", "tid", "pid,tid,cpu", "time", "period", "event", "misc,tod", "weight",
              "comm,addr", "addr,flags,dso", "data_src,time", "comm,tid,time,event,dso",
              "comm,time,srcline,iregs", "symoff,insn,insnlen,phys_addr,data_page_size",
              "comm,pid,tid,cpu,time,period,event,addr,data_src,weight,symoff,dso,srcline,iregs"]
    OPTIONS = ["--header", "--ns", "--reltime", "--deltatime", "--show-task-events",
               "--show-mmap-events", "--show-switch-events", "--show-lost-events"]

    def true_stacks(self):
        text = self.perf("script", "-F", "ip,sym", "--no-inline")
        return collections.Counter(
            tuple(line.split(None, 1)[1] for line in sample.strip().splitlines()[::-1])
            for sample in text.strip().split("\n\n" if "\t" in text else "\n"))

    def check(self, *options):
        self.perf_record("-e", "cpu-clock", "-F", 499, "-d", "-W", "--phys-data", "--sample-cpu",
                         "--data-page-size", "--intr-regs=ax", "--switch-events", "--namespaces",
                         "-k", "monotonic", *options, "sh", "-c",
                         f"{WITH_POINTERS} 60; head -c 20M /dev/urandom | cksum")
        truth = self.true_stacks()
        # perf's addr2line dies of some addresses, and perf with it unless SIGPIPE stays ignored.
        extras = [*self.OPTIONS, "--show-namespace-events"]
        for number, fields in enumerate(self.FIELDS * 2):
            extra = [extras[number % len(extras)]] * (number >= len(self.FIELDS))
            with self.subTest(fields=fields, extra=extra):
                (self.folder / "text").write_text(self.perf(
                    "script", "--no-inline", "-F", f"{fields},ip,sym".lstrip(","), *extra,
                    restore_signals=False))
                skipped = bool({"comm", "tid"} & {*fields.split(",")})
                ours = collections.Counter()
                for frames, count in self.folded("text").items():
                    ours[tuple(name.removesuffix("_[k]") for name in frames[skipped:])] += count
                self.assertEqual((ours - truth, truth - ours), ({}, {}))

    def setUp(self):
        super().setUp()
        self.need_root("the physical address in a sample")

    def test_without_call_chains(self):
        self.check()

    def test_with_call_chains(self):
        self.check("-g")
