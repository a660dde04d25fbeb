"""Linear algebra, as in `numpy.linalg`, with MXNet's conventions where the two differ."""

import numpy as _numpy

from mxops._frontend import export as _export
from mxops._ops.linalg import eigen as _eigen
from mxops._ops.linalg import factors as _factors
from mxops._ops.linalg import inverses as _inverses
from mxops._ops.linalg import norms as _norms
from mxops._ops.linalg import products as _products
from mxops._ops.linalg import singular as _singular
from mxops.numpy._adapters import array_like as _array_like
from mxops.numpy.multiarray import np_function as _function

LinAlgError = _numpy.linalg.LinAlgError

cholesky = _function(_factors.cholesky)
qr = _function(_factors.qr)

det = _function(_inverses.np_det)
slogdet = _function(_inverses.np_slogdet)
inv = _function(_inverses.inv)
solve = _function(_inverses.solve)
tensorinv = _function(_inverses.tensorinv)
tensorsolve = _function(_inverses.tensorsolve)
matrix_power = _function(_inverses.matrix_power, _array_like("a"))

eig = _function(_eigen.eig)
eigvals = _function(_eigen.eigvals)
eigh = _function(_eigen.eigh, _export.rename(UPLO="upper"))
eigvalsh = _function(_eigen.eigvalsh, _export.rename(UPLO="upper"))

svd = _function(_singular.svd)
svdvals = _function(_singular.svdvals)
pinv = _function(_singular.pinv, _export.rename(rcond="rtol"))
matrix_rank = _function(_singular.matrix_rank, _export.rename(tol="rtol"))
lstsq = _function(_singular.lstsq)

norm = _function(_norms.norm)
matrix_norm = _function(_norms.matrix_norm)
vector_norm = _function(_norms.vector_norm)
cond = _function(_norms.cond, _array_like("x"))

cross = _function(_products.cross, _export.positionals("axis", after=2))
diagonal = _function(_products.matrix_diagonal)
matrix_transpose = _function(_products.matrix_transpose)
multi_dot = _function(_products.multi_dot)
outer = _function(_products.outer)
tensordot = _function(_products.tensordot)
trace = _function(_products.trace)
vecdot = _function(_products.vecdot)
