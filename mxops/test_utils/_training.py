"""Helpers for testing optimizers, blocks and training loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops import autograd, io, random
from mxops._base.geometry import Shape
from mxops.test_utils._comparison import assert_almost_equal, compare_ndarray_tuple
from mxops.test_utils._downloads import get_mnist_ubyte
from mxops.test_utils._samples import rand_ndarray


def compare_optimizer_noise_seeded(
    opt1: Any,
    opt2: Any,
    shapes: Any,
    dtype: Any,
    noise_seed: int | None,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
) -> None:
    """Do what `compare_optimizer` does, seeding the generator before each optimizer's step."""
    listed = shapes if isinstance(shapes, list) else [shapes]
    weights, gradients = (
        [rand_ndarray(shape, stype, dtype=dtype) for shape in listed]
        for stype in (w_stype, g_stype)
    )

    def stepped(optimizer: Any, together: bool) -> tuple[Any, Any]:
        indices, own = list(range(len(listed))), [x.copy() for x in weights]
        states = list(map(optimizer.create_state_multi_precision, indices, own))
        if noise_seed is not None:
            random.seed(noise_seed)
        columns = indices, own, [x.copy() for x in gradients], states
        for arguments in [columns] if together else zip(*columns, strict=True):
            optimizer.update_multi_precision(*arguments)
        return tuple(own), tuple(states)

    first, second = stepped(opt1, False), stepped(opt2, listed is shapes)
    compare_ndarray_tuple(first[: 1 + compare_states], second[: 1 + compare_states], rtol, atol)


def compare_optimizer(
    opt1: Any,
    opt2: Any,
    shape: Any,
    dtype: Any,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int = 1,
) -> None:
    """Assert that two optimizers take the same step from random weights and gradients.

    For a list of shapes, or several tensors of one shape, `opt2` updates them all in one call.
    """
    shapes = shape if isinstance(shape, list) or ntensors == 1 else [shape] * ntensors
    compare_optimizer_noise_seeded(
        opt1, opt2, shapes, dtype, None, w_stype, g_stype, rtol, atol, compare_states
    )


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[Any],
    numpy_func: Callable[..., Any] | None = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Assert that a block's output and input gradients do not change when it is hybridized."""
    net, results = net_builder(), []
    net.initialize()
    for hybridized in (False, True):
        net.hybridize(hybridized)
        inputs = [x.copy() for x in data_l]
        for x in inputs if test_grad else ():
            x.attach_grad()
        with autograd.record() if test_grad else autograd.pause():
            output = net(*inputs)
        if test_grad:
            output.backward()
        results.append((output, *(x.grad for x in inputs if test_grad)))
    compare_ndarray_tuple(results[0], results[1], rtol, atol)
    if numpy_func is not None:
        assert_almost_equal(results[0][0], numpy_func(*map(np.asarray, data_l)), rtol, atol)


class DummyIter(io.DataIter):
    """Gives the first batch of another iterator for ever, to time what consumes it."""

    def __init__(self, real_iter: Any) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(iter(real_iter))
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> Any:
        return self.the_batch


def get_mnist_iterator(
    batch_size: int, input_shape: Shape, num_parts: int = 1, part_index: int = 0
) -> tuple[Any, Any]:
    """Give iterators over MNIST's training and test images, flat unless the shape has 3 axes."""
    get_mnist_ubyte()
    train, test = (
        io.MNISTIter(
            image=f"data/{part}-images-idx3-ubyte",
            label=f"data/{part}-labels-idx1-ubyte",
            batch_size=batch_size,
            flat=len(input_shape) != 3,
            num_parts=num_parts,
            part_index=part_index,
        )
        for part in ("train", "t10k")
    )
    return train, test
