import numpy as np
import pytest
from random_graphs import Grower, assert_agree, filled, plainly

import mxops as mx
from mxops._frontend.export import adopt

sym = mx.sym


def trained(plan, arrays, run, order=1):
    """Give the outputs, the arrays afterwards, and derivatives of the given order."""
    arrays = [x.copy() for x in arrays]
    leaves = [
        x for x, node in zip(arrays, plan.variables, strict=True) if "moving" not in node.name
    ]
    for leaf in leaves:
        leaf.attach_grad()
    with mx.autograd.record():
        results = terms = adopt(run(plan, arrays), mx.nd.NDArray)
        for derivative in range(1, order + 1):
            loss = sum(mx.nd.sin(x.astype("float64")).sum() for x in terms)
            if derivative < order:
                terms = mx.autograd.grad(loss, leaves, create_graph=True)
    loss.backward()
    return [*results, *arrays, mx.nd.concat(*(x.grad.reshape(-1) for x in leaves), dim=0)]


def check(plan, arrays, tolerance, order=1):
    results = trained(plan, arrays, type(plan).__call__, order)
    assert_agree(results, trained(plan, arrays, plainly, order), tolerance)


def rectified(residual, **options):
    y = sym.BatchNorm(sym.var("data"), fix_gamma=False, **options)
    return sym.relu(y + sym.var("residual") if residual else y)


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs(seed):
    graph = Grower(seed, training=True)
    check(*filled(graph.output, graph.rng, "float64", data=graph.data_shape), 1e-8)


@pytest.mark.parametrize("residual", [False, True])
@pytest.mark.parametrize("shape", [(70, 19), (5, 600, 3), (3, 40, 7, 7), (2, 3, 20_000)])
def test_each_way_to_cut_the_work(build, rng, shape, residual):
    plan, arrays = filled(rectified(residual), rng, data=shape)
    assert len(plan._training_steps) == 1
    check(plan, arrays, 1e-4)


@pytest.mark.parametrize("residual", [False, True])
def test_second_derivatives(rng, residual):
    check(*filled(rectified(residual), rng, "float64", data=(3, 4, 5)), 1e-9, order=2)


def test_half_precision(rng):
    check(*filled(rectified(False), rng, "float16", data=(3, 4, 50)), 1e-2)


def test_nan_stays_in_its_channel(rng):
    plan, arrays = filled(rectified(False), rng, data=(3, 4, 50))
    arrays[0][1, 2, 3] = np.nan
    check(plan, arrays, 1e-4)


def test_a_residual_may_broadcast(rng):
    y = sym.broadcast_add(sym.var("row", shape=(5,)), sym.BatchNorm(sym.var("data")))
    check(*filled(sym.relu(y), rng, data=(3, 4, 5)), 1e-6)


def test_errors_name_their_node(rng):
    plan, arrays = filled(rectified(False, name="norm"), rng, data=(3, 4, 5))
    arrays[1] = mx.nd.ones(3)
    with mx.autograd.train_mode(), pytest.raises(mx.MXNetError, match="'norm': gamma must have"):
        plan(arrays)
