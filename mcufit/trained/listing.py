"""A plan as the pieces of C text that the template lays out."""

from dataclasses import dataclass

from mcufit.emit.text import literal
from mcufit.fixed.types import UINT8, UINT16, UINT32, IntType, narrowest
from mcufit.spec.channel import Input
from mcufit.trained.curve import centre
from mcufit.trained.horner import Constant, Form, Step
from mcufit.trained.pieces import Layout
from mcufit.trained.plan import Plan

_STEPS_WORTH_A_LOOP = 3


@dataclass(frozen=True)
class Listing:
    """The function that computes one output."""

    name: str
    plan: Plan
    small: bool

    @property
    def word(self) -> IntType:
        return self.plan.program.form.word

    @property
    def is_loop(self) -> bool:
        """Whether one loop makes the steps. With one variable they are a chain, from the highest power down."""
        steps = self.plan.program.steps
        return self.small and len(self.plan.curve.variables) == 1 and len(steps) >= _STEPS_WORTH_A_LOOP

    @property
    def has_table(self) -> bool:
        return self.is_loop or self.pieces > 1

    @property
    def pieces(self) -> int:
        return len(self.plan.program.constants)

    @property
    def rows(self) -> list[list[str]]:
        return [[literal(value, self.word) for value in row] for row in self.plan.program.constants]

    @property
    def shifts(self) -> list[str]:
        """Of a chain, lowest power first."""
        return [f"{step.shift}u" for step in reversed(self.plan.program.steps)]

    @property
    def offset_type(self) -> IntType:
        return narrowest(0, self._layout.starts[-1], UINT8, UINT16) or UINT32

    @property
    def starts(self) -> list[str]:
        return [f"{start}u" for start in self._layout.starts]

    @property
    def halvings(self) -> list[str]:
        return [f"{self._layout.bits - width}u" for width in self._layout.widths]

    @property
    def first_probe(self) -> int:
        """The greatest power of two below the number of pieces."""
        return 1 << (self.pieces - 1).bit_length() - 1

    @property
    def _layout(self) -> Layout:
        assert self.plan.layout
        return self.plan.layout

    @property
    def variables(self) -> dict[str, str]:
        """For a single polynomial, each variable that a step uses, with its C expression."""
        used = sorted({step.variable for step in self.plan.program.steps})
        curve = self.plan.curve
        names = [curve.variables[number] for number in used]
        centred = (f"(int32_t)({counts_above(name, centre(curve.inputs[name]))})" for name in names)
        return dict(zip(map(self.variable, used), centred, strict=True))

    def variable(self, number: int) -> str:
        names = self.plan.curve.variables
        return "x" if len(names) == 1 else f"x_{names[number]}"

    @property
    def offset(self) -> str:
        """Of the only variable, from the low end of its range."""
        (name,) = self.plan.curve.variables
        return counts_above(name, self.plan.curve.inputs[name].low)

    def operand(self, operand: Constant | int) -> str:
        if isinstance(operand, Constant):
            return f"c[{operand.column}]" if self.has_table else self.rows[0][operand.column]
        return f"inner{operand}" if operand else "sum"

    def statements(self, prefix: str) -> list[str]:
        lines, declared = [], set()
        for step in self.plan.program.steps:
            arguments = [self.operand(step.addend), self.operand(step.factor), self.variable(step.variable)]
            declaration = "" if step.target in declared else f"{self.word.c_name} "
            declared.add(step.target)
            call = f"{prefix}_{self.helper(step)}({', '.join(arguments)}, {step.shift}u)"
            lines.append(f"{declaration}{self.operand(step.target)} = {call};")
        return lines

    def helper(self, step: Step) -> str:
        form = self.plan.program.form
        return _helper(form if step.shift or self.is_loop else Form(form.word))

    @property
    def helpers(self) -> set[str]:
        return set(map(self.helper, self.plan.program.steps))


def _helper(form: Form) -> str:
    return "add_long_product" if form.long_products else f"add_product{form.word.bits}"


def counts_above(name: str, origin: int) -> str:
    """An input less the origin, in unsigned arithmetic, which no count can make undefined."""
    return f"(uint32_t)inputs->{name}" + (f" {'-' if origin > 0 else '+'} {abs(origin)}u" if origin else "")


def refusal(name: str, channel: Input) -> list[str]:
    """The tests, any of which makes the input no reading."""
    c_type = channel.c_type
    tests = [("<", channel.low)] if channel.low > c_type.low else []
    tests += [(">", channel.high)] if channel.high < c_type.high else []
    tests += [("==", mark) for mark in dict.fromkeys(channel.missing) if channel.low <= mark <= channel.high]
    return [f"inputs->{name} {sign} {literal(count, c_type)}" for sign, count in tests if channel.checked]
