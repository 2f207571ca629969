"""Every integer that the chip will hold, and how wide it is. This depends on neither core nor `optimize`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

from mcufit.errors import McufitError
from mcufit.exact.printing import figure
from mcufit.exact.types import words_for
from mcufit.fits.online.basis import Basis, Variable, choose_basis
from mcufit.fits.online.choice import MAX_CLOSED_FORM
from mcufit.fits.online.fields import (
    DeterminationField,
    LinearField,
    OnlineField,
    RmsField,
    Statistic,
    TimeField,
    TotalField,
    planned_fields,
    squares_stages,
)
from mcufit.fits.online.forms import SumOfProducts
from mcufit.fits.online.minors import Minors
from mcufit.fits.online.normal import LeverageRequest, NormalEquations, leverage_scale
from mcufit.fits.online.precision import LEAST_WEIGHT, Precision
from mcufit.fits.online.requests import OutputReader
from mcufit.fits.online.sums import Entry, Sums, rescaled
from mcufit.fits.online.trust import (
    Doubt,
    Limit,
    StderrLimit,
    doubts_of,
    leverages_of,
    limits_of,
    residual_requests,
)
from mcufit.kernel import Output
from mcufit.spec.channel import Channel
from mcufit.spec.document import Spec
from mcufit.spec.model import OutputRequest
from mcufit.spec.online import Online

if TYPE_CHECKING:
    from mcufit.outputs.graph.planner import Expressions


@dataclass(frozen=True)
class Stored:
    """A member of `NAME_model_t`, in two's complement."""

    name: str
    words: int
    meaning: str


@dataclass(frozen=True)
class OnlinePlan:
    spec: Spec
    precision: Precision
    fields: tuple[OnlineField, ...]  # the outputs that are one quantity alone, then the quantities of `computed`
    min_rows: int
    asked: Mapping[str, OutputRequest]
    given: Mapping[str, Channel]  # the parameters, and the inputs that outputs name
    limits: tuple[Limit, ...]
    computed: "Expressions | None" = None

    @property
    def sums(self) -> Sums:
        return self.precision.sums

    @property
    def basis(self) -> Basis:
        return self.sums.basis

    @property
    def window(self) -> Online:
        return self.sums.window

    @property
    def memory(self) -> int:
        return self.window.memory

    @cached_property
    def outputs(self) -> tuple[Output, ...]:
        fields = [*self.fields, *(self.computed.calculation.fields.values() if self.computed else ())]
        found = {field.output.name: field.output for field in fields}
        return tuple(found[name] for name in self.asked)

    @cached_property
    def _output_inputs(self) -> set[str]:
        """The inputs that the outputs depend on."""
        forms = [field.total for field in self.fields if isinstance(field, LinearField | TotalField)]
        forms += [field.gap for field in self.fields if isinstance(field, TimeField)]
        used = {name for form in forms for _, monomial in form for name in monomial}
        names = {each.field for each in self.basis.inputs if each.symbol in used}
        names |= {each.transform.input for each in self.basis.rounded if each.transform and each.symbol in used}
        leaves = self.computed.graph.parameters if self.computed else ()
        return names | {leaf.key for leaf in leaves if leaf.key not in self.spec.parameters}

    @property
    def needs_point(self) -> bool:
        """Whether any output depends on the inputs that `predict` is given."""
        return bool(self._output_inputs)

    @cached_property
    def point(self) -> tuple[Variable, ...]:
        """The inputs that `predict` reads."""
        basis = self.basis
        return tuple(
            each for each in basis.inputs if each in basis.regressors or each.field in self._output_inputs
        )

    @property
    def least_weight(self) -> int:
        """With forgetting, the smallest stored weight that is a fit."""
        return int(LEAST_WEIGHT * (1 << self.sums.frac_bits))

    @cached_property
    def margins(self) -> tuple[int, ...]:
        """With forgetting, what the equations' diagonal must be able to spare."""
        return tuple(margin * self.sums.denominator for margin in self.precision.margins)

    @cached_property
    def minors(self) -> Minors:
        return Minors(self.sums, self.margins)

    @cached_property
    def normal(self) -> NormalEquations | None:
        """What the certified solve is given, if there is one."""
        return NormalEquations(self.precision, self.leverages) if self.precision.tolerances else None

    @property
    def is_closed_form(self) -> bool:
        """Whether Cramer's rule is the only solve."""
        return not self.normal and len(self.basis.columns) <= MAX_CLOSED_FORM

    @cached_property
    def means(self) -> dict[int, tuple[Entry, SumOfProducts]]:
        """Each intercept as a ratio: the mean of what the other, rounded, coefficients leave of its target.

        With short sums it has two more bits, and is then rounded to nearest.
        """
        basis, row = self.basis, self.sums.entries[0]
        found: dict[int, tuple[Entry, SumOfProducts]] = {}
        for k, target in enumerate(basis.targets if basis.intercept else (), len(basis.columns)):
            exponents = [
                each.exponent for each in self.precision.coefficients[target.first :][: len(basis.columns)]
            ]
            finest = min(0, *exponents)
            form = [(c << -finest, each) for c, each in row[k]]
            for j in basis.slopes:
                form += [(-c << (exponents[j] - finest), (*each, f"b{target.first + j}")) for c, each in row[j]]
            factor = self.sums.total_factor << (exponents[0] - finest)
            if self.sums.words:  # the divisor then stays as short as the sums are
                found[target.first] = rescaled(tuple(form), 3 - factor.bit_length()), ((1, (self.sums.total,)),)
            else:
                found[target.first] = Entry(tuple(form)), ((factor, (self.sums.total,)),)
        return found

    @cached_property
    def squares(self) -> tuple[tuple[str, SumOfProducts], ...]:
        users = [
            each
            for each in (*self.fields, *self.limits)
            if isinstance(each, RmsField | DeterminationField | StderrLimit)
        ]
        targets = {each.target.name: each.target for each in users}
        return tuple(stage for target in targets.values() for stage in squares_stages(self.precision, target))

    @cached_property
    def leverages(self) -> tuple[LeverageRequest, ...]:
        return leverages_of(self.limits, self.sums)

    @cached_property
    def leverage_scales(self) -> list[tuple[int, SumOfProducts]]:
        return [leverage_scale(self.sums, request) for request in self.leverages]

    @property
    def borders(self) -> tuple[tuple[int, ...], ...]:
        return tuple(each.border for each in self.leverages)

    @cached_property
    def doubts(self) -> tuple[Doubt, ...]:
        return doubts_of(self.limits, self.precision, in_steps=not self.is_closed_form)

    @cached_property
    def line(self) -> dict[str, SumOfProducts]:
        """For time_to: each exact line, from the solve's `determinant` and the `numerator` of its slope."""
        lines: dict[str, SumOfProducts] = {}
        for target in (field.target for field in self.fields if isinstance(field, TimeField)):
            numerator = f"numerator{target.first + self.basis.slopes[0]}"
            weight = (self.sums.total,) * self.basis.intercept
            lines[f"line_rise{target.suffix}"] = ((1, (numerator, *weight)),)
            lines[f"line_run{target.suffix}"] = ((1, ("determinant", *weight)),)
            if self.basis.intercept:
                _, column, signal = self.sums.entries_of(target)[0]
                base = [(c, ("determinant", *each)) for c, each in signal]
                lines[f"line_base{target.suffix}"] = (*base, *((-c, (numerator, *each)) for c, each in column))
        return lines

    @cached_property
    def stored(self) -> tuple[Stored, ...]:
        """The model's members, in the order in which they are saved."""
        members = [Stored("rows", 1, "how many rows the fit used")]
        if self.basis.clock:
            members.append(Stored("origin", 1, "the clock at the newest row"))
        for j, each in enumerate(self.precision.coefficients):
            signal, place = divmod(j, len(self.basis.columns))
            column = str(self.basis.columns[place]).replace("*", " * ")
            column += f" for {name}" if (name := self.basis.targets[signal].name) else ""
            members.append(
                Stored(f"b{j}", each.words, f"the coefficient of {column}, in steps of 2^{each.exponent}")
            )
        for field in self.fields:
            if isinstance(field, RmsField):
                members.append(Stored(field.stored_as, 1, "the result's field"))
            elif isinstance(field, Statistic):
                meaning = f"{field.output.expression}, in steps of {figure(field.output.scale)}; -1 for NONE"
                members.append(Stored(field.output.name, words_for(field.most), meaning))
        for name, form in self.line.items():
            limits = self.sums.bounds | {"determinant": self.minors.bound(len(self.basis.columns))}
            limits |= {
                f"numerator{j}": self.minors.numerator_bound for j in range(len(self.precision.coefficients))
            }
            size = sum(abs(c) * prod(limits[factor] for factor in each) for c, each in form)
            members.append(Stored(name, words_for(size), "of the line before any rounding"))
        return tuple(members)


def make_plan(spec: Spec) -> OnlinePlan:
    assert spec.online is not None
    window, basis = spec.online, choose_basis(spec)
    min_rows = window.min_samples or len(basis.terms)
    if not spec.model.ridge and window.capacity and window.capacity < len(basis.terms):
        cause = f"the model is singular: {window.capacity} rows cannot decide {len(basis.terms)} terms"
        raise McufitError(cause, "Use more rows or fewer terms.", where="online")
    min_rows = min(min_rows, window.capacity or min_rows)
    reader = OutputReader(spec, basis)
    found = {name: reader.field_request(name, request) for name, request in reader.asked.items()}
    limits = limits_of(spec, basis, reader)
    requests = [*filter(None, found.values()), *residual_requests(limits)]
    if all(found.values()):
        return OnlinePlan(
            spec, *planned_fields(basis, spec, requests), min_rows, reader.asked, reader.given, limits
        )
    # Most fits have no other outputs, and do not wait for this to load.
    from mcufit.fits.online.expressions import OnlineQuantities

    others = [name for name, request in found.items() if not request]
    computed, planned = OnlineQuantities(spec, basis, reader, others).planned(requests)
    return OnlinePlan(spec, *planned, min_rows, reader.asked, reader.given, limits, computed)
