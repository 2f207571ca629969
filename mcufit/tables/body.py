"""Which lines below the header are rows of data. Those that are not are counted in notes."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from mcufit.errors import McufitError
from mcufit.tables.column import Mask
from mcufit.tables.grid import CellGrid, Indices, Stray, picked
from mcufit.tables.last_row import ends_cut
from mcufit.tables.notes import counted, listed
from mcufit.tables.spelling import COMMENT, CellKind, kind_of

_SUMMARY = ("total", "totals", "sum", "mean", "average")
_MAX_FOOTER = 50
_NONE = np.array([], dtype=np.int64)


def body_of(grid: CellGrid) -> tuple[pl.DataFrame, Indices, tuple[str, ...]]:
    """The rows of data, the line of each, and notes on the rest. A damaged row among them has empty cells."""
    cells, lines = grid.cells, grid.lines
    keep = np.ones(cells.height, dtype=bool)
    blank, skipped = _not_data(grid)
    for rows in (blank, *skipped.values()):
        keep[rows] = False
    keep[footer := _footer(cells, keep)] = False
    strays = {stray: rows[keep[rows]] for stray, rows in grid.strays.items()}
    messages = strays.pop(Stray.MESSAGE, _NONE)
    damaged = np.sort(np.concatenate([_NONE, *strays.values()]))
    keep[messages] = keep[damaged] = False
    if keep[-1:].any() and ends_cut(cells, keep, grid.unfinished):
        keep[-1], skipped["cut last row"] = False, np.array([len(keep) - 1])
    if not keep.any():
        raise McufitError("the table has no rows", "Export it again.")

    first, last = keep.argmax(), len(keep) - 1 - keep[::-1].argmax()
    # Numbers in the prose below a table are no rows of it.
    prose = min(messages[messages > last], default=len(keep))
    below = np.sort(np.concatenate([footer, messages[messages > last], damaged[damaged > prose]]))
    gaps, inner = (rows[(first < rows) & (rows < last)] for rows in (blank, damaged))
    _require_few(damaged[damaged < prose] if len(damaged) > _MAX_FOOTER else inner, int(keep.sum()), strays, grid)
    skipped |= {
        "message": messages[messages < last],
        "damaged row": damaged[damaged < prose],
        "line of text below the table": below,
    }
    if cells.width == 1:
        _require_one_quantity(grid, skipped, int(keep.sum()))
    is_double_spaced = len(gaps) > 2 and not (keep[1:] & keep[:-1]).any()
    if cells.width == 1 and not grid.numbers and not is_double_spaced:
        keep[gaps] = True  # in a table of one column, an empty line is an empty cell
    else:
        skipped["empty line"] = gaps
    notes = (*grid.notes, *_notes(grid, skipped))
    if len(inner):
        cells = cells.select(pl.when(pl.Series(keep)).then(pl.all()).name.keep())
        keep[inner] = True
    if not keep.all():
        cells, lines = cells.filter(pl.Series(keep)), lines[keep]
    return cells, lines, notes


def _notes(grid: CellGrid, skipped: Mapping[str, Indices]) -> Iterator[str]:
    if grid.title_lines:
        yield f"Skipped {counted(grid.title_lines, 'line')} above the table."
    for what, rows in skipped.items():
        if len(rows):
            yield f"Skipped {counted(len(rows), what)} ({listed(grid.lines[rows])})."


def _not_data(grid: CellGrid) -> tuple[Indices, dict[str, Indices]]:
    """The rows that are empty, and those that are comments or repeat the header."""
    first, rest = grid.cells.to_series(0), grid.unusual
    names = "|".join(pl.escape_regex(row[0]) for row in grid.headers)
    start = first if len(rest) == len(first) else first[rest]
    rest = rest.filter(start.str.contains(rf"^(\s*({names})?\s*$|{COMMENT})").fill_null(True))
    if rest.is_empty():
        return _NONE, {}
    suspects = picked(grid.cells, rest).with_columns(row=rest.cast(pl.Int64))
    text = [pl.col(name).str.strip_chars().fill_null("") for name in grid.cells.columns]

    def rows(condition: pl.Expr) -> Indices:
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


def _footer(cells: pl.DataFrame, keep: Mask) -> Indices:
    """The last rows, if they hold words and no reading, or a total."""
    start = max(0, int(np.count_nonzero(keep)) - _MAX_FOOTER)
    rows, count = start + np.flatnonzero(keep[start:]), 0
    for row in rows[::-1][:_MAX_FOOTER]:
        texts = [cell or "" for cell in cells.row(int(row))]
        kinds = {kind_of(text) for text in texts if text.strip()}
        is_text = kinds == {CellKind.TEXT}
        if not is_text and texts[0].strip(" :").lower() not in _SUMMARY:
            break
        count += 1
    return rows[len(rows) - count :]


def _require_few(damaged: Indices, whole: int, strays: dict[Stray, Indices], grid: CellGrid) -> None:
    """Where a third of the rows look damaged, they are more likely written in a way that was not understood."""
    if len(damaged) and 2 * len(damaged) >= whole:
        stray = next(stray for stray, rows in strays.items() if damaged[0] in rows)
        cure = "Write every row in the same way, with ? for no reading."
        if stray is Stray.LONG and grid.separator == ",":
            cure = "Put a number with a comma in quotes, or separate the cells with semicolons."
        cause = f"{stray.value}, and {len(damaged):,} of {len(damaged) + whole:,} rows are too many to skip"
        raise McufitError(cause, cure, where=f"line {grid.lines[damaged[0]]}")


def _require_one_quantity(grid: CellGrid, skipped: Mapping[str, Indices], whole: int) -> None:
    """Where each number has its own line of words above it, and these differ, a column would mix quantities."""
    repeats, messages = skipped.get("repeated header", _NONE), skipped["message"]
    if 1 < len(repeats) <= len(messages) and len(repeats) + len(messages) >= whole - 1:
        cause = "several labels take turns, each on a line above its value"
        raise McufitError(cause, "Print each value on its label's line.", where=f"line {grid.lines[messages[0]]}")
