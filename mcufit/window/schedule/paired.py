"""Running sums over words of two samples, so that one add serves an even sample and an odd one.

Each level has two variables: `both`, of the two lanes together, and `odd`, of the high lane alone. The DSP
extension adds two lanes in one instruction. Other cores sum whole words, low + 65536 · high, and take the
high lanes' part out at the end.
"""

from math import comb

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, UINT16
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError, Value, fits, plus
from mcufit.window.schedule.reader import FORWARD, Reader
from mcufit.window.structure import level_factors, level_weights

_WORDS_WORTH_TWOS = 24  # fewer do not pay for two more constants in registers


def lane_capacity(plan: Plan, isa: Isa | None) -> int:
    """How many samples the two lanes of one word can sum."""
    low, high = plan.signal.range
    if isa is Isa.DSP:
        return 2 * (UINT16.high // (max(high, 0) - min(low, 0)))
    return 2 * (UINT16.high // high) if low >= 0 else 0


def climb(code: Reader, names: list[str], value: Value) -> None:
    """Add the value to the first name, that to the second, and so on. A new name starts from zero."""
    for name in names:
        value = code.add(name, code.so_far(name), 1, value, wide=name in code.wide)


class Paired:
    """The levels of one run of samples. With a `chunk`, level 0 is packed in one word for that many at a time."""

    def __init__(self, code: Reader, degree: int, chunk: int) -> None:
        self.code, self.degree, self.chunk = code, degree, chunk
        self.dual = code.isa is Isa.DSP
        self.both = [f"both{k}" for k in range(degree + 1)]
        self.odd = [f"odd{k}" for k in range(degree + (not self.dual))]
        if not self.dual and code.plan.signal.low < 0:
            raise UnfitError
        code.forget(*self.both, *self.odd)
        self.lane_start = 0
        self.by_twos = False

    def levels(self, indices: range, step: int, names: list[str]) -> list[Value]:
        """Sum these samples, `step` to a round of a loop. Returns the levels that single samples would give."""
        code, words = self.code, len(indices) // 2
        if words <= self.degree:
            raise UnfitError
        low, high = (end * min(self.chunk // 2, words) for end in code.plan.signal.range)
        if self.dual and not INT16.holds(low, high):
            self.lane_start = INT16.low - min(low, 0)  # signed lanes hold twice as much from their bottom
            code.constant_lanes("floor", self.lane_start)
        elif self.dual and self.chunk and self.degree == 1 and low >= 0 and words >= _WORDS_WORTH_TWOS:
            self.by_twos = True
            code.constant_lanes("twos", 2)
        rounds = len(indices) // step
        rounds *= rounds > 1
        if rounds:
            for name in self.both + self.odd:
                code.set(name, 0)
            with code.repeating(rounds, {FORWARD: step}, dict.fromkeys(self.both + self.odd)):
                self._run(indices[:step])
        self._run(indices[rounds * step :])
        if not self.dual:
            for words_sum, high_sum in zip(self.both, self.odd, strict=True):
                code.add(words_sum, code.add(words_sum, words_sum, 1, high_sum), -(1 << 16), high_sum)
        if self.chunk and self.degree == 1:
            code.add(self.both[1], self.both[1], 1, self.both[0])
        offsets = self._offsets(words)
        levels = []
        for k, name in enumerate(names):
            weights = level_weights(len(indices), k)
            even, odd = level_factors(weights[0::2], k), level_factors(weights[1::2], k)
            terms: list[tuple[int, Value]] = [(even[j], self.both[j]) for j in range(k + 1)]
            terms += [(odd[j] - even[j], self.odd[j]) for j in range(k)]
            constant = -sum((even[j] + odd[j]) * offsets[j] for j in range(k + 1))
            levels.append(code.combine(name, terms, constant))
        return levels

    def _run(self, indices: range) -> None:
        if self.chunk:
            for first in range(0, len(indices), self.chunk):
                self._packed(indices[first : first + self.chunk : 2])
            return
        for index in indices[::2]:
            self._enter(self.code.signed_pair(index) if self.dual else self.code.pair(index), 0, self.degree + 1)

    def _enter(self, word: str, first: int, stop: int) -> None:
        """Add a word's lanes to the levels from `first` up to `stop`."""
        code, both, odd = self.code, self.both[first:stop], self.odd[first:stop]
        if both and self.dual:
            climb(code, both[1:], code.dual(both[0], both[0] if both[0] in code.spans else None, word, "ones"))
        else:
            climb(code, both, word)
        if odd:
            climb(code, odd, code.lane(word, high=True))

    def _packed(self, starts: range) -> None:
        code = self.code
        code.forget("lanes", "gathered")
        if self.by_twos and len(starts) % 2 == 0:
            self._two_words_at_a_time(starts)
        else:
            self._word_by_word(starts)
        # Earlier chunks' total belonged under each of this chunk's words.
        for names in (self.both, self.odd):
            for k, name in enumerate(names):
                if k and names[0] in code.spans:
                    code.add(name, name, comb(len(starts) + k - 1, k), names[0])
        self._enter("lanes", 0, 1)

    def _two_words_at_a_time(self, starts: range) -> None:
        """A line's top level from every second value of the lanes, so that their adds pair up into UMAAL.

        The value between two of them is the earlier one plus a word, and those words are gathered.
        """
        code, top = self.code, self.both[1]
        for index in starts[::2]:
            older, newer = code.pair(index), code.pair(index + 2)
            for name, word in (("lanes", newer), ("lanes", older), ("gathered", older)):
                if name in code.spans:
                    code.packed(name, name, word)
                else:
                    code.copied(name, word)
            if index != starts[-2]:
                code.dual(top, top if top in code.spans else None, "lanes", "twos")
        self._enter("gathered", 1, 2)

    def _word_by_word(self, starts: range) -> None:
        code = self.code
        # A line's top level only totals the lanes. So they too can be added up packed while they fit, and
        # those after a chunk's last word can be left out: over all chunks they add up to level 0.
        line = self.degree == 1
        for index in starts:
            word = code.pair(index)
            if "lanes" in code.spans or self.lane_start:
                code.packed("lanes", "lanes" if "lanes" in code.spans else "floor", word)
            else:
                code.copied("lanes", word)
            if line and index == starts[-1]:
                break
            if self.dual or not line:
                self._enter("lanes", 1, self.degree + 1)
            elif fits(plus(code.lane_spans.get("gathered"), code.lane_spans["lanes"]), UINT16):
                code.packed("gathered", "gathered", "lanes")
            else:
                if "gathered" in code.spans:
                    self._enter("gathered", 1, 2)
                code.copied("gathered", "lanes")
        if "gathered" in code.spans:
            self._enter("gathered", 1, 2)

    def _offsets(self, words: int) -> list[int]:
        """The constant that each level of one lane has gathered from the lanes' start or bias."""
        offsets = [0] * (self.degree + 1)
        for word in range(words):
            if self.chunk:
                offsets[0] += self.lane_start * (word % (self.chunk // 2) == 0)
            elif self.dual:
                offsets[0] -= self.code.lane_bias
            for k in range(self.degree):
                offsets[k + 1] += offsets[k]
        return offsets
