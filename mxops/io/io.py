"""All the iterators, at the path where MXNet defines them."""

from mxops.io._arrays import NDArrayIter
from mxops.io._batches import DataBatch, DataDesc, DataIter
from mxops.io._detection import ImageDetRecordIter
from mxops.io._files import MXDataIter
from mxops.io._images import ImageRecordInt8Iter, ImageRecordIter, ImageRecordUInt8Iter
from mxops.io._tables import CSVIter, LibSVMIter, MNISTIter
from mxops.io._wrappers import PrefetchingIter, ResizeIter

ImageRecordIter_v1, ImageRecordUInt8Iter_v1 = ImageRecordIter, ImageRecordUInt8Iter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageDetRecordIter",
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordIter_v1",
    "ImageRecordUInt8Iter",
    "ImageRecordUInt8Iter_v1",
    "LibSVMIter",
    "MNISTIter",
    "MXDataIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]
