"""One output as an exact function of the inputs' counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import arb

from mcufit.errors import McufitError
from mcufit.exact.expression import Arithmetic, Expression
from mcufit.exact.real import REALS, Real, UndefinedError, rational
from mcufit.spec.channel import Input

PREDICTION = "prediction"


@dataclass(frozen=True)
class Curve:
    """`output`, where `prediction` is the sum of the terms times their coefficients."""

    inputs: Mapping[str, Input]
    terms: Mapping[str, Expression]
    coefficients: Mapping[str, Real]
    output: Expression

    @property
    def uses_prediction(self) -> bool:
        return PREDICTION in self.output.names

    @cached_property
    def _live_terms(self) -> dict[str, Expression]:
        # A ball is neither equal nor unequal to a zero that it merely contains.
        dead = {name for name, value in self.coefficients.items() if value == 0}
        return {name: term for name, term in self.terms.items() if self.uses_prediction and name not in dead}

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The inputs that it depends on."""
        return tuple(name for name in self.inputs if any(name in t.names for t in self._live_terms.values()))

    def evaluate(self, arithmetic: Arithmetic, counts: Mapping[str, Any]) -> Any:
        """Its value in any arithmetic that mixes with FLINT's numbers."""
        values = {
            name: counts[name] * rational(self.inputs[name].scale) + rational(self.inputs[name].offset)
            for name in self.variables
        }
        terms = (term.evaluate(arithmetic, values) * self.coefficients[n] for n, term in self._live_terms.items())
        return self.output.evaluate(arithmetic, {**self.coefficients, PREDICTION: sum(terms, rational(0))})

    def at(self, counts: Mapping[str, int]) -> arb:
        """Its value at whole counts."""
        try:
            value = arb(self.evaluate(REALS, {name: rational(count) for name, count in counts.items()}))
            if value.is_finite():
                return value
        except (UndefinedError, ZeroDivisionError):
            pass
        place = ", ".join(f"{name} = {counts[name]}" for name in self.variables)
        raise McufitError(
            f"the curve is infinite or undefined{f' at the count {place}' if place else ''}",
            "Narrow the input's range, so that it holds only counts that the curve has a value for.",
        )


def centre(channel: Input) -> int:
    """The middle of the range. Every count's distance from it fits an int32_t."""
    return (channel.low + channel.high + 1) // 2


def reach(channel: Input) -> int:
    """The furthest that a count lies from the centre."""
    return centre(channel) - channel.low
