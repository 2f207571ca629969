"""The range check of a window's samples, as C with no branch for each."""

from dataclasses import dataclass

from mcufit.cgen.helpers import Helpers
from mcufit.cores import Isa
from mcufit.exact.types import INT16, INT32, UINT16, UINT32, IntType
from mcufit.spec.channel import Channel

_BOTH_LANES = 0x10001


def _is_mask(width: int) -> bool:
    return not width & (width + 1) and width < UINT32.high


@dataclass(frozen=True)
class BitCheck:
    """Each sample gives some bits. OR those of many together, and one test says whether all were readings."""

    signal: Channel
    use: Helpers
    isa: Isa | None = None
    suffix: str = ""  # of its helpers' names, where a kernel has several signals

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
        helper = self.use(
            f"{name}_range_bits{self.suffix}", "function", comment=comment, parameter=name, lines=lines
        )
        return f"{helper}({word})"

    def found(self, bits: str, *, pair: bool = False) -> str:
        """A word that is zero unless one of the samples was no reading."""
        if pair and self._is_packed:
            return f"({bits} & 0x{self._mask(pair):08X}u)"
        return f"({bits} >> {self._first_bad_bit})"

    def farthest(self, lane: IntType, bias: int) -> str:
        """The helper that notes the lanes of a vector, which are the samples less the bias."""
        low, bits = lane.wrap(self.signal.low - bias), lane.bits
        above_low = f"vreinterpretq_u{bits}_s{bits}({f'vsubq_n_s{bits}(y, {low})' if low else 'y'})"
        noted = f"vmaxq_u{bits}(farthest, {above_low})" if self._lane_limit(lane) else "farthest"
        # GCC 12 crashes on a comparison of biased lanes with a scalar constant.
        equals = f"vcmpeqq_s{bits}(y, vdupq_n_s{bits}(%d))" if bias else f"vcmpeqq_n_s{bits}(y, %d)"
        marks = (equals % lane.wrap(mark - bias) for mark in self.signal.marks)
        lines = [f"farthest = vdupq_m_n_u{bits}(farthest, UINT{bits}_MAX, {is_mark});" for is_mark in marks]
        return self.use(f"note_range{bits}", "note_range", lane=lane, lines=[*lines, f"return {noted};"])

    def found_in_lanes(self, farthest: str, lane: IntType) -> str:
        return f"vcmphiq_n_u{lane.bits}({farthest}, {self._lane_limit(lane)}u)"

    def _lane_limit(self, lane: IntType) -> int:
        """Where every value of a lane is in range, only the marks are noted."""
        return self._width if self._width < lane.high - lane.low else 0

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
