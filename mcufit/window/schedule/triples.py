"""Two adds to one sum in one instruction: the DSP extension's UMAAL computes a · 1 + b + c."""

from collections.abc import Sequence

from mcufit.window.schedule.ops import Add, Loop, Op, Operand, Program, Set, Triple, effects

_WORTH_A_REGISTER = 8
_LOOK_AHEAD = 12


def with_triples(program: Program) -> Program:
    """The same sums modulo 2**32. A sum that is read between two adds is left alone."""
    ops = _joined(program.ops)
    saved = sum(
        op.times * sum(type(inner) is Triple for inner in op.body) if type(op) is Loop else type(op) is Triple
        for op in ops
    )
    return program._replace(ops=(Set("one", 1), *ops)) if saved >= _WORTH_A_REGISTER else program


def _adds_a_word(op: Op) -> bool:
    plain = type(op) is Add and not op.wide and op.factor == 1 and op.source == Operand(op.source.name)
    return plain and type(op) is Add and op.base == Operand(op.target)


def _joined(ops: Sequence[Op]) -> tuple[Op, ...]:
    joined = [op._replace(body=_joined(op.body)) if type(op) is Loop else op for op in ops]
    for place, first in enumerate(joined):
        if type(first) is not Add or not _adds_a_word(first):
            continue
        for later in range(place + 1, min(len(joined), place + _LOOK_AHEAD)):
            second = joined[later]
            written, read = effects(second)
            if type(second) is Add and second.target == first.target and _adds_a_word(second):
                if second.source.name != first.target:
                    held = f"for_{first.target}"
                    joined[place] = Add(held, 0, 1, first.source)
                    joined[later] = Triple(first.target, first.target, held, "one", second.source.name)
                break
            if type(second) is Loop or first.target in (*written, *read):
                break
    return tuple(joined)
