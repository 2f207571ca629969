"""`[model]` and `[outputs]`."""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from mcufit.spec.values import Formula, InvalidError, Number, Positive, Table, TypeName, whole

MAX_TERMS = 64
MAX_OUTPUTS = 64


class Harmonics(Table):
    """Cosines and sines at whole multiples of a frequency."""

    frequency: Positive
    orders: Annotated[
        tuple[Annotated[int, whole(1, 1 << 16)], ...], Field(min_length=1, max_length=MAX_TERMS // 2)
    ] = (1,)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.orders)) < len(self.orders):
            raise InvalidError("an order is repeated", "List each order once.", "orders")
        return self


class Model(Table):
    """The terms of the fit."""

    intercept: StrictBool = True
    degree: Annotated[int, whole(0, MAX_TERMS)] | None = None
    harmonics: Harmonics | None = None
    terms: Annotated[dict[str, Formula], Field(max_length=MAX_TERMS)] = {}
    ridge: Number = Fraction(0)

    @model_validator(mode="after")
    def _ridge_shrinks(self) -> Self:
        if self.ridge < 0:
            raise InvalidError("ridge is negative", "Use zero or a positive number.", "ridge")
        return self


class OutputRequest(Table):
    """One field of the result, as the spec asks for it."""

    value: Formula
    resolution: Positive | None = None
    max_error: Positive | None = None
    unit: str | None = None
    type: TypeName | None = None
    direction: Literal["rising", "falling"] | None = None
    horizon: Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_expression(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"value": data}
