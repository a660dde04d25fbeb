"""`npx`'s names for 8-bit arithmetic."""

from mxops._ops.quantized import classic as _classic
from mxops._ops.quantized import entropy as _entropy
from mxops._ops.quantized import intgemm as _intgemm
from mxops._ops.quantized import ranges as _ranges
from mxops.numpy.multiarray import np_function as _function

contrib_quantize = _function(_ranges.quantize)
contrib_quantize_v2 = _function(_ranges.quantize_v2)
contrib_dequantize = _function(_ranges.dequantize)
requantize = _function(_ranges.requantize)
contrib_calibrate_entropy = _function(_entropy.calibrate_entropy)
quantized_act = _function(_classic.quantized_act)
quantized_conv = _function(_classic.quantized_conv)
quantized_elemwise_add = _function(_classic.quantized_elemwise_add)
quantized_elemwise_mul = _function(_classic.quantized_elemwise_mul)
quantized_embedding = _function(_classic.quantized_embedding)
quantized_flatten = _function(_classic.quantized_flatten)
quantized_fully_connected = _function(_classic.quantized_fully_connected)
quantized_pooling = _function(_classic.quantized_pooling)
quantized_reshape = _function(_classic.quantized_reshape)
quantized_transpose = _function(_classic.quantized_transpose)
intgemm_maxabsolute = _function(_intgemm.maxabsolute)
intgemm_prepare_data = _function(_intgemm.prepare_data)
intgemm_prepare_weight = _function(_intgemm.prepare_weight)
intgemm_take_weight = _function(_intgemm.take_weight)
intgemm_fully_connected = _function(_intgemm.fully_connected)
