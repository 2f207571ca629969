"""The spec's terms, restated as integer polynomials in centred counts that span the same fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any

from flint import fmpq_mat, fmpq_mpoly_ctx

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Expression, Node, require_known, symbols_of
from mcufit.exact.real import midpoint, rational
from mcufit.exact.types import INT32, INT64
from mcufit.fits.online.forms import Monomial, Polynomial, content, expand, magnitude, monomials
from mcufit.fits.online.transforms import Transform, Transforms
from mcufit.outputs.grammar import Vocabulary
from mcufit.spec.channel import Channel, Signal
from mcufit.spec.document import Spec
from mcufit.spec.terms import Term, terms_of

MAX_TERMS = 16
MAX_CHANNELS = 16
_MOST_GRAINS = 1 << 40


@dataclass(frozen=True)
class Variable:
    """A channel's count less its centre; for a clock, the ticks since the newest row."""

    symbol: str
    field: str
    channel: Channel
    centre: int = 0
    span: int | None = None  # of a clock
    transform: Transform | None = None  # if the count is computed from an input's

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
class Target:
    """One signal, which is `base` + `step` · `value`. The chip fits `value` ≈ Σ b[first + j] · column j."""

    name: str  # in `[signals]`, or empty
    first: int
    value: Polynomial
    size: int  # the largest of `value`
    base: Fraction
    step: Fraction
    grain: Fraction  # one count of the signal
    width: Fraction  # of the signal's range
    largest: Fraction  # of the signal's size
    extent: Fraction  # how far the fit may have to move the signal: across its range, or from zero
    unit: str
    formula: Node | None  # of a computed signal, in the inputs and the names of the transforms

    @property
    def suffix(self) -> str:
        """Of the names of the values that each signal has."""
        return f"_{self.first}" * bool(self.name)


@dataclass(frozen=True)
class Basis:
    """What the chip fits: each target to the same columns."""

    ring: Any
    inputs: tuple[Variable, ...]
    rounded: tuple[Variable, ...]  # the transforms of inputs
    samples: tuple[Variable, ...]  # of the signals that are not computed
    weight: Variable | None
    parameters: tuple[Variable, ...]
    terms: tuple[Term, ...]  # with the transforms' names in their place
    term_values: tuple[Polynomial, ...]
    intercept: bool  # if so, the first column is 1 and no other has a constant part
    columns: tuple[Polynomial, ...]
    targets: tuple[Target, ...]
    to_terms: tuple[
        tuple[Fraction, ...], ...
    ]  # coefficient i of the spec is step · Σ to_terms[i][j] · b[first + j]

    @property
    def variables(self) -> tuple[Variable, ...]:
        """All that a row has."""
        return (*self.inputs, *self.rounded, *self.samples, *filter(None, [self.weight]))

    @property
    def transforms(self) -> list[Transform]:
        return [each.transform for each in self.rounded if each.transform]

    @cached_property
    def limits(self) -> dict[str, int]:
        return {each.symbol: each.limit for each in (*self.variables, *self.parameters)}

    def inputs_in(self, *polynomials: Polynomial) -> tuple[Variable, ...]:
        """Those that these depend on, also through a transform."""
        symbols = {name for polynomial in polynomials for each in monomials(polynomial) for name in each}
        sources = {each.transform.input for each in self.rounded if each.transform and each.symbol in symbols}
        return tuple(each for each in self.inputs if each.symbol in symbols or each.field in sources)

    @cached_property
    def regressors(self) -> tuple[Variable, ...]:
        """The inputs that make a point: all but a weight, and those of a computed signal, that no term has."""
        others = {each.field for each in self.inputs_in(*(target.value for target in self.targets))}
        others |= {self.weight.field} if self.weight else set()
        return tuple(e for e in self.inputs if e.field not in others or e in self.inputs_in(*self.columns))

    @cached_property
    def axis(self) -> Variable | None:
        """The only regressor, if the terms are polynomials in it."""
        is_plain = not any(column.derivative(each.symbol) for column in self.columns for each in self.rounded)
        return self.regressors[0] if len(self.regressors) == 1 and is_plain else None

    def target_of(self, signals: Sequence[str]) -> Target:
        """The one whose name stands before a dot, if there is any."""
        return next(each for each in self.targets if each.name == "".join(signals))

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
    def steepest(self) -> int:
        """How many times its extent one column must be able to move a signal: more than once in a count."""
        return max(1 << 12, *(4 * each.limit for each in self.inputs), min(4 * self.sweep, 1 << 44))


def symbol(ring: Any, name: str) -> Polynomial:
    return ring.gen(ring.variable_to_index(name))


def choose_basis(spec: Spec) -> Basis:
    intercept, transforms, formulas = spec.model.intercept, Transforms(spec.inputs), {}
    for name, signal in spec.all_signals.items():
        if signal.value:
            formulas[name] = _rewritten(signal.value, spec, transforms, _value_key(name)).root
    terms = terms_of(spec.model, _default_regressors(spec, formulas), each_is_a_term=True)
    _require_supported(spec, terms)
    terms = tuple(replace(t, expression=_rewritten(t.expression, spec, transforms, t.key)) for t in terms)
    inputs = tuple(
        Variable(f"x{i}", name, channel, 0 if channel.clock else _centre(channel, intercept), channel.span)
        for i, (name, channel) in enumerate(spec.inputs.items())
    )
    rounded = tuple(_rounded(f"z{i}", each, intercept) for i, each in enumerate(transforms.found.values()))
    samples = {
        name: Variable(f"y{i}" if name else "y", name or "sample", signal, _centre(signal, intercept))
        for i, (name, signal) in enumerate(spec.all_signals.items())
        if not signal.value
    }
    weight = next((Variable("w", *entry) for entry in spec.inputs.items() if entry[1].weight), None)
    parameters = tuple(Variable(f"p{i}", *entry) for i, entry in enumerate(spec.parameters.items()))
    variables = (*inputs, *rounded, *samples.values(), *filter(None, [weight]), *parameters)
    names = [f"b{j}" for j in range(len(terms) * len(spec.all_signals))]
    ring = fmpq_mpoly_ctx.get((*names, *(each.symbol for each in variables)))
    limits = {each.symbol: each.limit for each in variables}
    physical = {each.field: each.physical(ring) for each in (*inputs, *rounded)}

    def expanded(node: Node, key: str) -> Polynomial:
        cure = "Use the inputs, a log, sqrt or reciprocal of one, their whole powers and their products."
        with located(key):
            return expand(Vocabulary("online", physical).combination(node), physical, ring, cure)

    values = tuple(expanded(term.expression.root, term.key) for term in terms)
    columns, to_terms = _simplest_columns(values, terms, limits)
    targets = []
    for number, (name, signal) in enumerate(spec.all_signals.items()):
        whole = expanded(formulas[name], _value_key(name)) if signal.value else samples[name].physical(ring)
        targets.append(_target(name, number * len(terms), signal, whole, formulas.get(name), limits, intercept))
    row = inputs, rounded, tuple(samples.values()), weight
    return Basis(ring, *row, parameters, terms, values, intercept, columns, tuple(targets), to_terms)


def _value_key(signal: str) -> str:
    return f"signals.{signal}.value" if signal else "signal.value"


def _rewritten(expression: Expression, spec: Spec, transforms: Transforms, key: str) -> Expression:
    with located(key):
        require_known(expression.root, spec.inputs, symbols_of(expression.root).functions)
        return Expression(expression.text, transforms.rewritten(expression.root))


def _default_regressors(spec: Spec, formulas: Mapping[str, Node]) -> list[str]:
    """The inputs that are terms by default, or whose powers `degree` gives."""
    given = {name for signal in spec.all_signals.values() if signal.value for name in signal.value.names}
    if not spec.model.degree:  # a sphere's coordinates are terms too, and what a signal is the log of is not
        given -= {name for formula in formulas.values() for name in symbols_of(formula).names}
        given = set() if spec.measured_signals else given
    return [name for name, channel in spec.inputs.items() if not (channel.weight or name in given)]


def _rounded(name: str, transform: Transform, intercept: bool) -> Variable:
    c_type = INT32 if INT32.holds(*transform.span) else INT64
    channel = Channel.model_construct(range=transform.span, scale=transform.step, type=c_type)
    return Variable(name, transform.name, channel, _centre(channel, intercept), transform=transform)


def _target(
    name: str,
    first: int,
    signal: Signal,
    whole: Polynomial,
    formula: Node | None,
    limits: Mapping[str, int],
    intercept: bool,
) -> Target:
    parts, largest = monomials(whole), magnitude(whole, limits)
    level = parts.pop((), Fraction(0))
    if not parts:
        raise McufitError("it is a constant", "Compute it from the inputs.", where=_value_key(name))
    base = level if intercept else Fraction(0)
    step = content(rest := whole - rational(base))
    value, grain = rest / rational(step), min(map(abs, parts.values()))
    width = 2 * (largest - abs(level)) if signal.value else (signal.high - signal.low) * grain
    grain = max(grain, width / _MOST_GRAINS)  # a power of a reciprocal has more than any field could hold
    size, extent = int(magnitude(value, limits)), width if intercept else max(width, largest)
    return Target(name, first, value, size, base, step, grain, width, largest, extent, signal.unit, formula)


def _require_supported(spec: Spec, terms: Sequence[Term]) -> None:
    if spec.model.harmonics:
        cure = "Use a [window], or give the cosine and sine as inputs."
        raise McufitError("an [online] fit has no harmonics", cure, where="model.harmonics")
    if len(terms) > MAX_TERMS:
        raise McufitError(f"{len(terms)} terms are past the limit of {MAX_TERMS}", "Use fewer.", where="model")
    for key, channels in (("inputs", spec.inputs), ("parameters", spec.parameters)):
        if len(channels) > MAX_CHANNELS:
            raise McufitError(f"{len(channels)} are past the limit of {MAX_CHANNELS}", "Use fewer.", where=key)
    for key in ("clock", "weight"):
        if sum(getattr(channel, key) for channel in spec.inputs.values()) > 1:
            raise McufitError(f"there is more than one {key}", "Keep one.", where="inputs")
    assert spec.online
    clocks = {name for name, channel in spec.inputs.items() if channel.clock}
    for name, signal in spec.all_signals.items():
        if signal.value and spec.online.lead:
            cause = "a computed signal belongs to the inputs of its own push, so it cannot lead them"
            raise McufitError(cause, "Remove lead, or push the signal as a sample.", where=_value_key(name))
        if signal.value and signal.value.names & clocks:
            cause = "a clock has no fixed zero, so a signal cannot be computed from it"
            raise McufitError(cause, "Use an input with a range.", where=_value_key(name))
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
