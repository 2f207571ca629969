"""The linear outputs that no field shows. One that several fields need is summed once."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from mcufit.exact.scale import ceil_log2, floor_log2, nearest, power_of_two
from mcufit.fits.window.plan import Demand, Linear
from mcufit.fits.window.planner import extremes, plan_linear
from mcufit.fits.window.rounding import prove
from mcufit.fits.window.solve import Row
from mcufit.spec.channel import Channel

Identity = tuple[int, ...]
_ALIKE = Fraction(1, 1 << 100)  # counts; the most by which the outputs of rows with one identity differ


class Need(NamedTuple):
    """A row, wanted as an integer in steps of `grid`. `label` suggests its name."""

    label: str
    row: Row
    grid: Fraction


def identity(row: Row, signal: Channel) -> Identity:
    """The same for rows that agree to 2⁻¹⁵⁰ of a count, and of which both or neither are refitted."""
    over, under = (abs(signal.scale) * row.denominator).as_integer_ratio()
    weights = (nearest((numerator * under) << 150, over) for numerator in row.numerators)
    return (*weights, round(row.constant / abs(signal.scale) * (1 << 150)), row.kept is None)


def reach(row: Row, signal: Channel) -> Fraction:
    """The most that the output's size can be."""
    return max(map(abs, extremes(row, signal)))


class Hidden:
    """Plans each row at the finest grid and the smallest error asked of it. Coarser grids drop low bits."""

    def __init__(self, signal: Channel, length: int, taken: Iterable[str]) -> None:
        self._signal, self._length, self._taken = signal, length, set(taken)
        self._planned: dict[Identity, tuple[Demand, Linear, dict[Fraction, Linear]]] = {}
        self._names: dict[tuple[Identity, Fraction], str] = {}
        self._identities: dict[int, tuple[Row, Identity]] = {}

    def grid(self, size: Fraction, bits: int) -> Fraction:
        """The finest grid on which that size stays clear of 2**bits.

        Each is a power of two times count / n, in which the variance is a whole number.
        """
        base = abs(self._signal.scale) / self._length
        return base * power_of_two(ceil_log2(size * Fraction(65, 64) / base) - bits)

    def require(self, need: Need, max_error: Fraction) -> Fraction:
        """See that the row is planned this well, and return the error that it has now."""
        key, grid = self._identity(need.row), need.grid
        max_error -= abs(self._signal.scale) * _ALIKE
        if key in self._planned:
            demand, linear, _ = self._planned[key]
            assert demand.resolution
            max_error -= grid * (grid > demand.resolution)
            if linear.error <= max_error and demand.resolution <= grid:
                return self.linear(need).error
            if grid < demand.resolution:  # leave room for what the coarser grid will drop
                max_error = min(max_error, demand.max_error / 2)
            max_error, grid = min(max_error, demand.max_error), min(grid, demand.resolution)
        demand = Demand(self._name(key, grid, need.label), need.row, max_error, grid)
        self._planned[key] = demand, plan_linear(demand, self._signal), {}
        return self.linear(need).error

    def exact(self, need: Need) -> Linear:
        """A row of whole steps, apart from all others."""
        name = self._name((), need.grid, need.label)
        return plan_linear(Demand(name, need.row, Fraction(0), need.grid), self._signal)

    def linear(self, need: Need) -> Linear:
        key = self._identity(need.row)
        _, finest, views = self._planned[key]
        if need.grid not in views:
            view = finest
            if coarser := floor_log2(need.grid / finest.scale):
                name = self._name(key, need.grid, need.label)
                view = prove(name, finest.row, self._signal, finest.products, need.grid, finest.shift + coarser)
            views[need.grid] = replace(view, error=view.error + abs(self._signal.scale) * _ALIKE)
        return views[need.grid]

    def _identity(self, row: Row) -> Identity:
        if id(row) not in self._identities:
            self._identities[id(row)] = row, identity(row, self._signal)
        return self._identities[id(row)][1]

    def _name(self, key: Identity, grid: Fraction, label: str) -> str:
        if (key, grid) not in self._names:
            while label in self._taken:
                label += "x"
            self._taken.add(label)
            self._names[key, grid] = label
        return self._names[key, grid]
