"""Recurrent layers and cells, checked against each other."""

import numpy as np
import pytest

import mxops as mx
from mxops import autograd, nd
from mxops.gluon import rnn
from mxops.gluon.contrib.rnn.rnn_cell import dynamic_unroll


def ready(block):
    block.initialize(mx.init.Normal(0.5))
    return block


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.asnumpy(), expected.asnumpy(), rtol=1e-4, atol=1e-5)


@pytest.fixture
def sequence(rng):
    """Two samples of three steps."""
    return nd.array(rng.normal(size=(2, 3, 4)))


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(
    "kind, options",
    [(rnn.RNN, {}), (rnn.GRU, {}), (rnn.LSTM, {}), (rnn.LSTM, {"projection_size": 2})],
)
def test_layers_equal_their_cells(kind, options, bidirectional, sequence):
    options = options | {"layout": "NTC", "bidirectional": bidirectional, "dropout": 0.5}
    layer, lengths = ready(kind(5, 2, use_sequence_length=True, **options)), nd.array([2, 3])
    actual = layer(sequence, None, lengths)
    assert_close(actual, layer._unfuse().unroll(3, sequence, None, "NTC", True, lengths)[0])


def test_a_hybridized_layer_is_called_with_and_without_states(sequence):
    layer = ready(rnn.LSTM(5))
    layer.hybridize()
    alone = layer(sequence)
    outputs, states = layer(sequence, layer.begin_state(3))
    assert_close(outputs, alone)
    assert [state.shape for state in states] == [(1, 3, 5)] * 2


def test_files_key_a_layer_as_a_stack_of_cells(tmp_path, sequence):
    saved, loaded = ready(rnn.GRU(2, bidirectional=True)), rnn.GRU(2, bidirectional=True)
    expected = saved(sequence)
    saved.save_parameters(tmp_path / "gru")
    assert "_unfused.0.r_cell.h2h_bias" in nd.load(tmp_path / "gru")
    loaded.load_parameters(tmp_path / "gru")
    assert_close(loaded(sequence), expected)


def test_default_states_take_the_inputs_dtype(sequence):
    layer, cell, wide = ready(rnn.GRU(2)), ready(rnn.GRUCell(2)), sequence.astype("float64")
    layer.cast("float64")
    cell.cast("float64")
    assert layer(wide).dtype == cell.unroll(3, wide)[0][0].dtype == np.float64


def test_unrolled_symbols_have_mxnets_names():
    steps = [mx.sym.var(f"t{time}") for time in range(2)]
    outputs = mx.sym.Group(rnn.LSTMCell(5, prefix="rnn_").unroll(2, steps)[0])
    assert outputs.list_outputs() == ["rnn_t0_out_output", "rnn_t1_out_output"]
    assert outputs.infer_shape(t0=(3, 4), t1=(3, 4))[1] == [(3, 5)] * 2


def test_stepping_a_stack_equals_unrolling_it(sequence):
    stack = rnn.SequentialRNNCell()
    for cell in rnn.LSTMCell(3), rnn.DropoutCell(0.5), rnn.ResidualCell(rnn.GRUCell(3)):
        stack.add(cell)
    outputs, finals = ready(stack).unroll(3, sequence, merge_outputs=False)
    states = stack.begin_state(batch_size=2)
    for time in range(3):
        output, states = stack(sequence[:, time], states)
        assert_close(output, outputs[time])
    assert_close(nd.stack(*states), nd.stack(*finals))


@pytest.mark.parametrize("hybridize", [False, True])
def test_zoneout_keeps_the_previous_output(hybridize):
    cell = ready(rnn.ZoneoutCell(rnn.RNNCell(50), 0.5))
    cell.hybridize(hybridize)
    with autograd.train_mode():
        (first, second), _ = cell.unroll(2, nd.random.normal(shape=(4, 2, 3)))
    assert 0.3 < ((first == second).sum() / first.size).asscalar() < 0.7
    assert ((first == second) * (first != 0)).sum().asscalar() > 20


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("drop_states", [0, 0.5])
def test_variational_dropout_has_one_mask_per_sequence(drop_states, hybridize, sequence):
    cell = ready(rnn.VariationalDropoutCell(rnn.LSTMCell(50), 0.1, drop_states, 0.5))
    cell.hybridize(hybridize)
    with autograd.train_mode():
        runs = [cell.unroll(3, sequence, merge_outputs=True)[0].asnumpy() == 0 for _ in range(2)]
    assert (runs[0] == runs[0][:, :1]).all()
    assert (runs[0] != runs[1]).any()


def test_dynamic_unroll_equals_unroll(sequence):
    cell, lengths = ready(rnn.LSTMCell(3)), nd.array([2, 3])
    expected, finals = cell.unroll(3, sequence, merge_outputs=True, valid_length=lengths)
    actual, states = dynamic_unroll(cell, sequence, cell.begin_state(2), 0, 0, "NTC", lengths)
    assert_close(actual, expected)
    assert_close(nd.stack(*states), nd.stack(*finals))


def test_convolutional_cells_take_channels_last():
    cell = ready(rnn.Conv2DGRUCell((5, 4, 3), 2, 3, 3, conv_layout="NHWC"))
    assert cell.unroll(2, nd.ones((1, 2, 5, 4, 3)), merge_outputs=True)[0].shape == (1, 2, 3, 2, 2)


def both_ways():
    return rnn.BidirectionalCell(rnn.GRUCell(2), rnn.GRUCell(2))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x: rnn.LSTM(0), "must be at least 1"),
        (lambda x: rnn.GRU(2, layout="NCT"), "layout must be one of"),
        (lambda x: ready(rnn.GRU(2))(x, nd.ones((1, 9, 2))), r"state must have shape \(1, 3, 2\)"),
        (lambda x: ready(rnn.GRU(2))(x, None, nd.ones(3)), "use_sequence_length"),
        (lambda x: ready(rnn.LSTMCell(2))(x[:, 0], [nd.ones((2, 2))]), "list of 2"),
        (lambda x: rnn.GRUCell(2).unroll(5, x), "length is 5"),
        (lambda x: rnn.GRUCell(2).unroll(3, x, layout="NC"), "one T and one N"),
        (lambda x: rnn.GRUCell(2).unroll(3, x.asnumpy()), "inputs must be an array"),
        (lambda x: dynamic_unroll(rnn.GRUCell(2), mx.sym.var("x"), []), "takes arrays only"),
        (lambda x: both_ways()(x, []), "call unroll"),
        (lambda x: rnn.ZoneoutCell(both_ways()), "inside a BidirectionalCell"),
        (lambda x: rnn.ResidualCell(rnn.GRUCell(2)).base_cell.begin_state(1), "modifier cell"),
        (lambda x: rnn.SequentialRNNCell().add(rnn.GRU(2)), "must be a recurrent cell"),
        (lambda x: rnn.Conv1DRNNCell((2, 5), 2, 3, 2), "h2h_kernel must be odd"),
    ],
)
def test_bad_arguments(call, message, sequence):
    with pytest.raises(mx.MXNetError, match=message):
        call(sequence)
