"""The bit-exact twin of a refit. It has no scan: it works from every exact residual."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from mcufit.fits.window.skipping.plan import Refit, Refitted

_REMEMBERED = 1024
Vector = Any
"""A sequence of Python's integers. Where each is an array of them, many samples are worked on at once."""


def mixed(mix: Refitted, values: Vector) -> int:
    return int(sum(map(mul, mix.multipliers, values)) + mix.constant) >> mix.shift


class Factors(NamedTuple):
    """A sample's row of L, and its inverse in D. Or each is an array, for samples that could be next to go."""

    place: Any
    multipliers: Vector
    inverse: Any

    def at(self, k: int) -> "Factors":
        return Factors(int(self.place[k]), tuple(each[k] for each in self.multipliers), self.inverse[k])


class RefitTwin:
    def __init__(self, plan: Refit) -> None:
        self.plan, self._one = plan, 1 << plan.words.point
        self.columns = np.array(plan.basis, object).T
        self.factors = lru_cache(_REMEMBERED)(self._factors)

    def dot(self, left: Vector, right: Vector) -> Any:
        point = self.plan.words.point
        if self.plan.words.bits == 32:
            return sum(map(mul, left, right), self._one >> 1) >> point
        return sum(product >> point for product in map(mul, left, right))

    def times(self, left: Any, right: Any) -> Any:
        return self.dot([left], [right])

    def _factors(self, gone: tuple[int, ...], places: tuple[int, ...]) -> Factors:
        """Of each of the places, were it the next after those that have gone."""
        out = [self.factors(gone[:k], gone[k : k + 1]).at(0) for k in range(len(gone))]
        rows, entries, multipliers = self.columns[:, list(places)], list[Any](), list[Any]()
        for earlier in out:
            entries.append(
                -self.dot(rows, self.plan.basis[earlier.place]) - self.dot(entries, earlier.multipliers)
            )
            multipliers.append(self.times(entries[-1], earlier.inverse))
        pivots = self._one - self.dot(rows, rows) - self.dot(entries, multipliers)
        inverses, unsettled = 2 * self._one - pivots, np.arange(len(places))
        while len(unsettled):
            misses = self._one - self.times(pivots[unsettled], inverses[unsettled])
            inverses[unsettled] += self.times(inverses[unsettled], misses)
            unsettled = unsettled[misses > self.plan.words.settled]
        return Factors(np.array(places), multipliers, inverses)


class RefittedWindow:
    """`counts` has a frame in each row, and `gaps` are the places of the bad ones.

    Unless there are gaps, each signal's first coordinates are the `scheduled` ones, from the plan's sums.
    """

    def __init__(self, twin: RefitTwin, counts: Any, gaps: list[int], scheduled: Mapping[str, Vector]) -> None:
        self.twin, self._out, plan = twin, list[Factors](), twin.plan
        for place in gaps:
            self._out.append(twin.factors(tuple(self.places), (place,)).at(0))
        self.centred, self._levels, first = {}, {}, dict(scheduled)
        for (name, levels), column in zip(plan.levels.items(), counts.astype(object).T, strict=True):
            self.centred[name] = centred = (column << levels.bits) - levels.offset
            centred[gaps] = 0
            self._levels[name] = twin.times(centred, np.array(plan.roots, object)) if plan.roots else centred
            if gaps and plan.running:
                sums = accumulate(
                    plan.running[name], lambda sums, _: sums.cumsum(), initial=centred >> levels.bits
                )
                totals = [each[-1] for each in sums][1:]
                first[name] = [mixed(mix, totals) for mix in plan.running[name]]
            elif gaps:
                first[name] = [twin.dot(row, self._levels[name]) for row in twin.columns]
        while True:
            self.coordinates = {name: self.refit(first[name], levels) for name, levels in self._levels.items()}
            if len(self._out) == plan.skip or not (outlier := self._outlier()):
                break
            self._out.append(outlier)

    @property
    def places(self) -> list[int]:
        """Of the samples that are out, in the order in which they went."""
        return [row.place for row in self._out]

    def refit(self, first: Vector, levels: Vector) -> list[int]:
        """The coordinates of the kept samples, from those of all."""
        twin, out, basis = self.twin, self._out, self.twin.plan.basis
        residuals, distances = list[int](), list[int]()
        for row in out:
            fit = twin.dot(basis[row.place], first)
            residuals.append(levels[row.place] - fit - twin.dot(row.multipliers, residuals))
        for k in reversed(range(len(out))):
            later = [row.multipliers[k] for row in out[k + 1 :]]
            distances.insert(0, twin.times(residuals[k], out[k].inverse) - twin.dot(later, distances))
        return [value - twin.dot([basis[row.place][k] for row in out], distances) for k, value in enumerate(first)]

    def _outlier(self) -> Factors | None:
        """Among equal scores, the first signal's oldest sample is the worst."""
        twin, plan = self.twin, self.twin.plan
        if not plan.outliers:
            return None
        each_sizes, (least, most) = [], plan.inverses
        for name, watch in plan.outliers.watches.items():
            sizes = abs(self._levels[name] - twin.dot(twin.columns, self.coordinates[name]))
            sizes[self.places] = 0
            each_sizes.append(sizes if watch.ratio is None else twin.times(sizes, watch.ratio))
        if not plan.roots and twin.times(max(map(np.max, each_sizes)), most) <= plan.outliers.limit:
            return None
        best, found = 0, None
        for every in each_sizes:
            largest = every.max()
            could_win = every * twin.times(every, most) >= max(1, largest * twin.times(largest, least))
            if not could_win.any():
                continue
            places, sizes = tuple(np.flatnonzero(could_win).tolist()), every[could_win]
            candidates = twin.factors(tuple(self.places), places)
            distances = twin.times(sizes, candidates.inverse)
            if (score := (scores := distances * sizes)[k := int(scores.argmax())]) > best:
                worst, limit = candidates.at(k), plan.outliers.limit
                limit = twin.times(limit, plan.roots[worst.place]) if plan.roots else limit
                best, found = score, worst if distances[k] > limit else None
        return found
