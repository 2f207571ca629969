"""numpy's fit at every row of a recording at once, from the normal equations in floats.

This is quick, and less accurate than a refit from the rows. So each fit comes with a bound on its error.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq_mat

from mcufit.batch import Flags, Floats, Integers
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.trust import Limit, StderrLimit
from mcufit.kernel import Status
from mcufit.oracle.online.columns import long_of
from mcufit.oracle.online.pushed import PushedRows
from mcufit.oracle.online.reference import OnlineReference
from mcufit.oracle.online.refit import LONG, LONG_EPSILON, Array
from mcufit.oracle.online.trust import Measure, standard_error

_BLOCK_PRODUCTS = 1 << 17  # in the sums that are held at once, which then stay in the cache
_WELL_POSED = 1e-3  # the most that rounding may change the inverse by, for the first-order bound to hold
_SMALLEST = 1e-100  # of a column whose products cannot have underflowed

Estimate = tuple[Array, Array]
"""Values, and a bound on the error of each."""


class RollingFits(NamedTuple):
    """Many fits, along the last axis. The columns are measured from `origin`, and divided by `lengths`."""

    statuses: Integers
    is_settled: Flags  # whether that status is surely allowed
    origin: Array  # of each column, and then of the signal
    lengths: Floats
    theta: Floats
    doubt: Floats  # how far `theta` may be out, in 2-norm
    residual: Estimate
    rows: Integers
    inverse: Floats  # of the scaled XᵀX
    weight: Floats  # of all the rows
    aged: Floats  # the rows, each weighted by its age alone

    def taken(self, which: Integers) -> "RollingFits":
        """Without the inverse, which only a solve needs."""
        scalars = "statuses", "is_settled", "lengths", "theta", "doubt", "rows", "weight", "aged"
        residual = self.residual[0][which], self.residual[1][which]
        return self._replace(residual=residual, **{name: getattr(self, name)[..., which] for name in scalars})

    def along(self, direction: Array) -> Estimate:
        """The change of each fit for a change of its columns."""
        scaled = direction.astype(self.theta.dtype) / self.lengths[:-1] * self.lengths[-1]
        return (scaled * self.theta).sum(axis=0), np.sqrt((scaled * scaled).sum(axis=0)) * self.doubt

    def leverage(self, form: Array) -> Floats:
        """Times the rows' weight. `form` has a weight on each column's coefficient, about the origin."""
        scaled = form.astype(float) / self.lengths[:-1]
        return np.asarray(np.einsum("ik,ijk,jk->k", scaled, self.inverse, scaled) * self.weight, float)

    def at(self, columns: Array) -> Estimate:
        change, error = self.along(columns - self.origin[:-1])
        return self.origin[-1] + change, error


class RollingReference:
    """With a clock, a row's terms change as it ages. So each column, and each sum, is a polynomial in that age."""

    def __init__(self, plan: OnlinePlan, pushed: PushedRows) -> None:
        self._plan, self._pushed, self.single = plan, pushed, OnlineReference(plan)
        self._first_slope, self._size = int(plan.spec.model.intercept), len(plan.basis.terms)
        self._degree = 0 if pushed.clock is None else plan.basis.degree
        self.precision: Any = np.float64
        """The type that sums are made and solved in."""

    def blocks(self) -> Iterator[slice]:
        rows, products = len(self._pushed.counts), (self._size + 1) ** 2 * (self._degree + 1)
        size = max(_BLOCK_PRODUCTS // products, min(self.single.memory, rows))
        return (slice(start, min(start + size, rows)) for start in range(0, rows, size))

    def columns(self, counts: Integers) -> Array:
        """A row for each term, at these points."""
        return np.vstack([np.ones((self._first_slope, len(counts)), LONG), self.single.columns.terms(counts).T])

    def fits(self, ends: Integers) -> dict[str, RollingFits]:
        """Each signal's fit after each of these pushes."""
        ridge = self._plan.spec.model.ridge
        return {name: self._fits(ends, self.columns, name, ridge) for name in self._plan.spec.all_signals}

    @np.errstate(all="ignore")
    def measures(self, limits: Sequence[Limit], ends: Integers, fits: Mapping[str, RollingFits]) -> list[Measure]:
        """Of these fits. They are NaN where a fit is not known well enough."""
        basis, found = self._plan.basis, []
        of_inputs = cache(partial(self._input_fits, ends))
        for limit in limits:
            if isinstance(limit, StderrLimit):
                fit, (level, *others) = fits[limit.target.name], self.single.outputs.limit_form(limit)
                form = np.array([level] * basis.intercept + others)[:, None] - level * fit.origin[:-1]
                leverage = np.where(np.isfinite(fit.doubt), fit.leverage(form), np.nan)
                _, value, low, high = standard_error(limit, *fit.residual, leverage, fit.aged - len(basis.terms))
            else:
                form = np.array([[0], *([each.field == limit.name] for each in basis.regressors)])
                value = low = high = (
                    np.where(np.isfinite(of_inputs().doubt), of_inputs().leverage(form), np.nan) ** -0.5
                )
            found.append(Measure(limit, value, low * (1 - _WELL_POSED), high * (1 + _WELL_POSED)))
        return found

    def _input_fits(self, ends: Integers) -> RollingFits:
        """Of a signal to a constant and the inputs alone."""

        def columns(counts: Integers) -> Array:
            return np.vstack([np.ones(len(counts), LONG), self.single.columns.regressors(counts).T])

        return self._fits(ends, columns, self._plan.basis.targets[0].name, Fraction(0))

    @np.errstate(all="ignore")
    def _fits(
        self, ends: Integers, columns_at: Callable[[Integers], Array], signal: str, penalty: Fraction
    ) -> RollingFits:
        plan, pushed, real = self._plan, self._pushed, self.precision
        sizes = np.minimum(pushed.sizes[ends], self.single.memory)
        rows = np.arange((ends - sizes).min() + 1, ends[-1] + 1)
        good, times, ends_here = pushed.is_good[rows], pushed.times[rows], ends - rows[0]
        tick = int((times[ends_here] - times[ends_here - sizes + 1]).max()) // max(self._degree, 1) + 1
        points = pushed.inputs[np.maximum(rows - plan.window.lead, 0)]
        stated, largest = self._polynomials(rows, points, tick, columns_at, signal)
        size, row_weights = stated.shape[1] - 1, (self.single.columns.weights(points) * good).astype(real)
        origin = stated[0].sum(axis=1, keepdims=True) / max(good.sum(), 1) * self._first_slope
        origin[: self._first_slope] = 0
        columns = stated.astype(real)
        columns[0] = np.where(good, (stated[0] - origin).astype(real), 0)

        # The squares of the coefficients' sizes show how much a polynomial's parts may have cancelled.
        upper, ages = np.triu_indices(size + 1), (times, real(tick))
        factor = real(long_of(plan.window.forgetting or Fraction(1)))
        left = np.concatenate([columns[:, upper[0]], np.abs(columns)][: 1 + bool(self._degree)], axis=1)
        right = np.concatenate([columns[:, upper[1]], np.abs(columns)][: 1 + bool(self._degree)], axis=1)
        sums = _trailing(_products(left, right) * row_weights, ends_here, sizes, factor, *ages)
        weight, aged = _trailing(np.array([[row_weights, good]], real), ends_here, sizes, factor, *ages)
        gram = np.zeros((size + 1, size + 1, len(ends)), real)
        gram[upper] = gram[upper[::-1]] = sums[: len(upper[0])]
        ridge, slopes = real(long_of(penalty)), np.arange(self._first_slope, size)
        gram[slopes, slopes] += ridge
        lengths = np.sqrt(np.einsum("iik->ik", gram))
        lengths[-1] = np.where(lengths[-1] > 0, lengths[-1], 1)
        gram /= lengths * lengths[:, None]
        is_definite = _sweep(gram)
        theta, spread = gram[:size, size], np.einsum("iik->k", gram[:size, :size])

        # Each entry carries the rounding of its sum, its weights, the sweep, and its values before centring.
        steps = (2 + 6 * self._degree) * int(sizes.max()).bit_length() + 4 * size + 8
        steps += round(8 / (1 - plan.window.forgetting)) if plan.window.forgetting else 0
        growth = np.maximum((sums[len(upper[0]) :] / lengths**2).max(axis=0), 1) if self._degree else 1
        stated_size = np.sqrt(weight) * (largest / lengths).max(axis=0)
        blur = (size + 1) * (steps * np.finfo(real).eps * growth + 32 * LONG_EPSILON * stated_size)
        reach = 1 + np.abs(theta).sum(axis=0)
        is_known = is_definite & (blur * spread < _WELL_POSED) & (lengths > _SMALLEST).all(axis=0)

        shrinkage = ridge * ((theta[slopes] / lengths[slopes]) ** 2).sum(axis=0)
        squares, unit = np.maximum(gram[size, size] - shrinkage, 0), lengths[-1] / np.sqrt(weight)
        squares_error = 4 * blur * reach**2 * (1 + spread * bool(ridge))
        residual = unit * np.sqrt(squares), unit * squares_error / np.sqrt(np.maximum(squares, squares_error))
        counts = pushed.good_rows(ends)
        statuses = np.where(counts < plan.min_rows, Status.NOT_READY, Status.OK)
        doubt = np.where(is_known & (statuses == Status.OK), 4 * blur * spread * reach, np.inf)
        is_settled = is_known | (statuses == Status.NOT_READY)
        if self._first_slope and not (ridge or self._degree or plan.window.forgetting):
            still = _stands_still(stated[0, slopes], good, ends_here, sizes)
            statuses[still & (statuses == Status.OK)] = Status.SINGULAR
            is_settled |= still
        return RollingFits(
            statuses,
            is_settled,
            origin,
            lengths,
            theta,
            doubt,
            residual,
            counts,
            gram[:size, :size],
            weight,
            aged,
        )

    def _polynomials(
        self, rows: Integers, points: Integers, tick: int, columns_at: Callable[[Integers], Array], name: str
    ) -> tuple[Array, Floats]:
        """For each power of the age in `tick`s, each column's and the signal's coefficient in each row.

        With them comes, for each column, the size that their rounding is relative to.
        """
        pushed, nodes = self._pushed, range(self._degree + 1)
        signal, values = self.single.columns.signals(points, pushed.samples[rows])[name], []
        for age in nodes:
            if pushed.clock is not None:
                points[:, pushed.clock] = -age * tick
            values.append(np.where(pushed.is_good[rows], np.vstack([columns_at(points), signal]), 0))
        largest = np.abs(np.array(values, float)).max(axis=(0, 2))[:, None]
        if not self._degree:
            return values[0][None], largest
        inverse = fmpq_mat([[age**power for power in nodes] for age in nodes]).inv().tolist()
        weights = [[long_of(Fraction(int(each.p), int(each.q))) for each in row] for row in inverse]
        changes = [value - values[0] for value in values]  # so that a column with no clock in it has none
        higher = [sum(w * change for w, change in zip(row[1:], changes[1:], strict=True)) for row in weights[1:]]
        gain = sum(float(abs(w)) * self._degree**power for power, row in enumerate(weights) for w in row)
        return np.array([values[0], *higher]), largest * gain


def _products(left: Floats, right: Floats) -> Floats:
    """Of polynomials whose coefficients lie along the first axis."""
    products = np.zeros((2 * len(left) - 1, *left.shape[1:]), left.dtype)
    for power, coefficient in enumerate(left):
        products[power : power + len(right)] += coefficient * right
    return products


def _trailing(values: Floats, ends: Integers, sizes: Integers, factor: Any, times: Integers, tick: Any) -> Floats:
    """Σ factor^(rows since) · polynomial(ticks since), over the last `sizes` rows at each of `ends`.

    `values` becomes the sums over 1, 2, 4 ... rows in turn. No sum is the difference of two larger ones.
    """
    total, done = np.zeros((values.shape[1], len(ends)), values.dtype), np.zeros_like(ends)
    weights = factor ** np.arange(sizes.max() + 1) if factor < 1 else None
    for bit in range(int(sizes.max()).bit_length()):
        if half := (1 << bit) // 2:
            older = values[..., :-half] * factor**half
            gap = (times[half:] - times[:-half]) / tick if len(values) > 1 else 0
            for lowest in range(len(older) - 1):  # Taylor's shift, to the age of the newer half
                for power in range(len(older) - 2, lowest - 1, -1):
                    older[power] += gap * older[power + 1]
            values[..., half:] += older
        if (is_used := (sizes >> bit & 1) > 0).any():
            places = np.maximum(ends - done, 0)
            *lower, part = values.take(places, axis=-1)
            for coefficient in reversed(lower):
                part = part * ((times[ends] - times[places]) / tick) + coefficient
            total += np.where(is_used, part if weights is None else part * weights[done], 0)
            done += is_used * (1 << bit)
    return total


def _stands_still(columns: Array, good: Flags, ends: Integers, sizes: Integers) -> Flags:
    """Whether a column has one value in all the good rows among the last `sizes` at each of `ends`."""
    previous = np.concatenate([[-1], np.maximum.accumulate(np.where(good, np.arange(len(good)), -1))[:-1]])
    moves = good & (columns != columns[:, previous])
    last_other = np.maximum.accumulate(np.where(moves, previous, -1), axis=1)
    return np.asarray((last_other[:, ends] <= ends - sizes).any(axis=0))


def _sweep(gram: Floats) -> Flags:
    """Gauss-Jordan in place, on [X y]ᵀ[X y]. It leaves (XᵀX)⁻¹, the coefficients beside it, and Σr² in the corner.

    Returns where every pivot was positive.
    """
    is_definite = np.ones(gram.shape[-1], bool)
    for k in range(len(gram) - 1):
        column = gram[:, k].copy()
        is_definite &= column[k] > 0
        gram[:, k], gram[k, k] = 0, 1
        row = gram[k] / column[k]
        gram -= column[:, None] * row
        gram[k] = row
    return is_definite
