"""Rows for matrix products."""

import numpy as np
from rows import Call, Row, between, normal, ones, pick


def _transposes(rng):
    return {"transpose_a": pick(rng, True, False), "transpose_b": pick(rng, True, False)}


def _dot(rng):
    options, inner = _transposes(rng), between(rng, 1, 5)
    rows, columns = (between(rng, 1, 4, between(rng, 1, 2)) for _ in range(2))
    lhs = normal(rng, (inner, *rows) if options["transpose_a"] else (*rows, inner))
    rhs = normal(rng, (*columns, inner) if options["transpose_b"] else (inner, *columns))
    return Call(lhs, rhs, **options)


def _dot_definition(lhs, rhs, transpose_a, transpose_b):
    return np.tensordot(lhs, rhs, (0 if transpose_a else -1, -1 if transpose_b else 0))


def _batch_dot(rng):
    options = _transposes(rng)
    lhs, rhs = normal(rng, (2, 3, 4)), normal(rng, (2, 4, 5))
    return Call(*_oriented(lhs, rhs, **options), **options)


def _oriented(lhs, rhs, transpose_a, transpose_b):
    return lhs.swapaxes(1, 2) if transpose_a else lhs, rhs.swapaxes(1, 2) if transpose_b else rhs


def _stacks(rng):
    lhs = pick(rng, (4,), (3, 4), (2, 3, 4), (5, 1, 3, 4))
    return Call(normal(rng, lhs), normal(rng, pick(rng, (4,), (4, 2), (2, 4, 3))))


_MISMATCH = ((Call(ones(2, 3), ones(4, 2)), "differ in size: 3 and 4"),)

ROWS = [
    Row("nd.dot", _dot, _dot_definition, _MISMATCH, draws=12),
    Row(
        "nd.batch_dot",
        _batch_dot,
        lambda lhs, rhs, **options: np.matmul(*_oriented(lhs, rhs, **options)),
        ((Call(ones(2, 3, 4), ones(3, 4, 2)), "equal batches"),),
        npx="batch_dot",
        draws=12,
    ),
    Row("np.dot", _stacks, np.dot, _MISMATCH, draws=16),
    # Where both stacks broadcast, MXNet 2.0's gradient disagrees with finite differences.
    Row(
        "np.matmul",
        _stacks,
        np.matmul,
        _MISMATCH,
        draws=16,
        mxnet=lambda call: call.inputs[0].ndim < 4,
    ),
]
