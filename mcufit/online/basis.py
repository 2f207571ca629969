"""The spec's terms, restated as integer polynomials in centred counts that span the same fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any

from flint import fmpq_mat, fmpq_mpoly_ctx

from mcufit.algebra.real import midpoint, rational
from mcufit.errors import McufitError, located
from mcufit.online.forms import Polynomial, content, expand, magnitude, monomials
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec
from mcufit.spec.terms import Term, terms_of

MAX_TERMS = 16
MAX_CHANNELS = 16
OTHER_QUANTITIES = ("prediction", "slope()", "residual_rms()", "rows()")
"""What an output may name besides the coefficients."""


@dataclass(frozen=True)
class Variable:
    """A channel's count less its centre; for a clock, the ticks since the newest row."""

    symbol: str
    field: str
    channel: Channel
    centre: int = 0
    span: int | None = None  # of a clock

    @property
    def limit(self) -> int:
        """Its largest size."""
        return self.span or max(self.channel.high - self.centre, self.centre - self.channel.low)

    @property
    def width(self) -> Fraction:
        """The width of its range, in physical units."""
        return (self.span or self.channel.high - self.channel.low) * abs(self.channel.scale)

    def physical(self, ring: Any) -> Polynomial:
        counts = symbol(ring, self.symbol) + self.centre
        return counts * rational(self.channel.scale) + rational(self.channel.offset)


@dataclass(frozen=True)
class Basis:
    """The chip fits `target` ≈ Σ bⱼ · `columns`[j]. The signal is `base` + `step` · `target`."""

    ring: Any
    inputs: tuple[Variable, ...]
    signal: Variable
    parameters: tuple[Variable, ...]
    terms: tuple[Term, ...]
    term_values: tuple[Polynomial, ...]
    intercept: bool  # if so, the first column is 1 and no other has a constant part
    columns: tuple[Polynomial, ...]
    target: Polynomial
    base: Fraction
    step: Fraction
    to_terms: tuple[tuple[Fraction, ...], ...]  # coefficient i of the spec is step · Σ to_terms[i][j] · bⱼ

    @cached_property
    def limits(self) -> dict[str, int]:
        return {each.symbol: each.limit for each in (*self.inputs, self.signal, *self.parameters)}

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The largest size of each column."""
        return tuple(int(magnitude(column, self.limits)) for column in self.columns)

    @cached_property
    def sweep(self) -> int:
        """The largest size of any product of counts in the columns."""
        return max(prod(self.limits[n] for n in each) for column in self.columns for each in monomials(column))

    @property
    def clock(self) -> Variable | None:
        return next((each for each in self.inputs if each.span), None)

    @property
    def degree(self) -> int:
        return max(int(column.total_degree()) for column in self.columns)

    @property
    def slopes(self) -> range:
        """The numbers of the columns that are not the intercept."""
        return range(self.intercept, len(self.columns))

    @property
    def signal_extent(self) -> Fraction:
        """How far the fit may have to move the signal: across its range, or with no intercept from zero."""
        from_zero = magnitude(self.signal.physical(self.ring), self.limits)
        return self.signal.width if self.intercept else max(self.signal.width, from_zero)


def symbol(ring: Any, name: str) -> Polynomial:
    return ring.gen(ring.variable_to_index(name))


def choose_basis(spec: Spec) -> Basis:
    assert spec.signal is not None
    terms = terms_of(spec.model, list(spec.inputs), each_is_a_term=True)
    _require_supported(spec, terms)
    intercept = spec.model.intercept
    inputs = tuple(
        Variable(f"x{i}", name, channel, 0 if channel.clock else _centre(channel, intercept), channel.span)
        for i, (name, channel) in enumerate(spec.inputs.items())
    )
    signal = Variable("y", "sample", spec.signal, _centre(spec.signal, intercept))
    parameters = tuple(Variable(f"p{i}", *entry) for i, entry in enumerate(spec.parameters.items()))
    names = [f"b{j}" for j in range(len(terms))] + [f"a{i}" for i in range(len(terms) + len(OTHER_QUANTITIES))]
    ring = fmpq_mpoly_ctx.get((*names, *(each.symbol for each in (*inputs, signal, *parameters))))

    physical = {each.field: each.physical(ring) for each in inputs}
    values = []
    for term in terms:
        with located(term.key):
            cure = "Use the inputs, their whole powers and their products."
            values.append(expand(term.expression.root, physical, ring, cure))
    columns, to_terms = _simplest_columns(values, terms, ring)
    base = spec.signal.offset + spec.signal.scale * signal.centre if intercept else Fraction(0)
    rest = signal.physical(ring) - rational(base)
    step = content(rest)
    target = rest / rational(step)
    return Basis(
        ring, inputs, signal, parameters, terms, tuple(values), intercept, columns, target, base, step, to_terms
    )


def _require_supported(spec: Spec, terms: Sequence[Term]) -> None:
    if spec.model.harmonics:
        cure = "Use a [window], or give the cosine and sine as inputs."
        raise McufitError("an [online] fit has only powers and products", cure, where="model.harmonics")
    if len(terms) > MAX_TERMS:
        raise McufitError(f"{len(terms)} terms are past the limit of {MAX_TERMS}", "Use fewer.", where="model")
    for key, channels in (("inputs", spec.inputs), ("parameters", spec.parameters)):
        if len(channels) > MAX_CHANNELS:
            raise McufitError(f"{len(channels)} are past the limit of {MAX_CHANNELS}", "Use fewer.", where=key)
    if sum(channel.clock for channel in spec.inputs.values()) > 1:
        raise McufitError("there is more than one clock", "Keep one.", where="inputs")
    if "pi" in spec.inputs:
        raise McufitError("the name 'pi' is already in use", "Rename the input.", where="inputs.pi")


def _centre(channel: Channel, intercept: bool) -> int:
    """The middle of the range. A fit through the origin is simplest when measured from there."""
    zero = -channel.offset / channel.scale
    if not intercept and zero.denominator == 1 and abs(zero) < 1 << 32:
        return int(zero)
    return (channel.low + channel.high + 1) // 2


def _simplest_columns(
    values: Sequence[Polynomial], terms: Sequence[Term], ring: Any
) -> tuple[tuple[Polynomial, ...], tuple[tuple[Fraction, ...], ...]]:
    """Row reduction. Where the lower powers are terms too, as they mostly are, it leaves bare products."""
    rows = [monomials(value) for value in values]
    order = sorted({each for row in rows for each in row}, key=lambda each: (len(each), each))
    table = [[rational(row.get(each, 0)) for each in order] for row in rows]
    for count, term in enumerate(terms, 1):
        if fmpq_mat(table[:count]).rank() < count:
            cause = f"the model is singular: the term {term.name} is "
            earlier = ", ".join(each.name for each in terms[: count - 1])
            cause += f"a combination of {earlier}" if rows[count - 1] else "always zero"
            raise McufitError(cause, "Remove it.", where=term.key)
    products = [prod((symbol(ring, name) for name in each), start=ring.constant(1)) for each in order]
    columns, pivots = [], []
    for row in fmpq_mat(table).rref()[0].tolist():
        column = sum(product * entry for product, entry in zip(products, row, strict=True))
        columns.append(column / rational(content(column)))
        pivots.append(next(each for each, entry in zip(order, row, strict=True) if entry))
    leading = [monomials(column)[pivot] for column, pivot in zip(columns, pivots, strict=True)]
    mix = [
        [rational(row.get(pivot, 0) / lead) for pivot, lead in zip(pivots, leading, strict=True)] for row in rows
    ]
    inverse = fmpq_mat(mix).inv().transpose()
    return tuple(columns), tuple(tuple(map(midpoint, row)) for row in inverse.tolist())
