"""Complex values and gradients, of first and second order, agree with PyTorch's.

A case is an expression for each library, in the inputs `a`, `b` and `c`, and the inputs' shapes.
"""

import pickle
import subprocess

import numpy as np
import oracle
import pytest

import mxops as mx

Z, R = "complex128", "float64"
_UNARY = (
    "negative square reciprocal sqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh "
    "arcsin arccos arctan arcsinh arccosh arctanh abs angle real imag conj sum mean prod"
)
_PAIR = ((3, 4), Z), ((4,), Z)


def _filtering(ours, theirs, weight, outputs):
    return (
        f"npx.{ours}(a, b, c, (3, 2), (2, 1), (1, 2), (1, 0), num_filter={outputs}, num_group=2)",
        f"F.{theirs}(a, b, c, stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2)",
        ((2, 4, 5, 6), Z),
        ((*weight, 3, 2), Z),
        ((outputs,), Z),
    )


def _same(expression, *inputs):
    return expression, expression.replace("npx.", "np."), *inputs


def _stft(options, signal=R, window=((8,), R), shape=(2, 21)):
    return _same(f"npx.stft(a, {options}, window=b)", (shape, signal), window)


def _istft(options, shape, window=((8,), R)):
    return _same(f"npx.istft(a, {options}, window=2 + b * b)", (shape, Z), window)


CASES = [
    *(_same(f"np.{name}(a)", ((24,), Z)) for name in _UNARY.split()),
    ("np.var(a)", "np.var(a, correction=0)", ((24,), Z)),
    *(_same(f"a {sign} b", *_PAIR) for sign in ("+", "-", "*", "/", "**", "@")),
    *(_same(f"a {sign} b", ((3, 4), R), ((4,), Z)) for sign in ("+", "*", "/", "**")),
    _same("(2 - 1j) * a + 3j", ((5,), R)),
    _same("np.mean(abs(a - b) ** 2)", *_PAIR),
    _same("np.sum(abs(a * np.conj(b) - 1))", *_PAIR),
    _same("np.einsum('ij,j->i', a, b)", *_PAIR),
    _same("np.linalg.solve(a, b) * np.linalg.det(a)", ((3, 3), Z), ((3, 2), Z)),
    ("a.astype('complex128') ** 3", "a.to(np.complex128) ** 3", ((5,), R)),
    ("(a * a).astype('float64')", "(a * a).real", ((5,), Z)),
    _filtering("convolution", "conv2d", (6, 2), 6),
    _filtering("deconvolution", "conv_transpose2d", (4, 3), 6),
    (
        "npx.fully_connected(a, b, c, num_hidden=2)",
        "F.linear(a, b, c)",
        *[(shape, Z) for shape in ((3, 4), (2, 4), (2,))],
    ),
    ("npx.im2col(a, 2, 1, 2, 1)", "F.unfold(a, 2, 2, 1, 1)", ((2, 2, 4, 5), Z)),
    ("npx.col2im(a, (3, 4), 2)", "F.fold(a, (3, 4), 2)", ((2, 8, 6), Z)),
    *(
        _same(f"np.fft.{name}{rest}", ((3, 4, 5), R if name in ("rfft", "ihfft") else Z))
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        for rest in ("(a)", "(a, 7, 1, 'ortho')", "2(a)", "n(a, (2, 6), (2, 0), 'forward')")
    ),
    *(
        _stft(f"8, pad_mode={mode!r}, return_complex=True")
        for mode in ("reflect", "constant", "replicate", "circular")
    ),
    _stft("11, 3, 8, normalized=True, onesided=False, return_complex=True", shape=(21,)),
    _stft("12, 3, 8, center=False, align_to_window=True, return_complex=False"),
    _stft("8", signal=Z),
    _stft("8, 5, center=False", window=((8,), Z)),
    _istft("8", (2, 5, 6)),
    _istft("11, 3, 8, normalized=True, length=14", (6, 6)),
    _istft("8, 3, center=False, length=30", (2, 8, 4)),
    _istft("8, return_complex=True", (8, 5), window=((8,), Z)),
]

_PYTORCH = """
import pickle, sys, warnings, torch
warnings.simplefilter("ignore")
replies = []
for expression, packed in pickle.load(sys.stdin.buffer):
    inputs = [torch.tensor(x, dtype=getattr(torch, t), requires_grad=True) for x, t in packed]
    y = eval(expression, dict(zip("abc", inputs), np=torch, F=torch.nn.functional))
    first = torch.autograd.grad(abs(y + 1 + 2j).sum(), inputs, create_graph=True)
    second = torch.autograd.grad(sum(abs(g + 1j).sum() for g in first), inputs)
    replies.append([(x.tolist(), str(x.dtype)[6:]) for x in (y, *first, *second)])
pickle.dump(replies, sys.stdout.buffer)
"""


def inputs_of(case):
    rng = np.random.default_rng(0)
    parts = [(rng.standard_normal((2, *shape)), dtype) for shape, dtype in case[2:]]
    return [x + 1j * y if dtype == Z else x for (x, y), dtype in parts]


@pytest.fixture(scope="module")
def replies():
    python = oracle.python_of("torch")
    if not python:
        pytest.skip(f"PyTorch is not installed in {oracle.PEERS / 'torch'}")
    requests = [(case[1], [(x.tolist(), x.dtype.name) for x in inputs_of(case)]) for case in CASES]
    answer = subprocess.check_output([python, "-c", _PYTORCH], input=pickle.dumps(requests))
    return dict(zip(CASES, pickle.loads(answer), strict=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_agrees_with_pytorch(case, replies, device):
    inputs = list(map(mx.np.array, inputs_of(case)))
    for array in inputs:
        array.attach_grad()
    with mx.autograd.record():
        y = eval(case[0], dict(zip("abc", inputs, strict=False), np=mx.np, npx=mx.npx))
        first = mx.autograd.grad(abs(y + 1 + 2j).sum(), inputs, create_graph=True)
        penalty = sum(abs(g + 1j).sum() for g in first)
    second = mx.autograd.grad(penalty, inputs)
    for found, (values, dtype) in zip((y, *first, *second), replies[case], strict=True):
        assert (found.shape, found.dtype) == (np.shape(values), dtype)
        np.testing.assert_allclose(found.asnumpy(), values, rtol=1e-9, atol=1e-9)
