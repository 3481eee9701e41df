"""Files that perf and trace-cmd can make only where the whole kernel may be traced."""
from .tracing import SYSCALLS, TracingCase, in_own_mounts, put_back, write

# They mount debugfs, and leave that.
APART = in_own_mounts("true")
OPTIONS = ["-l", "-t", "-R", "-N", "-L", "-l -R", "-w", "--ts-diff", "--align-ts", "--raw-ts",
           "--debug", "--boundary", "-O fgraph:tailprint -O fgraph:depth"]


class TraceCmd(TracingCase):
    def read(self, *options):
        text = self.run_program("trace-cmd", "report", *options).stdout
        (self.folder / "text").write_text(text)
        return {tuple(row["path"]): (row["calls"], row["total_ns"])
                for row in self.report("text", "graph").rows}

    def test_every_option_of_its_report_gives_the_same_tree(self):
        self.need_programs("trace-cmd")
        self.addCleanup(put_back, self.found)
        self.addCleanup(write, "trace", "")
        self.run_program(*APART, "trace-cmd", "start", "-p", "function_graph", "-l", "vfs_mkdir",
                         "-l", "shmem_mkdir")
        self.run_program(SYSCALLS, "move 1 0", "mkdir 20")
        self.run_program(*APART, "trace-cmd", "extract")
        plain = self.read()
        self.assertEqual({path: calls for path, (calls, _) in plain.items()},
                         {("vfs_mkdir",): 20, ("vfs_mkdir", "shmem_mkdir"): 20})
        for options in OPTIONS:
            with self.subTest(options=options):
                self.assertEqual(self.read(*options.split()), plain)


class Perf(TracingCase):
    def test_tracepoints_of_the_whole_system_are_counted_exactly(self):
        self.need_programs("perf")
        self.run_program(*APART, "perf", "record", "-a", "-g", "-N", "-B", "--no-bpf-event",
                         "-o", "perf.data", "-e", "syscalls:sys_enter_mkdir,sched:sched_switch",
                         SYSCALLS, "mkdir 50", env={"HOME": str(self.folder)})
        calls = self.report("perf.data", "symbols")
        self.assertEqual((calls.meta["samples"], calls.one(symbol="mkdir")["total"]), (50, 50))
        self.assertIn("also has sched:sched_switch", "".join(calls.meta["notes"]))
        switches = self.report("perf.data", "symbols", "-e", "sched:sched_switch")
        self.assertEqual(switches.share("total", symbol="__schedule"), 100)
