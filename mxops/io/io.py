"""All the iterators, at the path where MXNet defines them."""

from mxops.io._arrays import NDArrayIter
from mxops.io._batches import DataBatch, DataDesc, DataIter
from mxops.io._wrappers import PrefetchingIter, ResizeIter

__all__ = ["DataBatch", "DataDesc", "DataIter", "NDArrayIter", "PrefetchingIter", "ResizeIter"]
