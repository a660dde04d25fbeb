import numpy as np
import pytest

import mxops as mx
from mxops._backend import cpu


@pytest.fixture(autouse=True)
def fresh_state():
    mx.random.seed(0)
    yield
    mx.npx.reset_np()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[mx.nd, mx.np], ids=["nd", "np"])
def api(request):
    """Each front end in turn."""
    return request.param


@pytest.fixture(params=cpu.available_isas())
def isa(request):
    """Each instruction set that this machine can run."""
    previous = cpu.isa()
    cpu.set_isa(request.param)
    yield request.param
    cpu.set_isa(previous)
