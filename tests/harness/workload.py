"""Programs in tests/workloads, whose true profile is known, compiled when a test first asks."""
import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from . import places

COMPILERS = {".c": ["gcc"], ".cc": ["g++"], ".rs": ["rustc"], ".go": ["go", "build"],
             ".java": ["javac", "--release", "8", "-encoding", "UTF-8"]}
_declared = []


def compile_for_arm64():
    COMPILERS[".c"] = ["aarch64-linux-gnu-gcc"]
    os.environ["GOARCH"] = "arm64"


class Workload:
    """Pass one wherever a path is wanted. A guest cannot compile, so its tests declare theirs
    at the top of the module, and the host builds those before it boots."""

    def __init__(self, source, *flags, name=None):
        self.source = places.TESTS / "workloads" / source
        self.flags = flags
        self.name = name or self.source.stem
        _declared.append((sys._getframe(1).f_globals["__name__"], self))

    @functools.cached_property
    def path(self):
        headers = sorted(self.source.parent.glob("*.h"))
        recipe = repr([self.name, self.flags, *map(Path.read_bytes, [self.source, *headers])])
        built = places.workload_cache() / hashlib.sha256(recipe.encode()).hexdigest()[:16]
        if places.guest_series():
            # A file on 9p takes no uprobe.
            if not Path("/tmp", built.name).exists():
                shutil.copytree(built, Path("/tmp", built.name))
            return Path("/tmp", built.name, self.name)
        if not built.exists():
            with open(f"{built}.lock", "w") as lock:
                # Another worker may be at it.
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not built.exists():
                    self._compile(built)
        return built / self.name

    def _compile(self, built):
        compiler = COMPILERS[self.source.suffix]
        if not shutil.which(compiler[0]):
            raise unittest.SkipTest(f"{compiler[0]} is not installed")
        scratch = Path(tempfile.mkdtemp(dir=built.parent))
        scratch.chmod(0o755)
        # Go wants its flags first, and a C linker wants libraries last.
        inputs = [*self.flags, self.source] if compiler[0] == "go" else [self.source, *self.flags]
        # Java's is a folder of classes.
        output = "-d" if compiler[0] == "javac" else "-o"
        result = subprocess.run([*compiler, output, scratch / self.name, *inputs], text=True,
                                env={**os.environ, "GOCACHE": str(built.parent / "go")},
                                capture_output=True, cwd=self.source.parent)
        assert result.returncode == 0, f"{self.source.name} does not compile:\n{result.stderr}"
        scratch.rename(built)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__


def build_declared(module_prefix):
    for module, declared in list(_declared):
        if module.startswith(module_prefix):
            with contextlib.suppress(unittest.SkipTest):
                declared.path


def line_in(source, text):
    """The number of the one line of a workload's source that holds this."""
    lines = source.read_text(encoding="utf-8").splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number
