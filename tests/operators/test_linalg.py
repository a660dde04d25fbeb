"""What the table cannot say about products and linear algebra."""

import numpy as np
import pytest
from checks import assert_close

import mxops as mx
from mxops import numpy as mnp

linalg = mnp.linalg


def draw(rng, *shape, dtype=float):
    values = rng.standard_normal(shape)
    return values + 1j * rng.standard_normal(shape) if dtype is complex else values


def results_of(function, *arrays):
    results = function(*arrays)
    return list(results) if isinstance(results, (list, tuple)) else [results]


def check_gradient(function, inputs, rng):
    """Compare with finite differences. For complex numbers the convention is PyTorch's."""
    arrays = list(map(mnp.array, inputs))
    for array in arrays:
        array.attach_grad()
    with mx.autograd.record():
        results = results_of(function, *arrays)
    heads = [draw(rng, *y.shape, dtype=complex if y.dtype == complex else float) for y in results]
    mx.autograd.backward(results, [mnp.array(np.asarray(head)) for head in heads])
    steps = [
        1e-6 * draw(rng, *x.shape, dtype=complex if x.dtype == complex else float) for x in inputs
    ]

    def loss(sign):
        moved = [mnp.array(x + sign * step) for x, step in zip(inputs, steps, strict=True)]
        pairs = zip(heads, results_of(function, *moved), strict=True)
        return sum(np.vdot(head, y.asnumpy()).real for head, y in pairs)

    slope = sum(np.vdot(x.grad.asnumpy(), s).real for x, s in zip(arrays, steps, strict=True))
    assert slope == pytest.approx((loss(1) - loss(-1)) / 2, rel=1e-5)


@pytest.mark.parametrize("name", ["cholesky", "eigh", "eigvalsh"])
@pytest.mark.parametrize("upper", [False, True])
def test_gradients_on_symmetric_matrices(name, upper, rng, device):
    def function(x):
        return getattr(linalg, name)(x @ linalg.matrix_transpose(x), upper=upper)

    def gradient(x):
        if x.grad is None:
            x.attach_grad()
        with mx.autograd.record():
            cubes = sum((y**3).sum() for y in results_of(function, x))
            return mx.autograd.grad(cubes, [x], create_graph=True)

    check_gradient(function, [draw(rng, 2, 3, 5)], rng)
    check_gradient(gradient, [draw(rng, 2, 3, 5)], rng)


COMPLEX = {
    "dot": (lambda m, a, b: m.dot(a, b), 2),
    "matmul": (lambda m, a, b: m.matmul(m.stack([a, b]), m.stack([b, a])), 2),
    "einsum": (lambda m, a, b: m.einsum("ij,kj,kk->i", a, b, a), 2),
    "tensordot": (lambda m, a, b: m.tensordot(a, b, (0, 1)), 2),
    "vdot": (lambda m, a, b: m.vdot(a, b), 2),
    "outer": (lambda m, a, b: m.outer(a, b), 2),
    "kron": (lambda m, a, b: m.kron(a, b), 2),
    "cross": (lambda m, a, b: m.cross(a, b), 2),
    "polyval": (lambda m, a, b: m.polyval(a[0], b), 2),
    "solve": (lambda m, a, b: m.linalg.solve(a, b), 2),
    "inv": (lambda m, a: m.linalg.inv(a), 1),
    "det": (lambda m, a: m.linalg.det(a), 1),
    "eigvals": (lambda m, a: m.linalg.eigvals(a), 1),
    "cond": (lambda m, a: m.linalg.cond(a, 1), 1),
    "vector norm": (lambda m, a: m.linalg.norm(a, 3, 0), 1),
    **{f"norm {p}": (lambda m, a, p=p: m.linalg.norm(a, p), 1) for p in (None, 1, 2, "nuc")},
}


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_input(name, rng, device):
    function, count = COMPLEX[name]
    inputs = [draw(rng, 3, 3, dtype=complex) for _ in range(count)]
    result, expected = function(mnp, *map(mnp.array, inputs)), function(np, *inputs)
    np.testing.assert_allclose(result.asnumpy(), expected, rtol=1e-10)
    assert result.dtype == (float if name == "cond" else expected.dtype)
    check_gradient(lambda *arrays: function(mnp, *arrays), inputs, rng)


@pytest.mark.parametrize("name", ["cholesky", "eigh", "qr", "svd", "pinv", "slogdet"])
def test_complex_input_is_refused(name):
    with pytest.raises(mx.MXNetError, match="must be real"):
        getattr(linalg, name)(mnp.eye(2, dtype="complex64"))


def test_complex_eigenvalues_of_real_matrices(rng):
    turn = np.array([[1.0, -2.0], [3.0, 1.0]])
    np.testing.assert_allclose(linalg.eigvals(mnp.array(turn)).asnumpy(), np.linalg.eigvals(turn))
    check_gradient(linalg.eigvals, [turn], rng)


@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 0), (0, 0)])
def test_zero_sizes(shape, device):
    names = "cholesky det eig eigh eigvals eigvalsh inv pinv qr slogdet svd norm".split()  # noqa: SIM905
    for name in names:
        x = mnp.zeros(shape)
        x.attach_grad()
        with mx.autograd.record():
            results = results_of(getattr(linalg, name), x)
        mx.autograd.backward(results)
        options = {"full_matrices": False} if name == "svd" else {}
        expected = getattr(np.linalg, name)(np.zeros(shape), **options)
        expected = expected if isinstance(expected, tuple) else [expected]
        assert_close([y.asnumpy() for y in results], expected, 0, name)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("rightside", [False, True])
def test_large_triangular_systems(lower, transpose, rightside, rng, device):
    a = mx.nd.array(draw(rng, 2, 75, 75) + 20 * np.eye(75), dtype=float)
    b = mx.nd.array(draw(rng, 2, *[75, 300][:: -1 if rightside else 1]), dtype=float)
    options = transpose, rightside, lower
    restored = mx.nd.linalg_trmm(a, mx.nd.linalg_trsm(a, b, *options), *options)
    assert_close([restored.asnumpy()], [b.asnumpy()], 1e-12, options)


@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("sizes", [(5, 7, 9), (1, 40, 1), (30, 2, 1), (1, 6, 30)], ids=str)
def test_long_stacks_of_products(transpose_a, transpose_b, sizes, rng):
    a, b = draw(rng, 3, 1201, *sizes[:2]), draw(rng, 3, 1201, *sizes[1:])
    lhs, rhs = a.swapaxes(2, 3) if transpose_a else a, b.swapaxes(2, 3) if transpose_b else b
    for dtype, tolerance in (np.float32, 1e-5), (np.float64, 1e-13):
        operands = mx.nd.array(lhs, dtype=dtype), mx.nd.array(rhs, dtype=dtype)
        product = mx.nd.batch_dot(*operands, transpose_a, transpose_b)
        assert_close([product.asnumpy()], [a @ b], tolerance, dtype)


def test_singular_matrices(device):
    x = mnp.array([[[1, 1], [1, 1]], [[2, 0], [0, 1]]])
    with pytest.raises(np.linalg.LinAlgError, match="inv: a matrix is singular"):
        linalg.inv(x)
    assert linalg.cond(x, 1).asnumpy().tolist() == [np.inf, 2]
    assert linalg.matrix_rank(x).asnumpy().tolist() == [1, 2]
    assert linalg.matrix_rank(x, tol=1.5).asnumpy().tolist() == [1, 1]
    assert_close([linalg.pinv(x).asnumpy()], [np.linalg.pinv(x.asnumpy())], 1e-6, "pinv")
    x.attach_grad()
    with mx.autograd.record():
        determinants = linalg.det(x)
    determinants.backward()
    assert x.grad.asnumpy().tolist() == [[[0, 0], [0, 0]], [[1, 0], [0, 2]]]


def test_pseudo_inverse_has_a_gradient_at_low_rank(rng):
    inputs = [draw(rng, 4, 2), draw(rng, 2, 3)]
    check_gradient(lambda a, b: linalg.pinv(a @ b, 1e-9), inputs, rng)


def test_einsum_broadcasts_and_takes_lists(rng):
    a, b = draw(rng, 2, 1, 3, 1), draw(rng, 4, 5, 2)
    for arguments in (
        ("...ij, ...jk -> ...ki", a, b),
        (a, [..., 0, 1], b, [..., 1, 30]),
        (b, [0, 1, 2], [2, 0]),
        ("ij,jk", np.ones((2, 0)), np.ones((0, 3))),
        ("ij,ij->j", np.ones((2, 3), np.int32), np.ones((1, 3), np.int32)),
    ):
        result = mnp.einsum(*[mnp.array(x) if isinstance(x, np.ndarray) else x for x in arguments])
        assert_close([result.asnumpy()], [np.einsum(*arguments)], 1e-13, arguments)


def test_polynomials(rng, device):
    p, q = draw(rng, 5), draw(rng, 3)
    calls = {"poly": [p], "roots": [p], "polyint": [p, 2], "polyfit": [p, p**2, 2, None, True]}
    calls |= {name: [p, q] for name in ("polyadd", "polysub", "polymul", "polydiv")}
    for name, arguments in calls.items():
        ours = [mnp.array(x) if isinstance(x, np.ndarray) else x for x in arguments]
        pairs = results_of(getattr(mnp, name), *ours), results_of(getattr(np, name), *arguments)
        for result, expected in zip(*pairs, strict=True):
            assert result.device == device
            np.testing.assert_array_equal(result.asnumpy(), expected)
    with pytest.raises(mx.MXNetError, match="polyfit: expected x and y"):
        mnp.polyfit([1, 2], [1], 1)
    x = mnp.ones(2)
    x.attach_grad()
    with mx.autograd.record(), pytest.raises(mx.MXNetError, match="no gradient"):
        mnp.roots(x)


@pytest.mark.parametrize("when", ["end", "begin"])
def test_a_loan_balances(when):
    rates = mnp.array([0.01, 0.05], dtype=float)
    payments = mnp.pmt(rates, 12, 1000, -100, when)
    np.testing.assert_allclose(mnp.pv(rates, 12, payments, -100, when).asnumpy(), 1000)
    np.testing.assert_allclose(mnp.rate(12, payments, 1000, -100, when).asnumpy(), [0.01, 0.05])
    principal = mnp.ppmt(0.05, mnp.arange(1, 13, dtype=float), 12, 1000, when=when)
    assert float(principal.sum()) == pytest.approx(-1000)


def test_cash_flows():
    assert float(mnp.pmt(0, 10, 100)) == -10
    assert float(mnp.npv(0.5, [-10, 15, 9])) == pytest.approx(4)
    assert float(mnp.mirr([-100, 0, 121], 0.05, 0.2)) == pytest.approx(0.1)
    assert np.isnan(float(mnp.mirr([1, 2], 0.1, 0.1)))
    with pytest.raises(mx.MXNetError, match="when must be"):
        mnp.pv(0.1, 2, 1, when="noon")
