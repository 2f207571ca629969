"""X: the model's terms at each of the window's samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from flint import arb

from mcufit.errors import McufitError, located
from mcufit.exact.expression import MATH_FUNCTIONS, Expression, substituted
from mcufit.exact.printing import decimal
from mcufit.exact.real import Real, UndefinedError, derivative_of, midpoint, rational, value_of
from mcufit.spec.channel import Channel
from mcufit.spec.model import Model
from mcufit.spec.terms import Term, terms_of
from mcufit.spec.window import Window

TIME = "t"
_RESERVED = (TIME, "pi", "first", "middle", "last", "period")


@dataclass(frozen=True)
class Design:
    """A window and the terms that are fitted over it. Values come at FLINT's current precision."""

    window: Window
    terms: tuple[Term, ...]
    ridge: Fraction
    parameters: Mapping[str, Channel]
    delay: Fraction = Fraction(0)  # of the signal: its terms are taken this much after each frame's time
    fundamental: Fraction | str = Fraction(0)  # the harmonics' frequency, or the parameter that gives it

    @cached_property
    def model_parameters(self) -> list[str]:
        """Those that stand in the terms."""
        used = {name for term in self.terms for name in term.expression.names}
        return [name for name in self.parameters if name in used - {*self.window.variables, *_RESERVED}]

    def at(self, counts: Mapping[str, int]) -> "Design":
        """With these counts of the parameters in its terms."""
        channels = {name: self.parameters[name] for name in self.model_parameters}
        values = {name: channel.offset + channel.scale * counts[name] for name, channel in channels.items()}
        fundamental = values[self.fundamental] if isinstance(self.fundamental, str) else self.fundamental
        terms = tuple(
            replace(
                term,
                expression=Expression(term.expression.text, substituted(term.expression.root, values)),
                frequency=term.frequency and self.order_of(term.name) * fundamental,
            )
            for term in self.terms
        )
        return replace(self, terms=terms, fundamental=fundamental)

    def order_of(self, name: str) -> int:
        """Of the term with this name, or 0 if it is no harmonic."""
        return next((int(name[3:]) for term in self.terms if term.name == name and term.frequency), 0)

    @cached_property
    def landmarks(self) -> Mapping[str, Real]:
        return {name: rational(time) for name, time in self.window.landmarks.items()}

    @cached_property
    def times(self) -> tuple[Fraction, ...]:
        """When the signal is sampled."""
        return tuple(time + self.delay for time in self.window.instants) if self.delay else self.window.instants

    @cached_property
    def samples(self) -> list[Mapping[str, Real]]:
        """What each name stands for at each sample."""
        series = {TIME: self.times, **self.window.variables}
        return [
            {**self.landmarks, **dict(zip(series, map(rational, values), strict=True))}
            for values in zip(*series.values(), strict=True)
        ]

    @cached_property
    def aliased(self) -> list[str]:
        """The harmonics' terms that an even grid cannot tell from lower frequencies."""
        step = self.window.step
        return [term.name for term in self.terms if step and term.frequency and 2 * term.frequency * step >= 1]

    @cached_property
    def orders(self) -> tuple[int, ...]:
        """Of the harmonics, from the lowest."""
        return tuple(sorted({self.order_of(term.name) for term in self.terms if term.frequency}))

    def columns(self) -> list[list[Real]]:
        """Each term's value at each sample."""
        return [self._column(term.expression, term.key) for term in self.terms]

    def weights(self) -> list[Real] | None:
        """The weight on each squared residual, unless all are 1."""
        if self.delay:  # a weight is its frame's
            return replace(self, delay=Fraction(0)).weights()
        given = self.window.weights
        if given is None:
            return None
        weights = (
            self._column(given, "window.weights") if isinstance(given, Expression) else list(map(rational, given))
        )
        for index, weight in enumerate(weights):
            if arb(weight) < 0:
                cause = f"the weight of sample {index} is negative"
                raise McufitError(cause, "Use weights of zero or more.", where="window.weights")
        return list(weights)

    def require_functions_of_time(self) -> None:
        for term in self.terms:
            if used := sorted(term.expression.names & self.window.variables.keys()):
                cause = f"the term {term.name} needs {used[0]}, which is known only at the samples"
                raise McufitError(cause, "Write the output with coefficient names instead.")

    def derivatives(self, order: int, time: Real) -> list[Real]:
        """Each term's derivative of that order at that time."""
        self.require_functions_of_time()
        values = []
        for term in self.terms:
            try:
                values.append(derivative_of(term.expression, TIME, order, {**self.landmarks, TIME: time}))
            except UndefinedError:
                cause = f"the term {term.name} or its derivative is undefined at t = {decimal(midpoint(time), 6)}"
                raise McufitError(cause, "Choose another time.") from None
        return values

    def _column(self, expression: Expression, key: str) -> list[Real]:
        values: list[Real] = []
        with located(key):
            try:
                for names in self.samples:
                    values.append(value_of(expression, names))
            except UndefinedError as error:
                place = f"at sample {len(values)} (t = {decimal(self.times[len(values)], 6)})"
                raise McufitError(f"{error.cause} {place}", "Shift or rescale the expression.") from None
        return values


def design_of(window: Window, model: Model, parameters: Mapping[str, Channel]) -> Design:
    """Name the terms, and refuse what cannot be solved for."""
    terms = terms_of(model, [TIME], each_is_a_term=False, parameters=parameters)
    for name in window.variables:
        if name in (*_RESERVED, *MATH_FUNCTIONS) or not name.isidentifier():
            raise McufitError(f"'{name}' cannot name a variable", "Rename it.", where="window.variables")
    for term in terms:
        if term.name in _RESERVED:
            raise McufitError(f"the name '{term.name}' is already in use", "Rename the term.", where=term.key)
        if "period" in term.expression.names and window.step is None:
            raise McufitError("uneven times have no period", "Write the interval as a number.", where=term.key)
    if window.length < len(terms) and not model.ridge:
        cause = f"{window.length} samples cannot determine {len(terms)} terms"
        raise McufitError(cause, "Use more samples or fewer terms, or set ridge.", where="window")
    fundamental = model.harmonics.frequency if model.harmonics else Fraction(0)
    if fundamental in (*_RESERVED, *window.variables):
        cause = f"in the terms, '{fundamental}' already means something else"
        raise McufitError(cause, "Rename the parameter.", where=f"parameters.{fundamental}")
    return Design(window, terms, model.ridge, parameters, fundamental=fundamental)
