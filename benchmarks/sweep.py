"""Time every row of the operator table beside MXNet, small and large, forward and backward.

Prints a Markdown table of microseconds and ratios, in float32. MXNet 1.9.1 is the peer of `nd`, and
2.0 that of `np` and `npx`; `benchmarks/install_peers` installs them.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import mxops as mx

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "operators"))
import driver
from table import ROWS

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "mxops-peers"))
COLUMNS = ("Small forward", "Small backward", "Large forward", "Large backward")
LARGE = 50_000  # elements that a large call reads or writes, at least

Times = list[float | None]  # seconds forward and backward


class Peer:
    """MXNet in its own process, which is stopped between calls so that its threads cannot spin."""

    def __init__(self, name: str) -> None:
        self._command = [str(PEERS / name / "bin" / "python"), driver.__file__]
        self._process: Any = None

    def time(self, name: str, inputs: list[Any], *options: Any) -> Times:
        if self._process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL, **pipes)
        self._process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((name, list(map(driver.pack, inputs)), *options), self._process.stdin)
            self._process.stdin.flush()
            times = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):  # it crashed, or ran out of time
            self.close()
            return [None, None]
        self._process.send_signal(signal.SIGSTOP)
        return times

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = None


def race(row: Any, peer: Peer, seconds: float) -> Iterator[tuple[float | None, float | None]]:
    """Give our time and the peer's for each column."""
    small = next(filter(row.mxnet, row.calls()), row.calls()[0])
    for call, least in (small, 0), (row.large_call(), LARGE):
        call = call.map(lambda values: values.astype("F" if np.iscomplexobj(values) else "f"))
        options = call.attributes, row.variables(call), row.training, row.takes_list, seconds
        request = row.name, call.inputs, *options
        theirs = peer.time(*request)
        if not any(theirs):  # MXNet lacks the operator, or refuses the call
            yield from [(None, None)] * 2
            continue
        arrays = [driver.to_array(mx, row.name, values) for values in call.inputs]
        arrays += driver.invoke(mx, row.name, arrays, call.attributes, row.takes_list)
        if max(array.size for array in arrays) < least:
            yield from [(None, None)] * 2
        else:
            yield from zip(driver.measure(mx, *request), theirs, strict=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--seconds", type=float, default=0.03, help="spent on each figure")
    args = parser.parse_args()

    print(f"| Operator | {' | '.join(f'{name} | MXNet | Ratio' for name in COLUMNS)} |")
    print(f"|---|{'--:|' * 3 * len(COLUMNS)}")
    ratios: dict[str, list[float]] = {name: [] for name in COLUMNS}
    with contextlib.closing(Peer("mx1")) as old, contextlib.closing(Peer("mx2")) as new:
        for row in ROWS:
            if not re.search(args.pattern, row.name):
                continue
            cells = []
            pairs = race(row, old if row.name.startswith("nd.") else new, args.seconds)
            for column, (ours, theirs) in zip(COLUMNS, pairs, strict=True):
                cells += [f"{time * 1e6:.0f}" if time else "" for time in (ours, theirs)]
                cells.append(f"{theirs / ours:.2f}" if ours and theirs else "")
                ratios[column] += [theirs / ours] if ours and theirs else []
            print(f"| {row.name} | {' | '.join(cells)} |", flush=True)

    print("\n| | Figures | Geometric mean | Below 0.5 |\n|---|--:|--:|--:|")
    ratios["All"] = [ratio for column in COLUMNS for ratio in ratios[column]]
    for name, found in ratios.items():
        if found:
            slow = sum(ratio < 0.5 for ratio in found)
            print(f"| {name} | {len(found)} | {geometric_mean(found):.2f} | {slow} |")


if __name__ == "__main__":
    main()
