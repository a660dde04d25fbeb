"""Pooling layers. The order of `layout` and `ceil_mode` varies between them, as in MXNet."""

from __future__ import annotations

from typing import Any, ClassVar

from mxops._base.attributes import ShapeLike
from mxops.gluon.block import HybridBlock
from mxops.gluon.nn._arguments import parse_layout, per_axis


class _Pooling(HybridBlock):
    """Reduce windows. Strides default to the window's size, and layouts to channels first."""

    _spatial_rank: ClassVar[int] = 0

    def __init__(
        self,
        pool_size: Any,
        strides: ShapeLike,
        padding: ShapeLike,
        ceil_mode: bool,
        global_pool: bool,
        pool_type: str,
        layout: str | None,
        count_include_pad: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rank = self._spatial_rank or len(pool_size)
        self._kwargs: dict[str, Any] = {
            "kernel": per_axis("pool_size", pool_size, rank),
            "stride": per_axis("strides", pool_size if strides is None else strides, rank),
            "pad": per_axis("padding", padding, rank),
            "global_pool": global_pool,
            "pool_type": pool_type,
            "layout": parse_layout(layout, rank),
            "pooling_convention": "full" if ceil_mode else "valid",
        }
        if count_include_pad is not None:
            self._kwargs["count_include_pad"] = count_include_pad

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return (
            "{name}(size={kernel}, stride={stride}, padding={pad}, ceil_mode={ceil_mode}, "
            "global_pool={global_pool}, pool_type={pool_type}, layout={layout})"
        ).format(
            name=type(self).__name__,
            ceil_mode=self._kwargs["pooling_convention"] == "full",
            **self._kwargs,
        )


class _MaxPool(_Pooling):
    def __init__(
        self,
        pool_size: ShapeLike = 2,
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class _AvgPool(_Pooling):
    def __init__(
        self,
        pool_size: ShapeLike = 2,
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        ceil_mode: bool = False,
        layout: str | None = None,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = pool_size, strides, padding, ceil_mode
        super().__init__(*window, False, "avg", layout, count_include_pad, **kwargs)


class _GlobalPool(_Pooling):
    _pool_type: ClassVar[str]

    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        super().__init__(1, None, 0, True, True, self._pool_type, layout, **kwargs)


class MaxPool1D(_MaxPool):
    """Take the maximum of each window of a sequence."""

    _spatial_rank = 1


class MaxPool2D(_MaxPool):
    """Take the maximum of each window of an image."""

    _spatial_rank = 2


class MaxPool3D(_MaxPool):
    """Take the maximum of each window of a volume."""

    _spatial_rank = 3

    def __init__(
        self,
        pool_size: ShapeLike = 2,
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)


class AvgPool1D(_AvgPool):
    """Take the mean of each window of a sequence."""

    _spatial_rank = 1

    def __init__(
        self,
        pool_size: ShapeLike = 2,
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = pool_size, strides, padding, ceil_mode
        super().__init__(*window, layout, count_include_pad, **kwargs)


class AvgPool2D(_AvgPool):
    """Take the mean of each window of an image."""

    _spatial_rank = 2


class AvgPool3D(_AvgPool):
    """Take the mean of each window of a volume."""

    _spatial_rank = 3


class GlobalMaxPool1D(_GlobalPool):
    """Take the maximum of each channel of a sequence."""

    _spatial_rank, _pool_type = 1, "max"


class GlobalMaxPool2D(_GlobalPool):
    """Take the maximum of each channel of an image."""

    _spatial_rank, _pool_type = 2, "max"


class GlobalMaxPool3D(_GlobalPool):
    """Take the maximum of each channel of a volume."""

    _spatial_rank, _pool_type = 3, "max"


class GlobalAvgPool1D(_GlobalPool):
    """Take the mean of each channel of a sequence."""

    _spatial_rank, _pool_type = 1, "avg"


class GlobalAvgPool2D(_GlobalPool):
    """Take the mean of each channel of an image."""

    _spatial_rank, _pool_type = 2, "avg"


class GlobalAvgPool3D(_GlobalPool):
    """Take the mean of each channel of a volume."""

    _spatial_rank, _pool_type = 3, "avg"
