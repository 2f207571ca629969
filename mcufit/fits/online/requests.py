"""`[outputs]`: what each field is, its type and scale, and the error that its arithmetic may have."""

from dataclasses import dataclass, replace
from fractions import Fraction

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Node
from mcufit.exact.printing import decimal
from mcufit.exact.real import rational
from mcufit.exact.scale import ceil_log2, floor_log2, power_of_two, round_up
from mcufit.exact.types import INT32, INT64, IntType
from mcufit.fits.online.basis import OTHER_QUANTITIES, Basis, symbol
from mcufit.fits.online.forms import Polynomial, expand, magnitude, monomials
from mcufit.kernel import Output
from mcufit.spec.document import Spec
from mcufit.spec.model import OutputRequest

PREDICTION_SPANS = 16
"""A prediction's field holds this many times the signal's range."""
_RMS_FIELD = IntType(31, signed=True)  # twice the field, squared, must fit an int64_t
_CURE = (
    "Use a linear combination of prediction, coefficients and slope(), a constant times residual_rms(), "
    "rows(), or time_to(value)."
)


@dataclass(frozen=True)
class FieldRequest:
    """A field whose `max_error` is so far only its own rounding. The arithmetic before that may add `slack`."""

    output: Output
    slack: Fraction

    def settled(self, error: Fraction) -> Output:
        """The field, given the proven error of its arithmetic."""
        assert error <= self.slack
        rounding = self.output.max_error
        return replace(self.output, max_error=min(round_up(rounding + error), rounding + self.slack))


@dataclass(frozen=True)
class LinearRequest(FieldRequest):
    value: Polynomial  # in the coefficients bⱼ, the inputs and the parameters


@dataclass(frozen=True)
class RmsRequest(FieldRequest):
    factor: Fraction


@dataclass(frozen=True)
class TimeRequest(FieldRequest):
    level: Polynomial  # in the parameters
    direction: int
    horizon: Fraction


@dataclass(frozen=True)
class RowsRequest(FieldRequest):
    pass


@dataclass(frozen=True)
class _Quantity:
    """Something that an output is linear in."""

    value: Polynomial
    tolerance: Fraction
    reach: Fraction
    unit: str


def asked(spec: Spec) -> dict[str, OutputRequest]:
    """The spec's outputs, or the default one."""
    return spec.outputs or {"prediction": OutputRequest.model_validate("prediction")}


def with_quantities_named(node: Node) -> Node:
    """The expression with calls such as `slope()` turned into names."""
    if not isinstance(node, Apply):
        return node
    if (call := f"{node.function}()") not in OTHER_QUANTITIES:
        return Apply(node.function, tuple(map(with_quantities_named, node.arguments)))
    if node.arguments:
        raise McufitError(f"{call} takes no argument here", "It is taken at the point given to predict.")
    return call


def prediction_of(basis: Basis) -> Polynomial:
    fitted = sum(symbol(basis.ring, f"b{j}") * column for j, column in enumerate(basis.columns))
    return fitted * rational(basis.step) + rational(basis.base)


def half_count(basis: Basis) -> Fraction:
    return abs(basis.signal.channel.scale) / 2


def read_requests(spec: Spec, basis: Basis, swing: Fraction) -> tuple[FieldRequest, ...]:
    """`swing` is how far one column may move the target before a fit counts as singular."""
    taken = [term.name for term in basis.terms] + list(spec.parameters) + ["prediction", "pi"]
    if repeated := next((name for name in taken if taken.count(name) > 1), None):
        where = "parameters" if repeated in spec.parameters else "model"
        raise McufitError(f"the name '{repeated}' is already in use", "Rename it.", where=where)
    quantities = _quantities(basis, swing)
    requests = []
    for name, request in asked(spec).items():
        with located(f"outputs.{name}"):
            requests.append(_read(name, request, basis, quantities))
    return tuple(requests)


def _quantities(basis: Basis, swing: Fraction) -> dict[str, _Quantity]:
    ring, signal, half = basis.ring, basis.signal, half_count(basis)
    units = {each.field: each.channel.unit for each in basis.inputs}
    found = {}
    for i, (term, weights) in enumerate(zip(basis.terms, basis.to_terms, strict=True)):
        base = basis.base if i == 0 else Fraction(0)
        value = sum(symbol(ring, f"b{j}") * rational(basis.step * weight) for j, weight in enumerate(weights))
        reach = basis.step * swing * sum(abs(w) / size for w, size in zip(weights, basis.sizes, strict=True))
        unit = (
            signal.channel.unit if term.power == 0 else _per(signal.channel.unit, units.get(term.expression.text))
        )
        tolerance = half / magnitude(basis.term_values[i], basis.limits)
        found[term.name] = _Quantity(value + rational(base), tolerance, reach + abs(base), unit)
    prediction = prediction_of(basis)
    extent = max(signal.width, magnitude(signal.physical(ring), basis.limits))
    found["prediction"] = _Quantity(prediction, half, PREDICTION_SPANS * extent, signal.channel.unit)
    if len(basis.inputs) == 1:
        (only,) = basis.inputs
        found["slope()"] = _Quantity(
            prediction.derivative(only.symbol) / rational(only.channel.scale),
            half / only.width,
            4 * basis.signal_extent / abs(only.channel.scale),
            _per(signal.channel.unit, only.channel.unit),
        )
    return found


def _per(above: str, below: str | None) -> str:
    if not (above and below):
        return ""
    return f"{above}/{below}" if below.isalnum() else f"{above}/({below})"


def _read(name: str, request: OutputRequest, basis: Basis, quantities: dict[str, _Quantity]) -> FieldRequest:
    ring, root = basis.ring, with_quantities_named(request.value.root)
    parameters = {each.field: each.physical(ring) for each in basis.parameters}
    if isinstance(root, Apply) and root.function == "time_to":
        if len(root.arguments) != 1:
            raise McufitError("time_to takes one argument", "Give the value to reach.")
        level = expand(root.arguments[0], parameters, ring, "Give time_to a number, or a sum of parameters.")
        return _time_request(name, request, basis, level)
    if request.direction or request.horizon:
        raise McufitError("direction and horizon belong to time_to", "Remove them.")
    if root == "rows()":
        if request.model_fields_set != {"value"}:
            raise McufitError("rows() is an exact int32", "Remove the other keys.")
        whole = Output(name, "rows()", "", INT32, Fraction(1), Fraction(0), Fraction(INT32.high), Fraction(0))
        return RowsRequest(whole, Fraction(0))

    labels = [*(term.name for term in basis.terms), *OTHER_QUANTITIES]
    stand_ins = {label: symbol(ring, f"a{i}") for i, label in enumerate(labels)}
    combination = expand(root, stand_ins | parameters, ring, _CURE)
    found = monomials(combination)
    weights = {label: found[(f"a{i}",)] for i, label in enumerate(labels) if (f"a{i}",) in found}
    if "slope()" in weights and "slope()" not in quantities:
        raise McufitError("slope() needs exactly one input", "Ask for the input's coefficient.")
    if len(found) == 1 and weights.get("residual_rms()", 0) > 0:
        return _rms_request(name, request, basis, weights["residual_rms()"])
    if combination.total_degree() > 1 or not weights or not weights.keys() <= quantities.keys():
        raise McufitError(f"'{request.value.text}' cannot be an output of an [online] fit", _CURE)

    rest = combination - sum(stand_ins[label] * rational(weight) for label, weight in weights.items())
    parts = [(quantities[label], weight) for label, weight in weights.items()]
    value = rest + sum(part.value * rational(weight) for part, weight in parts)
    if not any(each and each[0].startswith("b") for each in monomials(value)):
        raise McufitError(f"'{request.value.text}' does not depend on the fit", "Remove it.")
    tolerance = sum((part.tolerance * abs(weight) for part, weight in parts), Fraction(0))
    reach = magnitude(rest, basis.limits) + sum(part.reach * abs(weight) for part, weight in parts)
    units = {part.unit if abs(weight) == 1 else "" for part, weight in parts}
    output, slack = _field(name, request, units.pop() if len(units) == 1 else "", reach, tolerance)
    if not output.type.signed:
        raise McufitError("a fit can be negative, so this field is signed", "Use int32 or int64.")
    if root == "prediction":
        _require_reach(output, reach, f"{PREDICTION_SPANS} times the signal's range")
    return LinearRequest(replace(output, low=-output.high), slack, value)


def _rms_request(name: str, request: OutputRequest, basis: Basis, factor: Fraction) -> RmsRequest:
    # No fit does worse than all coefficients at zero; the second half leaves room for rounding.
    reach = 2 * factor * basis.step * basis.target_size
    finest = power_of_two(ceil_log2(reach / _RMS_FIELD.high))
    tolerance = max(factor * half_count(basis), 2 * finest)
    unit = basis.signal.channel.unit if factor == 1 else ""
    output, slack = _field(name, request, unit, reach, tolerance, finest)
    _require_reach(output, reach, "every residual")
    if output.scale * _RMS_FIELD.high < reach:
        raise McufitError("this needs more than the limit of 30 bits", "Allow a larger error or resolution.")
    return RmsRequest(replace(output, high=reach / 2), min(slack, reach / 4), factor)


def _time_request(name: str, request: OutputRequest, basis: Basis, level: Polynomial) -> TimeRequest:
    if len(basis.inputs) != 1 or basis.degree != 1:
        raise McufitError("time_to needs a straight line in one input", "Keep one input, with degree = 1.")
    (only,) = basis.inputs
    horizon = request.horizon or only.width
    tolerance = min(abs(only.channel.scale) / 2, horizon / 1024)
    reach = horizon * (1 + Fraction(1, 64))  # leaves the type's largest value for NONE
    output, slack = _field(name, request, only.channel.unit, reach, tolerance)
    _require_reach(output, horizon + 2 * output.scale, "the horizon")
    direction = request.direction or "rising"
    note = f"0 once the line is past the value; NONE unless it gets there, {direction}, within the range."
    output = replace(output, high=horizon, none=output.type.high, note=note)
    return TimeRequest(output, slack, level, 1 if direction == "rising" else -1, horizon)


def _require_reach(output: Output, reach: Fraction, what: str) -> None:
    if output.high < reach:
        cause = f"{output.type.name} cannot hold {what} in steps of {decimal(output.scale, 6)}"
        raise McufitError(cause, "Widen the type, or allow a larger error or resolution.")


def _field(
    name: str, request: OutputRequest, unit: str, reach: Fraction, tolerance: Fraction, finest: Fraction | int = 0
) -> tuple[Output, Fraction]:
    """The narrowest field that has the reach and the accuracy. Where none has both, reach gives way."""
    allowed = request.max_error or tolerance + (request.resolution or Fraction(0)) / 2
    coarsest = request.resolution or power_of_two(floor_log2(allowed / 2))
    c_type = request.type or (INT32 if coarsest * INT32.high >= reach else INT64)
    fitting = max(power_of_two(ceil_log2(reach / c_type.high)), coarsest / (1 << 20), Fraction(finest))
    scale = request.resolution or min(fitting, coarsest)
    if allowed <= scale / 2:
        raise McufitError("max_error is no more than half the resolution", "Raise it, or refine the resolution.")
    unit = unit if request.unit is None else request.unit
    output = Output(name, request.value.text, unit, c_type, scale, Fraction(0), scale * c_type.high, scale / 2)
    return output, allowed - scale / 2
