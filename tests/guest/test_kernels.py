"""Each kernel takes every BPF program, whichever compiler built it; or functop says why not."""
import os
import re
from pathlib import Path

from harness import places
from harness.case import AS_NOBODY, on_every_kernel, on_kernels, spoils_the_guest

from .emulated import GuestCase, with_live_lists
from .probing import PROBED, ProbeCase, calls_by_caller
from .tracing import in_own_mounts

BPF_FEATURES = ("sampling by CPU", "Python functions", "probes", "kprobes", "user graph",
                "allocations", "counted events", "waits", "slow calls")


class DoctorCase(GuestCase):
    def refusals(self, **options):
        said = self.functop("doctor", **options).stdout
        for feature in BPF_FEATURES:
            self.assertRegex(said, rf"(?m)^(ok|NO) +{feature} ")
        return dict(re.findall(r"(?m)^NO +(?!debuginfod)(\S.*?)  +(.*)", said))


class OldestAndNewestClang(ProbeCase, DoctorCase):
    def binaries(self):
        binaries = list(places.build().glob("clang-*/functop"))
        if not binaries and not os.environ.get("CI"):
            self.skipTest("./bootstrap check builds functop with other compilers")
        self.assertTrue(binaries)
        return binaries

    @on_every_kernel
    def test_every_program_loads(self):
        for self.binary in self.binaries():
            self.assertEqual(self.refusals(), {}, self.binary)
        # A warning is how an old kernel answers a map that it takes to be unsafe.
        self.assertFalse(int(Path("/proc/sys/kernel/tainted").read_text()) & 1 << 9)

    @on_kernels("5.10", "6.12")
    def test_their_programs_count_by_stack(self):
        for self.binary in self.binaries():
            rows = self.probe(["z"], PROBED, "callers").rows
            self.assertEqual(calls_by_caller(rows), {"x": 300, "y": 700}, self.binary)
            self.assert_whole(rows)


@on_kernels("5.10")
class LockedMemory(DoctorCase):
    def test_a_low_limit_is_named_and_the_capability_lifts_it(self):
        if places.guest_series() != "5.10":
            self.skipTest("this kernel does not count maps as locked memory")
        self.binary = self.copy(self.binary)
        prefix = ("prlimit", "--memlock=65536", *AS_NOBODY)
        self.run_program("setcap", "cap_sys_admin=ep", self.binary)
        self.assertIn("ulimit -l unlimited", self.refusals(prefix=prefix)["probes"])
        said = self.functop("doctor", prefix=prefix).stdout
        self.run_program("sh", "-c", re.findall(r"\$ sudo (.*)", said)[-1])
        self.assertEqual(self.refusals(prefix=prefix), {})


@on_kernels("6.12")
@spoils_the_guest
@with_live_lists
class Lockdown(DoctorCase):
    def test_it_is_named_as_the_cause_and_sampling_goes_on(self):
        securityfs = in_own_mounts("mount -t securityfs none /sys/kernel/security")
        self.run_program(*securityfs, "sh", "-c",
                         "echo confidentiality >/sys/kernel/security/lockdown", status=None)
        refusals = self.refusals(prefix=securityfs)
        self.assertEqual({name for name, why in refusals.items() if "=confidentiality" in why},
                         {*BPF_FEATURES, "graph", "functions"}, refusals)
        for options in (("--probe", "z"), ("--off-cpu",), ("--graph", "vfs_mkdir")):
            said = self.functop("-b", "-F", 0, *options, "--", PROBED, "callers", prefix=securityfs,
                                status=1).stderr
            self.assertRegex(said, r"\Afunctop: .*lockdown=confidentiality.*\n\Z")
        self.assertRegex(self.functop("-b", "-F", 99, "--", PROBED, "folders", 500,
                                      prefix=securityfs).stdout, r"% .*\[kernel\] +[a-z_]")
