"""Runs the part of a row that needs a kernel of its own."""
import json
import tempfile
from pathlib import Path

from harness import places, qemu

SERIES = "6.12"


def figures_of(module, *arguments, **options):
    """What the module has handed over: for each figure, its value in each run."""
    command = ["/usr/bin/python3", "-B", "-m", module, *map(str, arguments)]
    with tempfile.TemporaryDirectory(prefix="functop-guest-") as folder:
        with qemu.Guest(qemu.Kernel(SERIES), places.build(), Path(folder), command,
                        **options) as guest:
            guest.process.wait()
            if not Path(folder, "figures").exists():
                raise RuntimeError(guest.last_words())
        return json.loads(Path(folder, "figures").read_text())


def hand_over(runs):
    """In the guest: the figures, from a tuple for each run."""
    Path("/out/figures").write_text(json.dumps(list(zip(*runs))))
