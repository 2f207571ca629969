"""Rows that look whole cell by cell, but lost their start or their end."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import polars as pl

from mcufit.tables.cells import Indices
from mcufit.tables.column import CellError, Mask
from mcufit.tables.layout import TableLayout
from mcufit.tables.numbers import parse_floats
from mcufit.tables.spelling import CellKind, TextRow, decimal_mark, kind_of, trimmed

_RAGGED_RUN = 3
_NEARBY = 3  # rows on each side


def cut_rows(short: Indices, cells: pl.DataFrame, layout: TableLayout) -> Indices:
    """The short rows that may be cut. The others only leave out their last cells."""
    if not len(short):
        return short
    widths = cells[short].select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    runs = np.cumsum((np.diff(short, prepend=-2) > 1) | (np.diff(widths, prepend=0) != 0))
    is_common = 3 * np.bincount(widths)[widths] >= cells.height
    rare = short[~is_common & (np.bincount(runs)[runs] < _RAGGED_RUN)]
    rare_rows = cells[np.clip(rare[:, None] + np.arange(-_NEARBY, _NEARBY + 1), 0, cells.height - 1).ravel()]
    around, width = rare_rows.fill_null("").iter_rows(), len(trimmed(layout.typical))

    def is_cut(row: int) -> bool:
        rows = {near: trimmed(next(around)) for near in range(row - _NEARBY, row + _NEARBY + 1)}
        rows = {
            near: each
            for near, each in rows.items()
            if near == row or (0 <= near < cells.height and len(each) == width)
        }
        return not _is_in_place(list(rows.values()), list(rows).index(row)) or not (row or layout.headers)

    return np.array(list(filter(is_cut, rare.tolist())), dtype=np.int64)


def _is_in_place(rows: Sequence[TextRow], place: int) -> bool:
    """Whether the whole rows around a short one show that it lost no first cells, and no digits of its last."""
    row, others = rows[place], [*rows[:place], *rows[place + 1 :]]
    if len(others) < 2 or not 1 < len(row) < len(others[0]):
        return False
    last, lost = len(row) - 1, len(others[0]) - len(row)
    beside = others[max(0, place - 1) : place + 1]
    if any(len(_ending(row[last])) < len(_ending(other[last])) for other in beside):
        return False

    def fits(shift: int) -> bool:
        return all(
            _form(row[i]) in {_form(other[i + shift]) for other in others} for i in range(bool(shift), len(row))
        )

    # A count or a time that rises through the row is its own first cell.
    firsts = [(len(re.split("[.,]", each[0])[0]), each[0]) for each in rows]
    rises = len(rows) > 3 and all(a < b for a, b in pairwise(firsts))
    return fits(0) and (rises or not fits(lost))


def _ending(cell: str) -> str:
    """The decimals of a number, or all of a whole number."""
    return re.split("[.,]", cell.lstrip("-+"))[-1]


def _form(cell: str) -> tuple[CellKind, int]:
    """What a cell holds, and its decimal places."""
    return kind_of(cell), len(_ending(cell)) if re.search("[.,]", cell) else 0


def ends_cut(cells: pl.DataFrame, keep: Mask, unfinished: str) -> bool:
    """Whether the file ends inside a number: one with fewer digits than any other in its column, far from them."""
    column = next((each for each in reversed(cells.get_columns()) if each[-1] is not None), None)
    if column is None or not (last := column[-1].strip()) or not unfinished.endswith(last) or keep.sum() < 3:
        return False
    others = column.filter(pl.Series(keep))[:-1]
    digits = len(re.findall("[0-9]", last))
    for some in (others.tail(100), others):  # the first mostly settles it
        counts = some.str.count_matches("[0-9]")
        if ((counts > 0) & (counts <= digits)).any():
            return False
    if kind_of(last) != CellKind.NUMBER:
        return re.fullmatch(r"[-+]?(0[xX]|[\d.]+[eE][-+]?)", last) is not None
    with suppress(CellError):  # that is reported if the column is used
        marks = {decimal_mark(others[-1] or "") or "."}
        _, values, present = parse_floats(others.append(pl.Series([last])), marks, ())
        if len(known := values[:-1][present[:-1]]) > 1:
            nearest = known[np.abs(known - values[-1]).argmin()]
            step = min(np.median(np.abs(np.diff(order))) for order in (known, np.sort(known)))
            return bool(abs(values[-1] - nearest) > max(3 * step, abs(nearest) / 2))
    return False
