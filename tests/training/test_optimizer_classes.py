"""The optimizers beside MXNet's, and what subclasses rely on."""

from types import SimpleNamespace

import numpy as np
import pytest

import mxops as mx

MOMENTUM = {"momentum": 0.8}
OF_MXNET_1 = [
    *[(name, {}) for name in ("sgd", "nag", "adam", "adagrad", "adadelta", "rmsprop", "ftrl")],
    *[(name, {}) for name in ("ftml", "adamax", "nadam", "signum", "dcasgd", "lamb", "lars")],
    *[(name, MOMENTUM) for name in ("sgd", "ccsgd", "nag", "lbsgd")],
    ("signum", {"momentum": 0}),
    ("signum", {"wd_lh": 0.1}),
    ("rmsprop", {"centered": True, "gamma2": 0.7, "clip_weights": 0.9}),
    ("lamb", {"bias_correction": False, "lower_bound": 0.5, "upper_bound": 2}),
    ("lars", {"eta": 0.1, "eps": 0.01, **MOMENTUM}),
    ("lbsgd", {"warmup_strategy": "lars"}),
    ("lbsgd", {"batch_scale": 3, "updates_per_epoch": 2, **MOMENTUM}),
    ("lbsgd", {"batch_scale": 2, "warmup_strategy": "sqrt", "begin_epoch": 1}),
    ("groupadagrad", {"wd": 0}),
    ("test", {}),
]
OF_MXNET_2 = [
    *[(name, {}) for name in ("adamw", "adabelief", "lans")],
    *[(name, {"correct_bias": False}) for name in ("adamw", "adabelief")],
    ("lans", {"lower_bound": 0.5, "upper_bound": 2}),
]
NAMES = sorted(mx.optimizer.Optimizer.opt_registry)


def trained(mx, cases):
    """Give the weights after 20 steps, with default settings and then with all in play."""
    mx.npx.reset_np()
    names = dict(enumerate(["a_weight", "a_bias", "b_gamma", "b_weight", "c_weight"]))
    results = []
    for name, options in cases:
        for busy in False, True:
            rng = np.random.RandomState(0)
            settings = {"param_idx2name": names}
            if busy:
                schedule = mx.lr_scheduler.FactorScheduler(6, 0.5, base_lr=0.05)
                settings.update(wd=0.1, rescale_grad=0.5, clip_gradient=0.4, begin_num_update=2)
                settings.update(learning_rate=0.05, lr_scheduler=schedule)
            optimizer = mx.optimizer.create(name, **{**settings, **options})
            optimizer.set_lr_mult({"b_weight": 0.5})
            optimizer.set_wd_mult({"a_bias": 0, "c_weight": 2})
            updater = mx.optimizer.get_updater(optimizer)
            weights = [mx.nd.array(rng.randn(3, 4)) for _ in names]
            for _ in range(20):
                updater(list(names), [mx.nd.array(rng.randn(3, 4)) for _ in names], weights)
            results.append([w.asnumpy() for w in weights])
    return np.array(results).reshape(len(cases), 2, -1)


@pytest.mark.parametrize(("peer", "cases"), [("mx1", OF_MXNET_1), ("mx2", OF_MXNET_2)])
def test_twenty_steps_follow_mxnet(mxnet, peer, cases):
    errors = abs(trained(mx, cases) - mxnet(trained, cases, peer=peer)).max(2)
    assert [(case, e) for case, e in zip(cases, errors, strict=True) if not e.max() < 1e-4] == []


def stepped(name, api=mx.nd, dtype="float32", **options):
    mx.random.seed(0)
    updater = mx.optimizer.get_updater(mx.optimizer.create(name, **options))
    weight = api.array([[1, -2], [0.5, 3]], dtype=dtype)
    weight.attach_grad()
    for _ in range(3):
        updater(0, api.array([[0.25, 1], [-1, 0]], dtype=dtype), weight)
    return weight.asnumpy()


@pytest.mark.parametrize("name", NAMES)
def test_front_ends_and_precisions_agree(name):
    expected = stepped(name)
    np.testing.assert_array_equal(stepped(name, mx.np), expected)
    mixed = stepped(name, dtype="float16", multi_precision=True)
    np.testing.assert_allclose(mixed, expected, rtol=1e-3)
    if name != "sgld":
        np.testing.assert_allclose(stepped(name, dtype="float64"), expected, rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "sgld"])
def test_a_gpu_agrees(name, gpu):
    with mx.cpu():
        expected = stepped(name)
    np.testing.assert_allclose(stepped(name), expected, rtol=1e-5)


def test_sgld_adds_noise_whose_variance_is_the_rate():
    weight = mx.nd.zeros(20_000)
    mx.optimizer.SGLD(learning_rate=0.25).update(0, weight, weight + 8, None)
    np.testing.assert_allclose([weight.asnumpy().mean(), weight.asnumpy().var()], [-1, 0.25], 0.05)


@pytest.mark.parametrize("style", ["update", "step", "sgd"])
def test_a_subclass_gets_master_weights(style):
    def update(self, index, weight, grad, state):
        weight[:] -= self._get_lr(index) * grad

    def step(self, indices, weights, grads, states):
        update(self, *indices, *weights, *grads, *states)

    base = mx.optimizer.SGD if style == "sgd" else mx.optimizer.Optimizer
    cls = type("Own", (base,), {"step": step} if style == "step" else {"update": update})
    updater = mx.optimizer.get_updater(cls(learning_rate=1e-4, multi_precision=True))
    weight = mx.nd.ones(2, dtype="float16")
    for _ in range(20):
        updater(0, mx.nd.ones(2, dtype="float16"), weight)
    np.testing.assert_allclose(weight.asnumpy(), 0.998, atol=3e-4)


def test_multipliers_come_from_parameters_then_indices_then_names():
    variables = [mx.sym.var("a_weight", lr_mult=2), mx.sym.var("a_bias", wd_mult=3)]
    optimizer = mx.optimizer.SGD(
        learning_rate=1,
        wd=1,
        sym=mx.sym.Group(variables),
        param_idx2name=dict(enumerate(["a_weight", "a_bias", "b_bias", "b_gamma"])),
        param_dict={3: SimpleNamespace(lr_mult=5, wd_mult=6)},
    )
    optimizer.set_lr_mult({2: 7, "b_bias": 8, 3: 9})
    assert optimizer._get_lrs(range(5)) == [2, 1, 7, 5, 1]
    assert optimizer._get_wds(range(5)) == [1, 3, 0, 6, 1]


def test_each_device_counts_its_own_updates():
    optimizer = mx.optimizer.Adam()
    for device in mx.cpu(0), mx.cpu(1):
        mx.optimizer.get_updater(optimizer)(0, mx.nd.ones(1, device), mx.nd.ones(1, device))
    assert optimizer.num_update == 1


def test_an_update_invalidates_what_the_tape_saved():
    weight = mx.nd.ones(2)
    weight.attach_grad()
    with mx.autograd.record():
        loss = weight * weight
        with pytest.raises(mx.MXNetError, match="pause"):
            mx.optimizer.SGD().update(0, weight, weight.grad, None)
    mx.optimizer.SGD().update(0, weight, weight.grad, None)
    with pytest.raises(mx.MXNetError):
        loss.backward()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "test"])
@pytest.mark.parametrize("grad", [mx.nd.ones((1, 3)), np.ones((2, 2)), None])
def test_a_wrong_gradient_is_refused_by_name(name, grad):
    updater = mx.optimizer.get_updater(mx.optimizer.create(name, param_idx2name={0: "fc_weight"}))
    with pytest.raises(mx.MXNetError, match="fc_weight"):
        updater(0, grad, mx.nd.ones((2, 2)))


def rates(mx):
    library = mx.lr_scheduler
    schedules = [
        library.FactorScheduler(2, 0.1, 1e-3, 1, 2, 0.5),
        library.MultiFactorScheduler([2, 4], 0.1, 1, 2, 0.5, "constant"),
        library.PolyScheduler(8, 1, 3, 0.1, 2),
        library.CosineScheduler(8, 1, 0.1, 2),
    ]
    return [[schedule(count) for count in range(12)] for schedule in schedules]


def test_schedules_follow_mxnet(mxnet):
    np.testing.assert_allclose(rates(mx), mxnet(rates))


def test_a_schedule_starts_from_the_learning_rate_and_then_owns_it():
    schedule = mx.lr_scheduler.MultiFactorScheduler([2, 4], 0.5)
    optimizer = mx.optimizer.SGD(learning_rate=8, lr_scheduler=schedule)
    assert [schedule(count) for count in (2, 3, 9)] == [8, 4, 2]
    with pytest.raises(UserWarning):
        optimizer.set_learning_rate(1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: mx.optimizer.create("nothing"),
        lambda: mx.lr_scheduler.FactorScheduler(0),
        lambda: mx.lr_scheduler.FactorScheduler(1, 2),
        lambda: mx.lr_scheduler.MultiFactorScheduler([2, 2]),
        lambda: mx.lr_scheduler.PolyScheduler(0),
        lambda: mx.lr_scheduler.LRScheduler(1, 1, 2),
    ],
)
def test_bad_settings_are_refused(call):
    with pytest.raises(ValueError):
        call()
