"""Static probes and expressions on each kernel, and the kernel's own functions and structures."""
import stat
from pathlib import Path

from guest.emulated import GuestCase, borrowing
from guest.points import POINTS, UNREADABLE, PointCase, PointFaults
from guest.probing import total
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
    def time_crowd(self, spec):
        """Returns the rows, and how many trampolines functop had."""
        process = self.start_gated(self.copy(POINTS), "crowd")
        self.reach_gate(process)
        with self.recording("-p", process.pid, "-F", 0, "--budget", 0, "--probe", spec) as recorder:
            self.open_gate(process)
            self.reach_gate(process)
            wait_until(lambda: CALLERS < sum("pipe_read" in stack for stack in
                                             texts(f"/proc/{process.pid}", "task/*/stack")),
                       "all threads to wait")
            links = sum("link_type:\ttracing" in text
                        for text in texts(f"/proc/{recorder.pid}", "fdinfo/*"))
            self.finish(process)
        return self.report(recorder.path, "probes").rows, links

    @on_every_kernel
    def test_many_calls_at_once_are_all_timed_and_split_by_a_field(self):
        rows, links = self.time_crowd("kernel:vfs_read time by=file->f_inode->i_mode if count == 1")
        self.assertEqual(links, 2)
        row, = rows
        self.assertEqual((row["key"], row["calls"], row["unfinished"], row["results"]),
                         (stat.S_IFIFO | 0o600, CALLERS, 0,
                          [{"from": 1, "to": 1, "calls": CALLERS}]))
        self.assertEqual(row["stack"][-2:], ["ksys_read", "vfs_read"])
        self.assertIn("take_byte", row["stack"])

    def test_a_wide_glob_has_kprobes_and_admits_the_calls_that_they_miss(self):
        rows, links = self.time_crowd("kernel:vfs_re* time if arg2:u64 == 1")
        rows = [row for row in rows if row["probe"] == "vfs_read"]
        self.assertEqual((links, total(rows)), (0, CALLERS))
        self.fail([{k:v for k,v in r.items() if k in ("calls","unfinished","note","partial")} for r in rows])

    def test_fields_are_read_through_btf_and_a_span_may_end_in_the_kernel(self):
        self.assert_keys({
            "vfs_write by=file->f_path.dentry->d_name.name:str": {"ledger": 20},
            "vfs_write by=file->f_inode->i_pipe->head": {UNREADABLE: 20},
            "vfs_write if file->f_inode->i_sb->s_id == 'tmpfs'": {None: 20},
            "vfs_write by=buf[6]": {ord("7"): 20},
            "libc:write until=kernel:vfs_fsync_range": {None: 20},
            "vfs_write until=libc:fsync": {None: 20}}, POINTS, "files")
        self.assertEqual({row.get("unfinished", 0)
                          for row in self.report(self.path, "probes").rows}, {0})
