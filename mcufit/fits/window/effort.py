"""A count of a plan's work on three sorts of scalar core: enough to tell which of two plans is cheaper.

It decides users' bits, so it is the planner's own and does not follow the scheduler. The unit is one add.
"""

from collections.abc import Iterable, Sequence
from math import ceil, comb, inf, prod, sqrt
from typing import NamedTuple

from mcufit.exact.types import INT16, INT32
from mcufit.fits.window.plan import Linear, Sum
from mcufit.fits.window.symmetry import Folding, foldings, main_segment, strands
from mcufit.spec.channel import Channel

_CALL = 20
_REGISTERS = 8  # for sums, in one pass over the window
_LONGEST_BLOCK = 48  # samples


class _Core(NamedTuple):
    """What each step takes. A product includes fetching its weight."""

    load: float
    product: float
    carry: float  # a word into a 64-bit sum
    split_product: float  # of a weight in two halves
    long_product: float
    long_multiplier: float  # in the mix, on a word
    has_lanes: bool = False


_CORES = _Core(2.3, 3.8, 2.5, 9, 20, 20), _Core(1.3, 3, 1, 6, 6, 8), _Core(1.3, 2, 0, 2, 2, 4, has_lanes=True)


class SumShape(NamedTuple):
    """What the work of a sum depends on. `pattern` has equal and opposite entries where the weights do."""

    pattern: tuple[int, ...]
    largest: int
    wide: bool
    degree: int | None = None


class MixProduct(NamedTuple):
    """The bits of a multiplier, without its trailing zeros, and those of what it multiplies."""

    multiplier: int
    value: int


def shape_of(total: Sum) -> SumShape:
    return SumShape(total.weights, max(map(abs, total.weights)), total.wide, total.degree)


def mix_product(multiplier: int, total: Sum) -> MixProduct:
    digits = abs(multiplier) // (multiplier & -multiplier or 1)
    return MixProduct(digits.bit_length(), (max(map(abs, total.span)) >> total.dropped).bit_length())


def products_of(linears: Iterable[Linear]) -> list[MixProduct]:
    return [mix_product(*product) for linear in linears for product in linear.products]


def effort(shapes: Sequence[SumShape], products: Sequence[MixProduct], signal: Channel) -> float:
    """The product over the cores, on each of which the cheapest way counts."""
    plain, *folded = foldings(tuple(shape.pattern for shape in shapes))
    ways = [_Dots(shapes, folding, signal) for folding in (plain, *folded[-1:])]
    totals = [
        min(_running(shapes, signal, core), *(way.work(core) for way in ways))
        + sum(_mixing(product, core) for product in products)
        + _CALL
        for core in _CORES
    ]
    return prod(totals)


def _mixing(product: MixProduct, core: _Core) -> float:
    words = [ceil(bits / INT32.high.bit_length()) for bits in product]
    if product.multiplier <= 1:
        return 2 * words[1]
    return 4 if sum(product) <= INT32.bits else core.long_multiplier * (1.4 * prod(words) - 0.4)


def _running(shapes: Sequence[SumShape], signal: Channel, core: _Core) -> float:
    """Polynomials as running sums. Levels that outgrow a word take two, or go in blocks that are then weighed."""
    degrees = [shape.degree for shape in shapes if shape.degree is not None]
    if len(degrees) < len(shapes):
        return inf
    length, levels, reach = len(shapes[0].pattern), max(degrees) + 1, max(map(abs, signal.range))
    block = max(1, sum(comb(size, levels) * reach <= INT32.high for size in range(_LONGEST_BLOCK)))
    weighing = sum(
        (degree + 1) * (core.long_product * (1 + (shape.largest > INT32.high)) if shape.wide else core.product)
        for shape, degree in zip(shapes, degrees, strict=True)
    )
    work = length * (core.load + levels) + weighing
    if not any(shape.wide for shape in shapes):
        return work
    wide_levels = sum(comb(length, level + 1) * reach > INT32.high for level in range(levels))
    return work + min(length // block * weighing, length * wide_levels * max(1, core.carry) + weighing / 2)


class _Dots:
    """Dot products under one folding."""

    def __init__(self, shapes: Sequence[SumShape], folding: Folding, signal: Channel) -> None:
        self._shapes, self._signal, self._length = shapes, signal, len(shapes[0].pattern)
        self._legs = main_segment(folding).legs
        self._folds, self._products = 0, [0] * len(shapes)
        for segment in folding:
            parts = [strands(shape.pattern, segment) for shape in shapes]
            signs = {strand.signs for each in parts for strand in each}
            folds = {each[: k + 1] for each in signs for k in range(len(each)) if each[k] and any(each[:k])}
            self._folds += len(segment.indices) * len(folds)
            for k, each in enumerate(parts):
                self._products[k] += len(segment.indices) * len(each)

    def work(self, core: _Core) -> float:
        passes = ceil(sum(1 + shape.wide for shape in self._shapes) / _REGISTERS)
        counted = list(zip(self._shapes, self._products, strict=True))
        singly = self._folds + sum(count * self._product(shape, core) for shape, count in counted)
        singly += passes * self._length * core.load
        if not (core.has_lanes and self._signal.c_type.bits == INT16.bits):
            return singly
        # A word of two weights serves each leg that its lanes cannot take in.
        legs = len(self._legs) if self._reach > INT16.high else min(len(self._legs), 1.5)
        digits = sum(count * ceil(shape.largest.bit_length() / 15) for shape, count in counted)
        return min(singly, (passes * self._length * core.load + digits * (1 + legs)) / 2)

    @property
    def _reach(self) -> int:
        """Of a folded sample, less the middle of its range."""
        return len(self._legs) * (self._signal.high - self._signal.low + 1) // 2

    def _product(self, shape: SumShape, core: _Core) -> float:
        is_level = shape.largest == 1 or (shape.degree == 1 and len(self._legs) == 1)
        price = 1 if is_level else core.product
        if not shape.wide:
            return price
        if in_a_word := INT32.high // max(1, shape.largest * self._reach):
            return price + core.carry / sqrt(in_a_word)
        if is_level:
            return price + core.carry
        is_split = shape.largest.bit_length() // 2 + self._reach.bit_length() < 30
        return core.split_product if is_split or shape.largest <= INT16.high else core.long_product
