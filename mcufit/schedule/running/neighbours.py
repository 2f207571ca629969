"""Running sums of two neighbouring signals at once. A word holds a sample of each, so one add serves both."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from mcufit.cores import Isa
from mcufit.fits.window.plan import Sum, WindowPlan
from mcufit.ir.builder import UnfitError, Value
from mcufit.ir.ops import Loaded, Program, Store
from mcufit.schedule.reader import FORWARD, Reader, has_pairs
from mcufit.schedule.running.choices import RunningChoices, polished
from mcufit.schedule.running.finish import store_sums
from mcufit.schedule.running.lanes import Lanes
from mcufit.schedule.running.levels import Levels
from mcufit.schedule.running.paired import Paired, is_dual
from mcufit.schedule.running.sums import Packing, Running
from mcufit.schedule.source import array_source

_METHOD = (
    "Running sums, with the first signal in the low half of each word. A sum named `odd` is of the high halves"
    " alone, and so of the second signal."
)


class _FrameReader(Reader):
    """Its pair is the two samples of one frame."""

    into = ""

    def pair(self, index: int, cursor: str = FORWARD) -> str:
        name = self._load(f"frame{index}", cursor, index, Loaded.PAIR)
        self._check(name, is_pair=True)
        return self.define(name, None, lanes=self.plan.signal.range)

    def store(self, total: Sum, value: Value) -> None:
        self.ops.append(Store(total.name, self.operand(value), total.type, self.into))


def neighbours_programs(plan: WindowPlan, isa: Isa, optimize: str) -> Iterator[Program]:
    """The plan is that of both. They fill `sums` for the first signal and `second` for the other."""
    if plan.degree is None or not has_pairs(plan) or any(total.wide for total in plan.sums):
        return
    if isa is Isa.BASELINE and plan.stride % 2:  # it loads words only from multiples of four
        return
    # The words are those of one signal that is twice as long. Armv7-M's ways are worth trying with the DSP too.
    doubled = replace(plan, length=2 * plan.length, stride=1)
    ways = {isa, Isa.MAINLINE} if isa is Isa.DSP else {isa}
    choices = (
        choice
        for way in Isa
        if way in ways
        for choice in RunningChoices(doubled, plan.degree, way, optimize, array_source(doubled))
    )
    for choice in dict.fromkeys(each for each in choices if each.packing in (Packing.LANES, Packing.PAIRED)):
        with suppress(UnfitError):
            yield polished(_built(plan, plan.degree, isa, choice), isa)


def _built(plan: WindowPlan, degree: int, isa: Isa, choice: Running) -> Program:
    code, frames, step = _FrameReader(plan, isa), range(plan.length), choice.step // 2
    code.point(FORWARD, 0)
    if choice.packing is Packing.LANES:
        ends, low, high = Lanes(code, degree, choice.chunk).apart(frames, step)
    else:
        if is_dual(plan, isa):
            code.ones()
        ends, low, high = Paired(code, degree, choice.chunk.words, in_twos=choice.in_twos, is_apart=True).apart(
            frames, step
        )
    code.refuse_bad_samples()
    for code.into, levels in (("", low), ("second", high)):
        values = [code.combine(f"{code.into or 'first'}{k}", terms) for k, terms in enumerate(levels)]
        store_sums(code, Levels(values, ends).terms(plan.sums), {}, thorough=choice.thorough)
    return code.program(_METHOD)
