"""Initializers, which give parameters their first values. Also known as `mx.init`."""

from mxops.initializer._base import InitDesc, Initializer, Load, Mixed, alias, create, register
from mxops.initializer._fixed import Bilinear, Constant, LSTMBias, One, Zero
from mxops.initializer._fused_cell import FusedRNN
from mxops.initializer._random import MSRAPrelu, Normal, Orthogonal, Uniform, Xavier
from mxops.initializer._recurrent import RNNFused

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "RNNFused",
    "Uniform",
    "Xavier",
    "Zero",
    "alias",
    "create",
    "register",
]
