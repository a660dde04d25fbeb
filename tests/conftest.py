import contextlib
from unittest import mock

import emulator
import ml_dtypes
import numpy as np
import pytest

import mxops as mx
from mxops._backend import cpu
from mxops._backend.cuda import launch


def _marked(*names):
    return [pytest.param(name, marks=getattr(pytest.mark, name.split("-")[0])) for name in names]


GPUS = _marked("emulated", "gpu")
WIDE_GPUS = _marked("emulated-wide", "gpu-wide")


def pytest_addoption(parser):
    parser.addoption("--shard", default="0/1", help="I/N runs the I-th of N parts of the tests")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("shard").split("/"))
    items[:] = items[part::parts]


@contextlib.contextmanager
def running_on(name):
    """Make a GPU the default device. A wide one takes 64-bit indices for everything."""
    with contextlib.ExitStack() as stack:
        if name.startswith("emulated"):
            stack.enter_context(emulator.installed())
        elif not mx.num_gpus():
            pytest.skip("there is no GPU")
        if name.endswith("wide"):
            stack.callback(launch.forget_plans)
            stack.enter_context(mock.patch.object(launch, "NARROW_LIMIT", 0))
            launch.forget_plans()
        yield stack.enter_context(mx.gpu(mx.num_gpus() - 1))


@pytest.fixture(params=["cpu", *GPUS])
def device(request):
    """Each kind of device in turn, as the default one."""
    with mx.cpu() if request.param == "cpu" else running_on(request.param) as chosen:
        yield chosen


@pytest.fixture(params=GPUS)
def gpu(request):
    with running_on(request.param) as chosen:
        yield chosen


@pytest.fixture(params=GPUS + WIDE_GPUS)
def gpu_of_each_width(request):
    with running_on(request.param) as chosen:
        yield chosen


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


@pytest.fixture(params=[np.float32, np.float64, np.float16, ml_dtypes.bfloat16])
def dtype(request):
    return np.dtype(request.param)
