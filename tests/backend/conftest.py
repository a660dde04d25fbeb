import ml_dtypes
import numpy as np
import pytest

from mxops._backend import cpu


@pytest.fixture(params=cpu.available_isas())
def isa(request):
    previous = cpu.isa()
    cpu.set_isa(request.param)
    yield request.param
    cpu.set_isa(previous)


@pytest.fixture(params=[np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def dtype(request):
    return np.dtype(request.param)
