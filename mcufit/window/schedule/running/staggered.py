"""A parabola's levels in five adds for two samples, not six, where an add can shift for nothing.

Level 0 is kept in three parts: one of every second sample, and two of every fourth. Each part's step to its next
sample is centred on a sample of the others, and two steps with one centre change a parabola alike, but for
their lengths. So they enter level 1 together, and level 2 takes that only once.
"""

from mcufit.window.schedule.builder import Terms, UnfitError
from mcufit.window.schedule.reader import Reader
from mcufit.window.schedule.running.levels import in_rounds, started

_PARTS = "newest", "halves", "oldest", "halves"  # by a sample's age, modulo four
_SLOPE, _BEND = "slope", "bend"
_LAST = 3  # samples, on which the parts end


def staggered_levels(code: Reader, step: int) -> tuple[list[int], list[Terms]]:
    """The ends and the terms of the window's three levels, modulo 2**32. `step` is a multiple of four."""
    length = code.plan.length
    if length < 2 * _LAST:
        raise UnfitError

    def run(indices: range) -> None:
        for index in indices:
            age = length - 1 - index
            part = _PARTS[age % 4]
            code.add(part, code.so_far(part), 1, code.sample(index))
            if age >= _LAST:
                # The bend leaves out the slope's last value, which the terms make up for.
                if age % 2 == 0 and _SLOPE in code.spans:
                    code.add(_BEND, code.so_far(_BEND), 1, _SLOPE)
                code.add(_SLOPE, code.so_far(_SLOPE), 1 if age % 2 else 2, part)

    sums = [*dict.fromkeys(_PARTS), _SLOPE, _BEND]
    in_rounds(code, range(length - _LAST), step, run, dict.fromkeys(sums))
    run(range(length - _LAST, length))
    started(code, sums)
    newest, halves, oldest = _PARTS[:3]
    total = code.combine("total", [(1, newest), (1, halves), (1, oldest)])
    levels: list[Terms] = [
        [(1, total)],
        [(1, oldest), (-1, newest), (2, _SLOPE)],
        [(1, _SLOPE), (1, newest), (4, _BEND)],
    ]
    return [length, length - 2, length - 3], levels
