"""Watching outputs and weights during training."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable
from typing import Any

from mxops._base.attributes import parse_int
from mxops._base.errors import ArgumentTypeError
from mxops.ndarray import NDArray

__all__ = ["Monitor"]


def _root_mean_square(x: Any) -> Any:
    return x.astype("float32", copy=False).norm() / math.sqrt(x.size or 1)


def _text(statistic: Any) -> str:
    arrays = statistic if isinstance(statistic, list) else [statistic]
    if not all(isinstance(x, NDArray) for x in arrays):
        raise ArgumentTypeError(f"stat_func must give an NDArray or a list, got {statistic!r:.80}")
    return "".join(f"{x.asscalar() if x.shape == (1,) else x.asnumpy()!s}\t" for x in arrays)


class Monitor:
    """On every `interval`-th batch, takes `stat_func` of each array whose name matches `pattern`.

    The arrays are operators' outputs, arguments and states, and with `monitor_all` all inputs.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[Any], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.interval = parse_int("interval", interval, minimum=1)
        self.stat_func = stat_func or _root_mean_square
        self.re_prog, self.sort, self.monitor_all = re.compile(pattern), sort, monitor_all
        self.activated, self.step = False, 0
        self.queue: list[tuple[int, str, Any]] = []
        self.exes: list[Any] = []

    def stat_helper(self, name: str, array: Any) -> None:
        if self.activated and self.re_prog.match(name):
            statistic = self.stat_func(array)
            self.queue.append((self.step, name, array.copy() if statistic is array else statistic))

    def install(self, exe: Any) -> None:
        """Watch an executor."""
        exe.set_monitor_callback(self.stat_helper, self.monitor_all)
        self.exes.append(exe)

    def tic(self) -> None:
        """Call this before each batch."""
        if self.step % self.interval == 0:
            self.queue, self.activated = [], True
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """Give the step, the name and the statistic, as text, of each array seen since `tic`."""
        if not self.activated:
            return []
        for executor in self.exes:
            for name, array in (executor.arg_dict | executor.aux_dict).items():
                self.stat_helper(name, array)
        seen, self.queue, self.activated = self.queue, [], False
        if self.sort:
            seen.sort(key=lambda row: row[1])
        return [(step, name, _text(statistic)) for step, name, statistic in seen]

    def toc_print(self) -> None:
        """Log what `toc` gives."""
        for step, name, text in self.toc():
            logging.info(f"Batch: {step:7d} {name:30s} {text}")
