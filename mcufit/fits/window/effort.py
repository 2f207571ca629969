"""A count of a plan's work that is the same for every core: enough to tell when a shared basis clearly pays.

The unit is one add. A product includes fetching its weight.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from mcufit.cores import VECTOR_BITS
from mcufit.exact.types import INT16, INT32, IntType
from mcufit.fits.window.plan import Linear, Sum
from mcufit.fits.window.symmetry import foldings, strands
from mcufit.spec.channel import Channel

_CALL = 15  # instructions that any plan takes
_MIRROR_IMAGE = 6  # instructions to load a vector backward and fold it


class SumShape(NamedTuple):
    """What the work of a sum depends on. `pattern` has equal and opposite entries where the weights do."""

    pattern: tuple[int, ...]
    largest: int
    wide: bool


class MixProduct(NamedTuple):
    """One of the mix's: the 32-bit multiplies that its multiplier makes, and whether its sum is wide."""

    words: int
    wide: bool


class Effort(NamedTuple):
    """For a window in one piece; for a ring, which folds nothing; and for a vector unit, in instructions."""

    whole: float
    ring: float
    vector: float

    def improves_on(self, other: "Effort") -> bool:
        """Clearly less for a whole window, and for the others no more than about one multiply worse."""
        keeps_up = self.ring <= 1.04 * other.ring + 4 and self.vector <= 1.04 * other.vector + 4
        return self.whole <= 0.92 * other.whole and keeps_up


def walk_of(total: Sum) -> SumShape:
    return SumShape(total.weights, max(map(abs, total.weights)), total.wide)


def products_of(linears: Iterable[Linear]) -> list[MixProduct]:
    def words(multiplier: int) -> int:
        digits = abs(multiplier) // (multiplier & -multiplier or 1)
        return (digits > 1) + (digits > INT32.high)

    return [MixProduct(words(m), total.wide) for linear in linears for m, total in linear.products]


def effort(walks: Sequence[SumShape], products: Sequence[MixProduct], signal: Channel) -> Effort:
    length = len(walks[0].pattern)
    prices = [_weighing(walk, signal) for walk in walks]
    whole, is_mirrored = 0.0, False
    for segment in foldings(tuple(walk.pattern for walk in walks))[-1]:
        parts = [strands(walk.pattern, segment) for walk in walks]
        signs = {strand.signs for each in parts for strand in each}
        folds = len({each[: k + 1] for each in signs for k in range(len(each)) if each[k] and any(each[:k])})
        weighing = sum(len(each) * price for each, price in zip(parts, prices, strict=True))
        whole += len(segment.indices) * (weighing + folds)
        is_mirrored |= segment.legs[-1].direction < 0 and all(map(all, signs))
    rest = length + sum((18 * words or 3) if wide else (8 * words or 1) for words, wide in products)
    weighing = min(_vector_weighing(walks, signal, lane, is_mirrored) for lane in (INT16, INT32))
    mixing = sum((14 * words or 3) if wide else (5 * words or 1) for words, wide in products)
    return Effort(whole + rest, length * sum(prices) + rest, _CALL + length * weighing + mixing)


def _vector_weighing(walks: Sequence[SumShape], signal: Channel, lane: IntType, is_mirrored: bool) -> float:
    """Instructions for each sample: a load, and for each digit of the weights another and a multiply."""
    if signal.c_type.bits > lane.bits:
        return inf
    count = 1.0 + sum(1 if walk.largest == 1 else 2 if walk.largest <= lane.high else 4 for walk in walks)
    if is_mirrored and lane.holds(2 * signal.low, 2 * signal.high):
        count = min(count, (count + _MIRROR_IMAGE) / 2)
    return count * lane.bits / VECTOR_BITS


def _weighing(walk: SumShape, signal: Channel) -> float:
    if walk.largest == 1:
        return 1.5 if walk.wide else 1
    if not walk.wide:
        return 3 if walk.largest <= INT16.high else 3.5
    if walk.largest * (signal.high - signal.low) <= INT32.high:
        return 4
    if walk.largest <= INT16.high:
        return 5.5 if signal.c_type.bits <= 16 else 6.5
    return 7 if walk.largest <= INT32.high else 14
