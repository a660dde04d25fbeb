"""Mixed precision: dynamic loss scaling, for networks that `cast` has made 16-bit.

No operator changes its dtype by itself, so `init` warns and the conversions refuse.
"""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

from mxops._base.attributes import require_default
from mxops._base.dtypes import HALVES, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from mxops._core.tape import scope
from mxops._frontend.nests import map_leaves
from mxops.gluon import Trainer
from mxops.ndarray import multi_all_finite

__all__ = ["convert_hybrid_block", "convert_model", "convert_symbol", "init", "init_trainer"]
__all__ += ["LossScaler", "scale_loss", "unscale"]

_BY_HAND = "for 16-bit arithmetic use net.cast('float16'), with multi_precision=True to train"


class LossScaler:
    """Halves its scale when a gradient overflows, and doubles it after many steps without."""

    _STEPS_TO_GROW = 2000
    _LARGEST = 2.0**24

    def __init__(self) -> None:
        self.loss_scale = 2.0**16
        self._good_steps = 0

    def has_overflow(self, params: Any) -> bool:
        """Tell whether a step must be skipped, and choose the next step's scale."""
        grads = [grad.as_nd_ndarray() for param in params for grad in param._grad or ()]
        with scope(recording=False, training=None):
            overflow = not all(multi_all_finite(grad, num_arrays=1) for grad in grads)
        self._good_steps = 0 if overflow else self._good_steps + 1
        if overflow:
            self.loss_scale /= 2
        elif self._good_steps % self._STEPS_TO_GROW == 0:
            self.loss_scale = min(self.loss_scale * 2, self._LARGEST)
        return overflow


def init(
    target_dtype: Any = "float16",
    target_precision_ops: Any = None,
    conditional_fp32_ops: Any = None,
    fp32_ops: Any = None,
    layout_optimization: bool = False,
) -> None:
    """Warn that operators keep the dtypes of their inputs. Training is right, but no faster."""
    if parse_dtype(target_dtype) not in HALVES:
        raise ArgumentError(f"target_dtype must be float16 or bfloat16, got {target_dtype!r}")
    require_default("target_precision_ops", target_precision_ops, None)
    require_default("layout_optimization", layout_optimization, False)
    warnings.warn(f"amp.init: float32 operators stay float32; {_BY_HAND}", stacklevel=2)


def _require_trainer(trainer: Any) -> None:
    if not isinstance(trainer, Trainer):
        raise ArgumentTypeError(f"amp needs a gluon.Trainer, got {type(trainer).__name__}")


def _scaler_of(trainer: Any) -> Any:
    _require_trainer(trainer)
    if trainer._amp_loss_scaler is None:
        raise ArgumentError("call amp.init_trainer(trainer) first")
    return trainer._amp_loss_scaler


def init_trainer(optimizer_or_trainer: Any) -> None:
    """Make a trainer skip each step whose gradients overflow."""
    _require_trainer(optimizer_or_trainer)
    if optimizer_or_trainer._amp_loss_scaler is None:
        optimizer_or_trainer._amp_loss_scaler = LossScaler()


@contextlib.contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Any) -> Iterator[Any]:
    """Give the loss, or a list of losses, scaled up. The trainer's next step scales back down."""
    scale = optimizer_or_trainer._loss_scale = _scaler_of(optimizer_or_trainer).loss_scale
    with scope(recording=True, training=None):
        scaled = map_leaves(lambda part: part * scale, loss)
    yield scaled


def unscale(optimizer_or_trainer: Any) -> None:
    """Scale the gradients back down now, as clipping them needs."""
    trainer = optimizer_or_trainer
    _scaler_of(trainer)
    with scope(recording=False, training=None):
        for param in trainer._params:
            for grad in param._grad or ():
                grad *= 1 / trainer._loss_scale
    trainer._loss_scale = 1.0


def convert_hybrid_block(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnsupportedError(f"amp does not convert models; {_BY_HAND}")


convert_model = convert_symbol = convert_hybrid_block
