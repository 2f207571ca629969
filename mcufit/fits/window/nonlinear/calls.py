"""Checks that the model can give a non-linear function, and finds the linear outputs that it is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from mcufit.errors import McufitError
from mcufit.exact.expression import Apply, Expression, Node, parse
from mcufit.exact.printing import decimal
from mcufit.exact.real import midpoint
from mcufit.fits.window.design import Design
from mcufit.outputs.combination import Atom
from mcufit.spec.channel import Channel
from mcufit.spec.model import OutputRequest

WAVES = ("cos", "sin")
ELECTRICAL = ("power", "reactive_power", "frequency")


class KeptRoots(NamedTuple):
    """Bounds on the roots of a function's mean squares once samples are left out."""

    size: Fraction
    error: Fraction
    spread: Fraction  # of the residual's mean square over the total's


@dataclass(frozen=True)
class NonLinearCall:
    """factor · function(…), as the spec asks for it."""

    request: OutputRequest
    factor: Fraction
    function: str
    orders: tuple[int, ...] = ()  # the harmonics that it is made of; for thd(), the fundamental first
    level: Fraction | str = Fraction(0)  # what time_to() waits for: a value, or a parameter's name
    kept: KeptRoots | None = None
    is_divisor: bool = False  # so a root's error, which is a share of it, may come on top of `max_error`

    @property
    def direction(self) -> int:
        return 1 if self.request.direction == "rising" else -1


def is_quantity(atom: Atom) -> bool:
    """Whether the function is planned as a whole. The others are expressions in these, or carry another's keys."""
    return (
        atom.name not in ("fit", "slope", "derivative", "stderr", "skipped", *ELECTRICAL)
        and len(atom.arguments) < 2
    )


def call_of(
    request: OutputRequest,
    factor: Fraction,
    atom: Atom,
    design: Design,
    signal: Channel,
) -> NonLinearCall:
    if atom.name == "time_to":
        return NonLinearCall(request, factor, atom.name, level=_level(atom, request, design, signal))
    return NonLinearCall(request, factor, atom.name, harmonic_orders(atom, design))


def hidden_expressions(calls: Mapping[str, NonLinearCall], design: Design) -> dict[str, Expression]:
    """The linear expressions to solve for. A key is no identifier, so it cannot be an output's name."""
    found, last = {}, design.window.landmarks["last"]
    for name, call in calls.items():
        for term in (f"{wave}{order}" for order in call.orders for wave in WAVES):
            found[f"{term} (rms)"] = Expression(term, parse(f"{term} / sqrt(2)").root)
        if call.function == "time_to":
            assert call.request.horizon
            level = design.parameters[call.level].offset if isinstance(call.level, str) else call.level
            gap: Node = Apply("-", (level, Apply("fit", (last,))))
            travel: Node = Apply("*", (call.request.horizon, Apply("slope", (last,))))
            for part, node in (("gap", gap), ("travel", travel)):
                found[f"{name} ({part})"] = Expression(
                    f"the line's {part}", Apply("*", (Fraction(call.direction), node))
                )
    return found


def harmonic_orders(atom: Atom, design: Design) -> tuple[int, ...]:
    fitted = design.orders
    if atom.name == "thd":
        if len(fitted) < 2 or fitted[0] != 1:
            cure = "Fit both, as in harmonics = { frequency = 50, orders = [1, 3, 5] }."
            raise McufitError("thd() needs the fundamental and at least one other harmonic", cure)
        return fitted
    if not atom.arguments:
        return ()
    order = midpoint(atom.arguments[0].constant)
    if order not in fitted:
        cure = f"Use one of {', '.join(map(str, fitted))}, or add" if fitted else "Add"
        raise McufitError(f"the model has no harmonic {decimal(order, 6)}", f"{cure} it to [model] harmonics.")
    return (int(order),)


def _level(atom: Atom, request: OutputRequest, design: Design, signal: Channel) -> Fraction | str:
    if max(term.power if term.power is not None else 2 for term in design.terms) != 1:
        raise McufitError("time_to() needs a straight line", "Use degree = 1 and no other terms.")
    if not (request.direction and request.horizon):
        cure = 'Write it as { value = "time_to(3.0)", direction = "falling", horizon = 3600 }.'
        raise McufitError("time_to() needs a direction and a horizon", cure)
    (value,) = atom.arguments
    if not value.weights:
        return midpoint(value.constant)
    (first, weight), *others = value.weights.items()
    if others or weight != 1 or value.constant or first.node not in design.parameters:
        raise McufitError("time_to() takes a constant or one parameter", "Use the parameter's scale and offset.")
    if (unit := design.parameters[first.name].unit) and signal.unit and unit != signal.unit:
        cause = f"it is in {unit} and the signal in {signal.unit}, but units convert nothing"
        cure = f"Give it the scale and offset that make {signal.unit}, and that unit."
        raise McufitError(cause, cure, where=f"parameters.{first.name}")
    return first.name
