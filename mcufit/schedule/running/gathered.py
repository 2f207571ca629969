"""A line's levels over narrow unsigned samples on the DSP extension, where UMAAL adds two words at once.

Level 0 is packed in `lanes` for a chunk of words, and level 1 takes every second value of it twice. The
values in between are less than that by a word each, and those words are `gathered` in lanes of their own.
"""

from mcufit.exact.interval import fits, plus
from mcufit.exact.types import INT16
from mcufit.schedule.reader import Reader
from mcufit.schedule.running.lanes import LaneLevels
from mcufit.schedule.running.levels import climbed, in_rounds, started

# One constant serves every dual multiply, as registers are short. So level 0 is summed twice over,
# and level 1 is twice `by_words` and once `by_samples`.
_DOUBLED, _BY_WORDS, _BY_SAMPLES = _SUMS = "doubled", "by_words", "by_samples"


def gathered_line(code: Reader, starts: range, chunk: int, step: int) -> LaneLevels:
    """The levels of the words that start at these samples, `step` samples to a round of a loop."""
    code.forget(*_SUMS)
    length = 2 * len(starts)
    short = len(starts) % chunk
    _run(code, starts[:short], chunk)
    in_rounds(code, starts[short:], step, lambda words: _run(code, words, chunk), dict.fromkeys(_SUMS))
    started(code, _SUMS)
    low, high = climbed(code.plan.signal.range, length, 0)
    total = code.named("total", code.bits(code.define(_DOUBLED, (2 * low, 2 * high)), 1))
    # The gathered words count as the even samples do.
    return LaneLevels([len(starts), len(starts) - 1], [[(1, total)], [(1, _BY_WORDS)]], [None], _BY_SAMPLES)


def _run(code: Reader, starts: range, chunk: int) -> None:
    code.forget("gathered")
    for first in range(0, len(starts), chunk):
        words = starts[first : first + chunk]
        code.forget("lanes")
        # An odd word goes first, as the newer of two.
        for place in range(-(len(words) % 2), len(words), 2):
            pairs = [code.pair(start) for start in words[max(0, place) : place + 2]]
            for word in reversed(pairs):
                _pack(code, "lanes", word)
            if pairs[1:]:
                _pack(code, "gathered", pairs[0])
                if not fits(plus(code.lane_spans["gathered"], code.lane_spans[pairs[0]]), INT16):
                    _spend_gathered(code)
            if place + 2 < len(words):
                _twice(code, _BY_WORDS, "lanes")
        if _DOUBLED in code.spans:
            code.add(_BY_WORDS, code.so_far(_BY_WORDS), chunk // 2, _DOUBLED)
        _twice(code, _DOUBLED, "lanes")
        code.add(_BY_SAMPLES, code.so_far(_BY_SAMPLES), 1, code.lane("lanes", high=False))
    if "gathered" in code.spans:
        _spend_gathered(code)


def _pack(code: Reader, name: str, word: str) -> None:
    if name in code.spans:
        code.packed(name, name, word)
    else:
        code.copied(name, word)


def _twice(code: Reader, name: str, lanes: str) -> None:
    code.dual(name, code.so_far(name) or None, lanes, "twos")


def _spend_gathered(code: Reader) -> None:
    _twice(code, _BY_SAMPLES, "gathered")
    code.forget("gathered")
