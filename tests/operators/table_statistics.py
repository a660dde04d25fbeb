"""Rows for statistics, running totals and histograms."""

import numpy as np
from rows import Call, Row, any_axis, any_shape, chosen, never, normal, ones, pick

# MXNet hands most of these to NumPy, and so has no gradient for them.
_VIA_NUMPY = {"mxnet": never, "draws": 3}
_BAD_AXIS = ((Call(ones(2, 3), axis=2), "axis 2 is out of range"),)


def _along(flat=True, **choices):
    def sample(rng):
        data = normal(rng, min_rank=2)
        axes = [any_axis(rng, data)] * 2 + [None] * flat
        return Call(data, axis=pick(rng, *axes), **chosen(rng, choices))

    return sample


def _size(rng, small):
    """Give `small`, or for the sweep enough to make a million elements of `small`'s kind."""
    return small if np.prod(any_shape(rng)) < 1000 else 1 << 20


def _matrix(**choices):
    return lambda rng: Call(normal(rng, (4, _size(rng, 20) // 4)), **chosen(rng, choices))


def _vectors(count, **choices):
    return lambda rng: Call(*normal(rng, (count, _size(rng, 9))), **chosen(rng, choices))


def _like_numpy(name, sample, errors=(), **row):
    return Row(f"np.{name}", sample, getattr(np, name), errors, **(_VIA_NUMPY | row))


def _quantile(name, q, keyword, **row):
    methods = ("linear", "linear", "lower", "higher", "nearest", "midpoint")

    def definition(data, **options):
        return getattr(np, name)(data, method=options.pop(keyword), **options)

    sample = _along(q=q, keepdims=(True, False), **{keyword: methods})
    errors = ((Call(ones(3), q=101), "q must be between 0 and"),)
    return Row(f"np.{name}", sample, definition, errors, **(_VIA_NUMPY | row))


def _interp(rng):
    options = pick(rng, {}, {"left": 2.0, "right": -1.0}, {"period": 3.0})
    points = np.linspace(-1, 1, 5) + rng.uniform(0, 0.1, 5)
    return Call(normal(rng), points, normal(rng, 5), **options)


def _correlate(rng):
    lengths = rng.permutation([_size(rng, 7), pick(rng, 3, 4)])
    return Call(*(normal(rng, n) for n in lengths), mode=pick(rng, "valid", "same", "full"))


def _counts_from_the_front(call):
    """MXNet's cumsum refuses a negative axis."""
    return (call.attributes["axis"] or 0) >= 0


def _listed(function):
    return lambda *inputs, **options: list(function(*inputs, **options))


def _some(rng):
    return Call(normal(rng), normal(rng), num_arrays=2)


def _finite(*arrays, **_):
    return np.array([all(np.isfinite(x).all() for x in arrays)], np.float32)


def _nearly_equal(rng):
    data = normal(rng)
    return Call(data, data + pick(rng, 0, 1), atol=0.5)


_BINS = {"bins": (3, 10), "range": ((-1.0, 2.0),)}
_ANSWER = {"chooses_dtype": True, "draws": 3, "constants": (0, 1)}
_NARROWED = {"chooses_dtype": True}  # halves give float32

ROWS = [
    Row("nd.cumsum", _along(), np.cumsum, _BAD_AXIS, mxnet=_counts_from_the_front),
    Row("np.cumsum", _along(), np.cumsum, mxnet=_counts_from_the_front),
    *(
        _like_numpy(name, _along(), _BAD_AXIS)
        for name in ("cumprod", "nancumsum", "nancumprod", "nanargmax", "nanargmin")
    ),
    *(
        _like_numpy(name, _along(keepdims=(True, False)), _BAD_AXIS)
        for name in ("nansum", "nanprod", "nanmax", "nanmin", "nanvar", "nanmedian", "ptp")
    ),
    _like_numpy("nanstd", _matrix(axis=(0, 1), ddof=(0, 1))),
    # MXNet gives these three a zero gradient.
    _like_numpy("median", _along(keepdims=(True, False)), **_NARROWED),
    _quantile("quantile", (0.3, 0.9), "interpolation", draws=6, **_NARROWED),
    _quantile("percentile", (30.0, 90.0), "interpolation", **_NARROWED),
    _quantile("nanquantile", (0.3, (0.2, 1.0)), "method"),
    _quantile("nanpercentile", (30.0,), "method"),
    Row("np.average", _along(), np.average, draws=3),
    Row("np.diff", _matrix(axis=(0, 1), n=(1, 2)), np.diff, _BAD_AXIS, draws=4),
    Row("np.ediff1d", _matrix(to_end=(None, 2.0), to_begin=(None, 1.0)), np.ediff1d, draws=4),
    Row(
        "np.trapz",
        lambda rng: pick(rng, _vectors(2), _along(flat=False, dx=(0.5,)))(rng),
        getattr(np, "trapezoid", None) or np.trapz,
        **_VIA_NUMPY,
    ),
    _like_numpy("unwrap", _matrix(axis=(0, 1), period=(2.0,), discont=(None, 1.5))),
    _like_numpy(
        "interp",
        _interp,
        ((Call(ones(2), ones(3), ones(2)), "vectors of one length"),),
        chooses_dtype=True,
        draws=6,
    ),
    _like_numpy("cov", _matrix(bias=(True, False)), chooses_dtype=True),
    _like_numpy("corrcoef", _vectors(2), chooses_dtype=True),
    _like_numpy("correlate", _correlate, ((Call(ones(2, 2), ones(2)), "vectors"),), draws=10),
    Row(
        "nd.histogram",
        lambda rng: Call(normal(rng), **chosen(rng, _BINS)),
        lambda a, **options: list(np.histogram(a, **options)),
        ((Call(ones(3), bins=0), "bins must be at least 1"),),
        **_ANSWER,
    ),
    Row(
        "np.histogram",
        lambda rng: Call(normal(rng), **chosen(rng, _BINS)),
        _listed(np.histogram),
        ((Call(ones(3), range=(1, 0)), "range must be finite and in order"),),
        **_ANSWER,
    ),
    Row(
        "np.histogram2d",
        _vectors(2, bins=(3, (2, 4))),
        _listed(np.histogram2d),
        mxnet=never,
        **_ANSWER,
    ),
    _like_numpy("histogram_bin_edges", _vectors(1, bins=(4, "sturges")), **_ANSWER),
    Row("nd.all_finite", lambda rng: Call(normal(rng)), _finite, **_ANSWER),
    Row(
        "nd.multi_all_finite",
        _some,
        _finite,
        ((Call(ones(2), num_arrays=2), "there are 1 inputs"),),
        **_ANSWER,
    ),
    Row(
        "nd.multi_sum_sq",
        lambda rng: _some(rng).map(lambda x: np.round(x * 2) / 2),  # exact in float32
        lambda *arrays, **_: np.array([np.sum(x**2) for x in arrays], np.float32),
        **_ANSWER,
    ),
    Row(
        "nd.contrib.allclose",
        _nearly_equal,
        lambda a, b, atol: np.array([np.allclose(a, b, atol=atol)], np.uint8),
        ((Call(ones(2), ones(3)), "must have one shape"),),
        mxnet=never,  # its result has shape ()
        **_ANSWER,
    ),
]
