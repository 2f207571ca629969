"""The running-sum schedules that are worth pricing for a plan."""

from collections.abc import Iterator
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.fixed.types import INT16, INT32, UINT16, UINT32, IntType
from mcufit.window.plan import Plan
from mcufit.window.schedule.builder import UnfitError
from mcufit.window.schedule.estimate import widest_spacing
from mcufit.window.schedule.lanes import Chunk, chunk_of
from mcufit.window.schedule.levels import climbed, fits_word
from mcufit.window.schedule.ops import Program
from mcufit.window.schedule.paired import is_dual, lane_capacity
from mcufit.window.schedule.reader import STRAIGHT_OPERATIONS, has_pairs, round_length
from mcufit.window.schedule.running import UNCHUNKED, Packing, Running, running_sums
from mcufit.window.schedule.triples import with_triples

_LONGEST_CHUNK = 32  # words
_BLOCK_OPERATIONS = 192
_WORTH_TWOS = 32  # samples


def running_programs(plan: Plan, isa: Isa, optimize: str) -> Iterator[Program]:
    if plan.degree is None:
        return
    for choice in dict.fromkeys(_Choices(plan, plan.degree, isa, optimize)):
        with suppress(UnfitError):
            program = running_sums(plan, isa, choice)
            yield with_triples(program) if isa is Isa.DSP else program


class _Choices:
    def __init__(self, plan: Plan, degree: int, isa: Isa, optimize: str) -> None:
        self.plan, self.degree, self.isa, self.small = plan, degree, isa, optimize == "size"
        self.wide = any(total.wide for total in plan.sums)

    def __iter__(self) -> Iterator[Running]:
        twos_pay = self.isa is Isa.DSP and self.degree > 0 and self.plan.length >= _WORTH_TWOS and not self.small
        for packing, chunk in self._shapes():
            in_twos = twos_pay and not chunk.words
            unit = 2 * chunk.words or (1 if packing is Packing.SINGLE else 2) * (1 + in_twos)
            shape = Running(packing, unit, chunk, in_twos)
            if not (self.wide and packing.is_paired):
                yield from (shape._replace(step=step) for step in self._steps(unit))
            if self.wide:
                yield from self._in_blocks(shape)
            if self.wide and not packing.is_paired and (spacing := self._spacing()):
                yield from (shape._replace(step=step, spacing=spacing) for step in self._steps(spacing))
        if self.isa is Isa.BASELINE:
            yield Running(Packing.SINGLE, round_length(self.plan.length, 4))

    def _steps(self, unit: int) -> list[int]:
        """Samples in a round: few, many, or all of them."""
        length, levels = self.plan.length, self.degree + 1
        long = [max(8, 128 // levels)] + [32] * (self.isa is Isa.BASELINE)  # as far as its loads reach
        sizes = [1, 2, 4, 8] if self.small else long
        options = {round_length(length, max(size, unit), unit) for size in sizes}
        if length * levels <= (64 if self.small else STRAIGHT_OPERATIONS):
            options.add(length + -length % unit)
        return sorted(options)

    def _shapes(self) -> Iterator[tuple[Packing, Chunk]]:
        plan, isa = self.plan, self.isa
        yield Packing.SINGLE, UNCHUNKED
        if not has_pairs(plan):
            return
        capacity, words, degree = min(lane_capacity(plan, isa), _LONGEST_CHUNK), plan.length // 2, self.degree
        dual, lanes = is_dual(plan, isa), plan.signal.low >= 0 and capacity > 1
        if lanes and words <= 2 * capacity and not self.wide:
            # With more levels, less has to be held during the second side if the first stops early.
            for early in (True,) if degree > 1 else (False, True):
                yield Packing.LANES, chunk_of(words, degree, words // 2, early=early)
            if words <= capacity and not (dual or self.small):
                return
        yield Packing.UNPACKED if plan.signal.low < 0 and isa is Isa.BASELINE else Packing.PAIRED, UNCHUNKED
        if dual or degree > 1:
            sizes = {capacity, capacity // 2} if words > capacity // 4 else {capacity}
            yield from ((Packing.PAIRED, Chunk(size)) for size in sorted(sizes) if size > degree + 1)
        if lanes and degree == 0:
            yield Packing.LANES, chunk_of(capacity, degree)
        elif lanes and degree == 1 and dual and capacity >= 4:
            yield Packing.GATHERED, Chunk(min(INT16.high // plan.signal.high, _LONGEST_CHUNK) // 2 * 2)
        elif lanes and degree == 1:
            # The most words on one side whose top level still fits the lanes.
            side = max(n for n in range(capacity) if UINT16.holds(*climbed(plan.signal.range, n, 1)))
            yield Packing.LANES, chunk_of(side + 1, degree)
            if isa is not Isa.BASELINE:
                yield Packing.LANES, chunk_of(2 * side + 1, degree, side)

    def _in_blocks(self, shape: Running) -> Iterator[Running]:
        length, levels, unit = self.plan.length, self.degree + 1, shape.step
        for weighed in (False, True)[: 1 + (self.degree > 1)]:
            capacity = self._word_capacity(shape, (INT32,) if weighed else (INT32, UINT32))
            most = min(capacity, _BLOCK_OPERATIONS // levels, length if weighed else length // levels)
            if most >= max(unit, 2 * levels):
                blocks = {round_length(length, most, unit), max(unit, (1 << most.bit_length() - 1) // unit * unit)}
                if weighed:
                    blocks = {most - most % unit}
                for block in sorted(blocks):
                    yield from (
                        shape._replace(step=step, block=block, weighed=weighed) for step in self._steps(block)
                    )

    def _word_capacity(self, shape: Running, types: tuple[IntType, ...]) -> int:
        """How many samples the top level can sum in a word."""
        lag = self.degree * (not shape.packing.is_paired)
        spans = (climbed(self.plan.signal.range, length - lag, self.degree) for length in range(1, 129))
        return sum(any(c_type.holds(*span) for c_type in types) for span in spans)

    def _spacing(self) -> int:
        samples, length = self.plan.signal.range, self.plan.length
        below, top = (climbed(samples, length, level) for level in (max(0, self.degree - 1), self.degree))
        if fits_word(top) or not fits_word(below):
            return 0
        return widest_spacing(samples, self.degree, length, 4 if self.small else 32)
