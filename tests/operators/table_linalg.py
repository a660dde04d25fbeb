"""Rows for linear algebra."""

import functools

import numpy as np
from rows import Call, Row, any_shape, chosen, never, normal, of, ones, pick

FLAGS = (False, True)


def _t(x):
    return x.swapaxes(-1, -2)


def _square(rng):
    """Draw well-conditioned matrices whose eigenvalues are real and apart, even if mirrored."""
    *stack, order = any_shape(rng, 2)[-3:-1]
    noise = normal(rng, (*stack, order, order)) / order
    return 0.04 * noise + np.diag(np.linspace(0.6, 1.6, order))


def _squares(**choices):
    return lambda rng: Call(_square(rng), **chosen(rng, choices))


def _matrices(*forms, **choices):
    """Sample matrices of full rank, each "wide", "square" or "tall"."""

    def sample(rng):
        a, form = _square(rng), pick(rng, *forms)
        wide = np.concatenate([a, 0.2 * normal(rng, (*a.shape[:-1], 2))], -1)
        return Call({"wide": wide, "square": a, "tall": _t(wide)}[form], **chosen(rng, choices))

    return sample


def _gemm(with_addend):
    def sample(rng):
        options = chosen(rng, {"transpose_a": FLAGS, "transpose_b": FLAGS, "alpha": (1.0, -0.5)})
        *stack, rows, columns = any_shape(rng, 2)
        a, b = normal(rng, (*stack, rows, rows + 1)), normal(rng, (*stack, rows + 1, columns))
        inputs = [_t(a) if options["transpose_a"] else a, _t(b) if options["transpose_b"] else b]
        if with_addend:
            inputs.append(normal(rng, (*stack, rows, columns)))
            options["beta"] = pick(rng, 1.0, 0.0, 2.0)
        axis = pick(rng, -2, 0) if rows < 5 else -2
        return Call(*(np.moveaxis(x, -2, axis) for x in inputs), axis=axis, **options)

    return sample


def _gemm_definition(a, b, c=0, *, transpose_a, transpose_b, alpha, axis, beta=0):
    a, b = np.moveaxis(a, axis, -2), np.moveaxis(b, axis, -2)
    product = (_t(a) if transpose_a else a) @ (_t(b) if transpose_b else b)
    return alpha * np.moveaxis(product, -2, axis) + beta * c


def _triangular(rng):
    options = chosen(rng, {"transpose": FLAGS, "rightside": FLAGS, "lower": FLAGS, "alpha": (1, 2)})
    a = _square(rng)
    b = normal(rng, (*a.shape[:-1], a.shape[-1] + 1))
    return Call(a, _t(b) if options["rightside"] else b, **options)


def _triangle(a, lower):
    return np.tril(a) if lower else np.triu(a)


def _with_triangle(prepare):
    def definition(a, b, transpose, rightside, lower, alpha):
        factor = prepare(_t(_triangle(a, lower)) if transpose else _triangle(a, lower))
        return alpha * (b @ factor if rightside else factor @ b)

    return definition


def _cholesky(a, upper):
    return _t(np.linalg.cholesky(_t(a))) if upper else np.linalg.cholesky(a)


def _potri(a, lower):
    factor = np.tril(a if lower else _t(a))
    return np.linalg.inv(factor @ _t(factor))


def _signs(rows):
    return np.sign(np.take_along_axis(rows, np.abs(rows).argmax(-1)[..., None], -1))


def _eigh(a, upper=False):
    values, vectors = np.linalg.eigh(a, "U" if upper else "L")
    return [values, vectors * _t(_signs(_t(vectors)))]


def _svd(a):
    u, s, v = np.linalg.svd(a, full_matrices=False)
    return [u * _t(_signs(v)), s, v * _signs(v)]


def _packed_places(order, offset, lower):
    rows, columns = np.tril_indices(order, -abs(offset))
    return (..., rows, columns) if (offset < 0 if offset else lower) else (..., columns, rows)


def _maketrian(values, offset, lower):
    order = 3 + abs(offset)
    out = np.zeros((*values.shape[:-1], order, order), values.dtype)
    out[_packed_places(order, offset, lower)] = values
    return out


def _system(rng):
    a = _square(rng)
    return Call(a, normal(rng, pick(rng, a.shape[:-1], (*a.shape[:-1], a.shape[-1] + 1))))


def _solve(a, b):
    return np.linalg.solve(a, b[..., None])[..., 0] if b.ndim < a.ndim else np.linalg.solve(a, b)


def _tensor(rng, *shape):
    return (np.eye(6) + 0.1 * normal(rng, (6, 6))).reshape(shape)


def _least_squares(rng):
    a = _matrices("wide", "square", "tall")(rng).inputs[0]
    a = a.reshape(-1, *a.shape[-2:])[0]
    return Call(a, normal(rng, pick(rng, (len(a),), (len(a), 2))), rcond=pick(rng, None, -1, 0.01))


def _lstsq(a, b, rcond):
    x, residuals, rank, s = np.linalg.lstsq(a, b, rcond)
    return [x, residuals, np.int64(rank), s]


def _norm(rng):
    x = normal(rng, min_rank=2)
    vector = {"ord": (None, 0, 1, 2, 3, -1.5, "inf", "-inf"), "axis": (0, -1)}
    matrix = {"ord": (None, "fro", "nuc", 1, -1, 2, -2, "inf", "-inf"), "axis": ((0, 1), (-1, 0))}
    options = chosen(rng, pick(rng, {}, vector, vector, matrix, matrix))
    return Call(x, keepdims=pick(rng, *FLAGS), **options)


def _norm_definition(x, ord=None, axis=None, keepdims=False):
    return np.linalg.norm(x, float(ord) if ord in ("inf", "-inf") else ord, axis, keepdims)


def _nd(function):
    """Adapt a definition to `nd`, whose results have an axis."""
    return lambda a: [np.atleast_1d(x) for x in function(a)]


_NOT_SQUARE = ((Call(ones(2, 3)), "square matrices"),)
_SINGULAR = ((Call(ones(2, 2)), "singular"), *_NOT_SQUARE)
_INDEFINITE = ((Call(-ones(2, 2)), "not positive definite"), *_NOT_SQUARE)
_ALL_FORMS = ("wide", "square", "tall")
_OFFSETS = {"offset": (0, 0, 1, -2)}

_Row = functools.partial(Row, draws=3)
# These read one triangle, but their gradient is symmetric. See test_linalg.py.
_Symmetric = functools.partial(_Row, differentiable=False)
# MXNet gives these a zero gradient, or none.
_Unjudged = functools.partial(_Row, mxnet=never)

ROWS = [
    Row(
        "nd.linalg.gemm2",
        _gemm(with_addend=False),
        _gemm_definition,
        (
            (Call(ones(2, 3, 3), ones(1, 3, 3)), "equal stacks"),
            (Call(ones(2, 2), ones(2, 2), axis=1), "must not be the last"),
        ),
    ),
    Row(
        "nd.linalg.gemm",
        _gemm(with_addend=True),
        _gemm_definition,
        ((Call(ones(2, 3), ones(3, 2), ones(1, 2)), "product's shape"),),
    ),
    Row(
        "nd.linalg.trmm",
        _triangular,
        _with_triangle(np.asarray),
        ((Call(ones(2, 2), ones(3, 2)), "must have 2 rows"),),
    ),
    Row(
        "nd.linalg.trsm",
        _triangular,
        _with_triangle(np.linalg.inv),
        ((Call(0 * ones(2, 2), ones(2, 2)), "singular"),),
        draws=10,
    ),
    _Row(
        "nd.linalg.syrk",
        _matrices("wide", "tall", transpose=FLAGS, alpha=(1, 0.5)),
        lambda a, transpose, alpha: alpha * (_t(a) @ a if transpose else a @ _t(a)),
    ),
    _Symmetric(
        "nd.linalg.potrf",
        _squares(lower=FLAGS),
        lambda a, lower: _cholesky(a, not lower),
        _INDEFINITE,
    ),
    _Row("nd.linalg.potri", _squares(lower=FLAGS), _potri, _NOT_SQUARE),
    _Row(
        "nd.linalg.gelqf",
        _matrices("wide", "square"),
        lambda a: list(map(_t, np.linalg.qr(_t(a)))),
        ((Call(ones(3, 2)), "no more rows"),),
    ),
    _Symmetric("nd.linalg.syevd", _squares(), lambda a: [_t(_eigh(a)[1]), _eigh(a)[0]]),
    _Row(
        "nd.linalg.sumlogdiag",
        _squares(),
        _nd(lambda a: [np.log(a.diagonal(0, -2, -1)).sum(-1)]),
        _NOT_SQUARE,
    ),
    _Row(
        "nd.linalg.extractdiag",
        of((2, 3, 3), **_OFFSETS),
        lambda a, offset: a.diagonal(offset, -2, -1),
        ((Call(ones(2, 2), offset=2), "lies outside"), *_NOT_SQUARE),
        large=_squares(),
    ),
    _Row(
        "nd.linalg.makediag",
        of((2, 3), **_OFFSETS),
        lambda a, offset: np.apply_along_axis(np.diag, -1, a, offset),
        large=of((64, 128)),
    ),
    Row(
        "nd.linalg.extracttrian",
        of((2, 5, 5), lower=FLAGS, **_OFFSETS),
        lambda a, offset, lower: a[_packed_places(5, offset, lower)],
        large=_squares(),
    ),
    Row(
        "nd.linalg.maketrian",
        of((2, 6), lower=FLAGS, **_OFFSETS),
        _maketrian,
        ((Call(ones(4)), "fill a triangle"),),
        large=of((64, 128 * 129 // 2)),
    ),
    _Row("nd.linalg.inverse", _squares(), np.linalg.inv, _SINGULAR),
    _Row("nd.linalg.det", _squares(), _nd(lambda a: [np.linalg.det(a)]), _NOT_SQUARE),
    _Row("nd.linalg.slogdet", _squares(), _nd(np.linalg.slogdet)),
    _Row("np.linalg.inv", _squares(), np.linalg.inv, _SINGULAR),
    _Row("np.linalg.det", _squares(), np.linalg.det),
    _Row("np.linalg.slogdet", _squares(), lambda a: list(np.linalg.slogdet(a))),
    _Symmetric("np.linalg.cholesky", _squares(upper=FLAGS), _cholesky, _INDEFINITE),
    Row("np.linalg.qr", _matrices(*_ALL_FORMS), lambda a: list(np.linalg.qr(a))),
    Row(
        "np.linalg.svd",
        _matrices(*_ALL_FORMS),
        _svd,
        ((Call(np.inf * ones(2, 2)), "infinity or NaN"), (Call(ones(2)), "at least 2")),
        mxnet=lambda call: call.inputs[0].shape[-2] <= call.inputs[0].shape[-1],
        large=_matrices("wide"),
    ),
    _Row("np.linalg.svdvals", _matrices("wide", "square"), lambda a: _svd(a)[1]),
    _Symmetric("np.linalg.eigh", _squares(upper=FLAGS), _eigh, _NOT_SQUARE, mxnet=never),
    _Symmetric(
        "np.linalg.eigvalsh",
        _squares(upper=FLAGS),
        lambda a, upper: _eigh(a, upper)[0],
        mxnet=never,
    ),
    _Unjudged("np.linalg.eig", _squares(), lambda a: list(np.linalg.eig(a)), _NOT_SQUARE),
    _Unjudged("np.linalg.eigvals", _squares(), np.linalg.eigvals),
    Row(
        "np.linalg.solve",
        _system,
        _solve,
        ((Call(ones(2, 2), ones(2)), "singular"), (Call(ones(2, 2), ones(3)), "does not fit")),
        mxnet=lambda call: call.inputs[1].ndim != 2,  # its backward fails on a stack of vectors
    ),
    _Row(
        "np.linalg.tensorinv",
        lambda rng: Call(_tensor(rng, 2, 3, 6)),
        np.linalg.tensorinv,
        ((Call(ones(2, 3), ind=1), "square matrix"),),
        draws=1,
    ),
    _Row(
        "np.linalg.tensorsolve",
        lambda rng: Call(_tensor(rng, 6, 2, 3), normal(rng, 6), axes=pick(rng, None, (1,))),
        np.linalg.tensorsolve,
        ((Call(ones(2, 3), ones(2)), "square system"),),
    ),
    _Unjudged(
        "np.linalg.matrix_power", _squares(n=(-3, -1, 0, 1, 2, 5)), np.linalg.matrix_power, draws=6
    ),
    _Unjudged("np.linalg.pinv", _matrices(*_ALL_FORMS, rcond=[1e-6]), np.linalg.pinv, draws=6),
    _Unjudged(
        "np.linalg.lstsq",
        _least_squares,
        _lstsq,
        ((Call(ones(2, 2), ones(3)), "as many rows"),),
        draws=6,
        shaped_by_values=True,
    ),
    _Row(
        "np.linalg.matrix_rank",
        _matrices(*_ALL_FORMS),
        lambda a: np.asarray(np.linalg.matrix_rank(a), np.int64),
        constants=(0,),
    ),
    Row(
        "np.linalg.norm",
        _norm,
        _norm_definition,
        (
            (Call(ones(2, 2), ord=3), "ord of a matrix"),
            (Call(ones(2, 2, 2), axis=(0, 1, 2)), "one or two"),
        ),
        draws=20,
        large=of(),
        mxnet=lambda call: (
            call.attributes.get("ord") not in (2, -2, "nuc") or call.inputs[0].ndim == 2
        ),
    ),
    _Row(
        "np.linalg.matrix_norm",
        _matrices("wide", ord=("fro", "nuc")),
        lambda x, ord: np.linalg.norm(x, ord, (-2, -1)),
    ),
    _Row(
        "np.linalg.vector_norm",
        lambda rng: Call(normal(rng, min_rank=2), **chosen(rng, {"axis": (None, 0, (0, 1))})),
        lambda x, axis: np.sqrt((abs(x) ** 2).sum(axis)),
    ),
    _Unjudged("np.linalg.cond", _squares(p=(None, -2, 1, "fro")), np.linalg.cond, draws=6),
    _Row(
        "np.linalg.diagonal",
        of((3, 4), offset=(0, 1, -2)),
        lambda a, offset: a.diagonal(offset),
    ),
    _Row("np.linalg.matrix_transpose", _matrices("wide"), _t),
]
