"""The small modules that MXNet's scripts import."""

import importlib

import numpy as np
import pytest

import mxops as mx


def test_every_path_imports():
    assert importlib.import_module("mxops.nd.random") is mx.nd.random
    assert importlib.import_module("mxops.device").Device is mx.Context
    assert all(getattr(mx, name) for name in dir(mx) if not name.startswith("_"))


def test_the_c_api_imports_but_does_not_run():
    from mxops.base import _LIB, SymbolHandle, check_call

    for function in _LIB.MXGetVersion, SymbolHandle, check_call:
        with pytest.raises(mx.MXNetError, match="C API"):
            function()


def test_features():
    features = mx.runtime.Features()
    assert features is mx.runtime.Features() and len(features) == len(mx.runtime.feature_list())
    assert features.is_enabled("int64_tensor_size") and not features.is_enabled("TVM_OP")
    with pytest.raises(RuntimeError, match="'teleport'"):
        features.is_enabled("teleport")


def test_registry():
    class Animal:
        def __init__(self, legs=4):
            self.legs = legs

    create = mx.registry.get_create_func(Animal, "animal")
    mx.registry.get_alias_func(Animal, "animal")("Hen")(Animal)
    made = [create("HEN", 2), create('["hen", {"legs": 2}]'), create({"animal": "hen", "legs": 2})]
    assert [create(animal).legs for animal in made] == [2, 2, 2]
    with pytest.raises(ValueError, match=r"one of \['hen'\]"):
        create("fox")


def test_a_logger_is_set_up_once(capsys):
    mx.log.get_logger("example")
    mx.log.get_logger("example").warning("hello")
    assert capsys.readouterr().err.count("hello") == 1


def test_scopes():
    with mx.engine.bulk(8), mx.np_default_dtype(), mx.np_array():
        assert mx.engine.set_bulk_size(1) == 8
        assert mx.util.default_array([1]).dtype == np.dtype("float64")
    assert mx.engine.set_bulk_size(0) == 0 and type(mx.util.default_array([1])) is mx.nd.NDArray


def test_decorators():
    assert mx.util.wrap_data_api_linalg_func(dict)(UPLO="U", rcond=None) == {"upper": True}
    negative = mx.util.wrap_np_unary_func(mx.util.numpy_fallback(np.negative))
    assert negative(mx.np.ones(1), casting="same_kind", dtype=None).asnumpy() == -1
    with pytest.raises(NotImplementedError, match="casting"):
        negative(mx.np.ones(1), casting="no")
    with pytest.raises(TypeError, match="casting"):
        negative(mx.np.ones(1), casting="fishing")
