"""Making arrays, converting them, and the flags and devices that they are made under."""

import copy
import pickle
import threading

import ml_dtypes
import numpy as np
import pytest
from devices import cpu_only

import mxops as mx
from mxops import nd, npx

pytestmark = pytest.mark.usefixtures("device")


def test_default_dtypes():
    source = np.arange(3, dtype=np.int16)
    assert nd.array([1, 2]).dtype is nd.array(source).dtype is nd.arange(3).dtype is np.float32
    assert mx.np.array([1, 2]).dtype == mx.np.arange(3).dtype == np.float32
    assert mx.np.array(source).dtype == nd.array(nd.array(source, dtype="int16")).dtype == np.int16
    npx.set_np(dtype=True)
    assert mx.np.zeros(1).dtype == np.float64 and mx.np.arange(3).dtype == np.int64
    assert nd.zeros(1).dtype == np.float32


def test_values_are_copied_in_and_out(api):
    source = np.ones(3, np.float32)
    x = api.array(source)
    source[0] = x.asnumpy()[1] = np.asarray(x)[2] = 5
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("source", [[[1, 2], [3]], "text", None, {1: 2}])
def test_what_is_not_an_array(api, source):
    with pytest.raises(mx.MXNetError, match=r"rectangular|numbers"):
        api.array(source)


def test_conversions_raise_no_warning(api):
    x = api.array([1e30, np.nan, -1.7])
    assert x.astype("float16").tolist()[0] == np.inf
    assert x.astype("int32").tolist()[2] == -1
    assert api.array([1e300]).tolist() == [np.inf]
    assert x[2:].astype("bfloat16").astype("float16").tolist() == [-1.703125]
    assert x.astype("bfloat16").dtype == ml_dtypes.bfloat16


def test_arange_counts_exactly(api):
    assert api.arange(2**60, 2**60 + 2, dtype="int64").tolist() == [2**60, 2**60 + 1]
    assert api.arange(200_000).asnumpy().tolist() == list(range(200_000))
    assert api.arange(5, 0).shape == (0,)


def test_single_values(api):
    x = api.array([2.5])
    assert (float(x), int(x), x.item(), bool(x), f"{x.sum():.2f}") == (2.5, 2, 2.5, True, "2.50")
    assert not api.array([]) and not api.zeros(1)
    assert "abc"[api.array([1], dtype="int32")] == "b"
    with pytest.raises(ValueError, match="not a single value"):
        bool(api.ones(2))


@cpu_only
def test_repr():
    assert repr(nd.ones((1, 2))) == "\n[[1. 1.]]\n<NDArray 1x2 @cpu(0)>"
    assert repr(mx.np.ones(2)) == "array([1., 1.])"
    assert repr(mx.np.ones((), "int8")) == "array(1, dtype=int8)"


def test_pickling_and_deep_copies_keep_values_only(api):
    x = api.arange(3)
    x.attach_grad()
    for twin in pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        twin += 1
        assert type(twin) is type(x) and twin.tolist() == [1, 2, 3] and twin.grad is None
    assert x.tolist() == [0, 1, 2]


def test_front_ends_convert_but_do_not_mix():
    x = nd.zeros(2)
    twin = x.as_np_ndarray()
    twin += 1
    assert isinstance(twin, mx.np.ndarray) and twin.as_nd_ndarray().tolist() == x.tolist() == [1, 1]
    for mixed in lambda: nd.relu(twin), lambda: npx.relu(x), lambda: x + twin, lambda: twin + x:
        with pytest.raises(TypeError, match="as_nd_ndarray"):
            mixed()
    with pytest.raises(
        TypeError, match=r"data must be mxops\.ndarray\.NDArray, got numpy\.ndarray"
    ):
        nd.relu(np.ones(2))


def test_failed_allocation_names_operator_and_size():
    column = nd.ones((1 << 22, 1))
    with pytest.raises(
        MemoryError, match="add: cannot allocate 70,368,744,177,664 bytes"
    ) as caught:
        column + column.T
    assert isinstance(caught.value, mx.MXNetError)
    assert (column + column).mean().item() == 2


@cpu_only
def test_devices(api):
    assert api.ones(1).context == mx.current_context() == mx.cpu() != mx.cpu(1)
    with mx.cpu(1):
        x = api.ones(1)
    assert (x + x).ctx == api.exp(x).device == api.ones(1, device=mx.cpu(1)).ctx == mx.cpu(1)
    assert x.as_in_context(mx.cpu(1)) is x and x.to_device(mx.cpu()).ctx == mx.cpu()


def test_np_flags():
    assert not npx.is_np_shape() and not npx.is_np_array()
    assert nd.ones(2)[0].shape == nd.array(1).shape == (1,) and mx.np.ones(2)[0].shape == ()
    npx.set_np()
    assert npx.is_np_array() and nd.ones(2)[0].shape == () and nd.ones(2).sum().shape == (1,)
    with pytest.raises(ValueError, match="requires shape"):
        npx.set_np(shape=False)


def test_use_np_scopes_functions_and_classes_to_their_thread():
    class Base:
        def inherited(self):
            return npx.is_np_array()

    @mx.use_np
    class Model(Base):
        flag = property(lambda self: npx.is_np_array())
        static = staticmethod(lambda: npx.is_np_shape())

    @mx.util.use_np
    def fail_after_asking_another_thread(answers):
        thread = threading.Thread(target=lambda: answers.append(npx.is_np_array()))
        thread.start()
        thread.join()
        answers.append(npx.is_np_array())
        raise KeyError

    assert Model().inherited() and Model().flag and Model.static() and not Base().inherited()
    answers = []
    with pytest.raises(KeyError):
        fail_after_asking_another_thread(answers)
    assert answers == [False, True] and not npx.is_np_array()


def test_random_distributions(api):
    uniform = api.random.uniform(2, 4, 20_000).asnumpy()
    assert 2 <= uniform.min() < 2.01 and 3.99 < uniform.max() <= 4
    normal = api.random.normal(1, 3, 20_000, "float16").asnumpy().astype(float)
    assert abs(normal.mean() - 1) < 0.1 and abs(normal.std() - 3) < 0.1
    assert set(api.random.randint(-1, 2, 100).tolist()) == {-1, 0, 1}
    assert api.random.randn(2, 3).shape == (2, 3)


def test_seed_repeats_and_out_gives_the_shape(api):
    draws = []
    for seed in 1, 1, 2:
        mx.random.seed(seed)
        draws.append(api.random.normal(out=api.zeros((2, 2), dtype="float64")).tolist())
    assert draws[0] == draws[1] != draws[2]


def test_shuffle_permutes_rows():
    x = mx.np.arange(40).reshape(20, 2)
    rows = x.tolist()
    mx.np.random.shuffle(x)
    assert sorted(x.tolist()) == rows != x.tolist()
