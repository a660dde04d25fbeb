"""Steering the GPU's convolution planner, and running past 2**31 on the emulator."""

import contextlib
import math
from unittest import mock

import emulator
import numpy as np
from conv_cases import calls, shapes
from kernel_checks import Out, assert_close, check, current_backend, normal, run

from mxops._backend import reference
from mxops._backend.cuda import convolution


@contextlib.contextmanager
def steered(variant, rng):
    """Take a tile or a slide, in any design, wherever it is offered. Lists what was taken."""
    cheapest, taken = convolution.choose, []

    def choose(offers):
        matching = [offer for offer in offers if offer.design[0] == variant]
        offer = matching[rng.integers(len(matching))] if matching else cheapest(offers)
        taken.append(offer.design[0])
        return offer

    convolution._runner.cache_clear()
    with mock.patch.object(convolution, "choose", choose):
        yield taken
    convolution._runner.cache_clear()


def check_convolution(rng, geom, dtype):
    operands = [normal(rng, shape, dtype) for shape in shapes(geom)]
    biases = [normal(rng, size, dtype) for size in (geom.filters, geom.channels)]
    for call in calls(geom, *operands, biases if rng.integers(2) else (None, None)):
        check(*call)


def check_last_image(name, *arguments, last_blocks=16):
    """Repeat a call on one image as the last of so many that their offsets pass 2**32.

    Arrays whose first axis is 1 are batches. The others' images are zeros that take no memory, and
    of a large grid only the last blocks run.
    """
    images = [x.shape for x in arguments if getattr(x, "shape", ())[:1] == (1,)]
    batch = 2**32 // min(map(math.prod, images)) + 2
    backend, passed, results = current_backend(), [], []
    for argument in arguments:
        if hasattr(argument, "batch"):
            argument = argument._replace(batch=batch)
        elif isinstance(argument, (Out, np.ndarray)):
            shape = (batch, *argument.shape[1:]) if argument.shape[0] == 1 else argument.shape
            memory = emulator.arrays.untouched(math.prod(shape) * argument.dtype.itemsize)
            whole = memory.view(argument.dtype).reshape(shape)
            if isinstance(argument, Out):
                results.append(whole[-argument.shape[0] :])
            else:
                whole[-len(argument) :] = argument
            argument = emulator.arrays.wrap(whole)
        passed.append(argument)
    with (
        mock.patch.multiple(emulator.kernels, most_blocks=2048, last_blocks=last_blocks),
        mock.patch.object(emulator.arrays, "POISONED_BYTES", 0),
    ):
        getattr(backend, name)(*passed)
    for found, expected in zip(results, run(reference, name, *arguments), strict=True):
        assert_close(found, expected, name)
