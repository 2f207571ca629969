"""The range check, as C: by comparisons for single values, and without a branch for each sample of a window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cores import Isa
from mcufit.exact.interval import Interval
from mcufit.exact.types import INT16, INT32, UINT16, UINT32, IntType
from mcufit.spec.channel import Channel

_BOTH_LANES = 0x10001


def outside(value: str, c_type: IntType, span: Interval, limits: Interval) -> list[str]:
    """The tests that find a value past the limits, less those that its span rules out."""
    below = [f"{value} < {literal(limits[0], c_type)}"] if span[0] < limits[0] else []
    return below + ([f"{value} > {literal(limits[1], c_type)}"] if span[1] > limits[1] else [])


def refusals(count: str, channel: Channel) -> list[str]:
    """The tests that find a count to be no reading."""
    c_type = channel.c_type
    tests = outside(count, c_type, (c_type.low, c_type.high), channel.range)
    tests += [f"{count} == {literal(mark, c_type)}" for mark in channel.marks]
    return tests if channel.checked else []


def any_of(tests: Sequence[str]) -> str:
    return " || ".join(f"({test})" for test in tests) if len(tests) > 1 else "".join(tests)


def record_refusals(owner: str, channels: Mapping[str, Channel]) -> list[str]:
    """Conditions on a struct of counts. Those that each fit so many bits are tested all at once."""
    conditions = []
    by_mask: dict[int, list[str]] = {}
    for name, channel in channels.items():
        if not (tests := refusals(owner + name, channel)):
            continue
        if (
            len(tests) == 1
            and channel.low == channel.c_type.low == 0
            and _is_mask(channel.high)
            and not channel.marks
        ):
            by_mask.setdefault(channel.high, []).append(owner + name)
        else:
            conditions.append(any_of(tests))
    for high, counts in by_mask.items():
        conditions.append(
            f"(uint32_t)({' | '.join(counts)}) > {high}u" if counts[1:] else f"{counts[0]} > {high}u"
        )
    return conditions


def _is_mask(width: int) -> bool:
    return not width & (width + 1) and width < UINT32.high


@dataclass(frozen=True)
class BitCheck:
    """Each sample gives some bits. OR those of many together, and one test says whether all were readings."""

    signal: Channel
    use: Helpers
    isa: Isa | None = None

    @property
    def _width(self) -> int:
        return self.signal.high - self.signal.low

    @property
    def _is_signed_mask(self) -> bool:
        return _is_mask(self._width) and self.signal.low == -self.signal.high - 1

    @property
    def _is_packed(self) -> bool:
        """Whether both lanes of a word can be checked at once."""
        is_small = not self.signal.missing and self._width <= INT16.high
        return is_small and (self.signal.low >= 0 or self.isa is Isa.DSP or self._is_signed_mask)

    def bits(self, word: str, *, pair: bool = False) -> str:
        """Those of a sample, or of the two in a word."""
        signal = self.signal
        if _is_mask(self._width) and not signal.low and not signal.missing and (self._is_packed or not pair):
            return word
        name = "pair" if pair else "sample"
        lines = self._of_pair() if pair else self._of_sample()
        comment = f"If {'a sample of the pair' if pair else 'the sample'} is no reading, this has a bit of "
        comment += f"0x{self._mask(pair):08X}."
        helper = self.use(f"{name}_range_bits", "function", comment=comment, parameter=name, lines=lines)
        return f"{helper}({word})"

    def found(self, bits: str, *, pair: bool = False) -> str:
        """A word that is zero unless one of the samples was no reading."""
        if pair and self._is_packed:
            return f"({bits} & 0x{self._mask(pair):08X}u)"
        return f"({bits} >> {self._first_bad_bit})"

    @property
    def _first_bad_bit(self) -> int:
        return self._width.bit_length() if _is_mask(self._width) else 31

    def _mask(self, pair: bool) -> int:
        if pair and self._is_packed:
            return (UINT16.high - self._width if _is_mask(self._width) else 1 << 15) * _BOTH_LANES
        return UINT32.wrap(-1 << self._first_bad_bit)

    def _of_sample(self) -> list[str]:
        low, width = self.signal.low, self._width
        if self._is_signed_mask and not self.signal.missing:
            return ["return sample ^ (sample << 1); /* a reading's high bits repeat its sign */"]
        shifted = f"sample {'+' if low < 0 else '-'} {abs(low)}u" if low else "sample"
        lines = [f"const uint32_t above_low = {shifted};"]
        for mark in self.signal.marks:
            lines += [f"if (above_low == {mark - low}u) {{", "    return UINT32_MAX;", "}"]
        if _is_mask(width):
            return [*lines, "return above_low;"]
        if width <= INT32.high:
            return [*lines, f"return above_low | ({width}u - above_low);"]
        return [
            *lines,
            f"return (above_low > {width}u) ? UINT32_MAX : 0u;" if width < UINT32.high else "return 0u;",
        ]

    def _of_pair(self) -> list[str]:
        if not self._is_packed:
            lanes = (f"(uint32_t)({self.use.prefix}_sample_t){lane}" for lane in ("pair", "(pair >> 16)"))
            return [f"return {' | '.join(map(self.bits, lanes))};"]
        if self._is_signed_mask:
            return ["return pair ^ (pair << 1); /* a reading's high bits repeat its sign */"]
        lows = f"0x{UINT16.wrap(self.signal.low) * _BOTH_LANES:08X}u"
        if not self.signal.low:
            lines = ["const uint32_t above_low = pair;"]
        elif self.isa is Isa.DSP:
            lines = [
                "uint32_t above_low;",
                f'__asm__("usub16 %0, %1, %2" : "=r"(above_low) : "r"(pair), "r"({lows}));',
            ]
        else:
            lines = [f"const uint32_t above_low = pair - {lows}; /* only a bad low lane can borrow */"]
        room = "" if _is_mask(self._width) else f" | (0x{self._width * _BOTH_LANES:08X}u - above_low)"
        return [*lines, f"return above_low{room};"]
