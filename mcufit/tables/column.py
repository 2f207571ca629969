"""A column of exact numbers, held in arrays so that millions of them stay cheap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import frexp, lcm
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from mcufit.errors import McufitError

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_BITS = 1000
MANTISSA_BITS = 53


class CellError(Exception):
    """A cell that cannot be read. `cause` follows its text. One that `is_word` may be named as missing."""

    def __init__(self, rows: "pl.Series", cause: str, cure: str, *, is_word: bool = False) -> None:
        super().__init__(cause)
        self.row = int(rows.arg_true()[0])
        self.cause = cause
        self.cure = cure
        self.is_word = is_word


class SpanError(McufitError):
    """The numbers of one column have no common unit that keeps them within `MAX_BITS`."""

    def __init__(self) -> None:
        super().__init__(
            "its values span more than the limit of 300 digits, from the largest to the finest",
            "Round the smallest of them to zero.",
        )


@dataclass(frozen=True, eq=False)
class Column:
    """Row i is exactly `unit` × the sum of `parts[j][i]`.

    The parts are whole numbers held as floats. Each is what rounding left over from those before it.
    """

    parts: tuple[Floats, ...]
    unit: Fraction = Fraction(1)

    @classmethod
    def of_integers(cls, integers: NDArray[Any], unit: Fraction = Fraction(1)) -> Self:
        """From integers of any size."""
        largest = max(-int(integers.min(initial=0)), int(integers.max(initial=0)))
        if largest.bit_length() > MAX_BITS:
            raise SpanError
        parts = [integers.astype(np.float64)]
        if largest.bit_length() > MANTISSA_BITS:
            rest = integers.astype(object)
            while (rest := rest - _integers(parts[-1])).any():
                parts.append(rest.astype(np.float64))
        return cls(tuple(parts), unit)

    @classmethod
    def of_fractions(cls, values: Sequence[Fraction]) -> Self:
        """From rationals with a common denominator of modest size."""
        common = 1
        for denominator in {value.denominator for value in values}:
            if (common := lcm(common, denominator)).bit_length() > 2 * MAX_BITS:
                raise SpanError
        integers = [value.numerator * (common // value.denominator) for value in values]
        return cls.of_integers(np.array(integers, dtype=object), Fraction(1, common))

    @classmethod
    def of_floats(cls, values: Floats) -> Self:
        """From finite floats, each at its exact binary value."""
        sizes = np.abs(values)
        largest = float(sizes.max(initial=0))
        if largest < 2**MANTISSA_BITS and np.array_equal(values, np.rint(values)):
            return cls((values,))
        finest = frexp(sizes.min(where=sizes > 0, initial=largest))[1] - MANTISSA_BITS
        if frexp(largest)[1] - finest > MAX_BITS:
            raise SpanError
        return cls((np.ldexp(values, -finest),), Fraction(2) ** finest)

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: slice | Mask) -> Self:
        return replace(self, parts=tuple(part[rows] for part in self.parts))

    @cached_property
    def extremes(self) -> tuple[Fraction, Fraction]:
        """The least value and the greatest."""
        return self._extreme(np.min), self._extreme(np.max)

    @cached_property
    def bits(self) -> int:
        """How many bits the largest value takes, in units."""
        return int(max(map(abs, self.extremes)) / self.unit).bit_length()

    def integers(self) -> NDArray[np.object_]:
        """Each value in units, as Python integers."""
        return sum(map(_integers, self.parts[1:]), _integers(self.parts[0]))

    def fractions(self) -> list[Fraction]:
        return [integer * self.unit for integer in self.integers()]

    def floats(self, origin: Fraction = Fraction(0)) -> Floats:
        """Each value less `origin`, subtracted before rounding so that large times keep their small steps."""
        near = float(round(origin / self.unit)) if abs(origin / self.unit) < 2**MAX_BITS else 0.0
        total = self.parts[0] - near
        for part in self.parts[1:]:
            total += part
        # The unit alone may be too small for a float.
        shift = self.unit.numerator.bit_length() - self.unit.denominator.bit_length()
        if abs(shift) < MAX_BITS:
            total /= float(1 / self.unit)
        else:
            total = np.ldexp(total * float(self.unit / Fraction(2) ** shift), shift)
        total += float(int(near) * self.unit - origin)
        return total

    def equals(self, value: Fraction) -> Mask:
        """Which rows hold exactly this value."""
        units = value / self.unit
        if units.denominator != 1 or units.numerator.bit_length() > MAX_BITS:
            return np.zeros(len(self), dtype=bool)
        found: Mask = self.parts[0] == float(units)
        found[found] = self[found].integers() == units.numerator
        return found

    def _extreme(self, pick: Any) -> Fraction:
        total, parts = 0, self.parts
        while parts:
            best = pick(parts[0])
            total += int(best)
            parts = tuple(part[parts[0] == best] for part in parts[1:])
        return total * self.unit


def _integers(whole: Floats) -> NDArray[np.object_]:
    if np.abs(whole).max(initial=0) < 2**63:
        return whole.astype(np.int64).astype(object)
    return np.array(list(map(int, whole.tolist())), dtype=object)
