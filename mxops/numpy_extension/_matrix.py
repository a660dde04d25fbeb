"""`npx`'s names for products and linear algebra."""

from mxops._frontend import export as _export
from mxops._ops import attention as _attention
from mxops._ops import matrix as _matrix
from mxops.numpy.multiarray import np_function as _function

batch_dot = _function(_matrix.batch_dot, _export.rename(a="lhs", b="rhs"))
interleaved_matmul_selfatt_qk = _function(_attention.selfatt_qk)
interleaved_matmul_selfatt_valatt = _function(_attention.selfatt_valatt)
interleaved_matmul_encdec_qk = _function(_attention.encdec_qk)
interleaved_matmul_encdec_valatt = _function(_attention.encdec_valatt)
sldwin_atten_score = _function(_attention.sldwin_atten_score)
sldwin_atten_context = _function(_attention.sldwin_atten_context)
sldwin_atten_mask_like = _function(_attention.sldwin_atten_mask_like)
