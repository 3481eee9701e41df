"""Which tests run, on which build or kernel, and in what order."""
import collections
import importlib
import unittest

from . import jobs, places, qemu
from .case import is_marked, on_kernels, quick, spoils_the_guest, without_sanitizers
from .unit import UnitTest, unit_tests

# A host test waits for most of its time, so three share a CPU. A guest has one to itself.
SLOTS_PER_CPU = 3
# Fewer are not worth another boot.
LEAST_TESTS_PER_GUEST = 10

Job = collections.namedtuple("Job", "label slots results")


def classes_of(folder):
    for path in sorted((places.TESTS / folder).glob("test_*.py")):
        module = importlib.import_module(f"{folder}.{path.stem}")
        yield from unittest.defaultTestLoader.loadTestsFromModule(module)


class Plan:
    def __init__(self, arguments, passed):
        self.arguments, self.passed, self.passed_before = arguments, passed, 0
        self.preparations = []

    def names(self, tests, label):
        """Those that are asked for, and have yet to pass."""
        asked = [test.id() for test in tests
                 if any(part in test.id() for part in self.arguments.names or [""])
                 and (not self.arguments.quick or is_marked(test, quick))]
        names = [name for name in asked if name + label not in self.passed]
        self.passed_before += len(asked) - len(names)
        return names * self.arguments.repeat

    def on_host(self, classes):
        """Each test runs sanitized if it can. Unit tests also run on the build that users get."""
        build, sanitized = self.arguments.build, self.arguments.sanitized
        for tests in classes:
            plain = [test for test in tests if not sanitized
                     or is_marked(test, without_sanitizers) or isinstance(test, UnitTest)]
            checked = [test for test in tests
                       if sanitized and not is_marked(test, without_sanitizers)]
            if names := self.names(plain, ""):
                yield Job("", 1, jobs.host_tests(build, names))
            if names := self.names(checked, label := " [sanitized]"):
                yield Job(label, 1, jobs.host_tests(sanitized, names, sanitized=True))

    def in_guests(self, tests, series, only_one=False):
        """Up to a guest for each CPU, with one queue of tests among them."""
        arguments, label = self.arguments, f" [{series}]"
        if not (names := self.names(tests, label)):
            return []
        last = {test.id() for test in tests if is_marked(test, spoils_the_guest)}
        names.sort(key=last.__contains__)
        self.preparations.append(Job(label, 1, jobs.prepare_guest(names, series)))
        most = 1 if only_one else arguments.jobs // SLOTS_PER_CPU
        count = max(1, min(most, len(names) // LEAST_TESTS_PER_GUEST))
        build, queue = arguments.arm64 or arguments.build, collections.deque(names)
        return [Job(label, SLOTS_PER_CPU, jobs.guest_tests(build, queue, series, arguments.build))
                for _ in range(count)]

    def jobs(self):
        arguments = self.arguments
        if arguments.packages:
            return list(self.on_host(classes_of("packages")))
        if arguments.arm64:
            tests = [test for tests in classes_of("arm64") for test in tests]
            return [job for series in arguments.kernel or qemu.ARM64_SERIES
                    for job in self.in_guests(tests, series)]

        host = list(self.on_host([unit_tests(), *classes_of("screen"), *classes_of("live")]))
        tests, guests = [test for tests in classes_of("guest") for test in tests], []
        for series in arguments.kernel or qemu.SERIES[:1 if arguments.quick else None]:
            takes_most = arguments.kernel or series == qemu.SERIES[0]
            chosen = [test for test in tests if arguments.kernel
                      or series in (is_marked(test, on_kernels) or qemu.SERIES[:1])]
            # A further kernel boots once, and early. The first one's other guests even out the end.
            guests[1:1] = self.in_guests(chosen, series, arguments.quick or not takes_most)
        if arguments.quick:
            # Its one guest takes as long as all the rest.
            return host[:1] + guests + host[1:]
        # The kernels arrive while the host's tests run.
        return host[:1] + self.preparations + host[1:] + guests
