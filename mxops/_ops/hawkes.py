"""The likelihood of a marked Hawkes process whose excitement decays exponentially."""

from __future__ import annotations

from mxops._base.dtypes import INT64, accumulator
from mxops._core.array import Array
from mxops._core.registry import operator
from mxops._ops import maths
from mxops._ops.arrange import transpose
from mxops._ops.copies import as_dtype, view
from mxops._ops.creation import filled, positions
from mxops._ops.detection.host import float_dtype, require_shape
from mxops._ops.elementwise import select
from mxops._ops.recurrent.parts import unstacked
from mxops._ops.reduction import sum_over


@operator("_contrib_hawkesll")
def hawkesll(
    lda: Array,
    alpha: Array,
    beta: Array,
    state: Array,
    lags: Array,
    marks: Array,
    valid_length: Array,
    max_time: Array,
) -> list[Array]:
    """Give the log-likelihood of each sequence of events, and each mark's state at `max_time`.

    A mark's intensity is lda + alpha * beta * state. Its state decays at the rate `beta`, and each
    of its events adds 1. `lags` are the times between events.
    """
    dtype = float_dtype(lda=lda, alpha=alpha, beta=beta, state=state, lags=lags, max_time=max_time)
    require_shape("lda", lda, "batch", "marks")
    batch, kinds = lda.shape
    require_shape("lags", lags, batch, "events")
    require_shape("alpha", alpha, kinds)
    require_shape("beta", beta, kinds)
    require_shape("state", state, batch, kinds)
    require_shape("marks", marks, *lags.shape)
    require_shape("valid_length", valid_length, batch)
    require_shape("max_time", max_time, batch)
    wide, device, events = accumulator(dtype), lda._device, lags.shape[1]
    lda, alpha, beta, start, lags, max_time = (
        as_dtype(x, wide) for x in (lda, alpha, beta, state, lags, max_time)
    )

    def by_event(x: Array) -> Array:
        return view(transpose(x), (events, batch, 1))

    def decayed(x: Array, time: Array) -> Array:
        return maths.multiply(x, maths.exp(maths.negative(maths.multiply(beta, time))))

    numbers = as_dtype(Array(positions(events, device).reshape(events, 1, 1), device), wide)
    valid = maths.less(numbers, view(as_dtype(valid_length, wide), (batch, 1)))
    waits = select(valid, by_event(lags), 0)
    all_marks = Array(positions(kinds, device), device)
    fires = maths.logical_and(valid, maths.equal(by_event(as_dtype(marks, INT64)), all_marks))
    jumps, gain = as_dtype(fires, wide), maths.multiply(alpha, beta)
    level, logarithms = start, filled(lda.shape, 0, wide, device)
    for wait, fired, jump in zip(*map(unstacked, (waits, fires, jumps)), strict=True):
        level = decayed(level, wait)
        intensity = select(fired, maths.add(lda, maths.multiply(gain, level)), 1)
        logarithms, level = maths.add(logarithms, maths.log(intensity)), maths.add(level, jump)

    def total(x: Array) -> Array:
        return view(sum_over(x, (0,)), x.shape[1:])

    # The intensity's integral: the base rate's, and alpha times all the state that has decayed.
    end = view(max_time, (batch, 1))
    level = decayed(level, maths.subtract(end, total(waits)))
    spent = maths.subtract(maths.add(start, total(jumps)), level)
    expected = maths.add(maths.multiply(lda, end), maths.multiply(alpha, spent))
    likelihood = view(sum_over(maths.subtract(logarithms, expected), (1,)), (batch,))
    return [as_dtype(likelihood, dtype), as_dtype(level, dtype)]
