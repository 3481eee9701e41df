"""What doc/install.md says that each pane needs without root, and the commands of doctor."""
import re
import resource
from pathlib import Path

from harness.case import AS_NOBODY, on_kernels, quick
from harness.waiting import wait_until
from harness.workload import Workload

from .emulated import DOZER, FOREVER, GuestCase, with_live_lists

PROBED = Workload("probed.c", "-O2", "-g")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
# As Docker leaves root.
IN_CONTAINER = ("setpriv", "--bounding-set=-all,+chown,+dac_override,+fowner,+setuid,+setgid")


@with_live_lists
class Capabilities(GuestCase):
    def setUp(self):
        super().setUp()
        self.need_programs("setcap")
        self.addCleanup(PARANOID.write_text, PARANOID.read_text())
        self.binary = self.copy(self.binary, "it's functop")
        self.folder.chmod(0o777)
        # Linux 5.10 counts maps as locked memory; test_kernels.py has a test of that.
        self.addCleanup(resource.setrlimit, resource.RLIMIT_MEMLOCK,
                        resource.getrlimit(resource.RLIMIT_MEMLOCK))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)

    def run_with(self, paranoid, capabilities, *arguments, status=0):
        PARANOID.write_text(str(paranoid))
        self.run_program("setcap", ",".join(f"cap_{name}" for name in capabilities.split()) + "=ep",
                         self.binary)
        return self.functop(*arguments, prefix=AS_NOBODY, status=status).stdout

    def test_sampling_roots_process_and_the_kernel(self):
        pid = self.start(DOZER, FOREVER).pid
        names = re.compile(r"(?s)(?=.*whole system)(?=.*layers +inner).*\[kernel\] +[a-z_]")
        for paranoid, first in ((2, "perfmon"), (3, "sys_admin")):
            # One second need not have a sample of a workload that mostly rests.
            wait_until(lambda: names.search(self.run_with(paranoid, f"{first} sys_ptrace syslog",
                                                          "-b", "-n", 1)), "names of both kinds")
        self.assertNotIn("inner", self.run_with(2, "perfmon", "-b", "-n", 1, "-F", 99, "-p", pid))

    @quick
    def test_the_graph(self):
        text = self.run_with(3, "dac_override syslog", "-b", "-F", 0, "--budget", 0, "--graph",
                             "vfs_mkdir", "--filter", "*mkdir", "--", PROBED, "folders", 20)
        self.assertRegex(text, r"\b20 .*shmem_mkdir")
        self.assertEqual(Path("/sys/kernel/tracing/current_tracer").read_text(), "nop\n")

    def test_a_recording_does_without_sampling_only_if_that_was_not_asked_for(self):
        graph = ("--graph", "vfs_mkdir", "--filter", "vfs_mkdir", "--", PROBED, "folders", 20)
        self.run_with(3, "dac_override syslog", "record", "-o", "file", "-F", 99, *graph, status=1)
        self.run_with(3, "dac_override syslog", "record", "-o", "file", *graph)
        self.assertEqual(self.report("file", "graph").one(path=["vfs_mkdir"])["calls"], 20)

    def test_probes(self):
        text = self.run_with(3, "sys_admin", "-b", "-F", 0, "--budget", 0, "--probe", "z", "--",
                             PROBED, "callers")
        self.assertRegex(text, r"1,000 +z")
        text = self.run_with(2, "bpf perfmon syslog", "-b", "-F", 0, "--budget", 0,
                             "--probe", "kernel:vfs_mkdir", "--", PROBED, "folders", 20)
        self.assertRegex(text, r"20 +vfs_mkdir")

    @on_kernels("6.1", "6.12")
    def test_doctor_agrees_on_whether_less_is_enough_for_a_uprobe(self):
        said = self.run_with(2, "bpf perfmon", "doctor")
        result = self.functop("-b", "-F", 0, "--probe", "z", "--", PROBED, "callers",
                              prefix=AS_NOBODY, status=None)
        self.assertEqual("\nok   probes " in said, result.returncode == 0, said + result.stderr)

    def test_doctors_last_command_mends_everything(self):
        PARANOID.write_text("3")
        said = self.functop("doctor", prefix=AS_NOBODY).stdout
        self.run_program("sh", "-c", re.findall(r"\$ sudo (.*)", said)[-1])
        said = self.functop("doctor", prefix=AS_NOBODY).stdout
        self.assertEqual(re.findall(r"\nNO +(\S+)", said), ["debuginfod"], said)
        self.assertNotIn("$", said)

    def test_root_in_a_container_is_told_what_to_add(self):
        PARANOID.write_text("3")
        self.assertIn("\n  $ docker run --cap-add SYS_ADMIN --cap-add SYSLOG --cap-add SYS_PTRACE ",
                      self.functop("doctor", prefix=IN_CONTAINER).stdout)
        prefix = (IN_CONTAINER[0], IN_CONTAINER[1] + ",+sys_admin,+syslog,+sys_ptrace")
        said = self.functop("doctor", prefix=prefix).stdout
        self.assertEqual(re.findall(r"\nNO +(\S+)", said), ["debuginfod"], said)
