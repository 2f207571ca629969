"""The arithmetic of each of an online fit's functions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import isqrt

from mcufit.exact.printing import figure
from mcufit.exact.types import INT32, INT64, UINT32, IntType, words_for
from mcufit.fits.online.basis import Variable
from mcufit.fits.online.fields import LinearField, RmsField, Statistic, TimeField, TotalField
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.sums import sum_name
from mcufit.ir.integers import Integer, Statement, call, integer, none_of, stored
from mcufit.ir.procedure import Procedure, Value, counts_of
from mcufit.kernel import Status
from mcufit.lowering.expressions import ExpressionSteps
from mcufit.lowering.solve import SolveSteps
from mcufit.lowering.statistics import add_statistics
from mcufit.lowering.transforms import rounding, steps_of


class OnlineSteps:
    """Each method gives the operations of one function, or of the part of one that its template does not hold."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._basis, self._sums = plan, plan.basis, plan.sums
        self.sums = {name: stored(name, (-size, size), "state->") for name, size in plan.sums.bounds.items()}
        self.members = {m.name: stored(m.name, IntType(32 * m.words, True).span, "model->") for m in plan.stored}
        self.solver = SolveSteps(plan, self.sums)

        basis = plan.basis
        sample_owner = "signals->" if plan.spec.signals else ""
        owners = {"inputs->": basis.variables, sample_owner: basis.samples, "params->": basis.parameters}
        self._counts = {
            each.symbol: counts_of(each.field, each.channel, owner) for owner in owners for each in owners[owner]
        }
        for each, transform in zip(basis.rounded, basis.transforms, strict=True):
            self._counts[each.symbol] = steps_of(each, self._count(transform.input, "inputs->"))

    def _count(self, name: str, owner: str) -> Integer:
        return counts_of(name, self._plan.spec.inputs[name], owner)

    def _procedure(self, values: Mapping[str, Integer], *variables: Variable) -> Procedure:
        code = Procedure(values)
        code.sources = {each.symbol: partial(self._centred, code, each) for each in variables}
        return code

    def _centred(self, code: Procedure, variable: Variable) -> Integer:
        name, count, span = variable.symbol, self._counts[variable.symbol], (-variable.limit, variable.limit)
        if variable.span:
            ticks = [(1, (count,)), (-1, (Integer("origin", UINT32.span, UINT32, "state->"),))]
            return code.define(name, ticks, span=span, c_type=INT32, wraps=True)
        return code.define(name, [(1, (count,)), (-variable.centre, ())], c_type=stored(name, span).type)

    def _refuse(self, code: Procedure, outcome: Status | Integer, *variables: Variable) -> None:
        code.refuse({self._counts[each.symbol]: each.channel for each in variables}, outcome)

    def rounding(self, variable: Variable) -> list[Statement]:
        assert variable.transform
        return rounding(variable, replace(self._count(variable.transform.input, ""), name="count"))

    def is_good(self) -> list[Statement]:
        self._refuse(code := Procedure(), integer(0), *self._basis.inputs, *self._basis.samples)
        return code.ops

    def clear(self) -> list[Statement]:
        code = Procedure()
        for value in self.sums.values():
            code.assign(value, ())
        return code.ops

    def account(self) -> list[Statement]:
        """Add a good row to the sums; in a sliding window, times `sign`."""
        code, one = self._procedure(self.sums, *self._basis.variables), 1 << self._sums.frac_bits
        for name in sorted({name for monomial in self._sums.kept for name in monomial}):
            code[name]
        sign = [stored("sign", (-1, 1))] if self._plan.window.samples else []
        for monomial in self._sums.kept:
            factors: tuple[Value, ...] = (*monomial[::-1], *sign)
            if one > 1 and monomial:
                factors = (code.define("_".join(("row", *monomial)), [(1, monomial)]),)
            code.add(sum_name(monomial), [(one >> self._sums.dropped(monomial), factors)])
        return code.ops

    def advance(self) -> list[Statement]:
        """Measure the clock from `step` ticks later. Higher powers go first, as they need the old lower ones."""
        assert self._basis.clock
        code, step = Procedure(self.sums), stored("step", (0, self._basis.clock.limit))
        for monomial in reversed(self._sums.kept):
            name, gains = sum_name(monomial), []
            for c, lower, drop in self._sums.moved(monomial):
                gain: tuple[int, tuple[Value, ...]] = c, (sum_name(lower), *[step] * drop)
                if shift := self._sums.dropped(monomial) - self._sums.dropped(lower):
                    gain = 1, (code.define(f"gain{drop}_{name}", [gain], shift=shift),)
                gains.append(gain)
            if gains:
                code.add(name, gains)
        return code.ops

    def decay(self) -> list[Statement]:
        code = Procedure(self.sums)
        for name, value in self.sums.items():
            multiplier, _, is_coarse = self._sums.decay(name)
            if is_coarse:
                code.assign(name, call("add_high_product", value, value, multiplier, span=value.span))
            else:
                code.shrink(name, multiplier)
        return code.ops

    def solve(self) -> list[Statement]:
        """From the sums, and from the `solution` if there is one, to the model."""
        plan, code = self._plan, Procedure(self.sums)
        self.solver.add_coefficients(code)
        self._residuals(code)
        for number, (meaning, excess) in enumerate(plan.doubts):
            code.note(f"UNCERTAIN if {meaning}.")
            code.leave_if([code.test(code.define(f"excess{number}", excess), ">")], Status.UNCERTAIN)
        add_statistics(code, plan)
        code.note("Nothing can fail from here on.")
        for name, member in self.members.items():
            if name not in ("rows", "origin"):
                code.assign(member, plan.line.get(name) or code[name])
        return code.ops

    def _residuals(self, code: Procedure) -> None:
        if self._plan.squares:
            code.note("The sum of the squared residuals that these coefficients leave.")
        for name, terms in self._plan.squares:
            code.define(name, terms)
        for number, field in enumerate(f for f in self._plan.fields if isinstance(f, RmsField)):
            square = code.divide(f"mean_square{number}", field.numerator, field.denominator, 2, Status.OVERFLOW)
            root = call("square_root", square, span=(0, isqrt(INT64.high)))
            code.define(field.stored_as, [(1, (root,)), (1, ())], shift=1)

    def predict(self) -> list[Statement]:
        """If no output needs a point, only the tests of it: `read` does the rest."""
        basis, clock, needs_point = self._basis, self._basis.clock, self._plan.needs_point
        code = self._checked(*self._plan.point, *(basis.parameters if needs_point else ()))
        if clock:
            ticks = [(1, (self._counts[clock.symbol],)), (-1, (code["origin"],))]
            code.define(clock.symbol, ticks, span=INT32.span, c_type=INT32, wraps=True)
            code.confine(clock.symbol, (-clock.limit, clock.limit), Status.BAD_SAMPLE)
        return self._results(code) if needs_point else code.ops

    def read(self) -> list[Statement]:
        return self._results(self._checked(*self._basis.parameters))

    def _checked(self, *variables: Variable) -> Procedure:
        code = self._procedure(self.members, *variables, *self._basis.rounded)
        code.leave_if([code.test("rows", "<=")], Status.NOT_READY)
        self._refuse(code, Status.BAD_SAMPLE, *variables)
        return code

    def _results(self, code: Procedure) -> list[Statement]:
        plan, fields = self._plan, {field.output.name: field for field in self._plan.fields}

        def quantity(name: str) -> Integer:
            match field := fields[name]:
                case LinearField():
                    code.note(name)
                    return _linear(code, field)
                case TimeField():
                    code.note(name if name in plan.asked else field.output.expression)
                    return _time_to(code, field, none_of(field.output, is_public=name in plan.asked))
                case TotalField():
                    code.note(f"{field.output.expression}, in steps of {figure(field.output.scale)}")
                    code.define(name, field.total)
                    return code.confine(name, field.limits, Status.OVERFLOW)
                case RmsField():
                    return code[field.stored_as]
            return code[name if isinstance(field, Statistic) else "rows"]

        given = plan.spec.parameters, quantity, plan.spec.inputs
        steps = plan.computed and ExpressionSteps(code, plan.computed.calculation, *given)
        values = [steps.field(name) if steps and name not in fields else quantity(name) for name in plan.asked]
        code.fill_result(plan.outputs, values)
        return code.ops


def _linear(code: Procedure, field: LinearField) -> Integer:
    name, most, scaling = field.output.name, field.output.type.high, field.scaling
    code.define(f"total_{name}", field.total)
    total = code.confine(f"total_{name}", (field.low, field.high), Status.OVERFLOW)
    terms = [(scaling.multiplier, (total,)), (scaling.addend, ())]
    return code.define(f"field_{name}", terms, shift=scaling.shift, span=(-most, most))


def _time_to(code: Procedure, field: TimeField, none: Integer) -> Integer:
    output, name = field.output, field.output.name
    code.values["gap"] = code.define(f"gap_{name}", field.gap)
    code.values["rate"] = code.define(f"rate_{name}", field.rate)
    if field.doubts:
        code.remark("A flat line that lies on the value may be on either side of it, for all the sums can say.")
        doubts = [code.define(f"doubt{number}_{name}", terms) for number, terms in enumerate(field.doubts)]
        code.leave_if([code.test(doubt, "<") for doubt in doubts], Status.SINGULAR, needs_all=True)
    time = code.declare(Integer(f"field_{name}", output.type.span, output.type), ())
    with code.when(code.test("gap", ">")):
        with code.when(code.test(code.define("late", field.late), ">")):
            code.assign(time, none)
        with code.otherwise():
            words = words_for(int(output.high / output.scale) + 1)
            code.assign(time, code.divide("steps", field.numerator, field.denominator, words, Status.OVERFLOW))
    return time
