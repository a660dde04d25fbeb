"""What `from_torch` refuses, and how its block behaves."""

import copy
import pickle

import numpy as np
import pytest
from torch_tools import F, Lambda, as_array, assert_close, assert_same, nn, noise, torch

import mxops as mx

X = noise(4, 3, 6, 6)


def imported(module, example=X):
    return mx.convert.from_torch(module, example, dynamic=False)


def small():
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4, momentum=0.3), nn.ReLU())


def test_everything_missing_is_reported_at_once():
    def function(x):
        y = F.max_pool2d(x.lgamma().relu(), 2, return_indices=True)[1]
        return y, (x.nonzero() + 1).float().digamma(), x.lgamma()

    with pytest.raises(mx.convert.ConversionError) as caught:
        imported(nn.Sequential(Lambda(function)))
    missing = caught.value.report.missing
    names = "lgamma", "max_pool2d_with_indices", "nonzero", "digamma"
    assert set(missing) == {f"aten::{name}" for name in names}
    assert missing["aten::lgamma"] == {"it has no converter": ["lgamma in 0", "lgamma_1 in 0"]}


def test_a_user_adds_a_converter():
    @mx.convert.converter("aten::lgamma")
    def lgamma(node, x):
        return mx.sym.gammaln(x.symbol)

    try:
        module = Lambda(lambda x: (x * x + 1).lgamma_())
        assert_close(imported(module)(as_array(X)), module(X))
    finally:
        mx.convert.unregister(lgamma)


def test_a_write_to_a_buffer_is_refused():
    module = Lambda(lambda x: x + module.total.add_(1), total=nn.Buffer(torch.zeros(1)))
    with pytest.raises(mx.convert.ConversionError, match="writes to the module's 'total'"):
        imported(module)


def test_bad_arguments():
    for module, example, message in [
        (torch.relu, X, "must be a torch.nn.Module"),
        (small(), (), "must include an array"),
        (small(), object(), "got builtins.object"),
        (small(), X[:, :2], r"cannot trace Sequential\(float32\[4, 2, 6, 6\]\)"),
        (Lambda(lambda x: 3), X, "gives no tensor"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            imported(module, example)
    with pytest.raises(mx.MXNetError, match=r"must be mxops arrays.* got torch\.Tensor"):
        imported(small().eval())(X)


def test_parameters_keep_their_names_ties_and_flags(tmp_path):
    module = nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3), nn.Conv2d(3, 3, 1, bias=False))
    module[2].weight = module[0].weight
    module[0].bias.requires_grad = False
    block = mx.convert.from_torch(module, X)
    learning = {name for name, x in block.collect_params().items() if x.grad_req == "write"}
    assert learning == {"0.weight", "1.weight", "1.bias"}
    assert_same(module, block, X, training=True, floor=1e-4)
    block.save_parameters(tmp_path / "saved")
    assert {*mx.nd.load(tmp_path / "saved"), "1.num_batches_tracked"} == {*module.state_dict()}
    assert block.export(None)[0].list_auxiliary_states() == ["1.running_mean", "1.running_var"]


@pytest.mark.parametrize("mode", [False, True])
def test_the_mode_is_autograds_and_steps_match(mode):
    module = small().train(mode)
    block = imported(module)
    assert module.training == module[1].training == mode
    trainer = mx.gluon.Trainer(block.collect_params(), "sgd", {"learning_rate": 0.01})
    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    for _ in range(2):
        assert_same(module, block, X, training=True, floor=1e-4)
        trainer.step(1)
        optimizer.step()
        assert_same(module, block, X)


def test_a_frozen_batch_norm_stays_frozen():
    module = small()
    module[1].eval()
    block = imported(module)
    with mx.autograd.record():
        assert_close(block(as_array(X)), module(X))


def test_random_layers_follow_the_mode():
    def function(x):
        kept = x.new_empty(x.shape[0], 1, 1).bernoulli_(0.75).div_(0.75) if module.training else 1
        return F.dropout(x, 0.25, module.training), F.dropout1d(x, 0.25, module.training), x * kept

    module, x = Lambda(function), mx.nd.ones((2000, 2, 3))
    block = imported(module.eval(), x)
    assert all((y.asnumpy() == 1).all() for y in block(x))
    with mx.autograd.train_mode():
        each, channels, samples = (y.asnumpy() for y in block(x))
    for y in each, channels, samples:
        assert np.unique(y) == pytest.approx([0, 4 / 3])
        assert y.mean() == pytest.approx(1, abs=0.05)
    assert not np.ptp(channels, axis=2).any()
    assert not np.ptp(samples, axis=(1, 2)).any()


def test_a_shape_that_takes_another_branch_is_traced_again():
    module = Lambda(lambda x: x * x.shape[0] if x.shape[1] > 4 else -x.squeeze()).eval()
    block = mx.convert.from_torch(module, noise(2, 5))
    for shape in (3, 9), (2, 6), (3, 2), (1, 3):
        assert_same(module, block, noise(*shape))
    assert len(block._programs) == 3


def test_sizes_with_long_formulas_are_traced_one_by_one():
    def halved(x):
        extra = max((-(-x.shape[2] // 2) - 1) * 2 + 5 - x.shape[2], 0)
        return F.avg_pool1d(F.pad(x, (extra // 2, extra - extra // 2)), 5, 2)

    module = nn.Sequential(*(Lambda(halved) for _ in range(8))).eval()
    block = mx.convert.from_torch(module, noise(2, 3, 900))
    for shape in (3, 3, 900), (2, 3, 701):
        assert_same(module, block, noise(*shape))
    assert not module[0]._forward_hooks


def test_nests_and_plain_values():
    module = Lambda(lambda d, k: {"a": (d["x"] * k, None), "b": [d["y"].sum()], "n": len(d["x"])})
    block = imported(module, ({"x": X, "y": X}, 2))
    x = mx.np.array(X.numpy())
    found = block({"x": x, "y": x}, 3)
    assert (found["a"][1], found["n"], found["b"][0].shape) == (None, 4, ())
    assert isinstance(found["a"][0], mx.np.ndarray)
    assert_close(found["a"][0], X * 3)


def test_a_block_is_a_child_of_another(tmp_path):
    module, net = small().eval(), mx.gluon.nn.HybridSequential()
    net.add(mx.convert.from_torch(module, X), mx.gluon.nn.Flatten())
    net.hybridize()
    assert_close(net(as_array(X)), module(X).flatten(1))
    files = net.export(tmp_path / "net")
    loaded = mx.gluon.SymbolBlock.imports(files[0], "data", files[1])
    assert_close(loaded(as_array(X[:2])), module(X[:2]).flatten(1))


@pytest.mark.filterwarnings("ignore:.*LeafSpec")  # which torch says of its own objects
def test_a_block_is_copied_and_cast():
    module = small().eval()
    block = imported(module)
    block(as_array(X))
    for twin in copy.deepcopy(block), pickle.loads(pickle.dumps(block)):
        assert_same(module, twin, X)
    block.cast("float64")
    assert_same(copy.deepcopy(module).double(), block, X.double(), tolerance=1e-10, floor=1e-10)


def test_a_block_moves_to_another_device(emulated):
    module = nn.Sequential(small(), nn.Upsample(size=7)).eval()
    block = mx.convert.from_torch(module, X, dynamic=False, ctx=mx.cpu())
    block.reset_ctx(emulated)
    assert_same(module, block, noise(2, 3, 7, 8))
