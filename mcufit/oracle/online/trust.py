"""Which of OK and UNCERTAIN a solve may answer, given numpy's spreads and standard errors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mcufit.fits.online.precision import LEAST_FREEDOM
from mcufit.fits.online.requests import RESIDUAL_SHARE, half_count
from mcufit.fits.online.trust import Limit, StderrLimit
from mcufit.oracle.online.refit import Array

_LEEWAY = 0.1
_ROUNDING = 1e-9


class Measure(NamedTuple):
    """What a limit is on, for one fit or for many. The chip may take it for anything from `low` to `high`."""

    limit: Limit
    value: Array
    low: Array
    high: Array


def standard_error(limit: StderrLimit, residual: Array, doubt: Array, leverage: Array, freedom: Array) -> Measure:
    """`residual` is an RMS to within `doubt`, and `leverage` is times the rows' weight. NONE is infinite."""
    finest = float(half_count(limit.target) * RESIDUAL_SHARE)

    def found(rms: Array, least: float) -> Array:
        return np.where(freedom > least, rms * np.sqrt(leverage / np.maximum(freedom, _ROUNDING)), np.inf)

    low = found(np.maximum(residual - doubt, 0), 0)
    return Measure(
        limit, found(residual, 0), low, found(np.hypot(residual + doubt, finest), 2 * float(LEAST_FREEDOM))
    )


def allowed(measures: Iterable[Measure]) -> tuple[Array, Array]:
    """Where OK is allowed, and where UNCERTAIN is. A NaN allows both."""
    may_pass, may_fail = np.True_, np.False_
    for limit, _, low, high in measures:
        is_under, is_over = high < float(limit.bound) * (1 - _LEEWAY), low > float(limit.bound) * (1 + _LEEWAY)
        fails, passes = (is_over, is_under) if isinstance(limit, StderrLimit) else (is_under, is_over)
        may_pass, may_fail = may_pass & np.logical_not(fails), may_fail | np.logical_not(passes)
    return may_pass, may_fail
