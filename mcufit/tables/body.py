"""Which lines below the header are rows of data. Those that are not are counted in notes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mcufit.errors import McufitError
from mcufit.tables.grid import SPACED, CellGrid
from mcufit.tables.layout import COMMENT
from mcufit.tables.spelling import CellKind, kind_of

_SUMMARY = ("total", "totals", "sum", "mean", "average")
_MAX_FOOTER = 50


def body_of(grid: CellGrid) -> tuple[pl.DataFrame, NDArray[np.int64], tuple[str, ...]]:
    """The rows of data, the line of each, and notes on the rest."""
    cells = grid.cells
    lines = np.arange(grid.first_line, grid.first_line + cells.height)
    if grid.quoted:
        lines = _past_line_breaks(grid, lines)
    notes = list(grid.notes)
    if grid.title_lines:
        notes.append(f"Skipped {counted(grid.title_lines, 'line')} above the table.")
    keep = np.ones(cells.height, dtype=bool)
    blank, others = _not_data(grid)
    for rows in (blank, *others.values()):
        keep[rows] = False
    if len(footer := _footer(cells, np.flatnonzero(keep))):
        keep[footer] = False
        others["line of text below the table"] = footer
    if not keep.any():
        raise McufitError("the table has no rows", "Export it again.")
    gaps = blank[(blank > keep.argmax()) & (blank < len(keep) - keep[::-1].argmax())]
    if cells.width == 2:
        keep[gaps] = True  # in a table of one column, an empty line is an empty cell
    else:
        others["empty line"] = gaps
    notes += [
        f"Skipped {counted(len(rows), what)} ({listed(lines[rows])})."
        for what, rows in others.items()
        if len(rows)
    ]
    if not keep.all():
        cells, lines = cells.filter(pl.Series(keep)), lines[keep]
    _require_even(cells, lines, grid)
    return cells.drop(cells.columns[-1]), lines, tuple(notes)


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2 lines of text"."""
    first, of, rest = noun.partition(" of ")
    return f"{count:,} {first}{'' if count == 1 else 's'}{of}{rest}"


def listed(lines: Sequence[int | str] | NDArray[np.int64], noun: str = "line", most: int = 5) -> str:
    """As in "lines 3, 8 and 40 more"."""
    more = f" and {len(lines) - most:,} more" if len(lines) > most else ""
    return f"{noun}{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:most]))}{more}"


def _past_line_breaks(grid: CellGrid, lines: NDArray[np.int64]) -> NDArray[np.int64]:
    """A quoted cell may run over several lines. One that holds whole rows has a stray quote."""
    has_break = pl.all().str.contains("\n", literal=True)
    if (rows := grid.cells.select(pl.any_horizontal(has_break)).to_series().arg_true()).is_empty():
        return lines
    added = np.zeros(len(lines), dtype=np.int64)
    for row, cells in zip(rows, _picked(grid.cells, rows).iter_rows(), strict=True):
        for later in (line for cell in cells if cell for line in cell.split("\n")[1:]):
            parts = later.split(grid.separator)
            if len(parts) == len(cells) - 1 and CellKind.NUMBER in map(kind_of, parts):
                where = f"line {lines[row] + added[:row].sum()}"
                raise McufitError("the quotes here take in the rows below", "Close or remove them.", where=where)
            added[row] += 1
    return lines + np.cumsum(added) - added


def _not_data(grid: CellGrid) -> tuple[NDArray[np.int64], dict[str, NDArray[np.int64]]]:
    """The rows that are empty, and those that are comments or repeat the header."""
    first = grid.cells.to_series(0)
    # Most rows are told from these by their first character alone.
    rest = ((first < "+") | (first >= ":") | first.str.starts_with("/")).fill_null(True).arg_true()
    start = first[rest].str.strip_chars().fill_null("")
    rest = rest.filter(start.is_in(["", *(row[0] for row in grid.headers)]) | start.str.contains(f"^{COMMENT}"))
    if rest.is_empty():
        return np.array([], dtype=np.int64), {}
    suspects = _picked(grid.cells, rest).with_columns(row=rest.cast(pl.Int64))
    text = [pl.col(name).str.strip_chars().fill_null("") for name in grid.cells.columns]

    def rows(condition: pl.Expr) -> NDArray[np.int64]:
        return suspects.filter(condition)["row"].to_numpy()

    repeats = [
        pl.all_horizontal(cell == name for cell, name in zip(text, header, strict=False))
        for header in grid.headers
    ]
    is_comment = text[0].str.contains(f"^{COMMENT}")
    return rows(pl.all_horizontal(cell == "" for cell in text)), {
        "comment": rows(is_comment),
        "repeated header": rows(pl.any_horizontal(False, *repeats) & ~is_comment),
    }


def _picked(cells: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """As `cells[rows]`, which would first copy each column into one piece."""
    return cells.filter(pl.zeros(cells.height, pl.Boolean, eager=True).scatter(rows, True))


def _footer(cells: pl.DataFrame, rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """The last rows, if they hold words and no reading, or a total."""
    count = 0
    for row in rows[::-1][:_MAX_FOOTER]:
        texts = [cell or "" for cell in cells.row(int(row))]
        kinds = {kind_of(text) for text in texts if text.strip()}
        is_text = kinds == {CellKind.TEXT}
        if not is_text and texts[0].strip(" :").lower() not in _SUMMARY:
            break
        count += 1
    return rows[len(rows) - count :]


def _require_even(cells: pl.DataFrame, lines: NDArray[np.int64], grid: CellGrid) -> None:
    """Refuse a row whose cells may have slipped into other columns."""
    width, extra = cells.width - 1, cells.to_series(-1)
    if extra.null_count() < len(extra) and (long := extra.str.strip_chars() != "").any():
        cure = "Name every column in the header."
        if grid.separator == ",":
            cure += " Put a number with a comma in quotes, or separate the cells with semicolons."
        cause = f"more cells than the table's {counted(width, 'column')}"
        raise McufitError(cause, cure, where=f"line {lines[long.arg_true()[0]]}")
    if grid.separator in SPACED and width > 1 and (short := cells.to_series(-2).is_null()).any():
        cause = f"fewer cells than the table's {width} columns, and spaces do not show which is absent"
        raise McufitError(cause, "Write ? for no reading.", where=f"line {lines[short.arg_true()[0]]}")
