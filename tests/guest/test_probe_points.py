"""Static probes and expressions on each kernel, and the kernel's own functions and structures."""
from pathlib import Path

from guest.emulated import GuestCase, borrowing
from guest.points import POINTS, UNREADABLE, PointCase, PointFaults
from guest.probing import options_for, total
from harness.case import on_every_kernel, on_kernels
from harness.waiting import wait_until

CALLERS = 64


def texts(folder, pattern):
    for path in Path(folder).glob(pattern):
        try:
            yield path.read_text()
        except FileNotFoundError:
            pass


@on_kernels("5.10")
@borrowing(PointFaults, "a_span_between_static_probes_is_split_by_text",
           "semaphores_are_raised_and_then_back_at_0_even_after_sigkill")
class KernelsUprobes(PointCase, GuestCase):
    """Here a uprobe is a perf event, and a program cannot wait for a page."""


class KernelFunctions(PointCase, GuestCase):
    def time_crowd(self, *specs, policy=("--fifo", 1)):
        """Returns the rows of the threads, and how many trampolines functop had."""
        # A kernel skips a trampoline's program while that is preempted.
        process = self.start_gated("chrt", *policy, self.copy(POINTS), "crowd")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0,
                            *options_for(specs)) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
            wait_until(lambda: CALLERS == sum("fifo_open" in stack for stack in
                                              texts(f"/proc/{process.pid}", "task/*/stack")),
                       "all threads to wait")
            links = sum("link_type:\ttracing" in text
                        for text in texts(f"/proc/{recorder.pid}", "fdinfo/*"))
            self.finish(process)
        rows = self.report(recorder.path, "probes").rows
        return [row for row in rows if "open_door" in row["stack"]], links

    @on_every_kernel
    def test_many_calls_at_once_are_all_timed_and_split_by_a_field(self):
        rows, links = self.time_crowd(
            "kernel:fifo_open time by=filp->f_path.dentry->d_name.name:str",
            "kernel:alloc_pipe_info")
        row, = (row for row in rows if row["probe"] == "fifo_open")
        self.assertEqual((links, row["key"], row["calls"], row["unfinished"], row["results"]),
                         (2, "door", CALLERS, 0, [{"from": 0, "to": 0, "calls": CALLERS}]))
        self.assertEqual(row["stack"][-2:], ["do_dentry_open", "fifo_open"])
        # The trampoline leaves no trace in the stack of a callee.
        self.assertEqual({tuple(row["stack"][-3:]) for row in rows if "key" not in row},
                         {("do_dentry_open", "fifo_open", "alloc_pipe_info")})

    @on_kernels("7")
    def test_hits_that_a_preempted_trampoline_misses_are_admitted(self):
        rows, _ = self.time_crowd("kernel:fifo_open time", policy=("--other", 0))
        is_whole = (total(rows), total(rows, "unfinished")) == (CALLERS, 0)
        is_admitted = rows[0]["partial"] and "has skipped some hits" in rows[0]["note"]
        self.assertTrue(is_whole or is_admitted, rows)

    def test_a_wide_glob_falls_back_to_kprobes(self):
        rows, links = self.time_crowd("kernel:fifo_* time")
        self.assertEqual((links, total(rows)), (0, CALLERS))
        self.assertLess(total(rows, "unfinished"), CALLERS)

    def test_fields_are_read_through_btf_and_a_span_may_cross_into_the_kernel(self):
        report = self.assert_keys({
            "vfs_write until=libc:fsync by=file->f_inode->i_pipe->head": {UNREADABLE: 20},
            "vfs_write by=buf[6] if file->f_inode->i_sb->s_id == 'tmpfs'": {ord("7"): 20},
            "libc:write until=kernel:vfs_write": {None: 20}}, POINTS, "files")
        self.assertEqual({row.get("unfinished", 0) for row in report.rows}, {0})
