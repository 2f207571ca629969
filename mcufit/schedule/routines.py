"""Every program that a window needs on each instruction set, one for each source of its samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from mcufit.cores import Isa
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Op, Program
from mcufit.schedule.choose import Priced, Tuner, choose, plain_loop, score
from mcufit.schedule.mix_choices import best_mixes
from mcufit.schedule.ring import over_ring, unrolled
from mcufit.schedule.source import Layout, Source, array_source, ring_source
from mcufit.schedule.squares import has_dual_squares, squares_program
from mcufit.schedule.stream import Stream
from mcufit.schedule.tuning.cost import Price, price
from mcufit.schedule.tuning.fusing import fused
from mcufit.schedule.tuning.load_multiple import Loading

_WORTH_A_PATH = 1.04
_COPY, _COPY_CYCLES_A_SAMPLE = Price(50, 70), 5


class Task(Enum):
    """What a program does. The first five go from a source to the sums, or on to the result."""

    UNALIGNED = auto()
    ARRAY = auto()
    WRAPPED = auto()
    HISTORY = auto()  # a stream's own ring, where the caller's has a stride
    LEVELS = auto()
    SLIDE = auto()
    SQUARES = auto()  # of an array; the other sources' programs take them too
    MIX = auto()


Schedule = dict[Task, Program]


@dataclass(frozen=True)
class Scheduler:
    """With `fusing`, programs fill the result. Unless `dropped` is None, they also sum the squared samples."""

    plan: WindowPlan
    optimize: str
    stream: Source | None
    fusing: bool
    dropped: int | None
    copies: bool | None = None  # whether tuned code fits a copy of a window that wraps, where that is settled

    def source(self, task: Task) -> Source:
        if task in (Task.HISTORY, Task.LEVELS, Task.SLIDE) and self.stream:
            return self.stream
        return ring_source(self.plan) if task is Task.WRAPPED else array_source(self.plan)

    def portable(self) -> Schedule:
        """It has no `Task.ARRAY` where that would be the ring's program over again."""
        plan, mixes = self.plan, best_mixes(self.plan, None)
        tasks = self._rings if self.dropped is None else (Task.ARRAY, *self._rings)
        found = {task: plain_loop(plan, None, self.source(task), self.optimize) for task in tasks}
        found |= self._levels(None)
        if self.fusing:
            found = {task: fused(program, plan.linears, mixes) for task, program in found.items()}
        return self._completed(found, None, Program("", sum(mixes, ())))

    def tuned(self, isas: Sequence[Isa]) -> dict[Isa, Schedule]:
        """One has no `Task.WRAPPED` if a window that wraps is better copied to the stack, and fitted there."""
        return tuned_together([self], isas)[0]

    def on_each(self, isas: Sequence[Isa]) -> dict[Isa, Schedule]:
        found: dict[Isa, Schedule] = {}
        for isa in isas:  # those that copy come first, so that one condition in C covers them
            may_copy = self.copies is None and not any(Task.WRAPPED in schedule for schedule in found.values())
            found[isa] = self._tuned(Tuner(self.plan, isa, fusing=self.fusing), may_copy=may_copy)
        return found

    def serves_as_well(self, plain: Schedule, own: Schedule) -> bool:
        """Whether the DSP extension's own programs gain too little to be worth a reviewer's time."""

        def scored(program: Program) -> float:
            return score(price(program, Isa.DSP, self.plan.signal), self.optimize)

        return plain.keys() == own.keys() and all(
            scored(plain[task]) <= _WORTH_A_PATH * scored(own[task]) for task in own
        )

    def _tuned(self, tuner: Tuner, *, may_copy: bool) -> Schedule:
        array, unaligned = choose(tuner, self.optimize, self.source(Task.ARRAY))
        found = ({Task.UNALIGNED: unaligned} if unaligned else {}) | {Task.ARRAY: array.program}
        for task in () if self.copies else self._rings:
            if in_place := self._in_place(
                tuner, self.source(task), array.cost if may_copy and task is Task.WRAPPED else None
            ):
                found[task] = in_place.program
        for task, program in self._levels(tuner.isa).items():
            found[task] = tuner.tuned(program, tuner.loadings[:1])[0].program
        return self._completed(found, tuner.isa, Program("", sum(tuner.mixes, ())))

    def _in_place(self, tuner: Tuner, ring: Source, array: Price | None) -> Priced | None:
        """None if a copy and then the `array`'s program are better."""
        plan, optimize = self.plan, self.optimize
        can_copy = array is not None and ring.copy_length(plan.length, optimize) <= ring.room
        if optimize == "speed" and not can_copy:
            return choose(tuner, optimize, ring)[0]
        # Only Armv6-M copies so slowly that running sums in place can be quicker.
        if optimize == "speed" and (tuner.isa is not Isa.BASELINE or plan.degree is None):
            return None
        (plain,) = tuner.tuned(plain_loop(plan, tuner.isa, ring, optimize), [Loading(1)])
        if array is None or not can_copy:
            return plain
        copied = Price(array.cycles + _COPY.cycles + _COPY_CYCLES_A_SAMPLE * plan.length, array.size + _COPY.size)
        return plain if (plain.cost.size < copied.size if optimize == "size" else plain.cost < copied) else None

    @property
    def _rings(self) -> tuple[Task, ...]:
        has_own = self.stream and self.stream.wraps and self.stream != ring_source(self.plan)
        return (Task.WRAPPED, Task.HISTORY) if has_own else (Task.WRAPPED,)

    def _levels(self, isa: Isa | None) -> Schedule:
        is_sliding = self.stream and self.stream.layout is Layout.SLIDING
        return {Task.LEVELS: Stream(self.plan, scalar(isa), self.dropped).read()} if is_sliding else {}

    def _completed(self, found: Schedule, isa: Isa | None, mix: Program) -> Schedule:
        if Task.LEVELS in found:
            found[Task.SLIDE] = Stream(self.plan, scalar(isa), self.dropped).slide()
        if self.dropped is not None:
            found[Task.SQUARES] = squares_program(self.plan, scalar(isa), self.optimize, self.dropped)
            for task in found.keys() & self._rings:
                found[task] = found[task]._replace(
                    ops=found[task].ops + self._ring_squares(isa, self.source(task))
                )
        return found if self.fusing else found | {Task.MIX: mix}

    def _ring_squares(self, isa: Isa | None, ring: Source) -> tuple[Op, ...]:
        """One sample at a time, unless two go to an instruction."""
        plan = replace(self.plan, stride=1)
        in_pairs = self.optimize == "speed" and ring.stride == 1 and has_dual_squares(plan, scalar(isa))
        squares = squares_program(plan, scalar(isa), "speed" if in_pairs else "size", self.dropped or 0)
        squares = over_ring(squares, 1, ring)
        return (unrolled(squares) if isa and self.optimize == "speed" and not in_pairs else squares).ops


def tuned_together(schedulers: Sequence[Scheduler], isas: Sequence[Isa]) -> list[dict[Isa, Schedule]]:
    """Each one's schedules, all for the same instruction sets."""
    found = [scheduler.on_each(isas) for scheduler in schedulers]
    if {Isa.DSP, Isa.MAINLINE} <= set(isas) and all(
        scheduler.serves_as_well(own[Isa.MAINLINE], own[Isa.DSP])
        for scheduler, own in zip(schedulers, found, strict=True)
    ):
        for own in found:
            del own[Isa.DSP]  # those cores meet the other's condition too
    return found


def scalar(isa: Isa | None) -> Isa | None:
    return Isa.DSP if isa is Isa.HELIUM else isa
