"""Chooses rows, runs each in a scratch folder, and prints their figures."""
import argparse
import os
import signal
import sys
import tempfile
import unittest
from pathlib import Path

from harness import places

from . import crowded, graph, jit, keeping, keys, probes, python, sampling, scaling, waits
from .figures import HEADING

# Each yields figures.
ROWS = {
    "top": sampling.top,
    "flame": sampling.flame,
    "crowded": crowded.whole_system,
    "recording": sampling.recording,
    "report": sampling.report,
    "perf-data": sampling.perf_data,
    "throughput": sampling.throughput,
    "switching": sampling.switching,
    "target-cost": sampling.target_cost,
    "idle": sampling.idle,
    "loss": sampling.loss,
    "large-binary": sampling.large_binary,
    "keep-server": keeping.server,
    "keep-churn": keeping.churn,
    "keep-system": keeping.whole_system,
    "python-sampling": python.sampling,
    "python-slowdown": python.slowdown,
    "python-first-name": python.first_name,
    "java-sampling": jit.java_sampling,
    "java-slowdown": jit.java_slowdown,
    "node-sampling": jit.node_sampling,
    "node-slowdown": jit.node_slowdown,
    "probe-stepped": probes.stepped,
    "probe-push": probes.push,
    "slow-fast-call": probes.fast_call,
    "slow-outsiders": probes.outsiders,
    "off-cpu-switch": waits.switch,
    "quit-forking": probes.quitting,
    "keys-symbols": keys.with_many_symbols,
    "keys-loading": keys.while_symbols_load,
    "scaling": scaling.growth,
    "graph-event": graph.event_cpu,
    "graph-unrelated": graph.unrelated_slowdown,
    "keys-ftrace": graph.keys_while_switching,
}


def parse_arguments():
    parser = argparse.ArgumentParser(description="Measures functop and its peers on the same work.")
    parser.add_argument("--build", type=Path, required=True, metavar="DIR")
    parser.add_argument("--runs", type=int, default=3, help="of each row (3)")
    parser.add_argument("--seconds", type=float, default=30,
                        help="of a sampling run; other rows shrink with it (30)")
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"only rows whose names hold this: {', '.join(ROWS)}")
    options = parser.parse_args()
    for name in options.names:
        if not any(name in row for row in ROWS):
            parser.error(f"no row is called {name}; there are {', '.join(ROWS)}")
    if options.runs < 1 or options.seconds < 3:
        parser.error("it takes at least one run, of at least 3 seconds")
    return options


def run_row(name, options):
    """Returns whether it could be measured. A missed limit is a result, not a failure."""
    print(f"{name} (load {os.getloadavg()[0]:.1f})", flush=True)
    with tempfile.TemporaryDirectory(prefix="functop-bench-") as folder:
        os.chdir(folder)
        # perf keeps a cache in the home folder, and neither tool is to wait for a download.
        os.environ.update(PERF_BUILDID_DIR=folder, DEBUGINFOD_URLS="", LC_ALL="C.UTF-8")
        try:
            for figure in ROWS[name](options):
                print(figure, flush=True)
        except unittest.SkipTest as reason:
            print(f"  skipped: {reason}")
        except (AssertionError, RuntimeError) as reason:
            print(f"  failed: {reason}")
            return False
        finally:
            os.chdir("/")
    return True


def main():
    options = parse_arguments()
    build = options.build.resolve()
    os.environ.update(FUNCTOP_BUILD=str(build), FUNCTOP_WORKLOADS=str(build / "tests/built"))
    places.workload_cache().mkdir(parents=True, exist_ok=True)
    if os.geteuid():
        sys.exit("bench: kernel samples and uprobes take root")
    # Programs are ended by SIGINT, which a shell's background job would have them ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(HEADING)
    chosen = [row for row in ROWS if any(name in row for name in options.names or [""])]
    return 0 if all([run_row(row, options) for row in chosen]) else 1
