"""The running sums: which products of counts are summed, how large each gets, and XᵀX in terms of them."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil, comb, factorial, lcm, prod

from mcufit.errors import McufitError
from mcufit.exact.types import SHORT_WORDS
from mcufit.fits.online.basis import Basis, Target, symbol
from mcufit.fits.online.forms import Monomial, Polynomial, SumOfProducts, monomials
from mcufit.spec.online import Online

MAX_SUMS = 512
WEIGHT = "weight"
DECAY_ERROR = 2
"""The most that forgetting adds to a sum's error in one push, in its last bit: one for λ, one for the shift."""


def sum_name(monomial: Monomial) -> str:
    return "_".join(("sum", *monomial)) if monomial else WEIGHT


@dataclass(frozen=True)
class Sums:
    """With forgetting, each sum has `frac_bits` fraction bits. Otherwise all are whole and exact."""

    basis: Basis
    window: Online
    ridge: Fraction
    with_squares: bool  # whether Σy² is kept
    frac_bits: int = 0

    @cached_property
    def products(self) -> tuple[tuple[Polynomial, ...], ...]:
        """What each entry of [X y]ᵀ[X y] sums."""
        columns = (*self.basis.columns, self.basis.target)
        rows = columns if self.with_squares else columns[:-1]
        weight = symbol(self.basis.ring, self.basis.weight.symbol) if self.basis.weight else 1
        return tuple(tuple(weight * row * column for column in columns) for row in rows)

    @property
    def _weight(self) -> Monomial:
        return (self.basis.weight.symbol,) if self.basis.weight else ()

    @property
    def total(self) -> str:
        """The sum of the rows' weights. `WEIGHT` leaves out an input that is a weight, and so counts the rows."""
        return sum_name(self._weight)

    @cached_property
    def kept(self) -> tuple[Monomial, ...]:
        """The products that are summed, lowest degree first."""
        found = {(), self._weight, *(each for row in self.products for entry in row for each in monomials(entry))}
        found |= {lower for each in found for _, lower, _ in self.moved(each)}
        if len(found) > MAX_SUMS:
            cause = f"the fit needs {len(found)} running sums, past the limit of {MAX_SUMS}"
            raise McufitError(cause, "Use fewer terms or lower powers.", where="model")
        return tuple(sorted(found, key=lambda each: (len(each), each)))

    def clock_power(self, monomial: Monomial) -> int:
        return monomial.count(self.basis.clock.symbol) if self.basis.clock else 0

    def moved(self, monomial: Monomial) -> list[tuple[int, Monomial, int]]:
        """What a sum gains when the clock moves on by `step`: factor · (a lower sum) · step ** drop, for each."""
        if not (clock := self.basis.clock):
            return []
        power, others = self.clock_power(monomial), [name for name in monomial if name != clock.symbol]
        order = self.basis.ring.variable_to_index
        return [
            (
                (-1) ** drop * comb(power, drop),
                tuple(sorted(others + [clock.symbol] * (power - drop), key=order)),
                drop,
            )
            for drop in range(1, power + 1)
        ]

    def _aged(self, power: int) -> Fraction:
        """A bound on Σ weight · (age in spans) ** power over the rows."""
        if self.window.forgetting is None:
            return Fraction(self.window.capacity or 0)
        # Σ λᵃ (a + 1)ᵖ ≤ Σ λᵃ (a + 1) … (a + p), which has this closed form.
        return factorial(power) / (1 - self.window.forgetting) ** (power + 1)

    def true_size(self, monomial: Monomial) -> Fraction:
        """A bound on the sum's exact value."""
        return prod(self.basis.limits[name] for name in monomial) * self._aged(self.clock_power(monomial))

    def error(self, monomial: Monomial) -> int:
        """A bound on the sum's error in its last bit, after any number of pushes."""
        if self.window.forgetting is None:
            return 0
        span = self.basis.clock.limit if self.basis.clock else 0
        carried = sum(abs(factor) * span**drop * self._aged(drop) for factor, _, drop in self.moved(monomial))
        return ceil(DECAY_ERROR * (self._aged(0) + carried))

    @cached_property
    def bounds(self) -> dict[str, int]:
        """The largest size of each stored sum."""
        one = 1 << self.frac_bits
        return {sum_name(each): ceil(self.true_size(each) * one) + self.error(each) for each in self.kept}

    def decay(self, name: str) -> tuple[int, int]:
        """λ as a multiplier and a shift, so fine that its own error moves this sum by less than one."""
        assert self.window.forgetting is not None
        shift = max(self.bounds[name].bit_length() - 1, 32 * SHORT_WORDS)
        return round(self.window.forgetting * (1 << shift)), shift

    @cached_property
    def entries(self) -> tuple[tuple[SumOfProducts, ...], ...]:
        """[X y]ᵀ[X y] in terms of the sums."""
        return tuple(
            tuple(tuple((int(c), (sum_name(each),)) for each, c in monomials(entry).items()) for entry in row)
            for row in self.products
        )

    def entries_of(self, target: Target) -> tuple[tuple[SumOfProducts, ...], ...]:
        return self.entries

    @cached_property
    def entry_errors(self) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple(sum(abs(int(c)) * self.error(each) for each, c in monomials(entry).items()) for entry in row)
            for row in self.products
        )

    @cached_property
    def _penalty(self) -> list[list[Fraction]]:
        """The ridge, which is stated on the spec's own coefficients, as a matrix on the columns' ones."""
        basis, size = self.basis, range(len(self.basis.columns))
        rows = [basis.to_terms[i] for i in basis.slopes] if self.ridge else []
        scale = self.ridge * (1 << self.frac_bits)
        return [[scale * sum(row[i] * row[j] for row in rows) for j in size] + [Fraction(0)] for i in size]

    @cached_property
    def denominator(self) -> int:
        """What the equations are multiplied by, to make the ridge whole."""
        return lcm(*(value.denominator for row in self._penalty for value in row))

    @cached_property
    def equations(self) -> tuple[tuple[SumOfProducts, ...], ...]:
        """The normal equations [XᵀX + ridge | Xᵀy], in whole numbers."""
        return tuple(
            tuple(
                tuple((c * self.denominator, each) for c, each in entry)
                + (((int(extra * self.denominator), ()),) if extra else ())
                for entry, extra in zip(row, penalties, strict=True)
            )
            for row, penalties in zip(self.entries, self._penalty, strict=False)
        )

    def size_of(self, form: SumOfProducts) -> int:
        """A bound on a form in the sums."""
        return sum(abs(c) * prod(self.bounds[name] for name in each) for c, each in form)
