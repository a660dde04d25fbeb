"""Indexing, sorting and searching. The names here are what other families build on."""

from mxops._ops.indexing.coordinates import gather_nd, scatter_nd
from mxops._ops.indexing.items import Index, Scatter, along, get_item, set_item
from mxops._ops.indexing.slices import slice_, slice_axis
from mxops._ops.indexing.sorting import argsort, np_argsort, np_sort, sort, topk
from mxops._ops.indexing.taking import embedding, np_take, one_hot, pick, take, take_along_axis

__all__ = [
    "Index",
    "Scatter",
    "along",
    "argsort",
    "embedding",
    "gather_nd",
    "get_item",
    "np_argsort",
    "np_sort",
    "np_take",
    "one_hot",
    "pick",
    "scatter_nd",
    "set_item",
    "slice_",
    "slice_axis",
    "sort",
    "take",
    "take_along_axis",
    "topk",
]
