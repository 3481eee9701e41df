"""bootstrap and configure say what is missing. The package tools here only note their arguments."""
import shutil

from harness import places
from harness.case import Case, quick, without_sanitizers


@without_sanitizers
class Bootstrap(Case):
    def setUp(self):
        super().setUp()
        self.tools = self.folder / "bin"
        self.tools.mkdir()
        for name in ("dirname", "env", "grep"):
            (self.tools / name).symlink_to(shutil.which(name))
        self.add_tool("sudo", 'exec "$@"')
        self.add_tool("autoreconf", "echo no further; exit 1")

    def add_tool(self, name, script):
        (self.tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.tools / name).chmod(0o755)

    def bootstrap(self, command):
        return self.run_program(self.copy(places.SOURCE / "bootstrap"), command, status=1,
                                env={"PATH": str(self.tools)}).stderr

    def on_debian_without(self, *packages):
        self.add_tool("apt-get", 'echo "apt-get $*"')
        self.add_tool("dpkg-query", f'case $4 in {"|".join(packages)}) exit 1;; esac\n'
                      "echo installed")

    @quick
    def test_each_command_installs_only_what_it_needs_and_lacks(self):
        self.on_debian_without("libbpf-dev", "tmux", "flake8")
        for command, wanted in (("run", "libbpf-dev"), ("check", "libbpf-dev tmux"),
                                ("lint", "libbpf-dev flake8")):
            said = self.bootstrap(command)
            self.assertIn(f"installing {wanted}\n", said)
            self.assertIn(f"--no-install-recommends {wanted}\n", said)

    def test_with_nothing_missing_it_only_builds_and_shows_a_failure(self):
        self.on_debian_without("tmux")
        self.assertRegex(self.bootstrap("build"), r"\Ano further\n.*this failed: autoreconf")

    def test_another_distribution_gets_a_list(self):
        self.assertRegex(self.bootstrap("build"), r"Install what they call: .* clang .*libbpf-dev")


@without_sanitizers
class Configure(Case):
    def test_one_run_names_every_missing_library(self):
        if (places.SOURCE / "config.status").exists():
            self.skipTest("the source folder holds a build, so no other can be configured")
        said = self.run_program(places.SOURCE / "configure", status=1,
                                env={"PKG_CONFIG_LIBDIR": "/absent", "PKG_CONFIG_PATH": ""}).stderr
        for package in ("libncurses-dev", "libbpf-dev", "libelf-dev", "libunwind-dev"):
            self.assertIn(package, said)
