"""What the architectures share."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from mxops._base.errors import ArgumentError
from mxops.context import Context, cpu
from mxops.gluon import nn
from mxops.gluon.block import HybridBlock
from mxops.gluon.contrib.nn import HybridConcurrent
from mxops.gluon.model_zoo import model_store

Constructor = Callable[..., Any]

CPU = cpu()


class Classifier(HybridBlock):
    """A network whose `features` are followed by its `output`."""

    features: Any
    output: Any

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(self.features(x))


def chain(*blocks: Any, prefix: str | None = "") -> nn.HybridSequential:
    sequence = nn.HybridSequential(prefix=prefix)
    sequence.add(*blocks)
    return sequence


def side_by_side(*blocks: Any, prefix: str = "") -> Any:
    """Give a block that concatenates the channels of its branches."""
    branches = HybridConcurrent(axis=1, prefix=prefix)
    branches.add(*blocks)
    return branches


def conv(
    channels: int, kernel: Any, stride: int = 1, padding: Any = None, **options: Any
) -> nn.Conv2D:
    """Give a convolution without bias, by default padded by half of its kernel."""
    padding = kernel // 2 if padding is None else padding
    return nn.Conv2D(channels, kernel, stride, padding, use_bias=False, **options)


def norm_relu(**options: Any) -> list[Any]:
    return [nn.BatchNorm(**options), nn.Activation("relu")]


def stem(channels: int) -> list[Any]:
    """Give the layers that quarter the height and width of a picture."""
    return [conv(channels, 7, 2), *norm_relu(), nn.MaxPool2D(3, 2, 1)]


def dense_head(**options: Any) -> list[Any]:
    """Give the two hidden dense layers of AlexNet and VGG."""
    return [
        layer for _ in range(2) for layer in (nn.Dense(4096, "relu", **options), nn.Dropout(0.5))
    ]


def build(
    name: str,
    network: Constructor,
    pretrained: bool,
    ctx: Context | None,
    root: str,
    device: Context | None = None,
    **options: Any,
) -> Any:
    """Make a network, with the parameters stored under `name` if `pretrained`."""
    net = network(**options)
    if pretrained:
        net.load_parameters(model_store.get_model_file(name, root), ctx=device or ctx)
    return net


def variant(name: str, family: Constructor, *args: Any, **fixed: Any) -> Constructor:
    """Give the constructor of one member of a family."""

    def constructor(**kwargs: Any) -> Any:
        return family(*args, **(kwargs | fixed))

    constructor.__name__ = constructor.__qualname__ = name
    constructor.__module__ = family.__module__
    constructor.__doc__ = f"Make {name}. The keywords are those of `{family.__name__}`."
    return constructor


def one_of(name: str, value: int, choices: Collection[int]) -> int:
    if value not in list(choices):
        raise ArgumentError(f"{name} must be one of {list(choices)}, got {value!r}")
    return value
