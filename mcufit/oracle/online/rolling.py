"""numpy's fit at every row of a recording at once, from the normal equations in floats.

It is quick, and less accurate than a refit from the rows. So it answers only where its own error is far inside
the bound, and only for outputs that it knows. All else is left to `OnlineReference`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mcufit.batch import Flags, Floats, Integers
from mcufit.exact.expression import Apply, Node, evaluate, walk
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.requests import asked
from mcufit.kernel import Status
from mcufit.oracle.online.reference import LONGS, OnlineReference, long_of, physical
from mcufit.oracle.online.refit import EPSILON, LONG, LONG_EPSILON, Array

_BLOCK_PRODUCTS = 1 << 18  # in the sums that are held at once, which then stay in the cache
_WELL_POSED = 1e-3  # the most that rounding may change the inverse by, for the first-order bound to hold
_SHARE = 1 / 256  # of an output's bound, that the error here may be

Estimate = tuple[Array, Array]
"""Values, and a bound on the error of each."""


class PushedRows(NamedTuple):
    """What each push was given: the inputs' counts, and then the sample."""

    counts: Integers
    good_inputs: Flags
    good_samples: Flags
    depths: Integers  # how many pushes came before it since `init`


class RollingFits(NamedTuple):
    """Many fits, along the last axis. The columns are measured from `origin`, and divided by `lengths`."""

    statuses: Integers
    is_settled: Flags  # whether the status is certain
    origin: Array  # of each column, and then of the signal
    lengths: Floats
    theta: Floats
    doubt: Floats  # how far `theta` may be out, in 2-norm
    residual: Estimate
    rows: Integers

    def along(self, direction: Array) -> Estimate:
        """The change of each fit for a change of its columns."""
        scaled = direction.astype(float) / self.lengths[:-1] * self.lengths[-1]
        return (scaled * self.theta).sum(axis=0), np.sqrt((scaled * scaled).sum(axis=0)) * self.doubt

    def at(self, columns: Array) -> Estimate:
        change, error = self.along(columns - self.origin[:-1])
        return self.origin[-1] + change, error


class RollingReference:
    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._spec, self._single = plan, plan.spec, OnlineReference(plan)
        self._first_slope = int(plan.spec.model.intercept)
        self._size = len(plan.basis.terms)

    @property
    def is_possible(self) -> bool:
        """A clock's terms change with each row that comes, so their sums cannot be shared from fit to fit."""
        return not (self._plan.basis.clock or self._single.is_swamped)

    def blocks(self, rows: int) -> Iterator[slice]:
        size = max(_BLOCK_PRODUCTS // (self._size + 1) ** 2, min(self._single.memory, rows))
        return (slice(start, min(start + size, rows)) for start in range(0, rows, size))

    def _columns(self, counts: Integers) -> Array:
        """A row for each term."""
        return np.vstack([np.ones((self._first_slope, len(counts)), LONG), self._single.columns(counts).T])

    @np.errstate(all="ignore")
    def fits(self, pushed: PushedRows, ends: Integers) -> RollingFits:
        """The fit after each of these pushes."""
        window, size, memory = self._plan.window, self._size, self._single.memory
        rows = np.arange(max(ends[0] - memory + 1, 0), ends[-1] + 1)
        earlier, depths, chosen = np.maximum(rows - window.lead, 0), pushed.depths[rows], ends - rows[0]
        good = (depths >= window.lead) & pushed.good_inputs[earlier] & pushed.good_samples[rows]
        signal = physical(self._plan.basis.signal.channel, pushed.counts[rows, -1])
        stated = np.where(good, np.vstack([self._columns(pushed.counts[earlier, :-1]), signal]), 0)
        origin = stated.sum(axis=1, keepdims=True) / max(good.sum(), 1) * self._first_slope
        origin[: self._first_slope] = 0
        columns = np.where(good, (stated - origin).astype(float), 0)

        upper, factor = np.triu_indices(size + 1), float(window.forgetting or 1)
        products = np.vstack([columns[upper[0]] * columns[upper[1]], good])
        *sums, weight = _trailing(products, min(memory, len(rows)), factor, depths)[:, chosen]
        gram = np.zeros((size + 1, size + 1, len(ends)))
        gram[upper] = gram[upper[::-1]] = sums
        ridge, slopes = float(long_of(self._spec.model.ridge)), np.arange(self._first_slope, size)
        gram[slopes, slopes] += ridge
        lengths = np.sqrt(np.einsum("iik->ik", gram))
        lengths[-1] = np.where(lengths[-1] > 0, lengths[-1], 1)
        gram /= lengths * lengths[:, None]
        is_definite = _sweep(gram)
        theta, spread = gram[:size, size], np.einsum("iik->k", gram[:size, :size])

        # Each entry carries the rounding of its sum, its weights, the sweep, and its values before centring.
        steps = 2 * memory.bit_length() + 4 * size + (8 / (1 - factor) if window.forgetting else 8)
        largest = np.abs(stated).max(axis=1, keepdims=True).astype(float)
        blur = (size + 1) * (
            steps * EPSILON + 32 * LONG_EPSILON * np.sqrt(weight) * (largest / lengths).max(axis=0)
        )
        reach = 1 + np.abs(theta).sum(axis=0)
        is_known = is_definite & (blur * spread < _WELL_POSED) & (lengths > 1e-100).all(axis=0)

        penalty = ridge * ((theta[slopes] / lengths[slopes]) ** 2).sum(axis=0)
        squares, unit = np.maximum(gram[size, size] - penalty, 0), lengths[-1] / np.sqrt(weight)
        squares_error = 4 * blur * reach**2 * (1 + spread * bool(ridge))
        residual = unit * np.sqrt(squares), unit * squares_error / np.sqrt(np.maximum(squares, squares_error))
        counts = self._good_rows(pushed, ends, good, rows[0])
        statuses = np.where(counts < self._plan.min_rows, Status.NOT_READY, Status.OK)
        doubt = np.where(is_known & (statuses == Status.OK), 4 * blur * spread * reach, np.inf)
        is_settled = is_known | (statuses == Status.NOT_READY)
        if window.samples and not ridge and self._first_slope:
            still = self._stands_still(stated[slopes], good, np.minimum(depths + 1, memory))[chosen]
            statuses[still & (statuses == Status.OK)] = Status.SINGULAR
            is_settled |= still
        return RollingFits(statuses, is_settled, origin, lengths, theta, doubt, residual, counts)

    def _good_rows(self, pushed: PushedRows, ends: Integers, good: Flags, first: int) -> Integers:
        """How many rows each fit has. `good` starts at the row `first`. With forgetting, no row ever leaves."""
        window, depths = self._plan.window, pushed.depths[ends]
        if window.forgetting is None:
            depths = np.minimum(depths, self._single.memory - 1)
        totals = np.concatenate([[0], np.cumsum(good)])
        counts = totals[ends + 1 - first] - totals[np.maximum(ends - depths - first, 0)]
        if (start := ends[0] - depths[0] + window.lead) < first:
            paired = (
                pushed.good_inputs[start - window.lead : first - window.lead] & pushed.good_samples[start:first]
            )
            counts += np.count_nonzero(paired) * (ends - depths < first)
        return np.asarray(counts)

    @staticmethod
    def _stands_still(columns: Array, good: Flags, sizes: Integers) -> Flags:
        """At each row, whether a column has one value in all the good rows among the last `sizes`."""
        rows = np.arange(len(good))
        previous = np.concatenate([[-1], np.maximum.accumulate(np.where(good, rows, -1))[:-1]])
        moves = good & (columns != columns[:, previous])
        last_other = np.maximum.accumulate(np.where(moves, previous, -1), axis=1)
        return np.asarray((last_other <= np.maximum(rows - sizes, -1)).any(axis=0))

    @np.errstate(all="ignore")
    def outputs(
        self, fits: RollingFits, points: Integers, parameters: Integers
    ) -> tuple[Floats, Floats, Flags] | None:
        """Each fit's outputs at its point, their errors, and where all of them are known well enough."""
        known, values, errors = self._quantities(fits, points), [], []
        for (name, channel), counts in zip(self._spec.parameters.items(), parameters.T, strict=True):
            known[name] = physical(channel, counts), 0.0
        is_known = np.isfinite(fits.doubt)
        for (name, request), field in zip(asked(self._spec).items(), self._plan.fields, strict=True):
            if (estimate := _estimated(request.value.root, known)) is None:
                return None
            known.setdefault(name, estimate)
            value, error, output = estimate[0].astype(float), estimate[1], field.output
            is_known &= error <= float(output.max_error) * _SHARE
            is_known &= (float(output.low) <= value) & (value <= float(output.high))
            values.append(value)
            errors.append(error)
        return np.column_stack(values), np.column_stack(errors), is_known

    def _quantities(self, fits: RollingFits, points: Integers) -> dict[str, Estimate]:
        known = {
            "prediction": fits.at(self._columns(points)),
            "rows()": (fits.rows, None),
            "residual_rms()": fits.residual,
        }
        if not self._spec.outputs:
            return known
        for term, unit in zip(self._plan.basis.terms, np.eye(self._size)[:, :, None], strict=True):
            known[term.name] = fits.at(unit) if self._first_slope and unit[0] else fits.along(unit)
        if points.shape[1] == 1:
            known["slope()"] = fits.along(
                np.vstack([0 * points.T] * self._first_slope + self._single.rates(points[:, 0]))
            )
        return known


def _trailing(values: Floats, length: int, factor: float, depths: Integers) -> Floats:
    """At each row, Σ factor^age · value over the last `length` rows since `init`, by doubling."""

    def add_aged(total: Floats, part: Floats, age: int) -> None:
        total[:, age:] += part[:, : part.shape[1] - age] * (factor**age * (depths[age:] >= age))

    total, done = np.zeros_like(values), 0
    for bit in range(length.bit_length()):
        if bit:
            add_aged(values, values, 1 << (bit - 1))
        if length >> bit & 1:
            add_aged(total, values, done)
            done += 1 << bit
    return total


def _sweep(gram: Floats) -> Flags:
    """Gauss-Jordan in place, on [X y]ᵀ[X y]: it leaves (XᵀX)⁻¹, the coefficients beside it, and Σr² in the corner.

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


def _estimated(root: Node, known: dict[str, Estimate]) -> Estimate | None:
    """An expression's values, and what the errors of its parts can do to them. None if a part is not known."""

    def named(node: Node) -> Node:
        if not isinstance(node, Apply):
            return node
        return Apply(node.function, tuple(map(named, node.arguments))) if node.arguments else f"{node.function}()"

    nodes, rows = list(walk(root := named(root))), len(known["prediction"][0])
    names = {node for node in nodes if isinstance(node, str)} - LONGS.constants.keys()
    if names - known.keys() or any(isinstance(n, Apply) and n.function not in LONGS.functions for n in nodes):
        return None
    parts: dict[str, Any] = {name: known[name][0].astype(LONG) for name in names}
    value, error = evaluate(root, LONGS, parts) + np.zeros(rows, LONG), np.zeros(rows)
    for name in names:
        if (doubt := known[name][1]) is not None:  # or it is a whole number
            step = doubt + 16 * LONG_EPSILON * np.abs(parts[name])
            moved = (evaluate(root, LONGS, parts | {name: parts[name] + side}) for side in (step, -step))
            error += sum(np.abs(each - value).astype(float) for each in moved)
    return value, error
