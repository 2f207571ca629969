"""From lists, arrays and data frames to exact columns."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from math import isfinite
from numbers import Integral, Rational
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcufit.errors import McufitError, located
from mcufit.exact.expression import exact_decimal
from mcufit.tables.column import Column

_NOT_FINITE = "Drop the row, or fill in a number."


def names_of(data: Any) -> list[str] | None:
    """The columns' own names, for a data frame or a mapping."""
    labels = data if isinstance(data, Mapping) else getattr(data, "columns", None)
    return None if labels is None else [str(label) for label in labels]


def columns_of(data: Any, argument: str) -> dict[str, Column]:
    """The columns by name. Those of an array are x, or x1, x2 and so on."""
    if (names := names_of(data)) is not None:
        if len(set(names)) < len(names):
            raise McufitError("two columns have the same name", "Rename one.", where=argument)
        labels = list(data if isinstance(data, Mapping) else data.columns)
        arrays = [_array(data[label], argument) for label in labels]
        if any(array.ndim != 1 or len(array) != len(arrays[0]) for array in arrays):
            raise McufitError("the columns differ in length", "Give each one value a row.", where=argument)
        places = [f"'{name}'" for name in names]
    else:
        array = _array(data, argument)
        arrays = [array] if array.ndim == 1 else list(array.T)
        own = getattr(data, "name", None)
        single = own if own and isinstance(own, str) else argument.lower()
        names = [single] if len(arrays) == 1 else [f"x{index + 1}" for index in range(len(arrays))]
        places = [str(index) for index in range(len(arrays))]
    if not arrays:
        raise McufitError("there are no columns", "Give at least one.", where=argument)
    triples = zip(names, arrays, places, strict=True)
    return {name: _column(array, argument, place) for name, array, place in triples}


def column_of(data: Any, argument: str, rows: int) -> tuple[str, Column]:
    """The name and values of the only column."""
    (name, column), *others = columns_of(data, argument).items()
    if others:
        raise McufitError(f"there are {len(others) + 1} columns", "Give one value for each row.", where=argument)
    if len(column) != rows:
        raise McufitError(f"there are {len(column)} values for {rows} rows of X", "Give one each.", where=argument)
    return name, column


def _array(data: Any, argument: str) -> NDArray[Any]:
    if np.ma.is_masked(data):
        data = data.astype(object).filled(np.nan)
    try:
        array = np.atleast_1d(np.asarray(data))
    except ValueError:
        raise McufitError("the rows differ in length", "Give each one value a column.", where=argument) from None
    if array.ndim > 2:
        raise McufitError(f"there are {array.ndim} dimensions", "Give rows of columns.", where=argument)
    # Beside a float in a list, numpy would round a large integer.
    if isinstance(data, list | tuple) and array.dtype.kind == "f" and (np.abs(array) >= 2**53).any():
        return np.asarray(data, dtype=object)
    return array


def _column(array: NDArray[Any], argument: str, place: str) -> Column:
    with located(f"{argument}, column {place}"):
        if array.dtype.kind in "biu":
            return Column.of_integers(array)
        if array.dtype.kind == "f" and array.itemsize <= 8 and np.isfinite(array).all():
            return Column.of_floats(array.astype(np.float64))
        if array.dtype.kind in "mM":
            raise McufitError("dates and durations are not numbers", "Convert them to seconds, or another unit.")
        exact = []
        for row, value in enumerate(array):
            try:
                exact.append(_exact(value))
            except McufitError as error:
                error.where = f"{argument}, row {row}, column {place}"
                raise
        return Column.of_fractions(exact)


def _exact(value: Any) -> Fraction:
    match value:
        case Integral() | np.bool_():
            return Fraction(int(value))
        case Rational():
            return Fraction(value)
        case float() | np.floating():
            if not isfinite(value):
                raise McufitError(f"{value} is not a finite number", _NOT_FINITE)
            return Fraction(*value.as_integer_ratio())
        case Decimal() | str():
            try:
                return exact_decimal(Decimal(value))
            except ArithmeticError:
                pass
    raise McufitError(f"'{str(value)[:40]}' is not a number", _NOT_FINITE)
