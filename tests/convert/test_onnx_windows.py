"""Seeded sweeps of pooling and convolution against ONNX Runtime, in both directions."""

import numpy as np
import pytest
from onnx_tools import assert_agree, exported, imported, in_mxops, in_runtime, onnx, saved

import mxops as mx

SEEDS = range(4)
DRAWS = 25


def ints(rng, low, high, rank):
    return tuple(rng.integers(low, np.add(high, 1), rank).tolist())


def images(rng, least, last=False):
    size = ints(rng, least, np.add(least, 6), len(least))
    shape = (rng.integers(1, 3), *size, 4) if last else (rng.integers(1, 3), 4, *size)
    return {"x": rng.standard_normal(shape, np.float32) - 0.5}


def check_export(folder, rng, symbol, least, last=False, dynamic=True):
    feeds = images(rng, least, last)
    shapes = zip(symbol.list_arguments(), symbol.infer_shape(x=feeds["x"].shape)[0], strict=True)
    params = {k: rng.standard_normal(shape, np.float32) for k, shape in shapes if k != "x"}
    dynamic = dynamic and rng.random() < 0.6
    axes = [0, *range(2 - last, len(least) + 2 - last)] if dynamic else None
    path = exported(folder, symbol, params, feeds, axes)
    for given in feeds, *(images(rng, least, last) for _ in range(2 * dynamic)):
        expected, note = in_mxops(symbol, params | given), (symbol.list_attr(), axes)
        assert_agree(in_runtime(path, given), expected, note=note)
        fixed = {"x": given["x"].shape} if "Adaptive" in symbol.debug_str() else None
        assert_agree(imported(path, given, input_shapes=fixed), expected, note=note)


def layout(rank, last):
    axes = "DHW"[-rank:]
    return f"N{axes}C" if last else f"NC{axes}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["max", "avg", "sum", "lp"])
def test_exported_pooling(tmp_path, kind, seed):
    rng = np.random.default_rng(seed)
    for _ in range(DRAWS if kind in ("max", "avg") else 5):
        rank, last = int(rng.integers(1, 4)), rng.random() < 0.2
        convention = str(rng.choice(["valid", "full", "full", "same"]))
        pad = ints(rng, -(convention == "valid"), 2 * (convention != "same"), rank)
        symbol = mx.sym.Pooling(
            mx.sym.var("x"),
            kernel=ints(rng, 1, 4, rank),
            stride=ints(rng, 1, 3, rank) if rng.random() < 0.9 else (),
            pad=pad if rng.random() < 0.7 else (),
            pool_type=kind,
            p_value=2,
            pooling_convention=convention,
            count_include_pad=[None, True, False][rng.integers(3)],
            global_pool=rng.random() < 0.1,
            layout=layout(rank, last),
        )
        check_export(tmp_path, rng, symbol, (6,) * rank, last)


def test_exported_adaptive_pooling(tmp_path, rng):
    for size in [(), 1, 2, (3, 2), (7, 1), 9, (2, 2), 3]:
        symbol = mx.sym.contrib.AdaptiveAvgPooling2D(mx.sym.var("x"), output_size=size)
        check_export(tmp_path, rng, symbol, (2, 2))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("transposed", [False, True])
def test_exported_convolution(tmp_path, transposed, seed):
    rng = np.random.default_rng(seed)
    for _ in range(DRAWS // 2):
        rank, last = int(rng.integers(1, 4)), rng.random() < 0.2
        stride = ints(rng, 1, 3, rank)
        options = {
            "kernel": ints(rng, 1, 3, rank),
            "dilate": ints(rng, 1, 2, rank),
            "pad": ints(rng, transposed - 1, 2, rank),
            "num_group": int(rng.choice([1, 2, 4])),
            "no_bias": rng.random() < 0.5,
            "layout": layout(rank, last),
        }
        if transposed:
            options["adj"] = ints(rng, 0, np.subtract(stride, 1), rank)
        layer = mx.sym.Deconvolution if transposed else mx.sym.Convolution
        symbol = layer(mx.sym.var("x"), num_filter=4, stride=stride, **options)
        check_export(tmp_path, rng, symbol, (7,) * rank, last)


def check_import(folder, rng, op, rank, options, weights=None):
    node = onnx.helper.make_node(op, ["x", *(weights or ())], ["y"], **options)
    feeds, dynamic = images(rng, (7,) * rank), not {"auto_pad", "output_shape"} & options.keys()
    shape = ["n", 4, *"dhw"[-rank:]] if dynamic and rng.random() < 0.5 else feeds["x"].shape
    path = saved(folder, [node], {"x": shape}, weights)
    assert_agree(imported(path, feeds), in_runtime(path, feeds), note=(op, options, shape))


def window_options(rng, rank):
    kernel = ints(rng, 1, 4, rank)
    options = {"kernel_shape": kernel, "strides": ints(rng, 1, 3, rank)}
    if rng.random() < 0.2:
        options["strides"] = ints(rng, 1, kernel, rank)
        return options | {"auto_pad": str(rng.choice(["SAME_UPPER", "SAME_LOWER"]))}
    pads = [ints(rng, 0, np.subtract(kernel, 1), rank) for _ in range(2)]
    dilations = ints(rng, 1, 1 + (rng.random() < 0.3), rank)
    return options | {"pads": pads[0] + pads[rng.integers(2)], "dilations": dilations}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_imported_pooling(tmp_path, op, seed):
    rng = np.random.default_rng(seed)
    for _ in range(DRAWS):
        rank = int(rng.integers(1, 4))
        options = window_options(rng, rank) | {"ceil_mode": int(rng.integers(2))}
        is_refused = options["ceil_mode"] and 2 in options.get("dilations", ())
        if op == "AveragePool" and not is_refused:
            options["count_include_pad"] = int(rng.integers(2))
        check_import(tmp_path, rng, op, rank, options)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_imported_convolution(tmp_path, op, seed):
    rng = np.random.default_rng(seed)
    for _ in range(DRAWS):
        rank, group = int(rng.integers(1, 4)), int(rng.choice([1, 2, 4]))
        options = window_options(rng, rank) | {"group": group}
        if op == "ConvTranspose" and "pads" in options:
            options["output_padding"] = ints(rng, 0, np.subtract(options["strides"], 1), rank)
        weights = {"w": rng.standard_normal((4, 4 // group, *options["kernel_shape"]), np.float32)}
        if rng.random() < 0.5:
            weights["b"] = rng.standard_normal(4, np.float32)
        check_import(tmp_path, rng, op, rank, options, weights)
