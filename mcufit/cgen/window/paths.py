"""Emit: the C of each path through a window's sums, as the templates take it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mcufit.cgen.text import literal
from mcufit.cgen.window.load_multiple import LoadMultipleCode
from mcufit.cgen.window.statements import statements
from mcufit.cores import Core, Isa
from mcufit.exact.types import UINT32
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Program
from mcufit.schedule.choose import Schedule, choose
from mcufit.schedule.mix_choices import best_mixes
from mcufit.schedule.tuning.registers import Pressure
from mcufit.schedule.vectors import Vectors, vector_schedule

_FEW_REGISTERS = 6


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
    mixes: list[list[str]]
    fences_stores: bool  # or compilers merge them into STRD or a vector store, which take longer
    helpers: frozenset[str]
    bursts: list[LoadMultipleCode]
    vectors: Vectors | None  # with these, the one routine only finishes what they leave


def paths_for(plan: WindowPlan, core: Core | None, optimize: str, prefix: str, into: str) -> list[CodePath]:
    """The tuned paths, most capable instruction set first, and then the portable one."""
    vectors = vector_schedule(plan, optimize) if core is None or core.isa is Isa.HELIUM else None
    scalar = [Isa.DSP, Isa.MAINLINE, Isa.BASELINE]
    if core:
        scalar = [] if vectors else [core.isa if core.isa in scalar else Isa.DSP]
    schedules = [choose(plan, isa, optimize, into == "result") for isa in (*scalar, None)]
    if vectors:
        schedules.insert(0, Schedule(Isa.HELIUM, vectors.finish, best_mixes(plan, Isa.DSP)))
    return [path_of(schedule, plan, prefix, into, vectors) for schedule in schedules]


def path_of(
    schedule: Schedule, plan: WindowPlan, prefix: str, into: str, vectors: Vectors | None = None
) -> CodePath:
    """`into` names the mix's argument."""
    isa = schedule.isa
    name, fills = ("fit_array", "result") if schedule.fused else ("sum", "sums")
    bursts: list[LoadMultipleCode] = []

    def routine(name: str, table: str, program: Program) -> Routine:
        lines = statements(program, isa, prefix, f"{prefix}_{table}", fills, bursts)
        table_type = program.table_type or UINT32
        entries = [
            f"0x{entry:08X}u" if table_type is UINT32 else literal(entry, table_type) for entry in program.table
        ]
        is_apart = program is schedule.unaligned and max(Pressure(program, Isa.BASELINE).top) > _FEW_REGISTERS
        return Routine(name, fills, is_apart, program.method, lines, table, table_type.c_name, entries)

    routines = [routine(name, "weights", schedule.sums)]
    if schedule.unaligned:
        routines.insert(0, routine(f"{name}_unaligned", "unaligned_weights", schedule.unaligned))
    mixes = [statements(Program("", ops), isa, prefix, "", into, bursts) for ops in schedule.mixes]
    lines = [line for routine in routines for line in routine.lines] + [line for mix in mixes for line in mix]
    fences = isa not in (None, Isa.BASELINE) and into == "result" and len(mixes) > 1
    helpers = _helpers(lines, prefix) | ({"fence"} if fences else set())
    return CodePath(isa, routines, mixes, fences, helpers, bursts, vectors if isa is Isa.HELIUM else None)


def _helpers(lines: Iterable[str], prefix: str) -> frozenset[str]:
    return frozenset(re.findall(rf"\b{prefix}_(\w+)\(", "\n".join(lines)))
