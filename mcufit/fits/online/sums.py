"""The running sums: which products of counts are summed, how large each gets, and XᵀX in terms of them."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil, comb, factorial, lcm, prod
from typing import NamedTuple

from mcufit.errors import McufitError
from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two
from mcufit.exact.types import words_for
from mcufit.fits.online.basis import Basis, Target, symbol
from mcufit.fits.online.forms import Monomial, Polynomial, SumOfProducts, form_of, monomials
from mcufit.spec.online import Online

MAX_SUMS = 512
WEIGHT = "weight"
DECAY_ERROR = 2
"""The most that forgetting adds to a sum's error in one push, in its last bit: 1/4 for λ, and the rounding."""


def sum_name(monomial: Monomial) -> str:
    return "_".join(("sum", *monomial)) if monomial else WEIGHT


class Entry(NamedTuple):
    """form / 2 ** shift, rounded down."""

    form: SumOfProducts
    shift: int = 0


def rescaled(form: SumOfProducts, power: int) -> Entry:
    """form · 2 ** power, with the least shift that leaves its coefficients whole."""
    shift = max(0, *(-power - (c & -c).bit_length() + 1 for c, _ in form))
    return Entry(tuple((int(c * power_of_two(power + shift)), each) for c, each in form), shift)


class Decay(NamedTuple):
    """λ as a multiplier and a shift. If `is_coarse`, a sum gains `high_product` of itself and the multiplier."""

    multiplier: int
    shift: int
    is_coarse: bool


@dataclass(frozen=True)
class Sums:
    """With forgetting, each sum has `frac_bits` fraction bits, less those `dropped`. Otherwise all are exact."""

    basis: Basis
    window: Online
    ridge: Fraction
    with_squares: bool  # whether Σy² is kept
    frac_bits: int = 0
    words: int = 0  # of every sum, if they are short: each is then scaled to fill them

    @cached_property
    def products(self) -> tuple[tuple[Polynomial, ...], ...]:
        """What each entry of [X y]ᵀ[X y] sums, with a y for each target. No two targets are multiplied."""
        count, columns = len(self.basis.columns), (*self.basis.columns, *(t.value for t in self.basis.targets))
        weight = symbol(self.basis.ring, self.basis.weight.symbol) if self.basis.weight else 1
        return tuple(
            tuple(weight * row * column * int(i == j or min(i, j) < count) for j, column in enumerate(columns))
            for i, row in enumerate(columns if self.with_squares else columns[:count])
        )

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

    def aged(self, power: int) -> Fraction:
        """A bound on Σ weight · (age in spans) ** power over the rows."""
        if self.window.forgetting is None:
            return Fraction(self.window.capacity or 0)
        # Σ λᵃ (a + 1)ᵖ ≤ Σ λᵃ (a + 1) … (a + p), which has this closed form.
        return factorial(power) / (1 - self.window.forgetting) ** (power + 1)

    def true_size(self, monomial: Monomial) -> Fraction:
        """A bound on the sum's exact value."""
        return prod(self.basis.limits[name] for name in monomial) * self.aged(self.clock_power(monomial))

    @cached_property
    def exponents(self) -> dict[str, int]:
        """With forgetting, no sum is past the largest weight times 2 ** this for each of its factors."""
        found = {each.symbol: ceil_log2(Fraction(max(each.limit, 1))) for each in self.basis.variables}
        if clock := self.basis.clock:
            for power in range(1, max(map(self.clock_power, self.kept)) + 1):
                bits = ceil_log2(clock.limit**power * self.aged(power) / self.aged(0))
                found[clock.symbol] = max(found[clock.symbol], -(-bits // power))
        return found

    def frac_bits_within(self, bits: int) -> int:
        """The most that keep the largest weight, and its error, to so many bits."""
        return floor_log2(Fraction(255 << bits, 256) / self.aged(0))

    def dropped(self, monomial: Monomial) -> int:
        return sum(self.exponents[name] for name in monomial) if self.words else 0

    def error(self, monomial: Monomial) -> int:
        """A bound on the sum's error in its last bit, after any number of pushes."""
        if self.window.forgetting is None:
            return 0
        span, own = self.basis.clock.limit if self.basis.clock else 0, self.dropped(monomial)

        def added(each: Monomial) -> Fraction:
            # In a short sum, each part of a clock's move is rounded too.
            return (DECAY_ERROR + bool(self.words) * self.clock_power(each)) * power_of_two(
                self.dropped(each) - own
            )

        carried = sum(
            abs(c) * span**drop * self.aged(drop) * added(lower) for c, lower, drop in self.moved(monomial)
        )
        return ceil(added(monomial) * self.aged(0) + carried)

    @property
    def total_factor(self) -> int:
        """What gives the sum `total` all of its fraction bits."""
        return 1 << self.dropped(self._weight)

    @property
    def total_error(self) -> int:
        return self.error(self._weight) * self.total_factor

    @cached_property
    def bounds(self) -> dict[str, int]:
        """The largest size of each stored sum."""
        if self.words:
            return dict.fromkeys(map(sum_name, self.kept), 1 << (32 * self.words - 2))
        one = 1 << self.frac_bits
        return {sum_name(each): ceil(self.true_size(each) * one) + self.error(each) for each in self.kept}

    def decay(self, name: str) -> Decay:
        """λ is so fine that its own error moves this sum by a quarter of its last bit at most."""
        factor, shift = self.window.forgetting, 32 * words_for(self.bounds[name])
        assert factor is not None
        is_coarse = shift == 64 and self.bounds[name] <= 1 << 62 and 2 * factor >= 1
        return Decay(min(round((factor - is_coarse) * (1 << shift)), (1 << shift) - 1), shift, is_coarse)

    @cached_property
    def entries(self) -> tuple[tuple[SumOfProducts, ...], ...]:
        """[X y]ᵀ[X y] in terms of the sums, with `frac_bits` fraction bits."""
        return tuple(
            tuple(tuple((c, (sum_name(each),)) for c, each in entry) for entry in row) for row in self._stored
        )

    def entries_of(self, target: Target) -> tuple[tuple[SumOfProducts, ...], ...]:
        """The same for this target alone."""
        own = *range(count := len(self.basis.columns)), count + self.basis.targets.index(target)
        return tuple(tuple(row[j] for j in own) for i, row in enumerate(self.entries) if i in own)

    @cached_property
    def entry_errors(self) -> tuple[tuple[int, ...], ...]:
        errors = {each: self.error(each) for each in self.kept}
        return tuple(
            tuple(sum(abs(c) * errors[each] for c, each in entry) for entry in row) for row in self._stored
        )

    @cached_property
    def _stored(self) -> list[list[SumOfProducts]]:
        return [
            [tuple((c << self.dropped(each), each) for c, each in form_of(entry)) for entry in row]
            for row in self.products
        ]

    @cached_property
    def penalty(self) -> list[list[Fraction]]:
        """The ridge, which is stated on the spec's own coefficients, as a matrix on the columns' ones."""
        basis, size = self.basis, range(len(self.basis.columns))
        rows, none = [basis.to_terms[i] for i in basis.slopes] if self.ridge else [], [Fraction(0)]
        return [
            [self.ridge * sum(row[i] * row[j] for row in rows) for j in size] + none * len(basis.targets)
            for i in size
        ]

    @cached_property
    def denominator(self) -> int:
        """What the entries are multiplied by, to make the ridge whole."""
        return lcm(
            *((value * (1 << self.frac_bits)).denominator for row in self.penalty for value in row if value)
        )

    @property
    def multiplier(self) -> int:
        """The equations are this times the real ones."""
        return self.denominator << self.frac_bits

    @cached_property
    def equations(self) -> tuple[tuple[SumOfProducts, ...], ...]:
        """The normal equations [XᵀX + ridge | Xᵀy], in whole numbers."""
        return tuple(
            tuple(
                tuple((c * self.denominator, each) for c, each in entry)
                + (((int(extra * self.multiplier), ()),) if extra else ())
                for entry, extra in zip(row, penalties, strict=True)
            )
            for row, penalties in zip(self.entries, self.penalty, strict=False)
        )

    def size_of(self, form: SumOfProducts) -> int:
        """A bound on a form in the sums."""
        return sum(abs(c) * prod(self.bounds[name] for name in each) for c, each in form)
