"""`[outputs]`: what each field is, its type and scale, and the error that its arithmetic may have."""

from dataclasses import dataclass, replace
from fractions import Fraction

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Node, bare, dotted
from mcufit.exact.printing import decimal
from mcufit.exact.real import rational
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.exact.types import INT32, IntType
from mcufit.fits.online.basis import Basis, Target, Variable, symbol
from mcufit.fits.online.forms import Polynomial, expand, magnitude, monomials
from mcufit.kernel import Output
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.outputs.field import FieldFormat, described, finest_scale, format_of, stated_bound
from mcufit.outputs.grammar import Vocabulary, requests_of
from mcufit.spec.document import Spec
from mcufit.spec.model import OutputRequest

PREDICTION_SPANS = 16
"""A prediction's field holds this many times the signal's range."""
RESIDUAL_SHARE = Fraction(1, 16)
"""Of half a count: a tenth of the residual that rounding to counts leaves."""
_RMS_FIELD = IntType(31, signed=True)  # twice the field, squared, must fit an int64_t
_ZERO = Fraction(0)


@dataclass(frozen=True)
class FieldRequest:
    """A field whose `max_error` is so far only its own rounding. The arithmetic before that may add `slack`."""

    output: Output
    slack: Fraction

    def settled(self, error: Fraction) -> Output:
        """The field, given the proven error of its arithmetic."""
        assert error <= self.slack
        rounding = self.output.max_error
        return replace(self.output, max_error=stated_bound(rounding + error, rounding + self.slack))


@dataclass(frozen=True)
class LinearRequest(FieldRequest):
    value: Polynomial  # in the coefficients bⱼ, the inputs and the parameters


@dataclass(frozen=True)
class RmsRequest(FieldRequest):
    target: Target
    factor: Fraction


@dataclass(frozen=True)
class ResidualRequest(RmsRequest):
    """No field: only `solve` itself needs the residual."""


@dataclass(frozen=True)
class TimeRequest(FieldRequest):
    target: Target
    level: Polynomial  # in the parameters
    direction: int
    horizon: Fraction
    factor: Fraction


@dataclass(frozen=True)
class TotalRequest(LinearRequest):
    """A linear quantity of an expression. Past the output's range it gives OVERFLOW, unless it `saturates`."""

    saturates: bool


@dataclass(frozen=True)
class DeterminationRequest(RmsRequest):
    """R². `slack` is that of the residual's RMS, and the samples' deviation must reach `threshold`."""

    threshold: Fraction


@dataclass(frozen=True)
class VarianceRequest(FieldRequest):
    """The square of the standard error of Σ weights[j] · b[target.first + j]."""

    target: Target
    weights: tuple[Fraction, ...]


@dataclass(frozen=True)
class LinearPart:
    """A value that is linear in the coefficients. Ordinary fits keep it within `usual`, short of `reach`."""

    value: Polynomial
    tolerance: Fraction
    reach: Fraction
    usual: Fraction
    unit: str


def prediction_of(basis: Basis, target: Target) -> Polynomial:
    fitted = sum(symbol(basis.ring, f"b{j}") * column for j, column in enumerate(basis.columns, target.first))
    return fitted * rational(target.step) + rational(target.base)


def half_count(target: Target) -> Fraction:
    return target.grain / 2


def residual_request(target: Target) -> ResidualRequest:
    output = Output("", "", "", INT32, target.grain, _ZERO, target.step * target.size, _ZERO)
    return ResidualRequest(output, half_count(target) * RESIDUAL_SHARE, target, Fraction(1))


def standard_error_weights(basis: Basis, value: Polynomial) -> tuple[Target, tuple[Fraction, ...]]:
    """The signal that a linear value belongs to, and the value's constant weight on each of its coefficients."""
    terms, columns = monomials(value), range(len(basis.columns))
    if any(each[1:] and each[0].startswith("b") for each in terms):
        cause = "solve() finds a standard error, so it cannot depend on a point or a parameter"
        raise McufitError(cause, f"Take it of the coefficients{', or of fit() at a constant' * bool(basis.axis)}.")
    found = [(t, tuple(terms.get((f"b{t.first + j}",), _ZERO) for j in columns)) for t in basis.targets]
    first, *others = (each for each in found if any(each[1]))
    if others:
        raise McufitError("a standard error is of the coefficients of one signal", "Take that of each signal.")
    return first


class OutputReader:
    def __init__(self, spec: Spec, basis: Basis) -> None:
        taken = [term.name for term in basis.terms] + list(spec.parameters) + ["prediction", "pi"]
        if repeated := next((name for name in taken if taken.count(name) > 1), None):
            where = "parameters" if repeated in spec.parameters else "model"
            raise McufitError(f"the name '{repeated}' is already in use", "Rename it.", where=where)
        self._basis = basis
        self._quantities = {key: part for each in basis.targets for key, part in _quantities(basis, each).items()}
        # An input's name stands for its value at the point, unless it has another meaning.
        named = {name for request in spec.outputs.values() for name in request.value.names}
        named -= {*taken, *spec.outputs}
        self.inputs = tuple(each for each in basis.inputs if each.field in named and not each.span)
        self.given = {each.field: each.channel for each in (*basis.parameters, *self.inputs)}
        quantities = ["prediction", *(term.name for term in basis.terms)]
        self.vocabulary = Vocabulary("online", quantities, self.given, signals=list(spec.signals))
        defaults = [dotted(each.name, "prediction") for each in basis.targets]
        self.asked = self.vocabulary.resolved(requests_of(spec.outputs, defaults))

    def field_request(self, name: str, request: OutputRequest) -> FieldRequest | None:
        """None for an output that is an expression in the fit's quantities, and no quantity itself."""
        basis, combination = self._basis, self.vocabulary.combination(request.value.root)
        with located(f"outputs.{name}"):
            if request.range:
                return None
            if combination.is_linear:
                return _linear_request(name, request, self.linear_part(combination, request.value.text))
            factor, call = combination.lone_call() or (_ZERO, None)
            match call and (call.name, call.arguments):
                case "rows", _ if factor == 1 and request.model_fields_set == {"value"}:
                    extremes = _ZERO, Fraction(INT32.high)
                    return FieldRequest(
                        described(name, request, FieldFormat(INT32, factor), extremes, _ZERO), _ZERO
                    )
                case "residual_rms", _ if call and factor > 0:
                    return _rms_request(name, request, basis.target_of(call.signals), factor)
                case "time_to", [level] if call and factor > 0:
                    target = basis.target_of(call.signals)
                    return _time_request(name, request, basis, target, factor, self._in_given(level))
        return None

    def linear_part(self, combination: Combination, text: str) -> LinearPart:
        basis, weights = self._basis, combination.weights_of(AtomKind.LINEAR)
        found = {atom: self._part(atom) for atom in weights}
        added = {atom: weight for atom, weight in combination.weights.items() if atom.kind is AtomKind.PARAMETER}
        rest = self._in_given(Combination(combination.constant, added))
        value = rest + sum(found[atom].value * rational(weight) for atom, weight in weights.items())
        if not any(each and each[0].startswith("b") for each in monomials(value)):
            raise McufitError(f"'{text}' does not depend on the fit", "Remove it.")
        sizes = [(found[atom], abs(weight)) for atom, weight in weights.items()]
        return LinearPart(
            value,
            sum((part.tolerance * size for part, size in sizes), _ZERO),
            sum((part.reach * size for part, size in sizes), magnitude(rest, basis.limits)),
            sum((part.usual * size for part, size in sizes), magnitude(rest, basis.limits)),
            combination.unit(lambda atom: found[atom].unit if atom in weights else None),
        )

    def _in_given(self, combination: Combination) -> Polynomial:
        ring = self._basis.ring
        physical = {each.field: each.physical(ring) for each in (*self._basis.parameters, *self.inputs)}
        return expand(combination, physical, ring, "Use a number, or a sum of parameters.")

    def _part(self, atom: Atom) -> LinearPart:
        if not isinstance(atom.node, Apply):
            return self._quantities[atom.node]
        basis, cure = (
            self._basis,
            "Ask for the input's coefficient." if atom.name == "slope" else "Use prediction.",
        )
        only = _axis(basis, f"{atom.name}()", cure)
        if not atom.arguments:
            return self._quantities[atom.node]
        prediction = self._quantities[dotted("".join(atom.signals), "prediction")]
        point = self._in_given(atom.arguments[0]) - rational(only.channel.offset)
        count = point / rational(only.channel.scale) - only.centre
        variables = (count if name == only.symbol else symbol(basis.ring, name) for name in basis.ring.names())
        # The further it lies past the input's range, the larger an ordinary fit can be there.
        growth = max(magnitude(count, basis.limits) / only.limit, Fraction(1)) ** basis.degree
        value = prediction.value.compose(*variables)
        return replace(prediction, value=value, reach=prediction.reach * growth, usual=prediction.usual * growth)


def _axis(basis: Basis, function: str, cure: str) -> Variable:
    if not basis.axis:
        need = "exactly one input" if len(basis.regressors) != 1 else "terms that are polynomials in the input"
        raise McufitError(f"{function} needs {need}", cure)
    return basis.axis


def _quantities(basis: Basis, target: Target) -> dict[Node, LinearPart]:
    ring, half, extent = basis.ring, half_count(target), target.extent
    units = {each.field: each.channel.unit for each in basis.inputs}
    found: dict[Node, LinearPart] = {}
    for i, (term, weights) in enumerate(zip(basis.terms, basis.to_terms, strict=True)):
        base = target.base if i == 0 else Fraction(0)
        value = sum(symbol(ring, f"b{j}") * rational(target.step * w) for j, w in enumerate(weights, target.first))
        gain = sum(abs(w) / size for w, size in zip(weights, basis.sizes, strict=True))
        unit = target.unit if term.power == 0 else _per(target.unit, units.get(term.expression.text))
        tolerance = half / magnitude(basis.term_values[i], basis.limits)
        reach, usual = (size * gain + abs(base) for size in (extent * basis.steepest, extent))
        found[dotted(target.name, term.name)] = LinearPart(value + rational(base), tolerance, reach, usual, unit)
    prediction, usual = prediction_of(basis, target), max(target.width, target.largest)
    found[dotted(target.name, "prediction")] = LinearPart(
        prediction, half, PREDICTION_SPANS * usual, usual, target.unit
    )
    if only := basis.axis:
        found[Apply(dotted(target.name, "slope"), ())] = LinearPart(
            prediction.derivative(only.symbol) / rational(only.channel.scale),
            half / only.width,
            4 * extent / abs(only.channel.scale),
            2 * extent / only.width,
            _per(target.unit, only.channel.unit),
        )
    return found


def _per(above: str, below: str | None) -> str:
    if not (above and below):
        return ""
    return f"{above}/{below}" if below.isalnum() else f"{above}/({below})"


def _linear_request(name: str, request: OutputRequest, part: LinearPart) -> LinearRequest:
    field, slack = _format(request, part.reach, part.tolerance)
    if not field.type.signed:
        raise McufitError("a fit can be negative, so this field is signed", "Use int32 or int64.")
    if isinstance(root := request.value.root, str) and bare(root) == "prediction":
        _require_reach(field, part.reach, f"{PREDICTION_SPANS} times the signal's range")
    largest = field.scale * field.type.high
    output = described(name, request, field, (-largest, largest), field.scale / 2, unit=part.unit)
    return LinearRequest(output, slack, part.value)


def _rms_request(name: str, request: OutputRequest, target: Target, factor: Fraction) -> RmsRequest:
    # No fit does worse than all coefficients at zero; the second half leaves room for rounding.
    reach = 2 * factor * target.step * target.size
    finest = finest_scale(_ZERO, reach, _RMS_FIELD)
    field, slack = _format(request, reach, max(factor * half_count(target), 2 * finest), finest)
    _require_reach(field, reach, "every residual")
    if field.scale * _RMS_FIELD.high < reach:
        raise McufitError("this needs more than the limit of 30 bits", "Allow a larger error or resolution.")
    unit = target.unit if factor == 1 else ""
    output = described(name, request, field, (_ZERO, reach / 2), field.scale / 2, unit=unit)
    return RmsRequest(output, min(slack, reach / 4), target, factor)


def _time_request(
    name: str, request: OutputRequest, basis: Basis, target: Target, factor: Fraction, level: Polynomial
) -> TimeRequest:
    if not (only := basis.axis) or basis.degree != 1:
        raise McufitError("time_to needs a straight line in one input", "Keep one input, with degree = 1.")
    horizon, direction = request.horizon or only.width, request.direction or "rising"
    high, tolerance = factor * horizon, factor * min(abs(only.channel.scale) / 2, horizon / 1024)
    field, slack = _format(request, high * Fraction(65, 64), tolerance)  # leaves the largest value for NONE
    _require_reach(field, high + 2 * field.scale, "the horizon")
    unit = only.channel.unit if factor == 1 else ""
    note = f"0 once the line is past the value; NONE unless it gets there, {direction}, within the range."
    output = described(
        name, request, field, (_ZERO, high), field.scale / 2, unit=unit, notes=[note], has_none=True
    )
    return TimeRequest(output, slack, target, level, 1 if direction == "rising" else -1, horizon, factor)


def _require_reach(field: FieldFormat, reach: Fraction, what: str) -> None:
    if field.scale * field.type.high < reach:
        cause = f"{field.type.name} cannot hold {what} in steps of {decimal(field.scale, 6)}"
        raise McufitError(cause, "Widen the type, or allow a larger error or resolution.")


def _format(
    request: OutputRequest, reach: Fraction, tolerance: Fraction, finest: Fraction = _ZERO
) -> tuple[FieldFormat, Fraction]:
    """The field, and the error left for the arithmetic. Where no field has reach and accuracy, reach gives way."""
    allowed = request.max_error or tolerance + (request.resolution or _ZERO) / 2
    coarsest = request.resolution or power_of_two(floor_log2(allowed / 2))
    finest = max(finest, coarsest / (1 << 20))
    c_type, scale = format_of(request, reach, coarsest, (finest, finest))
    field = FieldFormat(c_type, min(scale, coarsest))
    field.require_room(allowed)
    return field, allowed - field.scale / 2
