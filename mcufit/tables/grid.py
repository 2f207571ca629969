"""From a file to cells of text: the rows of a table's body, and the header above them."""

import csv
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np
import polars as pl

from mcufit.errors import McufitError, install_extra
from mcufit.files import reading
from mcufit.tables.layout import TableLayout, TextRow, find_layout

HEAD_LINES = 300
MAX_COLUMNS = 4096
# Where whitespace separates the cells, a pattern matches each. Under the second, a name may hold single spaces.
SPACED = {" ": r'"[^"]*"(?:\s|$)|\S+', "  ": r"\S+(?: \S+)*"}

_SEPARATORS = (",", "\t", ";", "|", *SPACED)  # of two that explain a file equally well, the first is taken
_HEAD_CELLS = 4000  # enough numbers to judge by, however wide the table is
_HEAD_BYTES = _MAPPED_BYTES = 4 << 20  # copying a larger file would take as long as parsing it
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class CellGrid:
    """`cells` has one column more than the table, to show rows that are too long."""

    cells: pl.DataFrame
    first_line: int  # of the body, counted from 1
    title_lines: int
    headers: tuple[TextRow, ...]
    separator: str | None  # None in a workbook
    quoted: bool = False
    notes: tuple[str, ...] = ()


def read_grid(path: Path) -> CellGrid:
    with reading(path), path.open("rb") as file:
        if path.suffix.lower() in _WORKBOOKS:
            return _workbook_grid(file.read())
        if os.fstat(file.fileno()).st_size < _MAPPED_BYTES:
            return _text_grid(file.read(), path)
        with mmap(file.fileno(), 0, access=ACCESS_READ) as mapped:
            return _text_grid(mapped, path)


def _text_grid(data: bytes | mmap, path: Path) -> CellGrid:
    text = io.StringIO(data[:_HEAD_BYTES].decode("utf-8-sig", errors="replace"), newline="")
    head = _head(list(islice(text, HEAD_LINES)))
    if any("\0" in line for line in head):
        raise McufitError("not UTF-8 text", "Save it as CSV in UTF-8, or as a workbook named .xlsx.")
    found = []
    for separator in _SEPARATORS:
        if separator in ("\t", " ") or any(separator in line for line in head):
            rows, lines = _split(head, separator)
            if layout := find_layout(rows, spaced=separator in SPACED):
                found.append((layout, separator, lines))
    if not found:
        raise _no_table(any(map(str.strip, head)))
    layout, separator, lines = max(found, key=lambda candidate: candidate[0].score)
    if any(line.endswith("\r") for line in head):
        data = data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # An inch mark inside a cell opens no quotation.
    quoted = (
        separator not in SPACED and data.find(b'"') >= 0 and re.search(rb'(^|\xbf|[,;|\t\n] *)"', data) is not None
    )
    cells = _body(data, path, lines[layout.start], separator, quoted, _column_names(layout))
    return CellGrid(cells, lines[layout.start] + 1, lines[layout.top], layout.headers, separator, quoted)


def _head(lines: list[str]) -> list[str]:
    """Fewer lines of a wide table."""
    cells = 0
    for count, line in enumerate(lines):
        width = len(re.findall(r"[\d.]+", line))
        cells += width if width > 20 else 0
        if cells > _HEAD_CELLS and count >= 10 and all(len(a) > len(line) / 2 for a in lines[count - 8 : count]):
            return lines[:count]
    return lines


def _split(head: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Each row's cells, and how many lines come before it."""
    if separator in SPACED:
        rows = [[word.strip().strip('"') for word in re.findall(SPACED[separator], line)] for line in head]
        return rows, list(range(len(head)))
    rows, lines = [], [0]
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # a cell too long to be one: this is not the separator
        return [], []
    return rows, lines


def _body(
    data: bytes | mmap, path: Path, skipped: int, separator: str, quoted: bool, names: Sequence[str]
) -> pl.DataFrame:
    spaced = separator in SPACED
    if quoted and data.find(f'{separator} "'.encode()) >= 0:
        data = re.sub(rb'(?<=%s) +(?="[^"\n]*" *(%s|\r?\n|$))' % ((re.escape(separator.encode()),) * 2), b"", data)
    is_ascii = np.frombuffer(data, np.uint8).max() < 128  # spares polars a check of every cell
    try:
        cells = pl.read_csv(
            path.resolve() if isinstance(data, mmap) else data,
            glob=False,
            has_header=False,
            separator="\0" if spaced else separator,
            quote_char='"' if quoted else None,
            skip_lines=skipped,
            schema=dict.fromkeys(["line"] if spaced else names, pl.String),
            encoding="utf8" if is_ascii else "utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        cure = 'Put quotes around whole cells only, and write a quote inside one as "".'
        raise McufitError("the quotes in it do not pair up", cure) from None
    if not spaced:
        return cells
    words = cells.lazy().select(pl.col("line").str.extract_all(SPACED[separator]))
    picked = (pl.col("line").list.get(index, null_on_oob=True).alias(name) for index, name in enumerate(names))
    return words.select(picked).collect(engine="streaming")


def _workbook_grid(data: bytes) -> CellGrid:
    try:
        import fastexcel
    except ImportError:
        raise McufitError("reading a workbook needs fastexcel", install_extra("xlsx")) from None
    try:
        book = fastexcel.read_excel(data)
        for sheet in book.sheet_names:
            text, numbers = (
                book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
                for kind in ("string", "float")
            )
            cells = pl.DataFrame([_unrounded(*pair) for pair in zip(text, numbers, strict=True)])
            if layout := find_layout(cells.head(HEAD_LINES).fill_null("").rows()):
                break
        else:
            raise _no_table(has_text=True)
    except fastexcel.FastExcelError:
        raise McufitError("not a workbook that can be read", "Save it again, as xlsx or as CSV.") from None
    names = _column_names(layout)
    own = [pl.nth(index) if index < cells.width else pl.lit(None, pl.String) for index in range(len(names))]
    body = cells.slice(layout.start).select(cell.alias(name) for cell, name in zip(own, names, strict=True))
    notes = (f"Read the sheet '{sheet}', the first with numbers.",) if len(book.sheet_names) > 1 else ()
    return CellGrid(body, layout.start + 1, layout.top, layout.headers, None, notes=notes)


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to nine places. As numbers, it turns dates and truths into some."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)


def _column_names(layout: TableLayout) -> list[str]:
    if layout.width > MAX_COLUMNS:
        raise McufitError(f"{layout.width} columns are past the limit of {MAX_COLUMNS}", "Put one reading a row.")
    return [f"column_{number}" for number in range(1, layout.width + 2)]


def _no_table(has_text: bool) -> McufitError:
    if not has_text:
        return McufitError("the file is empty", "Export the table again.")
    return McufitError(
        f"no row of numbers in the first {HEAD_LINES} lines",
        "Give columns of plain numbers, separated by commas, semicolons, tabs or spaces.",
    )
