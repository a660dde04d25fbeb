import pickle

import numpy as np
import pytest

import mxops as mx
from mxops.gluon import data
from mxops.gluon.data import batchify
from mxops.gluon.data.dataloader import default_batchify_fn

TEN = data.SimpleDataset(list(range(10)))


def test_parts_of_a_dataset():
    assert [list(TEN.shard(3, i)) for i in range(3)] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert [len(TEN.take(count)) for count in (0, 4, 20, None)] == [0, 4, 10, 10]
    assert list(TEN.filter(lambda x: x % 4 == 1)) == [1, 5, 9]
    assert list(TEN.sample(data.SequentialSampler(2, start=7))) == [7, 8]


def test_transforms_are_lazy_unless_told_otherwise():
    seen = []
    TEN.transform(seen.append)
    assert seen == []
    TEN.transform(seen.append, lazy=False)
    assert seen == list(TEN)


def test_transforms_take_fields_and_can_be_pickled():
    pairs = data.ArrayDataset([1, 2], [3, 4])
    assert list(pairs.transform(lambda a, b: a + b)) == [4, 6]
    assert list(pickle.loads(pickle.dumps(pairs.transform_first(str)))) == [("1", 3), ("2", 4)]
    assert TEN.transform_first(str)[3] == "3"


def test_labels_in_an_array_gain_no_axis(api):
    ((x, y),) = data.DataLoader(data.ArrayDataset(api.ones((4, 2)), api.ones(4)), 4)
    assert (x.shape, y.shape) == ((4, 2), (4,))


@pytest.mark.parametrize(
    ("last_batch", "first", "second"),
    [
        ("keep", [[0, 1], [2]], [[0, 1], [2]]),
        ("discard", [[0, 1]], [[0, 1]]),
        ("rollover", [[0, 1]], [[2, 0], [1, 2]]),
    ],
)
def test_the_last_batch(last_batch, first, second):
    sampler = data.BatchSampler(data.SequentialSampler(3), 2, last_batch)
    for expected in (first, second):
        assert (len(sampler), list(sampler)) == (len(expected), expected)


def test_orders():
    np.random.seed(0)
    assert list(data.RandomSampler(6)) == [5, 2, 1, 3, 0, 4]  # as in MXNet
    assert list(data.IntervalSampler(7, 3)) == [0, 3, 6, 1, 4, 2, 5]
    assert len(data.IntervalSampler(7, 3, rollover=False)) == 3


def test_batches_keep_dtypes():
    sample = 1, 2.0, [1, 2], np.ones(3, "uint8"), (mx.nd.ones(1), True)
    *plain, nested = default_batchify_fn([sample] * 2)
    assert [(part.shape, np.dtype(part.dtype).name) for part in plain + nested] == [
        *(((2,), "int64"), ((2,), "float64"), ((2, 2), "int64")),
        *(((2, 3), "uint8"), ((2, 1), "float32"), ((2,), "bool")),
    ]
    with mx.np_shape(), mx.np_array():
        assert isinstance(default_batchify_fn([1, 2]), mx.np.ndarray)


def test_a_function_for_each_field():
    merge = batchify.Group(
        batchify.Pad(-1, round_to=2), batchify.Stack(), batchify.Append(), batchify.AsList()
    )
    padded, stacked, listed, words = merge(
        [([], [1, 2], [5], "a"), ([1, 2, 3], [3, 4], [6, 7], "b")]
    )
    assert padded.asnumpy().tolist() == [[-1, -1, -1, -1], [1, 2, 3, -1]]
    assert padded.dtype == np.int64
    assert [part.asnumpy().tolist() for part in stacked] == [[1, 3], [2, 4]]
    assert [part.shape for part in listed] == [(1, 1), (1, 2)]
    assert words == ["a", "b"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: data.ArrayDataset([1], [1, 2]), AssertionError, r"\[1, 2\]"),
        (lambda: data.ArrayDataset(), AssertionError, "one or more"),
        (lambda: TEN.shard(3, 3), AssertionError, "index"),
        (lambda: TEN.sample([1]), TypeError, "list"),
        (lambda: data.DataLoader(TEN), ValueError, "batch_size"),
        (lambda: data.DataLoader(TEN, 0), ValueError, "batch_size"),
        (lambda: data.DataLoader(TEN, 2, last_batch="pad"), ValueError, "pad"),
        (lambda: data.DataLoader(TEN, 2, True, data.RandomSampler(2)), ValueError, "shuffle"),
        (lambda: data.DataLoader(TEN, 2, batch_sampler=[[0]]), ValueError, "batch_sampler"),
        (lambda: data.DataLoader(TEN, 2, timeout=-1), ValueError, "timeout"),
        (lambda: default_batchify_fn(["a"]), TypeError, "batchify_fn"),
        (lambda: default_batchify_fn([[1], [1, 2]]), ValueError, "Pad"),
        (lambda: default_batchify_fn([(1,), (1, 2)]), ValueError, "fields"),
        (lambda: batchify.Group(batchify.Stack())([(1, 2)]), AssertionError, "fields"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, mx.MXNetError)
