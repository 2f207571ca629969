"""Rows with too few cells: those that only leave out empty ones, and those that lost their start or end."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from mcufit.tables.grid import Indices
from mcufit.tables.plain.layout import TableLayout
from mcufit.tables.spelling import CellKind, TextRow, kind_of, trimmed

_RAGGED_RUN = 3
_NEARBY = 3  # rows on each side


def cut_rows(short: Indices, cells: pl.DataFrame, layout: TableLayout) -> Indices:
    """The short rows that may be cut. The others only leave out their last cells."""
    widths = cells[short].select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    runs = np.cumsum((np.diff(short, prepend=-2) > 1) | (np.diff(widths, prepend=0) != 0))
    is_usual = (3 * np.bincount(widths)[widths] >= cells.height) | (np.bincount(runs)[runs] >= _RAGGED_RUN)
    rare, width = short[~is_usual], len(trimmed(layout.typical))
    nearby = np.add.outer(rare, np.arange(-_NEARBY, _NEARBY + 1)).clip(0, cells.height - 1)
    texts = map(trimmed, cells[nearby.ravel()].fill_null("").iter_rows())
    cut = []
    for row, around in zip(rare, nearby, strict=True):
        rows = dict(zip(around, texts, strict=False))
        above = [each for index, each in rows.items() if index < row and len(each) == width]
        below = [each for index, each in rows.items() if index > row and len(each) == width]
        if not (row or layout.headers) or not _is_in_place(above, rows[row], below):
            cut.append(row)
    return np.array(cut, dtype=np.int64)


def _is_in_place(above: Sequence[TextRow], row: TextRow, below: Sequence[TextRow]) -> bool:
    """Whether the whole rows around a short one show that it lost no first cells, and no digits of its last."""
    others, last = [*above, *below], len(row) - 1
    if len(others) < 2 or not 0 < last < len(others[0]) - 1:
        return False
    if any(len(_ending(row[last])) < len(_ending(other[last])) for other in (*above[-1:], *below[:1])):
        return False

    def fits(shift: int) -> bool:
        return all(
            _form(row[i]) in {_form(each[i + shift]) for each in others} for i in range(bool(shift), len(row))
        )

    # A count or a time that rises through the row is its own first cell.
    firsts = [(len(re.split("[.,]", each[0])[0]), each[0]) for each in (*above, row, *below)]
    rises = len(firsts) > 3 and all(a < b for a, b in pairwise(firsts))
    return fits(0) and (rises or not fits(len(others[0]) - len(row)))


def _ending(cell: str) -> str:
    """The decimals of a number, or all of a whole number."""
    return re.split("[.,]", cell.lstrip("-+"))[-1]


def _form(cell: str) -> tuple[CellKind, int]:
    """What a cell holds, and its decimal places."""
    return kind_of(cell), len(_ending(cell)) if re.search("[.,]", cell) else 0
