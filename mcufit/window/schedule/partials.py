"""64-bit sums of products, for cores on which a long multiply is slow or missing.

Products of narrow enough parts gather in words, and each word moves into the 64-bit sum before it can overflow.
"""

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32
from mcufit.window.plan import Span
from mcufit.window.schedule.builder import Builder, fits, plus, times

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
        self._value_parts: dict[str, list[Part]] = {}

    def add(self, total: str, weight: int | str, value: str) -> None:
        code = self._code
        weight_bits, value_bits = _bits(code.span(weight)), _bits(code.span(value))
        whole = weight_bits + value_bits <= _PRODUCT_BITS + 1
        if not whole and code.isa is not Isa.BASELINE:
            code.add(total, code.so_far(total), weight, value, wide=True)
            return
        weights: list[Part] = [(0, weight)]
        values: list[Part] = [(0, value)]
        if not whole and weight_bits > _WEIGHT_CUT + 1:
            weights, weight_bits = self._split_weight(weight), _WEIGHT_CUT
        if not whole and weight_bits + value_bits > _PRODUCT_BITS + 1:
            values = self._split_value(value, value_bits)
        for weight_place, weight_part in weights:
            for value_place, value_part in values:
                if weight_part:
                    self._gather(total, weight_place + value_place, weight_part, str(value_part))

    def flush(self) -> None:
        for word in list(self._words):
            self._flush(word)
        self._value_parts.clear()

    def _split_weight(self, weight: int | str) -> list[Part]:
        if isinstance(weight, int):
            high, low = divmod(weight, 1 << _WEIGHT_CUT)
            return [(0, low), (_WEIGHT_CUT, high)]
        code = self._code
        low_part, high_part = code.bits(weight, 0, _WEIGHT_CUT), code.bits(weight, _WEIGHT_CUT)
        return [(0, code.named(f"{weight}_low", low_part)), (_WEIGHT_CUT, code.named(f"{weight}_high", high_part))]

    def _split_value(self, value: str, bits: int) -> list[Part]:
        if value not in self._value_parts:
            count = -(-bits // (_PRODUCT_BITS - _WEIGHT_CUT))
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
