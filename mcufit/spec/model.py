"""`[model]` and `[outputs]`."""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from mcufit.exact.printing import decimal
from mcufit.spec.values import (
    JSON_POSITIVE,
    JSON_TEXT,
    Formula,
    InvalidError,
    Number,
    Positive,
    Table,
    TypeName,
    parsed_by,
    to_positive,
    whole,
)

MAX_TERMS = 64
MAX_OUTPUTS = 64
_FEWEST_CYCLES = Fraction(1, 20)


def _to_frequency(value: object) -> Fraction | str:
    if isinstance(value, str) and value.isidentifier() and value != "pi":
        return value
    try:
        return to_positive(value)
    except InvalidError as error:
        if str(error).startswith("unknown name"):
            raise InvalidError(
                f"'{value}' is no constant", "Write a number, or a parameter's name alone."
            ) from None
        raise


class Harmonics(Table):
    """Cosines and sines at whole multiples of a frequency."""

    frequency: Annotated[Fraction | str, parsed_by(_to_frequency, JSON_POSITIVE, JSON_TEXT)] = Field(
        description="The fundamental, in cycles for each unit of t. In a window it may be a parameter's name."
    )
    orders: Annotated[
        tuple[Annotated[int, whole(1, 1 << 16)], ...], Field(min_length=1, max_length=MAX_TERMS // 2)
    ] = Field(default=(1,), description="The multiples to fit. Order h gives the coefficients cos<h> and sin<h>.")

    def notes(self, extent: Fraction, place: str, variable: str) -> tuple[str, ...]:
        """Over a small part of a cycle a wave is all but a polynomial, and its amplitude is mostly noise."""
        if isinstance(self.frequency, str):
            return ()
        cycles = self.frequency * min(self.orders) * extent
        if cycles >= _FEWEST_CYCLES:
            return ()
        return (
            f"{place.capitalize()} holds only {decimal(cycles, 2)} of a cycle of harmonic {min(self.orders)}, "
            "too little to measure it. The likely cause is a unit, such as kHz for Hz: frequency is in cycles "
            f"for each unit of {variable}, and {place} covers {decimal(extent, 6)} of those.",
        )

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.orders)) < len(self.orders):
            raise InvalidError("an order is repeated", "List each order once.", "orders")
        return self


class Model(Table):
    """The terms of the fit."""

    intercept: StrictBool = Field(default=True, description="Fit a constant, the coefficient named intercept.")
    degree: Annotated[int, whole(0, MAX_TERMS)] | None = Field(
        default=None, description="Fit powers of t, or of the only input: c1, c2 and so on."
    )
    harmonics: Harmonics | None = Field(
        default=None, description="Fit cosines and sines at multiples of a frequency."
    )
    terms: Annotated[dict[str, Formula], Field(max_length=MAX_TERMS)] = Field(
        default={}, description="More terms: each coefficient's name, and the expression that it multiplies."
    )
    ridge: Number = Field(
        default=Fraction(0), description="A penalty on the squares of all coefficients but the intercept."
    )

    @model_validator(mode="after")
    def _ridge_shrinks(self) -> Self:
        if self.ridge < 0:
            raise InvalidError("ridge is negative", "Use zero or a positive number.", "ridge")
        return self


class OutputRequest(Table):
    """One field of the result, as the spec asks for it."""

    value: Formula = Field(description="The expression to compute, such as fit(last), rms(1) or prediction.")
    resolution: Positive | None = Field(
        default=None, description="The value of one step of the field. It pins the field's unit."
    )
    max_error: Positive | None = Field(
        default=None, description="The most that the field may be from the exact answer."
    )
    range: tuple[Number, Number] | None = Field(
        default=None, description="[low, high] in the output's unit. Outside it the field is NONE."
    )
    max_stderr: Positive | None = Field(
        default=None, description="In [online]: a solve is UNCERTAIN if this output's standard error is more."
    )
    unit: str | None = Field(default=None, description="A label for the value's unit.")
    type: TypeName | None = Field(
        default=None, description="The field's C type. By default int32, or int64 where that cannot serve."
    )
    direction: Literal["rising", "falling"] | None = Field(
        default=None, description="For time_to(): the way in which the value is approached."
    )
    horizon: Positive | None = Field(default=None, description="For time_to(): the longest time that is reported.")

    @model_validator(mode="before")
    @classmethod
    def _from_expression(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"value": data}

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise InvalidError(
                "it is reversed or a single value", "Write [low, high] with low below high.", "range"
            )
        return self
