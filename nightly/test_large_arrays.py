"""What repeating inputs cannot show: indexing, reductions of a long axis, and making arrays."""

import numpy as np
import pytest
from cases import BFLOAT16, Case, call, check
from patterns import PERIOD, assert_sampled, past, repeated

import mxops as mx

UNIT = np.random.default_rng(0).permutation(PERIOD).astype(np.int8)


def landmarks(boundary, size):
    """List both ends, and both sides of each boundary."""
    marks = range(boundary, size, boundary)
    return [0, *(mark + side for mark in marks for side in (-1, 0, 1)), size - 1]


@pytest.fixture
def size(boundary):
    """A length past twice the boundary, which int8 makes affordable."""
    return past(2 * boundary)


def test_indexing(budget, boundary, size):
    budget(2.5 * size, size)
    x, places = repeated(UNIT, (size,)), np.array(landmarks(boundary, size))
    expected = UNIT[places % PERIOD].tolist()
    assert [x[place].item() for place in places.tolist()] == expected
    assert x[places].tolist() == x[places - size].tolist() == expected
    assert mx.np.take(x, mx.np.array(places)).tolist() == expected
    assert_sampled(x[::-2], lambda at: UNIT[(size - 1 - 2 * at) % PERIOD], boundary)
    x[places] = -1
    x[boundary + 2 : boundary + 5] = -2
    mask = x < 0
    assert x[mask].tolist() == [-1] * 4 + [-2] * 3 + [-1] * 4
    x[mask] = 99
    assert x[places].tolist() == [99] * len(places)


def test_gathering_and_its_gradient(budget, boundary):
    rows = past(boundary) // 1024
    budget(4 * rows * 1024 + 32 * rows, rows * 1024)
    table = repeated(UNIT[:, None].astype(np.float32), (PERIOD, 1024)).astype(BFLOAT16)
    table.attach_grad()
    with mx.autograd.record():
        indices = mx.np.arange(rows, dtype="int64") % PERIOD
        y = mx.npx.embedding(indices, table, input_dim=PERIOD, output_dim=1024)
    assert_sampled(y, lambda row, _: UNIT[row % PERIOD], boundary)
    y.backward(y)
    counts = (rows - np.arange(PERIOD) + PERIOD - 1) // PERIOD
    assert_sampled(table.grad, lambda row, _: (UNIT * counts)[row], boundary, 1e-2)


def test_gradient_of_indexing(budget, boundary):
    size = past(boundary)
    budget(8 * size, size)  # the gradient is added up in float32
    x, places = mx.np.empty(size, BFLOAT16), landmarks(boundary, size)
    x.attach_grad()
    with mx.autograd.record():
        y = x[places + places]
    y.backward()
    assert_sampled(x.grad, lambda at: 2 * np.isin(at, places), boundary)


def test_reductions(budget, boundary, size):
    budget(size, size)
    x = repeated(UNIT, (size,))
    total = int(UNIT.sum()) * (size // PERIOD) + int(UNIT[: size % PERIOD].sum())
    assert x.sum(dtype="int64").item() == total
    assert x.mean().item() == pytest.approx(total / size, rel=1e-6)
    for step, place in enumerate(landmarks(boundary, size)):
        x[place] = 100 + step
        assert x.argmax().item() == place
    assert (x.max().item(), x.min().item()) == (100 + step, 0)
    x[2 * boundary + 3] = -5
    assert x.as_nd_ndarray().argmin(0).item() == 2 * boundary + 3


def test_arg_reduction_across_rows(budget, boundary):
    shape = (past(boundary) // 4096, 4096)
    budget(past(boundary), past(boundary))
    x = repeated(UNIT[None], shape)
    rows = shape[0] - 1 - np.arange(4096) % 100
    x[rows, np.arange(4096)] = 100
    assert x.argmax(axis=0).tolist() == rows.tolist()


@pytest.mark.parametrize(
    "case",
    [
        Case("np.sum", lambda n: call((n,)), ranges={0: (0.0, 1.0)}),
        Case("np.sum", lambda n: call((n, 512), axis=0), np.float32, constants=(0,)),
        Case("np.dot", lambda n: call((2, n), (n,)), constants=(1,)),
        Case("np.matmul", lambda n: call((n, 4), (4, n))),
        Case("np.add", lambda n: call((n,), (n,)), np.float32, constants=(0, 1), boundaries=0.25),
        Case("np.multiply", lambda n: call((n,), ()), np.float32, constants=(0, 1)),
    ],
    ids=["sum", "sum_of_rows", "dot", "matmul", "add_past_bytes", "multiply"],
)
def test_long_axis(case, budget, boundary):
    check(case, budget, boundary)


def test_softmax_of_a_long_axis(budget, boundary):
    size = past(boundary) // PERIOD * PERIOD
    budget(8 * size, size)
    unit, head = (UNIT / 16).astype(BFLOAT16), (UNIT[::-1] / 64).astype(BFLOAT16)
    x = repeated(unit, (size,))
    x.attach_grad()
    with mx.autograd.record():
        y = mx.npx.softmax(x)
    shares = np.exp(unit.astype(float)) / np.exp(unit.astype(float)).sum()
    assert_sampled(y, lambda at: shares[at % PERIOD] * PERIOD / size, boundary, 1e-2)
    y.backward(repeated(head, (size,)))
    slopes = shares * (head.astype(float) - shares @ head.astype(float)) * PERIOD / size
    assert_sampled(x.grad, lambda at: slopes[at % PERIOD], boundary, 2e-2)


def test_making_arrays(budget, boundary):
    size = past(boundary)
    budget(size, size)
    assert_sampled(mx.np.full(size, 7, "int8"), lambda at: 7, boundary)
    third = mx.nd.arange(size // 3, repeat=3, dtype="uint8")
    assert_sampled(third, lambda at: at // 3 % 256, boundary)
    del third
    side = int(size**0.5)
    identity = mx.np.eye(side, dtype="int8")
    assert_sampled(identity, np.equal, boundary)
    assert identity[np.arange(side), np.arange(side)].min() == 1
    del identity
    marks = mx.npx.one_hot(mx.np.array(np.array([size - 1])), size, dtype="int8")
    assert marks.argmax().item() == size - 1


def test_random_arrays(budget, boundary):
    size = past(boundary)
    budget(size, size)
    draws = mx.np.random.randint(1, 65, size, dtype="int8")
    spans = [draws[at : at + 4096].asnumpy() for at in (0, boundary - 2048, boundary, size - 4096)]
    assert all(span.min() == 1 and span.max() == 64 for span in spans)
    assert len({span.tobytes() for span in spans}) == len(spans)
