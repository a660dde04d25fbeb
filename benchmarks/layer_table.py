"""Reads a table of layers such as layers.csv."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import NamedTuple

Dims = tuple[int, ...]
LAYERS = Path(__file__).with_name("layers.csv")


class Layer(NamedTuple):
    family: str
    name: str
    op: str  # conv, deconv, max or avg
    shape: Dims
    filters: int
    kernel: Dims
    stride: Dims
    pad: Dims
    dilate: Dims
    groups: int

    @property
    def weight_shape(self) -> Dims | None:
        channels = self.shape[1]
        leading = {
            "conv": (self.filters, channels // self.groups),
            "deconv": (channels, self.filters // self.groups),
        }
        return (*leading[self.op], *self.kernel) if self.op in leading else None

    @property
    def output_image(self) -> Dims:
        axes = zip(self.shape[2:], self.kernel, self.stride, self.pad, self.dilate, strict=True)
        if self.op == "deconv":
            return tuple(s * (n - 1) + d * (k - 1) + 1 - 2 * p for n, k, s, p, d in axes)
        return tuple((n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes)


def _dims(text: str, rank: int = 1) -> Dims:
    values = tuple(int(value) for value in (text or "1").split("x"))
    return values * rank if len(values) == 1 else values


def read_layers(path: Path | str) -> list[Layer]:
    with open(path, newline="", encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    layers = []
    for row in rows:
        shape = _dims(row["input"])
        window = {
            key: _dims(row[key], len(shape) - 2) for key in ("kernel", "stride", "pad", "dilate")
        }
        counts = {"filters": int(row["filters"] or 0), "groups": int(row["groups"] or 1)}
        layers.append(Layer(row["family"], row["name"], row["op"], shape, **counts, **window))
    return layers
