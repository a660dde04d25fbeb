"""The keyword arguments of the iterators over files, declared as dataclasses."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar

from mxops._base.attributes import (
    REQUIRED,
    parse_bool,
    parse_choice,
    parse_float,
    parse_floats,
    parse_int,
    parse_ints,
)
from mxops._base.dtypes import DType, parse_dtype
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._frontend.files import parse_path

Options = TypeVar("Options")
Count = int  # at least 1
Natural = int  # at least 0
Floats = tuple[float, ...]


def _parse_text(name: str, value: Any) -> str:
    parse_path(value)
    return str(os.fspath(value))


def _parse_sizes(name: str, value: Any) -> tuple[int, ...]:
    return tuple(parse_int(name, size, 1) for size in parse_ints(name, value))


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "bool": parse_bool,
    "int": parse_int,
    "Count": lambda name, value: parse_int(name, value, 1),
    "Natural": lambda name, value: parse_int(name, value, 0),
    "float": parse_float,
    "Floats": parse_floats,
    "Shape": _parse_sizes,
    "str": _parse_text,
    "DType": lambda name, value: parse_dtype(value),
}


class Keywords:
    """The arguments of one call, which groups of options take their own from."""

    def __init__(self, iterator: str, given: dict[str, Any]) -> None:
        self._iterator = iterator
        self._left = {k: v for k, v in given.items() if str(v) != "None"}

    def take(self, group: type[Options], without: tuple[str, ...] = ()) -> Options:
        values = {}
        for field in dataclasses.fields(group):  # type: ignore[arg-type]
            if field.name in self._left and field.name not in without:
                parse = _PARSERS[str(field.type).removesuffix(" | None")]
                values[field.name] = parse(field.name, self._left.pop(field.name))
            elif field.default is REQUIRED:
                raise ArgumentTypeError(f"{field.name} is required")
        return group(**values)

    def warn_of_the_rest(self) -> None:
        """MXNet skips arguments that it does not know, and many scripts pass some."""
        if self._left:
            logging.getLogger("mxops.io").warning(
                "%s ignores the unknown arguments %s", self._iterator, ", ".join(self._left)
            )


@dataclasses.dataclass
class Batching:
    batch_size: Count = REQUIRED
    round_batch: bool = True
    prefetch_buffer: Natural = 4
    dtype: DType | None = None
    data_name: str = "data"
    label_name: str = "softmax_label"
    # These two say where MXNet pins a batch's memory. Ours is plain host memory.
    ctx: str = "gpu"
    device_id: int = 0

    def __post_init__(self) -> None:
        parse_choice("ctx", self.ctx, ("cpu", "gpu", "cpu_pinned"))


@dataclasses.dataclass
class Sharding:
    num_parts: Count = 1
    part_index: Natural = 0

    def __post_init__(self) -> None:
        if self.part_index >= self.num_parts:
            raise ArgumentError(
                f"part_index must be below num_parts, got {self.part_index} and {self.num_parts}"
            )

    def span(self, total: int, multiple: int = 1) -> range:
        """Give this part's share, when all but the last take the same multiple of `multiple`."""
        step = -(-total // (self.num_parts * multiple)) * multiple
        return range(total)[self.part_index * step :][:step]
