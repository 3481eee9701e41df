"""Releases of Node to test with, the TypeScript compiler as a real program, and speedscope."""
import collections
import fcntl
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

from . import places
from .pythons import from_conda

SCRIPT = places.TESTS / "workloads/scripted.js"


def node(version):
    """conda-forge's, which has its V8 in a shared library."""
    return from_conda(f"nodejs={version}") / "bin/node"


def libnode(version):
    (library,) = from_conda(f"nodejs={version}").glob("lib/libnode.so.*")
    return library


def typescript():
    return from_conda("typescript=5") / "lib/node_modules/typescript"


def speedscope(version="1.25.0"):
    """Its page, from its makers' npm package. That is downloaded once, without its scripts."""
    folder, programs = places.downloads() / f"speedscope-{version}", node(22).parent
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            subprocess.run([programs / "npm", "pack", "--silent", f"speedscope@{version}"],
                           cwd=folder, check=True, stdout=subprocess.DEVNULL,
                           env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"})
            with tarfile.open(folder / f"speedscope-{version}.tgz") as package:
                package.extractall(folder)
            (folder / "complete").touch()
    return folder / "package/dist/release/index.html"


def compiler_at_work(folder, until="factory/utilities.ts"):
    """The arguments with which tsc checks the part of its own source before that module."""
    library = typescript() / "lib"
    source = Path(folder, "part.js")
    source.write_text((library / "_tsc.js").read_text().partition(f"// src/compiler/{until}")[0])
    return [library / "tsc.js", "--noEmit", "--allowJs", "--checkJs", "--target", "esnext", source]


def hottest_by_node(path):
    """Self samples by function, from a file that `node --cpu-prof` has written."""
    profile = json.loads(Path(path).read_text())
    frames = {each["id"]: each["callFrame"] for each in profile["nodes"]}
    samples = collections.Counter()
    for frame in map(frames.get, profile["samples"]):
        if frame["url"]:
            place = f"{Path(frame['url']).name}:{frame['lineNumber'] + 1}"
            samples[frame["functionName"] or f"(anonymous {place})"] += 1
    return samples


def hottest_by_functop(folded, symbols, as_node_does=False):
    """The same from functop's stacks, without the time of the collector or of writing that file.

    Node goes by the frame pointer alone. So it misses the function that has called a builtin with
    no frame, and gives the time to the next caller. `as_node_does` makes the same mistake.
    """
    names = {row["symbol"] for row in symbols.where(language="javascript")}
    samples = collections.Counter()
    for frames, count in folded.items():
        if any(re.search(r"Heap::CollectGarbage|RunAtExit", frame) for frame in frames):
            continue
        own = [frame for frame in frames if frame.removesuffix("_[i]") in names]
        if as_node_does and own and frames[-2] == own[-1] and frames[-1].startswith("Builtins_"):
            while own.pop().endswith("_[i]"):
                pass
        if own:
            samples[own[-1].removesuffix("_[i]")] += count
    return samples
