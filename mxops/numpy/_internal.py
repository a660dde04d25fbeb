"""The operators named `_npi_*`, without that prefix, made on first use."""

from typing import Any

from mxops._core.registry import OPERATORS
from mxops._frontend.export import Function
from mxops.numpy.multiarray import ndarray, np_function


def boolean_mask_assign_tensor(
    data: ndarray, mask: ndarray, value: Any, start_axis: int = 0, out: ndarray | None = None
) -> Any:
    """Give `data` with `value` wherever a mask of the axes from `start_axis` on is true."""
    result = data if out is data else data.copy()
    result[(*[slice(None)] * start_axis, mask.astype(bool, copy=False))] = value
    return result if out is None or out is data else result.copyto(out)


boolean_mask_assign_scalar = boolean_mask_assign_tensor


def __getattr__(name: str) -> Function:
    if f"_npi_{name}" not in OPERATORS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    function = globals()[name] = np_function(OPERATORS[f"_npi_{name}"])
    return function
