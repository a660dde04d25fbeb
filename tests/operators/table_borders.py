"""Rows for padding, for sequences of different lengths, and for diagonals and triangles."""

import numpy as np
from rows import Call, Row, any_shape, between, never, normal, of, ones, pick, without_inputs

_IMAGES = ones(1, 1, 2, 2)


def _padding(rng):
    shape = any_shape(rng, 4) + pick(rng, (), (), (2,))
    widths = [between(rng, 0, min(size - 1, 2)) for size in shape[2:] for _ in range(2)]
    mode = pick(rng, "constant", "edge", "reflect")
    return Call(normal(rng, shape), mode=mode, pad_width=(0, 0, 0, 0, *widths), constant_value=1.5)


def _pad(data, mode, pad_width, constant_value):
    options = {"constant_values": constant_value} if mode == "constant" else {}
    return np.pad(data, np.reshape(pad_width, (-1, 2)), mode, **options)


def _np_padding(rng):
    x = normal(rng)
    widths = tuple(between(rng, 0, 9 // x.ndim, 2) for _ in x.shape)
    modes = "constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum", "mean"
    return Call(x, pad_width=pick(rng, widths, widths, widths[0]), mode=pick(rng, *modes))


def _sequences(**attributes):
    def sample(rng):
        data, axis = normal(rng, min_rank=2), between(rng, 0, 1)
        if not between(rng, 0, 4):
            return Call(data, axis=axis, **attributes)
        lengths = rng.integers(1, data.shape[axis] + 1, data.shape[1 - axis])
        return Call(data, lengths, use_sequence_length=True, axis=axis, **attributes)

    return sample


def _per_sequence(change, drops_time=False):
    def definition(data, lengths=None, use_sequence_length=False, axis=0, **attributes):
        batch = data.swapaxes(0, 1 - axis)
        lengths = [batch.shape[1]] * len(batch) if lengths is None else lengths
        pairs = zip(batch, lengths, strict=True)
        results = np.stack([change(x[:length], x[length:], **attributes) for x, length in pairs])
        return results if drops_time else results.swapaxes(0, 1 - axis)

    return definition


_BAD_SEQUENCES = (
    (Call(ones(3)), "2 or more dimensions"),
    (Call(ones(3, 2), axis=2), "axis must be 0 or 1"),
    (Call(ones(3, 2), ones(2)), "exactly when use_sequence_length"),
    (Call(ones(3, 2), ones(3), use_sequence_length=True), r"must have shape \(2,\)"),
)


def _diag(data, k, axis1=0, axis2=1):
    return np.diag(data, k) if data.ndim == 1 else np.diagonal(data, k, axis1, axis2)


def _diagonals(name):
    def sample(rng):
        data = normal(rng, min_rank=2)
        first, second = map(int, rng.permutation(data.ndim)[:2])
        offset = between(rng, 1 - data.shape[first], data.shape[second] - 1)
        return Call(data, axis1=first, axis2=second - data.ndim, **{name: offset})

    return sample


def _vector_or_matrix(rng):
    return Call(normal(rng, pick(rng, (3,), (3, 4), (4, 2))), k=between(rng, -2, 1))


def _triangle(name, definition):
    def sample(rng):
        return Call(normal(rng), k=between(rng, -3, 3))

    return Row(name, sample, definition, ((Call(ones()), "1 or more dimensions"),))


def _triangle_indices(name, definition):
    sample = without_inputs(n=[1, 4], k=[-1, 0, 2], m=[None, 3, 5])
    large = without_inputs(n=[1000])
    return Row(name, sample, lambda **sizes: list(definition(**sizes)), large=large)


ROWS = [
    Row(
        "nd.pad",
        _padding,
        _pad,
        (
            (Call(_IMAGES, mode="wrap", pad_width=(0,) * 8), "mode must be one of"),
            (Call(_IMAGES, mode="edge", pad_width=(1, 1)), "2 values for each of 4 axes"),
            (Call(ones(0), mode="edge", pad_width=(1, 1)), "cannot extend the empty axis 0"),
        ),
        draws=9,
        npx="pad",
    ),
    Row(
        "np.pad",
        _np_padding,
        np.pad,
        (
            (Call(_IMAGES, pad_width=(1, -1)), "must not be negative"),
            (Call(_IMAGES, pad_width=(1, 1, 1)), "does not fit 4 axes"),
            (Call(_IMAGES, pad_width=1, mode="edge", constant_values=2), "no constant_values"),
            (Call(_IMAGES, pad_width=1, mode="reflect", reflect_type="odd"), "not supported"),
        ),
        draws=24,
        mxnet=lambda call: call.attributes["mode"] == "constant",  # it has no other gradient
    ),
    Row(
        "np.resize",
        of((2, 3), new_shape=[4, (3, 2), (4, 7)]),
        np.resize,
        mxnet=never,  # it has no gradient
    ),
    Row(
        "nd.SequenceMask",
        _sequences(value=-2.5),
        _per_sequence(lambda x, rest, value: np.concatenate([x, np.full_like(rest, value)])),
        _BAD_SEQUENCES,
        npx="sequence_mask",
    ),
    Row(
        "nd.SequenceLast",
        _sequences(),
        _per_sequence(lambda x, rest: x[-1], drops_time=True),
        (*_BAD_SEQUENCES, (Call(ones(0, 2)), "no last step")),
        npx="sequence_last",
        mxnet=lambda call: len(call.inputs) == 2,  # without lengths, its gradient corrupts memory
    ),
    Row(
        "nd.SequenceReverse",
        _sequences(),
        _per_sequence(lambda x, rest: np.concatenate([x[::-1], rest])),
        _BAD_SEQUENCES,
        draws=10,
        npx="sequence_reverse",
        mxnet=lambda call: call.attributes["axis"] == 0,  # it refuses axis 1
    ),
    Row(
        "nd.diag",
        lambda rng: pick(rng, _diagonals("k"), _vector_or_matrix)(rng),
        _diag,
        ((Call(ones(2, 2), axis1=1, axis2=-1), "must be different axes"),),
        draws=10,
        large=of((1000,), k=[0]),
    ),
    Row(
        "np.diag",
        _vector_or_matrix,
        np.diag,
        ((Call(_IMAGES), "1 or 2 dimensions"),),
        large=of((1000,), k=[0]),
    ),
    Row("np.diagflat", of((2, 2), k=[-1, 0, 2]), np.diagflat, large=of((10, 100), k=[0])),
    Row("np.diagonal", _diagonals("offset"), np.diagonal, ((Call(ones(3)), "2 or more"),)),
    _triangle("np.tril", np.tril),
    _triangle("np.triu", np.triu),
    Row(
        "np.tri",
        without_inputs(N=[3], M=[None, 2, 5], k=[-4, -1, 0, 2], dtype=["int32", "float32"]),
        np.tri,
        ((Call(N=-1), "N must be at least 0"),),
        large=without_inputs(N=[1000]),
    ),
    _triangle_indices("np.tril_indices", np.tril_indices),
    _triangle_indices("np.triu_indices", np.triu_indices),
]
