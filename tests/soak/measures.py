"""What the soaks share: the work that goes on, and what a process holds."""
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

from guest.tracing import MKDIR_FILTER, SYSCALLS

CHURN = 'while "$0" "child 3" "thread 2" "mkdir 5" "sleep 1 500"; do :; done'
# It waits, allocates, and keeps making code that it then drops.
PYTHON = """
import time
def serve():
    exec(compile("def answer(): return [bytes(600) for _ in range(50)]\\nanswer()", "page", "exec"))
    sum(range(20000))
    time.sleep(0.1)
while True:
    serve()
"""
# A process that has just exited holds a few descriptors for another second.
SLACK = {"RssAnon kB": 1.05, "descriptors": 1.02, "BPF objects": 1, "perf events": 1, "threads": 1}


def start_work(case):
    case.start("sh", "-c", CHURN, SYSCALLS)
    case.start(sys.executable, "-c", PYTHON)


def every_source():
    return ["--graph", "vfs_mkdir", "--filter", f"vfs_mkdir {MKDIR_FILTER}",
            "--graph", f"{SYSCALLS}:in_thread", "--probe", f"{SYSCALLS}:make_folder time hist=arg0",
            "--probe", "libc:mkdir"]


def tasks_started():
    return int(re.search(r"processes (\d+)", Path("/proc/stat").read_text())[1])


def holdings(pid, minute):
    """Prints them too."""
    status = Path(f"/proc/{pid}/status").read_text()
    files = subprocess.run(f"readlink /proc/{pid}/fd/*", shell=True, capture_output=True,
                           text=True).stdout
    row = {"RssAnon kB": int(re.search(r"RssAnon:\s+(\d+)", status)[1]),
           "peak RSS kB": int(re.search(r"VmHWM:\s+(\d+)", status)[1]),
           "threads": int(re.search(r"Threads:\s+(\d+)", status)[1]),
           "descriptors": files.count("\n"),
           "BPF objects": files.count("anon_inode:bpf"),
           "perf events": files.count("[perf_event]"),
           "tasks started": tasks_started()}
    print(f"minute {minute:3}", *(f"{name} {value}" for name, value in row.items()), sep=", ")
    return row


def assert_flat(case, rows):
    """Tables and the history fill at first, so the second third is the one to compare with."""
    middle, last = rows[len(rows) // 3:2 * len(rows) // 3], rows[2 * len(rows) // 3:]
    for name, slack in SLACK.items():
        case.assertLessEqual(median(row[name] for row in last),
                             slack * median(row[name] for row in middle), name)


def check_sources(case, path):
    """Returns what the recording has lost."""
    symbols, graph = case.report(path, "symbols"), case.report(path, "graph")
    traced, timed = (graph.one(path=[root])["calls"] for root in ("vfs_mkdir", "in_thread"))
    probed = sum(row["calls"] for row in case.report(path, "probes").rows)
    python = sum(row["total"] for row in symbols.where(symbol="serve", language="python"))
    print(f"{symbols.meta['samples']} {symbols.meta['unit']}, {python} of them in Python, "
          f"{symbols.meta['lost']} lost, {traced} traced calls, {timed} in the user graph, "
          f"{probed} probed calls")
    case.assertTrue(python and traced and timed and probed)
    return symbols.meta["lost"]
