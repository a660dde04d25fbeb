"""Datasets, samplers, and the loader that makes batches of them."""

from mxops.gluon.data import batchify, dataloader, dataset, sampler, vision
from mxops.gluon.data.dataloader import DataLoader
from mxops.gluon.data.dataset import ArrayDataset, Dataset, RecordFileDataset, SimpleDataset
from mxops.gluon.data.sampler import (
    BatchSampler,
    FilterSampler,
    IntervalSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
)

__all__ = [
    "ArrayDataset",
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "RecordFileDataset",
    "Sampler",
    "SequentialSampler",
    "SimpleDataset",
    "batchify",
    "dataloader",
    "dataset",
    "sampler",
    "vision",
]
