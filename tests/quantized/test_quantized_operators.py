"""MXNet's 8-bit operators beside the real ones, which round at slightly different places."""

import numpy as np

import mxops as mx


def _calls(mx):
    import os

    os.environ.pop("MXNET_MKLDNN_ENABLED", None)  # most of these have no other kernel
    rng, c = np.random.RandomState(0), mx.nd.contrib

    def integers(dtype, *shape):
        """Keep them small: MXNet's sums saturate on a processor without VNNI."""
        return mx.nd.array(rng.randint(-63 * (dtype == "int8"), 64, shape), dtype=dtype)

    def ends(*bounds):
        return [mx.nd.array([bound]) for bound in bounds]

    x = mx.nd.array(rng.standard_normal((4, 9)))
    signed, unsigned = integers("int8", 2, 4, 5, 5), integers("uint8", 2, 4, 5, 5)
    dense = integers("int8", 3, 100), integers("int8", 3), *ends(-1, 2, -3, 1, -1, 1)
    sums = c.quantized_fully_connected(signed, *dense, num_hidden=3)
    conv = unsigned, integers("int8", 4, 4, 3, 3), *ends(0, 2, -1, 1)
    norm = [mx.nd.array(rng.uniform(0.5, 2, 4)) for _ in range(4)]
    calibrated = {"min_calib_range": -2, "max_calib_range": 3}
    counts, edges = np.histogram(rng.standard_normal(20000), 1001, (-4, 4))
    results = [
        c.quantize(x, *ends(-1, 2)),
        c.quantize(x, *ends(-1, 2), out_type="int8"),
        c.quantize_v2(x),
        c.quantize_v2(x, out_type="auto", min_calib_range=0, max_calib_range=2),
        [c.dequantize(signed, *ends(-1, 2)), c.dequantize(unsigned, *ends(0, 2))],
        sums,
        c.quantized_fully_connected(unsigned, *dense, num_hidden=3),
        c.requantize(*sums),
        c.requantize(*sums, **calibrated),
        c.quantized_conv(*conv, kernel=(3, 3), num_filter=4, no_bias=True)[:1],
        c.quantized_act(signed, *ends(-1, 2), act_type="relu"),
        c.quantized_flatten(signed, *ends(-1, 2)),
        c.quantized_pooling(signed, *ends(-1, 2), kernel=(2, 2), pool_type="avg"),
        c.quantized_concat(signed, unsigned, *ends(-1, 2, 0, 3), num_args=2),
        c.quantized_elemwise_add(signed, signed, *ends(-1, 2, -1, 1), **calibrated),
        c.quantized_batch_norm(signed, *norm, *ends(-1, 2), fix_gamma=False, **calibrated),
        c.calibrate_entropy(mx.nd.array(counts), mx.nd.array(edges))[:1],
    ]
    return [array.asnumpy() for result in results for array in result]


def test_values_agree_with_mxnet(mxnet):
    for number, (ours, theirs) in enumerate(zip(_calls(mx), mxnet(_calls), strict=True)):
        assert ours.dtype == theirs.dtype
        slack = {"rtol": 1e-5} if ours.dtype.kind == "f" else {"atol": 1}
        np.testing.assert_allclose(ours.astype(float), theirs, err_msg=str(number), **slack)


def test_a_graph_infers_weights_and_ranges():
    data, weight = mx.sym.var("data", dtype="uint8"), mx.sym.var("weight", dtype="int8")
    conv = mx.sym.contrib.quantized_conv(data, weight, kernel=(3, 3), num_filter=2, name="c")
    executor = conv.simple_bind(mx.cpu(), data=(1, 4, 5, 5))
    specs = [
        (x.shape, np.dtype(x.dtype).name) for x in executor.arg_arrays[1:] + executor.forward()
    ]
    bound = (1,), "float32"
    weights = [((2, 4, 3, 3), "int8"), ((2,), "int8")]
    assert specs == [*weights, *[bound] * 6, ((1, 2, 3, 3), "int32"), bound, bound]


def test_entropy_leaves_out_a_rare_outlier(rng):
    counts, edges = np.histogram([*rng.standard_normal(100_000), 50], 2001, (-50, 50))
    threshold, _ = mx.nd.contrib.calibrate_entropy(mx.nd.array(counts), mx.nd.array(edges))
    assert 3 < threshold.asscalar() < 20
