"""Every operator of `nd` as a node of a graph: inferred, saved, loaded, run and differentiated."""

import driver
from checks import assert_close, evaluate
from table import ROWS, each_row

import mxops as mx

# Functions of arrays that MXNet's graphs have no node for.
_NO_NODE = "array empty concatenate moveaxis onehot_encode"


def symbol_name(row):
    return row.name.replace("nd.", "sym.", 1)


def has_node(row):
    return row.name.startswith("nd.") and row.name[3:] not in _NO_NODE.split()


def symbol_of(row, call):
    inputs = [mx.sym.var(f"x{position}") for position in range(len(call.inputs))]
    function = driver.function_named(mx, symbol_name(row))
    return function(*([inputs] if row.takes_list else inputs), **call.attributes)


def named_inputs(call):
    return {f"x{position}": values for position, values in enumerate(call.inputs)}


def calls_without_new_variables(row):
    """A node makes a variable for a bias that is left out, where an array's function has none."""
    pairs = ((call, symbol_of(row, call)) for call in row.calls()[:8])
    return [pair for pair in pairs if len(pair[1].list_inputs()) == len(pair[0].inputs)]


@each_row(has_node)
def test_a_graph_computes_what_nd_does(row):
    for call, built in calls_without_new_variables(row):
        symbol, inputs = mx.sym.load_json(built.tojson(remove_amp_cast=False)), named_inputs(call)
        expected, gradients = evaluate(row, call)
        arrays = {name: mx.nd.array(x, dtype=x.dtype) for name, x in inputs.items()}
        buffers = {f"x{i}": mx.nd.ones_like(arrays[f"x{i}"]) for i in row.variables(call)}
        executor = symbol.bind(mx.cpu(), arrays, buffers, aux_states=arrays)
        if not row.shaped_by_values:
            inferred = [(x.shape, x.dtype) for x in executor.outputs]
            assert inferred == [(x.shape, x.dtype) for x in expected], call
        mx.random.seed(0)
        results = [x.asnumpy() for x in executor.forward(is_train=row.training)]
        heads = [mx.nd.array(x, dtype=x.dtype) for x in driver.head_values(expected)]
        executor.backward(heads, is_train=row.training)
        found = results + [x.asnumpy() for x in buffers.values()]
        assert_close(found, expected + gradients, 1e-12, call)


def _describe(mx, graphs):
    answers = []
    for text, shapes in graphs:
        try:
            symbol = mx.sym.load_json(text)
            names = symbol.list_arguments(), symbol.list_auxiliary_states(), symbol.list_outputs()
            answers.append((*names, symbol.infer_shape(**shapes)[1]))
        except mx.base.MXNetError as error:
            answers.append(str(error))
    return answers


def test_mxnet_reads_every_node_alike(mxnet):
    graphs = {}
    for row in filter(has_node, ROWS):
        for call, symbol in calls_without_new_variables(row)[:3]:
            unsized = call.attributes.get("shape", ()) is None  # which MXNet leaves open
            if row.mxnet(call) and not (row.shaped_by_values or unsized):
                shapes = {name: x.shape for name, x in named_inputs(call).items()}
                graphs[row.name, repr(call)] = symbol.tojson(remove_amp_cast=False), shapes
    theirs, ours = mxnet(_describe, list(graphs.values())), _describe(mx, graphs.values())
    assert [(key, a, b) for key, a, b in zip(graphs, ours, theirs, strict=True) if a != b] == []
