"""Rows for custom operators and assertions."""

import numpy as np
from rows import Call, Row, any_shape, never, of, ones

import mxops as mx


class _Scale(mx.operator.CustomOp):
    def __init__(self, factor):
        self.factor = factor

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * self.factor)


@mx.operator.register("scale")
class _ScaleProp(mx.operator.CustomOpProp):
    def __init__(self, factor):
        self.factor = float(factor)

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return _Scale(self.factor)


ROWS = [
    Row(
        "nd.Custom",
        of(op_type=["scale"], factor=[2, -0.5]),
        lambda data, op_type, factor: data * factor,
        errors=(
            (Call(ones(2), op_type="unheard of"), "not registered"),
            (Call(ones(2)), "op_type is required"),
            (Call(ones(2), ones(2), op_type="scale", factor=1), r"needs the arrays \['data'\]"),
        ),
        draws=2,
        mxnet=never,  # the operator is registered only in this process
        differentiable=False,  # only to first order; see tests/autograd/test_custom.py
    ),
    Row(
        "npx.constraint_check",
        lambda rng: Call(np.ones(any_shape(rng), bool), msg="must hold"),
        lambda x, msg: np.array(True),
        errors=(
            (Call(np.array([True, False]), msg="must hold"), "must hold"),
            (Call(ones(2)), "must be bool"),
        ),
        draws=2,
    ),
]
