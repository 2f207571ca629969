"""Sums with any weights: fold what is symmetric, then multiply and accumulate, all rows from one load."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, UINT32, IntType
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.digits import Digits, Track, gathered
from mcufit.window.schedule.folds import Leg, Segment
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.partials import Partials
from mcufit.window.schedule.reader import BACKWARD, FORWARD, WEIGHTS, Reader, lanes_word

Pattern = tuple[int, ...]


class Dots(NamedTuple):
    """How to take the dot products."""

    digits: Digits
    segments: tuple[Segment, ...]
    rows_a_pass: int
    step: int = 0  # indices in one round of a loop; 0 for straight-line code
    table: IntType | None = None  # of weights; None puts them in the instructions. uint32 holds two.
    scanned: bool = False  # check the range in a pass of its own, which frees a register
    unpacked: bool = False  # load two samples at a time, and take them apart


def dot_products(plan: Plan, isa: Isa | None, choice: Dots) -> Program:
    code = Reader(plan, isa)
    tracks = choice.digits.tracks
    if choice.scanned:
        code.scan()
    if choice.table is UINT32 and code.lane_bias:
        code.constant_lanes("bias", code.lane_bias)
    for first in range(0, len(tracks), choice.rows_a_pass):
        _Pass(code, choice, range(first, min(first + choice.rows_a_pass, len(tracks)))).run()
        code.refuse_strays()
    gathered(code, choice.digits)
    legs = max(len(segment.legs) for segment in choice.segments)
    method = "Dot products" + (f" of samples folded {legs} to 1" if legs > 1 else "")
    return code.program(f"{method}{', two to an instruction' * (choice.table is UINT32)}.", choice.table)


class _Pass:
    """One walk over the window, for some of the rows."""

    def __init__(self, code: Reader, choice: Dots, rows: range) -> None:
        self.code, self.choice, self.rows = code, choice, rows
        self.tracks = choice.digits.tracks[rows.start : rows.stop]
        self.dual = choice.table is UINT32
        self.width = 2 if self.dual or choice.unpacked else 1
        self.folds = 0
        self.partials = Partials(code) if code.isa in (Isa.BASELINE, Isa.MAINLINE) else None

    def run(self) -> None:
        code, choice = self.code, self.choice
        code.point(FORWARD, 0)
        if choice.table:
            code.point(WEIGHTS, len(code.table))
        main = max(choice.segments, key=lambda segment: len(segment.indices))
        # A loop's cursors stop short of the buffer's end if a stride would take them beyond it.
        rounds = (len(main.indices) - (code.plan.stride > 1)) // choice.step if choice.step else 0
        if choice.step and rounds < 2:
            raise UnfitError
        for track in self.tracks:
            if start := track.start + self._bias_correction(track, main):
                code.set(track.name, start, wide=track.wide)
        for segment in choice.segments:
            indices = segment.indices
            if segment is main and rounds:
                self._loop(indices[: rounds * choice.step], segment.legs, rounds)
                indices = indices[rounds * choice.step :]
            self._straight(indices, segment.legs, in_words=segment is main and (not rounds or self.width == 2))
        self._settle()

    def _settle(self) -> None:
        """Make each track hold all that has been added to it."""
        if self.partials:
            self.partials.flush()
        for track in self.tracks:
            if track.name not in self.code.spans:
                self.code.set(track.name, 0, wide=track.wide)

    def _bias_correction(self, track: Track, main: Segment) -> int:
        """What the samples that are read as signed pairs have lost."""
        if not (self.dual and self.code.lane_bias):
            return 0
        paired = main.indices[: len(main.indices) // 2 * 2]
        weights = (track.weights[leg.origin + leg.direction * i] for leg in main.legs for i in paired)
        return self.code.lane_bias * sum(weights)

    def _loop(self, indices: range, legs: Sequence[Leg], rounds: int) -> None:
        code, step = self.code, self.choice.step
        self._settle()
        runs = [track.weights[indices.start : indices.stop] for track in self.tracks]
        varying = [run for run in runs if min(run) != max(run)]
        entry = 2 if self.dual else 1
        steps = {FORWARD: step} | ({WEIGHTS: step // entry * len(varying)} if varying else {})
        if mirrored := [leg.origin - indices.start for leg in legs if leg.direction < 0]:
            code.point(BACKWARD, min(mirrored))
            steps[BACKWARD] = -step
        if self.dual:
            for value in sorted({run[0] for run in runs if min(run) == max(run)} - {0}):
                code.constant_lanes(_lanes_name(value), value)
        with code.repeating(rounds, steps, {track.name: None for track in self.tracks}):
            for index in indices[: step : self.width]:
                self._unit(index, legs, self.width, [(min(run), max(run)) for run in runs])
            self._settle()
        for k in range(step, len(indices), entry):
            code.table += [lanes_word(*run[k : k + 2]) if self.dual else run[k] for run in varying]

    def _straight(self, indices: range, legs: Sequence[Leg], *, in_words: bool) -> None:
        whole = len(indices) // self.width * self.width if in_words else 0
        for index in indices[: whole : self.width]:
            self._unit(index, legs, self.width, None, tabled=self.choice.table is not None)
        for index in indices[whole:]:
            self._unit(index, legs, 1, None, tabled=False)

    def _unit(
        self,
        index: int,
        legs: Sequence[Leg],
        width: int,
        spans: list[tuple[int, int]] | None,
        *,
        tabled: bool = True,
    ) -> None:
        """Fold the legs at one index, or at two, and accumulate. In a loop, `spans` bounds each row's weights."""
        code = self.code
        weights = [track.weights[index : index + width] for track in self.tracks]
        used = [k for k, each in enumerate(weights) if any(spans[k] if spans else each)]
        if not (used or code.guarding):
            return
        patterns = {k: tuple(leg.signs[self.rows[k]] for leg in legs) for k in used}
        dual = self.dual and width == 2
        loaded = [self._load(leg, index, width, looping=spans is not None) for leg in legs]
        for lane in range(1 if dual else width):
            values = list(loaded)
            if width == 2 and not dual:
                values = [code.named(f"y{index + lane}", code.lane(loaded[0], high=bool(lane)))]
            folded = self._fold(values, sorted(set(patterns.values()), reverse=True), dual)
            shared = Counter((patterns[k], abs(weights[k][lane])) for k in used if not (spans or dual or tabled))
            made: dict[tuple[Pattern, int], str] = {}
            for k in used:
                track, each = self.tracks[k], weights[k] if dual else weights[k][lane : lane + 1]
                key, value = (patterns[k], abs(each[0])), folded[patterns[k]]
                if shared[key] > 1 and key[1].bit_count() > 1 and not track.wide:
                    if key not in made:  # rows with one weight here share its product
                        made[key] = code.add(f"{value}_x{key[1]}", 0, key[1], value)
                    code.add(track.name, code.so_far(track.name), each[0] // key[1], made[key])
                    continue
                span = spans[k] if spans else (min(each), max(each))
                immediate = span[0] == span[1] if spans else not tabled or (not dual and abs(each[0]) < 2)
                self._accumulate(track, value, each, span, immediate=immediate, dual=dual)

    def _load(self, leg: Leg, index: int, width: int, *, looping: bool) -> str:
        code = self.code
        cursor = BACKWARD if looping and leg.direction < 0 else FORWARD
        place = leg.origin + leg.direction * index
        if width == 1:
            return code.sample(place, cursor)
        read = code.signed_pair if self.dual else code.pair
        if leg.direction > 0:
            return read(place, cursor)
        return code.swapped(f"y{place}_{place - 1}", read(place - 1, cursor))

    def _fold(self, values: Sequence[str], patterns: Sequence[Pattern], dual: bool) -> dict[Pattern, str]:
        """For each pattern of signs, starting with +, that combination of the values. Halves are shared."""
        if len(values) == 1 or not patterns:
            return {(1,): values[0]}
        half = len(values) // 2
        tails = {pattern: tuple(sign * pattern[half] for sign in pattern[half:]) for pattern in patterns}
        left = self._fold(values[:half], list(dict.fromkeys(pattern[:half] for pattern in patterns)), dual)
        right = self._fold(values[half:], list(dict.fromkeys(tails.values())), dual)
        folded = {}
        for pattern in patterns:
            self.folds += 1
            name, a, b = f"fold{self.folds}", left[pattern[:half]], right[tails[pattern]]
            if dual:
                folded[pattern] = self.code.packed(name, a, b, subtract=pattern[half] < 0)
            else:
                folded[pattern] = self.code.add(name, a, pattern[half], b)
        return folded

    def _accumulate(
        self,
        track: Track,
        value: str,
        weights: Sequence[int],
        span: tuple[int, int],
        *,
        immediate: bool,
        dual: bool,
    ) -> None:
        code = self.code
        started = track.name in code.spans
        if dual and not immediate and span[0] == span[1] == 1:
            immediate = True
            if _lanes_name(1) not in code.spans:
                code.constant_lanes(_lanes_name(1), 1)
        factor: int | str = _lanes_name(weights[0]) if dual else weights[0]
        if not immediate:
            if not (INT16 if dual else self.choice.table or INT32).holds(*span):
                raise UnfitError
            factor = code.weight(span, pair=dual)
            code.table.append(lanes_word(*weights) if dual else weights[0])
        if dual:
            code.dual(track.name, track.name if started else None, value, str(factor), wide=track.wide)
        elif factor and track.wide and self.partials:
            self.partials.add(track, factor, value)
        elif factor:
            code.add(track.name, code.so_far(track.name), factor, value, wide=track.wide)


def _lanes_name(value: int) -> str:
    return "ones" if value == 1 else f"both_{value}".replace("-", "minus")
