"""Plan: the words and tables of a refit, and what it means for each linear output."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from mcufit.errors import McufitError
from mcufit.exact.real import midpoint
from mcufit.exact.scale import floor_log2, norm, power_of_two
from mcufit.fits.window.design import Design
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import plan_linear
from mcufit.fits.window.skipping.bounds import ALLOWANCE, Errors, Sizes
from mcufit.fits.window.skipping.hat import NEGLIGIBLE, Hat, hat_of
from mcufit.fits.window.skipping.outliers import plan_outliers
from mcufit.fits.window.skipping.plan import Levels, Refit, Refitted, Table
from mcufit.fits.window.skipping.running import plan_running
from mcufit.fits.window.solve import Kept, Row, solve
from mcufit.spec.channel import Channel, Signal


def shared_hat(design: Design, signals: Mapping[str, Signal]) -> Hat:
    """A frame is left out of every signal's fit at once, which takes one hat matrix for all of them."""
    if not (design.window.outlier or any(signal.is_guarded for signal in signals.values())):
        cause = "nothing would be left out, as every count is taken for a reading"
        raise McufitError(cause, "Add outlier, or check a range or missing counts.", where="window.skip")
    solve(design, next(iter(signals.values())), {})  # names the terms of a singular model
    hat, *others = (
        hat_of(replace(design, delay=delay)) for delay in dict.fromkeys(s.delay for s in signals.values())
    )
    if not all(map(hat.is_like, others)):
        cause = "with these terms, signals of different delays are fitted too differently to share skip"
        cure = "Use powers of t from 0 up, harmonics or exponentials, with no ridge; or give them one delay."
        raise McufitError(cause, cure, where="window.skip")
    return hat


class RefitPlanner:
    """For words of so many bits. An error that it raises for 32 may not arise for 64."""

    def __init__(self, design: Design, signals: Mapping[str, Signal], hat: Hat, bits: int) -> None:
        sizes = Sizes(hat, design.window.skip)
        self.hat, self.words = hat, sizes.arithmetic(bits)
        room = (1 << (bits - 1)) / sizes.largest - 2
        levels = {name: _levels(design, signal, room) for name, signal in signals.items()}
        reach = max(_reach(each.channel, each.centre) * power_of_two(each.bits) for each in levels.values())
        is_weighted = design.window.weights is not None
        is_whole = all((each.centre * power_of_two(each.bits)).denominator == 1 for each in levels.values())
        level = (
            Fraction(not is_whole, 2)
            + ((reach + 1) * self.words.table_error + self.words.rounding(1)) * is_weighted
        )
        self.errors = Errors(sizes, self.words, reach, level)
        if min(each.bits for each in levels.values()) < 0 or not self.errors.is_sound:
            cause = "the offset is too large beside the range to leave samples out"
            raise McufitError(cause, "Give the model an intercept, or use a smaller offset.", where="window.skip")
        roots = tuple(self.words.fraction(midpoint(root)) for root in hat.roots) if is_weighted else None
        largest, running = int(sizes.largest * reach), plan_running(design, levels, self.errors)
        inverses = self.words.fraction(1 - ALLOWANCE), self.words.fraction(1 / sizes.pivot)
        refit = Refit(
            sizes.skip, self.words, self.table(hat.weighted), roots, levels, largest, inverses, running, None
        )
        if design.window.outlier:
            refit = replace(refit, outliers=plan_outliers(design, refit, self.errors))
        self.refit = refit

    def table(self, matrix: Any, shift: int = 0) -> Table:
        """Over 2**shift."""
        unit = power_of_two(-shift)
        return tuple(tuple(self.words.fraction(midpoint(each) * unit) for each in row) for row in matrix.tolist())

    def kept(self, signal: str, row: Row) -> Row:
        """The row, with what is known of its output when samples are left out."""
        levels = self.refit.levels[signal]
        gains = tuple(each / (1 << levels.bits) for each in self.hat.coordinates(row))
        size, centre = norm(gains), row.constant + Fraction(sum(row.numerators), row.denominator) * levels.centre
        doubt = row.constant_radius + row.radius * len(row) * abs(levels.centre)
        reach = size * self.errors.sizes.coordinates * self.errors.reach * (1 + NEGLIGIBLE * 16) + doubt
        return replace(row, kept=Kept(gains, centre, reach, size * self.errors.output + doubt))

    def mixed(self, signal: str, factors: Sequence[Fraction], constant: Fraction) -> Refitted:
        """Σ factor · coordinate + constant, to the nearest whole number. The largest multiplier fills a word."""
        shift = max(0, self.words.bits - 2 - floor_log2(max(map(abs, factors))))
        multipliers = tuple(round(factor * (1 << shift)) for factor in factors)
        return Refitted(signal, multipliers, round(constant * (1 << shift)) + (1 << shift) // 2, shift)

    def first_coordinates(self, signal: str, stem: str) -> list[Linear]:
        """Those of the whole window, from the plan's own sums. An outlier then needs no sums of its own."""
        levels, hat, found = self.refit.levels[signal], self.hat, []
        unit = 1 << 196
        for k, column in enumerate(hat.scaled(hat.weighted).transpose().tolist()):
            weights = tuple(round(midpoint(each) * unit) << levels.bits for each in column)
            radius = (max(midpoint(each.rad()) for each in column) + Fraction(1, unit)) * (1 << levels.bits)
            constant = -Fraction(sum(weights), unit) * levels.centre
            row = Row(weights, unit, constant, radius, radius * hat.length * abs(levels.centre))
            demand = Demand(f"{stem}{k}", row, self.errors.first_coordinate, Fraction(1))
            found.append(plan_linear(demand, levels.channel))
        return found


def _reach(signal: Channel, centre: Fraction) -> Fraction:
    return max(signal.high - centre, centre - signal.low)


def _levels(design: Design, signal: Signal, room: Fraction) -> Levels:
    """An intercept absorbs any centre. Without one, the levels are the physical values."""
    has_intercept = design.terms[0].power == 0
    centre = Fraction((signal.low + signal.high + 1) // 2) if has_intercept else -signal.offset / signal.scale
    return Levels(signal, floor_log2(room / _reach(signal, centre)), centre)
