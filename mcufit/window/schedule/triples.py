"""Two adds to one sum in one instruction: the DSP extension's UMAAL computes a · factor + b + c."""

from collections.abc import Mapping, Sequence

from mcufit.window.schedule.ops import Add, Loop, Op, Operand, Program, Set, Triple, effects

_WORTH_A_REGISTER = 8
_LOOK_AHEAD = 12
_FACTORS: Mapping[int | str | None, str] = {1: "one", 2: "two"}


def with_triples(program: Program) -> Program:
    """The same sums modulo 2**32. A sum that is read between two adds is left alone."""
    every = _joined(program.ops, _FACTORS)
    factors = {factor: name for factor, name in _FACTORS.items() if _uses(every, name) >= _WORTH_A_REGISTER}
    ops = every if factors == _FACTORS else _joined(program.ops, factors)
    return program._replace(ops=(*(Set(name, factor) for factor, name in factors.items()), *ops))


def _uses(ops: Sequence[Op], factor: str) -> int:
    return sum(
        op.times * _uses(op.body, factor) if type(op) is Loop else type(op) is Triple and op.factor == factor
        for op in ops
    )


def _factor(op: Op) -> int | str | None:
    """The multiple of another word that this adds to a sum, if that is what it does."""
    if type(op) is Add and op == Add(op.target, Operand(op.target), op.factor, Operand(op.source.name)):
        return None if op.source.name == op.target else op.factor
    return None


def _joined(ops: Sequence[Op], factors: Mapping[int | str | None, str]) -> tuple[Op, ...]:
    joined = [op._replace(body=_joined(op.body, factors)) if type(op) is Loop else op for op in ops]
    for place, first in enumerate(joined):
        if type(first) is not Add or _factor(first) != 1:
            continue
        for later in range(place + 1, min(len(joined), place + _LOOK_AHEAD)):
            second = joined[later]
            if type(second) is Add and second.target == first.target and (factor := factors.get(_factor(second))):
                held = f"for_{first.target}"
                joined[place] = Add(held, 0, 1, first.source)
                joined[later] = Triple(first.target, first.target, held, factor, second.source.name)
                break
            if type(second) is Loop or any(first.target in names for names in effects(second)):
                break
    return tuple(joined)
