"""Functions for `fit` to call after each batch or epoch.

A batch callback takes a `BatchEndParam`. An epoch callback takes the epoch, which counts from 0,
the symbol, and the argument and auxiliary parameters.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from mxops.model import save_checkpoint

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    def callback(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        if (iter_no + 1) % int(max(period, 1)) == 0:
            save(iter_no + 1, sym, arg, aux)

    return callback


def module_checkpoint(
    mod: Any, prefix: str, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Make an epoch callback that saves a Module every `period` epochs."""
    return _every(
        period, lambda epoch, *_: mod.save_checkpoint(prefix, epoch, save_optimizer_states)
    )


def do_checkpoint(prefix: str, period: int = 1) -> Callable[..., None]:
    """Make an epoch callback that saves the symbol and parameters every `period` epochs."""
    return _every(period, lambda *checkpoint: save_checkpoint(prefix, *checkpoint))


def _read(metric: Any, restart: bool) -> list[tuple[str, Any]]:
    results: list[tuple[str, Any]] = metric.get_name_value()
    if restart:
        metric.reset_local()
    return results


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[Any], None]:
    """Make a batch callback that logs the metric every `period` batches."""

    def callback(param: Any) -> None:
        if param.nbatch % period == 0 and param.eval_metric is not None:
            for result in _read(param.eval_metric, auto_reset):
                logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, *result)

    return callback


class Speedometer:
    """Logs the speed and the metric every `frequent` batches; `auto_reset` restarts the metric."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self.init, self.tic, self.last_count = False, 0.0, 0

    def __call__(self, param: Any) -> None:
        starts = not self.init or param.nbatch < self.last_count
        self.init, self.last_count = True, param.nbatch
        if not starts:
            if param.nbatch % self.frequent:
                return
            self._log(param, time.time() - self.tic)
        self.tic = time.time()

    def _log(self, param: Any, seconds: float) -> None:
        speed = self.frequent * self.batch_size / seconds if seconds else math.inf
        line = f"Speed: {speed:.2f} samples/sec"
        if param.eval_metric is None:
            logging.info("Iter[%d] Batch [%d]\t%s", param.epoch, param.nbatch, line)
            return
        for name, value in _read(param.eval_metric, self.auto_reset):
            line += f"\t{name}={float(value):f}"
        first = param.nbatch - self.frequent if self.auto_reset else 0
        logging.info("Epoch[%d] Batch [%d-%d]\t%s", param.epoch, first, param.nbatch, line)


class ProgressBar:
    """Logs a bar of `length` characters that fills over `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: Any) -> None:
        bar = ("=" * round(self.bar_len * param.nbatch / self.total)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """Logs the metric at the end of a validation."""

    def __call__(self, param: Any) -> None:
        if param.eval_metric is not None:
            for result in param.eval_metric.get_name_value():
                logging.info("Epoch[%d] Validation-%s=%f", param.epoch, *result)
