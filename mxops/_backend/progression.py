"""Arithmetic progressions on any device."""

from __future__ import annotations

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base import blocks
from mxops._base.dtypes import FLOAT64, INT64
from mxops._cyx.progression import count


def count_into(out: Buffer, start: float, step: float) -> None:
    """Fill a vector with `start + i * step`, found in a dtype wide enough to count exactly."""
    if blocks.on_host(out) and count(out, start, step):
        return
    wide = INT64 if isinstance(start, int) and isinstance(step, int) else FLOAT64
    with np.errstate(all="ignore"):
        for (span,) in blocks.cover_buffer(out):
            out[span] = start + np.arange(span.start, span.stop, dtype=wide, like=out) * step
