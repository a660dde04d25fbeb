"""Linear algebra on stacks of matrices, with the names of BLAS and LAPACK."""

from mxops._ops.linalg import blas as _blas
from mxops._ops.linalg import eigen as _eigen
from mxops._ops.linalg import factors as _factors
from mxops._ops.linalg import inverses as _inverses
from mxops._ops.linalg import triangles as _triangles
from mxops.ndarray.ndarray import nd_function as _function

gemm = _function(_blas.gemm)
gemm2 = _function(_blas.gemm2)
trmm = _function(_blas.trmm)
trsm = _function(_blas.trsm)
syrk = _function(_blas.syrk)
potrf = _function(_factors.potrf)
potri = _function(_factors.potri)
gelqf = _function(_factors.gelqf)
syevd = _function(_eigen.syevd)
inverse = _function(_inverses.inverse)
det = _function(_inverses.det)
slogdet = _function(_inverses.slogdet)
sumlogdiag = _function(_triangles.sumlogdiag)
extractdiag = _function(_triangles.extractdiag)
makediag = _function(_triangles.makediag)
extracttrian = _function(_triangles.extracttrian)
maketrian = _function(_triangles.maketrian)
