import ml_dtypes
import numpy as np
import pytest


@pytest.fixture(params=[np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def dtype(request):
    return np.dtype(request.param)
