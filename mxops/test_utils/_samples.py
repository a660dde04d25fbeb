"""Inputs for tests, and NumPy references for what NumPy lacks."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import mxops as mx
from mxops._backend.interface import Buffer
from mxops._base.attributes import ShapeLike, parse_ints, parse_shape
from mxops._base.devices import Context
from mxops._base.dtypes import DTypeLike
from mxops._base.errors import ArgumentError, UnsupportedError
from mxops._base.geometry import Shape


def default_dtype() -> DTypeLike:
    return np.float32


def random_arrays(*shapes: Shape) -> Any:
    """Draw a normal NumPy array of each shape. A single one is not put in a list."""
    arrays = [np.asarray(np.random.standard_normal(shape), default_dtype()) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_uniform_arrays(
    *shapes: Shape, low: float = 0.0, high: float = 1.0, dtype: DTypeLike = np.float32
) -> list[Buffer]:
    return [np.asarray(np.random.uniform(low, high, shape)).astype(dtype) for shape in shapes]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """Choose `k` items without replacement."""
    return random.sample(list(population), k)


def rand_ndarray(
    shape: ShapeLike,
    stype: str = "default",
    density: float | None = None,
    dtype: DTypeLike = None,
    modifier_func: Any = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Context | None = None,
) -> Any:
    """Draw a normal NDArray. As in MXNet, the sparse options do not affect a dense array."""
    if stype != "default":
        rand_sparse_ndarray()
    with mx.np_shape():
        return mx.nd.array(random_arrays(parse_shape("shape", shape)), ctx, dtype)


def rand_sparse_ndarray(*args: Any, **kwargs: Any) -> Any:
    raise UnsupportedError("sparse storage is not supported")


def _random_sizes(limits: Sequence[int], allow_zero_size: bool) -> Shape:
    return tuple(int(np.random.randint(0 if allow_zero_size else 1, most + 1)) for most in limits)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> Shape:
    return _random_sizes((dim0, dim1), allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> Shape:
    return _random_sizes((dim0, dim1, dim2), allow_zero_size)


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> Shape:
    return _random_sizes((dim,) * num_dim, allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    return int(np.random.randint(x_low, x_high)), int(np.random.randint(y_low, y_high))


def create_vector(size: int, dtype: DTypeLike = np.int64) -> Any:
    return mx.nd.arange(size, dtype=dtype)


def create_2d_tensor(rows: int, columns: int, dtype: DTypeLike = np.int64) -> Any:
    """Make a matrix whose elements are the numbers of their rows."""
    return create_vector(rows, dtype).reshape(rows, 1).broadcast_to((rows, columns))


def create_2d_np_tensor(rows: int, columns: int, dtype: DTypeLike = np.int64) -> Any:
    return create_2d_tensor(rows, columns, dtype).as_np_ndarray()


def get_identity_mat(size: int) -> Any:
    return mx.np.eye(size, dtype=np.float32).as_nd_ndarray()


def get_identity_mat_batch(size: int) -> Any:
    """Make a batch of two identity matrices."""
    return get_identity_mat(size).tile((2, 1, 1))


def new_orthonormal_matrix_2d(n: int) -> Buffer:
    return np.linalg.qr(np.random.standard_normal((n, n)))[0]


def _separated_eigenvalues(n: int) -> Buffer:
    """Draw values that are well away from zero and from each other, so gradients are stable."""
    magnitudes = 1 + 9 * (np.arange(n) + np.random.uniform(0.25, 0.75, n)) / n
    return np.asarray(np.random.permutation(magnitudes) * np.random.choice((-1, 1), n))


def new_sym_matrix_with_real_eigvals_2d(n: int) -> Buffer:
    basis = new_orthonormal_matrix_2d(n)
    matrix = basis * _separated_eigenvalues(n) @ basis.T
    return np.asarray((matrix + matrix.T) / 2)


def new_matrix_with_real_eigvals_2d(n: int) -> Buffer:
    basis = new_orthonormal_matrix_2d(n) * np.random.uniform(1, 2, n) @ new_orthonormal_matrix_2d(n)
    matrix: Buffer = basis * _separated_eigenvalues(n) @ np.linalg.inv(basis)
    return matrix


def _batch_of(make: Callable[[int], Buffer], shape: Shape) -> Buffer:
    return np.array([make(shape[-1]) for _ in range(math.prod(shape[:-2]))]).reshape(shape)


def new_matrix_with_real_eigvals_nd(shape: Shape) -> Buffer:
    return _batch_of(new_matrix_with_real_eigvals_2d, shape)


def new_sym_matrix_with_real_eigvals_nd(shape: Shape) -> Buffer:
    return _batch_of(new_sym_matrix_with_real_eigvals_2d, shape)


def _mapped(function: Callable[..., Any] | None, *inputs: Buffer) -> Buffer:
    if function is None:
        return np.array(inputs[0])
    checked = [np.asarray(values) for values in inputs]
    if len({values.shape for values in checked}) > 1:
        raise ArgumentError(f"the shapes differ: {[values.shape for values in checked]}")
    results = map(function, *(values.flat for values in checked))
    return np.fromiter(results, np.float64).reshape(checked[0].shape)


def assign_each(the_input: Buffer, function: Callable[..., Any] | None) -> Buffer:
    """Apply a function of one number to each element, giving float64."""
    return _mapped(function, the_input)


def assign_each2(input1: Buffer, input2: Buffer, function: Callable[..., Any] | None) -> Buffer:
    """Apply a function of two numbers to each pair of elements, giving float64."""
    return _mapped(function, input1, input2)


def np_reduce(
    dat: Buffer, axis: ShapeLike, keepdims: bool, numpy_reduce_func: Callable[..., Any]
) -> Any:
    """Reduce over several axes with a function that takes only one."""
    axes = range(dat.ndim) if axis is None else [i % dat.ndim for i in parse_ints("axis", axis)]
    result = dat
    for position in sorted(axes, reverse=True):
        result = numpy_reduce_func(result, axis=position)
    kept = [1 if position in axes else size for position, size in enumerate(dat.shape)]
    return result.reshape(kept) if keepdims else result


def collapse_sum_like(a: Any, shape: Shape) -> Any:
    """Sum over the axes along which `shape` broadcasts to `a`'s, as a gradient must."""
    if not a.size or 0 in shape:
        return np.zeros(shape, a.dtype)
    aligned = (1,) * (a.ndim - len(shape)) + tuple(shape)
    axes = tuple(i for i, size in enumerate(a.shape) if size != aligned[i])
    return (a.sum(axis=axes) if axes else a).reshape(shape)
