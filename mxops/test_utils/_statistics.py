"""Checks on random generators. A generator is a function from a count to that many samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxops._backend.interface import Buffer
from mxops._base.errors import ArgumentError

Generator = Callable[[int], Any]


def _draw(generator: Generator, count: int) -> Buffer:
    return np.asarray(generator(count), np.float64).ravel()


def gen_buckets_probs_with_ppf(
    ppf: Callable[[float], float], nbuckets: int
) -> tuple[list[tuple[float, float]], list[float]]:
    """Cut a distribution, given by its quantile function, into equally likely intervals."""
    if nbuckets < 1:
        raise ArgumentError(f"nbuckets must be at least 1, got {nbuckets}")
    edges = [ppf(i / nbuckets) for i in range(nbuckets + 1)]
    return list(itertools.pairwise(edges)), [1 / nbuckets] * nbuckets


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Tell whether the samples' mean is within three standard errors of `mu`."""
    return bool(abs(_draw(generator, nsamples).mean() - mu) < 3 * sigma / math.sqrt(nsamples))


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Tell whether the variance of normal samples is within three standard errors of `sigma**2`."""
    error = sigma**2 * math.sqrt(2 / (nsamples - 1))
    return bool(abs(_draw(generator, nsamples).var() - sigma**2) < 3 * error)


def _chi_square_tail(statistic: float, freedom: int) -> float:
    """Give the chance of a larger statistic, which is a finite series for whole `freedom`."""
    half = statistic / 2
    if half in (0, math.inf):
        return float(not half)
    powers = (twice / 2 for twice in range(freedom % 2, freedom, 2))
    terms = (math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return sum(terms, math.erfc(math.sqrt(half)) if freedom % 2 else 0.0)


def chi_square_check(
    generator: Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, Buffer, Buffer]:
    """Give the p-value, and the counts seen and expected. A bucket is a value or `(low, high)`."""
    if len(buckets) != len(probs):
        raise ArgumentError(f"there are {len(buckets)} buckets but {len(probs)} probabilities")
    samples, edges = np.sort(_draw(generator, nsamples)), np.asarray(buckets, np.float64)
    if edges.ndim == 1:
        observed = samples.searchsorted(edges, "right") - samples.searchsorted(edges)
    else:
        observed = samples.searchsorted(edges[:, 1]) - samples.searchsorted(edges[:, 0])
    expected = nsamples * np.asarray(probs, np.float64)
    with np.errstate(all="ignore"):
        statistic = np.nansum((observed - expected) ** 2 / expected)
    return _chi_square_tail(float(statistic), len(buckets) - 1), observed, expected


def verify_generator(
    generator: Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Assert that enough chi-square checks have a p-value above `alpha`, and give the p-values."""
    checks = [chi_square_check(generator, buckets, probs, nsamples) for _ in range(nrepeat)]
    p_values = [p_value for p_value, _, _ in checks]
    if sum(p_value > alpha for p_value in p_values) < nrepeat * success_rate:
        _, observed, expected = checks[-1]
        raise AssertionError(
            f"the samples do not fit: p-values {p_values}; buckets {buckets} "
            f"last held {observed}, where {expected} was expected"
        )
    return p_values
