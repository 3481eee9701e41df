"""Which tests have passed, so that an interrupted run can go on."""
import hashlib

from . import places

# What a test's result can depend on. In a build, that is its programs and what is made for users.
SOURCE_FILES = ("README.md", "bootstrap", "configure", "doc/*", "tests/**/*")
BUILT_FILES = ("functop", "doc/*", "packaging/*", "tests/*", "tests/unit/unit")


def _fingerprint(builds):
    digest = hashlib.sha256()
    for top, patterns in (places.SOURCE, SOURCE_FILES), *((each, BUILT_FILES) for each in builds):
        for path in sorted(path for pattern in patterns for path in top.glob(pattern)):
            if path.is_file() and places.workload_cache() not in path.parents:
                digest.update(bytes(path.relative_to(top)) + path.read_bytes())
    return digest.hexdigest()


class Journal:
    """A file of the fingerprint, and then a line for each test."""

    def __init__(self, builds, resume):
        self.path = places.workload_cache() / "passed"
        self.passed = set()
        fingerprint = _fingerprint(builds)
        lines = self.path.read_text().splitlines() if resume and self.path.exists() else []
        if lines[:1] == [fingerprint]:
            self.passed = set(lines[1:])
            return
        if lines:
            print("functop or its tests have changed since the last run, so every test runs.")
        self.path.write_text(f"{fingerprint}\n")

    def add(self, name):
        with self.path.open("a") as file:
            print(name, file=file)
