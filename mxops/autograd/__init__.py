"""Recording computations and differentiating them. All state is per thread."""

from __future__ import annotations

from contextlib import AbstractContextManager

from mxops._base.missing import refusing as _refusing
from mxops._core import tape
from mxops._frontend.gradients import backward, grad, mark_variables
from mxops.autograd.function import Function
from mxops.ndarray import NDArray

__all__ = [
    "Function",
    "NDArray",  # MXNet's scripts count on `import *` to bring it
    "backward",
    "grad",
    "is_recording",
    "is_training",
    "mark_variables",
    "pause",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
]


def record(train_mode: bool = True) -> AbstractContextManager[None]:
    """Record the operations of a `with` block, so that they can be differentiated."""
    return tape.scope(recording=True, training=train_mode)


def pause(train_mode: bool = False) -> AbstractContextManager[None]:
    """Leave the operations of a `with` block unrecorded."""
    return tape.scope(recording=False, training=train_mode)


def train_mode() -> AbstractContextManager[None]:
    """Make dropout and batch norm act as in training, without changing what is recorded."""
    return tape.scope(recording=None, training=True)


def predict_mode() -> AbstractContextManager[None]:
    """Make dropout and batch norm act as in inference, without changing what is recorded."""
    return tape.scope(recording=None, training=False)


def is_recording() -> bool:
    return tape.state.recording


def is_training() -> bool:
    return tape.state.training


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off. Returns the previous setting."""
    previous, tape.state.recording = tape.state.recording, bool(is_recording)
    return previous


def set_training(train_mode: bool) -> bool:
    """Turn training mode on or off. Returns the previous setting."""
    previous, tape.state.training = tape.state.training, bool(train_mode)
    return previous


__getattr__ = _refusing(__name__)
