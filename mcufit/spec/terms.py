"""The named columns of X that a `[model]` asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.exact.expression import MATH_FUNCTIONS, Apply, Expression, Node
from mcufit.exact.printing import decimal
from mcufit.spec.channel import Channel
from mcufit.spec.model import MAX_TERMS, Model

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Term:
    """One column of X, with the name of its coefficient."""

    name: str
    expression: Expression
    key: str  # where the spec asks for it
    power: int | None = None  # of the variable, for the intercept and `degree`
    frequency: Fraction | None = None  # for `harmonics`; the highest, if it follows a parameter


def terms_of(
    model: Model,
    variables: Sequence[str],
    *,
    each_is_a_term: bool,
    parameters: Mapping[str, Channel] | None = None,
) -> tuple[Term, ...]:
    """The terms in order, intercept first. `degree` and `harmonics` need exactly one variable.

    With `each_is_a_term`, a model that lists nothing else has the variables themselves as terms.
    """
    terms = [Term(INTERCEPT, Expression("1", Fraction(1)), "model.intercept", 0)] if model.intercept else []
    if (model.degree or model.harmonics) and len(variables) != 1:
        key = "model.degree" if model.degree else "model.harmonics"
        raise McufitError("this needs exactly one input", "List the powers and products in terms.", where=key)
    for power in range(1, (model.degree or 0) + 1):
        text = variables[0] if power == 1 else f"{variables[0]}**{power}"
        root = Apply("**", (variables[0], Fraction(power)))
        terms.append(Term(f"c{power}", Expression(text, root), "model.degree", power))
    if model.harmonics:
        for order in model.harmonics.orders:
            terms += _harmonic_pair(order, model.harmonics.frequency, variables[0], parameters or {})
    terms += [Term(name, value, f"model.terms.{name}") for name, value in model.terms.items()]
    if each_is_a_term and model.degree is None and not model.harmonics and not model.terms:
        terms += [Term(name, Expression(name, name), f"inputs.{name}") for name in variables]
    _require_usable(terms)
    return tuple(terms)


def _harmonic_pair(
    order: int, fundamental: Fraction | str, variable: str, parameters: Mapping[str, Channel]
) -> list[Term]:
    doubled: Node
    if isinstance(fundamental, str):
        frequency, text = order * max(parameters[fundamental].ends), f"{order}*" * (order > 1) + fundamental
        doubled = Apply("*", (Fraction(2 * order), fundamental))
    else:
        frequency, text, doubled = order * fundamental, decimal(order * fundamental, 17), 2 * order * fundamental
    angle: Node = Apply("*", (Apply("*", (doubled, variable)), "pi"))
    return [
        Term(
            f"{function}{order}",
            Expression(f"{function}(2*pi*{text}*{variable})", Apply(function, (angle,))),
            "model.harmonics",
            frequency=frequency,
        )
        for function in ("cos", "sin")
    ]


def _require_usable(terms: Sequence[Term]) -> None:
    if not terms:
        raise McufitError("the model has no terms", "Add degree, harmonics or terms.", where="model")
    if len(terms) > MAX_TERMS:
        raise McufitError(f"{len(terms)} terms are past the limit of {MAX_TERMS}", "Use fewer.", where="model")
    seen = {"pi", *MATH_FUNCTIONS}
    for term in terms:
        if term.name.lower() in seen:
            raise McufitError(f"the name '{term.name}' is already in use", "Rename the term.", where=term.key)
        seen.add(term.name.lower())
