"""Parallel branches, cross-device batch norm and pixel shuffles."""

from typing import Any

from mxops._base.errors import UnsupportedError
from mxops.gluon.block import Block
from mxops.gluon.nn.basic_layers import Concatenate, HybridConcatenate, Identity, SyncBatchNorm
from mxops.gluon.nn.conv_layers import PixelShuffle1D, PixelShuffle2D, PixelShuffle3D

__all__ = ["Concurrent", "HybridConcurrent", "Identity", "SparseEmbedding", "SyncBatchNorm"]
__all__ += ["PixelShuffle1D", "PixelShuffle2D", "PixelShuffle3D"]


# Subclasses rather than aliases, because a block's prefix comes from its class's name.
class Concurrent(Concatenate):
    """Give every child the same input, and join their outputs along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """Give every hybrid child the same input, and join their outputs along `axis`."""


class SparseEmbedding(Block):
    """Not supported, since it needs sparse storage."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError("SparseEmbedding needs sparse storage; use nn.Embedding")
