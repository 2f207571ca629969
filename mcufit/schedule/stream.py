"""A polynomial's stream, whose state is the levels of running sums over the window."""

from math import comb

from mcufit.cores import Isa
from mcufit.exact.interval import Interval
from mcufit.exact.types import UINT32, UINT64, IntType
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Fetch, Program, Store
from mcufit.schedule.reader import Reader
from mcufit.schedule.running.finish import store_sums
from mcufit.schedule.running.levels import Levels, declared
from mcufit.schedule.squares import SQUARES, square


class Stream:
    """The squares, if they are kept, lose their `dropped` low bits."""

    def __init__(self, plan: WindowPlan, isa: Isa | None, dropped: int | None) -> None:
        self._plan, self._isa, self._dropped = plan, isa, dropped
        signal, code = plan.signal, Reader(plan, isa)
        # The levels must be exact for all that enters: a refused sample as zero, and an unchecked one as it is.
        low, high = signal.range if signal.checked else (signal.c_type.low, signal.c_type.high)
        self._entering: Interval = min(low, 0), max(high, 0)
        names = [f"level{k}" for k in range((plan.degree or 0) + 1)]
        self._spans = declared(code, names, self._entering, [plan.length] * len(names))
        if isa is Isa.DSP and not code.wide and not any(total.wide for total in plan.sums):
            self._isa = Isa.MAINLINE  # shifted adds are as quick as a constant and MLA, and save a register
        self.fields: dict[str, IntType] = {name: UINT64 if name in code.wide else UINT32 for name in names}
        self.fields |= {} if dropped is None else {SQUARES: UINT64}

    def _fetch(self, code: Reader, name: str) -> str:
        code.ops.append(Fetch(name, name, self.fields[name] is UINT64))
        return code.define(name, self._spans.get(name), wide=self.fields[name] is UINT64)

    def slide(self) -> Program:
        """`sample` enters the levels, and `leaving` takes out what it has put in."""
        code = Reader(self._plan, self._isa)
        below, leaving = (code.define(name, self._entering) for name in ("sample", "leaving"))
        for k, (name, span) in enumerate(self._spans.items()):
            wide = self._fetch(code, name) in code.wide
            code.add(name, name, 1, below, wide=wide)
            code.add(name, name, -comb(self._plan.length + k - 1, k), leaving, wide=wide)
            below = code.define(name, span, wide=wide)
            code.ops.append(Store(name, code.operand(name), self.fields[name]))
        if self._dropped is not None:
            self._fetch(code, SQUARES)
            for sign, sample in ((1, "sample"), (-1, leaving)):
                code.add(
                    SQUARES, SQUARES, sign, square(code, f"{sample}_squared", sample, self._dropped), wide=True
                )
            code.ops.append(Store(SQUARES, code.operand(SQUARES), UINT64))
        return code.program("")

    def read(self) -> Program:
        code = Reader(self._plan, self._isa)
        for name in self.fields:
            self._fetch(code, name)
        levels = Levels(list(self._spans), [self._plan.length] * len(self._spans))
        store_sums(code, levels.terms(self._plan.sums), {}, thorough=True)
        if self._dropped is not None:
            code.ops.append(Store(SQUARES, code.operand(SQUARES), UINT64))
        return code.program("Each sum is a combination of the levels.")
