"""The spec's terms, restated as integer polynomials in centred counts that span the same fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any

from flint import fmpq_mat, fmpq_mpoly_ctx

from mcufit.errors import McufitError, located
from mcufit.exact.expression import require_known, symbols_of
from mcufit.exact.real import midpoint, rational
from mcufit.fits.online.forms import Monomial, Polynomial, content, expand, magnitude, monomials
from mcufit.outputs.grammar import Vocabulary
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec
from mcufit.spec.terms import Term, terms_of

MAX_TERMS = 16
MAX_CHANNELS = 16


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

    @property
    def target_size(self) -> int:
        return int(magnitude(self.target, self.limits))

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
    names = [f"b{j}" for j in range(len(terms))]
    ring = fmpq_mpoly_ctx.get((*names, *(each.symbol for each in (*inputs, signal, *parameters))))

    physical = {each.field: each.physical(ring) for each in inputs}
    values = []
    for term in terms:
        with located(term.key):
            cure = "Use the inputs, their whole powers and their products."
            require_known(root := term.expression.root, physical, symbols_of(root).functions)
            values.append(expand(Vocabulary("online", physical).combination(root), physical, ring, cure))
    columns, to_terms = _simplest_columns(values, terms, {each.symbol: each.limit for each in inputs})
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
    """The middle of the range. A fit through the origin is simplest when measured from there, if that is near."""
    middle, zero = (channel.low + channel.high + 1) // 2, -channel.offset / channel.scale
    is_near = zero.denominator == 1 and abs(zero - middle) <= channel.high - channel.low
    return int(zero) if is_near and not intercept else middle


def _simplest_columns(
    values: Sequence[Polynomial], terms: Sequence[Term], limits: Mapping[str, int]
) -> tuple[tuple[Polynomial, ...], tuple[tuple[Fraction, ...], ...]]:
    """Gauss-Jordan elimination, which pivots on each term's largest product so that the columns stay unlike.

    Where the lower powers are terms too, as they mostly are, it leaves bare products.
    """

    def without(column: Polynomial, pivot: Monomial, other: Polynomial) -> Polynomial:
        return column - other * rational(monomials(column).get(pivot, 0) / monomials(other)[pivot])

    columns: dict[Monomial, Polynomial] = {}
    for count, (term, value) in enumerate(zip(terms, values, strict=True)):
        rest = value
        for pivot, column in columns.items():
            rest = without(rest, pivot, column)
        if not (found := monomials(rest)):
            earlier = ", ".join(each.name for each in terms[:count])
            cause = f"a combination of {earlier}" if monomials(value) else "always zero"
            raise McufitError(f"the model is singular: {term.name} is {cause}", "Remove it.", where=term.key)
        pivot = max((abs(c) * prod(limits[name] for name in each), each) for each, c in found.items())[1]
        columns = {each: without(column, pivot, rest) for each, column in columns.items()}
        columns[pivot] = rest / rational(found[pivot])
    pivots = sorted(columns, key=lambda each: (len(each), each))
    factors = [content(columns[pivot]) for pivot in pivots]
    mix = [
        [rational(monomials(value).get(pivot, 0) * factor) for pivot, factor in zip(pivots, factors, strict=True)]
        for value in values
    ]
    whole = tuple(columns[pivot] / rational(content(columns[pivot])) for pivot in pivots)
    return whole, tuple(tuple(map(midpoint, row)) for row in fmpq_mat(mix).inv().transpose().tolist())
