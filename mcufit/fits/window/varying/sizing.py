"""Plan: the step of each vector, and the proof of its size and its errors at every value of the parameter."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from mcufit.exact.scale import Scaling, ceil_log2, floor_log2, norm, power_of_two, root_above
from mcufit.fits.window.varying.bounds import ZERO, Bound, PairBound, Sized, TooCoarseError, norm_of
from mcufit.fits.window.varying.pieces import Pieces
from mcufit.fits.window.varying.recurrence import Recurrence, SizedWaves
from mcufit.fits.window.varying.tables import Table, table_of
from mcufit.fits.window.varying.vectors import Dot, Folded, Product, RampSums, Samples, Slice, Vector, WaveSums
from mcufit.fits.window.varying.words import Words
from mcufit.spec.channel import Signal

_ROOM = Fraction(33, 32)  # for the errors, in each word


@dataclass(frozen=True)
class SizedProduct(Sized):
    """An entry is (start + its products + the addend · 2**lift) >> shift."""

    table: Table
    start: int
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
                found += [sized.starts, *(chain.bend for chain in sized.chains)]
            elif isinstance(sized, SizedProduct):
                found.append(sized.table)
        return found

    def _sized(self, vector: Vector) -> Sized:
        match vector:
            case WaveSums():
                return self._recurrence(vector).waves()
            case RampSums():
                return self._recurrence(vector.waves).ramps(vector)
            case Product():
                return self._product(vector)
        assert isinstance(vector, Samples | Folded)
        size, centring = Bound(root_above(Fraction(vector.length))), self._centring
        is_whole = centring.is_mean or all(zero.denominator == 1 for zero in centring.zeros.values())
        step = Fraction(1) if is_whole and not self.words.is_wide else min(Fraction(1), self._step_for(size))
        return Sized(step, size, [Bound(constant=ZERO if is_whole else step / 2)] * vector.length)

    def _step_for(self, size: Bound) -> Fraction:
        return power_of_two(ceil_log2(size.at(self._deviation) * _ROOM / self._room))

    def size(self, entries: Slice) -> Bound:
        return self.of[entries.vector].size

    def _product(self, vector: Product) -> SizedProduct:
        operand, addend, words = self.of[vector.operand.vector], vector.addend, self.words
        size = operand.size * self.pieces.norm(vector.matrix) + (self.size(addend) if addend else Bound())
        if vector.gram:
            samples = next(iter(self.of.values())).size
            size = min(size, samples * root_above(self.pieces.norm(vector.gram)), key=lambda each: each.slope)
        step, product_step = self._step_for(size), operand.step * (1 << words.dropped)
        table = table_of(vector.matrix, self.pieces, words, step * self._room / product_step / (1 << 62))
        sum_step, columns = table.step * product_step, vector.operand.length
        shift = max(0, floor_log2(step / sum_step))
        lift = floor_log2(self.of[addend.vector].step / sum_step) if addend else 0
        if lift > 62:
            raise TooCoarseError
        rounding = sum_step * (Fraction(1 << shift >> 1) + columns * bool(words.dropped) + (lift < 0))
        given, held = operand.errors[vector.operand.places], operand.size + self.error(vector.operand)
        errors = []
        for row in range(vector.length):
            entries = slice(row * columns, (row + 1) * columns)
            error = held * norm(table.errors[entries]) + Bound(constant=rounding)
            if any(each.slope or each.constant for each in given):
                error = sum(
                    (each * factor for each, factor in zip(given, table.sizes[entries], strict=True)), error
                )
            errors.append(
                norm_of([error + self.of[addend.vector].errors[addend.start + row] if addend else error])
            )
        return SizedProduct(sum_step * (1 << shift), size, errors, table, 1 << shift >> 1, lift, shift)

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
