"""Each row of the table agrees with real MXNet, with its own graph, and between `nd` and `np`."""

import functools

import numpy as np
import oracle
import pytest
from layer_table import ROWS, observe

import mxops as mx

DIFFERENT_IN_2 = "loss.KLDiv", "loss.SDML", "loss.Poisson", "loss.Cosine", "nn.HybridLambda(lambda"
SHARED = [row for row in ROWS if row.in_mxnet]
each_mode = pytest.mark.parametrize("hybridize", [False, True], ids=["eager", "hybridized"])


def each_of(rows):
    return pytest.mark.parametrize("row", rows, ids=[f"{x.block}({x.arguments})" for x in rows])


@functools.cache
def ours(row, hybridize, front="nd"):
    return observe(mx, [(row.block, row.arguments, hybridize)], front)[0]


@pytest.fixture(scope="module")
def theirs():
    if not oracle.python_of("mx1"):
        pytest.skip("MXNet is not installed")
    keys = [(row, hybridize) for row in SHARED for hybridize in (False, True)]
    calls = [(*row[:2], hybridize and not row.eager_in_mxnet) for row, hybridize in keys]
    return dict(zip(keys, oracle.run("mx1", observe, calls), strict=True))


def assert_same_values(actual, expected):
    for observation in actual, expected:
        assert "error" not in observation, observation["error"]
    for kind, arrays in expected["values"].items():
        for a, b in zip(actual["values"][kind], arrays, strict=True):
            assert a.shape == b.shape, kind
            np.testing.assert_allclose(a, b, rtol=2e-4, atol=2e-5, err_msg=kind)


@each_of(SHARED)
@each_mode
def test_agrees_with_mxnet(row, hybridize, theirs):
    actual, expected = ours(row, hybridize), theirs[row, hybridize]
    assert_same_values(actual, expected)
    for key in expected.keys() - {"values", "graph" if row.own_graph else None}:
        assert actual[key] == expected[key], key


@each_of(ROWS)
def test_hybridizing_changes_nothing(row):
    assert_same_values(ours(row, True), ours(row, False))


@each_of([row for row in ROWS if not row.block.startswith(DIFFERENT_IN_2)])
@each_mode
def test_np_arrays_give_what_nd_arrays_do(row, hybridize):
    assert_same_values(ours(row, hybridize, "np"), ours(row, False))


def test_the_table_has_every_hybrid_class():
    gluon, source = mx.gluon, " ".join(row.block for row in ROWS)
    classes = [
        (name, cls)
        for module in (gluon.nn, gluon.rnn, gluon.loss, gluon.contrib.nn)
        for name, cls in vars(module).items()
        if isinstance(cls, type) and issubclass(cls, gluon.HybridBlock) and name[0] != "_"
    ]
    covered = {base for name, cls in classes if f".{name}(" in source for base in cls.__mro__}
    assert {name for name, cls in classes if cls not in covered} <= {"SymbolBlock"}
