"""`[window]`: the times and other values that are known for each sample at build time."""

from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, StrictBool, ValidationInfo, field_validator, model_validator

from mcufit.exact.expression import Expression
from mcufit.exact.printing import decimal
from mcufit.spec.values import (
    JSON_NUMBER,
    JSON_POSITIVE,
    JSON_TEXT,
    InvalidError,
    Positive,
    Table,
    parsed_by,
    to_expression,
    to_number,
    to_positive,
    whole,
)

MAX_SAMPLES = 16384
MAX_STRIDE = 256
MAX_SKIP = 8


def _to_series(value: object) -> tuple[Fraction, ...]:
    if not isinstance(value, list | tuple):
        cure = 'Give one number for each sample, as in [0, 1.5, 4] or { data = "file.csv", column = "t" }.'
        raise InvalidError("this is not a list", cure)
    if not 1 <= len(value) <= MAX_SAMPLES:
        raise InvalidError(f"{len(value)} values are past the limit", f"Give from 1 to {MAX_SAMPLES}.")
    return tuple(map(to_number, value))


def _to_weights(value: object) -> tuple[Fraction, ...] | Expression:
    return to_expression(value) if isinstance(value, str) else _to_series(value)


def _to_limits(value: object) -> Fraction | dict[str, Fraction]:
    if not isinstance(value, dict):
        return to_positive(value)
    if not value:
        raise InvalidError("the table is empty", "Give a limit, or remove outlier.")
    return {name: to_positive(limit) for name, limit in value.items()}


_JSON_LIMITS = {"type": "object", "additionalProperties": {"anyOf": [JSON_POSITIVE, JSON_TEXT]}}
OutlierLimits = Annotated[
    Fraction | dict[str, Fraction], parsed_by(_to_limits, JSON_POSITIVE, JSON_TEXT, _JSON_LIMITS)
]
_JSON_LIST = {"type": "array", "items": {"anyOf": [JSON_NUMBER, JSON_TEXT]}}
SampleValues = Annotated[tuple[Fraction, ...], parsed_by(_to_series, _JSON_LIST)]
SampleWeights = Annotated[tuple[Fraction, ...] | Expression, parsed_by(_to_weights, _JSON_LIST, JSON_TEXT)]


class Grid(Table):
    """An array of sensors, stored row by row."""

    columns: Annotated[int, whole(1, MAX_SAMPLES)] = Field(description="Samples in a row, along x.")
    rows: Annotated[int, whole(1, MAX_SAMPLES)] = Field(description="Rows, along y.")

    @property
    def places(self) -> dict[str, tuple[Fraction, ...]]:
        """Each sample's column and row, measured from the centre."""
        x, y = ([Fraction(2 * index + 1 - n, 2) for index in range(n)] for n in (self.columns, self.rows))
        return {"x": tuple(x * self.rows), "y": tuple(row for row in y for _ in x)}

    @model_validator(mode="after")
    def _fits_a_window(self) -> Self:
        if (samples := self.columns * self.rows) > MAX_SAMPLES:
            raise InvalidError(f"{samples} samples are past the limit of {MAX_SAMPLES}", "Use a smaller grid.")
        return self


class Window(Table):
    """A fixed sampling window."""

    samples: Annotated[int, whole(1, MAX_SAMPLES)] | None = Field(
        default=None, description="How many samples the window holds."
    )
    period: Positive | None = Field(
        default=None, description="The time between samples; 1 by default. The oldest is at t = 0."
    )
    rate: Positive | None = Field(default=None, description="Samples for each unit of time, in place of period.")
    times: SampleValues | None = Field(
        default=None, description="Each sample's t, oldest first, in place of period or rate."
    )
    time_unit: str = Field(default="", description="A label for the unit of t.")
    grid: Grid | None = Field(
        default=None, description="An array stored row by row. It gives the variables x and y, from its centre."
    )
    variables: dict[str, SampleValues] = Field(
        default={},
        validate_default=True,
        description="Other values known for each sample, by name, for use in terms.",
    )
    weights: SampleWeights | None = Field(
        default=None, description="On the squared residuals: one for each sample, or an expression in t."
    )
    stride: Annotated[int, whole(1, MAX_STRIDE)] = Field(
        default=1, description="Elements from one sample to the next in an interleaved buffer."
    )
    stream: StrictBool = Field(default=False, description="Also generate the sample-by-sample interface.")
    skip: Annotated[int, whole(0, MAX_SKIP)] = Field(
        default=0, description="How many samples a fit may leave out: bad ones first, and then outliers."
    )
    outlier: OutlierLimits | None = Field(
        default=None,
        description="With skip: a sample is left out if it lies more than this from the fit of the others, in the "
        "signal's unit. For several signals, one limit for all, or a table of those that have one.",
    )

    @property
    def length(self) -> int:
        """How many samples there are."""
        return self.samples or len(self.times or next(iter(self.variables.values()), ()))

    @property
    def samples_per_row(self) -> int:
        """How many of a signal's samples a row of a recording holds: a whole grid, or else one."""
        return self.length if self.grid else 1

    @cached_property
    def step(self) -> Fraction | None:
        """The time between samples, or None on an uneven grid."""
        if self.times is None:
            return self.period or 1 / (self.rate or Fraction(1))
        steps = {later - earlier for earlier, later in pairwise(self.times)}
        return (steps.pop() or None) if len(steps) == 1 else None

    @cached_property
    def instants(self) -> tuple[Fraction, ...]:
        """Each sample's t, oldest first."""
        return self.times or tuple(index * (self.step or Fraction(1)) for index in range(self.length))

    @property
    def duration(self) -> Fraction:
        """From the first sample to one mean interval after the last."""
        return (self.instants[-1] - self.instants[0]) * self.length / max(self.length - 1, 1)

    @cached_property
    def landmarks(self) -> dict[str, Fraction]:
        """The times that expressions know by name."""
        first, last = self.instants[0], self.instants[-1]
        known = {"first": first, "middle": (first + last) / 2, "last": last}
        return known if self.step is None else known | {"period": self.step}

    @field_validator("variables")
    @classmethod
    def _with_grid(cls, given: dict[str, SampleValues], info: ValidationInfo) -> dict[str, SampleValues]:
        places = grid.places if (grid := info.data.get("grid")) else {}
        if taken := sorted(places.keys() & given.keys()):
            raise InvalidError(f"grid gives {taken[0]} already", "Rename it, or remove grid.", taken[0])
        return places | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(given := [key for key in ("period", "rate", "times") if getattr(self, key)]) > 1:
            raise InvalidError(f"both {given[0]} and {given[1]} are given", "Keep one of them.")
        if not self.length:
            raise InvalidError("the window has no length", "Give samples, times or grid.")
        if self.outlier and not self.skip:
            raise InvalidError("outlier needs skip", "Add skip, the most samples to leave out.", "outlier")
        if self.grid and (cells := self.grid.columns * self.grid.rows) != self.length:
            raise InvalidError(f"the grid has {cells} samples, not {self.length}", "Make them agree.", "grid")
        lists = {"times": self.times, "weights": self.weights}
        for key, values in (lists | {f"variables.{name}": v for name, v in self.variables.items()}).items():
            if isinstance(values, tuple) and len(values) != self.length:
                raise InvalidError(f"{len(values)} values for {self.length} samples", "Give one each.", key)
        for earlier, later in pairwise(self.times or ()):
            if later < earlier:
                cause = f"{decimal(later, 15)} comes after {decimal(earlier, 15)}"
                raise InvalidError(cause, "List the times oldest first.", "times")
        return self
