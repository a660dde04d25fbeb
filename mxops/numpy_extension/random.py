"""The samplers that NumPy lacks."""

from __future__ import annotations

from mxops._base.devices import Context
from mxops._ops.random import broadcasting, generators
from mxops._ops.random import categorical as _categorical
from mxops.numpy.multiarray import np_function
from mxops.numpy.random import _sampler

bernoulli = _sampler(broadcasting.bernoulli)
normal_n = np_function(broadcasting.normal_n)
uniform_n = np_function(broadcasting.uniform_n)
categorical = np_function(_categorical.categorical)
multinomial = np_function(_categorical.npx_multinomial)


def seed(seed: int, device: Context | str | None = None, *, ctx: Context | str = "all") -> None:
    """Make what is drawn from now on repeatable, on one device or on all."""
    generators.seed(seed, ctx, device=device)
