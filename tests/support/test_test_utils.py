import gzip
import http.server
import os
import struct
import threading

import numpy as np
import pytest

import mxops as mx
from mxops import test_utils as utils
from mxops.test_utils._statistics import _chi_square_tail


def test_star_import_brings_the_modules():
    exec("from mxops.test_utils import *", names := {})
    assert names["np"] is np and names["mx"] is mx and "default_device" in names


def test_tolerances_follow_the_coarser_dtype(api, device):
    utils.assert_almost_equal(api.array([1, 2]), np.array([1.001, 2]))
    utils.assert_almost_equal(api.array([1, 2], dtype="float16"), [1.1, 2])
    with pytest.raises(AssertionError, match=r"1 of 2 .*\n.*\(1,\), a=2.0+, b=2.0010+"):
        utils.assert_almost_equal(api.array([1, 2], dtype="float64"), np.array([1, 2.001]))
    with pytest.raises(AssertionError, match="shapes differ"):
        utils.assert_almost_equal(api.ones(2), 1, use_broadcast=False)


@pytest.mark.parametrize("a, b", [(np.nan, np.nan), (np.inf, -np.inf), (True, False), (1j, 1)])
def test_differences_are_noticed(a, b):
    utils.assert_exception(utils.assert_almost_equal, AssertionError, a, b)
    assert not utils.almost_equal(a, b) and not utils.same(a, b)


def test_looser_comparisons():
    utils.assert_almost_equal_ignore_nan([np.nan, 1], [5, 1])
    utils.assert_almost_equal_with_err([1, 2], [1, 3], etol=0.5)
    with pytest.raises(AssertionError, match="did not raise"):
        utils.assert_exception(int, AssertionError)
    x = mx.nd.ones(3)
    assert utils.same_array(x, x.detach()) and not utils.same_array(x[:2], x[1:])


def test_samples():
    np.random.seed(0)
    assert utils.rand_shape_nd(3) + utils.rand_shape_2d() == (6, 1, 4, 4, 8)  # as in MXNet
    assert utils.rand_ndarray((), dtype="float16").shape == ()
    assert utils.create_2d_tensor(2, 2).tolist() == [[0, 0], [1, 1]]
    assert np.isrealobj(np.linalg.eigvals(utils.new_matrix_with_real_eigvals_nd((2, 4, 4))))
    assert utils.np_reduce(np.ones((2, 3, 4)), (0, -1), True, np.sum).tolist() == [[[8]] * 3]
    assert utils.collapse_sum_like(np.ones((2, 3, 4)), (3, 1)).tolist() == [[8]] * 3
    assert utils.assign_each2(np.ones(1), np.ones(1), lambda a, b: a + b) == 2


def test_statistics(rng):
    for statistic, freedom in (3.8415, 1), (5.9915, 2), (11.0705, 5), (124.342, 100):
        assert _chi_square_tail(statistic, freedom) == pytest.approx(0.05, 1e-3)
    buckets, probs = utils.gen_buckets_probs_with_ppf(float, 4)
    utils.verify_generator(rng.random, buckets, probs, 1000)
    utils.verify_generator(lambda n: rng.integers(2, size=n), [0, 1], [0.5, 0.5], 1000)
    with pytest.raises(AssertionError, match="do not fit"):
        utils.verify_generator(lambda n: rng.random(n) ** 2, buckets, probs, 1000)
    assert utils.mean_check(rng.standard_normal, 0, 1, 1000)
    assert not utils.var_check(rng.standard_normal, 1.5, 1000)


def test_surroundings(capfd):
    with utils.environment({"MXOPS_EXAMPLE": "1"}), utils.discard_stderr(), mx.cpu():
        os.write(2, b"lost")
        utils.set_default_context(mx.cpu(1))
        assert os.environ["MXOPS_EXAMPLE"] == "1" and mx.nd.ones(1).ctx == mx.cpu(1)
    assert "MXOPS_EXAMPLE" not in os.environ and not capfd.readouterr().err
    assert utils.default_context() == mx.cpu()


@pytest.fixture
def serve(monkeypatch):
    """Give a function that queues replies, each a claimed length and a body, and gives the URL."""
    replies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            length, body = replies.pop(0)
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda *more: replies.extend(more) or f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_download(serve, tmp_path):
    url, path = serve((5, b"cut"), (5, b"whole")) + "file?query", tmp_path / "new" / "file"
    assert utils.download(url, dirname=path.parent) == utils.download(url, path) == str(path)
    serve((0, b""), (5, b"cut"))
    with pytest.raises(OSError, match="2 bytes early"):
        utils.download(url, path, overwrite=True, retries=1)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"whole"


def test_mnist(serve, tmp_path, monkeypatch):
    images, labels = struct.pack(">4I2B", 2051, 1, 1, 2, 0, 255), struct.pack(">2IB", 2049, 1, 7)
    url = serve(*[(len(body), body) for body in map(gzip.compress, [images, labels] * 2)])
    monkeypatch.setattr("mxops.test_utils._downloads._MNIST_URL", url)
    mnist = utils.get_mnist(tmp_path)
    assert mnist["test_data"].tolist() == [[[[0, 1]]]] and mnist["train_label"].tolist() == [7]
    utils.get_mnist_ubyte(tmp_path)
    assert (tmp_path / "t10k-labels-idx1-ubyte").read_bytes() == labels
