"""Helpers for tests. MXNet's tests import them with `*`, and count on the modules that come along.

Here `np` is NumPy itself, and random values come from its global generator.
"""
# ruff: noqa: F401

import json
import logging
import numbers
import os
import struct
import sys
import time
from collections import OrderedDict
from contextlib import contextmanager

import numpy as np
import numpy.random as rnd
import numpy.testing as npt

import mxops as mx
from mxops.context import Context, current_context, current_device
from mxops.ndarray import array
from mxops.runtime import Features
from mxops.symbol import Symbol
from mxops.test_utils._bindings import check_consistency, check_speed
from mxops.test_utils._comparison import (
    almost_equal,
    assert_allclose,
    assert_almost_equal,
    assert_almost_equal_ignore_nan,
    assert_almost_equal_with_err,
    assert_exception,
    checkShapes,
    compare_ndarray_tuple,
    default_atols,
    default_numeric_eps,
    default_rtols,
    effective_dtype,
    get_atol,
    get_etol,
    get_rtol,
    get_tolerance,
    get_tols,
    locationError,
    same,
    same_array,
)
from mxops.test_utils._downloads import (
    download,
    get_bz2_data,
    get_cifar10,
    get_mnist,
    get_mnist_ubyte,
    get_zip_data,
)
from mxops.test_utils._samples import (
    assign_each,
    assign_each2,
    collapse_sum_like,
    create_2d_np_tensor,
    create_2d_tensor,
    create_vector,
    default_dtype,
    get_identity_mat,
    get_identity_mat_batch,
    new_matrix_with_real_eigvals_2d,
    new_matrix_with_real_eigvals_nd,
    new_orthonormal_matrix_2d,
    new_sym_matrix_with_real_eigvals_2d,
    new_sym_matrix_with_real_eigvals_nd,
    np_reduce,
    rand_coord_2d,
    rand_ndarray,
    rand_shape_2d,
    rand_shape_3d,
    rand_shape_nd,
    rand_sparse_ndarray,
    random_arrays,
    random_sample,
    random_uniform_arrays,
)
from mxops.test_utils._statistics import (
    chi_square_check,
    gen_buckets_probs_with_ppf,
    mean_check,
    var_check,
    verify_generator,
)
from mxops.test_utils._surroundings import (
    default_context,
    default_device,
    discard_stderr,
    environment,
    has_tvm_ops,
    is_aarch64_run,
    is_cd_run,
    is_op_runnable,
    list_gpus,
    retry,
    set_default_context,
    set_default_device,
)
from mxops.test_utils._symbolic import (
    _parse_aux_states,
    _parse_location,
    check_numeric_gradient,
    check_symbolic_backward,
    check_symbolic_forward,
    numeric_grad,
    same_symbol_structure,
    simple_forward,
)
from mxops.test_utils._training import (
    DummyIter,
    check_gluon_hybridize_consistency,
    compare_optimizer,
    compare_optimizer_noise_seeded,
    get_mnist_iterator,
)
from mxops.util import get_cuda_compute_capability, getenv, setenv, use_np, use_np_default_dtype
