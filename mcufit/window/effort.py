"""A count of a plan's work that is the same for every core: enough to tell when a shared basis clearly pays.

The unit is one add. A product includes fetching its weight.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcufit.fixed.types import INT16, INT32
from mcufit.spec.channel import Channel
from mcufit.window.plan import Linear, Sum
from mcufit.window.schedule.folds import foldings, strands

_CALL = 15  # instructions that any plan takes
_MIRROR_IMAGE = 6  # instructions to load a vector backward and fold it


class Walk(NamedTuple):
    """What the work of a sum depends on. `pattern` has equal and opposite entries where the weights do."""

    pattern: tuple[int, ...]
    largest: int
    wide: bool


class Product(NamedTuple):
    """One of the mix's: the 32-bit multiplies that its multiplier makes, and whether its sum is wide."""

    words: int
    wide: bool


class Effort(NamedTuple):
    """For a window in one piece; for a ring, which folds nothing; and for a vector unit, in instructions."""

    whole: float
    ring: float
    vector: float


def walk_of(total: Sum) -> Walk:
    return Walk(total.weights, max(map(abs, total.weights)), total.wide)


def products_of(linears: Iterable[Linear]) -> list[Product]:
    def words(multiplier: int) -> int:
        digits = abs(multiplier) // (multiplier & -multiplier or 1)
        return (digits > 1) + (digits > INT32.high)

    return [Product(words(m), total.wide) for linear in linears for m, total in linear.products]


def effort(walks: Sequence[Walk], products: Sequence[Product], signal: Channel) -> Effort:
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

    lanes = 8 if signal.c_type.bits <= 16 and all(walk.largest <= INT16.high for walk in walks) else 4
    a_vector = 1.0 + sum(1 + (walk.largest > 1) for walk in walks)
    if is_mirrored:
        a_vector = min(a_vector, (a_vector + _MIRROR_IMAGE) / 2)
    mixing = sum((14 * words or 3) if wide else (3 * words or 1) for words, wide in products)
    return Effort(whole + rest, length * sum(prices) + rest, _CALL + length / lanes * a_vector + mixing)


def _weighing(walk: Walk, signal: Channel) -> float:
    if walk.largest == 1:
        return 1.5 if walk.wide else 1
    if not walk.wide:
        return 3 if walk.largest <= INT16.high else 3.5
    if walk.largest * (signal.high - signal.low) <= INT32.high:
        return 4
    if walk.largest <= INT16.high:
        return 5.5 if signal.c_type.bits <= 16 else 6.5
    return 7 if walk.largest <= INT32.high else 14
