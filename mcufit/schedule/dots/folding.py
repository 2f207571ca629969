"""Reads the legs of a fold at one index, or at two in the lanes of a word, and adds them up by their signs."""

from collections.abc import Sequence
from typing import NamedTuple

from mcufit.exact.interval import fits, plus, times
from mcufit.exact.types import INT16, UINT16
from mcufit.fits.window.symmetry import Leg, Signs
from mcufit.schedule.reader import BACKWARD, FORWARD, Reader


class Word(NamedTuple):
    """Two folded samples, to be multiplied by two weights.

    With `difference` the second weight is stored negated, so that it serves an odd row's mirror image too.
    """

    name: str
    exchanged: bool = False
    difference: bool = False


def _leading(signs: Signs) -> tuple[int, Signs]:
    """The first sign, and the signs times it."""
    first = next(filter(None, signs), 0)
    return first, tuple(first * sign for sign in signs)


class Folder:
    """Each sample is loaded once, as late as can be, and each partial fold is made once."""

    def __init__(self, code: Reader, legs: Sequence[Leg], index: int, *, paired: bool, looping: bool) -> None:
        self._code, self._legs, self._index, self._paired, self._looping = code, legs, index, paired, looping
        self._count = 0

    def samples(self, wanted: Sequence[Signs]) -> dict[Signs, str]:
        return self._folded(self._legs, wanted)

    def words(self, wanted: Sequence[Signs]) -> dict[Signs, list[Word]]:
        """A mirror image joins its word only where that saves more multiplies than it takes."""
        code, half = self._code, sum(leg.direction > 0 for leg in self._legs)
        ahead = self._folded(self._legs[:half], [signs[:half] for signs in wanted])
        behind = self._folded(self._legs[half:], [_leading(signs[half:])[1] for signs in wanted])
        words: dict[Signs, list[Word]] = {}
        swapped: dict[str, str] = {}
        for signs in sorted(set(wanted), reverse=True):
            sign, rest = _leading(signs[half:])
            front, back = ahead.get(signs[:half]), behind.get(rest)
            if not (front and back):
                words[signs] = [Word(front) if front else Word(behind[rest], exchanged=True)]
                continue
            spans = code.lane_spans[front], code.lane_spans[back]
            adds_rotated = sign > 0 and all(fits(span, UINT16) for span in spans)
            steps = 1 if adds_rotated or back in swapped else 2
            if wanted.count(signs) > steps and fits(plus(spans[0], times(spans[1], (sign, sign))), INT16):
                swapped[back] = swapped.get(back) or code.swapped(f"turned_{back}", back)
                words[signs] = [Word(code.packed(self._name(), front, swapped[back], subtract=sign < 0))]
            else:
                words[signs] = [Word(front, False, sign < 0), Word(back, True, sign < 0)]
        return words

    def _folded(self, legs: Sequence[Leg], wanted: Sequence[Signs]) -> dict[Signs, str]:
        code, wanted = self._code, sorted({signs for signs in wanted if any(signs)}, reverse=True)
        if not legs or not (wanted or code.guarding):
            return {}
        if len(legs) == 1:
            return {(1,): self._load(legs[0])}
        half = len(legs) // 2
        left = self._folded(legs[:half], [signs[:half] for signs in wanted])
        right = self._folded(legs[half:], [_leading(signs[half:])[1] for signs in wanted])
        folded = {}
        for signs in wanted:
            sign, rest = _leading(signs[half:])
            if not (sign and any(signs[:half])):
                folded[signs] = right[rest] if sign else left[signs[:half]]
            elif self._paired:
                folded[signs] = code.packed(self._name(), left[signs[:half]], right[rest], subtract=sign < 0)
            else:
                folded[signs] = code.add(self._name(), left[signs[:half]], sign, right[rest])
        return folded

    def _load(self, leg: Leg) -> str:
        cursor = BACKWARD if self._looping and leg.direction < 0 else FORWARD
        if self._paired:
            return self._code.signed_pair(min(leg.at(self._index), leg.at(self._index + 1)), cursor)
        return self._code.sample(leg.at(self._index), cursor)

    def _name(self) -> str:
        self._count += 1
        return f"fold{self._index}_{self._count}"
