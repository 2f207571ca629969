"""A plan as the pieces of C text that the template lays out."""

from dataclasses import dataclass
from functools import cached_property

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.names import local
from mcufit.cgen.text import literal
from mcufit.exact.types import INT32, UINT8, UINT16, UINT32, IntType, narrowest
from mcufit.fits.trained.curve import centre
from mcufit.fits.trained.horner import Constant, HornerStep, Products, WordFormat
from mcufit.fits.trained.pieces import PieceLayout
from mcufit.fits.trained.plan import CurvePlan
from mcufit.spec.channel import Input

_STEPS_WORTH_A_LOOP = 4
_WHOLE_PRODUCT = "add_whole_product"


@dataclass(frozen=True)
class Listing:
    """The function that computes one output."""

    use: Helpers
    name: str
    plan: CurvePlan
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

    @cached_property
    def rows(self) -> list[list[str]]:
        rows = [list(row) for row in self.plan.program.constants]
        for step in self._uncentred.values():
            assert isinstance(step.factor, Constant)
            rows[0][0] -= rows[0][step.factor.column] * centre(self._input(step.variable))
        return [[literal(self.word.wrap(value), self.word) for value in row] for row in rows]

    @cached_property
    def _uncentred(self) -> dict[int, HornerStep]:
        """A weighted sum's steps with whole weights, by variable. Its constant term centres those for free."""
        if self.word != INT32 or not self.plan.is_linear:
            return {}
        return {step.variable: step for step in self.plan.program.steps if not step.shift}

    def _input(self, number: int) -> Input:
        return self.plan.curve.inputs[self.plan.curve.variables[number]]

    @property
    def shifts(self) -> list[str]:
        """Of the steps that a loop makes, which are all but the first. Lowest power first."""
        return [_shift(step, self.plan.program.form) for step in self.plan.program.steps[:0:-1]]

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
        return 1 << ((self.pieces - 1).bit_length() - 1)

    @property
    def _layout(self) -> PieceLayout:
        assert self.plan.layout
        return self.plan.layout

    @property
    def variables(self) -> dict[str, str]:
        """For a single polynomial, each variable that a step uses, with its C expression."""
        used = sorted({step.variable for step in self.plan.program.steps} - self._uncentred.keys())
        names = self.plan.curve.variables
        return {self.variable(n): f"(int32_t)({counts_above(names[n], centre(self._input(n)))})" for n in used}

    def variable(self, number: int) -> str:
        names = self.plan.curve.variables
        if number in self._uncentred:
            return f"{'(int32_t)' * (self._input(number).c_type == UINT32)}inputs->{names[number]}"
        return "x" if len(names) == 1 else local(f"x_{names[number]}", self.use.prefix)

    @property
    def offset(self) -> str:
        """Of the only variable, from the low end of its range."""
        (name,) = self.plan.curve.variables
        return counts_above(name, self.plan.curve.inputs[name].low)

    def operand(self, operand: Constant | int) -> str:
        if isinstance(operand, Constant):
            return f"c[{operand.column}]" if self.has_table else self.rows[0][operand.column]
        return f"inner{operand}" if operand else "sum"

    def statements(self) -> list[str]:
        """The steps that no loop makes."""
        lines, declared = [], set()
        for step in self.plan.program.steps[: 1 if self.is_loop else None]:
            arguments = [self.operand(step.addend), self.operand(step.factor), self.variable(step.variable)]
            declaration = "" if step.target in declared else f"{self.word.c_name} "
            declared.add(step.target)
            arguments += [] if self.helper(step) == _WHOLE_PRODUCT else [_shift(step, self.plan.program.form)]
            call = f"{self.use(self.helper(step))}({', '.join(arguments)})"
            lines.append(f"{declaration}{self.operand(step.target)} = {call};")
        return lines

    def helper(self, step: HornerStep) -> str:
        form = self.plan.program.form
        is_looped = self.is_loop and step is not self.plan.program.steps[0]
        if form.word == INT32 and not (step.shift or is_looped):
            return _WHOLE_PRODUCT
        if form.products is Products.SPLIT:
            return f"add_product{form.word.bits}"
        return f"add_{form.products.name.lower()}_product"


def _shift(step: HornerStep, form: WordFormat) -> str:
    """The helper's last argument."""
    return f"{step.lift if form.products is Products.SHORT else step.shift}u"


def counts_above(name: str, origin: int) -> str:
    """An input less the origin, in unsigned arithmetic, which no count can make undefined."""
    return f"(uint32_t)inputs->{name}" + (f" {'-' if origin > 0 else '+'} {abs(origin)}u" if origin else "")
