"""The time value of money, computed on the host. Money paid out is negative.

A present value `pv`, `nper` payments `pmt` and a future value `fv` balance when
`pv * growth + pmt * annuity + fv` is zero.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mxops._base.attributes import parse_float, parse_int
from mxops._base.errors import ArgumentError
from mxops._ops.linalg.polynomials import on_host

_IN_ADVANCE = {"end": 0, "finish": 0, "e": 0, 0: 0, "begin": 1, "start": 1, "b": 1, 1: 1}
_IN_ADVANCE["beginning"] = 1


def _parse_when(when: Any) -> Any:
    """Give 1 for payments at the start of a period, and 0 for those at its end."""
    choices = np.asarray(when, object)
    try:
        return np.array([_IN_ADVANCE[x] for x in choices.flat], np.int8).reshape(choices.shape)
    except KeyError:
        raise ArgumentError(f"when must be 'begin', 'end', 1 or 0, got {when!r}") from None


def _numbers(*values: Any) -> list[Any]:
    """Make arrays of sequences. Python's numbers stay, so that they widen no dtype."""
    return [x if isinstance(x, (int, float)) else np.asarray(x) for x in values]


def _factors(rate: Any, nper: Any, in_advance: Any) -> tuple[Any, Any]:
    """Give what a present value of 1, and payments of 1, amount to after `nper` periods."""
    growth = np.power(1.0 + rate, nper)
    return growth, np.where(rate == 0, nper, (1 + rate * in_advance) * (growth - 1) / rate)


def _payment(rate: Any, nper: Any, pv: Any, fv: Any, in_advance: Any) -> Any:
    growth, annuity = _factors(rate, nper, in_advance)
    return -(fv + pv * growth) / annuity


def _discounted(rate: Any, values: Any) -> Any:
    return (values / (1.0 + rate) ** np.arange(len(values))).sum(0)


@on_host
def pmt(rate: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> Any:
    """Give the regular payment on a loan."""
    rate, nper, pv, fv = _numbers(rate, nper, pv, fv)
    return _payment(rate, nper, pv, fv, _parse_when(when))


@on_host
def ppmt(rate: Any, per: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> Any:
    """Give the part of payment number `per` that repays the principal."""
    rate, per, nper, pv, fv = _numbers(rate, per, nper, pv, fv)
    in_advance = _parse_when(when)
    payment = _payment(rate, nper, pv, fv, in_advance)
    growth, annuity = _factors(rate, per - 1, in_advance)
    interest = -(pv * growth + payment * annuity) * rate / (1 + rate * in_advance)
    return payment - np.where((per == 1) & (in_advance == 1), 0, interest)


@on_host
def pv(rate: Any, nper: Any, pmt: Any, fv: Any = 0, when: Any = "end") -> Any:
    """Give the present value of regular payments and a future value."""
    rate, nper, pmt, fv = _numbers(rate, nper, pmt, fv)
    growth, annuity = _factors(rate, nper, _parse_when(when))
    return -(fv + pmt * annuity) / growth


@on_host
def npv(rate: Any, values: Any) -> Any:
    """Give the net present value of cash flows, the first of which is now."""
    return _discounted(*_numbers(rate, values))


@on_host
def mirr(values: Any, finance_rate: Any, reinvest_rate: Any) -> Any:
    """Give the modified internal rate of return, which is NaN unless flows go both ways."""
    flows = np.asarray(values)
    if not ((flows > 0).any() and (flows < 0).any()):
        return np.nan
    gains = _discounted(reinvest_rate, np.maximum(flows, 0))
    costs = _discounted(finance_rate, np.maximum(-flows, 0))
    return (gains / costs) ** (1 / (len(flows) - 1)) * (1 + reinvest_rate) - 1


@on_host
def rate(
    nper: Any,
    pmt: Any,
    pv: Any,
    fv: Any,
    when: Any = "end",
    guess: float | None = None,
    tol: float | None = None,
    maxiter: int = 100,
) -> Any:
    """Find the interest per period by Newton's method. It is NaN where that does not converge."""
    nper, pmt, pv, fv = _numbers(nper, pmt, pv, fv)
    in_advance, tolerance = _parse_when(when), 1e-6 if tol is None else parse_float("tol", tol)
    estimate, step = np.asarray(0.1 if guess is None else guess, float), np.array(np.inf)
    for _ in range(parse_int("maxiter", maxiter, minimum=0)):
        growth, annuity = _factors(estimate, nper, in_advance)
        growth_slope, timing = nper * growth / (1 + estimate), 1 + estimate * in_advance
        annuity_slope = (timing * growth_slope - annuity / timing) / estimate
        step = (pv * growth + pmt * annuity + fv) / (pv * growth_slope + pmt * annuity_slope)
        estimate = estimate - step
        if (np.abs(step) < tolerance).all():
            break
    return np.where(np.abs(step) < tolerance, estimate, np.nan)
