"""The store of several processes, on MPI. Each keeps all the values and applies the same sums."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.dtypes import accumulator
from mxops._base.errors import MissingExtraError, MXNetError
from mxops._core.storage import moved
from mxops.kvstore.kvstore import KVStore

_MOST_AT_ONCE = 2**30  # before MPI 4, counts have 32 bits


@functools.cache
def _started() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise MissingExtraError(
            f"a distributed kvstore needs `pip install mpi4py` and an MPI library: {error}"
        ) from error
    report = sys.excepthook

    def end_all(*exception: Any) -> None:
        report(*exception)
        sys.stderr.flush()
        MPI.COMM_WORLD.Abort(1)

    if MPI.COMM_WORLD.size > 1:  # or the others would wait for ever for a rank that has failed
        sys.excepthook = end_all
    return MPI


def _pieces(values: Buffer) -> list[Buffer]:
    flat = values.reshape(-1)
    return [flat[start : start + _MOST_AT_ONCE] for start in range(0, flat.size, _MOST_AT_ONCE)]


class MPIStore(KVStore):
    """Sums each push over all ranks, which must init and push the same keys in the same order."""

    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self._mpi = _started()
        self._world = self._mpi.COMM_WORLD
        if self.num_workers == 1 and os.environ.get("DMLC_NUM_WORKER", "1") != "1":
            raise MXNetError("MXNet's launch.py is not supported; start the workers with mpiexec")

    @property
    def rank(self) -> int:
        return int(self._world.rank)

    @property
    def num_workers(self) -> int:
        return int(self._world.size)

    def _barrier(self) -> None:
        self._world.Barrier()

    def _share(self, value: Any) -> None:
        specs = self._world.allgather(f"{value._dtype} of shape {value.shape}")
        if len(set(specs)) > 1:
            raise MXNetError(f"the ranks must initialize a key alike, but they have {specs}")
        values = value.asnumpy()
        for piece in _pieces(values.reshape(-1).view(np.uint8)):
            self._world.Bcast(piece)
        value[...] = values

    def _sum_of_workers(self, value: Any) -> Any:
        values = value._as_numpy(accumulator(value._dtype))  # MPI has no 16-bit floats
        for piece in _pieces(values):
            self._world.Allreduce(self._mpi.IN_PLACE, piece)
        summed = moved(values.astype(value._dtype, copy=False), value.context)
        return type(value)(summed, value.context)
