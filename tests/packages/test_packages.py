"""Each way to install functop, from the build to the three panes. Each builds it anew."""
import json
import os
import re
import shlex
import shutil
import subprocess

from harness import places, qemu
from harness.case import Case
from harness.waiting import wait_until

from .in_guest import PROBED

JOBS = f"-j{len(os.sched_getaffinity(0))}"
# It installs only what the package says that it needs. Warnings are errors, as in CI.
BUILD_AND_INSTALL = """cd /usr/src && apt-get build-dep -qq --no-install-recommends .
autoreconf -i && ./configure -q && DEB_CFLAGS_APPEND=-Werror make -s deb
dpkg -i functop_*.deb && cd / && rm -r /usr/src
"""
BARE_INIT = """#!/busybox sh
/busybox mkdir /bin /proc /sys /tmp /run
/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
stty rows 40 cols 120
while :; do mkdir /tmp/a; rmdir /tmp/a; done &
TERM=xterm-256color /functop --graph vfs_mkdir --filter '*mkdir' --probe kernel:vfs_rmdir
echo "ended with $?"
"""


class Packages(Case):
    def make(self, folder, command):
        env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        folder.mkdir(exist_ok=True)
        result = subprocess.run(command, shell=True, cwd=folder, env=env, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(result.returncode, 0, result.stdout[-4000:])

    def kernel(self, series=qemu.SERIES[0]):
        try:
            return qemu.Kernel(series)
        except qemu.Unavailable as reason:
            self.skipTest(str(reason))

    def clone_into(self, work):
        self.need_programs("git")
        if not (places.SOURCE / ".git").exists():
            self.skipTest("the source is no git repository")
        self.make(work, f"git clone -q '{places.SOURCE.as_uri()}' clone")

    def assert_passes_in_guest(self, name, kernel, programs, out, root=None):
        PROBED.path
        command = ["python3", "-B", "-m", "harness.worker", "/out/results",
                   f"packages.in_guest.Installed.{name}"]
        with qemu.Guest(kernel, programs, out, command, root) as guest:
            guest.process.wait()
            self.assertTrue((out / "results").exists(), guest.last_words())
        _, outcome, detail, _ = json.loads((out / "results").read_text())
        self.assertEqual(outcome, "passed", detail)

    def test_debian_13_builds_installs_and_runs_the_package(self):
        self.need_programs("mmdebstrap")
        kernel, root, out = self.kernel("6.12"), self.folder / "root", self.folder / "out"
        self.clone_into(self.folder)
        hooks = ("sync-in ../clone /usr/src",
                 f'chroot "$1" sh -ec {shlex.quote(BUILD_AND_INSTALL)}', "copy-out /usr .")
        self.make(root, shlex.join([
            "mmdebstrap", "--variant=apt", "--include=python3", "--format=null",
            *(f"--customize-hook={hook}" for hook in hooks), "trixie", "-",
            f"deb [signed-by={qemu.DEBIAN_KEYS}] {qemu.debian_mirror()} trixie main"]))
        self.assertIn('VERSION_ID="13"', (root / "usr/lib/os-release").read_text())
        out.mkdir()
        self.assert_passes_in_guest("test_a_probe_and_every_other_bpf_program", kernel,
                                    root / "usr/bin", out, root)

    def test_the_tarball_the_package_and_a_clone_run_without_their_source(self):
        self.need_programs("dh", "dpkg-buildpackage")
        work, out = self.folder / "work", self.folder / "out"
        install = f"./configure -q --prefix=/usr && make -s {JOBS} install DESTDIR={out}"
        self.clone_into(work)
        self.make(work / "clone", f"autoreconf -i && {install}/clone && make -s dist && make deb")
        self.make(work, f"tar xf clone/functop-*.tar.gz && cd functop-* && {install}/tarball")
        package, source = next(work.glob("clone/functop_*.deb")), next(work.glob("functop-*"))
        self.run_program("dpkg-deb", "-x", package, out / "package")

        tracked = self.run_program("git", "-C", work / "clone", "ls-files").stdout.splitlines()
        self.assertEqual([name for name in tracked if not (source / name).exists()],
                         [".ci/run", ".gitignore"])
        self.assert_depends_on_its_libraries(package, out / "package/usr/bin/functop")
        for root in out.iterdir():
            for pattern in ("man/man1/functop.1*", "bash-completion/completions/functop",
                            "zsh/*/_functop", "doc/functop/doc/install.md"):
                self.assertTrue(list((root / "usr/share").glob(pattern)), (root, pattern))
            self.assertIn("ExecStart=/usr/bin/functop record",
                          (root / "usr/lib/systemd/system/functop.service").read_text())
        self.run_program("dpkg-deb", "-e", package, work / "control")
        for script in (work / "control").glob("postinst"):
            self.assertNotRegex(script.read_text(), r"was-enabled defaults to true|action=start")

        shutil.rmtree(work)
        self.assert_passes_in_guest("test_three_panes", self.kernel(), out / "package/usr/bin", out)

    def assert_depends_on_its_libraries(self, package, program):
        fields = self.run_program("dpkg-deb", "-f", package, "Version", "Depends").stdout
        self.assertIn(f"Version: {self.run_program(program, '-V').stdout.split()[1]}\n", fields)
        libraries = re.findall(r"NEEDED +(\S+)", self.run_program("objdump", "-p", program).stdout)
        self.assertTrue(libraries)
        named = set(re.split(r"[\s,]", fields))
        for library in libraries:
            owners = self.run_program("dpkg", "-S", f"*/{library}").stdout
            self.assertTrue(set(re.findall(r"(?m)^[^:]+", owners)) & named,
                            f"{library} is not in {fields}")

    def test_the_static_binary_needs_nothing_but_a_kernel(self):
        kernel, build, root = self.kernel(), self.folder / "build", self.folder / "root"
        self.make(build, f"'{places.SOURCE}/configure' -q --enable-static-binary LDFLAGS=-s && "
                         f"make -s {JOBS} functop")
        self.make(root, f"mkdir dev && cp ../build/functop '{shutil.which('busybox')}' .")
        (root / "init").write_text(BARE_INIT)
        self.make(root, "chmod +x init && find . | cpio -o -H newc -R 0:0 >../initrd")
        with open(self.folder / "console", "wb") as console:
            guest = self.start(
                "qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "Nehalem", "-m", 1024,
                "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio", "-kernel",
                kernel.folder / "vmlinuz", "-initrd", self.folder / "initrd",
                "-append", "console=ttyS0 quiet panic=-1 mitigations=off",
                stdin=subprocess.PIPE, stdout=console)

        def said():
            return (self.folder / "console").read_text(errors="replace")

        for keys, shown in (("", "\x1b[?1049h"), ("", "xterm is assumed"), ("1", "[kernel]"),
                            ("2", "shmem_mkdir"), ("3", "do_rmdir"), ("q", "ended with 0")):
            guest.stdin.write(keys)
            guest.stdin.flush()
            wait_until(lambda: shown in said(), lambda: f"{shown!r} in {said()[-3000:]!r}")
