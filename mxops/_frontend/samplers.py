"""What the samplers of both front ends share."""

from __future__ import annotations

import inspect
from typing import Any

from mxops._core.array import Array
from mxops._core.registry import Operator
from mxops._frontend.export import Adapter, Arguments


def fitted_to_out(body: Operator, shape_name: str) -> Adapter:
    """Let `out` stand in for a sampler's dtype, and for its shape if the parameters are numbers."""
    names = list(inspect.signature(body).parameters)

    def adapt(args: Arguments, kwargs: dict[str, Any], out: Any) -> Arguments:
        if isinstance(out, Array):
            implied = {"dtype": out._dtype, shape_name: out.shape}
            if shape_name == "shape" and any(
                isinstance(x, Array) for x in (*args, *kwargs.values())
            ):
                del implied["shape"]
            for name, value in implied.items():
                if name in names[len(args) :] and kwargs.get(name) is None:
                    kwargs[name] = value
        return args

    return adapt
