"""A sampler that strides through a dataset."""

from mxops.gluon.data.sampler import IntervalSampler

__all__ = ["IntervalSampler"]
