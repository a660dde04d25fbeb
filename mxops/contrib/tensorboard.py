"""Logging a Module's metrics for TensorBoard."""

from __future__ import annotations

from typing import Any

from mxops._base.errors import MissingExtraError

__all__ = ["LogMetricsCallback"]


class LogMetricsCallback:
    """A callback of `fit` that writes each metric to `logging_dir`, by epoch."""

    def __init__(self, logging_dir: str, prefix: str | None = None) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError:
            raise MissingExtraError("LogMetricsCallback needs `pip install tensorboardX`") from None
        self.prefix, self.summary_writer = prefix, SummaryWriter(logging_dir)

    def __call__(self, param: Any) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric else ():
            tag = name if self.prefix is None else f"{self.prefix}-{name}"
            self.summary_writer.add_scalar(tag, value, global_step=param.epoch)
