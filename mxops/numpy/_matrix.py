"""`np`'s names for products and linear algebra."""

from mxops._frontend import export as _export
from mxops._ops import finance as _finance
from mxops._ops import matrix as _matrix
from mxops._ops.linalg import einsum as _einsum
from mxops._ops.linalg import polynomials as _polynomials
from mxops._ops.linalg import products as _products
from mxops.numpy._adapters import array_like as _array_like
from mxops.numpy.multiarray import np_function as _function

dot = _function(_matrix.np_dot, _export.positionals("out", after=2))
matmul = _function(_matrix.matmul, _export.as_ufunc(2))
einsum = _function(_einsum.einsum, _einsum.subscripts_apart)
tensordot = _function(_products.tensordot)
inner = _function(_products.inner)
outer = _function(_products.outer)
vdot = _function(_products.vdot)
kron = _function(_products.kron)
cross = _function(_products.cross)
trace = _function(_products.trace, _export.positionals("out", after=4))

poly = _function(_polynomials.poly)
polyadd = _function(_polynomials.polyadd)
polydiv = _function(_polynomials.polydiv)
polyfit = _function(_polynomials.polyfit)
polyint = _function(_polynomials.polyint)
polymul = _function(_polynomials.polymul)
polysub = _function(_polynomials.polysub)
polyval = _function(_polynomials.polyval, _array_like("p", "x"))
roots = _function(_polynomials.roots)

mirr = _function(_finance.mirr)
npv = _function(_finance.npv)
pmt = _function(_finance.pmt)
ppmt = _function(_finance.ppmt)
pv = _function(_finance.pv)
rate = _function(_finance.rate)
