"""Reads an output as a constant times one non-linear function, and checks that the model can give it."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from mcufit.errors import McufitError, suggest
from mcufit.exact.expression import Apply, Expression, Node, parse, walk
from mcufit.exact.printing import decimal
from mcufit.exact.real import constant
from mcufit.fits.window.design import Design
from mcufit.fits.window.forms import NONLINEAR_SIGNATURES
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest

WAVES = ("cos", "sin")


@dataclass(frozen=True)
class NonLinearCall:
    """factor · function(…), as the spec asks for it."""

    request: OutputRequest
    factor: Fraction
    function: str
    orders: tuple[int, ...] = ()  # the harmonics that it is made of; for thd(), the fundamental first
    level: Fraction | str = Fraction(0)  # what time_to() waits for: a value, or a parameter's name

    @property
    def direction(self) -> int:
        return 1 if self.request.direction == "rising" else -1


def call_of(request: OutputRequest, design: Design, parameters: Mapping[str, Channel]) -> NonLinearCall | None:
    """None for a linear output."""
    if not _is_nonlinear(request.value.root):
        if used := sorted(request.value.names & (parameters.keys() - {term.name for term in design.terms})):
            raise McufitError(f"only time_to() can take the parameter '{used[0]}'", "Use a constant here.")
        return None
    factor, node = _factored(request.value.root, design)
    if not factor:
        raise McufitError("it does not depend on the samples", "Remove it.")
    signature, counts = NONLINEAR_SIGNATURES[node.function]
    if len(node.arguments) not in counts:
        raise McufitError("wrong number of arguments", f"Write it as {signature}.")
    if node.function == "time_to":
        return NonLinearCall(
            request, factor, node.function, level=_level(node.arguments[0], request, design, parameters)
        )
    if request.direction or request.horizon:
        raise McufitError("direction and horizon belong to time_to()", "Remove them.")
    return NonLinearCall(request, factor, node.function, _orders(node, design))


def hidden_expressions(
    calls: Mapping[str, NonLinearCall], parameters: Mapping[str, Channel]
) -> dict[str, Expression]:
    """The linear expressions to solve for. A key is no identifier, so it cannot be an output's name."""
    found = {}
    for name, call in calls.items():
        for term in (f"{wave}{order}" for order in call.orders for wave in WAVES):
            found[f"{term} (rms)"] = Expression(term, parse(f"{term} / sqrt(2)").root)
        if call.function == "time_to":
            assert call.request.horizon
            level = parameters[call.level].offset if isinstance(call.level, str) else call.level
            gap: Node = Apply("-", (level, Apply("fit", ("last",))))
            travel: Node = Apply("*", (call.request.horizon, Apply("slope", ("last",))))
            for part, node in (("gap", gap), ("travel", travel)):
                found[f"{name} ({part})"] = Expression(
                    f"the line's {part}", Apply("*", (Fraction(call.direction), node))
                )
    return found


def _is_nonlinear(node: Node) -> bool:
    return any(isinstance(part, Apply) and part.function in NONLINEAR_SIGNATURES for part in walk(node))


def _constant(node: Node, design: Design) -> Fraction:
    variable = {term.name for term in design.terms} | {"fit", "slope", "derivative", *NONLINEAR_SIGNATURES}
    if any((part.function if isinstance(part, Apply) else part) in variable for part in walk(node)):
        raise _not_alone()
    return constant(Expression("the constant", node), design.window.landmarks)


def _not_alone() -> McufitError:
    return McufitError(
        "a non-linear function can only be multiplied or divided by a constant",
        "Give each part an output of its own, and combine them in C.",
    )


def _factored(node: Node, design: Design) -> tuple[Fraction, Apply]:
    match node:
        case Apply(function) if function in NONLINEAR_SIGNATURES:
            return Fraction(1), node
        case Apply("negate", (inner,)):
            scale = Fraction(-1)
        case Apply("*", (left, right)):
            inner, other = (left, right) if _is_nonlinear(left) else (right, left)
            scale = _constant(other, design)
        case Apply("/", (inner, other)):
            scale = _constant(Apply("/", (Fraction(1), other)), design)
        case _:
            raise _not_alone()
    factor, call = _factored(inner, design)
    return scale * factor, call


def _orders(node: Apply, design: Design) -> tuple[int, ...]:
    fitted = sorted(int(t.name.removeprefix("cos")) for t in design.terms if t.frequency and "cos" in t.name)
    if node.function == "thd":
        if len(fitted) < 2 or fitted[0] != 1:
            cure = "Fit both, as in harmonics = { frequency = 50, orders = [1, 3, 5] }."
            raise McufitError("thd() needs the fundamental and at least one other harmonic", cure)
        return tuple(fitted)
    if not node.arguments:
        return ()
    order = _constant(node.arguments[0], design)
    if order not in fitted:
        cure = f"Use one of {', '.join(map(str, fitted))}, or add" if fitted else "Add"
        raise McufitError(f"the model has no harmonic {decimal(order, 6)}", f"{cure} it to [model] harmonics.")
    return (int(order),)


def _level(
    node: Node, request: OutputRequest, design: Design, parameters: Mapping[str, Channel]
) -> Fraction | str:
    if max(term.power if term.power is not None else 2 for term in design.terms) != 1:
        raise McufitError("time_to() needs a straight line", "Use degree = 1 and no other terms.")
    if not (request.direction and request.horizon):
        cure = 'Write it as { value = "time_to(3.0)", direction = "falling", horizon = 3600 }.'
        raise McufitError("time_to() needs a direction and a horizon", cure)
    if isinstance(node, str) and node in parameters:
        return node
    if any(part in parameters for part in walk(node)):
        raise McufitError("time_to() takes a constant or one parameter", "Use the parameter's scale and offset.")
    if isinstance(node, str) and node not in (*design.window.landmarks, "pi"):
        raise McufitError(f"unknown parameter '{node}'", suggest(node, parameters) or "Add it to [parameters].")
    return _constant(node, design)
