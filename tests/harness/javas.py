"""JVMs to test with, the workload Brew.java, and javac as a real program to profile."""
import collections
import json
import shutil
import subprocess
import unittest
import zipfile
from pathlib import Path

from .pythons import from_conda
from .workload import Workload

BREW = Workload("Brew.java")
SYSTEM_JAVA = 17


def java_home(version):
    if version == SYSTEM_JAVA:
        for home in Path("/usr/lib/jvm").glob(f"java-{version}-openjdk-*"):
            if (home / "bin/javac").exists():
                return home
    return (from_conda(f"openjdk={version}") / "bin/javac").resolve().parent.parent


def java(version, program="java"):
    return java_home(version) / "bin" / program


def brew(version, *arguments):
    """The command for Brew.java. Arguments that start with a dash are for the JVM."""
    include = java_home(SYSTEM_JAVA) / "include"
    library = Workload("brew_native.c", "-O2", "-shared", "-fPIC", f"-I{include}",
                       f"-I{include}/linux", name="libbrew.so")
    options = [argument for argument in arguments if argument.startswith("-")]
    if version >= 24:
        options.append("--enable-native-access=ALL-UNNAMED")
    return [java(version), "-Xmx256m", *options, f"-Dbrew.library={library}", "-cp",
            BREW, "shop.Brew", *(case for case in arguments if case not in options)]


def line_of(text):
    """The number of the one line of BREW that holds this."""
    lines = BREW.source.read_text(encoding="utf-8").splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def javac_on_the_jdk(version, folder, module, *options):
    """A command that compiles a module of the JDK's own source, which it unpacks in `folder`.
    The options are for the JVM."""
    archive = java_home(version) / "lib/src.zip"
    if not archive.exists():
        raise unittest.SkipTest(f"{archive} is not installed")
    with zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist()
                 if name.startswith(module + "/") and name.endswith(".java")]
        sources.extractall(folder, names)
    listing = Path(folder, "sources")
    listing.write_text("".join(f"{folder}/{name}\n" for name in names))
    shutil.rmtree(Path(folder, "classes"), ignore_errors=True)
    return [java(version, "javac"), *(f"-J{option}" for option in options), "-nowarn",
            "-proc:none", "-d", Path(folder, "classes"), "--patch-module",
            f"{module}={folder}/{module}", f"@{listing}"]


def _hottest_by_jfr(version, recording):
    text = subprocess.run([java(version, "jfr"), "print", "--json", "--stack-depth", "1",
                           "--events", "jdk.ExecutionSample", recording],
                          check=True, capture_output=True).stdout
    methods = [event["values"]["stackTrace"]["frames"][0]["method"]
               for event in json.loads(text)["recording"]["events"]
               if event["values"]["stackTrace"]]
    return collections.Counter(f"{method['type']['name'].replace('/', '.')}.{method['name']}"
                               for method in methods)


def _hottest_by_functop(functop, recording):
    """JFR samples only threads that are in Java code, so this leaves out stubs and native code."""
    def report(*options):
        return subprocess.run([functop, "report", recording, *options], check=True,
                              capture_output=True, text=True).stdout

    symbols = json.loads(report("--view", "symbols", "--format", "json"))["rows"]
    hottest = collections.Counter()
    for row in symbols:
        if row["language"] == "java":
            hottest[row["symbol"]] += row["self"]
    return hottest


def compare_with_jfr(functop, version, folder, *options, module="java.xml"):
    """Has both watch one run of javac. Returns the samples of each method, by functop and JFR."""
    settings, theirs, ours = (Path(folder, name) for name in ("fine.jfc", "run.jfr", "run.functop"))
    settings.write_text('<configuration version="2.0"><event name="jdk.ExecutionSample">'
                        '<setting name="enabled">true</setting>'
                        '<setting name="period">2 ms</setting></event></configuration>')
    command = javac_on_the_jdk(version, folder, module, *options,
                               f"-XX:StartFlightRecording=settings={settings},filename={theirs}")
    subprocess.run([functop, "record", "--force", "-o", ours, "-F", "999", "--", *command],
                   check=True, capture_output=True)
    return _hottest_by_functop(functop, ours), _hottest_by_jfr(version, theirs)
