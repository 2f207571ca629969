"""Arrays and data frames as a table, so that they are read just as a file of the same numbers would be."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mcufit.errors import McufitError
from mcufit.tables.table import DataTable

_ARGUMENT = Path("data")  # errors name it where they would name a file
_CURE = "Give a path, an array with a value for each row, or a dictionary or data frame of such arrays."


def table_of(data: Any) -> DataTable:
    """A float stands for the shortest decimal that gives it. NaN, None and a masked value are no reading."""
    labels = data if isinstance(data, Mapping) else getattr(data, "columns", None)
    try:
        if labels is None:
            array = np.ma.asarray(data)
            columns = list(array.T) if array.ndim == 2 else [array]
        else:
            columns = [np.ma.asarray(data[label]) for label in labels]
    except ValueError:
        raise McufitError("the rows differ in length", _CURE, file=_ARGUMENT) from None
    if any(column.ndim != 1 or column.dtype.kind == "c" for column in columns):
        raise McufitError("these are not columns of real numbers", _CURE, file=_ARGUMENT)
    if len(lengths := {len(column) for column in columns}) > 1:
        raise McufitError("the columns differ in length", "Give each one value a row.", file=_ARGUMENT)
    if not any(lengths):
        raise McufitError("there are no rows", _CURE, file=_ARGUMENT)
    cells = pl.DataFrame({f"column_{number}": _text(column) for number, column in enumerate(columns, 1)})
    headers = () if labels is None else ([str(label) for label in labels],)
    return DataTable(_ARGUMENT, cells, np.arange(1, cells.height + 1), headers, None, (), "row")


def _text(column: Any) -> pl.Series:
    values = np.asarray(column.data)
    if values.dtype.kind in "iub" or values.dtype in (np.float32, np.float64):
        native = values.astype(
            np.uint8 if values.dtype.kind == "b" else values.dtype.newbyteorder("="), copy=False
        )
        cells = pl.Series(native).cast(pl.String)
    else:
        cells = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    return cells.set(pl.Series(np.ma.getmaskarray(column)), None) if np.ma.is_masked(column) else cells
