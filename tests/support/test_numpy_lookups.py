"""The modules that say which functions `mx.np` and `mx.npx` have."""

import mxops as mx
from mxops import numpy_dispatch_protocol as protocol
from mxops.numpy_op_signature import _get_builtin_op


def test_functions_by_operator_name():
    names = ["_np_reshape", "_npx_relu", "_np_linalg_det", "Convolution"]
    expected = [mx.np.reshape, mx.npx.relu, mx.np.linalg.det, None]
    assert list(map(_get_builtin_op, names)) == expected


def test_dispatched_names():
    assert {"sum", "concatenate", "linalg.norm"} <= set(protocol._NUMPY_ARRAY_FUNCTION_LIST)
    assert "add" in protocol._NUMPY_ARRAY_UFUNC_LIST
    assert protocol.with_array_ufunc_protocol(len) is len
