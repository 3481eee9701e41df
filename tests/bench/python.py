"""What Python's frames cost and how true they are, beside py-spy, on Django under gunicorn."""
import collections
import contextlib
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from harness.cpus import on_own_cpu
from harness.pythons import SCRIPTED, SHOP_PARTS, SYSTEM_PYTHON, Shop, from_conda
from harness.waiting import wait_until

from .figures import Figure, columns
from .programs import Screen, functop, functop_report, running
from .sampling import RATE, functop_record
from .spells import added_time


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
