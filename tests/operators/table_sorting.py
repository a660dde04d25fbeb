"""Rows for sorting, searching and sets."""

import numpy as np
from rows import Call, Row, any_axis, any_shape, between, chosen, never, normal, ones, pick


def _distinct(rng, min_rank=1):
    """Sample values far enough apart to keep their order in any dtype, if there are few."""
    shape = any_shape(rng, min_rank)
    return (rng.permutation(np.prod(shape)).reshape(shape) - np.prod(shape) // 2) / 4


def _along_axis(**choices):
    def sample(rng):
        data = _distinct(rng)
        return Call(data, axis=pick(rng, -1, -1, None, any_axis(rng, data)), **chosen(rng, choices))

    return sample


def _in_rows(**attributes):
    return lambda rng: Call(normal(rng), axis=-1, **attributes)


def _argsort(data, axis, is_ascend=True, dtype="int64", descending=False):
    signed = data if is_ascend and not descending else -data
    return np.argsort(signed, axis, kind="stable").astype(dtype)


def _sort(data, axis, **direction):
    source = data.ravel() if axis is None else data
    return np.take_along_axis(source, _argsort(data, axis, **direction), axis)


def _topk(rng):
    data = _distinct(rng)
    axis = pick(rng, None, any_axis(rng, data))
    choices = {"ret_typ": ("value", "indices", "mask", "both"), "is_ascend": (False, True)}
    k = between(rng, 1, data.size if axis is None else data.shape[axis])
    return Call(data, axis=axis, k=k, dtype="int32", **chosen(rng, choices))


def _topk_definition(data, axis, k, ret_typ, is_ascend, dtype):
    order = _argsort(data, axis, is_ascend, dtype)
    indices = order.take(range(k), axis)
    values = _sort(data, axis, is_ascend=is_ascend).take(range(k), axis)
    mask = (np.argsort(order, axis) < k).reshape(data.shape).astype(float)
    return {"value": values, "indices": indices, "mask": mask, "both": [values, indices]}[ret_typ]


def _partition(rng):
    data = _distinct(rng)
    axis = any_axis(rng, data)
    return Call(data, kth=between(rng, -data.shape[axis], data.shape[axis] - 1), axis=axis)


def _few(rng, shape=None):
    """Sample integers with many ties and zeros."""
    return rng.integers(-1, 3, any_shape(rng) if shape is None else shape)


def _of_few(rng):
    return Call(_few(rng))


def _two_sets(**choices):
    def sample(rng):
        sets = (rng.integers(0, 12, any_shape(rng)) for _ in range(2))
        return Call(*sets, **chosen(rng, choices))

    return sample


def _boolean_mask(rng):
    data = normal(rng)
    return Call(data, np.arange(len(data)) % 2 - 1)


def _unique(rng):
    data = _few(rng) // 2
    flags = dict.fromkeys(("return_index", "return_inverse", "return_counts"), (False, True))
    return Call(data, axis=pick(rng, None, any_axis(rng, data)), **chosen(rng, flags))


def _unique_definition(data, **options):
    found = np.unique(data, **options)
    return [found[0], *map(np.ravel, found[1:])] if isinstance(found, tuple) else found


def _bincount(rng):
    bins = rng.integers(0, 6, np.prod(any_shape(rng)))
    weights = pick(rng, [], [normal(rng, bins.shape)])
    return Call(bins, *weights, minlength=pick(rng, 0, 8))


def _digitize(rng):
    bins = np.array([-1, 1, 1, 2])[:: pick(rng, 1, -1)]
    return Call(_few(rng), bins, right=pick(rng, False, True))


def _listed(function):
    def definition(*inputs, **attributes):
        found = function(*inputs, **attributes)
        return list(found) if isinstance(found, tuple) else found

    return definition


def _by_values(name, sample, definition, *errors, draws=4, **options):
    return Row(name, sample, _listed(definition), errors, draws, shaped_by_values=True, **options)


# MXNet hands some of these to NumPy, and then cannot record them.
_UNRECORDED = {"mxnet": never, "draws": 4}

ROWS = [
    Row(
        "nd.topk",
        _topk,
        _topk_definition,
        (
            (Call(ones(3), k=4), "k must be at most 3"),
            (Call(ones(300), dtype="uint8"), "cannot hold the indices"),
        ),
        npx="topk",
        draws=12,
        large=_in_rows(k=5, ret_typ="both"),
    ),
    Row(
        "nd.sort",
        _along_axis(is_ascend=(False, True)),
        _sort,
        ((Call(ones(3, dtype=complex)), "must be real"),),
        mxnet=lambda call: call.attributes["axis"] == -1,
        large=_in_rows(),
    ),
    Row(
        "nd.argsort",
        _along_axis(is_ascend=(False, True), dtype=("float32", "int32")),
        _argsort,
        large=_in_rows(),
    ),
    Row("np.sort", _along_axis(descending=(False, True)), _sort, draws=4, large=_in_rows()),
    Row("np.argsort", _along_axis(descending=(False, True)), _argsort, draws=4, large=_in_rows()),
    Row("np.msort", lambda rng: Call(_distinct(rng)), lambda a: np.sort(a, 0), **_UNRECORDED),
    Row(
        "np.lexsort",
        lambda rng: Call(*_few(rng, (3, *any_shape(rng))), axis=pick(rng, 0, -1)),
        np.lexsort,
        takes_list=True,
        **_UNRECORDED,
    ),
    Row(
        "np.argpartition",
        _partition,
        np.argpartition,
        ((Call(ones(3), kth=3), "kth must lie within"),),
        **_UNRECORDED,
    ),
    Row("np.partition", _partition, np.partition, **_UNRECORDED),
    _by_values("np.nonzero", _of_few, np.nonzero),
    _by_values("npx.nonzero", _of_few, np.argwhere),
    _by_values("np.flatnonzero", _of_few, np.flatnonzero),
    _by_values("np.argwhere", _of_few, np.argwhere, **_UNRECORDED),
    Row(
        "np.count_nonzero",
        lambda rng: Call(_few(rng), axis=pick(rng, None, -1), keepdims=pick(rng, False, True)),
        lambda a, **options: np.int64(np.count_nonzero(a, **options)),
        **_UNRECORDED,
    ),
    _by_values(
        "nd.contrib.boolean_mask",
        _boolean_mask,
        lambda data, index: data[index != 0],
        (Call(ones(2, 3), [1]), r"index must have shape \(2,\)"),
    ),
    _by_values(
        "np.compress",
        lambda rng: Call(_few(rng, 3), normal(rng, (3, 4)), axis=pick(rng, None, 0, -1)),
        np.compress,
        (Call([0, 0, 1], ones(2)), "index 2 is out of bounds"),
        **_UNRECORDED,
    ),
    _by_values(
        "np.extract",
        lambda rng: Call(_few(rng, (4, 3)), normal(rng, (3, 4))),
        np.extract,
        **_UNRECORDED,
    ),
    Row(
        "np.choose",
        lambda rng: Call(_few(rng, (3, 1)), normal(rng, (2, 4)), mode=pick(rng, "clip", "wrap")),
        np.choose,
        ((Call([2], ones(2, 1)), "index 2 is out of bounds"),),
        **_UNRECORDED,
    ),
    Row(
        "np.searchsorted",
        lambda rng: Call(np.sort(_few(rng, 5)), _few(rng), side=pick(rng, "left", "right")),
        np.searchsorted,
        ((Call(ones(2, 2), ones(1)), "a must be 1-D"),),
        **_UNRECORDED,
    ),
    Row(
        "np.digitize",
        _digitize,
        np.digitize,
        ((Call([0], [0, 2, 1]), "increasing or decreasing"),),
        mxnet=never,
    ),
    _by_values(
        "np.bincount",
        _bincount,
        np.bincount,
        (Call([-1]), "must not be negative"),
        (Call(ones(2)), "must hold integers"),
        mxnet=lambda call: len(call.inputs) == 1,  # it gives weights a zero gradient
    ),
    _by_values("np.unique", _unique, _unique_definition, draws=12),
    Row("np.isin", _two_sets(invert=(False, True)), np.isin, **_UNRECORDED),
    Row("np.in1d", _two_sets(), lambda *sets: np.isin(*sets).ravel(), **_UNRECORDED),
    _by_values("np.intersect1d", _two_sets(return_indices=(0, 1)), np.intersect1d, **_UNRECORDED),
    _by_values("np.setdiff1d", _two_sets(), np.setdiff1d, **_UNRECORDED),
    _by_values("np.setxor1d", _two_sets(), np.setxor1d, **_UNRECORDED),
    _by_values("np.union1d", _two_sets(), np.union1d, **_UNRECORDED),
]
