"""Finding the ranges of a float graph's values from examples."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxops import autograd
from mxops._backend.interface import Buffer
from mxops._base.devices import HOST
from mxops._base.errors import ArgumentError, ArgumentTypeError
from mxops._core.array import Array, alias
from mxops._core.storage import moved
from mxops._frontend.array import FrontArray
from mxops._frontend.export import adopt
from mxops._graph.execution import Plan
from mxops._graph.inference import ShapeInference
from mxops._graph.nodes import Entry, Node
from mxops._ops.copies import on_device
from mxops._ops.creation import as_array, zeros
from mxops._ops.quantized.entropy import divergence

_BINS = 8192
_CANDIDATES = 100


class Channels(NamedTuple):
    """What has been seen at each position on a value's second axis."""

    samples: int  # of the values in one channel
    means: Buffer
    peaks: Buffer

    def merged(self, other: Channels) -> Channels:
        if other.means.shape != self.means.shape:  # that axis holds no channels
            return self
        count = self.samples + other.samples
        means = self.means + (other.means - self.means) * other.samples / count
        return Channels(count, means, np.maximum(self.peaks, other.peaks))


class CalibrationCollector:
    """Is shown values by name, and keeps their ranges. This one keeps their extremes."""

    def __init__(self) -> None:
        self.include_layers: set[str] | None = None
        self.min_max_dict: dict[str, tuple[float, float]] = {}
        self.channels: dict[str, Channels] = {}

    def collect(self, name: Any, *shown: Any) -> None:
        """Serve as a monitor's callback, whose last argument is the array."""
        name = name.decode() if isinstance(name, bytes) else name
        if (self.include_layers is None or name in self.include_layers) and shown[-1].size:
            self._add(name, moved(shown[-1]._data, HOST))

    def _add(self, name: str, values: Buffer) -> None:
        low, high = self.min_max_dict.get(name, (math.inf, -math.inf))
        self.min_max_dict[name] = float(values.min(initial=low)), float(values.max(initial=high))
        if values.ndim > 1:
            planes = values.reshape(*values.shape[:2], -1)
            new = Channels(planes[:, 0].size, planes.mean(2).mean(0, float), planes.max(2).max(0))
            self.channels[name] = self.channels[name].merged(new) if name in self.channels else new

    def post_collect(self) -> dict[str, tuple[float, float]]:
        return self.min_max_dict


class EntropyCollector(CalibrationCollector):
    """Cuts off outliers where that loses the least information."""

    def __init__(self) -> None:
        super().__init__()
        self._histograms: dict[str, tuple[Buffer, float]] = {}  # of magnitudes, and their widths

    def _add(self, name: str, values: Buffer) -> None:
        super()._add(name, values)
        largest = float(np.abs(self.min_max_dict[name]).max())
        if not 1e-30 < largest < math.inf:
            return
        counts, width = self._histograms.get(name, (np.zeros(_BINS), largest / (_BINS - 1)))
        while largest > width * (_BINS - 0.5):
            counts, width = np.pad(counts[::2] + counts[1::2], (0, _BINS // 2)), 2 * width
        bins = (np.abs(values.ravel()) / np.float32(width)).astype(np.intp)
        counts = counts + np.bincount(bins, minlength=_BINS)
        counts[0] -= values.size - np.count_nonzero(values)  # 0 always has a code of its own
        self._histograms[name] = counts, width

    def post_collect(self) -> dict[str, tuple[float, float]]:
        ranges = dict(self.min_max_dict)
        for name, (counts, width) in self._histograms.items():
            (low, high), filled = ranges[name], np.trim_zeros(counts, "b")
            levels = 255 if low >= 0 else 128
            if np.isfinite(ranges[name]).all() and filled.sum() >= _BINS:  # or too few to tell
                ends = np.linspace(len(filled), 4 * levels, _CANDIDATES, dtype=int)
                limit = width * min(ends, key=lambda end: divergence(filled, 0, end, levels))
                ranges[name] = max(low, -limit), min(high, limit)
        return ranges


def batches_of(data: Any, names: Sequence[str]) -> Iterator[dict[str, Array]]:
    """Name the arrays of each batch of a `DataIter`, a `DataLoader` or a list. An array is one."""
    if isinstance(data, (Array, np.ndarray)):
        data = [data]
    if not isinstance(data, Iterable):
        raise ArgumentTypeError(f"calib_data must give batches, got {data!r:.80}")
    if hasattr(data, "reset"):
        data.reset()
    described = [description[0] for description in getattr(data, "provide_data", None) or ()]
    names = described if sorted(described) == sorted(names) else names
    for batch in data:
        arrays = batch.data if hasattr(batch, "provide_data") else batch
        arrays = arrays if isinstance(arrays, (list, tuple)) else [arrays]
        if len(arrays) < len(names):
            raise ArgumentError(f"calib_data must give {list(names)}, got {len(arrays)} arrays")
        yield dict(zip(names, map(as_array, arrays), strict=False))


def calibrate(
    entries: Sequence[Entry],
    params: Mapping[str, Array],
    batches: Iterable[Mapping[str, Array]],
    collector: Any,
) -> None:
    """Run the float graph as far as `entries`, and show each of them to the collector."""
    plan, watched = Plan(entries), set(entries)
    told_operator = len(inspect.signature(collector.collect).parameters) == 3  # as in MXNet 2

    def monitor(node: Node, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        for entry, array in zip(node.outputs, outputs, strict=False):
            if entry in watched:
                shown = adopt(alias(array), FrontArray._default_class())
                collector.collect(entry.name, *[node.op] * told_operator, shown)

    for batch in batches:
        given = {**params, **batch}
        arrays = {x: on_device(given[x.name], HOST) for x in plan.variables if x.name in given}
        for node in set(plan.variables) - arrays.keys():  # such as a label
            found = ShapeInference(plan.nodes, {x: array.shape for x, array in arrays.items()}, {})
            if not found.is_known(Entry(node)):
                raise ArgumentError(f"{node.name} is neither a parameter nor in calib_data")
            arrays[node] = zeros(found.shapes[Entry(node)], HOST)
        for node, array in arrays.items():
            monitor(node, (), [array])
        with autograd.pause():
            plan([arrays[node] for node in plan.variables], monitor)
