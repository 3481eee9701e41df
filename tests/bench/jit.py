"""What the frames of Java and JavaScript cost and how true they are, on javac and on tsc."""
import os
import signal
import subprocess
import time

from harness import javas, nodes
from harness.case import Report, parse_folded
from harness.cpus import on_own_cpu
from harness.workload import Workload

from .figures import Figure, columns
from .programs import cpu_seconds, functop, require, running
from .sampling import RATE, functop_record, perf_record, perf_timer
from .spells import added_time

JAVA, NODE = 21, 22
ROUNDS = Workload("Rounds.java")
# Until then functop is also loading the runtime's symbols.
START_SECONDS = 1.5
WARMING_ROUNDS = 400


def report(path, *options):
    return subprocess.check_output(functop("report", path, *options), text=True)


def watch(command):
    """In percent: functop's CPU time against the program's, after its start and with it; and the
    stacks that are cut, and those with a frame that has no name."""
    with running(*command) as program, functop_record(program.pid) as recorder:
        def clocks():
            return cpu_seconds(recorder.pid), cpu_seconds(program.pid)

        time.sleep(START_SECONDS)
        first = last = clocks()
        while not os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            last = clocks()
            time.sleep(0.1)
        program.wait()
        recorder.wait()
    stacks = parse_folded(report("own.functop", "--format", "folded"))
    return (100 * (last[0] - first[0]) / (last[1] - first[1]), 100 * last[0] / last[1],
            *(100 * sum(count for frames, count in stacks.items() if flaw in frames)
              / sum(stacks.values()) for flaw in ("[truncated]", "[unknown]")))


def strangers(ours, theirs):
    """How many of the peer's ten hottest functions are not among functop's ten."""
    return len({name for name, _ in theirs.most_common(10)}
               - {name for name, _ in ours.most_common(10)})


def worst_error(ours, theirs):
    return max(abs(100 * ours[name] / ours.total() - 100 * theirs[name] / theirs.total())
               for name in ours | theirs)


def sampling_figures(options, command, compare, peer):
    steady, whole, cut, unnamed = columns(watch(command()) for _ in range(options.runs))
    yield Figure("own CPU for a busy core, %", steady, limit=3)
    yield Figure("the same with functop's start", whole)
    yield Figure("stacks that are cut, %", cut, limit=2)
    yield Figure("stacks with a frame [unknown], %", unnamed)
    profiles = [compare() for _ in range(options.runs)]
    yield Figure(f"of {peer}'s ten hottest, not in ours", [strangers(*p) for p in profiles],
                 limit=2)
    yield Figure("largest difference of a share, points", [worst_error(*p) for p in profiles],
                 limit=3)


def java_sampling(options):
    return sampling_figures(
        options, lambda: javas.javac_on_the_jdk(JAVA, os.getcwd(), "java.desktop"),
        lambda: javas.compare_with_jfr(*functop(), JAVA, os.getcwd(), module="java.desktop"), "JFR")


def node_sampling(options):
    def command(*settings):
        return [nodes.node(NODE), *settings,
                *nodes.compiler_at_work(os.getcwd(), until="visitorPublic.ts")]

    def compare():
        subprocess.run(functop("record", "--force", "-o", "own.functop", "-F", str(RATE), "--",
                               *command("--cpu-prof", "--cpu-prof-name=peer.json")),
                       capture_output=True)
        symbols = Report(report("own.functop", "--format", "json"))
        stacks = parse_folded(report("own.functop", "--format", "folded"))
        return (nodes.hottest_by_functop(stacks, symbols, as_node_does=True),
                nodes.hottest_by_node("peer.json"))

    return sampling_figures(options, command, compare, "--cpu-prof")


def slowdown(options, title, command):
    def one_round():
        print(file=program.stdin, flush=True)
        program.stdout.readline()

    def samplers():
        return functop_record(program.pid), perf_record(program.pid), perf_timer(program.pid)

    def own_cpu():
        def clocks():
            return cpu_seconds(recorder.pid), cpu_seconds(program.pid)

        def work(seconds):
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                one_round()
            return clocks()

        with functop_record(program.pid) as recorder:
            first, last = work(START_SECONDS), work(options.seconds)
        return 100 * (last[0] - first[0]) / (last[1] - first[1])

    require("perf")
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 stop_signal=signal.SIGKILL) as program:
        for _ in range(WARMING_ROUNDS):
            one_round()
        with on_own_cpu(program.pid):
            added, by_perf, by_timer = columns(
                [added_time(program.pid, one_round, options.seconds, sampler)
                 for sampler in samplers()] for _ in range(options.runs))
            own = [own_cpu() for _ in range(options.runs)]
    yield Figure(f"CPU time added to {title}, %", added, limit=2)
    yield Figure("the same by perf with copied stacks", by_perf)
    yield Figure("the same by perf with no stacks", by_timer)
    yield Figure("own CPU for a busy core, %", own, limit=3)


def java_slowdown(options):
    return slowdown(options, "javac",
                    [javas.java(JAVA), "-XX:+UseSerialGC", "-cp", ROUNDS, "Rounds",
                     "-d", "rounds", "-cp", "rounds", "-encoding", "UTF-8", javas.BREW.source])


def node_slowdown(options):
    return slowdown(options, "tsc", [nodes.node(NODE), nodes.SCRIPT.with_name("rounds.js"),
                                     nodes.typescript(), nodes.SCRIPT])
