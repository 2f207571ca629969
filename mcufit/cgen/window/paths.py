"""The C of each path through a window's sums, as the templates take it."""

from dataclasses import dataclass
from itertools import chain

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cgen.window.expressions import pair_of
from mcufit.cgen.window.statements import Printer
from mcufit.cores import Isa
from mcufit.exact.types import UINT32
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Program
from mcufit.kernel import Options
from mcufit.schedule.choose import Schedule, choose
from mcufit.schedule.mix_choices import best_mixes
from mcufit.schedule.tuning.registers import Pressure
from mcufit.schedule.vectors import Vectors, vector_schedule

_FEW_REGISTERS = 6
CONDITIONS: dict[Isa | None, str] = {
    Isa.HELIUM: "defined(__ARM_FEATURE_MVE) && defined(__ARM_FEATURE_UNALIGNED)",
    Isa.DSP: "defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)",
    Isa.MAINLINE: "(__ARM_ARCH_ISA_THUMB == 2) && defined(__ARM_FEATURE_UNALIGNED)",
}


@dataclass(frozen=True)
class Routine:
    """A function that fills the sums or the result, and its table."""

    name: str
    fills: str
    is_apart: bool  # not inline, so that `fit` need not save the registers that it uses
    method: str
    lines: list[str]
    table_name: str
    table_type: str
    table: list[str]


@dataclass(frozen=True)
class CodePath:
    """Everything between one `#if` and the next."""

    isa: Isa | None
    routines: list[Routine]  # the first of two serves unaligned buffers
    mix: list[str]
    use: Helpers
    vectors: Vectors | None  # with these, the one routine only finishes what they leave

    @property
    def condition(self) -> str:
        return CONDITIONS.get(self.isa, "")

    @property
    def code(self) -> object:
        return self.routines, self.mix, self.use.definitions

    @property
    def is_fused(self) -> bool:
        """Whether one routine goes from the samples to the result."""
        return self.routines[0].fills == "result"


def helpers_of(plan: WindowPlan, prefix: str, options: Options) -> Helpers:
    return Helpers(prefix, options, macros="window/helpers.j2", signal=plan.signal)


def paths_for(plan: WindowPlan, options: Options, optimize: str, prefix: str, into: str) -> list[CodePath]:
    """The portable path, and then the tuned ones, most capable instruction set first."""
    core = options.core
    has_vectors = not options.portable and (core is None or core.isa is Isa.HELIUM)
    vectors = vector_schedule(plan, optimize) if has_vectors else None
    scalar = [] if options.portable else [Isa.DSP, Isa.MAINLINE, Isa.BASELINE]
    if core:
        scalar = [] if vectors else [core.isa if core.isa in scalar else Isa.DSP]
    schedules = [choose(plan, isa, optimize, into == "result") for isa in (None, *scalar)]
    if vectors:
        schedules.insert(1, Schedule(Isa.HELIUM, vectors.finish, best_mixes(plan, Isa.DSP)))
    paths = {each.isa: _path(each, plan, helpers_of(plan, prefix, options), into, vectors) for each in schedules}
    if Isa.DSP in paths and Isa.MAINLINE in paths and paths[Isa.DSP].code == paths[Isa.MAINLINE].code:
        del paths[Isa.DSP]  # those cores meet the other's condition too
    return list(paths.values())


def _path(schedule: Schedule, plan: WindowPlan, use: Helpers, into: str, vectors: Vectors | None) -> CodePath:
    """`into` names the mix's argument."""
    isa, printer = schedule.isa, Printer(schedule.isa, plan.signal, use)
    name, fills = ("fit_array", "result") if schedule.fused else ("sum", "sums")

    def routine(name: str, table: str, program: Program) -> Routine:
        lines = printer.statements(program, fills, f"{use.prefix}_{table}")
        table_type = program.table_type or UINT32
        entries = [
            pair_of(each, use) if table_type is UINT32 else literal(each, table_type) for each in program.table
        ]
        is_apart = program is schedule.unaligned and max(Pressure(program, Isa.BASELINE).top) > _FEW_REGISTERS
        return Routine(name, fills, is_apart, program.method, lines, table, table_type.c_name, entries)

    routines = [routine(name, "weights", schedule.sums)]
    if schedule.unaligned:
        routines.insert(0, routine(f"{name}_unaligned", "unaligned_weights", schedule.unaligned))
    mixes = [printer.statements(Program("", ops), into) for ops in schedule.mixes]
    if len(mixes) > 1:
        mixes = [["{", *(f"    {line}" for line in lines), "}"] for lines in mixes]
        if isa not in (None, Isa.BASELINE) and into == "result":
            # Or compilers merge the stores into STRD or a vector store, which take longer.
            for lines in mixes[:-1]:
                lines.append(f"{use('fence')}();")
    return CodePath(isa, routines, list(chain(*mixes)), use, vectors if isa is Isa.HELIUM else None)
