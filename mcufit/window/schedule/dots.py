"""Sums with any weights: fold what is symmetric, then multiply and accumulate, many rows from one load."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import neg
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT32, UINT32, IntType
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.digits import Digits, Track, gathered
from mcufit.window.schedule.folding import Folder, Word
from mcufit.window.schedule.folds import Folding, Segment, Signs, Weights, main_segment, strands
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.partials import Partials
from mcufit.window.schedule.reader import BACKWARD, FORWARD, WEIGHTS, Reader, lanes_word

_ONES = "ones"


class Walk(NamedTuple):
    """One pass over the window, for some of the tracks."""

    tracks: tuple[Track, ...]
    folding: Folding
    step: int = 0  # indices in one round of a loop; 0 for straight-line code


class Dots(NamedTuple):
    """How to take the dot products."""

    digits: Digits
    walks: tuple[Walk, ...]
    table: IntType | None = None  # of weights; None puts them in the instructions. uint32 holds two.
    scanned: bool = False  # check the range in a pass of its own, which frees a register


class _Use(NamedTuple):
    """A strand of a track, from some index on."""

    track: Track
    signs: Signs
    weights: Weights


def dot_products(plan: Plan, isa: Isa | None, choice: Dots) -> Program:
    code = Reader(plan, isa)
    if choice.scanned:
        code.scan()
    if choice.table is UINT32 and code.lane_bias:
        code.constant_lanes("bias", code.lane_bias)
    for walk in choice.walks:
        _Pass(code, walk, choice.table).run()
        code.refuse_strays()
    gathered(code, choice.digits)
    legs = max(len(main_segment(walk.folding).legs) for walk in choice.walks)
    method = "Dot products" + (f", with one weight for up to {legs} samples" if legs > 1 else "")
    return code.program(f"{method}{', two to an instruction' * (choice.table is UINT32)}.", choice.table)


class _Pass:
    def __init__(self, code: Reader, walk: Walk, table: IntType | None) -> None:
        self.code, self.walk, self.table = code, walk, table
        self.width = 2 if table is UINT32 else 1
        self.partials = Partials(code)
        self.tabled: list[tuple[_Use, bool]] = []  # the latest index's entries, and if they negate a lane

    def run(self) -> None:
        code, (tracks, folding, step) = self.code, self.walk
        code.point(FORWARD, 0)
        if self.table:
            code.point(WEIGHTS, len(code.table))
        main = main_segment(folding)
        # A loop's cursors stop short of the buffer's end if a stride would take them beyond it.
        rounds = (len(main.indices) - (code.plan.stride > 1)) // step if step else 0
        if step and rounds < 2:
            raise UnfitError
        for track in tracks:
            self.partials.open(track, track.start + self._bias_correction(track, main), paired=self.width == 2)
        if rounds:
            self._loop(main._replace(indices=main.indices[: rounds * step]), rounds)
        self._straight(main._replace(indices=main.indices[rounds * step :]), self.width)
        for segment in folding:
            if segment is not main:
                self._straight(segment, 1)
        self.partials.close()

    def _bias_correction(self, track: Track, main: Segment) -> int:
        """What the samples that are read as signed pairs have lost."""
        if not (self.width == 2 and self.code.lane_bias):
            return 0
        paired = main.indices[: len(main.indices) // 2 * 2]
        return self.code.lane_bias * sum(track.weights[leg.at(i)] for leg in main.legs for i in paired)

    def _uses(self, segment: Segment) -> list[_Use]:
        return [_Use(track, *strand) for track in self.walk.tracks for strand in strands(track.weights, segment)]

    def _loop(self, segment: Segment, rounds: int) -> None:
        code, step, width, uses = self.code, self.walk.step, self.width, self._uses(segment)
        carried = self.partials.settle()
        spans = [(min(use.weights), max(use.weights)) for use in uses]
        tabled = sum(not self._is_fixed(use, span) for use, span in zip(uses, spans, strict=True))
        steps = {FORWARD: step} | ({WEIGHTS: step // width * tabled} if tabled else {})
        if mirrored := [leg.at(segment.indices[0]) for leg in segment.legs if leg.direction < 0]:
            code.point(BACKWARD, min(mirrored))
            steps[BACKWARD] = -step
        if width == 2 and tabled < len(uses):
            self._ones()
        with code.repeating(rounds, steps, dict.fromkeys(carried)):
            for place in range(0, step, width):
                self._unit(segment, place, width, list(zip(uses, spans, strict=True)), looping=True)
            self.partials.settle()
        columns = [_entries(use.weights[step:], width, odd) for use, odd in self.tabled]
        code.table += chain.from_iterable(zip(*columns, strict=True))

    def _straight(self, segment: Segment, width: int) -> None:
        uses = self._uses(segment) if segment.indices else []
        whole = len(segment.indices) // width * width
        for place in (*range(0, whole, width), *range(whole, len(segment.indices))):
            count = width if place < whole else 1
            runs = [(use, use.weights[place : place + count]) for use in uses]
            self._unit(segment, place, count, [(use, (min(run), max(run))) for use, run in runs if any(run)])

    def _is_fixed(self, use: _Use, span: tuple[int, int]) -> bool:
        """Whether weights in this span need no table."""
        if self.width == 2:
            return span == (1, 1) and min(use.signs) >= 0
        return span[0] == span[1]

    def _unit(
        self,
        segment: Segment,
        place: int,
        width: int,
        uses: Sequence[tuple[_Use, tuple[int, int]]],
        *,
        looping: bool = False,
    ) -> None:
        """Fold the legs at one index, or at two, and accumulate. Each span holds the weights of every round."""
        code, wanted = self.code, [use.signs for use, _ in uses]
        folder = Folder(code, segment.legs, segment.indices[place], paired=width == 2, looping=looping)
        self.tabled = []
        if width == 2:
            words = folder.words(wanted)
            for use, span in uses:
                self._dual(use, place, span, words[use.signs])
            return
        values = folder.samples(wanted)
        for use, span in uses:
            # Between loops, a table that has no weights of its own to give is not worth a register.
            is_tabled = not self._is_fixed(use, span) if looping else self.table is INT32 and not self.walk.step
            weight = use.weights[place]
            if is_tabled and (looping or abs(weight) > 1):
                self.partials.add(use.track, self._weight(use, place, 1, span), values[use.signs])
            else:
                self.partials.add(use.track, weight, values[use.signs])

    def _dual(self, use: _Use, place: int, span: tuple[int, int], words: Sequence[Word]) -> None:
        code, track, odd = self.code, use.track, words[0].difference
        weights = self._ones() if self._is_fixed(use, span) else self._weight(use, place, 2, span, odd=odd)
        for name, exchanged, difference in words:
            base = track.name if track.name in code.spans else None
            code.dual(track.name, base, name, weights, wide=track.wide, exchanged=exchanged, difference=difference)

    def _weight(self, use: _Use, place: int, width: int, span: tuple[int, int], *, odd: bool = False) -> str:
        if odd:
            span = min(span[0], -span[1]), max(span[1], -span[0])
        if width == 1 and not (self.table and self.table.holds(*span)):
            raise UnfitError
        name = self.code.weight(span, pair=width == 2)
        self.code.table += _entries(use.weights[place : place + width], width, odd)
        self.tabled.append((use, odd))
        return name

    def _ones(self) -> str:
        return _ONES if _ONES in self.code.spans else self.code.constant_lanes(_ONES, 1)


def _entries(weights: Weights, width: int, odd: bool) -> Iterable[int]:
    if width == 1:
        return weights
    return map(lanes_word, weights[::2], map(neg, weights[1::2]) if odd else weights[1::2])
