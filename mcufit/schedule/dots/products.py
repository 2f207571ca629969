"""Sums with any weights: fold what is symmetric, then multiply and accumulate, many rows from one load."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import neg
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.interval import Interval, fits_word, span_of, times
from mcufit.exact.types import INT32, UINT32, IntType
from mcufit.fits.window.plan import WindowPlan
from mcufit.fits.window.symmetry import Folding, Segment, Signs, Weights, main_segment, strands
from mcufit.ir.builder import UnfitError
from mcufit.ir.ops import Note, Program
from mcufit.schedule.dots.digits import Accumulator, Digits, gathered
from mcufit.schedule.dots.folding import Folder
from mcufit.schedule.dots.partials import Partials
from mcufit.schedule.reader import BACKWARD, FORWARD, WEIGHTS, Reader, lanes_word

_ROUGH = (
    " A 64-bit sum is kept as its low word, wrapped_*, and as a total of its terms without their low bits,"
    " rough_*. The two together fix it. So that products fit a word, x_byN_K is the N bits of x from bit K up,"
    " bitK_* adds up their products, and upper_bitK_* does the same with the weights' high parts alone."
)


class ProductPass(NamedTuple):
    """One pass over the window, for some of the accumulators."""

    accumulators: tuple[Accumulator, ...]
    folding: Folding
    step: int = 0  # indices in one round of a loop; 0 for straight-line code


class Dots(NamedTuple):
    """How to take the dot products."""

    digits: Digits
    walks: tuple[ProductPass, ...]
    table: IntType | None = None  # of weights; None puts them in the instructions. uint32 holds two.
    scanned: bool = False  # check the range in a pass of its own, which frees a register


class _Use(NamedTuple):
    """A strand of an accumulator, from some index on."""

    accumulator: Accumulator
    signs: Signs
    weights: Weights
    centre: int  # that is taken from the folded sample, so that its product fits a word


_Spanned = Sequence[tuple[_Use, Interval]]
"""With a span that holds the weights at hand, in every round of a loop."""


def dot_products(plan: WindowPlan, isa: Isa | None, choice: Dots) -> Program:
    code = Reader(plan, isa)
    if choice.scanned:
        code.scan()
    for number, walk in enumerate(choice.walks, 1):
        if choice.walks[1:]:
            names = ", ".join(each.name for each in walk.accumulators)
            code.ops.append(Note(f"Pass {number} of {len(choice.walks)}: {names}.", opens_pass=True))
        _Pass(code, walk, choice.table).run()
        code.refuse_bad_samples()
    gathered(code, choice.digits)
    legs = max(len(main_segment(walk.folding).legs) for walk in choice.walks)
    method = "Dot products" + (f", with one weight for up to {legs} samples" if legs > 1 else "")
    method += ", two to an instruction." if choice.table is UINT32 else "."
    method += " Each fold* is a sum or a difference of samples that share a weight." * (legs > 1)
    return code.program(method + _ROUGH * any(name.startswith("rough_") for name in code.spans), choice.table)


class _Pass:
    def __init__(self, code: Reader, walk: ProductPass, table: IntType | None) -> None:
        self.code, self.walk, self.table = code, walk, table
        self.width = 2 if table is UINT32 else 1
        self.partials = Partials(code)
        self.spans = {each.name: (min(each.weights), max(each.weights)) for each in walk.accumulators}
        self.tabled: list[tuple[_Use, bool]] = []  # the latest entries, and if they negate a lane

    def run(self) -> None:
        code, (accumulators, folding, step) = self.code, self.walk
        code.point(FORWARD, 0)
        if self.table:
            code.point(WEIGHTS, len(code.table))
        main = main_segment(folding)
        # A loop's cursors stop short of the buffer's end if a stride would take them beyond it.
        rounds = (len(main.indices) - (code.plan.stride > 1)) // step if step else 0
        if step and rounds < 2:
            raise UnfitError
        if any(each.below and each.below not in (other.name for other in accumulators) for each in accumulators):
            raise UnfitError
        centred = [use for segment in folding for use in self._uses(segment) if use.centre]
        for accumulator in accumulators:
            lost = sum(use.centre * sum(use.weights) for use in centred if use.accumulator is accumulator)
            self.partials.open(accumulator, accumulator.start + lost + self._bias_correction(accumulator, main))
        looped = main._replace(indices=main.indices[: rounds * step])
        if rounds and (code.guarding or self._uses(looped)):
            self._loop(looped, rounds)
        self._straight(main._replace(indices=main.indices[rounds * step :]), self.width)
        for segment in folding:
            if segment is not main:
                self._straight(segment, 1)
        self.partials.close()

    def _bias_correction(self, accumulator: Accumulator, main: Segment) -> int:
        """What the samples that are read as signed pairs have lost."""
        if not (self.width == 2 and self.code.lane_bias):
            return 0
        paired = main.indices[: len(main.indices) // 2 * 2]
        return self.code.lane_bias * sum(accumulator.weights[leg.at(i)] for leg in main.legs for i in paired)

    def _uses(self, segment: Segment) -> list[_Use]:
        return [
            _Use(accumulator, *strand, self._centre(accumulator, strand.signs, segment))
            for accumulator in self.walk.accumulators
            if not accumulator.below
            for strand in strands(accumulator.weights, segment)
        ]

    def _centre(self, accumulator: Accumulator, signs: Signs, segment: Segment) -> int:
        if self.code.isa not in (Isa.BASELINE, Isa.MAINLINE) or not accumulator.wide or len(segment.legs) < 2:
            return 0
        low, high = span_of(signs, *self.code.plan.signal.range)
        centre, weights = sum(signs) * (sum(self.code.plan.signal.range) + 1) // 2, self.spans[accumulator.name]
        helps = not fits_word(times(weights, (low, high))) and fits_word(
            times(weights, (low - centre, high - centre))
        )
        return centre * (helps and all(signs))

    def _loop(self, segment: Segment, rounds: int) -> None:
        code, step, width, uses = self.code, self.walk.step, self.width, self._uses(segment)
        carried = self.partials.settle()
        spans = [(min(use.weights), max(use.weights)) for use in uses]
        tabled = sum(not self._is_fixed(use, span) for use, span in zip(uses, spans, strict=True))
        steps = {FORWARD: step} | ({WEIGHTS: step // width * tabled} if tabled else {})
        if mirrored := [leg.at(segment.indices[0]) for leg in segment.legs if leg.direction < 0]:
            code.point(BACKWARD, min(mirrored) - step + 1)  # Armv6-M has no negative offsets
            steps[BACKWARD] = -step
        if width == 2 and tabled < len(uses):
            code.ones()
        with code.repeating(rounds, steps, dict.fromkeys(carried)):
            for place in range(0, step, width):
                self.tabled = []
                take = self._pair if width == 2 else self._single
                take(segment, place, list(zip(uses, spans, strict=True)), looping=True)
            self.partials.settle()
        columns = [
            _words(use.weights[step:], odd) if width == 2 else use.weights[step:] for use, odd in self.tabled
        ]
        code.table += chain.from_iterable(zip(*columns, strict=True))

    def _straight(self, segment: Segment, width: int) -> None:
        uses = self._uses(segment) if segment.indices else []
        for first in range(0, len(segment.indices), width):
            runs = [(use, use.weights[first : first + width]) for use in uses]
            take = self._pair if len(segment.indices[first : first + width]) == 2 else self._single
            take(segment, first, [(use, (min(run), max(run))) for use, run in runs if any(run)], looping=False)

    def _is_fixed(self, use: _Use, span: Interval) -> bool:
        """Whether weights in this span need no table."""
        if self.width == 2:
            return span == (1, 1) and min(use.signs) >= 0
        return span[0] == span[1]

    def _single(self, segment: Segment, place: int, uses: _Spanned, *, looping: bool) -> None:
        """Fold the legs at this place in the segment, and accumulate."""
        folder = Folder(self.code, segment.legs, segment.indices[place], paired=False, looping=looping)
        values = folder.samples([use.signs for use, _ in uses])
        for use, span in uses:
            # What a loop leaves over is not worth the register of the table's cursor.
            is_straight = self.table is INT32 and not self.walk.step and max(map(abs, span)) > 1
            is_tabled = is_straight or (looping and not self._is_fixed(use, span))
            weight = self._weight(use, place, span) if is_tabled else use.weights[place]
            self.partials.add(use.accumulator, weight, self._centred(values, use))
            self._climb(use.accumulator)

    def _centred(self, values: dict[Signs, str], use: _Use) -> str:
        if use.centre and (key := (*use.signs, use.centre)) not in values:
            values[key] = self.code.add(f"centred_{values[use.signs]}", -use.centre, 1, values[use.signs])
        return values[(*use.signs, use.centre) if use.centre else use.signs]

    def _climb(self, level: Accumulator) -> None:
        for above in self.walk.accumulators:
            if above.below == level.name:
                so_far = self.code.span(level.name) or (min(level.span[0], 0), max(level.span[1], 0))
                self.partials.add(above, 1, self.code.define(level.name, so_far))

    def _pair(self, segment: Segment, place: int, uses: _Spanned, *, looping: bool) -> None:
        """The same for two places, in the lanes of a word."""
        code = self.code
        folder = Folder(code, segment.legs, segment.indices[place], paired=True, looping=looping)
        folded = folder.words([use.signs for use, _ in uses])
        for use, (low, high) in uses:
            name, words = use.accumulator.name, folded[use.signs]
            if self._is_fixed(use, (low, high)):
                weights = code.ones()
            else:
                odd = words[0].difference
                weights = code.weight((min(low, -high), max(high, -low)) if odd else (low, high), pair=True)
                code.table += _words(use.weights[place : place + 2], odd)
                self.tabled.append((use, odd))
            for word, exchanged, difference in words:
                base = code.so_far(name) or None
                code.dual(
                    name,
                    base,
                    word,
                    weights,
                    wide=use.accumulator.wide,
                    exchanged=exchanged,
                    difference=difference,
                )

    def _weight(self, use: _Use, place: int, span: Interval) -> str:
        if not (self.table and self.table.holds(*span)):
            raise UnfitError
        name = self.code.weight(span)
        self.code.table.append(use.weights[place])
        self.tabled.append((use, False))
        return name


def _words(weights: Weights, odd: bool) -> Iterable[int]:
    return map(lanes_word, weights[::2], map(neg, weights[1::2]) if odd else weights[1::2])
