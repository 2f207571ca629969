"""Joins a program's sums to their mixes, so that each output is stored as soon as it is known."""

from collections.abc import Sequence

from mcufit.exact.types import INT64
from mcufit.fits.window.plan import Linear
from mcufit.ir.ops import LEADING, Add, Aside, Fetch, Op, Program, Store

Mixes = Sequence[tuple[Op, ...]]


def with_result_aside(program: Program) -> Program:
    first_store = next(place for place, op in enumerate(program.ops) if type(op) is Store)
    return program._replace(ops=(Aside(), *program.ops[:first_store], Aside(), *program.ops[first_store:]))


def fused(program: Program, linears: Sequence[Linear], mixes: Mixes) -> Program:
    """A program that fills the result where this one fills the sums. It stores nothing sooner than they are."""
    waiting = {
        k: {total.name for multiplier, total in linear.products if multiplier} for k, linear in enumerate(linears)
    }
    ops: list[Op] = []
    shortened: set[Op] = set()  # a sum loses its low bits once, for all the mixes
    for op in program.ops:
        if type(op) is not Store:
            ops.append(op)
            continue
        name, source = f"sum_{op.field}", op.source
        if source.name != name or source.shift or source.width or source.wide != (op.type is INT64):
            ops.append(Add(name, 0, 1, source, op.type is INT64))
        for k in list(waiting):
            waiting[k].discard(op.field)
            if not waiting[k]:
                ops += [step for step in mixes[k] if type(step) is not Fetch and step not in shortened]
                shortened |= {step for step in mixes[k] if type(step) is Add and step.target.startswith(LEADING)}
                del waiting[k]
    return program._replace(ops=tuple(ops))
