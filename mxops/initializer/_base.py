"""Choosing how to fill a parameter, from its name and attributes."""

from __future__ import annotations

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxops import ndarray, registry
from mxops._base.errors import ArgumentError, ArgumentTypeError, UnsupportedError

Filler = Callable[[str, Any], None]

_BY_SUFFIX = {
    "weight": "_init_weight",
    "bias": "_init_bias",
    "gamma": "_init_gamma",
    "beta": "_init_beta",
    "min": "_init_zero",
    "max": "_init_one",
    "weight_quantize": "_init_quantized_weight",
    "bias_quantize": "_init_quantized_bias",
    "moving_mean": "_init_zero",
    "moving_var": "_init_one",
    "moving_inv_var": "_init_zero",
    "moving_avg": "_init_zero",
}


class InitDesc(str):
    """A parameter's name, with its variable's attributes and the whole network's initializer."""

    attrs: Mapping[str, Any]
    global_init: Any

    def __new__(
        cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: Any = None
    ) -> InitDesc:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


def _root_mean_square(arr: Any) -> str:
    return str(np.float32(np.linalg.norm(arr.asnumpy().astype(float)) / math.sqrt(arr.size or 1)))


def _jsonable(value: Any) -> Any:
    if isinstance(value, Initializer):
        return value.dumps()
    if not hasattr(value, "tolist"):
        raise ArgumentTypeError(f"dumps: {value!r:.80} cannot be written as JSON")
    return value.tolist()


class Initializer:
    """Fills weights as a subclass's `_init_weight` says, and other parameters with 0 or 1.

    A subclass passes its arguments on as keywords, for `dumps`.
    """

    _verbose = False
    _print_func: Callable[[Any], Any] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[Any], Any] | None = None
    ) -> Initializer:
        """Log `print_func(array)`, by default the root mean square, for each array filled."""
        self._verbose, self._print_func = verbose, print_func or _root_mean_square
        return self

    def _verbose_print(self, desc: str, init: Any, arr: Any) -> None:
        if self._verbose and self._print_func:
            logging.info("Initialized %s as %s: %s", desc, init, self._print_func(arr))

    def dumps(self) -> str:
        """Give the JSON from which `create` makes this initializer again."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=_jsonable)

    def __call__(self, desc: str, arr: Any) -> None:
        """Fill `arr` as its `__init__` attribute says, or else by the end of its name."""
        if not isinstance(desc, InitDesc):
            self._legacy_init(desc, arr)
            return
        if desc.global_init is None:
            desc.global_init = self
        if own := desc.attrs.get("__init__"):
            create(own)._init_weight(desc, arr)
            self._verbose_print(desc, own, arr)
        else:
            self._init_by_suffix(desc, arr)

    def _legacy_init(self, name: str, arr: Any) -> None:
        """Fill by a plain name, whose start can matter too."""
        if not isinstance(name, str):
            raise ArgumentTypeError(f"the name must be a string, got {name!r:.80}")
        if name.startswith("upsampling"):
            self._init_bilinear(name, arr)
        elif name.startswith("stn_loc") and name.endswith("weight"):
            self._init_zero(name, arr)
        elif name.startswith("stn_loc") and name.endswith("bias"):
            self._init_loc_bias(name, arr)
        else:
            self._init_by_suffix(name, arr)

    def _init_by_suffix(self, name: str, arr: Any) -> None:
        for suffix, method in _BY_SUFFIX.items():
            if name.endswith(suffix):
                getattr(self, method)(name, arr)
                self._verbose_print(name, suffix, arr)
                return
        self._init_default(name, arr)

    def _init_zero(self, _: str, arr: Any) -> None:
        arr[...] = 0

    def _init_one(self, _: str, arr: Any) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_quantized_bias = _init_zero
    _init_gamma = _init_one

    def _init_quantized_weight(self, _: str, arr: Any) -> None:
        arr[...] = ndarray.random.randint(-127, 127, arr.shape, ctx=arr.context)

    def _init_loc_bias(self, name: str, arr: Any) -> None:
        """Start a spatial transformer at the identity."""
        if arr.shape != (6,):
            raise ArgumentError(f"{name} must have shape (6,), got {arr.shape}")
        arr[...] = [1, 0, 0, 0, 1, 0]

    def _init_bilinear(self, name: str, arr: Any) -> None:
        if arr.ndim != 4:
            raise ArgumentError(f"a bilinear filter has 4 axes, but {name} has shape {arr.shape}")
        reach = math.ceil(arr.shape[3] / 2)
        centre = reach - 1 if reach % 2 else reach - 0.5
        rows, columns = (1 - abs(np.arange(size) - centre) / reach for size in arr.shape[2:])
        arr[...] = np.outer(rows, columns)

    def _init_weight(self, name: str, arr: Any) -> None:
        raise UnsupportedError(f"{type(self).__name__} must define _init_weight to fill {name}")

    def _init_default(self, name: str, _: Any) -> None:
        raise ArgumentError(
            f"Unknown initialization pattern for {name}: end its name with 'weight', 'bias', "
            "'gamma' or 'beta', or give it an initializer, as in mx.sym.Variable(name, init=...)"
        )


register: Callable[..., Any] = registry.get_register_func(Initializer, "initializer")
alias: Callable[..., Any] = registry.get_alias_func(Initializer, "initializer")
create = registry.get_create_func(Initializer, "initializer")


class Load:
    """Copies parameters from a dict or a file, and leaves the others to `default_init`."""

    def __init__(
        self, param: Any, default_init: Filler | None = None, verbose: bool = False
    ) -> None:
        arrays = ndarray.load(param) if isinstance(param, (str, os.PathLike)) else param
        if not isinstance(arrays, Mapping):
            raise ArgumentTypeError(f"param must be a dict or its file, got {param!r:.80}")
        self.param = {re.sub("^(arg|aux):", "", name): x for name, x in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: Any) -> None:
        if name in self.param:
            if (shape := self.param[name].shape) != arr.shape:
                raise ArgumentError(f"{name} has shape {arr.shape}, but was saved with {shape}")
            arr[...] = self.param[name]
        elif self.default_init is None:
            raise ArgumentError(f"{name} is not among the loaded, and there is no default_init")
        else:
            self.default_init(name, arr)
        if self.verbose:
            way = "loading" if name in self.param else "default"
            logging.info("Initialized %s by %s", name, way)


class Mixed:
    """Uses the initializer of the first regular expression that matches a name's start."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Filler]) -> None:
        if len(patterns) != len(initializers):
            raise ArgumentError(f"{len(patterns)} patterns for {len(initializers)} initializers")
        self.map = list(zip(map(re.compile, patterns), initializers, strict=True))

    def __call__(self, name: str, arr: Any) -> None:
        for pattern, initializer in self.map:
            if pattern.match(name):
                initializer(name, arr)
                return
        raise ArgumentError(f"{name} matches no pattern; end the patterns with '.*' for a default")
