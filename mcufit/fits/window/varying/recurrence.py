"""Each harmonic by one recurrence, and the errors of its sums.

The wave is the cosine. A step is slope += bend · wave, twice, and then wave += slope. Between those two kicks, the
slope is −sin θ times the sine.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import ceil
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
_MOST_SHARED = 2  # all harmonics but the slowest give up a shift of so many bits, and so share their code
_STEEPEST = Fraction(7, 4)  # a slope's sums over the sine's, which leave a bit of their word spare


class Chain(NamedTuple):
    """The recurrence of one harmonic. Its slope has `shift` more fraction bits than its wave."""

    bend: Table
    shift: int
    error: Fraction  # the 2-norm of the errors along the folded samples, of the cosine or of the sine
    sine: Fraction  # the most that sin θ can be
    spare: int  # bits by which a slope's sum moves up, before it is multiplied by its gain
    lift: int  # and those by which the high half of that product does


@dataclass(frozen=True)
class SizedSums(Sized):
    """Each sum starts at `start`, adds its products, and is shifted down."""

    start: int
    shift: int


@dataclass(frozen=True)
class SizedWaves(SizedSums):
    starts: Table
    gains: Table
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
        self._gains = table_of(waves.gains, pieces, words, Fraction(0))
        self._size = folded.size * root_above(pieces.norm(waves.gram))
        self._chains = tuple(map(self._chain, range(len(waves.bends))))

    def _chain(self, place: int) -> Chain:
        words, step, ends = self._words, self._starts.step, [rational(end) for end in self._waves.turns[place]]
        half_sine, half_cosine = arb.sin_cos_pi_fmpq(ends[1])
        steepest = above(2 * half_sine) * self._amplitude
        sines = [arb.sin_pi_fmpq(2 * end) for end in ends]
        sine = Fraction(1) if 4 * ends[0] < 1 < 4 * ends[1] else max(map(above, sines))
        # No part of a sum with either half of the folded samples passes the size of all the sums.
        room = step * self._product_step * (1 << (words.sum_bits - 1)) / self._size.at(self._deviation)
        most = floor_log2(min(words.type.high * step / steepest, min(room, _STEEPEST) / sine) / _ROOM)
        most = min(most, floor_log2(1 / (4 * _ROOM * above(half_sine) ** 2)))
        if words.is_short and 0 < most <= _MOST_SHARED and self._waves.turns[place] != min(self._waves.turns):
            most = 0
        bend = table_of(self._waves.bends[place], self._pieces, words, power_of_two(-words.bits - min(most, 30)))
        shift = -floor_log2(bend.step) - words.bits
        # An exact step turns the point (wave, slope / sin θ), and so keeps the length of its error. An error in a
        # kick adds at most 1 / sin θ times itself to that length, and one in the wave 1 / cos(θ/2) times itself.
        by_kick, by_wave = max(above(1 / each) for each in sines), above(1 / half_cosine)
        in_kick = step * power_of_two(-shift) + bend.errors[0] * self._amplitude * _ROOM
        start = self._starts.errors[place] * by_wave + in_kick * by_kick
        growth = 2 * in_kick * by_kick + step * (shift > 0) * by_wave
        if 2 * (start + growth * self._half) > self._amplitude * (_ROOM - 1):
            raise TooCoarseError
        n = self._half
        squares = n * start**2 + start * growth * n * (n - 1) + growth**2 * (n - 1) * n * (2 * n - 1) / 6
        spare = min(floor_log2(_STEEPEST / (_ROOM * sine)) - shift, words.bits - 2)
        lift = floor_log2(self._gains.step) + words.bits - shift - spare - self._waves.levels[place]
        return Chain(bend, shift, root_above(squares), sine, spare, lift)

    def _sums(self, size: Bound, entries: Iterable[tuple[int, bool]], doubt: Fraction, start: int) -> SizedSums:
        """Each entry has its harmonic's place, and says whether it is a sum with the sine.

        Rounding the products moves a sum that has this start by at most `doubt` steps.
        """
        sum_step = self._starts.step * self._product_step
        shift = max(0, ceil_log2(size.at(self._deviation) * _ROOM / sum_step) - (self._words.bits - 2))
        step, rounding, errors = sum_step * (1 << shift), sum_step * (doubt + (1 << shift >> 1)), []
        for place, is_sine in entries:
            chain, unit = self._chains[place], power_of_two(-self._waves.levels[place])
            # Folding can raise the samples' 2-norm by √2.
            error = self._folded.size * (chain.error * root_above(Fraction(2)))
            if is_sine:
                error += Bound(constant=rounding * power_of_two(-chain.shift) * self._gains.sizes[place] * unit)
                error += (size + error) * (chain.sine * self._gains.errors[place] * unit)
            errors.append(error + Bound(constant=step * (1 << max(chain.lift, 0)) if is_sine else rounding))
        return SizedSums(step, size, errors, start + (1 << shift >> 1), shift)

    def waves(self) -> SizedWaves:
        lost = self._half * bool(self._words.dropped_in_sums)
        entries = product(range(len(self._chains)), (False, True))
        sums = self._sums(self._size, entries, Fraction(lost + 1, 2), lost // 2)
        multiplier, divisor = (self._waves.total_factor / sums.step).as_integer_ratio()
        total, errors = (
            Scaling(multiplier, divisor.bit_length() - 1),
            [Bound(constant=sums.step * (divisor > 1)), *sums.errors],
        )
        return SizedWaves(
            sums.step, sums.size, errors, sums.start, sums.shift, self._starts, self._gains, self._chains, total
        )

    def ramps(self, ramps: RampSums) -> SizedSums:
        """With T the total of the products, and h of them, Σ j·product = (2h + j₀)·T − 2·Σ the totals so far.

        Both parts are rounded down after a shift, and the second is so for each of its terms.
        """
        n, entries = self._length, [(ramps.harmonic, True), (ramps.harmonic, False)]
        reach = self._amplitude * root_above(Fraction(n * (n * n - 1), 3)) / (1 << ramps.shift)
        # Each product that is rounded down loses up to j / 2**shift, and all the j add up to at most h².
        lost = 1 + ceil(Fraction(self._half**2, 1 << ramps.shift)) * bool(self._words.dropped_in_sums)
        doubt, start = Fraction(lost + self._half + 1, 2), (lost - self._half) // 2
        return self._sums(self._folded.size * reach, entries, doubt, start)
