"""What the table of layers cannot say: containers, spellings, values without MXNet, bad input."""

import importlib

import numpy as np
import pytest

import mxops as mx
from mxops import autograd, nd
from mxops.gluon import contrib, loss, nn


def ready(block, **options):
    block.initialize(**options)
    return block


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.asnumpy(), expected, rtol=1e-4, atol=1e-5)


def test_names_follow_the_scopes():
    with mx.name.NameManager():
        net = nn.HybridSequential()
        with net.name_scope():
            net.add(nn.Conv2D(2, 1, activation="relu"), nn.MaxPool2D(), nn.Conv2DTranspose(2, 1))
    nodes = net(mx.sym.var("data")).get_internals().list_outputs()
    expected = "conv0_fwd", "conv0_relu_fwd", "pool0_fwd", "conv1_fwd"
    assert [x for x in nodes if "fwd" in x] == [f"hybridsequential0_{x}_output" for x in expected]


def test_dense_layer_is_its_formula(rng):
    x = rng.normal(size=(2, 3, 4)).astype("float32")
    layer = ready(nn.Dense(5, "tanh", flatten=False, bias_initializer="ones"))
    assert_close(layer(nd.array(x)), np.tanh(x @ layer.weight.data().asnumpy().T + 1))
    assert repr(layer) == "Dense(4 -> 5, Activation(tanh))"


def test_sequences_index_and_slice():
    net = contrib.nn.HybridConcurrent(axis=1)
    net.add(nn.Identity(), nn.ELU(), nn.Activation("relu"))
    assert len(net) == 3
    assert net[-1] is list(net)[2]
    assert net[1:](nd.ones((1, 2, 3))).shape == (1, 4, 3)


@pytest.mark.parametrize("container", [nn.Sequential, nn.HybridSequential])
def test_tuples_pass_whole_unless_the_call_has_several_inputs(container):
    x = nd.array([1.0])
    whole, spread = container(), container()
    whole.add(nn.HybridLambda(lambda F, a: (a, 2 * a)), nn.HybridLambda(lambda F, a: a[0] - a[1]))
    spread.add(nn.HybridLambda(lambda a, b: (b, a)), nn.HybridLambda(lambda a, b: a - b))
    assert (whole(x).asscalar(), spread(x, 5 * x).asscalar()) == (-1, 4)


def test_sequential_of_hybrid_blocks_warns():
    net = nn.Sequential()
    net.add(nn.Flatten())
    with pytest.warns(UserWarning, match="HybridSequential"):
        net.hybridize()


def test_lambdas_and_branches_keep_the_array_class(api):
    net = nn.Concatenate()
    net.add(nn.Lambda("relu"), nn.HybridLambda("square"), nn.Lambda(lambda x: x + 1))
    x = api.array([[-2.0]])
    assert type(net(x)) is type(x)
    assert_close(net(x), [[0, 4, -1]])


def test_dropout_acts_in_training_along_its_axes():
    layer, x = nn.Dropout(0.5, axes=(1,)), nd.ones((50, 3))
    assert_close(layer(x), 1)
    with autograd.train_mode():
        assert set(map(tuple, layer(x).asnumpy())) == {(0, 0, 0), (2, 2, 2)}


def test_casting_keeps_batch_norm_in_float32():
    net = nn.HybridSequential()
    net.add(nn.Embedding(3, 2), nn.BatchNorm())
    ready(net).cast("float16")
    assert net(nd.ones((2, 4))).dtype == np.float16
    assert net[1].gamma.data().dtype == np.float32


@pytest.mark.parametrize("hybridize", [False, True])
def test_batch_norm_variants(hybridize, rng):
    x = nd.array(rng.normal(size=(4, 3, 2, 2)))
    layers = nn.BatchNorm(), contrib.nn.SyncBatchNorm(num_devices=8), nn.BatchNormReLU()
    for layer in layers:
        ready(layer).hybridize(hybridize)
    with autograd.record():
        plain, synced, rectified = (layer(x) for layer in layers)
    assert_close(synced, plain.asnumpy())
    assert_close(rectified, np.maximum(plain.asnumpy(), 0))


def test_sync_batch_norm_warns_on_several_devices():
    layer = ready(nn.SyncBatchNorm(3, 2), ctx=[mx.cpu(0), mx.cpu(1)])
    with pytest.warns(UserWarning, match="each device uses its own"):
        layer(nd.ones((2, 3, 1, 1)))


def test_group_norm_has_a_scale_per_group_or_per_channel():
    assert nn.GroupNorm(2).gamma.shape == (2,)
    assert nn.GroupNorm(2, in_channels=6).gamma.shape == (6,)
    mx.npx.set_np()
    layer = ready(nn.GroupNorm(2))
    layer(mx.np.ones((1, 6, 3)))
    assert layer.gamma.shape == (6,)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", ["Conv{}D", "Conv{}DTranspose"])
def test_channels_last_is_channels_first_transposed(rank, kind, rng):
    make, to_last = getattr(nn, kind.format(rank)), (0, *range(2, rank + 2), 1)
    x = nd.array(rng.normal(size=(2, 4, *(3,) * rank)))
    first = ready(make(6, 2, groups=2))
    last = ready(make(6, 2, groups=2, layout="N" + "DHW"[-rank:] + "C"))
    expected = first(x).transpose(to_last)
    last(x.transpose(to_last))
    last.weight.set_data(first.weight.data().transpose(to_last))
    assert_close(last(x.transpose(to_last)), expected.asnumpy())


@pytest.mark.parametrize("kind", [nn.DeformableConvolution, nn.ModulatedDeformableConvolution])
def test_deformable_convolutions_start_as_plain_ones(kind, rng):
    x, layer = nd.array(rng.normal(size=(2, 3, 5, 5))), ready(kind(4, 3, use_bias=False))
    actual, weight = layer(x), layer.deformable_conv_weight.data()
    assert_close(actual, nd.Convolution(x, weight, kernel=3, num_filter=4, no_bias=True).asnumpy())


def test_pixel_shuffle_interleaves_channels():
    shuffled = nn.PixelShuffle2D(2)(nd.arange(8).reshape(1, 4, 1, 2))
    assert_close(shuffled[0, 0], [[0, 2, 1, 3], [4, 6, 5, 7]])


@pytest.mark.parametrize(
    "function, inputs, expected",
    [
        (loss.L2Loss(), ([[1, 4]], [[0, 1]]), [2.5]),
        (loss.HuberLoss(), ([[1, 4]], [[0.5, 1]]), [1.3125]),
        (loss.SquaredHingeLoss(), ([[3, 1]], [[1, -1]]), [2]),
        (loss.SigmoidBCELoss(), ([[200], [0]], [0, 1]), [200, np.log(2)]),
        (loss.SoftmaxCELoss(), ([[0, np.log(3)]], [0]), [np.log(4)]),
        (loss.CTCLoss(), ([[[0, 0], [0, 0]]], [[0]]), [np.log(4 / 3)]),
        (loss.TripletLoss(), ([[0, 0]], [[1, 1]], [[0, 1]]), [2]),
        (loss.PoissonNLLLoss(compute_full=True), ([[0, 0]], [[0, 2]]), [1.325903]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_loss_values(function, inputs, expected, api):
    assert_close(function(*map(api.array, inputs)), expected)


def test_divergences_are_summed_for_nd_and_averaged_for_np(api):
    points = api.array([[0], [1]])
    expected = 0.240229 if api is nd else 0.240229 / 2
    assert_close(loss.SDMLLoss(0.5, weight=2)(points, points), [expected] * 2)


def reduced_differently(mx):
    x, y = map(mx.np.array, np.random.RandomState(0).rand(2, 3, 4).astype("float32"))
    losses = mx.gluon.loss
    results = [kind()(x, y) for kind in (losses.KLDivLoss, losses.PoissonNLLLoss, losses.SDMLLoss)]
    results.append(losses.CosineEmbeddingLoss()(x, y, mx.np.array([1, -1, 1])))
    return np.stack([result.asnumpy() for result in results])


def test_losses_of_np_arrays_follow_mxnet_2(mxnet):
    expected = mxnet(reduced_differently, peer="mx2")
    np.testing.assert_allclose(reduced_differently(mx), expected, atol=1e-5)


@pytest.mark.parametrize(
    "path",
    [
        "nn.basic_layers.Activation",
        "nn.conv_layers._Conv",
        "nn.activations.PReLU",
        "nn.HybridBlock",
        "rnn.rnn_layer.LSTM",
        "contrib.nn.basic_layers.SyncBatchNorm",
        "contrib.data.IntervalSampler",
        "contrib.cnn.conv_layers.DeformableConvolution",
        "contrib.rnn.conv_rnn_cell.Conv2DLSTMCell",
        "contrib.rnn.rnn_cell.dynamic_unroll",
    ],
)
def test_paths_that_libraries_import(path):
    module, name = path.rsplit(".", 1)
    assert callable(getattr(importlib.import_module(f"mxops.gluon.{module}"), name))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: nn.Dense(-1), "units must be at least 0"),
        (lambda: nn.Dense(2, nn.ELU()), "activation must be a function's name"),
        (lambda: nn.Dropout(1.5), "rate must be between 0 and 1"),
        (lambda: nn.LeakyReLU(-1), "alpha must not be negative"),
        (lambda: nn.Conv2D(2, (3,)), "kernel_size must be an integer or 2 of them"),
        (lambda: nn.Conv2D(2, 3, layout="NCW"), "layout must be NCHW or NHWC"),
        (lambda: nn.Conv1D(4, 3, groups=2, in_channels=3), "in_channels=3 must be a multiple"),
        (lambda: nn.MaxPool3D(strides=(1, 1)), "strides must be an integer or 3"),
        (lambda: nn.ReflectionPad2D((1, 1)), "padding must be an integer or 8"),
        (lambda: nn.PixelShuffle2D(0), "factor must be positive"),
        (lambda: nn.DeformableConvolution(2, layout="NHWC"), "not supported"),
        (lambda: nn.Lambda("nothing"), "no function 'nothing'"),
        (lambda: nn.HybridLambda(3), "function must be a name or callable"),
        (lambda: nn.Embedding(2, 2, sparse_grad=True), "sparse"),
        (lambda: contrib.nn.SparseEmbedding(2, 2), "use nn.Embedding"),
        (lambda: loss.CTCLoss("CTN"), "layout must be one of"),
        (lambda: loss.LogisticLoss(label_format="odd"), "label_format must be one of"),
        (lambda: loss.L1Loss(nd.ones(1))(nd.ones(1), nd.ones(1)), "weight must be a number"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
