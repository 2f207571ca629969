"""The plan of the expressions: steps on exact integers, which fix every bit of their fields.

Every step runs in every call and stays in its span, whatever the guards say. So outputs can share steps.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from mcufit.exact.interval import Interval
from mcufit.kernel import Output


@dataclass(frozen=True, eq=False)
class Instruction:
    """An integer, and what it is made from. `name` suggests its name in the C."""

    name: str
    span: Interval
    operands: tuple["Instruction", ...]


@dataclass(frozen=True, eq=False)
class Read(Instruction):
    """A parameter's count, or else the integer that the fit supplies under this name."""

    is_parameter: bool


@dataclass(frozen=True, eq=False)
class Total(Instruction):
    """floor((constant + Σ multiplier · the operands at these places) / 2**shift)."""

    terms: tuple[tuple[int, tuple[int, ...]], ...]
    constant: int
    shift: int


class Clamp(Instruction):
    """The nearest value to its operand in its span."""


class Least(Instruction):
    """The lesser operand."""


class Greatest(Instruction):
    """The greater operand."""


class Signed(Instruction):
    """The first operand, negated if the second is negative."""


@dataclass(frozen=True, eq=False)
class Routine(Instruction):
    """What a hand-written routine returns."""

    routine: str


@dataclass(frozen=True, eq=False)
class Ratio(Instruction):
    """2**bits unless part < whole, and then part · 2**bits / whole: by a routine, or else rounded down."""

    bits: int
    routine: str


class Guard(NamedTuple):
    """There is an answer only if the integer lies within the limits."""

    value: Instruction
    limits: Interval
    condition: str  # the same in the spec's words


class ComputedField(NamedTuple):
    """`value` lies in `span` if every guard holds. Otherwise the field is NONE."""

    output: Output
    value: Instruction
    guards: tuple[Guard, ...]
    span: Interval


class Caption(NamedTuple):
    """What an integer stands for: `offset` + `step` times itself."""

    text: str
    step: Fraction
    offset: Fraction


@dataclass(frozen=True)
class Calculation:
    fields: Mapping[str, ComputedField]
    captions: Mapping[Instruction, Caption]
    methods: Mapping[Instruction, str]  # what the steps from this one on do


def in_order(field: ComputedField, known: Iterable[Instruction] = ()) -> list[Instruction]:
    """All that the field needs and that is not known, each after its operands."""
    seen, ordered = set(known), []
    waiting = [(each, False) for each in (field.value, *(guard.value for guard in field.guards))]
    while waiting:
        instruction, is_ready = waiting.pop()
        if is_ready:
            ordered.append(instruction)
        elif instruction not in seen:
            seen.add(instruction)
            waiting += [(instruction, True), *((each, False) for each in reversed(instruction.operands))]
    return ordered
