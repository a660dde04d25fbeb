"""Rows for recurrent layers and the CTC loss."""

import itertools

import numpy as np
from rows import Call, Row, between, never, normal, ones, pick

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cell(mode, drive, echo, h, c, low, high):
    if mode == "gru":
        r, z, _ = np.split(sigmoid(drive + echo), 3)
        n = np.tanh(np.split(drive, 3)[2] + r * np.split(echo, 3)[2])
        return (1 - z) * n + z * h, c
    if mode == "lstm":
        i, f, g, o = np.split(drive + echo, 4)
        c = np.clip(sigmoid(f) * c + sigmoid(i) * np.tanh(g), low, high)
        return sigmoid(o) * np.tanh(c), c
    return (np.tanh(drive + echo) if mode == "rnn_tanh" else np.maximum(drive + echo, 0)), c


def weight_shapes(inputs, mode, state_size, num_layers, bidirectional, projection_size=None, **_):
    width, hidden = GATES[mode] * state_size, projection_size or state_size
    directions = 1 + bidirectional
    return [
        [(width, hidden * directions if layer else inputs), (width, hidden)]
        + ([(hidden, state_size)] if projection_size else [])
        for layer in range(num_layers)
        for _ in range(directions)
    ]


def rnn(x, parameters, state, *others, **options):
    mode, directions, values = options["mode"], 1 + options["bidirectional"], iter(parameters)
    bounds = options.get("lstm_state_clip_min", -np.inf), options.get("lstm_state_clip_max", np.inf)
    weights = [
        [np.fromiter(values, float, np.prod(shape)).reshape(shape) for shape in shapes]
        for shapes in weight_shapes(x.shape[2], **options)
    ]
    biases = np.fromiter(values, float).reshape(len(weights), 2, -1)
    lengths = others[-1] if options.get("use_sequence_length") else [len(x)] * x.shape[1]
    hs, cs = state.copy(), (others[0] if mode == "lstm" else state).copy()
    for layer in range(options["num_layers"]):
        y = np.zeros((*x.shape[:2], directions, state.shape[2]))
        for way, (n, length) in itertools.product(range(directions), enumerate(lengths)):
            at = layer * directions + way
            wx, wh, *projection = weights[at]
            for t in range(length)[:: -1 if way else 1]:
                drive, echo = wx @ x[t, n] + biases[at, 0], wh @ hs[at, n] + biases[at, 1]
                h, cs[at, n] = cell(mode, drive, echo, hs[at, n], cs[at, n], *bounds)
                y[t, n, way] = hs[at, n] = projection[0] @ h if projection else h
        x = y.reshape(*x.shape[:2], -1)
    return [x, hs, cs][: 2 + (mode == "lstm")] if options["state_outputs"] else x


def rnn_call(rng, shape, *lengths, **options):
    shapes, size = weight_shapes(shape[2], **options), options["state_size"]
    count = sum(sum(map(np.prod, group)) + 2 * group[0][0] for group in shapes)
    sizes = [options.get("projection_size", size)] + [size] * (options["mode"] == "lstm")
    states = [normal(rng, (len(shapes), shape[1], width)) for width in sizes]
    parameters = normal(rng, count) / np.sqrt(2 * size)
    return Call(normal(rng, shape), parameters, *states, *lengths, **options)


def sample_rnn(rng):
    shape, lengths = between(rng, 1, 3, 3), []
    options = {
        "mode": pick(rng, *GATES, "lstm"),
        "state_size": pick(rng, 1, 3, 18),
        "num_layers": between(rng, 1, 2),
        "bidirectional": pick(rng, False, True),
        "state_outputs": pick(rng, False, True, True),
    }
    if options["mode"] == "lstm":
        clip = {"lstm_state_clip_min": -0.5, "lstm_state_clip_max": 0.25}
        options |= pick(rng, {}, {}, {"projection_size": 2}, clip)
    if not rng.integers(5):
        options["use_sequence_length"], lengths = True, [rng.integers(0, shape[0] + 1, shape[1])]
    return rnn_call(rng, shape, *lengths, **options)


def large_rnn(rng):
    options = {"state_size": 256, "num_layers": 1, "bidirectional": False, "state_outputs": True}
    return rnn_call(rng, (35, 32, 256), mode="lstm", **options)


def runs_on_mxnets_cpu(call):
    extras = {"projection_size", "lstm_state_clip_min", "use_sequence_length"}
    return not extras & set(call.attributes)


def ctc_loss(data, label, *lengths, blank_label, use_data_lengths=False, use_label_lengths=False):
    """Add up the probabilities of all paths, one by one."""
    steps, batch, classes = data.shape
    blank, padding = (0, 0) if blank_label == "first" else (classes - 1, -1)
    shares, losses = np.exp(data) / np.exp(data).sum(2, keepdims=True), np.zeros(batch)
    for n, row in enumerate(label.tolist()):
        wanted = row[: lengths[-1][n] if use_label_lengths else [*row, padding].index(padding)]
        count = lengths[0][n] if use_data_lengths else steps
        total = sum(
            shares[range(count), n, path].prod()
            for path in itertools.product(range(classes), repeat=count)
            if [key for key, _ in itertools.groupby(path) if key != blank] == wanted
        )
        losses[n] = -np.log(total) if total else 0
    return losses


def sample_ctc(rng):
    steps, batch, blank = between(rng, 3, 5), between(rng, 1, 3), pick(rng, "first", "last")
    flags = {name: pick(rng, False, True) for name in ("use_data_lengths", "use_label_lengths")}
    counts, label = rng.integers(0, 4, batch), rng.integers(0, 2, (batch, 3))
    label = np.where(np.arange(3) < counts[:, None], label, -1) + (blank == "first")
    lengths = itertools.compress([rng.integers(2, steps + 1, batch), counts], flags.values())
    inputs = [x.astype(np.int32) for x in (label, *lengths)]
    return Call(normal(rng, (steps, batch, 3)), *inputs, blank_label=blank, **flags)


def large_ctc(rng):
    return Call(normal(rng, (200, 32, 160)), rng.integers(1, 160, (32, 40), np.int32))


def hawkesll(lda, alpha, beta, state, lags, marks, valid_length, max_time):
    """Sum over all earlier events for each one, without a running state."""
    likelihoods, finals = np.zeros(len(lda)), np.zeros_like(state)
    for n, count in enumerate(valid_length.astype(int)):
        times, fired = lags[n, :count].cumsum(), np.eye(len(alpha))[marks[n, :count]]
        for j, time in enumerate([*times, max_time[n]]):
            earlier = fired[:j] * np.exp(np.outer(times[:j] - time, beta))
            finals[n] = state[n] * np.exp(-beta * time) + earlier.sum(0)
            likelihoods[n] += np.log(lda[n] + alpha * beta * finals[n]) @ fired[j : j + 1].sum(0)
        likelihoods[n] -= lda[n].sum() * max_time[n] + alpha @ (state[n] + fired.sum(0) - finals[n])
    return [likelihoods, finals]


def sample_hawkes(rng, sizes=None):
    batch, kinds, events = sizes or between(rng, 1, 4, 3)
    shapes = (batch, kinds), kinds, kinds, (batch, kinds), (batch, events)
    marks = rng.integers(0, kinds, (batch, events), np.int32)
    lengths, ends = rng.integers(0, events + 1, batch), rng.random(batch) + events
    return Call(*(rng.uniform(0.1, 1, shape) for shape in shapes), marks, lengths, ends)


TANH = {"mode": "rnn_tanh", "state_size": 1, "num_layers": 1}
ROWS = [
    Row(
        "nd.RNN",
        sample_rnn,
        rnn,
        draws=20,
        training=True,
        large=large_rnn,
        mxnet=runs_on_mxnets_cpu,
        errors=(
            (Call(ones(2, 1, 1), ones(5), ones(1, 1, 1), **TANH), r"parameters must .* \(4,\)"),
            (Call(ones(2, 1, 1), ones(4), ones(1, 2, 1), **TANH), r"state must .* \(1, 1, 1\)"),
            (Call(ones(2, 1, 1), ones(4), *[ones(1, 1, 1)] * 2, **TANH), "state_cell goes with"),
        ),
    ),
    Row(
        "nd.CTCLoss",
        sample_ctc,
        ctc_loss,
        draws=8,
        npx="ctc_loss",
        large=large_ctc,
        mxnet=never,  # it takes only float32, in which `test_mxnet_float32.py` compares it
        errors=(
            (Call(ones(2, 1, 3), [[3]]), "label must be between 0 and 2, got 3"),
            (Call(ones(2, 1, 3), [[1]], [3], use_data_lengths=True), "data_lengths must be"),
            (Call(ones(2, 1, 3), [[1]], use_label_lengths=True), "0 arrays of lengths"),
        ),
    ),
    Row(
        "nd.contrib.hawkesll",
        sample_hawkes,
        hawkesll,
        draws=4,
        large=lambda rng: sample_hawkes(rng, (1000, 4, 250)),
        mxnet=never,  # it refuses gradients in the times; `test_mxnet_float32.py` compares the rest
    ),
]
