"""Running one measurement on mxops and on MXNet 1.9.1, each time in a new process."""

import importlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
PYTHONS = {"mxops": sys.executable, "mxnet": PEERS / "mx1" / "bin" / "python"}


def duel(measure, *args, rounds):
    """Give the medians of the figures of `measure(mx, *args)`, for mxops and then for MXNet.

    The two take turns, so that a busy machine slows both alike.
    """
    script = Path(sys.modules[measure.__module__].__file__).stem
    job = [__file__, script, measure.__name__, json.dumps(args)]
    runs = {library: [] for library in PYTHONS}
    for _ in range(rounds):
        for library, python in PYTHONS.items():
            output = subprocess.check_output([python, *job, library])
            runs[library].append(json.loads(output.splitlines()[-1]))
    return [list(map(statistics.median, zip(*run, strict=True))) for run in runs.values()]


if __name__ == "__main__":
    script, name, args, library = sys.argv[1:]
    measure = getattr(importlib.import_module(script), name)
    print(json.dumps(measure(importlib.import_module(library), *json.loads(args))))
