"""A table's body as cells of text, whichever kind of file it came from."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mcufit.errors import McufitError
from mcufit.tables.spelling import TextRow

MAX_COLUMNS = 4096

Indices = NDArray[np.int64]


class Stray(Enum):
    """A line among the rows that is not of their shape. All but a message are damaged rows."""

    MESSAGE = "a message"
    SHORT = "fewer cells than the other rows"
    LONG = "more cells than the table has columns"
    GARBLED = "not of the same shape as the other rows"


@dataclass(frozen=True)
class CellGrid:
    """A row of `cells` for each line from the first row of data on, and what is known of them."""

    cells: pl.DataFrame
    lines: Indices  # of each row in the file, counted from 1
    unusual: pl.Series  # the rows whose first cell may be no number
    title_lines: int
    headers: tuple[TextRow, ...]
    separator: str | None = None
    strays: Mapping[Stray, Indices] = field(default_factory=dict)  # as rows of `cells`
    unfinished: str = ""  # the last line, if it has no end
    numbers: tuple[int | None, ...] = ()  # of a log's columns, which need not count from 1
    notes: tuple[str, ...] = ()


def column_names(width: int) -> list[str]:
    """Those of `CellGrid.cells`, and one more, which shows rows that are too long."""
    if width > MAX_COLUMNS:
        raise McufitError(f"{width} columns are past the limit of {MAX_COLUMNS}", "Put one reading a row.")
    return [f"column_{number}" for number in range(1, width + 2)]


def unusual_rows(column: pl.Series) -> pl.Series:
    """Those that may be no number, by their first characters alone."""
    is_odd = (column < "+") | (column >= ":") | ((column >= "..") & (column < "0"))
    return is_odd.fill_null(True).arg_true()


def picked(cells: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """As `cells[rows]`, which would first copy each column into one piece."""
    return cells.filter(pl.zeros(cells.height, pl.Boolean, eager=True).scatter(rows, True))


def masked(text: str) -> str:
    return re.sub("[0-9]", "0", text)


def judged(lines: pl.Series, rows: Indices, judge: Callable[[str], Stray | None]) -> dict[Stray, Indices]:
    """The rows by what `judge` says of their lines, in which every digit is masked as 0. So few differ."""
    shapes = lines.str.replace_many(list("123456789"), ["0"])
    verdicts = {shape: judge(shape) for shape in shapes.unique()}
    alike = {stray: [shape for shape, verdict in verdicts.items() if verdict is stray] for stray in Stray}
    return {stray: rows[shapes.is_in(found).to_numpy()] for stray, found in alike.items() if found}
