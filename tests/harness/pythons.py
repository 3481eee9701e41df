"""Interpreters to test with, and a web application under load."""
import collections
import fcntl
import json
import os
import shutil
import socket
import subprocess
import unittest
from pathlib import Path

from . import places
from .waiting import wait_until
from .workload import line_in

SYSTEM_PYTHON = "/usr/bin/python3"
SCRIPTED = places.TESTS / "workloads/scripted.py"
SHOP_PARTS = ("find_items", "draw_page", "pack_page")


def from_conda(package):
    """The folder of conda-forge's package, such as python=3.9. It is downloaded once."""
    folder = places.downloads() / "conda" / package.replace("=", "-")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            _install(package, folder)
    return folder


def _install(package, folder):
    problem = "micromamba is not installed"
    if shutil.which("micromamba"):
        shutil.rmtree(folder, ignore_errors=True)
        problem = subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--override-channels",
             "--channel", "conda-forge", package], capture_output=True, text=True)
        problem = problem.returncode and (problem.stderr or "micromamba has failed")
    if problem:
        obstacle = AssertionError if os.environ.get("CI") else unittest.SkipTest
        raise obstacle(f"{package} comes from conda-forge, and {problem}")
    (folder / "complete").touch()


def python(version):
    """As "3.9", or "3.14t" for a free-threaded build."""
    package = "python-freethreading" if version.endswith("t") else "python"
    return from_conda(f"{package}={version.rstrip('t')}") / "bin/python3"


def line_of(text):
    return line_in(SCRIPTED, text)


class Shop:
    """The workload shop.py under gunicorn. `command` starts it in `folder`."""

    def __init__(self, folder, workers):
        if subprocess.run([SYSTEM_PYTHON, "-c", "import django, gunicorn"],
                          capture_output=True).returncode:
            raise unittest.SkipTest("gunicorn or Django is not installed")
        self.socket = Path(folder, "shop.socket")
        self.command = [SYSTEM_PYTHON, "-B", "-m", "gunicorn", "--preload", "--workers", workers,
                        "--bind", f"unix:{self.socket}", "--log-level", "warning",
                        "--pythonpath", places.TESTS / "workloads", "shop"]

    def wait_until_open(self):
        wait_until(self.socket.exists, "gunicorn to listen")
        self.ask(10)

    def ask(self, requests):
        """The CPU time that each of SHOP_PARTS has taken for them."""
        spent = collections.Counter()
        for _ in range(requests):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(os.fspath(self.socket))
                connection.sendall(b"GET / HTTP/1.0\r\nHost: shop\r\n\r\n")
                with connection.makefile("rb") as answer:
                    spent.update(json.loads(answer.read().partition(b"\r\n\r\n")[2]))
        return spent
