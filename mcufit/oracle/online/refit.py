"""Weighted least squares in numpy, with an estimate of its own error."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

Array = Any
LONG = np.longdouble
EPSILON, LONG_EPSILON = float(np.finfo(float).eps), float(np.finfo(LONG).eps)


@dataclass(frozen=True)
class Refit:
    """Least squares on centred columns of unit length, through their singular values."""

    means: Array
    mean: Any
    lengths: Array
    theta: Array  # of the scaled columns
    whiten: Array  # |whiten · x|² is the leverage of a scaled point x
    disturbance: float  # how far rounding may have moved the fit, for each unit of √leverage
    noise: float  # the same for the fitted values, all told
    residual: float
    weight: float
    rows: int
    origin: int
    deviation: float = 0.0  # of the signal, about its mean if there is an intercept
    aged: float = 0.0  # the rows, each weighted by its age alone

    def along(self, direction: Array) -> tuple[Any, float]:
        """The change of the fit for a change of its terms, and a bound on numpy's error in that."""
        scaled = direction / self.lengths
        error = inf if self.disturbance == inf else self.disturbance * float(np.linalg.norm(self.whiten @ scaled))
        return scaled @ self.theta, error + 8 * EPSILON * float(np.abs(scaled) @ np.abs(self.theta))

    @property
    def residual_error(self) -> float:
        return float(4 * (self.noise + self.disturbance) / self.weight**0.5)

    def leverage(self, form: Array) -> float:
        """Times the rows' weight. `form` has a weight on the intercept, and then on each other coefficient."""
        level, *others = form
        spread = np.linalg.norm(self.whiten @ ((np.array(others) - level * self.means) / self.lengths))
        return float(spread**2 * self.weight + level**2)

    def at(self, terms: Array) -> tuple[Any, float]:
        change, error = self.along(terms - self.means)
        stated = abs(self.mean) + (np.abs(terms) + np.abs(self.means)) / self.lengths @ np.abs(self.theta)
        return self.mean + change, error + 64 * LONG_EPSILON * float(stated)


def least_squares(
    x: Array, y: Array, weights: Array, intercept: bool, ridge: Any, origin: int, is_blurred: bool
) -> Refit | None:
    """None if a column is empty once centred, or there are too few rows: then no answer exists.

    If the columns are too blurred to tell, or overflow, it is a fit whose error has no bound.
    """
    total, roots = weights.sum(), np.sqrt(weights)
    x = np.asfortranarray(x)  # long floats have no BLAS, and numpy's own loops are quickest down whole columns
    # Measured from the newest row first, so that a column which never moves is exactly zero.
    means = x[-1] + np.dot(weights, x - x[-1]) / total if intercept else 0 * x[-1]
    mean = y[-1] + np.dot(weights, y - y[-1]) / total if intercept else LONG(0)
    a, b = (x - means) * roots[:, None], (y - mean) * roots
    if ridge:
        a, b = np.vstack([a, np.sqrt(LONG(ridge)) * np.eye(len(means))]), np.append(b, np.zeros(len(means)))
    lengths, short_b = np.sqrt(np.vecdot(a.T, a.T)), b.astype(float)
    if len(a) < len(means) + intercept or not (is_blurred or lengths.all()):
        return None
    if is_blurred or not (np.isfinite(lengths).all() and np.isfinite(short_b).all()):
        zeros = np.zeros(len(means), dtype=LONG)
        return Refit(
            zeros, LONG(0), zeros + 1, zeros, np.eye(len(means)), inf, inf, 0.0, float(total), len(y), origin
        )
    a = a / lengths
    u, values, vt = np.linalg.svd(a.astype(float), full_matrices=False)
    whiten = vt / np.maximum(values, 1e-100)[:, None]
    theta = (whiten.T @ (u.T @ short_b)).astype(LONG)
    misses = b - np.dot(a, theta)
    # The columns carry the rounding of their values before centring, and then that of doubles.
    stated = float((np.sqrt(np.dot(weights, x * x)) / lengths).sum())
    blur = 8 * (EPSILON * (len(means) + 1) + 4 * LONG_EPSILON * stated)
    noise = blur * float(np.linalg.norm(theta) + np.linalg.norm(b)) + 16 * LONG_EPSILON * float(
        np.sqrt(np.dot(weights, y * y))
    )
    spread = float(np.linalg.norm(whiten))
    disturbance = 2 * (noise + blur * spread * float(np.linalg.norm(misses))) if blur * spread < 0.25 else inf
    residual = float(np.sqrt(np.dot(misses[: len(y)], misses[: len(y)]) / total))
    deviation = float(np.sqrt(np.dot(b, b) / total))
    return Refit(
        means, mean, lengths, theta, whiten, disturbance, noise, residual, float(total), len(y), origin, deviation
    )
