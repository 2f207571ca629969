"""From a file to its table."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from mcufit.errors import McufitError, located
from mcufit.files import reading
from mcufit.tables.body import body_of
from mcufit.tables.choice import chosen
from mcufit.tables.grid import CellGrid
from mcufit.tables.logs.extraction import log_grid
from mcufit.tables.logs.search import Log
from mcufit.tables.markers import Missing, words_of
from mcufit.tables.plain.splitting import delimited_grid
from mcufit.tables.plain.workbook import WORKBOOKS, workbook_grid
from mcufit.tables.table import DataTable
from mcufit.tables.text import HEAD_LINES, FileText, text_of


def read_table(path: Path, missing: Missing = ()) -> DataTable:
    """Find the table in a CSV, TSV, whitespace-separated, log or xlsx file.

    A line that is only a word of `missing` is then a row with no reading, and not a message.
    """
    with located(file=path):
        with reading(path):
            data = path.read_bytes()
        if path.suffix.lower() in WORKBOOKS:
            return _table(path, workbook_grid(data), HEAD_LINES)
        file = text_of(data)
        grid = _grid_of(file, words_of(missing))
        if len(file.head) == HEAD_LINES and (grid is None or _ends_in_head(grid)):
            # All that was found may be a long start-up's messages.
            file = replace(file, head_lines=10 * HEAD_LINES)
            grid = _grid_of(file, words_of(missing))
        return _table(path, grid, file.head_lines)


def _grid_of(file: FileText, absent: Collection[str]) -> CellGrid | None:
    if not file.text or file.text.isspace():
        raise McufitError("the file is empty", "Export the table again.")
    found = chosen(file)
    if isinstance(found, Log):
        return log_grid(file, found, absent)
    return delimited_grid(file, found, absent) if found else None


def _ends_in_head(grid: CellGrid) -> bool:
    """Whether nearly all the lines after the first few hundred are strays."""
    later = grid.lines > HEAD_LINES
    return bool(sum(later[rows].sum() for rows in grid.strays.values()) > 0.98 * later.sum())


def _table(path: Path, grid: CellGrid | None, searched: int) -> DataTable:
    if grid is None:
        cure = "Give columns of numbers, or lines such as ms:10,adc:2040."
        raise McufitError(f"no row of numbers in the first {searched:,} lines", cure)
    cells, lines, notes = body_of(grid)
    return DataTable(path, cells, lines, grid.headers, grid.separator, notes, given_numbers=grid.numbers)
