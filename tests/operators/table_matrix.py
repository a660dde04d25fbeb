"""Rows for products."""

import functools

import numpy as np
from rows import Call, Row, any_shape, between, chosen, never, normal, of, ones, pick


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


def _pairs(*shapes, **choices):
    """Sample operands with one of the given lists of shapes."""
    return lambda rng: Call(*(normal(rng, x) for x in pick(rng, *shapes)), **chosen(rng, choices))


def _cases(*cases):
    """Sample operands from cases, each of which is their shapes and then a dict of attributes."""

    def sample(rng):
        *shapes, attributes = pick(rng, *cases)
        return Call(*(normal(rng, shape) for shape in shapes), **attributes)

    return sample


def _einsum(rng):
    subscripts = pick(rng, *_SUBSCRIPTS)
    sizes = {"i": 2, "j": 3, "k": 4, "l": 2, ".": 2}
    terms = subscripts.split("->")[0].replace("...", ".").split(",")
    operands = [normal(rng, [sizes[letter] for letter in term]) for term in terms]
    return Call(*operands, subscripts=subscripts, optimize=pick(rng, False, True))


def _khatri_rao(*matrices):
    return np.stack(
        [functools.reduce(np.kron, x) for x in zip(*(m.T for m in matrices), strict=True)], 1
    )


def _cross(a, b, axisa=-1, axisb=-1, axisc=-1, axis=None):
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else [axis] * 3
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    spatial = (np.concatenate([x, 0 * x], -1)[..., :3] for x in (a, b))
    product = np.cross(*spatial)
    return product[..., 2] if a.shape[-1] == b.shape[-1] == 2 else np.moveaxis(product, -1, axisc)


def _heads(x, heads, part, parts):
    return x.reshape(len(x), x.shape[1] * heads, parts, -1)[:, :, part]


def _scores(queries, keys):
    return np.einsum("qbd,kbd->bqk", queries, keys) / np.sqrt(keys.shape[-1])


def _context(values, attention, heads):
    context = np.einsum("bqk,kbd->qbd", attention, values)
    return context.reshape(len(context), -1, heads * values.shape[-1])


def _interleaved(name, small, large, definition):
    bad = Call(*(ones(*shape) for shape in small), heads=5)
    return Row(
        f"nd.contrib.interleaved_matmul_{name}",
        _pairs(small, heads=[2]),
        definition,
        ((bad, "a multiple of"),),
        npx=f"interleaved_matmul_{name}",
        draws=1,
        large=_pairs(large, heads=[8]),
        mxnet=never,  # it takes float32 only
    )


def _windowed(first, second):
    """Sample two arrays, each a "score", a "vector" or "lengths", and a dilation."""

    def sample(rng):
        large = any_shape(rng)[0] > 4
        w, symmetric = 16 if large else between(rng, 1, 3), pick(rng, True, False)
        shape, size = ((4, 512, 8), 64) if large else ((2, 5, 2), 3)
        sizes = {"score": w * (1 + symmetric) + 1, "vector": size}
        x, dilation = normal(rng, (*shape, sizes[first])), rng.integers(1, 4, shape[2], np.int32)
        if second == "lengths":
            inputs = x, dilation, rng.integers(1, shape[1] + 1, shape[0], np.int32)
        else:
            inputs = x, normal(rng, (*shape, sizes[second])), dilation
        return Call(*inputs, w=w, symmetric=symmetric)

    return sample


def _seen(time, dilation, w, symmetric):
    """Mark, by time, head and place in the window, the time that is seen."""
    offsets = dilation[:, None] * np.arange(-w, w * symmetric + 1)
    return (np.arange(time)[:, None, None] + offsets)[..., None] == np.arange(time)


def _window_mask(score, dilation, lengths, **window):
    valid = np.arange(score.shape[1]) < lengths[:, None]
    seen = _seen(score.shape[1], dilation, **window)
    return np.einsum("thjs,bt,bs->bthj", seen, valid, valid).astype(np.float32)


def _sliding(name, sample, definition, **options):
    # MXNet takes float32 only.
    return Row(f"npx.sldwin_atten_{name}", sample, definition, mxnet=never, draws=4, **options)


_SUBSCRIPTS = ("ij,jk", "ij,kj->ki", "ii", "ii->i", "iji->j", "ij->", "ji", "i,j", "ij,ij->i")
_SUBSCRIPTS += ("...ij,...jk", "i...j,j", "ij,jk,kl->li", "ijk,ji,l->kl", "ij,j->ji", ",ij", "i")
_SQUARES = _pairs([(1024, 1024)] * 2)
_VECTORS = _pairs([(1024,)] * 2)
_MISMATCH = ((Call(ones(2, 3), ones(4, 2)), "differ in size: 3 and 4"),)

ROWS = [
    Row("nd.dot", _dot, _dot_definition, _MISMATCH, draws=12, large=_SQUARES),
    Row(
        "nd.batch_dot",
        _batch_dot,
        lambda lhs, rhs, **options: np.matmul(*_oriented(lhs, rhs, **options)),
        ((Call(ones(2, 3, 4), ones(3, 4, 2)), "equal batches"),),
        npx="batch_dot",
        large=_pairs([(64, 128, 64), (64, 64, 128)]),
        draws=12,
    ),
    Row("np.dot", _stacks, np.dot, _MISMATCH, draws=16, large=_SQUARES),
    # Where both stacks broadcast, MXNet 2.0's gradient disagrees with finite differences.
    Row(
        "np.matmul",
        _stacks,
        np.matmul,
        _MISMATCH,
        draws=16,
        mxnet=lambda call: call.inputs[0].ndim < 4,
        large=_pairs([(64, 128, 128)] * 2),
    ),
    Row(
        "np.einsum",
        _einsum,
        lambda *operands, subscripts, optimize: np.einsum(subscripts, *operands),
        (
            (Call(ones(2, 3), subscripts="ii"), "'i' has different sizes"),
            (Call(ones(2, 3), subscripts="i"), "do not fit"),
            (Call(ones(2), subscripts="i->j"), "among the inputs"),
            (Call(ones(2), subscripts="i,i"), "need 2 operands"),
            (Call(ones(2), subscripts="1"), "must be letters"),
        ),
        draws=24,
        mxnet=never,  # it takes no `subscripts=`
        large=_pairs([(64, 128, 32)] * 2, subscripts=["bik,bjk->bij"]),
    ),
    Row(
        "np.tensordot",
        _cases(
            ((2, 3, 4), (3, 4, 2), {}),
            ((2, 3), (2,), {"axes": 0}),
            ((2, 3, 4), (4, 5, 2), {"axes": ([2, 0], [0, -1])}),
            ((3, 2), (4, 3), {"axes": (0, 1)}),
        ),
        np.tensordot,
        ((Call(ones(2, 3), ones(3, 2)), "differ in size"),),
        draws=8,
        large=_pairs([(1024, 32, 32), (32, 32, 1024)]),
    ),
    Row("np.inner", _pairs([(3,), (3,)], [(2, 4, 3), (5, 3)]), np.inner, draws=3, large=_SQUARES),
    Row("np.outer", _pairs([(3,), (2,)], [(2, 2), (3,)]), np.outer, draws=3, large=_VECTORS),
    Row("np.vdot", _pairs([(2, 3), (6,)]), np.vdot, draws=1, large=_SQUARES),
    Row(
        "np.kron",
        _pairs([(2, 3), (3, 2)], [(2,), (2, 1, 3)], [(2, 3), (4,)]),
        np.kron,
        large=_pairs([(32, 32)] * 2),
    ),
    Row(
        "nd.khatri_rao",
        _pairs([(2, 3)], [(2, 3), (4, 3)], [(2, 2), (3, 2), (2, 2)]),
        _khatri_rao,
        ((Call(ones(2, 3), ones(2, 2)), "as many columns"),),
        mxnet=never,  # it has no gradient
        large=_pairs([(128, 64)] * 2),
    ),
    Row(
        "np.cross",
        _cases(
            ((4, 3), (3,), {}),
            ((4, 2), (4, 2), {}),
            ((2, 4), (3, 4), {"axis": 0}),
            ((3, 4), (4, 2), {"axisa": 0, "axisc": 0}),
        ),
        _cross,
        ((Call(ones(4), ones(4)), "2 or 3 components"),),
        draws=8,
        mxnet=lambda call: call.inputs[1].ndim > 1,  # its backward cannot broadcast
        large=_pairs([(1 << 18, 3)] * 2),
    ),
    Row(
        "np.trace",
        of((3, 4, 2), offset=(0, 1, -1, 5), axis1=(0, -1), axis2=(1,)),
        np.trace,
        ((Call(ones(3)), "2 or more dimensions"),),
        large=of((128, 128, 64)),
    ),
    Row(
        "np.polyval",
        lambda rng: Call(normal(rng, between(rng, 1, 4)), normal(rng)),
        np.polyval,
        ((Call(ones(2, 2), ones(2)), "1 dimension"),),
    ),
    Row(
        "np.linalg.vecdot",
        _pairs([(3, 3), (3, 3)], axis=(None, 0, -1)),
        lambda a, b, axis: (a.conj() * b).sum(axis),
        mxnet=never,  # it crashes, or gives an outer product
    ),
    Row(
        "np.linalg.multi_dot",
        _pairs([(2, 3), (3, 4)], [(3,), (3, 4), (4, 2), (2,)], [(4, 1), (1, 4), (4, 2)]),
        np.linalg.multi_dot,
        ((Call(ones(2, 2)), "two or more matrices"),),
        takes_list=True,
        mxnet=never,  # it has no gradient
    ),
    Row("nd.contrib.div_sqrt_dim", of(), lambda x: x / np.sqrt(x.shape[-1]), draws=2),
    _interleaved(
        "selfatt_qk",
        [(3, 2, 12)],
        [(128, 8, 1536)],
        lambda x, heads: _scores(_heads(x, heads, 0, 3), _heads(x, heads, 1, 3)),
    ),
    _interleaved(
        "selfatt_valatt",
        [(3, 2, 12), (4, 3, 3)],
        [(128, 8, 1536), (64, 128, 128)],
        lambda x, attention, heads: _context(_heads(x, heads, 2, 3), attention, heads),
    ),
    _interleaved(
        "encdec_qk",
        [(5, 2, 6), (3, 2, 12)],
        [(128, 8, 512), (128, 8, 1024)],
        lambda q, x, heads: _scores(_heads(q, heads, 0, 1), _heads(x, heads, 0, 2)),
    ),
    _interleaved(
        "encdec_valatt",
        [(3, 2, 12), (4, 5, 3)],
        [(128, 8, 1024), (64, 128, 128)],
        lambda x, attention, heads: _context(_heads(x, heads, 1, 2), attention, heads),
    ),
    _sliding(
        "score",
        _windowed("vector", "vector"),
        lambda q, k, d, **window: np.einsum("bthd,thjs,bshd->bthj", q, _seen(5, d, **window), k),
    ),
    _sliding(
        "context",
        _windowed("score", "vector"),
        lambda a, v, d, **window: np.einsum("bthj,thjs,bshd->bthd", a, _seen(5, d, **window), v),
    ),
    _sliding("mask_like", _windowed("score", "lengths"), _window_mask, chooses_dtype=True),
]
