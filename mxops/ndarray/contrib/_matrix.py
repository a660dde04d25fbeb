"""`nd.contrib`'s names for products and linear algebra."""

from mxops._ops import attention as _attention
from mxops.ndarray.ndarray import nd_function as _function

div_sqrt_dim = _function(_attention.div_sqrt_dim)
interleaved_matmul_selfatt_qk = _function(_attention.selfatt_qk)
interleaved_matmul_selfatt_valatt = _function(_attention.selfatt_valatt)
interleaved_matmul_encdec_qk = _function(_attention.encdec_qk)
interleaved_matmul_encdec_valatt = _function(_attention.encdec_valatt)
sldwin_atten_score = _function(_attention.sldwin_atten_score)
sldwin_atten_context = _function(_attention.sldwin_atten_context)
sldwin_atten_mask_like = _function(_attention.sldwin_atten_mask_like)
