"""Running a test in a process of its own, within the memory that it declares."""

import contextlib
import multiprocessing
import re
import resource
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

import pytest
from patterns import on_gpu

import mxops as mx
from mxops._backend.cpu import machine

GIB = 1 << 30
WORKSPACE = 256 << 20  # what an operator may use beyond its arrays
_GPU_EXCESS = 0.5
_POLL_SECONDS = 0.02


@dataclass
class Outcome:
    elements: int = 0
    declared: int = 0
    peak: int = 0  # beyond what the process began with
    seconds: float = 0
    skipped: str = ""
    failure: str = ""


class Budget:
    """A test calls this once, before it makes anything large."""

    elements = declared = 0
    maps_files = False

    def __call__(self, array_bytes, elements, maps_files=False):
        """Declare the most bytes in arrays at one time, and the size of the largest array.

        Pages of mapped files are left out, since the system can drop them.
        """
        self.elements, self.declared = int(elements), int(array_bytes) + WORKSPACE
        self.maps_files = maps_files
        available = machine.available_memory()
        if on_gpu():  # where steps are not cut into blocks, and gradients start out as zeros
            self.declared += int(array_bytes * _GPU_EXCESS)
            available, _ = mx.gpu_memory_info(mx.current_device().device_id)
        if self.declared + WORKSPACE > available:
            pytest.skip(f"needs {self.declared / GIB:.1f} GiB; {available / GIB:.1f} are available")


def _peak_resident():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def _anonymous(pid):
    """Give the resident bytes that no file backs, or 0 where the system does not tell."""
    with contextlib.suppress(OSError):
        if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(found[1])
    return 0


@contextlib.contextmanager
def _watching_the_gpu(outcome):
    """Note the most bytes that are in use at one time."""
    import cupy

    pool = cupy.get_default_memory_pool()

    def allocate(size):
        memory = pool.malloc(size)
        outcome.peak = max(outcome.peak, pool.used_bytes())
        return memory

    outcome.peak = 1
    with cupy.cuda.using_allocator(allocate):
        yield


def _serve(test, budget, device, pipe):
    with contextlib.suppress(OSError):  # if memory does run out, this is the process to kill
        Path("/proc/self/oom_score_adj").write_text("1000")
    outcome, start = Outcome(), _peak_resident()
    try:
        with device, _watching_the_gpu(outcome) if on_gpu() else contextlib.nullcontext():
            test()
    except pytest.skip.Exception as skip:
        outcome.skipped = skip.msg
    except BaseException:
        outcome.failure = traceback.format_exc()
    outcome.elements, outcome.declared = budget.elements, budget.declared
    if device.device_type != "gpu":
        outcome.peak = 0 if budget.maps_files else _peak_resident() - start
    pipe.send(outcome)


def run_isolated(test, budget, device):
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)
    process = forking.Process(target=_serve, args=(test, budget, device, sender))
    began, inherited, sampled = time.perf_counter(), _anonymous("self"), 0
    process.start()
    sender.close()
    try:
        while not receiver.poll(_POLL_SECONDS):
            sampled = max(sampled, _anonymous(process.pid) - inherited)
        outcome = receiver.recv()
        process.join()
    except EOFError:
        process.join()
        code = process.exitcode
        cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        outcome = Outcome(failure=f"the test's process died: {cause}")
    finally:
        process.kill()
        receiver.close()
    outcome.peak, outcome.seconds = outcome.peak or sampled, time.perf_counter() - began
    if not (outcome.skipped or outcome.failure) and outcome.peak > outcome.declared:
        outcome.failure = f"used {outcome.peak:,} bytes, but declared {outcome.declared:,}"
    return outcome
