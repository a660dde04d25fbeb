"""Seeded graphs of layers, with shared nodes and several outputs."""

import numpy as np

import mxops as mx
from mxops._core.array import alias
from mxops._frontend.export import adopt
from mxops._graph.execution import Plan

sym = mx.sym


class Grower:
    """Keeps every image made so far, with its shape, and adds to any of them."""

    def __init__(self, seed, training=False, batch=None):
        self.rng = rng = np.random.default_rng(seed)
        self.rank = self.pick([1, 2, 2, 2, 3])
        sides = rng.integers(3, {1: 40, 2: 18, 3: 7}[self.rank], self.rank).tolist()
        self.data_shape = (batch or self.pick([1, 1, 2, 3]), self.pick([1, 3, 8, 19]), *sides)
        self.images = [(sym.var("data"), self.data_shape)]
        self.count = 0
        moves = [self.convolution] * 5 + [self.norm, self.activation, self.addition] * 3
        moves += [self.norm, self.addition, self.relu] * 4 * training
        moves += [self.concat] * 2 + [self.pool, self.scale, self.gate, self.other, self.adjoint]
        for _ in range(rng.integers(6, 24)):
            source = self.images[-1] if rng.random() < 0.75 else self.pick(self.images)
            self.images.append(self.pick(moves)(*source))
        heads = [self.images[-1][0], *(self.pick(self.images)[0] for _ in range(rng.integers(3)))]
        if rng.random() < 0.5:
            heads[0] = self.classifier(heads[0])
        self.output = sym.Group(heads)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def parameter(self, shape):
        self.count += 1
        return sym.var(f"parameter{self.count}", shape=shape)

    def convolution(self, x, shape):
        kernel, stride = self.pick([1, 1, 3, 3, 3, 5]), self.pick([1, 1, 1, 2])
        filters = self.pick([shape[1]] * 3 + [2, 8, 13, 16, 40, 72])
        groups = self.pick([1, 1, 1, shape[1], 2])
        groups = 1 if shape[1] % groups or filters % groups else groups
        window = {"kernel": kernel, "stride": stride, "pad": kernel // 2}
        y = sym.Convolution(
            x,
            num_filter=filters,
            num_group=groups,
            no_bias=self.pick([True, False]),
            **{name: (size,) * self.rank for name, size in window.items()},
        )
        return y, (shape[0], filters, *((side - 1) // stride + 1 for side in shape[2:]))

    def adjoint(self, x, shape):
        if np.prod(shape[2:]) > 100:
            return x, shape
        (kernel, stride), filters = self.pick([(2, 2), (4, 2), (1, 5), (3, 1)]), self.pick([3, 16])
        window = {"kernel": (kernel,) * self.rank, "stride": (stride,) * self.rank}
        y = sym.Deconvolution(x, num_filter=filters, no_bias=False, **window)
        return y, (shape[0], filters, *((side - 1) * stride + kernel for side in shape[2:]))

    def norm(self, x, shape):
        options = {"fix_gamma": self.pick([True, False]), "axis": self.pick([1] * 7 + [-1])}
        return sym.BatchNorm(x, use_global_stats=self.rng.random() < 0.2, **options), shape

    def relu(self, x, shape):
        return sym.Activation(x, act_type="relu"), shape

    def activation(self, x, shape):
        choices = [sym.relu, sym.sigmoid, sym.tanh, lambda x: x * sym.sigmoid(x)]
        choices += [lambda x: self.relu(x, shape)[0]] * 3
        choices += [lambda x: sym.clip(x, 0, 0.6), lambda x: sym.minimum(sym.maximum(x, -0.2), 1)]
        choices += [lambda x: sym.LeakyReLU(x, act_type=self.pick(["leaky", "prelu", "elu"]))] * 2
        choices += [lambda x: x * sym.clip(x + 3, 0, 6) / 6]
        return self.pick(choices)(x), shape

    def addition(self, x, shape):
        other = self.pick([y for y, own in self.images if own == shape])
        add = self.pick([sym.elemwise_add, sym.broadcast_add, sym.add_n])
        return add(*self.pick([(x, other), (other, x)])), shape

    def concat(self, x, shape):
        alike = [pair for pair in self.images if pair[1][2:] == shape[2:]]
        parts = [self.pick(alike) for _ in range(self.pick([1, 2]))]
        parts.insert(self.pick([0, 1]), (x, shape))
        channels = sum(own[1] for _, own in parts)
        return sym.concat(*(y for y, _ in parts)), (shape[0], channels, *shape[2:])

    def pool(self, x, shape):
        window = {"kernel": (3,) * self.rank, "stride": (2,) * self.rank, "pad": (1,) * self.rank}
        y = sym.Pooling(x, pool_type=self.pick(["max", "avg"]), **window)
        return y, (*shape[:2], *((side + 1) // 2 for side in shape[2:]))

    def scale(self, x, shape):
        vector = sym.reshape(self.parameter(shape[1:2]), (-1, *[1] * self.rank))
        choices = [x * 0.5 + 1, 2 - x, x / 3 - 1, sym.broadcast_add(vector * 2, x)]
        choices += [sym.broadcast_mul(x, vector), x + self.parameter(shape)]
        return self.pick(choices), shape

    def gate(self, x, shape):
        means = sym.Pooling(x, global_pool=True, pool_type="avg")
        gains = sym.Convolution(means, kernel=(1,) * self.rank, num_filter=shape[1])
        return sym.broadcast_mul(x, sym.sigmoid(gains)), shape

    def other(self, x, shape):
        choices = [sym.identity(x), sym.softmax(x, axis=1), sym.Dropout(x, p=0), sym.BlockGrad(x)]
        choices += [sym.reshape(sym.flatten(x), shape), sym.split(sym.concat(x, x), 2)[1]]
        return self.pick(choices), shape

    def classifier(self, x):
        y = sym.FullyConnected(x, num_hidden=self.pick([1, 10, 37]))
        y = sym.relu(sym.BatchNorm(y, use_global_stats=True))
        return sym.FullyConnected(sym.Dropout(y, p=0), num_hidden=5)


def filled(output, rng, dtype="float32", **shapes):
    """Give a graph's plan, and values for its variables."""
    plan, (arguments, _, states) = Plan(output._heads), output.infer_shape(**shapes)
    names = output.list_arguments() + output.list_auxiliary_states()
    known = dict(zip(names, arguments + states, strict=True))

    def draw(name):
        values = rng.standard_normal(known[name])
        if name.endswith("weight"):
            values /= np.sqrt(values[0].size)
        return mx.nd.array(abs(values) + 0.5 if name.endswith("var") else values, dtype=dtype)

    return plan, [draw(node.name) for node in plan.variables]


def plainly(plan, arrays):
    return plan(arrays, monitor=lambda *_: None)


def assert_agree(results, expected, tolerance=1e-4):
    for result, wanted in zip(results, expected, strict=True):
        result, wanted = (adopt(alias(x), mx.nd.NDArray).asnumpy() for x in (result, wanted))
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance * scale)
