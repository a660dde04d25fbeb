"""The errors of `gluon.data`, each of the built-in class that MXNet's scripts catch."""

import multiprocessing

from mxops._base.errors import ArgumentError, MXNetError


class DatasetError(ArgumentError, AssertionError):
    """A dataset or a sampler cannot be made from these arguments."""


class WorkerError(MXNetError):
    """A loader's worker died, or raised an error that cannot be pickled."""


class WorkerTimeoutError(WorkerError, TimeoutError, multiprocessing.TimeoutError):
    """A loader's worker took too long over a batch."""
