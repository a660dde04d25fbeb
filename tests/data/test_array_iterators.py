"""NDArrayIter, and the iterators that wrap others."""

import copy
import pickle

import numpy as np
import pytest

import mxops as mx
from mxops.io import DataBatch, DataDesc, DataIter, NDArrayIter, PrefetchingIter, ResizeIter


def epoch(iterator):
    batches = [(batch.data[0].asnumpy().tolist(), batch.pad) for batch in iterator]
    iterator.reset()
    return batches


def test_the_three_ways_to_end_an_epoch():
    def first_two(handle, count=5, size=3):
        iterator = NDArrayIter(np.arange(count), None, size, last_batch_handle=handle)
        return epoch(iterator), epoch(iterator)

    assert first_two("pad") == ([([0, 1, 2], 0), ([3, 4, 0], 1)],) * 2
    assert first_two("discard") == ([([0, 1, 2], 0)],) * 2
    assert first_two("roll_over") == ([([0, 1, 2], 0)], [([3, 4, 0], 2), ([1, 2, 3], 0)])
    assert first_two("pad", 2, 5)[0] == [([0, 1, 0, 1, 0], 3)]
    assert first_two("roll_over", 2, 3) == ([], [([0, 1, 0], 2)])


def test_epochs_follow_mxnet(mxnet):
    def epochs(mx):
        seen = []
        for handle in ("pad", "discard", "roll_over"):
            for shuffle in (False, True):
                np.random.seed(0)
                data = {"b": np.arange(14).reshape(7, 2), "a": mx.nd.arange(7)}
                it = mx.io.NDArrayIter(data, [np.arange(7)] * 2, 3, shuffle, handle)
                seen.append(str(it.provide_data + it.provide_label))
                for restart in (it.reset, it.reset, it.reset, it.hard_reset, it.reset):
                    seen += [(b.pad, [x.asnumpy().tolist() for x in b.data + b.label]) for b in it]
                    restart()
        return seen

    assert epochs(mx) == mxnet(epochs)


def test_hdf5_is_read_a_batch_at_a_time(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = np.arange(10).reshape(5, 2)
        for batch in NDArrayIter(file["x"], np.arange(5), 7, shuffle=True):
            assert batch.data[0].asnumpy()[:, 0].tolist() == (2 * batch.label[0]).asnumpy().tolist()


def test_a_layout_names_the_batch_axis():
    iterator = NDArrayIter(np.arange(6).reshape(2, 3), np.arange(3), 2, layout="TN")
    assert epoch(iterator) == [([[0, 1], [3, 4]], 0), ([[2, 0], [5, 3]], 1)]


@pytest.mark.parametrize(
    "call",
    [
        lambda: NDArrayIter(None),
        lambda: NDArrayIter("text"),
        lambda: NDArrayIter(np.ones(3), np.ones(2)),
        lambda: NDArrayIter(np.ones(3), batch_size=0),
        lambda: NDArrayIter(np.ones(3), last_batch_handle="keep"),
        lambda: DataBatch(mx.nd.ones(1)),
        lambda: list(PrefetchingIter([NDArrayIter(np.ones(n)) for n in (2, 3)])),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(mx.MXNetError):
        call()


def test_a_description_survives_copies():
    desc = DataDesc("x", (2, 3), np.int32, "TN")
    for twin in (copy.deepcopy(desc), pickle.loads(pickle.dumps(desc))):
        assert (twin, twin.dtype, twin.layout) == (("x", (2, 3)), np.int32, "TN")


def test_resizing_wraps_around():
    iterator = ResizeIter(NDArrayIter(np.arange(2)), 3, reset_internal=False)
    assert epoch(iterator) + epoch(iterator) == [([0], 0), ([1], 0)] * 3


def test_prefetching_joins_and_renames():
    sources = [NDArrayIter(np.arange(3), np.arange(3), 2) for _ in "ab"]
    iterator = PrefetchingIter(sources, [{"data": "a"}, {"data": "b"}])
    assert [desc.name for desc in iterator.provide_data] == ["a", "b"]
    assert epoch(iterator) == epoch(iterator) == [([0, 1], 0), ([2, 0], 1)]
    assert len(iterator.next().label) == 2


def test_prefetching_reports_an_error():
    class Broken(DataIter):
        provide_data = provide_label = (("data", (1,)),)

        def next(self):
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        PrefetchingIter(Broken()).next()
