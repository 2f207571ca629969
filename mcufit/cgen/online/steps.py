"""The arithmetic of each generated function, as statements for the templates to frame."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.online.body import FunctionBody
from mcufit.cgen.online.cramer import solve_by_cramer
from mcufit.cgen.online.values import Integer, stored
from mcufit.cgen.text import literal
from mcufit.errors import McufitError
from mcufit.exact.types import INT32, INT64, SHORT_WORDS, words_for
from mcufit.fits.online.basis import Variable
from mcufit.fits.online.fields import LinearField, RmsField, TimeField
from mcufit.fits.online.forms import SumOfProducts
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.sums import WEIGHT, sum_name

MAX_CLOSED_FORM = {"size": 3, "speed": 4}
"""Up to this many terms besides the intercept, Cramer's rule is written out. Past it, loops eliminate."""
MAX_CLOSED_MARGINS = 3
"""The same with forgetting, with the intercept: written out, the margins' test doubles its widths with each."""
MAX_WORK_BYTES = 32768


@dataclass(frozen=True)
class Elimination:
    """The words that Bareiss's elimination works in. Row i holds columns i and up, each as wide as it ends up."""

    widths: tuple[int, ...]  # of the entries after each number of steps
    numerator: int

    @cached_property
    def starts(self) -> list[int]:
        """Where each row starts, and where the last one ends."""
        return [0, *accumulate(width * (len(self.widths) + 1 - i) for i, width in enumerate(self.widths))]

    def entry(self, row: int, column: int) -> str:
        return f"&work[{self.starts[row] + (column - row) * self.widths[row]}]"


class Steps:
    """Each method gives the statements of one C function, or of part of one."""

    def __init__(self, plan: OnlinePlan, use: Helpers) -> None:
        self._use = use
        self._plan, self._basis, self._sums = plan, plan.basis, plan.sums
        self.sums = {name: stored(name, size) for name, size in plan.sums.bounds.items()}
        self.members = {m.name: stored(m.name, 1 << (32 * m.words - 1), m.words) for m in plan.stored}

    def _program(self, owner: str, values: dict[str, Integer]) -> FunctionBody:
        reached = {name: stored(f"{owner}->{name}", value.size, value.words) for name, value in values.items()}
        return FunctionBody(self._use, reached, unroll=self._plan.spec.optimize == "speed")

    @staticmethod
    def _load(program: FunctionBody, variable: Variable, count: str, origin: str = "") -> Integer:
        value = stored(variable.symbol, variable.limit)
        if variable.span:
            text = f"(int32_t)({count} - {origin})"
        else:
            is_small = value.words == 1 and INT32.holds(*variable.channel.range) and abs(variable.centre) < 1 << 31
            text = f"({'int32_t' if is_small else 'int64_t'}){count}"
            if variable.centre:
                text += f" {'-' if variable.centre > 0 else '+'} {literal(abs(variable.centre), INT64)}"
            text = text if is_small or value.words == 2 else f"(int32_t)({text})"
        program.write(f"const {value.declaration()} = {text};")
        return value

    def _offer(self, program: FunctionBody, variables: tuple[Variable, ...], owner: str, origin: str = "") -> None:
        for each in variables:
            program.sources[each.symbol] = partial(self._load, program, each, owner + each.field, origin)

    def clear(self) -> FunctionBody:
        program = self._program("state", self.sums)
        for value in map(program.__getitem__, self.sums):
            if value.is_array:
                program.call("wide_set", value.operand, "0")
            else:
                program.assign(value, ())
        return program

    def account(self) -> FunctionBody:
        """Add a good row to the sums; in a sliding window, times `sign`."""
        program = self._program("state", self.sums)
        self._offer(program, self._basis.inputs, "inputs->", "state->origin")
        self._offer(program, (self._basis.signal,), "")
        for name in sorted({name for monomial in self._sums.kept for name in monomial}):
            program[name]
        program.values["sign"] = stored("sign", 1)
        sign = ("sign",) if self._plan.window.samples else ()
        for monomial in self._sums.kept:
            if self._sums.frac_bits and monomial:
                program.define(product := "_".join(("row", *monomial)), ((1, monomial),))
                form: SumOfProducts = ((1 << self._sums.frac_bits, (product,)),)
            else:
                form = ((1 << self._sums.frac_bits, (*monomial[::-1], *sign)),)
            program.assign(program[sum_name(monomial)], form, add=True)
        return program

    def advance(self) -> FunctionBody:
        """Measure the clock from `step` ticks later. Higher powers go first, as they need the old lower ones."""
        assert self._basis.clock
        program = self._program("state", self.sums)
        program.values["step"] = stored("step", self._basis.clock.limit)
        for monomial in reversed(self._sums.kept):
            if moves := self._sums.moved(monomial):
                form = tuple((c, (sum_name(lower), *["step"] * drop)) for c, lower, drop in moves)
                program.assign(program[sum_name(monomial)], form, add=True)
        return program

    def decay(self) -> FunctionBody:
        program = self._program("state", self.sums)
        short = [name for name, value in self.sums.items() if value.is_array and value.words <= SHORT_WORDS]
        if short:
            high, low = divmod(self._sums.decay(short[0])[0], 1 << 64)
            program.write(f"static const uint64_t factor[2] = {{{low:#x}u, {high:#x}u}};")
        for name in self.sums:
            if name in short:
                program.call("short_scale", program[name].operand, "factor")
            else:
                multiplier, shift = self._sums.decay(name)
                program.assign(program[name], ((multiplier, (name,)),), shift=shift)
        return program

    @cached_property
    def elimination(self) -> Elimination | None:
        plan, count = self._plan, len(self._basis.columns)
        is_few = len(self._basis.slopes) <= MAX_CLOSED_FORM[plan.spec.optimize]
        if is_few and (count <= MAX_CLOSED_MARGINS or not plan.margins):
            return None
        widths = accumulate((words_for(plan.minor_bound(order + 1)) for order in range(count)), max)
        work = Elimination(tuple(widths), words_for(plan.numerator_bound))
        if (size := 4 * (work.starts[-1] + count * work.numerator)) > MAX_WORK_BYTES:
            cause = f"the solve needs {size} bytes of stack, past the limit of {MAX_WORK_BYTES}"
            cure = "Use fewer terms, lower powers or narrower ranges, or round the scales and offsets."
            raise McufitError(cause, cure, where="model")
        return work

    def equations(self) -> FunctionBody:
        work = self.elimination
        assert work
        program = self._program("state", self.sums)
        for i, row in enumerate(self._sums.equations):
            for j in range(i, len(row)):
                program.assign(Integer(work.entry(i, j), 0, work.widths[0], is_array=True), row[j])
        return program

    def solve(self) -> FunctionBody:
        plan, program = self._plan, self._program("state", self.sums)
        singular = program.status("SINGULAR")
        if plan.margins:
            program.explain("Rows that have all but faded are no fit.")
            program.define("weight_left", ((1, (WEIGHT,)), (-plan.least_weight, ())))
            program.leave_if(program.sign_test("weight_left", "<"), singular)
        if self.elimination:
            self._eliminate(program, self.elimination)
        else:
            solve_by_cramer(program, plan)
        program.explain("Each coefficient is rounded once, towards zero. One that is too large is refused.")
        for j in self._basis.slopes:
            each = plan.precision.coefficients[j]
            above, below = ((1, (f"numerator{j}",)),), ((1, ("determinant",)),)
            program.divide(f"b{j}", above, below, each.words, -each.exponent, singular)
        if self._basis.intercept:
            program.divide("b0", *plan.mean, plan.precision.coefficients[0].words, 0, singular)
        self._residuals(program)
        program.explain("Nothing can fail from here on.")
        if plan.line:
            program.values["numerator"] = program[f"numerator{self._basis.slopes[0]}"]
        for name, member in self.members.items():
            if name not in ("rows", "origin"):
                target = stored(f"model->{name}", member.size, member.words)
                program.assign(target, plan.line.get(name, ((1, (name,)),)))
        return program

    def _eliminate(self, program: FunctionBody, work: Elimination) -> None:
        plan, count, prefix = self._plan, len(work.widths), program.prefix
        program.write(f"\nuint32_t work[{work.starts[-1]}];")
        if plan.margins:
            program.explain("The equations must stay positive definite with a margin for the sums' rounding.")
            program.call("equations", "state", "work")
            for i, margin in enumerate(plan.margins):
                program.assign(
                    Integer(work.entry(i, i), 0, work.widths[0], is_array=True), ((-margin, ()),), add=True
                )
            program.leave_if(f"{prefix}_eliminate(work) == 0", program.status("SINGULAR"))
            program.write("")
        program.call("equations", "state", "work")
        program.leave_if(f"{prefix}_eliminate(work) == 0", program.status("SINGULAR"))
        program.write(f"uint32_t numerators[{count}][{work.numerator}];")
        program.call("substitute", "work", "numerators")
        determinant = work.entry(count - 1, count - 1)
        program.values["determinant"] = Integer(determinant, plan.minor_bound(count), work.widths[-1], True)
        for j in self._basis.slopes:
            program.values[f"numerator{j}"] = Integer(
                f"numerators[{j}]", plan.numerator_bound, work.numerator, True
            )

    def _residuals(self, program: FunctionBody) -> None:
        if self._plan.squares:
            program.explain("The sum of the squared residuals that these coefficients leave.")
        for name, form in self._plan.squares:
            program.define(name, form)
        for number, field in enumerate(f for f in self._plan.fields if isinstance(f, RmsField)):
            name = f"mean_square{number}"
            program.divide(name, field.numerator, field.denominator, 2, 0, program.status("OVERFLOW"))
            root = f"{program.use('square_root')}((uint64_t){name})"
            program.write(f"const int32_t rms{number} = (int32_t)(({root} + 1u) >> 1);")
            program.values[field.stored_as] = stored(f"rms{number}", INT32.high)

    def _at_point(self) -> FunctionBody:
        program = self._program("model", self.members)
        self._offer(program, self._basis.inputs, "inputs->", "(uint32_t)model->origin")
        self._offer(program, self._basis.parameters, "params->")
        return program

    def time_to(self, field: TimeField) -> FunctionBody:
        program, c_type = self._at_point(), field.output.type
        program.define("gap", field.gap)
        program.define("rate", field.rate)
        if field.doubts:
            program.explain(
                "A flat line that lies on the value may be on either side of it, for all the sums can say."
            )
            for number, form in enumerate(field.doubts):
                program.define(f"doubt{number}", form)
            tests = (f"({program.sign_test(f'doubt{number}', '<')})" for number in range(len(field.doubts)))
            program.leave_if("\n    && ".join(tests), program.status("SINGULAR"))
        done = f"\n    return {program.status('OK')};\n}}"
        program.write(f"if ({program.sign_test('gap', '<=')}) {{\n    *field = {literal(0, c_type)};{done}")
        program.define("late", field.late)
        none = program.status(f"{field.output.name.upper()}_NONE")
        program.write(f"if ({program.sign_test('late', '>')}) {{\n    *field = {none};{done}")
        words = words_for(int(field.output.high / field.output.scale) + 1)
        program.divide("steps", field.numerator, field.denominator, words, 0, program.status("OVERFLOW"))
        program.write(f"*field = {program.as_type(program['steps'], c_type)};")
        return program

    def predict(self) -> FunctionBody:
        program, results = self._at_point(), []
        given = "model, inputs" + ", params" * bool(self._basis.parameters)
        for number, field in enumerate(self._plan.fields):
            output, name = field.output, f"field{number}"
            if isinstance(field, LinearField):
                program.explain(output.name)
                program.define(total := f"total{number}", field.total)
                program.confine(total, field.low, field.high, program.status("OVERFLOW"))
                scaled = ((field.scaling.multiplier, (total,)), (field.scaling.addend, ()))
                value = program.define(name, scaled, shift=field.scaling.shift, size=output.type.high)
                results.append(program.as_type(value, output.type))
            elif isinstance(field, TimeField):
                program.explain(output.name)
                status, call = f"status{number}", f"{program.prefix}_time_to{number}({given}, &{name})"
                program.write(f"{output.type.c_name} {name};\nconst {program.prefix}_status_t {status} = {call};")
                program.leave_if(f"{status} != {program.status('OK')}", status)
                results.append(name)
            else:
                member = field.stored_as if isinstance(field, RmsField) else "rows"
                results.append(program.as_type(program[member], output.type))
        program.write("")
        for field, text in zip(self._plan.fields, results, strict=True):
            program.write(f"result->{field.output.name} = {text};")
        return program
