"""The outputs that are expressions, in any kind of fit. The kind gives the integers of its own quantities."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from mcufit.exact.interval import Interval
from mcufit.exact.printing import figure
from mcufit.exact.types import words_for
from mcufit.ir.integers import Comparison, Integer, call, integer, none_of, stored
from mcufit.ir.procedure import Procedure, counts_of
from mcufit.kernel import Status
from mcufit.outputs.graph import program
from mcufit.outputs.graph.program import Calculation, Instruction
from mcufit.spec.channel import Channel


class ExpressionSteps:
    """Adds each field's operations to a procedure. What an earlier field has computed is used again."""

    def __init__(
        self,
        code: Procedure,
        calculation: Calculation,
        parameters: Mapping[str, Channel],
        quantity: Callable[[str], Integer],
        inputs: Mapping[str, Channel] | None = None,
    ) -> None:
        self._inputs = inputs or {}
        self._code, self._calculation, self._parameters, self._quantity = code, calculation, parameters, quantity
        self._values: dict[Instruction, Integer] = {}
        self._named = 0

    def field(self, name: str) -> Integer:
        code, field = self._code, self._calculation.fields[name]
        output, needed = field.output, program.in_order(field, self._values)
        reads, captions = [each for each in needed if isinstance(each, program.Read)], self._calculation.captions
        self._values |= {each: self._read(each) for each in reads}
        legend = [f"{each.name} is {captions[each].text}" for each in reads if not each.is_parameter]
        code.note("; ".join([f"{name} = {output.expression}", *legend]))
        for instruction in needed:
            if instruction not in self._values:
                self._values[instruction] = self._lowered(instruction)
        value = self._values[field.value]
        if not field.guards:
            return value
        tests = [test for guard in field.guards for test in self._inside(self._values[guard.value], guard.limits)]
        conditions = dict.fromkeys(guard.condition for guard in field.guards)
        code.remark(f"There is an answer if {', and '.join(conditions)}.")
        result = code.declare(Integer(f"field_{name}", output.type.span, output.type), none_of(output))
        with code.when(*tests):
            code.assign(result, value)
        return result

    def _read(self, read: program.Read) -> Integer:
        if read.is_parameter and read.name not in self._parameters:
            return replace(counts_of(read.name, self._inputs[read.name], "inputs->"), span=read.span)
        if read.is_parameter:
            return replace(counts_of(read.name, self._parameters[read.name], "params->"), span=read.span)
        return replace(self._quantity(read.name), span=read.span)

    def _inside(self, value: Integer, limits: Interval) -> list[Comparison]:
        ends = zip((">=", "<="), limits, value.span, strict=True)
        return [self._code.test(value, relation, limit) for relation, limit, end in ends if limit != end]

    def _lowered(self, instruction: Instruction) -> Integer:
        code, span, operands = self._code, instruction.span, [self._values[each] for each in instruction.operands]
        if not operands:
            return integer(span[0])
        self._named += 1
        name = f"{instruction.name}{self._named}"
        if method := self._calculation.methods.get(instruction):
            code.remark(method)
        if caption := self._calculation.captions.get(instruction):
            offset = f" from {figure(caption.offset)}" if caption.offset else ""
            code.remark(f"{caption.text}, in steps of {figure(caption.step)}{offset}")
        variable, first, last = stored(name, span), operands[0], operands[-1]
        match instruction:
            case program.Total(terms=terms, constant=constant, shift=shift):
                products = [(multiplier, tuple(operands[k] for k in places)) for multiplier, places in terms]
                return replace(code.define(name, [*products, (constant, ())], shift=shift, span=span), span=span)
            case program.Routine(routine=routine):
                return code.define(name, call(routine, *operands, span=span), c_type=variable.type)
            case program.Clamp():
                self._clamp(variable, first)
            case program.Signed():
                code.choose(variable, [(code.test(last, "<"), [(-1, (first,))])], first)
            case program.Least() | program.Greatest():
                relation = "<" if isinstance(instruction, program.Least) else ">"
                code.choose(variable, [(code.test(last, relation, first), last)], first)
            case program.Ratio(bits=bits, routine=routine):
                is_less = code.test(first, "<", last)
                code.declare(variable, integer(1 << bits))
                with code.when(is_less):
                    code.assign(variable, self._fraction(name, first, last, bits, routine))
        return variable

    def _clamp(self, variable: Integer, value: Integer) -> None:
        ends = zip("<>", variable.span, value.span, strict=True)
        cases = [
            (self._code.test(value, side, limit), integer(limit)) for side, limit, end in ends if limit != end
        ]
        self._code.choose(variable, cases, value)

    def _fraction(self, name: str, part: Integer, whole: Integer, bits: int, routine: str) -> Integer:
        if routine:
            return call(routine, part, whole, span=(0, 1 << bits))
        # The part is below the whole, so this cannot fail.
        above, below = [(1 << bits, (part,))], [(1, (whole,))]
        return self._code.divide(f"{name}_quotient", above, below, words_for(1 << bits), Status.OVERFLOW)
