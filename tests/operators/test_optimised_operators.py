"""Every operator inside a graph that the optimiser takes."""

import driver
import numpy as np
import pytest
from checks import assert_close
from table import each_row

import mxops as mx
from mxops._core.registry import intercepting
from mxops._frontend.export import adopt
from mxops._graph.execution import Plan
from mxops.gluon._recorder import Recorder


def as_graph(row, call):
    """Give the plan of a call whose inputs are copied first, and those inputs."""
    arrays = {f"x{i}": driver.to_array(mx, row.name, x) for i, x in enumerate(call.inputs)}
    recorder = Recorder()
    for name, array in arrays.items():
        recorder.bind(array, mx.sym.identity(mx.sym.var(name)))
    with intercepting(recorder):
        results = driver.invoke(mx, row.name, [*arrays.values()], call.attributes, row.takes_list)
    try:
        plan = Plan(mx.sym.Group(list(map(recorder.symbol_of, results)))._heads)
        inputs = [arrays[node.name] for node in plan.variables]
        plan(inputs, lambda *_: None)
    except (mx.MXNetError, AttributeError, KeyError):
        pytest.skip("a plain graph cannot hold it")
    return plan, inputs


@each_row(lambda row: not row.mutates)
def test_optimised_and_plain_graphs_agree(row):
    for call in row.calls()[:3]:
        plan, arrays = as_graph(row, call)
        both = []
        for monitor in None, lambda *_: None:
            mx.random.seed(0)
            with np.errstate(all="ignore"):
                both.append([x.asnumpy() for x in adopt(plan(arrays, monitor), mx.np.ndarray)])
        assert_close(*both, 1e-10, call)
