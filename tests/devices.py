"""The devices that tests run on."""

import contextlib
from unittest import mock

import emulator
import pytest

import mxops as mx
from mxops._backend import cpu
from mxops._backend.cuda import launch


def _marked(*names):
    return [pytest.param(name, marks=getattr(pytest.mark, name.split("-")[0])) for name in names]


GPUS = _marked("emulated", "gpu")
WIDE_GPUS = _marked("emulated-wide", "gpu-wide")
cpu_only = pytest.mark.parametrize("device", ["cpu"], indirect=True)


@contextlib.contextmanager
def running_on(name):
    """Run on the CPU, one of its instruction sets, or a GPU. A wide one has 64-bit indices only."""
    with contextlib.ExitStack() as stack:
        device = mx.cpu()
        if name in cpu.available_isas():
            stack.callback(cpu.set_isa, cpu.isa())
            cpu.set_isa(name)
        elif name != "cpu":
            if name.startswith("emulated"):
                stack.enter_context(emulator.installed())
            if not mx.num_gpus():
                pytest.skip("there is no GPU")
            device = mx.gpu(mx.num_gpus() - 1)
        if name.endswith("wide"):
            stack.callback(launch.forget_plans)
            stack.enter_context(mock.patch.object(launch, "NARROW_LIMIT", 0))
            launch.forget_plans()
        yield stack.enter_context(device)
