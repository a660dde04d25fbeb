"""Every layer, loss and cell with inputs for it, and a function that observes them on any library.

A row is a block's constructor and a call's arguments, as source text. In the arguments, `x(...)`
is normal and `p(...)` is between 0 and 1, of that shape, and both get gradients; `a(...)` is a
constant. `Unrolled` calls a cell's `unroll`.
"""

from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    block: str
    arguments: str
    own_graph: bool = False  # mxops builds it from other nodes than MXNet
    eager_in_mxnet: bool = False  # MXNet cannot hybridize it
    in_mxnet: bool = True  # MXNet can run it, and is right


LINE, IMAGE, VOLUME = "x(2, 4, 7)", "x(2, 4, 6, 5)", "x(2, 4, 4, 5, 3)"
SPATIAL = {1: LINE, 2: IMAGE, 3: VOLUME}
PAIR, SIGNS = "x(3, 4), x(3, 4)", "x(2, 2), a([1, -1, -1, 1])"
SEQUENCE, RAGGED = "x(2, 3, 4)", "x(2, 3, 4), a([2, 3])"

LAYERS = [
    Row("nn.Dense(3, 'relu')", IMAGE),
    Row("nn.Dense(3, use_bias=False, flatten=False, in_units=5)", IMAGE),
    Row("nn.Dropout(0)", LINE),
    Row("nn.Embedding(5, 3)", "a([[0, 4], [4, 2]])"),
    Row("nn.Flatten()", IMAGE),
    Row("nn.BatchNorm()", IMAGE),
    Row("nn.BatchNorm(2, 0.5, 1e-3, False, False, in_channels=7)", LINE),
    Row("nn.BatchNorm(use_global_stats=True)", IMAGE),
    Row("contrib.nn.SyncBatchNorm(4, 1)", IMAGE),
    Row("nn.InstanceNorm()", IMAGE),
    Row("nn.InstanceNorm(2, scale=True, center=False)", IMAGE),
    Row("nn.LayerNorm()", LINE),
    Row("nn.LayerNorm(1, scale=False)", LINE),
    Row("nn.GroupNorm(2)", IMAGE),
    Row("nn.Activation('softrelu')", LINE),
    Row("nn.LeakyReLU(0.1)", LINE),
    Row("nn.PReLU()", LINE),
    Row("nn.PReLU(in_channels=4)", LINE),
    Row("nn.ELU(0.5)", LINE),
    Row("nn.SELU()", "p(2, 3)"),  # MXNet's gradient is wrong below zero
    Row("nn.GELU()", LINE),
    Row("nn.Swish(2.0)", LINE),
    Row("nn.HybridLambda('tanh')", LINE),
    Row("nn.HybridLambda(lambda F, u, v: F.sin(u) * v)", PAIR),
    Row("holding(nn.HybridSequential(), lambda: [nn.Dense(3, 'tanh'), nn.Dense(2)])", LINE),
    Row("holding(contrib.nn.HybridConcurrent(1), lambda: [nn.Dense(3), nn.Flatten()])", LINE),
    Row("holding(contrib.nn.HybridConcurrent(), lambda: [contrib.nn.Identity(), nn.ELU()])", LINE),
    Row("nn.ReflectionPad2D(2)", IMAGE),
    Row("contrib.nn.PixelShuffle1D(2)", LINE),
    Row("contrib.nn.PixelShuffle2D((2, 3))", "x(2, 12, 3, 2)"),
    Row("contrib.nn.PixelShuffle3D((2, 3, 2))", "x(1, 24, 2, 3, 2)", own_graph=True),
    Row("contrib.cnn.DeformableConvolution(3, 3, padding=1, activation='tanh')", IMAGE),
    Row("contrib.cnn.DeformableConvolution(4, 2, use_bias=False, num_deformable_group=2)", IMAGE),
    Row("contrib.cnn.ModulatedDeformableConvolution(3, 2)", IMAGE, in_mxnet=False),  # GPU only
    Row("nn.BatchNormReLU()", IMAGE, in_mxnet=False),
    Row("nn.SiLU()", LINE, in_mxnet=False),
    Row("nn.MaxPool2D(3, 2, 1, 'NHWC', True)", IMAGE),
    Row("nn.MaxPool3D(2, 2, 0, True, 'NDHWC')", VOLUME),
    Row("nn.AvgPool1D(3, 2, 1, 'NWC', True, False)", LINE),
    Row("nn.AvgPool2D(3, 2, 1, True, 'NHWC', False)", IMAGE),
]
LAYERS += [
    Row(block.replace("#", str(rank)), data)
    for rank, data in SPATIAL.items()
    for block in (
        "nn.Conv#D(3, 2, activation='tanh')",
        "nn.Conv#D(6, 2, 2, 1, 2, 2, use_bias=False, in_channels=4)",
        "nn.MaxPool#D()",
        "nn.AvgPool#D(3, 2, 1, ceil_mode=True)",
        "nn.GlobalMaxPool#D()",
        "nn.GlobalAvgPool#D()",
    )
]
LAYERS += [  # MXNet has no 3-D deconvolution on the CPU
    Row(block.replace("#", str(rank)), data, in_mxnet=rank < 3)
    for rank, data in SPATIAL.items()
    for block in (
        "nn.Conv#DTranspose(3, 2)",
        "nn.Conv#DTranspose(6, 3, 2, 1, 1, groups=2, in_channels=4, activation='tanh')",
    )
]

LOSSES = [
    Row("loss.L2Loss()", "x(3, 4), x(12)"),
    Row("loss.L2Loss(3, 1)", f"{PAIR}, p(3, 1)"),
    Row("loss.L1Loss(2)", f"{PAIR}, p(1, 4)"),
    Row("loss.L1Loss()", "x(3), x(3)"),
    Row("loss.HuberLoss(0.7, 2)", PAIR),
    Row("loss.HingeLoss(2)", SIGNS),
    Row("loss.SquaredHingeLoss()", SIGNS),
    Row("loss.LogisticLoss()", SIGNS),
    Row("loss.LogisticLoss(label_format='binary')", "x(3, 4), p(3, 4)"),
    Row("loss.SigmoidBCELoss()", "x(3, 4), p(3, 4)"),
    Row("loss.SigmoidBCELoss()", "x(3, 4), p(3, 4), p(3, 1), p(1, 4)"),
    Row("loss.SigmoidBCELoss(True)", "p(3, 4), p(3, 4)"),
    Row("loss.SigmoidBCELoss(True, 2)", "p(3, 4), p(3, 4), None, p(1, 4)"),
    Row("loss.SoftmaxCELoss()", "x(3, 4), a([0, 3, 1]), p(3, 1)"),
    Row("loss.SoftmaxCELoss(1)", "x(2, 3, 2), a([[0, 2], [1, 1]])"),
    Row("loss.SoftmaxCELoss(sparse_label=False, from_logits=True)", "x(3, 4), p(3, 4)"),
    Row("loss.KLDivLoss()", "x(3, 4), p(3, 4)"),
    Row("loss.KLDivLoss(False, 1, 2)", "x(3, 4, 2), p(3, 4, 2)"),
    Row("loss.CTCLoss()", "x(2, 6, 4), a([[0, 1, -1], [2, 2, 1]])"),
    Row(
        "loss.CTCLoss('TNC', 'TN', 2)",
        "x(6, 2, 4), a([[0, 2], [1, 2], [0, 1]]), a([5, 6]), a([2, 3]), p(2)",
    ),
    Row("loss.CTCLoss()", "x(2, 6, 4), a([[0, 1, 1], [2, 2, 1]]), None, a([2, 3])"),
    Row("loss.TripletLoss(2, 3)", f"{PAIR}, x(3, 4)"),
    Row("loss.PoissonNLLLoss()", "x(3, 4), p(3, 4), p(3, 1)"),
    Row("loss.PoissonNLLLoss(2, False)", "p(3, 4), p(3, 4)"),
    Row("loss.PoissonNLLLoss(compute_full=True)", "x(1, 3), a([0, 1, 5])", in_mxnet=False),
    Row("loss.CosineEmbeddingLoss(2, 0, -0.5)", f"{PAIR}, a([1, -1, -1])", own_graph=True),
    Row("loss.SDMLLoss(0.2)", PAIR, eager_in_mxnet=True),
]

RECURRENT = [
    Row("rnn.RNN(3)", SEQUENCE),
    Row("rnn.RNN(3, 2, 'tanh', 'NTC', input_size=4)", f"{SEQUENCE}, x(2, 2, 3)"),
    Row("rnn.LSTM(3, 2, bidirectional=True)", SEQUENCE),
    Row("rnn.LSTM(2, layout='NTC')", f"{SEQUENCE}, [x(1, 2, 2), x(1, 2, 2)]"),
    Row("rnn.GRU(3, 2, 'NTC', bidirectional=True)", SEQUENCE),
    Row("holding(nn.HybridSequential(), lambda: [rnn.LSTM(3, 1, 'NTC', 0, True)])", SEQUENCE),
]
_CELLS = {
    "rnn.RNNCell(3)": "x(2, 4), [x(2, 3)]",
    "rnn.RNNCell(3, nn.LeakyReLU(0.1))": "x(2, 4), [x(2, 3)]",
    "rnn.LSTMCell(3, recurrent_activation='softsign')": "x(2, 4), [x(2, 3), x(2, 3)]",
    "rnn.GRUCell(3, input_size=4)": "x(2, 4), [x(2, 3)]",
    "contrib.rnn.LSTMPCell(3, 2)": "x(2, 4), [x(2, 2), x(2, 3)]",
    "rnn.ResidualCell(rnn.GRUCell(4))": "x(2, 4), [x(2, 4)]",
    "Unrolled(rnn.GRUCell(3), True, 'TNC')": "x(3, 2, 4)",
}
_STACK = "holding(rnn.HybridSequentialRNNCell(), lambda: [{}, rnn.DropoutCell(0), rnn.LSTMCell(2)])"
_BOTH_WAYS = "rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.GRUCell(3))"
RECURRENT += [Row(*pair, own_graph=True) for pair in _CELLS.items()]
RECURRENT += [
    Row(
        f"Unrolled({cell}, {merge})",
        data,
        own_graph=True,
        eager_in_mxnet="Residual" in cell and merge is False,
        # With lengths, MXNet joins the two directions only at the top, and when told how.
        in_mxnet=not (data == RAGGED and _BOTH_WAYS in cell and (merge is None or "Seq" in cell)),
    )
    for cell in (
        "rnn.LSTMCell(3)",
        "rnn.ResidualCell(rnn.GRUCell(4))",
        "rnn.ZoneoutCell(rnn.RNNCell(3))",
        "contrib.rnn.VariationalDropoutCell(rnn.GRUCell(3))",
        _BOTH_WAYS,
        _STACK.format("rnn.GRUCell(3)"),
        _STACK.format(_BOTH_WAYS),
    )
    for merge in (None, True, False)
    for data in (SEQUENCE, RAGGED)
]
RECURRENT += [
    Row(
        f"Unrolled(contrib.rnn.Conv{rank}D{kind}Cell({shape}, 2, 2, 3, 1, 2, 2), True)",
        f"x(2, 3, *{shape})",
        own_graph=True,
    )
    for rank, shape in enumerate([(2, 5), (2, 4, 3), (1, 3, 2, 3)], 1)
    for kind in ("RNN", "LSTM", "GRU")
]
ROWS = LAYERS + LOSSES + RECURRENT


def observe(mx, calls, front="nd"):
    """Describe and run each `(block, arguments, hybridize)`, on weights that depend on it alone."""
    import json
    import os
    import traceback

    if mx.__name__ == "mxnet":  # whose RNN operator otherwise fails while oneDNN is off
        os.environ["MXNET_USE_MKLDNN_RNN"] = "0"

    gluon = mx.gluon

    class Unrolled(gluon.HybridBlock):
        def __init__(self, cell, merge, layout="NTC"):
            super().__init__()
            self.cell, self.merge, self.layout = cell, merge, layout

        def hybrid_forward(self, F, x, lengths=None):
            return self.cell.unroll(3, x, None, self.layout, self.merge, lengths)

    def holding(container, make_children):
        with container.name_scope():
            for child in make_children():
                container.add(child)
        return container

    def flat(nest):
        if isinstance(nest, (list, tuple)):
            return [leaf for item in nest for leaf in flat(item)]
        return [] if nest is None else [nest]

    def as_symbols(nest, names):
        if isinstance(nest, (list, tuple)):
            return [as_symbols(item, names) for item in nest]
        return None if nest is None else mx.sym.var(f"data{next(names)}")

    def nodes(graph):
        listed = json.loads(graph.tojson())["nodes"]
        return [
            (
                node["name"],
                node["op"].replace("_rnn_param_concat", "Concat"),  # one operator in mxops
                {k: v for k, v in node.get("attrs", {}).items() if k[0] != "_" and v != "None"},
                [(listed[source]["name"], output) for source, output, _ in node["inputs"]],
            )
            for node in listed
            if node["op"] != "null"
        ]

    def one(source, arguments, hybridize):
        random, variables = np.random.RandomState(0), []

        def array(values):
            return getattr(mx, front).array(np.asarray(values, "float32"))

        def variable(values):
            variables.append(array(values))
            variables[-1].attach_grad()
            return variables[-1]

        scope = {name: getattr(gluon, name) for name in ("nn", "rnn", "loss", "contrib")}
        scope.update(Unrolled=Unrolled, holding=holding, a=array)
        scope["x"] = lambda *shape: variable(random.normal(size=shape))
        scope["p"] = lambda *shape: variable(random.uniform(0.1, 0.9, shape))
        block, inputs = eval(source, scope), eval(f"[{arguments}]", scope)
        seen = {"fresh repr": repr(block)}
        block.initialize()
        block.hybridize(hybridize)
        block(*inputs)
        params = block.collect_params()
        for name, param in params.items():
            values = random.uniform(-0.5, 0.5, param.shape)
            if param.grad_req != "null" or "running" in name:
                param.set_data(array(values + name.endswith(("running_var", "gamma"))))
        with mx.autograd.record():
            outputs = [y * 1 for y in flat(block(*inputs))]  # MXNet mishandles a repeated head
        mx.autograd.backward(outputs, [array(random.normal(size=y.shape)) for y in outputs])
        learnt = [param for param in params.values() if param.grad_req != "null"]
        results = {
            "outputs": outputs,
            "input gradients": [x.grad for x in variables],
            "parameter gradients": [param.grad() for param in learnt],
            "parameters": [param.data() for param in params.values()],
        }
        seen["values"] = {key: [x.asnumpy() for x in arrays] for key, arrays in results.items()}
        seen["values"]["inference"] = [y.asnumpy() for y in flat(block(*inputs))]
        seen["parameters"] = [(key, x.grad_req) for key, x in params.items()]
        seen["keys"] = {key: x.name for key, x in block._collect_params_with_prefix().items()}
        if hybridize:
            with mx.name.NameManager():
                fresh = eval(source, scope)
                graph = mx.sym.Group(flat(fresh(*as_symbols(inputs, iter(range(9))))))
            seen["graph"], seen["graph inputs"] = nodes(graph), sorted(graph.list_inputs())
        return seen

    observations = []
    for call in calls:
        with mx.name.NameManager():
            try:
                observations.append(one(*call))
            except Exception:  # so that one row does not fail the others
                observations.append({"error": traceback.format_exc()})
    return observations
