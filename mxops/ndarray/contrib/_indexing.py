"""`nd.contrib`'s names for indexing, sorting and searching."""

from mxops._ops.indexing import searching as _searching
from mxops._ops.indexing import taking as _taking
from mxops.ndarray.ndarray import nd_function as _function

boolean_mask = _function(_searching.boolean_mask)
count_sketch = _function(_taking.count_sketch)
index_copy = _function(_taking.index_copy)
