"""What sampling costs, beside perf. Where they can, both watch one process at the same time."""
import contextlib
import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import time
from pathlib import Path

from harness.case import AS_NOBODY
from harness.waiting import wait_until
from harness.workload import Workload

from .figures import Figure, columns
from .programs import (Screen, cost_of, cpu_seconds, cpu_seconds_of, functop, functop_report,
                       peak_megabytes, require, running)
from .spells import costs_off_and_on

LAYERS = Workload("layers.c", "-O2")
RELAY = Workload("relay.c", "-O2", "-pthread")
SOCKET = "redis.socket"
RATE = 999
FLAME_KEY = "4"
# The first keeps the server on its CPU. Under the second it sleeps and wakes all the time.
PIPELINED = ("-P", 16, "-r", 100000, "-n", 50000, "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd")
ONE_BY_ONE = ("-r", 1000, "-n", 10**9, "-t", "get")
REPORT_SAMPLES_A_SECOND = 500000 / 30


@contextlib.contextmanager
def redis(is_loaded=True, is_pinned=False, load=PIPELINED):
    require("redis-server", "redis-benchmark", "perf")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(running(
            "redis-server", "--port", 0, "--unixsocket", SOCKET, "--save", "",
            stop_signal=signal.SIGKILL))
        wait_until(Path(SOCKET).exists, "redis-server to listen")
        stack.callback(os.unlink, SOCKET)
        if is_loaded:
            client = stack.enter_context(running("redis-benchmark", "-s", SOCKET, "-l", "-q", *load,
                                                 stop_signal=signal.SIGKILL))
            # Left alone, the two share a CPU at times, which changes the cost by a third.
            for process, choose in ((server, min), (client, max)) if is_pinned else ():
                os.sched_setaffinity(process.pid, {choose(os.sched_getaffinity(0))})
            wait_until(lambda: requests_served() > 400000, "the load to go round once")
        yield server.pid


def requests_served():
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(b"INFO stats\r\n")
        return int(re.search(rb"total_commands_processed:(\d+)", connection.recv(1 << 16))[1])


def function_names(*files):
    """Those that cannot be taken for a word in a heading."""
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", *files])
    return set(re.findall(rb" [Tt] ((?=\w*[a-z][A-Z_])\w{8,})\b", listing))


def perf(subcommand, pid, rate=RATE, stack="dwarf"):
    return ["perf", subcommand, "-p", pid, "-F", rate, "--call-graph", stack, "--no-bpf-event"]


def perf_record(*arguments):
    return running(*perf("record", *arguments), "--no-buildid-cache", "-m", "8M", "-o", "perf.data",
                   stderr=subprocess.DEVNULL)


def perf_timer(pid):
    """With no stacks, so it costs what any sampler must."""
    return running("perf", "record", "-p", pid, "-F", RATE, "--no-bpf-event", "--no-buildid-cache",
                   "-o", "perf.data", stderr=subprocess.DEVNULL)


def functop_record(pid, rate=RATE, *settings):
    return running(*functop("record", "-p", pid, "-F", rate, "--force", "-o", "own.functop"),
                   *settings, stderr=subprocess.DEVNULL)


def top(options):
    def measure(screen):
        first = wait_until(lambda: screen.time_to_first(names), "a named symbol")
        return (cpu_seconds(screen.pid), peak_megabytes(screen.pid), 1000 * first,
                screen.bytes_since(0) / options.seconds)

    def run():
        with Screen(*functop("-p", pid, "-F", RATE)) as ours:
            # So that neither start is slowed by the other.
            time.sleep(1)
            with Screen(*perf("top", pid)) as theirs:
                time.sleep(options.seconds - 1)
                figures = measure(ours)
                ours.answer_time("Z")
                frozen = time.monotonic() + 0.2
                time.sleep(1)
                figures += measure(theirs)
            time.sleep(2)
            return *figures, ours.bytes_since(frozen) / (time.monotonic() - frozen)

    with redis() as pid:
        names = function_names(shutil.which("redis-server"))
        cpu, memory, first, output, *peer, frozen = columns(run() for _ in range(options.runs))
    yield Figure(f"own CPU in {options.seconds:g} s, s", cpu, peer[0], 0.12)
    yield Figure("peak RSS, MB", memory, peer[1], 0.25)
    yield Figure("time to the first named symbol, ms", first, peer[2], 0.15)
    yield Figure("terminal output, B/s", output, limit=4000)
    yield Figure("terminal output while frozen, B/s", frozen, limit=10)


def flame(options):
    def run():
        with Screen(*functop("-p", pid, "-F", RATE)) as ours:
            wait_until(lambda: ours.time_to_first({b"functop"}), "the first frame")
            ours.type(FLAME_KEY)
            time.sleep(1)
            with Screen(*perf("top", pid)) as theirs:
                time.sleep(options.seconds - 1)
                own = cpu_seconds(ours.pid)
                time.sleep(1)
                return own, cpu_seconds(theirs.pid)

    with redis() as pid:
        yield Figure(f"own CPU in {options.seconds:g} s, s",
                     *columns(run() for _ in range(options.runs)), 0.25)


def recording(options):
    def run():
        with functop_record(pid), perf_record(pid):
            time.sleep(options.seconds)
        return [os.path.getsize(path) / 1024 for path in ("own.functop", "perf.data")]

    with redis() as pid:
        yield Figure("size, kB", *columns(run() for _ in range(options.runs)), 0.005)


def report(options):
    """perf copies 2 kB of each stack here. With its usual 8 kB, the file would take 4 GB."""
    wanted, rate = options.seconds * REPORT_SAMPLES_A_SECOND, 20000
    with redis() as pid, functop_record(pid, rate), perf_record(pid, rate, "dwarf,2048"):
        end = cpu_seconds(pid) + wanted / rate
        while cpu_seconds(pid) < end:
            time.sleep(0.1)
    counts = subprocess.check_output(["perf", "report", "--stats"], stderr=subprocess.DEVNULL)
    yield Figure("samples", [functop_report("own.functop")["meta"]["samples"]],
                 [int(re.search(rb"SAMPLE events:\s*(\d+)", counts)[1])])
    yield Figure("CPU for a report with stacks, s", *columns(
        (cpu_seconds_of(*functop("report", "own.functop", "--view", "stacks")),
         cpu_seconds_of("perf", "report", "--stdio", "--no-inline"))
        for _ in range(options.runs)), 0.1)


def perf_data(options):
    """Both read one file of perf's, with its usual 8 kB of each stack."""
    require("time")
    with redis() as pid, perf_record(pid, 2 * RATE):
        time.sleep(options.seconds)
    yield Figure("samples", [functop_report("perf.data")["meta"]["samples"]])
    costs = list(columns((*cost_of(*functop("report", "perf.data", "--view", "stacks")),
                          *cost_of("perf", "report", "--stdio", "--no-inline"))
                         for _ in range(options.runs)))
    for title, ours, theirs in zip(("CPU for a report from copied stacks, s", "its time, s",
                                    "its peak RSS, MB"), costs, costs[3:]):
        yield Figure(title, ours, theirs, 0.25)


def throughput(options):
    """The server's CPU time includes the interrupts that take its samples."""
    def cost():
        spent, served = cpu_seconds(pid), requests_served()
        time.sleep(0.03)
        return 1e9 * (cpu_seconds(pid) - spent) / (requests_served() - served)

    def run():
        turns = [costs_off_and_on(cost, options.seconds / 3, sampler(pid))
                 for sampler in (functop_record, perf_record, perf_timer)]
        return (statistics.median(off for off, _ in turns[0]),
                *(statistics.median(on - off for off, on in pairs) for pairs in turns))

    for title, load, limit in (("pipelined", PIPELINED, None), ("one by one", ONE_BY_ONE, 0.25)):
        with redis(is_pinned=True, load=load) as pid:
            alone, ours, theirs, timer = columns(run() for _ in range(options.runs))
        yield Figure(f"CPU for a request, {title}, ns", alone)
        yield Figure("added to that, ns", ours, theirs, limit)
        yield Figure("the same by perf with no stacks", timer)


def round_cost(options, *prefix):
    Path("own.functop").unlink(missing_ok=True)
    return int(subprocess.check_output(
        [*map(str, prefix), shutil.copy(RELAY, "."), str(int(4000 * options.seconds))],
        stderr=subprocess.DEVNULL).split()[0])


def switching(options):
    """Two processes that do little but switch, which is where events by task cost most."""
    def run():
        peer = ("perf", "record", "-F", RATE, "--call-graph", "dwarf", "--no-bpf-event",
                "-e", "cpu-clock:u", "--user-callchains", "--no-buildid-cache", "-o", "/dev/null",
                "--")
        record = ("record", "-o", "own.functop", "--")
        return [round_cost(options, *prefix) for prefix in (
            (), functop(*record), (*AS_NOBODY, binary, *record), (*AS_NOBODY, *peer))]

    require("perf")
    os.chmod(".", 0o777)
    binary = shutil.copy(*functop(), ".")
    alone, ours, unprivileged, theirs = columns(run() for _ in range(5 * options.runs))
    yield Figure("CPU for a round beside no sampler, ns", ours, alone, 1.05)
    yield Figure("the same without privilege, beside perf", unprivileged, theirs, 1.05)


def target_cost(options):
    """What functop says that it has added to a command's CPU time, beside what it has added."""
    def compare(*settings):
        plain = round_cost(options)
        cost = round_cost(options, *functop("record", "-o", "own.functop", *settings, "--"))
        return (100 * functop_report("own.functop")["meta"]["target_cost"],
                100 * (1 - plain / cost))

    for settings in (("-F", 20000), ("--off-cpu", "--budget", 0),
                     ("-F", 0, "--budget", 0, "--probe", "libc:write")):
        yield Figure(f"{' '.join(map(str, settings))}, %",
                     *columns(compare(*settings) for _ in range(3 * options.runs)), 2)


def idle(options):
    def run():
        spent = cpu_seconds(screen.pid)
        time.sleep(options.seconds / 6)
        return 100 * (cpu_seconds(screen.pid) - spent) / (options.seconds / 6)

    with running("sleep", "infinity") as target, Screen(*functop("-p", target.pid)) as screen:
        time.sleep(2)
        yield Figure("own CPU with an idle target, %", [run() for _ in range(options.runs)],
                     limit=0.1)


def loss(options):
    def run():
        cpu_seconds_of(*functop("record", "-F", 10000, "--force", "-o", "own.functop", "--",
                                LAYERS, int(1000 * options.seconds / 6)))
        meta = functop_report("own.functop")["meta"]
        return meta["samples"], meta["lost"], meta["truncated"]

    samples, lost, truncated = columns(run() for _ in range(options.runs))
    yield Figure("samples at 10,000 Hz", samples)
    yield Figure("truncated stacks", truncated)
    yield Figure("samples lost, in all runs", [sum(lost)], limit=0)


@contextlib.contextmanager
def compiler_at_work():
    """Debian's clang runs in libLLVM and libclang-cpp, of about 110 and 60 MB."""
    require("clang")
    Path("endless.c").write_text("".join(
        f"int f{i}(int *p, int n) {{ int s = {i}; while (n--) s += p[n] * n; return s; }}\n"
        for i in range(20000)))
    with running("clang", "-O3", "-c", "endless.c", stop_signal=signal.SIGKILL) as compiler:
        wait_until(lambda: cpu_seconds(compiler.pid) > 1, "clang to reach its optimiser")
        yield compiler.pid


def large_binary(options):
    def run():
        with Screen(*functop("-p", pid)) as screen:
            return 1000 * wait_until(lambda: screen.time_to_first({b"llvm"}), "a name in libLLVM")

    with compiler_at_work() as pid:
        yield Figure("time to a name in libLLVM, ms", [run() for _ in range(options.runs)],
                     limit=1000)
