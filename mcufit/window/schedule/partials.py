"""64-bit sums of products, for cores on which a long multiply is slow or missing.

Products of narrow enough parts gather in words, and each word moves into the 64-bit sum before it can overflow.
"""

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Span
from mcufit.window.schedule.builder import Builder, fits, plus, times
from mcufit.window.schedule.digits import Track

_PRODUCT_BITS = 29  # so that a word gathers at least a few
_WEIGHT_CUT = 16

Part = tuple[int, int | str]
"""How far up a part lies, and the part."""


def _bits(span: Span | None) -> int:
    assert span is not None
    return (max(span[1], 0) - min(span[0], 0)).bit_length()


class Partials:
    """Accumulates into 64-bit variables. Call `flush` before one is read, and at the end of a loop's body."""

    def __init__(self, code: Builder) -> None:
        self._code = code
        self._words: dict[str, tuple[str, int]] = {}  # each one's sum, and its place in it
        self._weight_bits: dict[str, int] = {}
        self._value_parts: dict[str, list[Part]] = {}

    def add(self, track: Track, weight: int | str, value: str) -> None:
        code, total = self._code, track.name
        if total not in self._weight_bits:
            self._weight_bits[total] = max(map(abs, track.weights)).bit_length() + 1
        weight_bits, value_bits = self._weight_bits[total], _bits(code.span(value))
        weights: list[Part] = [(0, weight)]
        values: list[Part] = [(0, value)]
        if weight_bits + value_bits > _PRODUCT_BITS + 1:
            if code.isa is not Isa.BASELINE:
                code.add(total, code.so_far(total), weight, value, wide=True)
                return
            half = -(-weight_bits // 2)
            if half + value_bits <= _PRODUCT_BITS:
                weights = self._split_weight(weight, half)
            else:
                weights = self._split_weight(weight, _WEIGHT_CUT) if weight_bits > _WEIGHT_CUT + 1 else weights
                values = self._split_value(value, value_bits)
        for weight_place, weight_part in weights:
            for value_place, value_part in values:
                if weight_part:
                    self._gather(total, weight_place + value_place, weight_part, str(value_part))

    def flush(self) -> None:
        for word in list(self._words):
            self._flush(word)
        self._value_parts.clear()

    def _split_weight(self, weight: int | str, cut: int) -> list[Part]:
        if isinstance(weight, int):
            high, low = divmod(weight, 1 << cut)
            return [(0, low), (cut, high)]
        code = self._code
        low_part = code.named(f"{weight}_low", code.bits(weight, 0, cut))
        return [(0, low_part), (cut, code.named(f"{weight}_high", code.bits(weight, cut)))]

    def _split_value(self, value: str, bits: int) -> list[Part]:
        if value not in self._value_parts:
            count = -(-bits // (_PRODUCT_BITS - _WEIGHT_CUT))
            if count == 1:
                return [(0, value)]
            cut = -(-bits // count)
            parts = (self._code.bits(value, k * cut, cut if k < count - 1 else None) for k in range(count))
            self._value_parts[value] = [
                (part.shift, self._code.named(f"{value}_part{k}", part)) for k, part in enumerate(parts)
            ]
        return self._value_parts[value]

    def _gather(self, total: str, place: int, weight: int | str, value: str) -> None:
        code, word = self._code, f"{total}_bit{place}"
        if word in self._words:
            span = plus(code.span(word), times(code.span(weight), code.span(value)))
            if not (fits(span, INT32) or fits(span, UINT32)):
                self._flush(word)
        self._words[word] = total, place
        code.add(word, code.so_far(word), weight, value)

    def _flush(self, word: str) -> None:
        total, place = self._words.pop(word)
        self._code.add(total, self._code.so_far(total), 1 << place, word, wide=True)
        self._code.forget(word)
