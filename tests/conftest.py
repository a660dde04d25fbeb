import gc
import random

import ml_dtypes
import numpy as np
import oracle
import pytest
from devices import GPUS, WIDE_GPUS, running_on

import mxops as mx
from mxops._backend import cpu


def pytest_addoption(parser):
    parser.addoption("--shard", default="0/1", help="I/N runs the I-th of N parts of the tests")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("shard").split("/"))
    items[:] = items[part::parts]


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk the tens of thousands of tests


@pytest.fixture(params=["cpu", *GPUS])
def device(request):
    """Each kind of device in turn, as the default one."""
    with running_on(request.param) as chosen:
        yield chosen


@pytest.fixture(params=GPUS)
def gpu(request):
    with running_on(request.param) as chosen:
        yield chosen


@pytest.fixture(params=GPUS[:1])
def emulated(request):
    with running_on(request.param) as chosen:
        yield chosen


@pytest.fixture(params=GPUS + WIDE_GPUS)
def gpu_build(request):
    with running_on(request.param) as chosen:
        yield chosen


@pytest.fixture(autouse=True)
def fresh_state():
    mx.random.seed(0)
    np.random.seed(0)  # as in MXNet, iterators shuffle with these two
    random.seed(0)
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
    with running_on(request.param):
        yield request.param


@pytest.fixture(params=[*cpu.available_isas(), *GPUS, *WIDE_GPUS])
def build(request):
    """Each build of the kernels, on the default device."""
    with running_on(request.param):
        yield


@pytest.fixture(params=[np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def mxnet():
    """Call `mxnet(function, *args)` for what `function(mx, *args)` gives on real MXNet."""

    def run(function, *args, peer="mx1"):
        if not oracle.python_of(peer):
            pytest.skip(f"MXNet is not installed in {oracle.PEERS / peer}")
        return oracle.run(peer, function, *args)

    return run
