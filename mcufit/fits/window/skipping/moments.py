"""Plan: mean squares and products of the kept samples. Each is summed from remainders, so nothing cancels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import ceil, isqrt
from typing import Any, NamedTuple

from flint import arb_mat, ctx

from mcufit.errors import McufitError
from mcufit.exact.expression import parse
from mcufit.exact.interval import Interval
from mcufit.exact.real import above, rational
from mcufit.exact.scale import ceil_log2, floor_log2, norm, power_of_two, root_above
from mcufit.fits.window.design import Design
from mcufit.fits.window.skipping.plan import Moment, Refitted, Remainder, Table
from mcufit.fits.window.skipping.planner import RefitPlanner
from mcufit.fits.window.solve import Row, solve
from mcufit.outputs.graph.parts import LeafFacts, Supply
from mcufit.outputs.graph.ranges import Range
from mcufit.spec.channel import Signal

BASIS = "basis"
"""The name of Q among the tables."""
_GAIN_BITS = 30
_MARGIN = Fraction(65, 64)


class RootBounds(NamedTuple):
    """Of the root of a mean square of the kept samples, in the signal's unit."""

    size: Fraction
    error: Fraction


class _Side(NamedTuple):
    """One of a moment's two factors. The bounds are in steps of its remainder."""

    remainder: Remainder
    step: Fraction
    size: Fraction
    error: Fraction
    parts: Sequence[Refitted] = ()


class MomentPlanner:
    """A function is `residual_rms`, `rms`, or `r_squared` for the total that it holds the residual against."""

    def __init__(self, planner: RefitPlanner, design: Design, signals: Mapping[str, Signal]) -> None:
        self._planner, self._design, self._signals = planner, design, signals
        self._side, self._tables = cache(self._planned_side), {planner.refit.basis: BASIS}
        self._least = design.window.length - design.window.skip  # of the kept samples
        self.moments: dict[str, Moment] = {}

    @property
    def tables(self) -> dict[str, Table]:
        used = {each.table for moment in self.moments.values() for each in moment.pair} - {BASIS}
        return {name: table for table, name in self._tables.items() if name in used}

    def bounds(self, signal: str, function: str) -> RootBounds:
        side = self._side(signal, function)
        return RootBounds(side.size * abs(side.step), side.error * abs(side.step))

    def spread(self) -> Fraction:
        """The most that the residual's mean square can be, over the total's. Only weights can take it past 1."""
        if self._design.window.weights is None:
            return Fraction(1)
        return (
            1 + self._norms(self._planner.hat.basis)[1] * root_above(1 / self._planner.errors.sizes.pivot)
        ) ** 2

    def add(
        self, name: str, meaning: str, signals: Sequence[str], function: str, step: Fraction, span: Interval
    ) -> None:
        """The mean product of the signals' remainders, to within two steps of what they give."""
        left, right = (self._side(signal, function) for signal in (signals[0], signals[-1]))
        is_centred = function == "rms" or (function == "r_squared" and self._design.terms[0].power == 0)
        factors = [left.step * right.step / step / kept**2 for kept in self._kept_counts]
        parts = tuple(zip(left.parts, right.parts, strict=True))
        pair = left.remainder, right.remainder
        self.moments[name] = Moment(meaning, pair, is_centred, parts, *_multipliers(factors, span), span)

    def add_gain(self, name: str, text: str, signal: str, row: Row) -> tuple[LeafFacts, Supply]:
        """‖w‖·√(m / (m − terms)) for the m kept samples, where w are the output's weights on them."""
        planner, hat, length = self._planner, self._planner.hat, self._design.window.length
        if self._least <= hat.terms:
            cause = f"stderr() needs more samples than terms, and skip can leave {self._least} for {hat.terms}"
            raise McufitError(cause, "Use more samples, fewer terms or a smaller skip.")
        # Refitting the output's own coordinates gives its weights. At this size, a signal's bounds hold for them.
        gains = [each / self._signals[signal].scale for each in hat.coordinates(row)]
        sizes = planner.errors.sizes
        unit = norm(gains) * _MARGIN / (sizes.coordinates * sizes.pivot * planner.errors.reach)
        first = tuple(round(gain / unit) for gain in gains)
        side = self._remainder(f"weight_{name}", None, hat.scaled(hat.weighted), unit)
        remainder, widening = side.remainder._replace(first=first), Fraction(self._least, self._least - hat.terms)
        most = root_above(length * widening)  # from the root of the mean square
        high = norm(gains) / sizes.pivot * root_above(widening) * _MARGIN
        step = power_of_two(ceil_log2(high) - _GAIN_BITS)
        error = side.error * side.step * most + 3 * step
        factors = [side.step**2 / step**2 / (kept - hat.terms) for kept in self._kept_counts]
        whole = root_above(Fraction(length, length - hat.terms)) * row.norm2 / abs(self._signals[signal].scale)
        top = ceil((high + error) / step)
        self.moments[name] = Moment(
            text,
            (remainder, remainder),
            False,
            (),
            *_multipliers(factors, (0, top**2)),
            (0, top**2),
            round(whole / step),
        )
        return LeafFacts(Range(Fraction(0), high), 4 * error, whole / 4096), Supply(step, (0, top), error)

    @property
    def _kept_counts(self) -> range:
        return range(self._design.window.length - 1, self._least - 1, -1)

    def _norms(self, matrix: Any) -> tuple[Fraction, Fraction]:
        """Of its longest row, and of the whole."""
        with ctx.workprec(self._planner.hat.precision):
            squares = [above(sum(x * x for x in row)) for row in matrix.tolist()]
        return root_above(max(squares)), root_above(sum(squares, Fraction(0)))

    def _remainder(self, name: str, signal: str | None, matrix: Any, step: Fraction) -> _Side:
        """`step` is that of the centred counts."""
        errors, words = self._planner.errors, self._planner.words
        longest, whole = self._norms(matrix)
        largest = (errors.reach + longest * errors.coordinate_size) * (1 + Fraction(1, 1024))
        shift = max(0, ceil_log2(largest) - words.bits + 1, ceil_log2(longest / _MARGIN))
        table, unit = self._planner.table(matrix, shift), 1 << shift
        label = self._tables.setdefault(table, f"rows{len(self._tables)}")
        mean_row = whole * root_above(Fraction(1, self._least)) / unit
        error = errors.fitted(mean_row, errors.coordinates) + Fraction(3, 2)
        size = errors.reach / unit + mean_row * errors.coordinate_size
        limit = min(ceil(largest / unit + error), (1 << (words.bits - 1)) - 1)
        return _Side(Remainder(name, signal, label, shift, limit), step * unit, size, error)

    def _planned_side(self, name: str, function: str) -> _Side:
        planner, design, signal = self._planner, self._design, self._signals[name]
        levels, reach = planner.refit.levels[name], planner.errors.reach
        step, owner = signal.scale / (1 << levels.bits), f"_{name}" * bool(name)
        waves = [k for k, term in enumerate(design.terms) if term.frequency]
        if function == "r_squared" or (function == "rms" and not waves):
            return _Side(Remainder(f"level{owner}", name, "", 0, ceil(reach) + 1), step, reach, Fraction(1, 2))
        if function == "residual_rms":
            side = self._remainder(f"residual{owner}", name, planner.hat.basis, step)
            return side if planner.refit.roots else side._replace(size=reach / (1 << side.remainder.shift))

        design = replace(design, delay=signal.delay, parameters={})
        rows = solve(design, signal, {design.terms[k].name: parse(design.terms[k].name) for k in waves}).rows
        gains = [[each / signal.scale for each in planner.hat.coordinates(row)] for row in rows.values()]
        if all(term.frequency or term.power == 0 for term in design.terms):
            side = self._side(name, "residual_rms")  # it differs by a constant, which a variance does not see
        else:
            with ctx.workprec(planner.hat.precision):
                columns = design.columns()
                matrix = arb_mat([columns[k] for k in waves]).transpose()
                matrix *= arb_mat([list(map(rational, each)) for each in gains])
            side = self._remainder(f"rest{owner}", name, matrix, step)
        # Each harmonic's part has a mean square of half its coefficient's square.
        half = Fraction(isqrt(1 << 255), 1 << (128 + side.remainder.shift))
        factors = [[gain * half for gain in each] for each in gains]
        whole = norm(gain for each in factors for gain in each)
        return side._replace(
            size=norm([side.size, whole * planner.errors.coordinate_size]),
            error=side.error + whole * planner.errors.output + len(waves),
            parts=[planner.mixed(name, each, Fraction(0)) for each in factors],
        )


def _multipliers(factors: Sequence[Fraction], span: Interval) -> tuple[tuple[int, ...], int]:
    """And their shift. Rounding them moves no value of the span by a step."""
    shift = max(0, max(map(abs, span)).bit_length() - floor_log2(min(map(abs, factors))))
    return tuple(round(factor * (1 << shift)) for factor in factors), shift
