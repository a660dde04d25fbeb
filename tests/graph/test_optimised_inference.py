import copy
import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_graphs import Grower, assert_agree, filled, plainly

import mxops as mx
from mxops._backend import cpu
from mxops._graph.passes import slicing
from mxops._graph.passes.programs import MOST_PROGRAMS

sym = mx.sym
SHAPE = (2, 8, 9, 7)


def check(plan, arrays, tolerance=1e-4):
    results = plan(arrays)
    assert_agree(results, plainly(plan, arrays), tolerance)
    return results


def check_random(seed, dtype="float32", tolerance=1e-4):
    graph = Grower(seed)
    plan, arrays = filled(graph.output, graph.rng, dtype, data=graph.data_shape)
    results = check(plan, arrays, tolerance)
    for position, result in enumerate(results):
        assert result._data.flags.c_contiguous
        for other in [*arrays, *results[:position]]:
            assert not np.shares_memory(result._data, other._data)


def convolved(x, filters=16, kernel=3, **options):
    window = {"kernel": (kernel, kernel), "pad": (kernel // 2, kernel // 2)}
    return sym.Convolution(x, num_filter=filters, **window, **options)


def block():
    x = sym.LeakyReLU(sym.BatchNorm(convolved(sym.var("data")), fix_gamma=False), act_type="prelu")
    y = convolved(x, kernel=1, weight=sym.var("half_weight", shape=(16, 16, 1, 1)) * 2)
    return sym.relu(sym.BatchNorm(y, fix_gamma=False) + x)


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs(seed):
    check_random(seed)


@pytest.mark.parametrize("seed", range(100, 106))
def test_random_graphs_on_each_instruction_set(isa, seed):
    check_random(seed)
    check_random(seed + 10, "float64", 1e-11)


@pytest.mark.parametrize("seed", range(200, 204))
def test_random_graphs_in_half_precision(seed):
    check_random(seed, "float16", 1e-2)


@pytest.mark.parametrize("seed", range(300, 330))
def test_random_graphs_in_slices(monkeypatch, seed):
    monkeypatch.setattr(slicing, "SLICE_BYTES", 20_000)
    monkeypatch.setattr(slicing, "_WEIGHTS_PER_RESULT", 1000)
    graph = Grower(seed, batch=7)
    check(*filled(graph.output, graph.rng, data=graph.data_shape))


def test_slices_see_changed_parameters(monkeypatch, rng):
    monkeypatch.setattr(slicing, "SLICE_BYTES", 10_000)
    plan, arrays = filled(block(), rng, data=(5, *SHAPE[1:]))
    assert len(plan._programs._schedule(arrays, {}).steps) == 4
    for array in arrays:
        array *= 2
        check(plan, arrays)


def test_a_gpu_agrees_with_the_cpu(gpu, rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    with mx.cpu():
        expected = plan([x.as_in_context(mx.cpu()) for x in arrays])
    results = plan(arrays)
    assert results[0]._device == gpu
    assert_agree(results, expected)


def test_layers_become_single_steps(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    # Two layers, and a step at each end both for the layout and for the array.
    assert len(plan._programs._schedule(arrays, {}).steps) == 6


@pytest.mark.parametrize(("channels", "kernel", "groups"), [(300, 1, 1), (37, 3, 1), (37, 3, 37)])
def test_nan_and_infinity_stay_in_their_windows(isa, rng, channels, kernel, groups):
    x = convolved(sym.var("data"), channels, 1)
    y = sym.clip(sym.BatchNorm(convolved(x, channels, kernel, num_group=groups)) + x, 0, 6)
    plan, arrays = filled(y, rng, data=(1, 4, 20, 20))
    arrays[0][0, 0, 3, 3], arrays[0][0, 1, 15, 9] = np.nan, np.inf
    check(plan, arrays)


@pytest.mark.parametrize("groups", [1, 2, 16])
@pytest.mark.parametrize("kernel", [2, 3, 5])
def test_images_about_as_small_as_the_kernel(rng, groups, kernel):
    x = convolved(sym.var("data"), kernel=1)
    layers = [convolved(x, kernel=kernel, num_group=groups, stride=(s, s)) for s in (1, 2)]
    for image in itertools.product([1, 2, kernel], range(1, kernel + 2)):
        check(*filled(sym.Group(layers), rng, data=(2, 3, *image)))


def test_channels_last_layers(rng):
    x = sym.relu(sym.BatchNorm(convolved(sym.var("data"), layout="NHWC"), axis=3))
    y = sym.Pooling(convolved(x, layout="NHWC") + x, kernel=(2, 2), layout="NHWC")
    check(*filled(y, rng, data=SHAPE))


def test_concatenations_nest_and_share_parts(rng):
    x = convolved(sym.var("data"))
    for _ in range(3):
        grown = convolved(sym.relu(sym.BatchNorm(x)), 5)
        x = sym.concat(x, sym.concat(grown, sym.relu(convolved(x, 11, 1)), grown))
    check(*filled(sym.Group([convolved(x), grown, x]), rng, data=SHAPE))


def _by_update(x):
    mx.nd.sgd_update(x, mx.nd.ones_like(x), lr=-0.5, out=x)


CHANGES = {
    "in place": lambda x: x.__imul__(1.5),
    "item": lambda x: x.__setitem__(0, 3),
    "view": lambda x: x.reshape(-1)[:1].__iadd__(2),
    "out": lambda x: mx.nd.add_n(x, x, out=x),
    "copyto": lambda x: (x * 2).copyto(x),
    "update": _by_update,
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_parameters_are_seen(rng, change):
    plan, arrays = filled(block(), rng, data=SHAPE)
    for array in arrays:
        before = plan(arrays)[0]._data
        CHANGES[change](array)
        assert not np.array_equal(check(plan, arrays)[0]._data, before)


def test_replaced_parameters_are_seen(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    for position, array in enumerate(arrays):
        pair = mx.nd.stack(array * 2, array * 3)
        for arrays[position] in (array, pair[0], pair[1]):
            check(plan, arrays)


def test_memory_shared_with_numpy_is_read_afresh(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    for position, array in enumerate(arrays):
        values = array.asnumpy()
        arrays[position] = mx.nd.from_numpy(values, zero_copy=True)
        check(plan, arrays)
        values.flags.writeable = True
        values *= 2
        check(plan, arrays)
        arrays[position] = array


def test_statistics_from_training_are_seen(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    other, _ = filled(block(), rng, data=SHAPE)
    for trained in plan, other:
        check(plan, arrays)
        with mx.autograd.train_mode():
            trained(arrays)
        check(plan, arrays)


def test_shapes_change_and_the_cache_is_bounded(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    for batch in [*range(1, MOST_PROGRAMS + 3), 3, 4, 3]:
        arrays[0] = mx.nd.random.normal(shape=(batch, 8, 2, 2))
        arrays[1] *= 1 + batch % 2
        check(plan, arrays)
    assert len(plan._programs._programs) <= len(plan._programs._schedules) == MOST_PROGRAMS


def test_a_copy_of_a_plan_is_apart_from_it(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    plan(arrays)
    twin, copies = copy.deepcopy((plan, arrays))
    for array in arrays:
        array *= 2
    check(twin, copies)


def test_weights_go_with_their_plan(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    gc.disable()
    try:
        plan(arrays)
        weight = weakref.ref(arrays[1]._data)
        del plan, arrays
        assert weight() is None
    finally:
        gc.enable()


def test_settings_are_followed(rng):
    # A layer so wide that every instruction set takes Winograd's transform.
    wide = sym.Convolution(sym.var("data"), kernel=(3, 3), pad=(1, 1), num_filter=128)
    plan, arrays = filled(wide, rng, data=(2, 128, 32, 32))
    transformed = plan(arrays)[0]._data
    cpu.set_transforms(False)
    try:
        assert not np.array_equal(check(plan, arrays)[0]._data, transformed)
    finally:
        cpu.set_transforms(True)


def test_threads_share_a_plan(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    inputs = [[mx.nd.random.normal(shape=(1 + i % 3, 8, 12, 12)), *arrays[1:]] for i in range(6)]
    expected = [plainly(plan, x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        for results, wanted in zip(pool.map(plan, inputs * 20), itertools.cycle(expected)):
            assert_agree(results, wanted)


def test_a_monitor_sees_every_node(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    plan(arrays)
    seen = []
    plan(arrays, lambda node, *_: seen.append(node))
    assert seen == [node for node in plan.nodes if node.op]


def test_errors_name_their_node(rng):
    plan, arrays = filled(convolved(block(), name="last"), rng, data=SHAPE)
    plan(arrays)
    arrays[-1] = mx.nd.zeros(3)
    with pytest.raises(mx.MXNetError, match="'last': bias must have shape"):
        plan(arrays)


def test_shapes_may_depend_on_values(rng):
    plan, arrays = filled(block(), rng, data=SHAPE)
    rows = sym.Symbol(plan._heads).reshape((-1, 7))
    kept = sym.relu(sym.contrib.boolean_mask(rows, rows.sum(axis=1) > 3) - 1)
    for _ in range(2):
        arrays[0][:] = rng.standard_normal(SHAPE)
        check(type(plan)(kept._heads), arrays)


def test_dropout_that_is_always_on_stays(rng):
    plan, arrays = filled(sym.Dropout(sym.exp(sym.var("data")), mode="always"), rng, data=SHAPE)
    assert not np.array_equal(plan(arrays)[0]._data, plan(arrays)[0]._data)
