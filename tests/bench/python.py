"""What Python's frames cost and how true they are, beside py-spy, on Django under gunicorn."""
import collections
import contextlib
import ctypes
import fcntl
import os
import signal
import statistics
import subprocess
import threading
import time
from pathlib import Path

from harness.pythons import SCRIPTED, SHOP_PARTS, SYSTEM_PYTHON, Shop, from_conda
from harness.waiting import wait_until

from .figures import Figure, columns
from .programs import Screen, cpu_seconds, functop, functop_report, running
from .sampling import RATE, functop_record

SYS_PIDFD_GETFD = 438
PERF_ENABLE, PERF_DISABLE = 0x2400, 0x2401


@contextlib.contextmanager
def on_own_cpu(pid):
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(pid, {min(cpus)})
    os.sched_setaffinity(0, {max(cpus)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


@contextlib.contextmanager
def open_shop():
    """Gives the shop and its one worker."""
    shop = Shop(os.getcwd(), 1)
    with running(*shop.command, stop_signal=signal.SIGKILL) as master:
        shop.wait_until_open()
        worker = int(subprocess.check_output(["pgrep", "-P", str(master.pid)]))
        with on_own_cpu(worker):
            yield shop, worker


def load(shop, seconds):
    spent, end = collections.Counter(), time.monotonic() + seconds
    while time.monotonic() < end:
        spent += shop.ask(10)
    return spent


def worst_error(truth, found):
    """In points, of the shares that the parts have among themselves."""
    shares = [[100 * each[part] / sum(each[part] for part in SHOP_PARTS) for part in SHOP_PARTS]
              for each in (truth, found)]
    return max(abs(true - shown) for true, shown in zip(*shares))


def measure(shop, sampler, seconds):
    """The true times of the parts, and all the CPU time that the sampler has taken."""
    with sampler as process:
        time.sleep(0.5)
        truth = load(shop, seconds)
        process.send_signal(signal.SIGINT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return truth, usage.ru_utime + usage.ru_stime


def sampling(options):
    def ours():
        truth, cpu = measure(shop, functop_record(worker), options.seconds)
        report = functop_report("own.functop")
        totals = collections.defaultdict(int, {row["symbol"]: row["total"]
                                               for row in report["rows"]})
        samples = report["meta"]["samples"]
        flawed = report["meta"]["truncated"] + totals["_PyEval_EvalFrameDefault"]
        return 1e6 * cpu / samples, worst_error(truth, totals), 100 * flawed / samples

    def theirs():
        peer = running(spy, "record", "--native", "--rate", RATE, "--pid", worker,
                       "--format", "raw", "--output", "spy.folded", stderr=subprocess.DEVNULL)
        truth, cpu = measure(shop, peer, options.seconds)
        stacks = [line.rpartition(" ") for line in Path("spy.folded").read_text().splitlines()]
        totals = {part: sum(int(count) for frames, _, count in stacks if f"{part} (" in frames)
                  for part in SHOP_PARTS}
        return 1e6 * cpu / sum(int(count) for *_, count in stacks), worst_error(truth, totals)

    spy = from_conda("py-spy") / "bin/py-spy"
    with open_shop() as (shop, worker):
        cpu, error, flawed, peer_cpu, peer_error = columns(
            (*ours(), *theirs()) for _ in range(options.runs))
    yield Figure("own CPU for a sample, us", cpu, peer_cpu, 0.25)
    yield Figure("largest error of a share, points", error, limit=2)
    yield Figure("the same of py-spy", peer_error)
    yield Figure("stacks that are not whole, %", flawed, limit=1)


@contextlib.contextmanager
def perf_events_of(pid):
    """Copies of the process's descriptors."""
    process = os.pidfd_open(pid)
    events = [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(link.name), 0)
              for link in Path(f"/proc/{pid}/fd").iterdir() if "perf_event" in os.readlink(link)]
    try:
        yield events
    finally:
        for descriptor in process, *events:
            os.close(descriptor)


def added_time(pid, work, seconds, sampler):
    """In percent. The machine's speed drifts by more than that. So the sampler's events are
    switched off and on every 30 ms or so, and each spell is set against its neighbours."""
    def spell(switch):
        for event in events:
            fcntl.ioctl(event, switch)
        began = cpu_seconds(pid)
        work()
        return cpu_seconds(pid) - began

    with sampler as recorder:
        # Until it has settled on its sampler.
        for _ in range(100):
            work()
        with perf_events_of(recorder.pid) as events:
            spells, end = [spell(PERF_DISABLE)], time.monotonic() + seconds
            while time.monotonic() < end:
                spells += spell(PERF_ENABLE), spell(PERF_DISABLE)
    return statistics.median(100 * (2 * ours / (before + after) - 1) for before, ours, after
                             in zip(spells[::2], spells[1::2], spells[2::2]))


def slowdown(options):
    def figures(title, pid, work):
        added, native = columns([added_time(pid, work, options.seconds / 2,
                                            functop_record(pid, RATE, *settings))
                                 for settings in ((), ["--no-runtimes"])]
                                for _ in range(options.runs))
        yield Figure(f"CPU time added to {title}, %", added, limit=2)
        yield Figure("the same with --no-runtimes", native)

    def one_round():
        print(file=loop.stdin, flush=True)
        loop.stdout.readline()

    with running(SYSTEM_PYTHON, SCRIPTED, "rounds", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                 stop_signal=signal.SIGKILL) as loop, on_own_cpu(loop.pid):
        yield from figures("a loop", loop.pid, one_round)
    with open_shop() as (shop, worker):
        yield from figures("Django", worker, lambda: shop.ask(8))


def first_name(options):
    def keep_asking():
        while not done.is_set():
            shop.ask(1)

    def run():
        with Screen(*functop("-p", worker)) as screen:
            return 1000 * wait_until(lambda: screen.time_to_first({b"py"}), "a Python function")

    done = threading.Event()
    with open_shop() as (shop, worker):
        client = threading.Thread(target=keep_asking)
        client.start()
        try:
            times = [run() for _ in range(3 * options.runs)]
        finally:
            done.set()
            client.join()
    yield Figure("time to the first Python name, ms", times, limit=500)
