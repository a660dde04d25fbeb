"""Running a `BatchNorm` layer and the ReLU after it as one step, without hybridizing."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from mxops._base.errors import MXNetError
from mxops._core.registry import observers
from mxops._core.tape import state
from mxops._frontend.export import adopt
from mxops._ops.rectified_norm import rectified_norm
from mxops.gluon.nn._norms import BatchNorm
from mxops.gluon.nn.activations import Activation
from mxops.ndarray import NDArray

_PARAMETERS = "gamma", "beta", "running_mean", "running_var"


def _is_unwatched(layer: Any) -> bool:
    patched = "forward" in vars(layer) or "hybrid_forward" in vars(layer)
    return not (layer._forward_hooks or layer._forward_pre_hooks or layer._active or patched)


def rectified(norm: Any, activation: Any, x: Any) -> Any:
    """Give `activation(norm(x))` in training, or None where the two must run one by one."""
    if type(norm) is not BatchNorm or type(activation) is not Activation or type(x) is not NDArray:
        return None
    if activation._act_type != "relu" or not state.training or observers or norm._unprepared:
        return None
    if _is_unwatched(norm) and _is_unwatched(activation):
        with suppress(MXNetError, MemoryError):  # the layers will meet it again, and tell
            vectors = [norm._reg_params[name].data(x._device) for name in _PARAMETERS]
            options = {"output_mean_var": False, **norm._kwargs}
            return adopt(rectified_norm([x, *vectors], options), NDArray)
    return None
