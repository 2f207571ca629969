"""Each wave by Reinsch's recurrence, slope += bend · wave and wave += slope, and the errors of its sums."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from flint import arb

from mcufit.exact.real import above, rational
from mcufit.exact.scale import Scaling, ceil_log2, floor_log2, power_of_two, root_above
from mcufit.fits.window.varying.bounds import Bound, Sized, TooCoarseError
from mcufit.fits.window.varying.pieces import Pieces
from mcufit.fits.window.varying.tables import Table, table_of
from mcufit.fits.window.varying.vectors import RampSums, WaveSums
from mcufit.fits.window.varying.words import Words

_ROOM = Fraction(33, 32)  # for the errors, in each word
_SHARED_SHIFT = -2


class Chain(NamedTuple):
    """The recurrence of one harmonic. Its slope has `shift` more fraction bits than its wave."""

    bend: Table
    shift: int
    error: Fraction  # the 2-norm of the wave's errors along the folded samples


@dataclass(frozen=True)
class SizedSums(Sized):
    """Each sum starts at `start`, adds its products, and is shifted down."""

    start: int
    shift: int


@dataclass(frozen=True)
class SizedWaves(SizedSums):
    starts: Table
    chains: tuple[Chain, ...]
    total: Scaling  # from the samples' total to the first entry


class Recurrence:
    """`folded` is the samples' plan, and `deviation` the most that ρ can be."""

    def __init__(self, waves: WaveSums, folded: Sized, deviation: Fraction, pieces: Pieces, words: Words) -> None:
        self._waves, self._folded, self._deviation, self._pieces, self._words = (
            waves,
            folded,
            deviation,
            pieces,
            words,
        )
        self._length = waves.folded.length
        self._half = (self._length + 1) // 2
        self._amplitude = root_above(Fraction(2, self._length))
        self._product_step = folded.step * (1 << words.dropped_in_sums)
        largest = self._amplitude * self._length * deviation * _ROOM
        least = max(
            self._amplitude * _ROOM / words.type.high, largest / self._product_step / (1 << (words.sum_bits - 1))
        )
        self._starts = table_of(waves.starts, pieces, words, least)
        self._chains = tuple(map(self._chain, range(len(waves.bends))))

    def _chain(self, place: int) -> Chain:
        words, step, ends = self._words, self._starts.step, [rational(end) for end in self._waves.turns[place]]
        half_sine, half_cosine = arb.sin_cos_pi_fmpq(ends[1])
        steepest = above(2 * half_sine) * self._amplitude
        most = floor_log2(words.type.high * step / (steepest * _ROOM))
        if words.is_short:
            # Harmonics of one shift share their code. With a bit spare in the bend, Armv6-M carries one sum less.
            most = min(most, floor_log2(1 / (4 * _ROOM * above(2 * half_sine) ** 2)))
            most = _SHARED_SHIFT if 0 < most - _SHARED_SHIFT <= 2 else most
        bend = table_of(self._waves.bends[place], self._pieces, words, power_of_two(-words.bits - min(most, 30)))
        shift = -floor_log2(bend.step) - words.bits
        # An error in the slope moves the wave m steps on by sin(mθ) / sin θ times itself, and one in the wave by
        # cos((m + 1/2)θ) / cos(θ/2).
        by_slope = min(Fraction(self._half), max(above(1 / arb.sin_pi_fmpq(2 * end)) for end in ends))
        by_wave = min(Fraction(2 * self._half + 1), above(1 / half_cosine))
        slope_step, first = step * power_of_two(-shift), max(self._starts.errors[2 * place : 2 * place + 2])
        in_slope = slope_step + bend.errors[0] * self._amplitude * _ROOM
        start = first * by_wave + (2 * first + in_slope + slope_step) * by_slope
        growth = in_slope * by_slope + step * (shift > 0) * by_wave
        if 2 * (start + growth * self._half) + step > min(steepest, self._amplitude) * (_ROOM - 1):
            raise TooCoarseError
        n = self._half
        squares = n * start**2 + start * growth * n * (n - 1) + growth**2 * (n - 1) * n * (2 * n - 1) / 6
        return Chain(bend, shift, root_above(squares))

    def _sums(self, size: Bound, errors: list[Fraction], doubt: Fraction, start: int) -> SizedSums:
        """From the 2-norm of the errors in each sum's weights. Folding can raise the samples' by √2.

        Rounding the products moves a sum that has this start by at most `doubt` steps.
        """
        sum_step = self._starts.step * self._product_step
        shift = max(0, ceil_log2(size.at(self._deviation) * _ROOM / sum_step) - (self._words.bits - 2))
        rounding = sum_step * (doubt + (1 << shift >> 1))
        bounds = [
            self._folded.size * (error * root_above(Fraction(2))) + Bound(constant=rounding) for error in errors
        ]
        return SizedSums(sum_step * (1 << shift), size, bounds, start + (1 << shift >> 1), shift)

    def waves(self) -> SizedWaves:
        size = self._folded.size * root_above(self._pieces.norm(self._waves.gram))
        lost = self._half * bool(self._words.dropped_in_sums)
        errors_of_waves = [chain.error for chain in self._chains for _ in range(2)]
        sums = self._sums(size, errors_of_waves, Fraction(lost + 1, 2), lost // 2)
        multiplier, divisor = (self._waves.total_factor / sums.step).as_integer_ratio()
        total, errors = (
            Scaling(multiplier, divisor.bit_length() - 1),
            [Bound(constant=sums.step * (divisor > 1)), *sums.errors],
        )
        return SizedWaves(sums.step, size, errors, sums.start, sums.shift, self._starts, self._chains, total)

    def ramps(self, ramps: RampSums) -> SizedSums:
        """With T the total of the products, and h of them, Σ j·product = (2h + j₀)·T − 2·Σ the totals so far.

        Both parts are rounded down after a shift, and the second is so for each of its terms.
        """
        n, error = self._length, self._chains[ramps.harmonic].error
        reach = self._amplitude * root_above(Fraction(n * (n * n - 1), 3)) / (1 << ramps.shift)
        # No j reaches 2**shift, so the products' own roundings add up to less than half a step for each.
        lost = self._half * bool(self._words.dropped_in_sums)
        return self._sums(
            self._folded.size * reach, [error] * 2, Fraction(lost + self._half + 3, 2), -(self._half // 2)
        )
