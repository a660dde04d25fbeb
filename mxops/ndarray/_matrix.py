"""`nd`'s names for products and linear algebra."""

import mxops.ndarray.linalg as _linalg
from mxops._ops import matrix as _matrix
from mxops._ops.linalg import products as _products
from mxops.ndarray.ndarray import nd_function as _function

dot = _function(_matrix.dot)
batch_dot = _function(_matrix.batch_dot)
khatri_rao = _function(_products.khatri_rao)

linalg_gemm = _linalg.gemm
linalg_gemm2 = _linalg.gemm2
linalg_trmm = _linalg.trmm
linalg_trsm = _linalg.trsm
linalg_syrk = _linalg.syrk
linalg_potrf = _linalg.potrf
linalg_potri = _linalg.potri
linalg_gelqf = _linalg.gelqf
linalg_syevd = _linalg.syevd
linalg_inverse = _linalg.inverse
linalg_det = _linalg.det
linalg_slogdet = _linalg.slogdet
linalg_sumlogdiag = _linalg.sumlogdiag
linalg_extractdiag = _linalg.extractdiag
linalg_makediag = _linalg.makediag
linalg_extracttrian = _linalg.extracttrian
linalg_maketrian = _linalg.maketrian
