"""The kinds of value that a spec holds, and the base of its tables."""

import re
from collections.abc import Callable
from copy import deepcopy
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Rational, Real
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, model_validator
from pydantic_core.core_schema import no_info_plain_validator_function

from mcufit.errors import McufitError, suggest
from mcufit.exact.expression import MAX_DECIMAL_EXPONENT, Expression, exact_decimal, parse
from mcufit.exact.real import constant
from mcufit.exact.types import INT_TYPES, IntType

JSON_NUMBER = {"type": "number"}
JSON_POSITIVE = {**JSON_NUMBER, "exclusiveMinimum": 0}
JSON_TEXT = {"type": "string"}
_WITH_UNIT = re.compile(r"[\d.]+ ?[^\W\d_]+")


class InvalidError(ValueError):
    """A `McufitError` on its way through pydantic, which adds the key."""

    def __init__(self, cause: str, cure: str = "", key: str = "") -> None:
        super().__init__(cause)
        self.cure = cure
        self.key = key


class Table(BaseModel):
    """A table of a spec. An unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise InvalidError(f"unknown key '{key}'", suggest(str(key), cls.model_fields))
        return data


def to_number(value: object) -> Fraction:
    """The exact value of a number, or of a constant expression in quotes."""
    try:
        match value:
            case bool():
                pass
            case str() if _WITH_UNIT.fullmatch(value):
                raise InvalidError(f"'{value}' has a unit", "Write the number alone: mcufit converts no units.")
            case str():
                if abs(number := constant(parse(value))) >= 10 ** (MAX_DECIMAL_EXPONENT + 1):
                    raise InvalidError(
                        f"'{value}' is past the limit of 1e{MAX_DECIMAL_EXPONENT}", "Use other units."
                    )
                return number
            case Integral():
                return exact_decimal(Decimal(int(value)))
            case Rational():
                return Fraction(value)
            case Decimal() | Real():
                return exact_decimal(Decimal(str(value)))
    except McufitError as error:
        raise InvalidError(error.cause, error.cure) from None
    raise InvalidError(f"{_shown(value)} is not a number", "Write a number, or an expression in quotes.")


def to_positive(value: object) -> Fraction:
    if (number := to_number(value)) <= 0:
        raise InvalidError(f"{value} is not greater than zero", "Write a positive number.")
    return number


def to_expression(value: object) -> Expression:
    """A parsed expression; a bare number is one too."""
    if isinstance(value, bool) or not isinstance(value, str | int | Decimal | float):
        raise InvalidError(f"{_shown(value)} is not an expression", "Write an expression in quotes.")
    try:
        return parse(str(value))
    except McufitError as error:
        raise InvalidError(error.cause, error.cure) from None


def _to_type(value: object) -> IntType:
    name = str(value).removesuffix("_t")
    if name not in INT_TYPES:
        raise InvalidError(f"unknown type '{value}'", suggest(name, INT_TYPES))
    return INT_TYPES[name]


def _to_column(value: object) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InvalidError(f"{_shown(value)} is not a column", "Give one name in quotes, or a number from 1.")
    return value


def _to_target(value: object) -> str | int:
    """A decimal is a constant, which is kept as an expression. A whole number is a column's."""
    if isinstance(value, Decimal | float):
        text = f"{Decimal(str(value)):f}" if to_number(value) else "0"
        return text if "." in text else f"{text}.0"
    return _to_column(value)


def _to_marker(value: object) -> Fraction | str:
    try:
        return to_number(value)
    except InvalidError:
        if isinstance(value, str):
            return value
        raise


def _shown(value: object) -> str:
    return "a list" if isinstance(value, list) else "a table" if isinstance(value, dict) else str(value).lower()


def parsed_by(parse_value: Callable[[object], object], *json_forms: dict[str, Any]) -> GetPydanticSchema:
    """A value that the function checks and converts, and the forms in which an editor should accept it.

    pydantic's `PlainValidator` would also build schemas for the result and the forms, at every start.
    """
    described = json_forms[0] if len(json_forms) == 1 else {"anyOf": list(json_forms)}
    return GetPydanticSchema(
        lambda source, handler: no_info_plain_validator_function(parse_value),
        lambda schema, handler: deepcopy(described),
    )


def whole(low: int, high: int, cure: str = "Write a whole number.") -> GetPydanticSchema:
    """Validates a whole number within limits."""

    def validate(value: object) -> int:
        if (number := to_number(value)).denominator != 1:
            raise InvalidError(f"{value} is not a whole number", cure)
        if not low <= number <= high:
            raise InvalidError(f"{number} is past the limit", f"Use a value from {low} to {high}.")
        return number.numerator

    return parsed_by(validate, {"type": "integer", "minimum": low, "maximum": high}, JSON_TEXT)


Number = Annotated[Fraction, parsed_by(to_number, JSON_NUMBER, JSON_TEXT)]
Positive = Annotated[Fraction, parsed_by(to_positive, JSON_POSITIVE, JSON_TEXT)]
_IN_COUNTS = "Write the converter's counts, as in range = [0, 4095]; scale and offset turn them into values."
Count = Annotated[int, whole(-(1 << 31), (1 << 32) - 1, _IN_COUNTS)]
Formula = Annotated[Expression, parsed_by(to_expression, JSON_TEXT, JSON_NUMBER)]
ColumnName = Annotated[str | int, parsed_by(_to_column, JSON_TEXT, {"type": "integer"})]
ColumnOrConstant = Annotated[str | int, parsed_by(_to_target, JSON_TEXT, JSON_NUMBER)]
NumberOrWord = Annotated[Fraction | str, parsed_by(_to_marker, JSON_NUMBER, JSON_TEXT)]
TypeName = Annotated[IntType, parsed_by(_to_type, {"enum": [*INT_TYPES, *(f"{name}_t" for name in INT_TYPES)]})]
