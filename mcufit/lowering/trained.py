"""One output of a trained curve: its variables and Horner's steps. A template has the tables and search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mcufit.exact.types import INT16, INT32, UINT8, UINT16, UINT32, IntType, narrowest
from mcufit.fits.trained.curve import centre
from mcufit.fits.trained.horner import SHORT_BITS, ConstantColumn, HornerStep, Products
from mcufit.fits.trained.plan import CurvePlan
from mcufit.fits.trained.solved import SolvedCurves
from mcufit.ir.integers import Integer, Return, Statement, call, integer
from mcufit.ir.procedure import Procedure, counts_of
from mcufit.lowering.expressions import ExpressionSteps
from mcufit.spec.channel import Channel, Input

_STEPS_WORTH_A_LOOP = 8  # fewer can be smaller in straight code, where each shift is a constant
_WHOLE_PRODUCT = "add_whole_product"
_SHORT_PRODUCT = "add_short_product"


def computed_fields(solved: SolvedCurves, parameters: Mapping[str, Channel]) -> list[Statement]:
    """The outputs that are expressions, from the prediction to the result."""
    if not solved.computed:
        return []
    code, fields = Procedure(), solved.computed.calculation.fields
    inner = {name: Integer(name, plan.type.span, plan.type) for name, plan in solved.inner.items()}
    steps = ExpressionSteps(code, solved.computed.calculation, parameters, inner.__getitem__)
    code.fill_result([field.output for field in fields.values()], list(map(steps.field, fields)))
    return code.ops


@dataclass(frozen=True)
class CurveSteps:
    """A count that is not checked may be anything, so all arithmetic on one wraps."""

    plan: CurvePlan
    small: bool
    has_dsp_path: bool

    @property
    def word(self) -> IntType:
        return self.plan.program.form.word

    @property
    def is_loop(self) -> bool:
        """Whether one loop makes the steps. With one variable they are a chain, from the highest power down."""
        steps = self.plan.program.steps
        return self.small and len(self.plan.curve.variables) == 1 and len(steps) >= _STEPS_WORTH_A_LOOP

    @cached_property
    def rows(self) -> list[list[int]]:
        """The constants of each piece."""
        rows = [list(row) for row in self.plan.program.constants]
        for step in self._uncentred.values():
            assert isinstance(step.factor, ConstantColumn)
            rows[0][0] -= rows[0][step.factor.column] * centre(self._input(step.variable))
        return [list(map(self.word.wrap, row)) for row in rows]

    @cached_property
    def _uncentred(self) -> dict[int, HornerStep]:
        """A weighted sum's steps with whole weights, by variable. Its constant term centres those for free."""
        if self.word != INT32 or not self.plan.is_linear:
            return {}
        return {step.variable: step for step in self.plan.program.steps if not step.shift}

    def _input(self, number: int) -> Input:
        return self.plan.curve.inputs[self.plan.curve.variables[number]]

    def _count(self, number: int) -> Integer:
        return counts_of(self.plan.curve.variables[number], self._input(number), "inputs->")

    @property
    def shifts(self) -> list[int]:
        """Of the steps that a loop makes, which are all but the first. Lowest power first."""
        return [self._shift(step) for step in self.plan.program.steps[:0:-1]]

    @property
    def offset_type(self) -> IntType:
        assert self.plan.layout
        return narrowest(0, self.plan.layout.starts[-1], UINT8, UINT16) or UINT32

    def offset(self) -> list[Statement]:
        """Of the only variable, from the low end of its range."""
        code = Procedure()
        code.define("offset", [(1, (self._count(0),)), (-self._input(0).low, ())], c_type=UINT32, wraps=True)
        return code.ops

    def steps(self) -> list[Statement]:
        """Those that no loop makes."""
        code, steps = Procedure(), self.plan.program.steps
        variables = {number: self._variable(code, number) for number in sorted({step.variable for step in steps})}
        declared, waiting = set(), list(steps[: 1 if self.is_loop else None])
        while waiting:
            step = waiting.pop(0)
            if self._starts_a_pair(step, waiting):
                pair = (
                    part for each in (step, waiting.pop(0)) for part in (self._operand(each.addend), each.lift)
                )
                value = call("two_short_steps", self._operand(step.factor), variables[step.variable], *pair)
            else:
                routine, operands = self.routine(step), map(self._operand, (step.addend, step.factor))
                shift = [] if routine == _WHOLE_PRODUCT else [self._shift(step)]
                value = call(routine, *operands, variables[step.variable], *shift)
            (code.assign if step.target in declared else code.declare)(self._operand(step.target), value)
            declared.add(step.target)
        return code.ops

    def _starts_a_pair(self, step: HornerStep, later: Sequence[HornerStep]) -> bool:
        """One polynomial's inner steps go two at a time, so that a DSP core loads their constants together."""
        is_chain = self.has_dsp_path and len(self.plan.curve.variables) == 1 and not self.plan.layout
        is_inner = bool(later) and not isinstance(step.factor, ConstantColumn)
        return is_chain and is_inner and all(self.routine(each) == _SHORT_PRODUCT for each in (step, later[0]))

    def ending(self) -> list[Statement]:
        code, scheme = Procedure(), self.plan.program
        if not scheme.steps:
            return [Return(integer(self.rows[0][0] >> scheme.drop), self.plan.type)]
        if scheme.drop:
            code.remark("The constant term holds the half that rounds this.")
        field = code.define("rounded", self._operand(0), shift=scheme.drop)
        return [*code.ops, Return(field, self.plan.type)]

    def _variable(self, code: Procedure, number: int) -> Integer:
        names, channel, layout = self.plan.curve.variables, self._input(number), self.plan.layout
        if layout:
            return Integer("x", (-layout.reach, layout.reach), INT32)
        if number in self._uncentred:
            return self._count(number)
        name = f"x_{names[number]}" if names[1:] else "x"
        return code.define(name, [(1, (self._count(number),)), (-centre(channel), ())], c_type=INT32, wraps=True)

    def _operand(self, operand: ConstantColumn | int) -> Integer:
        if not isinstance(operand, ConstantColumn):
            return Integer(f"inner{operand}" if operand else "sum", self.word.span, self.word)
        if self.is_loop or self.plan.layout:
            return Integer(f"c[{operand.column}]", self.word.span, self.word)
        return integer(self.rows[0][operand.column])

    def routine(self, step: HornerStep) -> str:
        if self.word == INT32 and not (step.shift or self._is_looped(step)):
            return _WHOLE_PRODUCT
        if self._is_short(step):
            return _SHORT_PRODUCT
        return (
            "add_long_product"
            if self.plan.program.form.products is Products.LONG
            else f"add_product{self.word.bits}"
        )

    def _is_looped(self, step: HornerStep) -> bool:
        return self.is_loop and step is not self.plan.program.steps[0]

    def _is_short(self, step: HornerStep) -> bool:
        """A split product is a short one too, where it drops 16 bits and its variable fits 16."""
        if self.plan.program.form.products is Products.SHORT:
            return True
        channel, layout = self._input(step.variable), self.plan.layout
        x = (-layout.reach, layout.reach - 1) if layout else [end - centre(channel) for end in channel.range]
        return self.word == INT32 and step.shift == SHORT_BITS and INT16.holds(*x) and not self._is_looped(step)

    def _shift(self, step: HornerStep) -> int:
        """The routine's last argument."""
        return step.lift if self._is_short(step) else step.shift
