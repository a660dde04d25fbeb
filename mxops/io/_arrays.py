"""Batches of arrays that are in memory, or in an HDF5 file."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray as Numbers

from mxops import ndarray as nd
from mxops._base.attributes import parse_choice, parse_int
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._base.geometry import Shape
from mxops._core.array import Array
from mxops.io._batches import DataDesc, DataIter

LAST_BATCH_HANDLES = ("pad", "discard", "roll_over")
Sources = list[tuple[str, Any]]


def _stays_put(source: Any) -> bool:
    """Tell mxops arrays, and those on disk, from what is to be converted at once."""
    return isinstance(source, (Array, np.memmap)) or hasattr(source, "read_direct")


def _named_sources(argument: str, given: Any, default_name: str) -> Sources:
    if given is None:
        return []
    if hasattr(given, "shape"):
        given = [given]
    if isinstance(given, (list, tuple)):
        names = [f"_{i}_{default_name}" for i in range(len(given))]
        given = collections.OrderedDict(
            zip([default_name] if len(given) == 1 else names, given, strict=True)
        )
    if not isinstance(given, dict):
        raise ArgumentTypeError(
            f"{argument} must be an array, or a list or dict of arrays, got {type(given).__name__}"
        )
    ordered = list(given) if isinstance(given, collections.OrderedDict) else sorted(given)
    return [(k, given[k] if _stays_put(given[k]) else nd.array(given[k])) for k in ordered]


class NDArrayIter(DataIter):
    """Iterate over an array, or a list or dict of arrays. Other libraries' become float32.

    A last batch that is short is filled from the start ("pad"), dropped ("discard"), or put before
    the next epoch ("roll_over"). Shuffling follows `numpy.random.seed`.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(parse_int("batch_size", batch_size, 1))
        self.shuffle, self.layout = shuffle, layout
        self.last_batch_handle = parse_choice(
            "last_batch_handle", last_batch_handle, LAST_BATCH_HANDLES
        )
        self.data = _named_sources("data", data, data_name)
        self.label = _named_sources("label", label, label_name)
        if not self.data:
            raise ArgumentError(f"data must have at least one array, got {data!r}")
        self.data_list = [source for _, source in self.data + self.label]
        self.num_source = len(self.data_list)
        self.num_data = self._length(*self.data[0])
        for name, source in self.data + self.label:
            if self._length(name, source) < self.num_data:
                raise ArgumentError(
                    f"{name} of shape {source.shape} has fewer than the {self.num_data} examples "
                    f"of {self.data[0][0]}"
                )
        self.idx = np.arange(self.num_data)
        self._order = self.idx.copy()
        self._left_over = self._rows = self._order[:0]
        self.cursor = -self.batch_size
        self.reset()

    def _axis(self, source: Any) -> int:
        axis = DataDesc.get_batch_axis(self.layout)
        return axis if 0 <= axis < len(source.shape) else 0

    def _length(self, name: str, source: Any) -> int:
        if not source.shape:
            raise ArgumentError(f"{name} must have an axis of examples, got shape ()")
        return int(source.shape[self._axis(source)])

    def _describe(self, sources: Sources) -> list[DataDesc]:
        def shape(source: Any) -> Shape:
            axis = self._axis(source)
            return *source.shape[:axis], self.batch_size, *source.shape[axis + 1 :]

        return [
            DataDesc(name, shape(x), x.dtype if isinstance(x, Array) else np.float32, self.layout)  # type: ignore[attr-defined]
            for name, x in sources
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._describe(self.label)

    def hard_reset(self) -> None:
        """Start the next epoch, without the examples that would roll over."""
        self._left_over = self._order[:0]
        self.reset()

    def reset(self) -> None:
        if self.shuffle:
            # Composing the permutations gives MXNet's order for the same seed.
            np.random.shuffle(self.idx)
            self._order = self._order[self.idx]
        self._carried, self._left_over = self._left_over, self._order[:0]
        self.cursor = -self.batch_size - len(self._carried)

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        if self.cursor >= self.num_data:
            return False
        rows = self._order[max(self.cursor, 0) : self.cursor + self.batch_size]
        if self.cursor < 0:
            rows = np.concatenate([self._carried, rows])
        if missing := self.batch_size - len(rows):
            if self.last_batch_handle == "roll_over":
                self._left_over = rows
            if self.last_batch_handle != "pad":
                return False
            rows = np.concatenate([rows, np.resize(self._order[:missing], missing)])
        self._rows = rows
        return True

    def _gather(self, source: Any, rows: Numbers[Any]) -> Any:
        axis = self._axis(source)
        before = (slice(None),) * axis
        if not isinstance(source, Array):
            rising, places = np.unique(rows, return_inverse=True)  # as HDF5 requires
            return nd.array(np.take(source[(*before, rising)], places, axis))
        in_order = not self.shuffle and not self.getpad()
        key = slice(self.cursor, self.cursor + self.batch_size) if in_order else rows
        return source[(*before, key) if axis else key]  # type: ignore[index]

    def getdata(self) -> list[Any]:
        return [self._gather(source, self._rows) for _, source in self.data]

    def getlabel(self) -> list[Any]:
        return [self._gather(source, self._rows) for _, source in self.label]

    def getpad(self) -> int:
        """Count the examples that fill the batch up, or that came from the last epoch."""
        if self.last_batch_handle == "pad":
            return max(self.cursor + self.batch_size - self.num_data, 0)
        return max(-self.cursor, 0)
