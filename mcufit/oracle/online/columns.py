"""A spec's terms and signals in numpy's longest floats, from the counts that were pushed."""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import floor
from typing import Any

import numpy as np

from mcufit.exact.expression import Arithmetic, Expression, evaluate
from mcufit.exact.floats import FLOATS
from mcufit.exact.real import constant
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.transforms import Transform
from mcufit.oracle.online.refit import LONG, LONG_EPSILON, Array
from mcufit.spec.channel import Channel


@lru_cache(1024)
def long_of(value: Fraction) -> Any:
    exponent = floor_log2(abs(value)) if value else 0
    mantissa = value / power_of_two(exponent)
    return np.ldexp(LONG(float(mantissa)) + LONG(float(mantissa - Fraction(float(mantissa)))), exponent)


LONGS = Arithmetic(long_of, FLOATS.functions, {"pi": lambda: 4 * np.arctan(LONG(1))})


def physical(channel: Channel, counts: Any) -> Any:
    return long_of(channel.offset) + long_of(channel.scale) * np.asarray(counts, dtype=LONG)


class Columns:
    """Each method takes the inputs' counts, with a row for each point. A clock's are from the newest row."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._spec, self._basis = plan.spec, plan.basis
        self._terms = plan.basis.terms[plan.spec.model.intercept :]
        self.weight = next((i for i, each in enumerate(plan.spec.inputs.values()) if each.weight), None)

    def _values(self, inputs: Array) -> dict[str, Array]:
        counts = dict(zip(self._spec.inputs, inputs.T, strict=True))
        values = {name: physical(each, counts[name]) for name, each in self._spec.inputs.items()}
        return values | {each.name: self._rounded(each, counts[each.input]) for each in self._basis.transforms}

    def _rounded(self, transform: Transform, counts: Array) -> Array:
        """Where floats are too near a tie to tell, or cancel, 256 bits decide."""
        channel, step = self._spec.inputs[transform.input], long_of(transform.step)
        counts = np.clip(counts, *channel.range)  # of rows that are not fitted
        value = physical(channel, counts)
        nudge = 16 * LONG_EPSILON * (np.abs(value) + abs(long_of(channel.offset)))
        with np.errstate(all="ignore"):
            low, high = (evaluate(transform.node, LONGS, {transform.input: value + d}) for d in (-nudge, nudge))
            steps = np.floor(low / step + 0.5)
            blur = (np.abs(high - low) + 64 * LONG_EPSILON * (np.abs(low) + 1)) / step
            is_clear = np.abs(low / step - steps) + 2 * blur < 0.5
        for count in np.unique(counts[~is_clear]):
            given = {transform.input: channel.offset + channel.scale * Fraction(float(count))}
            exact = constant(Expression(transform.text, transform.node), given)
            steps[counts == count] = floor(exact / transform.step + Fraction(1, 2))
        return steps * step

    def terms(self, inputs: Array) -> Array:
        """A column for each but the intercept."""
        values, columns = self._values(inputs), np.zeros((len(inputs), len(self._terms)), dtype=LONG)
        for j, term in enumerate(self._terms):
            columns[:, j] = term.expression.evaluate(LONGS, values)
        return columns

    def terms_at(self, value: Array) -> list[Array]:
        """For a fit in one input, at that input's physical value."""
        assert self._basis.axis
        return [term.expression.evaluate(LONGS, {self._basis.axis.field: value}) for term in self._terms]

    def rates(self, inputs: Array) -> list[Array]:
        """Each term's derivative by that input."""
        # A step into the complex plane differentiates a polynomial with no cancellation.
        axis = self._basis.axis
        assert axis
        nudge = long_of(abs(axis.channel.scale)) * 1e-30
        moved = physical(axis.channel, inputs[..., self._basis.inputs.index(axis)]) + 1j * nudge
        return [np.imag(each) / nudge for each in self.terms_at(moved)]

    def regressors(self, inputs: Array) -> Array:
        """A column for each, in its own unit."""
        places = {each: self._basis.inputs.index(each) for each in self._basis.regressors}
        return np.column_stack([physical(each.channel, inputs[:, place]) for each, place in places.items()])

    def signals(self, inputs: Array, samples: Array) -> Mapping[str, Array]:
        measured = zip(self._spec.measured_signals.items(), samples.T, strict=True)
        found = {name: physical(channel, counts) for (name, channel), counts in measured}
        values = self._values(inputs) if len(found) < len(self._basis.targets) else {}
        return {
            each.name: found[each.name] if each.formula is None else evaluate(each.formula, LONGS, values)
            for each in self._basis.targets
        }

    def weights(self, inputs: Array) -> Array:
        return np.ones(len(inputs), LONG) if self.weight is None else inputs[:, self.weight].astype(LONG)
