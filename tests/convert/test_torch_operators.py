"""Each expression gives PyTorch's value and gradient, for `x` of shape (2, 4, 6, 6)."""

import pytest
from torch_tools import F, Lambda, as_array, assert_cases, assert_close, nn, noise, torch

import mxops as mx

EXPRESSIONS = {
    "unary": """
        torch.sign(x); x.sign(); x.clone().sign_(); -x; x.abs().sqrt(); x.exp().log(); x.erf()
        x.tanh().asin(); x.floor(); x.square(); (x * x + 1).rsqrt(); x.sigmoid(); F.logsigmoid(x)
        F.relu6(4 * x); F.hardtanh(x); F.hardswish(3 * x); F.hardsigmoid(3 * x); F.silu(x)
        F.mish(x); F.gelu(x); F.gelu(x, approximate="tanh"); F.elu(x, 0.5); F.celu(x, 0.5)
        F.selu(x); F.glu(x, 1); F.leaky_relu(x, 0.1); F.softplus(x, 2, 1); F.threshold(x, 0.2, 3)
        F.softsign(x); F.hardshrink(x); F.softshrink(x); x.clamp(-1, 0.5); x.clamp(min=0)
        x.clamp(max=x[0] + 0.1); x.double(); (3 * x).long(); x.detach() * x; x.clamp_min(0.3)
        x.long().exp()
    """,
    "binary": """
        x + x[0]; x - 2; 2 - x; x * x[:, :1]; 3 / x.exp(); x / 2; x ** 2; 2 ** x; x.exp() ** x[0]
        x.add(x[1], alpha=2); x.sub(3, alpha=2); torch.rsub(x, x[0], alpha=2); x * x.mean(); x % 0.7
        x.maximum(x[0] / 2); x.min(x[0] / 2); x.long() / 2; x.long() * 0.5; x.long() + 2
        x.long() // 2; x.long().div(-2, rounding_mode="trunc"); x + x.double(); x > 0
        x.long() >= 0.5; x <= x[0]; (x > 0) * x; ~(x > 0) | (x > 1); (x > 0) & (x[0] < 1)
        torch.where(x > 0, x[0], 2.0); x.masked_fill(x[0] > 0, -1); x.addcmul(x, x[0], value=2)
        x * x.shape[1]; (x > 0) == (x > 1)
    """,
    "shapes": """
        x.view(2, -1); x.flatten(1, 2); x.unflatten(1, (2, 2)); x[:, None]; x[:1].squeeze()
        x[1, 2].T; x.permute(0, 2, -1, 1); x.transpose(1, -1); x.movedim(1, -1); x.mT; x[0, 1, 2, 3]
        x[..., -1]; x[:, 1:-1, ::2]; x[:, -9:9]; x.narrow(2, -3, 3); x[:1].expand(3, 2, -1, -1, -1)
        x.flip(1, -1); x.repeat(2, 1, 2, 1, 1); x.repeat_interleave(2, 1); x.roll((1, -2), (2, 3))
        x[:, [2, -1]]; torch.cat([x, x[:, :0], x.double()], -3); torch.stack([x, -x], -1)
        x.chunk(2, 1)[1]; x.chunk(4, 2)[2]; x.split(4, 2)[1]; x.split([1, 3], 1)[1]; x.unbind(1)[2]
        x.sum()[None]; torch.stack([x.sum(), x.mean()]); x.index_select(1, torch.tensor([3, 0]))
        x.unfold(2, 3, 2); F.pixel_shuffle(x, 2); F.pixel_unshuffle(x, 3); F.pixel_shuffle(x[0], 2)
        F.channel_shuffle(x, 2); F.pad(x, (1, -2, 0, 3), value=2); F.pad(x, (1, 2, 3, 0), "reflect")
        F.pad(x, (0, 0, 0, 0, 1, 1)); F.pad(x[0], (1, 2), "replicate")
        F.pad(x, (1, 2, 3, -1), "circular"); F.unfold(x, 3, 2, 1, 2); F.fold(x.flatten(2), 7, 2)
        F.fold(x[0].flatten(1), 7, 2); F.unfold(x[0], 2); x + torch.arange(1, 13, 2)
        x + torch.ones(6); x.new_zeros(2, 3); torch.full_like(x, 3) * x
    """,
    "reductions": """
        x.sum(); x.mean((2, -1), True); x.prod(1); x.amax((0, 1)); x.min(); x.max(1)[0]; x.argmax()
        x.min(-1, True)[1]; x.argmin(1); x.var(); x.std(1, unbiased=False)
        x.var((1, 2), correction=2); x.norm(dim=1); x.norm(1); F.normalize(x); x.cumsum(1)
        x.softmax(1); x.log_softmax(-1); x @ x[0]; x @ x[0, 0]; x @ x[0, 0, 0]; x[0, 0, 0] @ x
        x[0].bmm(x[1]); (x > 0).sum(1); x[0, 0, 0] @ x[0, 0, 1]
        x[0, 0, 0].addmm(x[0, 1], x[1, 0], beta=2, alpha=3); x.var(False); F.linear(x, x[0, 0])
        F.linear(x[0, 0, 0], x[0, 0], x[1, 1, 1]); F.lp_pool2d(x, 2, 2)
        F.grid_sample(x, x[..., :2], align_corners=True)
        F.grid_sample(x, x[..., :2], align_corners=False)
    """,
    "layers": """
        nn.GroupNorm(2, 4); nn.GroupNorm(1, 4, affine=False); nn.InstanceNorm2d(4); nn.LayerNorm(6)
        nn.InstanceNorm2d(4, affine=True, track_running_stats=True); nn.LayerNorm((6, 6))
        nn.RMSNorm(6); nn.BatchNorm2d(4, affine=False); nn.BatchNorm2d(4, track_running_stats=False)
        nn.PReLU(4); nn.PReLU(); nn.Dropout2d(); nn.LayerNorm(6, bias=False)
        nn.LocalResponseNorm(3); nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 2, 1))
        nn.Sequential(Lambda(lambda x: x.abs().long()), nn.Embedding(9, 3, padding_idx=1))
    """,
}
SCOPE = {"torch": torch, "nn": nn, "F": F, "Lambda": Lambda}


def listed(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(";")]


def function_of(text):
    return eval(text if text.startswith("nn.") else f"lambda x: {text}", SCOPE)


@pytest.mark.parametrize("family", EXPRESSIONS)
def test_expressions(family):
    texts = listed(EXPRESSIONS[family])
    assert_cases([(text, function_of(text), noise(2, 4, 6, 6)) for text in texts])


def test_writes_show_in_every_view():
    def writes(x):
        y = x * 1
        row, flat = y[1], y.view(-1)
        y[:, 1:3] = x[:, :1] * 2
        y[0, ..., -1] += 3
        y.transpose(1, 2)[:, 0].zero_()
        y.flatten(1).mul_(2)
        y[1, 2] = 7
        y.relu_()
        return torch.cat([y.flatten(), row.flatten(), flat])

    assert_cases([("writes", writes, noise(2, 4, 6, 6))])


def test_sizes_stay_open_in_an_export():
    texts = """
        x.view(x.size(0), 2, -1, *x.shape[2:]); x.flatten(2).softmax(-1).view_as(x); x.flatten(0, 1)
        x.flatten(2).transpose(1, 2); x[:, None, :, None]; x.mean(1, True).expand_as(x); x[..., 1:]
        F.interpolate(F.avg_pool2d(x, 2), x.shape[2:], mode="bilinear"); torch.ones_like(x) + x
        F.interpolate(x, scale_factor=2); F.interpolate(x, scale_factor=2, mode="bilinear")
        F.pixel_shuffle(x, 2); x.chunk(2, 1)[0]; F.pad(x, (1, 1, 1, 1), "circular")
    """
    stem, functions = nn.Conv2d(3, 4, 1), list(map(function_of, listed(texts)))
    module = Lambda(lambda x: [f(stem(x)) for f in functions], stem=stem).eval()
    symbol, arrays = mx.convert.from_torch(module, noise(1, 3, 6, 8)).export(None)
    other = noise(3, 3, 9, 7)
    arrays = {name[4:]: x for name, x in arrays.items()} | {"data": as_array(other)}
    for found, expected, text in zip(
        symbol.eval(**arrays), module(other), listed(texts), strict=True
    ):
        assert_close(found, expected, text)
