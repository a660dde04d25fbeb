"""`nd.contrib`'s names for 8-bit arithmetic."""

from mxops._ops.quantized import classic as _classic
from mxops._ops.quantized import entropy as _entropy
from mxops._ops.quantized import layers as _layers
from mxops._ops.quantized import ranges as _ranges
from mxops.ndarray.ndarray import nd_function as _function

quantize = _function(_ranges.quantize)
quantize_v2 = _function(_ranges.quantize_v2)
dequantize = _function(_ranges.dequantize)
requantize = _function(_ranges.requantize)
calibrate_entropy = _function(_entropy.calibrate_entropy)
quantized_act = _function(_classic.quantized_act)
quantized_conv = _function(_classic.quantized_conv)
quantized_elemwise_add = _function(_classic.quantized_elemwise_add)
quantized_elemwise_mul = _function(_classic.quantized_elemwise_mul)
quantized_embedding = _function(_classic.quantized_embedding)
quantized_flatten = _function(_classic.quantized_flatten)
quantized_fully_connected = _function(_classic.quantized_fully_connected)
quantized_pooling = _function(_classic.quantized_pooling)
quantized_batch_norm = _function(_classic.quantized_batch_norm)
quantized_concat = _function(_classic.quantized_concat)
int8_conv = _function(_layers.int8_conv)
int8_dense = _function(_layers.int8_dense)
int8_max_pool = _function(_layers.int8_max_pool)
int8_encode = _function(_layers.int8_encode)
int8_decode = _function(_layers.int8_decode)
