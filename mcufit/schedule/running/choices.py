"""The running-sum schedules that are worth pricing for a plan."""

from collections.abc import Iterator
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.exact.interval import fits_word
from mcufit.exact.types import INT16, INT32, UINT16
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.builder import UnfitError
from mcufit.ir.ops import Program
from mcufit.schedule.reader import STRAIGHT_OPERATIONS, has_pairs, round_length
from mcufit.schedule.running.estimate import widest_spacing
from mcufit.schedule.running.lanes import Chunk, chunk_of
from mcufit.schedule.running.levels import climbed
from mcufit.schedule.running.paired import is_dual, lane_capacity
from mcufit.schedule.running.sums import UNCHUNKED, Packing, Running, running_sums
from mcufit.schedule.source import Source
from mcufit.schedule.tuning.constants import with_shared_constants
from mcufit.schedule.tuning.triples import with_triples

_LONGEST_CHUNK = 32  # words
_BLOCK_OPERATIONS = 192
_SMALL_STRAIGHT_OPERATIONS = 64
_LONGEST_IN_A_RING = 16  # samples: the longer a round, the more are copied about the ring's end
_WORTH_TWOS = 32  # samples


def running_programs(plan: WindowPlan, isa: Isa, optimize: str, source: Source) -> Iterator[Program]:
    if plan.degree is None:
        return
    for choice in dict.fromkeys(RunningChoices(plan, plan.degree, isa, optimize, source)):
        with suppress(UnfitError):
            yield polished(running_sums(plan, isa, choice), isa)


def polished(program: Program, isa: Isa) -> Program:
    program = program if isa is Isa.BASELINE else with_shared_constants(program, isa)
    return with_triples(program) if isa is Isa.DSP else program


class RunningChoices:
    def __init__(self, plan: WindowPlan, degree: int, isa: Isa, optimize: str, source: Source) -> None:
        self.plan, self.degree, self.isa, self.small = plan, degree, isa, optimize == "size"
        self.wide = any(total.wide for total in plan.sums)
        self.source = source
        self.straight = not source.wraps and plan.length * (degree + 1) <= (
            _SMALL_STRAIGHT_OPERATIONS if self.small else STRAIGHT_OPERATIONS
        )
        self.capacity = min(lane_capacity(plan, isa), _LONGEST_CHUNK) * has_pairs(plan)
        self.lanes = plan.signal.low >= 0 and self.capacity > 1

    def __iter__(self) -> Iterator[Running]:
        length, words = self.plan.length, self.plan.length // 2
        one_chunk = self.lanes and self.straight and not self.wide and 0 < words <= 2 * self.capacity
        # With more levels, less has to be held during the second side if the first stops early.
        for early in ((True,) if self.degree > 1 else (False, True)) if one_chunk else ():
            chunk = chunk_of(words, self.degree, words // 2, early=early)
            yield Running(Packing.LANES, 2 * words, chunk, thorough=True)
        # Nothing beats a window that fits the lanes whole. The others are for what cannot load its words.
        unbeaten = one_chunk and self.degree < words <= self.capacity and not self.small
        for packing, chunk in [(Packing.SINGLE, UNCHUNKED)] if unbeaten else self._shapes():
            for choice in self._sized(packing, chunk):
                yield choice._replace(thorough=choice.step >= length and not unbeaten)
        if self.isa is Isa.BASELINE:
            yield Running(Packing.SINGLE, round_length(length, 4))

    def _shapes(self) -> Iterator[tuple[Packing, Chunk]]:
        plan, isa, degree, capacity = self.plan, self.isa, self.degree, self.capacity
        yield Packing.SINGLE, UNCHUNKED
        if not has_pairs(plan) or (self.source.wraps and isa is Isa.BASELINE):  # its pieces lie at any address
            return
        yield Packing.UNPACKED if plan.signal.low < 0 and isa is Isa.BASELINE else Packing.PAIRED, UNCHUNKED
        dual = is_dual(plan, isa)
        if dual or degree > 1:
            sizes = {capacity, capacity // 2} if plan.length > capacity // 2 else {capacity}
            yield from ((Packing.PAIRED, Chunk(size)) for size in sorted(sizes) if size > degree + 1)
        if self.lanes and degree == 0:
            yield Packing.LANES, chunk_of(capacity, degree)
        elif self.lanes and degree == 1 and dual and capacity >= 4:
            yield Packing.GATHERED, Chunk(min(INT16.high // plan.signal.high, _LONGEST_CHUNK) // 2 * 2)
        elif self.lanes and degree == 1:
            # The most words on one side whose top level still fits the lanes.
            side = max(n for n in range(capacity) if UINT16.holds(*climbed(plan.signal.range, n, 1)))
            yield Packing.LANES, chunk_of(side + 1, degree)
            if isa is not Isa.BASELINE:
                yield Packing.LANES, chunk_of(2 * side + 1, degree, side)

    def _sized(self, packing: Packing, chunk: Chunk) -> Iterator[Running]:
        long = self.plan.length >= _WORTH_TWOS and not self.small
        in_twos = self.isa is Isa.DSP and self.degree > 0 and long and not chunk.words
        unit = 2 * chunk.words or (1 if packing is Packing.SINGLE else 2) * (1 + in_twos)
        shape = Running(packing, unit, chunk, in_twos)
        if not (self.wide and packing.is_paired):
            yield from (shape._replace(step=step) for step in self._steps(unit))
        if self.wide:
            for block, weighed in self._blocks(shape):
                # Sums over blocks leave no registers for the values that wait in twos.
                blocked = shape._replace(
                    block=block, weighed=weighed, in_twos=in_twos and (weighed or self.degree < 2)
                )
                yield from (blocked._replace(step=step) for step in self._steps(block))
        if self.wide and not packing.is_paired and (spacing := self._spacing()):
            yield from (shape._replace(step=step, spacing=spacing) for step in self._steps(spacing))

    def _steps(self, unit: int) -> list[int]:
        """Samples in a round: few, many, or all of them."""
        length = self.plan.length
        long = [max(8, 128 // (self.degree + 1))] + [32] * (self.isa is Isa.BASELINE)  # as far as its loads reach
        sizes = [1, 2, 4, 8] if self.small else long
        if self.source.wraps:
            sizes = [min(_LONGEST_IN_A_RING, self.source.room // 2)]
        options = {round_length(length, max(size, unit), unit) for size in sizes}
        return sorted(options | {length + -length % unit} if self.straight else options)

    def _blocks(self, shape: Running) -> Iterator[tuple[int, bool]]:
        """Their lengths, and whether a table weighs them. A block's top level has to fit a word."""
        length, levels, unit = self.plan.length, self.degree + 1, shape.step
        lag = self.degree * (not shape.packing.is_paired)
        sizes = range(1, min(length, _BLOCK_OPERATIONS // levels) + 1)
        tops = [climbed(self.plan.signal.range, size - lag, self.degree) for size in sizes]
        least = max(unit, 2 * levels)
        if (most := min(sum(map(fits_word, tops)), length // levels)) >= least:
            power = max(unit, (1 << (most.bit_length() - 1)) // unit * unit)
            yield from ((size, False) for size in sorted({round_length(length, most, unit), power}))
        if self.degree > 1 and (most := sum(INT32.holds(*top) for top in tops)) >= least:
            yield most - most % unit, True

    def _spacing(self) -> int:
        samples, length = self.plan.signal.range, self.plan.length
        below, top = (climbed(samples, length, level) for level in (max(0, self.degree - 1), self.degree))
        if fits_word(top) or not fits_word(below):
            return 0
        return widest_spacing(samples, self.degree, length, 4 if self.small else 32)
