"""Boots Debian's stock kernels under software emulation, for tests that change a kernel's state."""
import fcntl
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import places

SERIES = ("6.1", "5.10", "6.12", "7")
# Where each is, if this machine's own release of Debian does not have it.
SUITES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "7": "trixie-backports"}
DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The second has pages of 16 kB.
ARM64_SERIES = ("6.1-arm64", "6.12-arm64-16k", "5.10-arm64")
PATIENCE_SECONDS = 3000
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p")
# Copied to /modules in the guest, for tests to load.
TEST_MODULES = ("btrfs", "dummy", "fuse", "ipip", "loop", "overlay")
# Without hardening and self-tests, which emulation makes slow.
KERNEL_OPTIONS = ("quiet oops=panic panic=-1 mitigations=off norandmaps init_on_alloc=0 "
                  "hardened_usercopy=off randomize_kstack_offset=off cryptomgr.notests "
                  "audit=0 nowatchdog")
SEARCH_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"


class Unavailable(Exception):
    pass


def _run(*command, **options):
    result = subprocess.run(command, capture_output=True, env={**os.environ, "PATH": SEARCH_PATH},
                            **options)
    if result.returncode:
        raise Unavailable(f"{command[0]} failed: {result.stderr.decode(errors='replace')}")
    return result.stdout


class X86:
    architecture, emulator = "amd64", "qemu-system-x86_64"
    # glibc would use the string instructions of SSE4.2, which are slow to emulate.
    arguments = ("-cpu", "Nehalem,-sse4.2")
    # A busy host upsets the checks of clocks, and ACPI takes a second to route the interrupts.
    kernel_options = "console=ttyS0 tsc=reliable no_timer_check acpi=noirq"
    apt_prefix = ()
    root = Path("/")

    @property
    def busybox(self):
        return shutil.which("busybox")


class Arm64:
    architecture, emulator = "arm64", "qemu-system-aarch64"
    # The architecture's own algorithm for signing pointers is slow to emulate.
    arguments = ("-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off")
    kernel_options = "console=ttyAMA0"
    apt_prefix = (places.SOURCE / "packaging/arm64-root",)

    def __init__(self):
        self.root = Path(_run(*self.apt_prefix).decode().strip())
        self.busybox = self.root / "bin/busybox"


def debian_mirror():
    mirrors = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise Unavailable("apt knows no mirror of Debian")
    return mirrors[0].decode()


def _apt_of_suite(suite, architecture, folder):
    """A prefix for apt's commands, which then know only that suite, and keep their state there."""
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources").write_text(f"deb [signed-by={DEBIAN_KEYS}] {debian_mirror()} {suite} main")
    (folder / "conf").write_text(
        f'Dir {{ State "{folder}"; State::Status "/dev/null"; Cache "{folder}"; }};\n'
        f'Dir::Etc {{ SourceList "{folder}/sources"; SourceParts "-"; }};\n'
        f'APT {{ Architecture "{architecture}"; Architectures "{architecture}"; }};\n'
        'Acquire::Languages "none";\n')
    prefix = ("env", f"APT_CONFIG={folder}/conf")
    _run(*prefix, "apt-get", "update", "-qq", "--error-on=any")
    return prefix


def _newest_package(apt_prefix, series):
    version, _, flavour = series.partition("-")
    listed = _run(*apt_prefix, "apt-cache", "pkgnames", f"linux-image-{version}.")
    stock = re.findall(rf"^linux-image-[\d.]+[-+]\w+-{flavour or 'amd64'}$", listed.decode(),
                       re.MULTILINE)
    return max(stock, key=lambda name: [int(number) for number in re.findall(r"\d+", name)],
               default=None)


def _download(machine, series, folder):
    apt_prefix, suite = machine.apt_prefix, SUITES.get(series.partition("-")[0])
    image = _newest_package(apt_prefix, series)
    if not image and suite:
        apt_prefix = _apt_of_suite(suite, machine.architecture, folder / "apt")
        image = _newest_package(apt_prefix, series)
    if not image:
        raise Unavailable(f"apt knows no Debian {series} kernel")
    # From Linux 7 that package only names the ones that hold the files.
    parts = re.findall(r"Depends: (linux-(?:base|binary|modules)-\S+)",
                       _run(*apt_prefix, "apt-cache", "depends", image).decode())
    _run(*apt_prefix, "apt-get", "download", "-qq", image, *parts, cwd=folder)
    return folder.glob("*.deb")


class Kernel:
    """A kernel package, unpacked into the user's cache and never installed."""

    def __init__(self, series):
        self.machine = Arm64() if series in ARM64_SERIES else X86()
        for program in (self.machine.emulator, "busybox", "cpio", "modprobe", "xz", "apt-get"):
            if not shutil.which(program, path=SEARCH_PATH):
                raise Unavailable(f"a guest needs {program}")
        cache = places.downloads()
        cache.mkdir(parents=True, exist_ok=True)
        self.series = series
        self.folder = cache / "-".join(("linux", series, *TEST_MODULES))
        with open(cache / f"{series}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.folder.exists():
                with tempfile.TemporaryDirectory(dir=cache) as scratch:
                    self._unpack(Path(scratch)).rename(self.folder)

    def _unpack(self, scratch):
        root, kept = scratch / "root", scratch / "kept"
        for package in _download(self.machine, self.series, scratch):
            _run("dpkg-deb", "-x", package, root)
        if not (root / "lib").exists():
            (root / "lib").symlink_to("usr/lib")
        release = next((root / "lib/modules").iterdir()).name
        _run("depmod", "-b", root, release)
        (kept / "boot-modules").mkdir(parents=True)
        (kept / "modules").mkdir()

        def module_files(*names):
            steps = _run("modprobe", "-d", root, "-S", release, "-a", "--show-depends", *names)
            return dict.fromkeys(re.findall(r"^insmod (\S+)", steps.decode(), re.MULTILINE))

        for order, path in enumerate(module_files(*BOOT_MODULES)):
            (kept / f"boot-modules/{order:02}.ko").write_bytes(_run("xz", "-dcf", path))
        for path in module_files(*TEST_MODULES):
            name = Path(path).name.removesuffix(".xz")
            (kept / "modules" / name).write_bytes(_run("xz", "-dcf", path))
        shutil.copy(next(path for path in root.rglob("vmlinuz*") if not path.is_symlink()),
                    kept / "vmlinuz")
        return kept


def _own_libraries(program):
    """Without the C library, which every workload has too: a copy of it would take uprobes."""
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    paths = (Path(path).resolve() for path in re.findall(r"=> (/\S+)", listed))
    own = [path for path in paths if path.is_relative_to("/usr") and path.name != "libc.so.6"]
    loaded_later = {path.resolve() for library in own
                    for path in library.parent.glob("libcapstone.so.*")}
    return [*own, *loaded_later]


class Guest:
    """Runs a command as root. It reads /usr, tests/ and the workloads, and writes only `out`."""

    def __init__(self, kernel, build, out, command, root=None, counts_instructions=False):
        self.out = out
        shares = {"usr": (root or kernel.machine.root) / "usr", "tests": places.TESTS,
                  "workloads": places.workload_cache()}
        initrd = self._initrd(kernel, build, command, shares["usr"] == Path("/usr"))
        arguments = [
            "setpriv", "--pdeathsig", "TERM",
            "timeout", "--foreground", str(PATIENCE_SECONDS), kernel.machine.emulator,
            # With a thread for each CPU, QEMU 7.2 hangs while ftrace patches the guest's code.
            "-accel", "tcg,thread=single", *kernel.machine.arguments, "-smp", "2", "-m", "1536",
            "-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{out}/console",
            "-kernel", kernel.folder / "vmlinuz", "-initrd", initrd,
            "-append", f"{kernel.machine.kernel_options} {KERNEL_OPTIONS}",
            "-virtfs", f"local,path={out},mount_tag=out,security_model=none",
        ]
        if counts_instructions:
            # Its clock moves a nanosecond for each instruction. Two CPUs would share that clock.
            arguments += ["-icount", "shift=0", "-smp", "1"]
        for tag, path in shares.items():
            arguments += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag={tag},"
                          "security_model=none,readonly=on,multidevs=remap"]
        # The kernel may share the CPUs by session, and each program of a host test has one.
        self.process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, start_new_session=True)

    def _initrd(self, kernel, build, command, has_our_usr):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            shutil.copytree(kernel.folder / "boot-modules", root / "boot-modules")
            shutil.copy(places.TESTS / "harness/guest-init", root / "init")
            shutil.copy(kernel.machine.busybox, root)
            # What the guest finds at the top of its file system.
            files = root / "files"
            shutil.copytree(kernel.folder / "modules", files / "modules")
            (files / "etc").mkdir()
            (files / "copies").mkdir()
            if has_our_usr:
                shutil.copytree("/etc/alternatives", files / "etc/alternatives", symlinks=True)
                shutil.copy("/etc/ld.so.cache", files / "etc")
                for library in _own_libraries(build / "functop"):
                    copy = files / f"copies{library}"
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(library, copy)
            for program in (build / "functop", *build.glob("clang-*/functop")):
                (files / "build" / program.parent.relative_to(build)).mkdir(exist_ok=True)
                shutil.copy(program, files / "build" / program.relative_to(build))
            (files / "command").write_text(
                "export HOME=/tmp LANG=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin\n"
                f"export FUNCTOP_GUEST={kernel.series} FUNCTOP_BUILD=/build\n"
                f"export FUNCTOP_WORKLOADS=/workloads\ncd /tests && {shlex.join(command)}\n")
            names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
            initrd = self.out / "initrd"
            initrd.write_bytes(_run("cpio", "-o", "-H", "newc", "-R", "0:0", cwd=root,
                                    input=names.encode()))
        return initrd

    def last_words(self):
        logs = (self.out / "log", self.out / "console")
        return "\n".join(log.read_text(errors="replace")[-4000:] for log in logs if log.exists())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
