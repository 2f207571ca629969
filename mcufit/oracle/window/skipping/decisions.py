"""Which samples numpy leaves out, by the rule as the manual states it."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcufit.batch import Flags, Floats, Integers
from mcufit.exact.printing import nearest_float
from mcufit.oracle.window.reference import WindowReference

NO_PLACE = -1
_ROUNDING = 1e-13  # of float64, in a residual, as a share of the levels


class Decisions(NamedTuple):
    """For each window."""

    places: Integers  # those that are left out, in order, and then NO_PLACE
    is_close: Flags  # whether a decision was within the tolerance of going another way

    def kept(self, length: int) -> Flags:
        kept, (windows, turns) = np.ones((len(self.places), length), bool), np.nonzero(self.places != NO_PLACE)
        kept[windows, self.places[windows, turns]] = False
        return kept


def residuals_without(basis: Floats, levels: Floats, places: Integers) -> tuple[Floats, Floats]:
    """Each window's residuals under the fit of all but its `places`, and 1 − leverage in that fit.

    `basis` is the Q of a QR factorisation. Those of the places themselves are 0 and 1.
    """
    if not places.size:
        return levels - (levels @ basis) @ basis.T, 1 - np.square(basis).sum(axis=1)[None]
    rows, kept = basis[places], levels.copy()
    np.put_along_axis(kept, places, 0, axis=1)
    inverses = np.linalg.inv(np.eye(basis.shape[1]) - rows.transpose(0, 2, 1) @ rows)
    residuals = levels - (inverses @ (kept @ basis)[:, :, None])[:, :, 0] @ basis.T
    squares = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    pivots = 1 - inverses.reshape(len(levels), -1) @ squares.T
    np.put_along_axis(residuals, places, 0, axis=1)
    np.put_along_axis(pivots, places, 1, axis=1)
    return residuals, pivots


class _Fit(NamedTuple):
    """One signal's, with a row for each window, in units of its limit."""

    sizes: Floats  # of the residuals
    pivots: Floats
    excesses: Floats  # of each weighted distance over its limit
    margin: Floats

    def of(self, windows: Flags) -> "_Fit":
        return _Fit(*(each[windows] for each in self))


class Judge:
    """`references` and `limits` are by signal. `tolerance` is a share of each limit."""

    def __init__(
        self,
        references: Mapping[str, WindowReference],
        limits: Mapping[str, Fraction],
        skip: int,
        tolerance: float,
    ) -> None:
        self._skip, self._tolerance = skip, tolerance
        self._watched = [
            (column, reference, nearest_float(limits[name] / reference.count), reference.orthonormal)
            for column, (name, reference) in enumerate(references.items())
            if name in limits
        ]

    def decisions(self, frames: NDArray[np.int64], is_bad: Flags, advice: Integers | None = None) -> Decisions:
        """A window with too many bad frames gets the first of them.

        A close decision follows the `advice`, which has another's places, if that is one of the ways it may go.
        """
        counts = is_bad.sum(axis=1)
        places, gapped = np.zeros((len(frames), self._skip), np.int64), np.flatnonzero(counts)
        places[gapped] = np.argsort(~is_bad[gapped], axis=1, kind="stable")[:, : self._skip]
        places[np.arange(self._skip) >= counts[:, None]] = NO_PLACE
        is_close = np.zeros(len(frames), bool)
        for count in range(self._skip * bool(self._watched)):
            if not len(active := np.flatnonzero(counts == count)):
                continue
            fits = self._fits(frames[active], places[active, :count])
            # In most windows every sample is clearly within its limit, and stopping is the only way.
            in_doubt = ~np.all([(each.excesses <= -each.margin).all(axis=1) for each in fits], axis=0)
            if not len(active := active[in_doubt]):
                continue
            own, allowed = _options([each.of(in_doubt) for each in fits], places[active, :count])
            is_close[active] |= allowed.sum(axis=1) > 1
            if advice is not None:
                own = np.where(allowed[np.arange(len(active)), advice[active, count]], advice[active, count], own)
            places[active, count] = own
            counts[active] += own != NO_PLACE
        return Decisions(places, is_close)

    def _fits(self, frames: NDArray[np.int64], out: Integers) -> list[_Fit]:
        fits, margin = [], np.array(self._tolerance)
        for column, reference, limit, (basis, roots) in self._watched:
            levels = reference.levels(frames[:, :, column])
            levels *= roots / limit
            np.put_along_axis(levels, out, 0, axis=1)
            residuals, pivots = residuals_without(basis, levels, out)
            sizes = np.abs(residuals, out=residuals)
            fits.append((sizes, np.broadcast_to(pivots, sizes.shape), sizes / pivots - roots))
            margin = margin + _ROUNDING * np.abs(levels, out=levels).max(axis=1, keepdims=True)
        return [_Fit(*each, margin) for each in fits]


def _options(fits: Sequence[_Fit], out: Integers) -> tuple[Integers, Flags]:
    """The next place, and all that are allowed: the last column, that of NO_PLACE, is for stopping."""
    drops = [each.sizes / np.sqrt(each.pivots) for each in fits]  # roots of what Σr² would lose
    for each in drops:
        np.put_along_axis(each, out, -np.inf, axis=1)
    drop, excess, margin = _side_by_side(drops), _side_by_side([each.excesses for each in fits]), fits[0].margin
    worst, length = drop.argmax(axis=1)[:, None], drops[0].shape[1]
    ties = drop >= np.take_along_axis(drop, worst, axis=1) - margin
    may_go = (ties & (excess > -margin)).reshape(len(drop), -1, length).any(axis=1)
    may_stop = (ties & (excess <= margin)).any(axis=1)
    own = np.where(np.take_along_axis(excess, worst, axis=1) > 0, worst % length, NO_PLACE)
    return own[:, 0], np.column_stack([may_go, may_stop])


def _side_by_side(arrays: Sequence[Floats]) -> Floats:
    return np.hstack(arrays) if arrays[1:] else arrays[0]
