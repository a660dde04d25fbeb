"""ResNet (He et al., 2015), and its second version, which activates before each convolution."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from mxops._base.errors import ArgumentError
from mxops.context import Context
from mxops.gluon import nn
from mxops.gluon.block import HybridBlock
from mxops.gluon.model_zoo.model_store import _ROOT
from mxops.gluon.model_zoo.vision._parts import (
    CPU,
    Classifier,
    Constructor,
    build,
    chain,
    conv,
    norm_relu,
    one_of,
    stem,
    variant,
)

_NARROW, _WIDE = [64, 64, 128, 256, 512], [64, 256, 512, 1024, 2048]
resnet_spec = {
    18: ("basic_block", [2, 2, 2, 2], _NARROW),
    34: ("basic_block", [3, 4, 6, 3], _NARROW),
    50: ("bottle_neck", [3, 4, 6, 3], _WIDE),
    101: ("bottle_neck", [3, 4, 23, 3], _WIDE),
    152: ("bottle_neck", [3, 8, 36, 3], _WIDE),
}


def _conv3x3(channels: int, stride: int, in_channels: int) -> nn.Conv2D:
    return conv(channels, 3, stride, in_channels=in_channels)


def _relu(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="relu")


class _UnitV1(HybridBlock):
    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.body = chain(*self._layers(channels, stride, in_channels), nn.BatchNorm())
        self.downsample = (
            chain(conv(channels, 1, stride, in_channels=in_channels), nn.BatchNorm())
            if downsample
            else None
        )

    def _layers(self, channels: int, stride: int, in_channels: int) -> list[Any]:
        raise NotImplementedError

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return _relu(F, self.body(x) + (x if self.downsample is None else self.downsample(x)))


class BasicBlockV1(_UnitV1):
    """Two convolutions, added to the input, or with `downsample` to a projection of it."""

    def _layers(self, channels: int, stride: int, in_channels: int) -> list[Any]:
        return [
            _conv3x3(channels, stride, in_channels),
            *norm_relu(),
            _conv3x3(channels, 1, channels),
        ]


class BottleneckV1(_UnitV1):
    """As `BasicBlockV1`, with three convolutions that narrow to a quarter of the channels."""

    def _layers(self, channels: int, stride: int, in_channels: int) -> list[Any]:
        narrow = channels // 4
        return [
            nn.Conv2D(narrow, 1, stride),
            *norm_relu(),
            _conv3x3(narrow, 1, narrow),
            *norm_relu(),
            nn.Conv2D(channels, 1),
        ]


class _UnitV2(HybridBlock):
    """Its layers are the attributes `bn1`, `conv1`, `bn2` and so on."""

    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._steps = []
        for number, layer in enumerate(self._convolutions(channels, stride, in_channels), 1):
            self._steps.append((f"bn{number}", f"conv{number}"))
            setattr(self, f"bn{number}", nn.BatchNorm())
            setattr(self, f"conv{number}", layer)
        self.downsample = conv(channels, 1, stride, in_channels=in_channels) if downsample else None

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        raise NotImplementedError

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        shortcut = x
        for step, (norm, convolution) in enumerate(self._steps):
            x = _relu(F, getattr(self, norm)(x))
            if step == 0 and self.downsample is not None:
                shortcut = self.downsample(x)
            x = getattr(self, convolution)(x)
        return x + shortcut


class BasicBlockV2(_UnitV2):
    """Two convolutions, added to the input, or with `downsample` to a projection of it."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        return [_conv3x3(channels, stride, in_channels), _conv3x3(channels, 1, channels)]


class BottleneckV2(_UnitV2):
    """As `BasicBlockV2`, with three convolutions that narrow to a quarter of the channels."""

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [conv(narrow, 1), _conv3x3(narrow, stride, narrow), conv(channels, 1)]


class _ResNet(Classifier):
    def __init__(
        self,
        block: Constructor,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(channels) != len(layers) + 1:
            raise ArgumentError(f"channels {channels} must be one longer than layers {layers}")
        with self.name_scope():
            self.features = chain(*self._opening())
            self.features.add(*([conv(channels[0], 3)] if thumbnail else stem(channels[0])))
            for i, depth in enumerate(layers):
                stride = 2 if i else 1
                self.features.add(
                    self._make_layer(block, depth, channels[i + 1], stride, i + 1, channels[i])
                )
            self.features.add(*self._closing())
            self.output = nn.Dense(classes, in_units=channels[-1])

    def _opening(self) -> list[Any]:
        return []

    def _closing(self) -> list[Any]:
        return [nn.GlobalAvgPool2D()]

    def _make_layer(
        self,
        block: Constructor,
        layers: int,
        channels: int,
        stride: int,
        stage_index: int,
        in_channels: int = 0,
    ) -> nn.HybridSequential:
        stage = chain(prefix=f"stage{stage_index}_")
        with stage.name_scope():
            for _ in range(layers):
                projects = channels != in_channels
                stage.add(block(channels, stride, projects, in_channels=in_channels, prefix=""))
                stride, in_channels = 1, channels
        return stage


class ResNetV1(_ResNet):
    """Stage `i` has `layers[i]` blocks with `channels[i + 1]` channels.

    `thumbnail` keeps the full resolution up to the second stage, for small pictures.
    """


class ResNetV2(_ResNet):
    """As `ResNetV1`, for the blocks of version 2. It normalises its input."""

    def _opening(self) -> list[Any]:
        return [nn.BatchNorm(scale=False, center=False)]

    def _closing(self) -> list[Any]:
        return [*norm_relu(), nn.GlobalAvgPool2D(), nn.Flatten()]


resnet_net_versions: list[Constructor] = [ResNetV1, ResNetV2]
resnet_block_versions: list[dict[str, Any]] = [
    {"basic_block": BasicBlockV1, "bottle_neck": BottleneckV1},
    {"basic_block": BasicBlockV2, "bottle_neck": BottleneckV2},
]


def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    ctx: Context = CPU,
    root: str = _ROOT,
    **kwargs: Any,
) -> Any:
    """Make a `ResNetV1` or a `ResNetV2`. If `pretrained`, it is loaded from `root` to `ctx`."""
    kind, *sizes = resnet_spec[one_of("num_layers", num_layers, resnet_spec)]
    index = one_of("version", version, (1, 2)) - 1
    network = partial(resnet_net_versions[index], resnet_block_versions[index][kind], *sizes)
    return build(f"resnet{num_layers}_v{version}", network, pretrained, ctx, root, **kwargs)


resnet18_v1 = variant("resnet18_v1", get_resnet, 1, 18)
resnet34_v1 = variant("resnet34_v1", get_resnet, 1, 34)
resnet50_v1 = variant("resnet50_v1", get_resnet, 1, 50)
resnet101_v1 = variant("resnet101_v1", get_resnet, 1, 101)
resnet152_v1 = variant("resnet152_v1", get_resnet, 1, 152)
resnet18_v2 = variant("resnet18_v2", get_resnet, 2, 18)
resnet34_v2 = variant("resnet34_v2", get_resnet, 2, 34)
resnet50_v2 = variant("resnet50_v2", get_resnet, 2, 50)
resnet101_v2 = variant("resnet101_v2", get_resnet, 2, 101)
resnet152_v2 = variant("resnet152_v2", get_resnet, 2, 152)
