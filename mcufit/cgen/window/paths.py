"""The C of each path through a window's sums, as the templates take it."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cgen.window.expressions import pair_of
from mcufit.cgen.window.loops import ring_opening
from mcufit.cgen.window.statements import Printer
from mcufit.cores import Isa
from mcufit.exact.types import UINT32
from mcufit.fits.window.plan import WindowPlan
from mcufit.ir.ops import Program
from mcufit.kernel import Options
from mcufit.schedule.routines import Schedule, Scheduler, Task
from mcufit.schedule.tuning.registers import Pressure
from mcufit.schedule.vectors import vector_lanes

_HELPERS = "window/helpers.j2", "window/vector_helpers.j2", "window/ring_helpers.j2"
_FEW_REGISTERS = 6
_CONDITIONS: dict[Isa | None, str] = {
    Isa.HELIUM: "defined(__ARM_FEATURE_MVE) && defined(__ARM_FEATURE_UNALIGNED)",
    Isa.DSP: "defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)",
    Isa.MAINLINE: "(__ARM_ARCH_ISA_THUMB == 2) && defined(__ARM_FEATURE_UNALIGNED)",
}


class WeightTable(NamedTuple):
    name: str
    c_type: str
    rows: list[list[str]]


class TaskFunction(NamedTuple):
    """A task's function, and its table unless an earlier function has the same."""

    task: str
    method: str
    lines: list[str]
    table: WeightTable | None
    is_apart: bool  # not inline, so that `fit` need not save the registers that it uses
    suffix: str = ""  # of its name, where there are several signals
    passes: tuple[str, ...] = ()  # the functions that it is made of


class CodePath(NamedTuple):
    """Everything between one `#if` and the next."""

    isa: Isa | None
    routines: list[TaskFunction]
    use: Helpers

    @property
    def condition(self) -> str:
        return _CONDITIONS.get(self.isa, "")

    @property
    def tasks(self) -> list[str]:
        return [routine.task for routine in self.routines]


class Repeated(NamedTuple):
    """The functions that several tuned paths have alike. They stand after all paths, under their own condition."""

    isas: list[Isa | None]
    condition: str
    path: CodePath


def helpers_of(plan: WindowPlan, prefix: str, options: Options, samples: int = 0) -> Helpers:
    """`samples` are those in a copy of a window, where they are more than the plan's."""
    return Helpers(
        prefix,
        options,
        macros=_HELPERS,
        signal=plan.signal,
        samples=samples or plan.length,
        frame_stride=plan.stride,
        has_paths=not options.portable,
    )


def instruction_sets(plan: WindowPlan, options: Options) -> list[Isa]:
    """Those that get a tuned path, most capable first."""
    isas = [Isa.HELIUM] * bool(vector_lanes(plan)) + [Isa.DSP, Isa.MAINLINE, Isa.BASELINE]
    if core := options.core:
        isas = [core.isa if core.isa in isas else Isa.DSP]
    return [] if options.portable else isas


def paths_for(scheduler: Scheduler, prefix: str, options: Options) -> list[CodePath]:
    """The portable path, and then the tuned ones."""
    schedules: list[tuple[Isa | None, Schedule]] = [
        (None, scheduler.portable()),
        *scheduler.tuned(instruction_sets(scheduler.plan, options)).items(),
    ]
    paths = []
    for isa, schedule in schedules:
        printer = Printer(isa, scheduler.plan.signal, helpers_of(scheduler.plan, prefix, options))
        paths.append(CodePath(isa, list(task_functions(scheduler, schedule, printer)), printer.use))
    return paths


def task_functions(scheduler: Scheduler, schedule: Schedule, printer: Printer) -> Iterator[TaskFunction]:
    use, filled = printer.use, "result" if scheduler.fusing else "sums"
    tables: dict[object, str] = {}
    for task, program in schedule.items():
        label, source, table = task.name.lower(), scheduler.source(task), None
        if program.table and (key := (program.table, program.table_type)) not in tables:
            tables[key] = f"{use.prefix}_{f'{label}_' * (task is not Task.ARRAY)}weights{printer.check.suffix}"
            table = _table(
                tables[key], program, 0 if printer.isa else len(program.table) // scheduler.plan.length, use
            )
        origin, into = {Task.MIX: ("sums", "linear"), Task.SLIDE: ("levels", "levels")}.get(
            task, ("levels", filled)
        )
        lines = ring_opening(
            program, source, source.block(scheduler.plan.length, scheduler.optimize), printer.isa, use
        )
        if task is Task.SQUARES and printer.isa:
            lines.append(f"{use('fence')}(); /* or the compiler keeps every sample from the sums, on the stack */")
        lines += printer.statements(
            program, origin, into, tables.get((program.table, program.table_type), ""), source.stride, label
        )
        is_apart = task is Task.UNALIGNED and max(Pressure(program, Isa.BASELINE).top) > _FEW_REGISTERS
        yield TaskFunction(
            label, program.method, lines, table, is_apart, printer.check.suffix, tuple(printer.passes)
        )


def without_repeats(paths: Sequence[CodePath]) -> tuple[list[CodePath], list[Repeated]]:
    """The tuned paths less each function that neighbouring ones have alike, and those functions, once."""
    own, repeated = list(paths), []
    for first, last in sorted(combinations(range(len(paths)), 2), key=lambda ends: ends[0] - ends[1]):
        run = own[first : last + 1]
        routines = [each for each in run[0].routines if all(_may_follow(each, path) for path in run)]
        if routines:
            own[first : last + 1] = [
                path._replace(routines=[each for each in path.routines if each not in routines]) for path in run
            ]
            # A core that meets one path's condition meets those of all later paths.
            tests = filter(None, (run[-1].condition, f"!({paths[first - 1].condition})" * (first > 0)))
            isas = [path.isa for path in run]
            repeated.append(Repeated(isas, " \\\n    && ".join(tests), run[-1]._replace(routines=routines)))
    return own, repeated


def _may_follow(routine: TaskFunction, path: CodePath) -> bool:
    """Whether the path has it, and can do with its prototype alone. Other sums may share an array's table."""
    is_alone = routine.task == "array" and {"unaligned", "wrapped", "history"}.isdisjoint(path.tasks)
    return routine in path.routines and (is_alone or routine.task in ("levels", "slide", "squares", "mix"))


def _table(name: str, program: Program, per_sample: int, use: Helpers) -> WeightTable:
    """A row has a vector's weights, or those of whole samples where that is known."""
    c_type = program.table_type or UINT32
    entries = [pair_of(each, use) if c_type is UINT32 else literal(each, c_type) for each in program.table]
    most = program.lanes or (4 if c_type is UINT32 else 12 if c_type.bits == 16 else 8)
    most = max(per_sample, most - most % (per_sample or 1))
    return WeightTable(
        name, c_type.c_name, [entries[first : first + most] for first in range(0, len(entries), most)]
    )
