"""What the live view costs on a whole system that is crowded, measured in a guest."""
import os
import signal
import subprocess
import sys
import time

from harness import workload

from . import guests
from .figures import Figure
from .programs import Screen, cpu_seconds, functop, require, running
from .sampling import LAYERS

PROCESSES = 200
RATE = 99
# None is busy until all have been made.
START_CROWD = f"""
mkfifo gate && exec 3<>gate
for each in $(seq {PROCESSES}); do (read -r go <&3; exec "$0" 1000000000) & done
yes "" | head -n {PROCESSES} >&3
echo; wait
"""


def whole_system(options):
    require("perf")
    workload.build_declared("bench.sampling")
    yield Figure(f"own CPU in {options.seconds:g} s, s",
                 *guests.figures_of("bench.crowded", options.runs, options.seconds), 0.15)


def _cost(seconds, *command):
    with Screen(*command) as screen:
        time.sleep(seconds)
        spent = cpu_seconds(screen.pid)
        assert screen.time_to_first({b"inner"}), f"{command[0]} has not shown the work"
        return spent


def _measure(seconds):
    return (_cost(seconds, *functop()),
            _cost(seconds, "perf", "top", "-a", "-F", RATE, "--call-graph", "dwarf",
                  "--no-bpf-event"))


def _main_in_guest(runs, seconds):
    os.environ["PERF_BUILDID_DIR"] = "/tmp"
    # They give way, or either tool's cost would only be its share of the CPUs. In sessions of
    # their own they would not.
    with running("chrt", "--idle", 0, "sh", "-c", START_CROWD, LAYERS, stdout=subprocess.PIPE,
                 stop_signal=signal.SIGKILL) as crowd:
        crowd.stdout.readline()
        # The guest's first reading of each file is slow.
        _measure(seconds)
        guests.hand_over(_measure(seconds) for _ in range(runs))


if __name__ == "__main__":
    os.chdir("/tmp")
    _main_in_guest(int(sys.argv[1]), float(sys.argv[2]))
