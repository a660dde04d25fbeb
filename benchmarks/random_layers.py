"""Print a seeded table of layers like those of real networks, in the format of layers.csv."""

from __future__ import annotations

import argparse
import csv
import sys
from collections.abc import Callable
from math import prod
from random import Random
from typing import NamedTuple

CHANNELS = (16, 24, 32, 40, 48, 58, 64, 72, 96, 100, 128, 160, 192, 232, 256, 320, 384, 512)
SIDES = (7, 10, 13, 14, 17, 19, 20, 26, 28, 33, 35, 38, 40, 52, 56, 64, 75, 80, 112, 150, 224)
BATCHES = (1, 1, 2, 3, 4, 8, 16, 32, 64)
Dims = tuple[int, ...]


class Layer(NamedTuple):
    op: str
    channels: int
    image: Dims
    filters: int
    kernel: Dims
    stride: int = 1
    dilate: int = 1
    groups: int = 1
    padded: bool = True

    @property
    def pad(self) -> Dims:
        if self.op == "deconv":
            return tuple(max(k - self.stride + 1, 0) // 2 for k in self.kernel)
        return tuple(self.dilate * ((k - 1) // 2) * self.padded for k in self.kernel)


def image(rng: Random, rank: int = 2) -> Dims:
    side = rng.choice(SIDES)
    if rank == 1:
        return (rng.randint(200, 20_000),)
    plane = (side, side if rng.random() < 0.7 else side * 4 // 3)
    return plane if rank == 2 else (rng.choice((4, 8, 12, 16)), *plane)


def dense(rng: Random, rank: int, kernel: Dims, stride: int = 1, dilate: int = 1) -> Layer:
    channels = rng.choice(CHANNELS)
    filters = channels if rng.random() < 0.5 else rng.choice(CHANNELS)
    return Layer("conv", channels, image(rng, rank), filters, kernel, stride, dilate)


def conv3x3(rng: Random) -> Layer:
    kernel = rng.choice([(3, 3)] * 5 + [(5, 5), (1, 7), (7, 1)])
    return dense(rng, 2, kernel, dilate=rng.choice([1] * 6 + [2, 4]))


def conv_gemm(rng: Random) -> Layer:
    kernel, stride = rng.choice([(1, 1), (1, 1), (1, 1), (1, 2), (3, 2), (3, 2), (4, 2), (2, 2)])
    if rng.random() < 0.75:
        return dense(rng, 2, (kernel, kernel), stride)
    kernel, stride = rng.choice([(3, 2), (7, 2), (11, 4), (4, 4), (8, 8)])
    size = rng.choice((128, 224, 227, 299, 416))
    return Layer("conv", 3, (size, size), rng.choice((32, 64, 96)), (kernel, kernel), stride)


def conv_thin(rng: Random) -> Layer:
    size, wide, thin = rng.choice((3, 3, 5)), rng.choice(CHANNELS[:9]), rng.choice((1, 1, 2, 3, 4))
    groups = rng.choice((8, 16, 32))
    grouped = groups * rng.choice((2, 4, 8))
    channels, filters, groups = rng.choice(
        [(thin, wide, 1), (wide, thin, 1), (grouped, grouped, groups)]
    )
    return Layer("conv", channels, image(rng), filters, (size, size), groups=groups)


def depthwise(rng: Random) -> Layer:
    channels, size = rng.choice(CHANNELS) * rng.choice((1, 2)), rng.choice((3, 3, 3, 5, 7))
    stride = rng.choice((1, 1, 2))
    return Layer("conv", channels, image(rng), channels, (size, size), stride, groups=channels)


def conv_1d_3d(rng: Random) -> Layer:
    if rng.random() < 0.4:
        return dense(rng, 3, rng.choice([(3, 3, 3), (3, 3, 3), (1, 3, 3), (3, 1, 1)]))
    stride, dilate = rng.choice([(1, 1), (1, 1), (1, 2), (1, 8), (2, 1)])
    return dense(rng, 1, (rng.choice((3, 5, 7, 9, 15)),), stride, dilate)


def deconv(rng: Random) -> Layer:
    rank = rng.choice((1, 2, 2, 2, 2, 3))
    size, stride = rng.choice([(4, 2), (4, 2), (3, 2), (2, 2), (5, 2), (8, 4), (3, 1)])
    layer = dense(rng, rank, (size,) * rank, stride)._replace(op="deconv")
    if rng.random() < 0.15:
        return layer._replace(filters=layer.channels, groups=layer.channels)
    return layer._replace(filters=rng.choice((1, 3))) if rng.random() < 0.25 else layer


def pool(rng: Random) -> Layer:
    rank = rng.choice((1, 2, 2, 2, 2, 3))
    size, stride = rng.choice([(2, 2), (2, 2), (3, 2), (3, 2), (3, 1), (5, 1), (4, 4), (5, 3)])
    op, padded = rng.choice(("max", "avg")), rng.random() < 0.5
    spatial = image(rng, rank)
    kernel = tuple(min(size, side) for side in spatial)
    return Layer(op, rng.choice(CHANNELS), spatial, 0, kernel, stride, padded=padded)


FAMILIES: list[Callable[[Random], Layer]] = [
    *(conv3x3, conv_gemm, conv_thin, depthwise, conv_1d_3d, deconv, pool)
]


def is_usual(layer: Layer, batch: int) -> bool:
    """Keep to layers that take a peer between about 0.1 and 20 ms on two cores."""
    pixels, step = batch * prod(layer.image), layer.stride ** len(layer.image)
    windows = pixels if layer.op == "deconv" else pixels / step
    produced = pixels * step if layer.op == "deconv" else windows
    elements = pixels * layer.channels + produced * (layer.filters or layer.channels)
    multiplies = windows * prod(layer.kernel) * layer.channels * layer.filters / layer.groups
    return elements < 12e6 and multiplies < 4e9 and (elements > 5e5 or multiplies > 5e7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=5, help="for each family")
    args = parser.parse_args()
    rng, table = Random(args.seed), csv.writer(sys.stdout, lineterminator="\n")
    table.writerow("family name op input filters kernel stride pad dilate groups".split())  # noqa: SIM905
    for family in FAMILIES:
        for number in range(args.rows):
            while not is_usual(layer := family(rng), batch := rng.choice(BATCHES)):
                pass
            shape = (batch, layer.channels, *layer.image)
            data, kernel, pad = ("x".join(map(str, v)) for v in (shape, layer.kernel, layer.pad))
            sizes = (layer.filters or "", kernel, layer.stride, pad, layer.dilate, layer.groups)
            table.writerow([family.__name__, f"random_{number}", layer.op, data, *sizes])


if __name__ == "__main__":
    main()
