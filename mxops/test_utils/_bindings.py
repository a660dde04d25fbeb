"""Running one symbol in several bindings, or many times."""

from __future__ import annotations

import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxops import ndarray
from mxops._base.attributes import parse_choice
from mxops._base.devices import Context, current_context
from mxops.test_utils._comparison import assert_almost_equal
from mxops.test_utils._symbolic import Named, _array, _named


def check_consistency(
    sym: Any,
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: Mapping[str, Any] | None = None,
    aux_params: Mapping[str, Any] | None = None,
    rtol: Any = None,
    atol: Any = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, Any] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: Any = np.float64,
) -> Any:
    """Assert that a symbol, or each of a list, gives the same in several bindings.

    Each of `ctx_list` has keywords for `simple_bind`. The truth, which this returns by name, is
    `ground_truth` or else the outputs and gradients of the most precise binding.
    """
    symbols = sym if isinstance(sym, (list, tuple)) else [sym] * len(ctx_list)
    runs = [x.simple_bind(grad_req=grad_req, **kw) for x, kw in zip(symbols, ctx_list, strict=True)]

    def shared(arrays: Sequence[Any], values: Any = None) -> Any:
        """Give values that every one of `arrays` can hold exactly."""
        if values is None:
            shape, random = arrays[0].shape, np.random
            values = (
                random.uniform(-0.92, 0.92, shape) if use_uniform else random.normal(size=shape)
            )
            values = (values * scale).astype(rand_type)
        return np.asarray(values).astype(min((x._dtype for x in arrays), key=lambda x: x.itemsize))

    given = dict.fromkeys(runs[0].aux_dict, 0) | dict(arg_params or {}) | dict(aux_params or {})
    bound = [run.arg_dict | run.aux_dict for run in runs]
    for name in bound[0]:
        values = shared([arrays[name] for arrays in bound], given.get(name))
        for arrays in bound:
            arrays[name][...] = values
    best = max(range(len(runs)), key=lambda i: runs[i].outputs[0]._dtype.itemsize)

    def compare(phase: str, results: Sequence[Named]) -> Any:
        truth = ground_truth or {name: x.copy() for name, x in results[best].items()}
        for position, result in enumerate(results):
            for name in filter(truth.__contains__, result):
                names = f"{phase}_{position}_{name}", f"TRUTH_{name}"
                try:
                    assert_almost_equal(result[name], truth[name], rtol, atol, names, equal_nan)
                except AssertionError:
                    if raise_on_err:
                        raise
                    traceback.print_exc()
        return truth

    names = symbols[0].list_outputs()
    truth = compare("PREDICT", [_named(run.forward(is_train=False), names) for run in runs])
    if grad_req == "null":
        return truth
    outputs = [run.forward(is_train=True) for run in runs]
    heads = list(map(shared, zip(*outputs, strict=True)))
    for run in runs:
        run.backward([_array(x, run._device, x.dtype) for x in heads])
    gradients = [{k: x for k, x in run.grad_dict.items() if x is not None} for run in runs]
    return compare("TRAIN", [_named(x, names) | g for x, g in zip(outputs, gradients, strict=True)])


def check_speed(
    sym: Any,
    location: Mapping[str, Any] | None = None,
    ctx: Context | None = None,
    N: int = 20,
    grad_req: Any = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """Give the mean seconds of a "forward" or a "whole" pass. `kwargs` are the inputs' shapes."""
    is_whole = parse_choice("typ", typ, ("whole", "forward")) == "whole"
    shapes = kwargs | {name: values.shape for name, values in (location or {}).items()}
    executor = sym.simple_bind(ctx or current_context(), grad_req or "write", **shapes)
    for name, array in executor.arg_dict.items():
        array[...] = (location or {}).get(name, np.random.normal(size=array.shape))
    times = []
    for _ in range(N + 1):
        outputs = executor.forward(is_train=is_whole)
        if is_whole:
            executor.backward(outputs)
        ndarray.waitall()
        times.append(time.perf_counter())
    return (times[-1] - times[0]) / N
