"""From all the lines of a plain table to its cells."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from mcufit.errors import McufitError
from mcufit.tables.grid import CellGrid, Indices, Stray, column_names, judged, picked, unusual_rows
from mcufit.tables.plain.commas import CommaRole
from mcufit.tables.plain.separators import SPACED, DelimitedTable, cells_of
from mcufit.tables.plain.short_rows import cut_rows
from mcufit.tables.plain.strays import suspects, table_stray
from mcufit.tables.spelling import CellKind, TextRow, kind_of
from mcufit.tables.text import FileText


def delimited_grid(file: FileText, table: DelimitedTable, absent: Collection[str]) -> CellGrid:
    separator, layout, skipped = table.separator, table.layout, table.lines[table.layout.start]
    spaced, headers = table.is_spaced, _whole_headers(file.head, table)
    if table.commas is CommaRole.UNSURE:
        pair = next(number for number in layout.numbers if "," in number)
        raise McufitError(
            f"'{pair}' could be one number with a decimal comma, or two numbers",
            "In a header right above, give it one name with a unit, such as Level (mm), or two, such as x,y.",
            where=f"line {skipped + 1}",
        )
    names = column_names(layout.width)
    # An inch mark inside a cell opens no quotation.
    quoted = not spaced and '"' in file.text and re.search(r'(^|[,;|\t\n] *)"', file.text) is not None
    cells = _words(file, skipped, separator, names) if spaced else _cells(file, skipped, separator, names, quoted)
    lines = np.arange(skipped + 1, skipped + 1 + cells.height)
    if quoted:
        lines = _past_line_breaks(cells, lines, separator)
    if not spaced and re.search(rf"^ | {re.escape(separator)}|{re.escape(separator)} ", file.head[skipped]):
        # Each later look at these columns is quicker without their padding.
        cells = cells.with_columns(pl.nth(*{0, layout.values[0], layout.values[-1]}).str.strip_chars(" "))
    unusual = unusual_rows(cells.to_series())
    strays = _strays(file, table, cells, lines, unusual, absent)
    top = table.lines[layout.top] if headers else skipped
    return CellGrid(cells.drop(names[-1]), lines, unusual, top, headers, separator, strays, file.unfinished)


def _strays(
    file: FileText,
    table: DelimitedTable,
    cells: pl.DataFrame,
    lines: Indices,
    unusual: pl.Series,
    absent: Collection[str],
) -> dict[Stray, Indices]:
    layout, spaced = table.layout, table.is_spaced

    def judge(line: str) -> Stray | None:
        return table_stray(line, cells_of(line, table.separator), layout, spaced, absent)

    found = suspects(cells, unusual, layout, has_garbage="\x1a" in file.text or "\ufffd" in file.text)
    last = cells.to_series(layout.values[-1])
    if last.null_count() and (len(found) or spaced or not _are_even(file, table, cells.height)):
        found.append(last.is_null().arg_true())
    rows = found.unique().sort().to_numpy().astype(np.int64)
    strays = judged(file.lines.gather(lines[rows] - 1), rows, judge) if len(rows) else {}
    if not spaced and len(strays.get(Stray.SHORT, ())):
        strays[Stray.SHORT] = cut_rows(strays[Stray.SHORT], cells, layout)
    return strays


def _are_even(file: FileText, table: DelimitedTable, rows: int) -> bool:
    """Whether the rows have all their separators, so that an absent cell is only empty."""
    above = "".join(file.head[: table.lines[table.layout.start]])
    separators = np.count_nonzero(np.frombuffer(file.encoded, np.uint8) == ord(table.separator))
    return bool(separators - above.count(table.separator) == rows * (len(table.layout.typical) - 1))


def _whole_headers(head: Sequence[str], table: DelimitedTable) -> tuple[TextRow, ...]:
    """The header, if it has a name for each column."""
    layout = table.layout
    if not layout.headers or (named := len(layout.headers[0])) == layout.width:
        return layout.headers
    top, first = (head[table.lines[row]].strip() for row in (layout.top, layout.start))
    if named == layout.width - 1 and top.startswith('"') and first.startswith('"'):
        return tuple(["", *row] for row in layout.headers)  # R gives its column of row names no name
    between = head[table.lines[layout.top + len(layout.headers)] : table.lines[layout.start]]
    is_sentence = top.endswith((".", "!")) or (", " in top and ", " not in first)
    if table.is_spaced or is_sentence or re.search(r"[A-Za-z]{4}", "".join(between)):
        return ()  # one of the messages before the rows
    cure = "Name every column in the header."
    if table.separator == ",":
        cure += " Put a number with a comma in quotes, or separate the cells with semicolons."
    cause = f"the header has too few names: {named} for {layout.width} columns"
    raise McufitError(cause, cure, where=f"line {table.lines[layout.top] + 1}")


def _cells(file: FileText, skipped: int, separator: str, names: Sequence[str], quoted: bool) -> pl.DataFrame:
    data = file.encoded
    if quoted and f'{separator} "' in file.text:
        data = re.sub(rb'(?<=%s) +(?="[^"\n]*" *(%s|\r?\n|$))' % ((re.escape(separator.encode()),) * 2), b"", data)
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=skipped,
            schema=dict.fromkeys(names, pl.String),
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        cure = 'Put quotes around whole cells only, and write a quote inside one as "".'
        raise McufitError("the quotes in it do not pair up", cure) from None


def _words(file: FileText, skipped: int, separator: str, names: Sequence[str]) -> pl.DataFrame:
    words = file.lines.slice(skipped).to_frame().lazy().select(pl.col("line").str.extract_all(SPACED[separator]))
    columns = (pl.col("line").list.get(index, null_on_oob=True).alias(name) for index, name in enumerate(names))
    return words.select(columns).collect(engine="streaming")


def _past_line_breaks(cells: pl.DataFrame, lines: Indices, separator: str) -> Indices:
    """A quoted cell may run over several lines. One that holds whole rows has a stray quote."""
    has_break = pl.all().str.contains("\n", literal=True)
    if (rows := cells.select(pl.any_horizontal(has_break)).to_series().arg_true()).is_empty():
        return lines
    added = np.zeros(len(lines), dtype=np.int64)
    for row, texts in zip(rows, picked(cells, rows).iter_rows(), strict=True):
        for later in (line for cell in texts if cell for line in cell.split("\n")[1:]):
            parts = later.split(separator)
            if len(parts) == len(texts) - 1 and CellKind.NUMBER in map(kind_of, parts):
                where = f"line {lines[row] + added[:row].sum()}"
                raise McufitError("the quotes here take in the rows below", "Close or remove them.", where=where)
            added[row] += 1
    return lines + np.cumsum(added) - added
