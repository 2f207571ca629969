"""Sums of products, without long multiplies where those are slow or missing.

Products of narrow enough parts gather in words, and each word moves into the 64-bit sum before it can overflow.
"""

from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits_word, plus, times
from mcufit.exact.types import INT32
from mcufit.ir.builder import Builder, Value
from mcufit.schedule.dots.digits import Accumulator

_PRODUCT_BITS = 29  # of parts, so that a word gathers at least a few
_WEIGHT_CUT = 16
_ONE = "one"
_MOST_PARTS = 6  # of one product


class _Partial(NamedTuple):
    """Gathers products that lie `place` bits up. With a `cut`, its twin gathers those of the weights' high bits.

    It then holds whole products, which wrap, and `span` is of what remains once the twin's are taken away.
    """

    accumulator: Accumulator
    place: int
    cut: int
    span: Interval | None


def _bits(span: Interval | None) -> int:
    assert span is not None
    return (max(span[1], 0) - min(span[0], 0)).bit_length()


class Partials:
    """Accumulates accumulators, from `open` to `close`. Call `settle` before a loop and at the end of its body.

    On Armv6-M a carry ties a 64-bit sum to two low registers. So a sum is kept, where it can be, as its low word
    and a rough high part: the total of what was added, each with its low bits dropped. The two fix the sum.
    """

    def __init__(self, code: Builder) -> None:
        self._code = code
        self._accumulators: list[Accumulator] = []
        self._dropped: dict[str, int] = {}
        self._words: dict[str, _Partial] = {}
        self._weight_spans: dict[str, Interval] = {}
        self._value_parts: dict[str, list[tuple[int, str]]] = {}

    def open(self, accumulator: Accumulator, start: int) -> None:
        code, name = self._code, accumulator.name
        self._accumulators.append(accumulator)
        weights = (1,) if accumulator.below else accumulator.weights
        self._weight_spans[name] = min(weights), max(weights)
        if self._climbs_by_products(accumulator):
            code.set(_ONE, 1)
        dropped = max(map(abs, accumulator.span)).bit_length() - 30
        if (
            code.isa is Isa.BASELINE
            and accumulator.wide
            and (_MOST_PARTS * len(accumulator.weights)) << dropped < 1 << 31
        ):
            self._dropped[name] = dropped
            code.set(f"wrapped_{name}", INT32.wrap(start))
            code.set(f"rough_{name}", start >> dropped)
        elif start:
            code.set(name, start, wide=accumulator.wide)

    def add(self, accumulator: Accumulator, weight: int | str, value: str) -> None:
        code = self._code
        weights = self._weight_spans[accumulator.name]
        product = times(weights, code.span(value))
        is_plain = weights == (1, 1) and fits_word(times(product, (4, 4)))
        if not accumulator.wide or (code.isa in (Isa.DSP, None) and not (is_plain and code.isa)):
            weight = _ONE if self._climbs_by_products(accumulator) else weight
            code.add(accumulator.name, code.so_far(accumulator.name), weight, value, wide=accumulator.wide)
        elif fits_word(product) or weight == 1:
            self._gather(accumulator, 0, 0, weight, value)
        elif code.isa is not Isa.BASELINE:
            code.add(accumulator.name, code.so_far(accumulator.name), weight, value, wide=True)
        else:
            weight_bits, value_bits = _bits(weights), _bits(code.span(value))
            cut, values = -(-weight_bits // 2), [(0, value)]
            if cut + value_bits > _PRODUCT_BITS + 1:
                cut = cut if weight_bits > _WEIGHT_CUT + 1 else 0
                values = self._split_value(value, value_bits, _PRODUCT_BITS - (cut or weight_bits))
            for place, part in values:
                self._gather(accumulator, place, cut, weight, part)

    def settle(self) -> list[str]:
        """Leave nothing in the words, and return the variables that then hold the sums."""
        for word in list(self._words):
            self._flush(word)
        self._value_parts.clear()
        held = []
        for accumulator in self._accumulators:
            name, wide = accumulator.name, accumulator.wide
            held += [f"wrapped_{name}", f"rough_{name}"] if name in self._dropped else [name]
            if held[-1] not in self._code.spans:
                self._code.set(name, 0, wide=wide)
        return held

    def close(self) -> None:
        """Make each accumulator hold all that has been added to it."""
        code = self._code
        self.settle()
        for accumulator in self._accumulators:
            if dropped := self._dropped.get(accumulator.name):
                # Each add dropped less than 2**dropped, and all of them less than 2**31.
                low, rough, lost = f"wrapped_{accumulator.name}", f"rough_{accumulator.name}", 1 << 31
                code.define(rough, ((accumulator.span[0] - lost) >> dropped, accumulator.span[1] >> dropped))
                code.define(code.add(low, low, -1 << dropped, rough), (0, lost - 1))
                code.add(
                    accumulator.name,
                    code.add(accumulator.name, 0, 1 << dropped, rough, wide=True),
                    1,
                    low,
                    wide=True,
                )

    def _climbs_by_products(self, level: Accumulator) -> bool:
        """On the DSP extension, a long multiply by one is quicker than an add with carry."""
        below = (each.span for each in self._accumulators if each.name == level.below)
        return self._code.isa is Isa.DSP and level.wide and any(INT32.holds(*span) for span in below)

    def _split_value(self, value: str, bits: int, most: int) -> list[tuple[int, str]]:
        count = -(-bits // most)
        cut = -(-bits // count)
        if count == 1:
            return [(0, value)]
        stem = f"{value}_by{cut}"
        if stem not in self._value_parts:
            parts = (self._code.bits(value, k * cut, cut if k < count - 1 else None) for k in range(count))
            self._value_parts[stem] = [(p.shift, self._code.named(f"{stem}_{p.shift}", p)) for p in parts]
        return self._value_parts[stem]

    def _gather(self, accumulator: Accumulator, place: int, cut: int, weight: int | str, value: str) -> None:
        code, word = self._code, f"bit{place}_{accumulator.name}"
        twin = f"upper_{word}"
        low = times((0, (1 << cut) - 1) if cut else code.span(weight), code.span(value))
        upper: int | str = 0
        if cut and isinstance(weight, int):
            upper = weight >> cut
        elif cut:
            upper = f"{weight}_high"
            if not place:
                code.named(upper, code.bits(str(weight), cut))
        if word in self._words:
            high = plus(code.span(twin), times(code.span(upper), code.span(value))) if twin in code.spans else low
            before = self._words[word]
            if before.cut != cut or not (fits_word(plus(before.span, low)) and fits_word(high)):
                self._flush(word)
        span = plus(self._words[word].span, low) if word in self._words else low
        self._words[word] = _Partial(accumulator, place, cut, span)
        code.add(word, code.so_far(word), weight, value)
        if upper:
            code.add(twin, code.so_far(twin), upper, value)
        if not fits_word(plus(span, low)):  # it is unlikely to take another, and frees its register now
            self._flush(word)

    def _flush(self, word: str) -> None:
        code, (accumulator, place, cut, span) = self._code, self._words.pop(word)
        twin = f"upper_{word}"
        parts = [(place, word), (place + cut, twin)] if twin in code.spans else [(place, word)]
        if accumulator.name in self._dropped:
            low = f"wrapped_{accumulator.name}"
            code.add(low, low, 1 << place, word)
        if twin in code.spans:
            code.add(word, word, -1 << cut, twin)
        code.define(word, span)
        for up, part in parts:
            if (dropped := self._dropped.get(accumulator.name)) is None:
                code.add(accumulator.name, code.so_far(accumulator.name), 1 << up, part, wide=True)
            else:
                rough = f"rough_{accumulator.name}"
                value: Value = code.bits(part, dropped - up) if dropped > up else part
                code.add(rough, rough, 1 << max(0, up - dropped), value)
        code.forget(word, twin)
