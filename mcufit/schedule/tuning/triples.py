"""Two adds to one sum in one instruction: the DSP extension's UMAAL computes a · factor + b + c, and spends b."""

from collections.abc import Mapping, Sequence

from mcufit.ir.ops import Add, Loop, Op, Operand, Program, Set, Triple, effects, last_reads

_FACTORS = {1: "one", 2: "two"}
_FACTOR_CYCLES = 3  # to make one, and to save its register
_LOOK_AHEAD = 12


def with_triples(program: Program) -> Program:
    """The same sums modulo 2**32. A sum that is read between two adds is left alone."""
    ops = _joined(program.ops, _FACTORS)
    factors = {factor: name for factor, name in _FACTORS.items() if _uses(ops, name) > _FACTOR_CYCLES}
    if not factors:
        return program
    if any(_uses(ops, name) for factor, name in _FACTORS.items() if factor not in factors):
        ops = _joined(program.ops, factors)
    return program._replace(ops=(*(Set(name, factor) for factor, name in factors.items()), *ops))


def _uses(ops: Sequence[Op], factor: str) -> int:
    return sum(
        op.times * _uses(op.body, factor) if type(op) is Loop else type(op) is Triple and op.factor == factor
        for op in ops
    )


def _multiple(op: Add) -> int:
    """How many times it adds another word to a sum, or zero if it does something else."""
    plain = op == Add(op.target, Operand(op.target), op.factor, Operand(op.source.name))
    return op.factor if plain and type(op.factor) is int and op.source.name != op.target else 0


def _joined(ops: Sequence[Op], factors: Mapping[int, str]) -> tuple[Op, ...]:
    joined = [op._replace(body=_joined(op.body, factors)) if type(op) is Loop else op for op in ops]
    last_read = last_reads(ops)

    def is_spare(name: str, place: int, later: int) -> bool:
        """Whether the value that it has at this place is not needed after the later one."""
        for other in range(place + 1, last_read[name] + 1):
            written, read = effects(ops[other])
            if other > later and (name in read or type(ops[other]) is Loop):
                return False
            if name in written:
                break
        return True

    for place, first in enumerate(joined):
        if type(first) is not Add or _multiple(first) != 1:
            continue
        for later in range(place + 1, min(len(joined), place + _LOOK_AHEAD)):
            second = joined[later]
            if type(second) is Add and second.target == first.target and _multiple(second) in factors:
                held, factor = f"for_{first.target}", _multiple(second)
                spent, other = held, second.source.name
                if not is_spare(first.source.name, place, later):
                    if factor != 1 or not is_spare(other, later, later):
                        break
                    spent, other = other, spent
                joined[place] = Add(held, 0, 1, first.source)
                joined[later] = Triple(first.target, first.target, spent, factors[factor], other)
                break
            if type(second) is Loop or any(first.target in names for names in effects(second)):
                break
    return tuple(joined)
