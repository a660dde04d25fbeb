"""What every operator computes, and what it refuses."""

import driver
import ml_dtypes
import numpy as np
import pytest
from checks import arrays_of, assert_close, evaluate, invoke
from rows import Call
from table import ROWS, each_row

import mxops as mx
from mxops import _backend
from mxops._backend import reference
from mxops._base.dtypes import complex_dtype
from mxops._core.array import spec_of
from mxops._core.primitive import abstract
from mxops._core.registry import OPERATORS
from mxops._frontend.export import adopt

TOLERANCES = {
    np.dtype(np.float64): 1e-12,
    np.dtype(np.float32): 1e-5,
    np.dtype(np.float16): 4e-3,
    np.dtype(ml_dtypes.bfloat16): 3e-2,
}
each_dtype = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def has_inputs(row):
    return bool(row.calls()[0].inputs)


def test_every_operator_has_a_row():
    covered = {driver.function_named(mx, row.name).operator_name for row in ROWS}
    covered |= {"_foreach", "_while_loop", "_cond"}  # these hold graphs; see tests/graph
    assert set(OPERATORS) - covered == set()


@each_row(lambda row: row.definition)
def test_matches_its_definition(row, device):
    for call in row.calls():
        expected = row.definition(
            *[call.inputs] if row.takes_list else call.inputs, **call.attributes
        )
        expected = expected if isinstance(expected, list) else [expected]
        results, _ = evaluate(row, call)
        assert_close(results, expected, 1e-12, call)
        assert [x.dtype for x in results] == [x.dtype for x in expected], call


def compare_with_float64_reference(row, dtype):
    for call in row.calls():
        narrow = call.map(
            lambda x: x.astype(complex_dtype(dtype) if x.dtype.kind == "c" else dtype)
        )
        results, gradients = evaluate(row, narrow)
        with _backend.use(reference), mx.cpu():
            exact, exact_gradients = evaluate(
                row, narrow.map(lambda x: x.astype(complex if x.dtype.kind == "c" else float))
            )
        assert_close(results + gradients, exact + exact_gradients, TOLERANCES[dtype], call)
        if not row.chooses_dtype:
            expected = [dtype if x.dtype == float else x.dtype for x in exact + exact_gradients]
            assert [x.dtype for x in results + gradients] == expected, call


@each_dtype
@each_row(lambda row: row.on_kernels)
def test_kernels_match_the_reference(row, dtype, build):
    compare_with_float64_reference(row, dtype)


@each_row(lambda row: row.definition and has_inputs(row) and not row.on_kernels)
def test_works_in_every_float_dtype(row, device):
    for dtype in TOLERANCES:
        compare_with_float64_reference(row, dtype)


@each_row(lambda row: row.npx)
def test_npx_gives_the_same(row):
    for call in row.calls()[:6]:
        results, gradients = evaluate(row, call)
        twins, twin_gradients = evaluate(row, call, f"npx.{row.npx}")
        assert_close(twins + twin_gradients, results + gradients, 0, call)


@each_row(lambda row: has_inputs(row) and not row.shaped_by_values and row.name[:3] != "np.")
def test_shapes_follow_from_shapes(row):
    for call in row.calls()[:6]:
        arrays = arrays_of(row, call)
        expected = invoke(row, call, arrays)
        blanks = [adopt(abstract(spec_of(array)), type(array)) for array in arrays]
        assert list(map(spec_of, invoke(row, call, blanks))) == list(map(spec_of, expected)), call


def _strided(row, values):
    """Make an array by slicing one that came from a Fortran-ordered, reversed source."""
    spaced = np.asfortranarray(np.repeat(values, 2, axis=-1)[::-1])[::-1]
    return driver.to_array(mx, row.name, spaced)[..., ::2]


def _misaligned(row, values):
    """Make a view that starts one element into its buffer."""
    padded = driver.to_array(mx, row.name, np.insert(values.ravel(), 0, 0))
    view = padded.as_nd_ndarray()[1:].reshape(values.shape)
    return view if row.name.startswith("nd.") else view.as_np_ndarray()


@each_row(has_inputs)
def test_strided_and_misaligned_inputs(row, device):
    for call in row.calls()[:8]:
        expected = [x.asnumpy() for x in invoke(row, call, arrays_of(row, call))]
        for make in _strided, _misaligned:
            results = invoke(row, call, [make(row, values) for values in call.inputs])
            assert_close([x.asnumpy() for x in results], expected, 1e-14, call)


@each_row(lambda row: has_inputs(row) and not row.mutates)
def test_results_share_no_memory_with_inputs(row, device):
    for call in row.calls()[:8]:
        arrays = arrays_of(row, call)
        for result in invoke(row, call, arrays):
            assert type(result) is type(arrays[0])
            result[...] = 77
        assert_close([x.asnumpy() for x in arrays], call.inputs, 0, call)


@each_row()
def test_out(row, device):
    call = row.calls()[0]
    expected = invoke(row, call, arrays_of(row, call))
    targets = [driver.to_array(mx, row.name, np.ones(x.shape, x.dtype)) for x in expected]
    watchers = [target.detach() for target in targets]
    results = invoke(row, call, arrays_of(row, call), out=targets)
    assert all(result is target for result, target in zip(results, targets, strict=True))
    assert_close([x.asnumpy() for x in watchers], [x.asnumpy() for x in expected], 0, call)


@each_row(lambda row: row.batched)
def test_empty_batch(row, device):
    for call in row.calls()[:8]:
        (full,), _ = evaluate(row, call)
        empty = Call(call.inputs[0][:0], *call.inputs[1:], **call.attributes)
        (result,), gradients = evaluate(row, empty)
        assert result.shape == (0, *full.shape[1:])
        zeros = [np.zeros_like(empty.inputs[position]) for position in row.variables(call)]
        assert_close(gradients, zeros, 0, call)


@each_row(lambda row: row.errors)
def test_bad_input_is_refused_before_any_kernel_runs(row, device):
    class AllocatorOnly:
        empty = staticmethod(_backend.host.empty)

    for call, pattern in row.errors:
        with _backend.use(AllocatorOnly), pytest.raises(mx.MXNetError, match=pattern) as caught:
            invoke(row, call, arrays_of(row, call))
        assert isinstance(caught.value, ValueError)
        assert driver.function_named(mx, row.name).operator_name.endswith(caught.value.operator)
