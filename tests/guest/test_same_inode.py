"""Files that share an inode number and are different, and files that differ in it and are one."""
import contextlib
import os
import re
import shutil
from pathlib import Path

from guest.emulated import GuestCase, loaded_modules
from guest.probing import calls_by_caller
from harness.case import AS_NOBODY
from harness.sampled import count_through, describe
from harness.waiting import wait_until
from harness.workload import Workload

ALPHA, OMEGA = (Workload("namesake.c", "-O2", "-static", f"-DNAME={name}", name=name)
                for name in ("alpha", "omega"))
CALLER = Workload("namesake.c", "-O2", "-DNAME=in_program", name="caller")
LIBRARY = Workload("twin.c", "-O2", "-shared", "-fPIC", "-DNAME=in_library", name="library.so")
CALLS = 100


class SameInode(GuestCase):
    def load_modules(self, *names):
        """With what they depend on. A kernel may have some built in."""
        for name in names:
            path = Path(f"/modules/{name}.ko")
            if path.exists() and name.replace("-", "_") not in loaded_modules():
                needed = re.search(rb"depends=([^\0]*)", path.read_bytes())[1]
                self.load_modules(*needed.decode().split(","))
                self.run_program("/busybox", "insmod", path)
                self.addCleanup(self.run_program, "/busybox", "rmmod", name, status=None)

    def mount(self, name, *arguments):
        (self.folder / name).mkdir()
        self.run_program("mount", *arguments, name)
        self.addCleanup(self.run_program, "umount", name)
        return self.folder / name

    def mount_btrfs(self):
        self.need_programs("mkfs.btrfs")
        self.load_modules("loop", "crc32c_generic", "btrfs", "overlay")
        with open(self.folder / "disk", "w") as disk:
            disk.truncate(32 << 20)
        self.run_program("mkfs.btrfs", "--quiet", "--mixed", "disk")
        return self.mount("btrfs", "-t", "btrfs", "-o", "loop", "disk")

    def mount_overlay(self, name, layer):
        for part in ("upper", "work"):
            (self.folder / f"{name}-{part}").mkdir()
        return self.mount(name, "-t", "overlay", "none", "-o",
                          f"lowerdir={layer},upperdir={name}-upper,workdir={name}-work,xino=on")

    def subvolume(self, path, file, name="app"):
        self.run_program("btrfs", "subvolume", "create", path)
        return Path(shutil.copy(file, path / name))

    def assert_each_has_its_name(self, recording):
        """Each process has named its thread after the function that it spins in."""
        folded = self.folded(recording, "--view", "stacks")
        for name, other in (("alpha", "omega"), ("omega", "alpha")):
            stacks = {frames: count for frames, count in folded.items() if frames[0] == name}
            self.assertGreater(count_through(stacks, "main", name), 0, describe(folded))
            self.assertEqual(count_through(stacks, "main", other), 0, describe(folded))

    def test_btrfs(self):
        """One test, since the module takes long to load."""
        top = self.mount_btrfs()
        for check in (self.check_subvolumes, self.check_snapshots, self.check_library_of_a_user):
            with self.subTest(check.__name__):
                (top / check.__name__).mkdir()
                check(top / check.__name__)

    def check_subvolumes(self, top):
        first = self.subvolume(top / "a", ALPHA, "first")
        second = self.subvolume(top / "b", OMEGA, "second")
        self.assertEqual(first.stat().st_ino, second.stat().st_ino)
        # As layers of an overlay, they have the same device in stat() too.
        merged = self.mount("merged", "-t", "overlay", "none", "-o", f"lowerdir={top}/a:{top}/b")
        programs = (first, second, merged / "first", merged / "second")
        self.assert_each_has_its_name(self.record(
            "-F", 199, "--", "sh", "-c", "; ".join(f"{path} 50" for path in programs)))

    def check_snapshots(self, top):
        self.subvolume(top / "a", ALPHA)
        for name in "bc":
            self.run_program("btrfs", "subvolume", "snapshot", top / "a", top / name)
        shutil.copy(OMEGA, top / "b/app")
        self.assertEqual(len({(top / name / "app").stat().st_ino for name in "abc"}), 1)

        shell = self.start_gated("sh", "-c", "echo ready; read _; for root in a b; do "
                                 f"chroot {top}/$root /app 50; done")
        self.reach_gate(shell)
        with self.recording("-p", shell.pid, "-F", 199) as recorder:
            self.open_gate(shell)
            for name in "ab":
                self.reach_gate(shell)
                self.wait_until_open(recorder, top / name / "app")
                self.open_gate(shell)
            shell.wait()
        self.assert_each_has_its_name(recorder.path)

        # An unchanged copy is another inode to the kernel, and takes a probe of its own.
        processes = [self.at_gate(top / name / "app", 0) for name in "abc"]
        with self.recording("-p", ",".join(str(process.pid) for process in processes), "-F", 0,
                            "--budget", 0, "--probe", "tick") as recorder:
            for process in processes:
                self.finish(process)
        self.assertEqual(calls_by_caller(self.report(recorder.path, "probes").rows),
                         {"alpha": 2 * CALLS, "omega": CALLS})

    def wait_until_open(self, recorder, path):
        def is_open():
            links = Path(f"/proc/{recorder.pid}/fd").iterdir()
            with contextlib.suppress(FileNotFoundError):
                return any(os.path.samefile(link, path) for link in links)

        wait_until(is_open, f"functop to open {path}")

    def check_library_of_a_user(self, top):
        """Who cannot use map_files tries the link to the program."""
        program = self.subvolume(top / "a", CALLER)
        library = self.subvolume(top / "b", LIBRARY, "library.so")
        self.assertEqual(program.stat().st_ino, library.stat().st_ino)
        paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
        self.addCleanup(paranoid.write_text, paranoid.read_text())
        paranoid.write_text("2")
        process = self.at_gate(*AS_NOBODY, program, 100, library)
        stacks = self.stacks(self.record_rest(process, "-F", 199, prefix=AS_NOBODY))
        self.assert_mostly_through(stacks, "call_back", "in_library", "in_program", percent=50)

    def test_containers_that_share_a_layer(self):
        self.load_modules("overlay")
        layer = self.mount("layer", "-t", "tmpfs", "none")
        shutil.copy(ALPHA, layer / "app")
        roots = [self.mount_overlay(name, layer) for name in ("one", "two", "changed")]
        shutil.copy(OMEGA, roots[2] / "app")
        first, second = (self.at_gate(root / "app", 50) for root in roots[:2])
        # This one is seen in a record of the kernel's, whose numbers are not those of stat().
        shell = self.at_gate("sh", "-c", "echo ready; read _; exec changed/app 50")
        with self.recording("-p", f"{first.pid},{second.pid},{shell.pid}", "-F", 199,
                            "--budget", 0, "--probe", "tick") as recorder:
            self.open_gate(shell)
            self.reach_gate(shell)
            self.wait_until_open(recorder, roots[2] / "app")
            for process in (first, second, shell):
                self.finish(process)
        self.assert_each_has_its_name(recorder.path)
        self.assertEqual(calls_by_caller(self.report(recorder.path, "probes").rows),
                         {"alpha": 2 * CALLS})
