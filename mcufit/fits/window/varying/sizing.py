"""Plan: the step of each vector, and the proof of its size and its errors at every value of the parameter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from mcufit.exact.scale import Scaling, ceil_log2, floor_log2, norm, power_of_two, root_above
from mcufit.fits.window.varying.bounds import ZERO, Bound, PairBound, Sized, TooCoarseError, norm_of
from mcufit.fits.window.varying.expansion import Matrix
from mcufit.fits.window.varying.pieces import ALL, Pieces
from mcufit.fits.window.varying.recurrence import Recurrence, SizedWaves
from mcufit.fits.window.varying.tables import Table, table_of
from mcufit.fits.window.varying.vectors import (
    Dot,
    Folded,
    One,
    Product,
    RampSums,
    Samples,
    Slice,
    Vector,
    VectorSum,
    WaveSums,
)
from mcufit.fits.window.varying.words import Words
from mcufit.spec.channel import Signal

_ROOM = Fraction(33, 32)  # for the errors, in each word


@dataclass(frozen=True)
class SizedProduct(Sized):
    """An entry is (its start + its products + the addend · 2**lift) >> shift."""

    table: Table
    starts: Sequence[int]
    lift: int
    shift: int


class Centring:
    """What is taken from the samples. With an intercept, it is within one count of their mean."""

    def __init__(self, signals: Mapping[str, Signal], length: int, *, has_intercept: bool) -> None:
        self.is_mean = has_intercept
        self.zeros = {name: -signal.offset / signal.scale for name, signal in signals.items()}
        self.deviations = {
            name: Fraction(signal.high - signal.low, 2) + 1
            if has_intercept
            else max(abs(end - self.zeros[name]) for end in signal.range)
            for name, signal in signals.items()
        }
        """The most that each signal's ρ can be."""
        shift = (length * max(max(map(abs, signal.range)) for signal in signals.values())).bit_length() + 1
        self.mean = Scaling(round(Fraction(1 << shift, length)), shift)


class Sizer:
    """Vectors come after their operands. Each one's 2-norm leaves a bit spare, so a dot has 60 bits."""

    def __init__(self, vectors: Iterable[Vector], centring: Centring, pieces: Pieces, words: Words) -> None:
        self.pieces, self.words, self._centring = pieces, words, centring
        self._deviation, self._room = max(centring.deviations.values()), 1 << (words.bits - 2)
        self.of: dict[Vector, Sized] = {}
        self.size = cache(self._size)
        self.error = cache(lambda entries: self.of[entries.vector].error(entries))
        self._recurrence = cache(
            lambda waves: Recurrence(waves, self.of[waves.folded], self._deviation, pieces, words)
        )
        for vector in vectors:
            self.of[vector] = sized = self._sized(vector)
            if (sized.size + self.error(vector.whole)).at(self._deviation) > sized.step * self._room:
                raise TooCoarseError

    @property
    def tables(self) -> list[Table]:
        found = []
        for sized in self.of.values():
            if isinstance(sized, SizedWaves):
                found += [sized.starts, *(chain.bend for chain in sized.chains), sized.gains]
            elif isinstance(sized, SizedProduct):
                found.append(sized.table)
        return found

    @property
    def basis_pairs(self) -> int:
        """How many pairs the tables reach: T₁ and T₂, T₂ and T₃, and so on."""
        stored = (each for table in self.tables for each in table.stored)
        return max((each.powers + 2 * each.pairs - 2 for each in stored if each.pairs), default=0)

    def _sized(self, vector: Vector) -> Sized:
        match vector:
            case WaveSums():
                return self._recurrence(vector).waves()
            case RampSums():
                return self._recurrence(vector.waves).ramps(vector)
            case One():
                return Sized(Fraction(2, self._room), Bound(constant=Fraction(1)), [Bound()])
            case VectorSum():
                return self._sum(vector)
            case Product():
                return self._product(vector)
        assert isinstance(vector, Samples | Folded)
        size, centring = Bound(root_above(Fraction(vector.length))), self._centring
        is_whole = centring.is_mean or all(zero.denominator == 1 for zero in centring.zeros.values())
        step = Fraction(1) if is_whole and not self.words.is_wide else min(Fraction(1), self._step_for(size))
        return Sized(step, size, [Bound(constant=ZERO if is_whole else step / 2)] * vector.length)

    def _step_for(self, size: Bound) -> Fraction:
        return power_of_two(ceil_log2(size.at(self._deviation) * _ROOM / self._room))

    def _size(self, entries: Slice) -> Bound:
        """The total of centred samples is small, so what comes from the sums owes little to the first."""
        vector, rows = entries.vector, entries.places
        known = [self.of[vector].size]
        if isinstance(vector, WaveSums) and entries == vector.whole.part(0, 1):
            return Bound(constant=vector.folded.length * vector.total_factor)
        if isinstance(vector, WaveSums | VectorSum):
            known.append(self._through(vector.gram, rows))
        if isinstance(vector, Product) and isinstance(vector.operand.vector, WaveSums) and not vector.addend:
            total, waves = vector.operand.part(0, 1), vector.operand.part(1, vector.operand.length - 1)
            parts = (
                self.size(each) * self.pieces.norm(vector.matrix, rows, each.places) for each in (total, waves)
            )
            known.append(sum(parts, Bound()))
        return min(known, key=lambda each: each.slope)

    def _through(self, gram: Matrix, rows: slice = ALL) -> Bound:
        return next(iter(self.of.values())).size * root_above(self.pieces.norm(gram, rows, rows))

    def _sum(self, vector: VectorSum) -> Sized:
        """A part in finer steps is rounded down."""
        parts, size = [self.of[each.vector] for each in vector.parts], self._through(vector.gram)
        step = max(self._step_for(size), *(part.step for part in parts))
        rounding = Bound(constant=step * sum(part.step < step for part in parts))
        return Sized(step, size, [a + b + rounding for a, b in zip(*(part.errors for part in parts), strict=True)])

    def _product(self, vector: Product) -> SizedProduct:
        operand, addend, words = self.of[vector.operand.vector], vector.addend, self.words
        size = operand.size * self.pieces.norm(vector.matrix) + (self.size(addend) if addend else Bound())
        if vector.gram:
            size = min(size, self._through(vector.gram), key=lambda each: each.slope)
        step, product_step = self._step_for(size), operand.step * (1 << words.dropped_in_rows)
        table = table_of(
            vector.matrix, self.pieces, words, step * self._room / product_step / (1 << (words.sum_bits - 2))
        )
        sum_step, columns = table.step * product_step, vector.operand.length
        shift = max(0, floor_log2(step / sum_step))
        lift = floor_log2(self.of[addend.vector].step / sum_step) if addend else 0
        if lift > words.sum_bits - 2:
            raise TooCoarseError
        given, held = operand.errors[vector.operand.places], operand.size + self.error(vector.operand)
        errors, starts = [], []
        for row in range(vector.length):
            entries = slice(row * columns, (row + 1) * columns)
            # Each product that is rounded down loses up to a step, and the start makes up for half of that.
            lost = bool(words.dropped_in_rows) * table.products_in(row)
            starts.append(lost // 2 + (1 << shift >> 1))
            rounding = sum_step * ((lost + 1) // 2 + (1 << shift >> 1) + (lift < 0))
            error = held * norm(table.errors[entries]) + Bound(constant=rounding)
            if any(each.slope or each.constant for each in given):
                error = sum(
                    (each * factor for each, factor in zip(given, table.sizes[entries], strict=True)), error
                )
            errors.append(
                norm_of([error + self.of[addend.vector].errors[addend.start + row] if addend else error])
            )
        return SizedProduct(sum_step * (1 << shift), size, errors, table, starts, lift, shift)

    def dot_step(self, dot: Dot) -> Fraction:
        """Folded samples' products are summed as they are read, in counts."""
        left, right = (each.entries.vector for each in dot)
        if isinstance(left, Folded):
            return Fraction(1)
        return self.of[left].step * self.of[right].step * (1 << self.words.dropped)

    def dot_rounding(self, dot: Dot) -> Fraction:
        is_exact = isinstance(dot.left.entries.vector, Folded) or not self.words.dropped
        return ZERO if is_exact else self.dot_step(dot) * dot.left.entries.length

    def dot_error(self, dot: Dot, sizes: Mapping[Slice, Bound]) -> PairBound:
        """`sizes` are known better than those of the whole vectors."""
        left, right = (sizes.get(each.entries) or self.size(each.entries) for each in dot)
        first, second = (self.error(each.entries) for each in dot)
        error = PairBound.of(first, right + second).plus(PairBound.of(left, second))
        return error.plus(PairBound(constant=self.dot_rounding(dot)))
