"""What the operator table cannot say about making and rearranging arrays."""

import numpy as np
import pytest

import mxops as mx
from mxops import nd, npx

pytestmark = pytest.mark.usefixtures("device")

VECTOR, MATRIX = np.array([0, 2, 0, 3, 0], np.int32), np.arange(12, dtype=np.uint8).reshape(3, 4)


def assert_same(found, expected):
    if isinstance(expected, (list, tuple)):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        assert type(found) is mx.np.ndarray
        np.testing.assert_array_equal(found.asnumpy(), expected, strict=True)
    else:
        assert found == expected


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        ("append", (MATRIX, MATRIX[0]), {}),
        ("append", (MATRIX, MATRIX), {"axis": -1}),
        ("append", (VECTOR.astype(int), [1, 2]), {}),
        ("atleast_2d", (3, VECTOR), {}),
        ("broadcast_arrays", (MATRIX[:, :1], VECTOR), {}),
        ("broadcast_to", (3, (2, 0)), {}),
        ("concatenate", (MATRIX,), {}),
        ("delete", (MATRIX, [True, False, True], 0), {}),
        ("diag", (MATRIX, 9), {}),
        ("diag_indices_from", (MATRIX[:, :3],), {}),
        ("fliplr", (MATRIX,), {}),
        ("flipud", (MATRIX,), {}),
        ("insert", (MATRIX, 1, MATRIX[:2, :3], 1), {}),
        ("insert", (MATRIX, np.array([4, 0, 0]), 9), {}),
        ("insert", (VECTOR, [], []), {}),
        ("ix_", (VECTOR, [True, False, True], []), {}),
        ("meshgrid", (VECTOR, MATRIX[0], [1]), {}),
        ("meshgrid", (VECTOR, MATRIX[0]), {"indexing": "ij", "sparse": True}),
        ("ndim", ([[1]],), {}),
        ("packbits", (MATRIX, 1), {"bitorder": "little"}),
        ("pad", (VECTOR[:0], 2), {"constant_values": 7}),
        ("repeat", (VECTOR, VECTOR), {}),
        ("resize", (VECTOR[:0], (2, 2)), {}),
        ("roll", (MATRIX[:0], 1, 0), {}),
        ("shape", (MATRIX,), {}),
        ("size", (MATRIX, -1), {}),
        ("tril_indices_from", (MATRIX, 1), {}),
        ("trim_zeros", (VECTOR,), {}),
        ("trim_zeros", (VECTOR * 0, "b"), {}),
        ("triu_indices_from", (MATRIX,), {}),
        ("unpackbits", (MATRIX, 0, -3), {}),
        ("vander", (VECTOR,), {}),
        ("vander", (VECTOR.astype("f4"), 3, True), {}),
    ],
)
def test_does_as_numpy_does(name, args, kwargs):
    inputs = [mx.np.array(x) if isinstance(x, np.ndarray) else x for x in args]
    assert_same(getattr(mx.np, name)(*inputs, **kwargs), getattr(np, name)(*args, **kwargs))


@pytest.mark.parametrize("shape", [(3, 3), (7, 2), (2, 5), (2, 2, 2), (0, 2)])
@pytest.mark.parametrize("wrap", [False, True])
def test_fill_diagonal(shape, wrap):
    for val in 5, [1, 2]:
        x, expected = mx.np.zeros(shape), np.zeros(shape, np.float32)
        assert mx.np.fill_diagonal(x, val, wrap) is np.fill_diagonal(expected, val, wrap)
        assert_same(x, expected)


def test_an_array_of_indices_deletes_only_within_range():
    assert mx.np.delete(mx.np.arange(4), mx.np.array([0, -1, 7])).tolist() == [1, 2, 3]


def test_linspace_gives_its_step():
    values, step = mx.np.linspace(0, 1, 3, True, True, "float64")
    assert (values.tolist(), values.dtype, step) == ([0, 0.5, 1], np.float64, 0.5)


def test_asarray_copies_only_if_it_must():
    x = mx.np.ones(2)
    assert mx.np.asarray(x) is mx.np.asarray(x, "float32", x.device, copy=False) is x
    assert mx.np.asarray(x, copy=True) is not x
    with pytest.raises(ValueError, match="copy is False"):
        mx.np.asarray(x, "int32", copy=False)
    assert mx.np.empty_like(x, "int8", shape=3).shape == (3,)


def test_full_takes_its_dtype_from_the_value_or_from_out():
    dtypes = [mx.np.full(2, value).dtype for value in (3, 3.0, True, np.int8(3))]
    assert dtypes == [np.int64, np.float32, bool, np.int8]
    assert nd.full(2, 3, out=nd.zeros(2, dtype="int32")).tolist() == [3, 3]
    x = mx.np.ones(2)
    x.attach_grad()
    with mx.autograd.record():
        mx.np.full((3, 2), x).backward()
    assert x.grad.tolist() == [3, 3]


def test_older_spellings():
    x = nd.ones((2, 3, 4))
    assert nd.Reshape(x, target_shape=(4, 0)).shape == (4, 6)
    assert nd.Reshape(x, target_shape=(7, 0, 2), keep_highest=True).shape == (2, 6, 2)
    assert nd.concatenate([x], always_copy=False) is x
    assert nd.concatenate([x, x], 1).shape == nd.moveaxis(x.repeat(2, 1), 0, 0).shape == (2, 6, 4)


def test_negative_padding_crops():
    assert nd.pad(nd.arange(4), "reflect", (-2, 3)).tolist() == [2, 3, 2, 1, 0]
    with pytest.raises(mx.MXNetError, match="crops more than there is"):
        nd.pad(nd.arange(4), "edge", (-2, -3))


def test_lengths_are_truncated_and_clipped():
    x, lengths = mx.np.arange(6).reshape(2, 3), mx.np.array([0, 1.7, 9])
    assert npx.sequence_mask(x, lengths, True, -1).tolist() == [[-1, 1, 2], [-1, -1, 5]]
    assert npx.sequence_last(x, lengths, True).tolist() == [0, 1, 5]
    assert npx.sequence_reverse(x, lengths, True).tolist() == [[0, 1, 5], [3, 4, 2]]


def test_mixed_precision_leaves_other_dtypes_alone():
    arrays = [nd.ones(1, dtype=name) for name in ("float16", "float32", "float64", "int32")]
    for narrow, common in (False, np.float32), (True, np.float16):
        results = nd.amp_multicast(*arrays, num_outputs=4, cast_narrow=narrow)
        assert [x.dtype for x in results] == [common, common, np.float64, np.int32]


def test_unused_parts_of_a_split_get_a_zero_gradient():
    x = nd.ones(3)
    x.attach_grad()
    with mx.autograd.record():
        nd.split(x, 3, 0)[1].backward()
    assert x.grad.tolist() == [0, 1, 0]
