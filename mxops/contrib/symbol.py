"""`mx.sym.contrib`, under its older name."""

from mxops.symbol.contrib import *  # noqa: F403
