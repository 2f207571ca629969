"""Lines of another shape in a plain table: which are messages, and which are damaged rows."""

import re
from collections.abc import Collection

import polars as pl

from mcufit.tables.grid import Stray, masked, unusual_rows
from mcufit.tables.plain.layout import TableLayout
from mcufit.tables.spelling import NO_READING, CellKind, TextRow, kind_of, trimmed
from mcufit.tables.text import HEAD_LINES

_LETTER = r"[^\W\d]"
_GARBAGE = re.compile(r"[\x01-\x08\x0e-\x1f]|\ufffd.*\ufffd")
_INTERRUPTED = re.compile(rf"[-+\d\s,;|.:/]*\d({_LETTER}{{4}}|[^-+\d\s,;|.:/][^,;|\t]*\s\W*{_LETTER}{{3}})")
_SENTENCE = re.compile(rf"{_LETTER}{{2}}(.*\s.*{_LETTER}{{2}}|[:=]|\.\.|!)")
_MISTYPED = re.compile(r"(?=.*\d)[-+.\d]*([^-+.\d\s][-+.\d]*){0,2}")
_PLAIN = rf'^[ \t"]*([-+]?[0-9]*[.,]?[0-9]*([eE][-+]?[0-9]+)?|{NO_READING})[ \t"]*$'
_RUN_TOGETHER = re.compile(r"-?0+(\.0+)-?0+\1|-?0+-0+")
_ADDRESS = re.compile(r"0{1,3}(\.0{1,3}){3}")
_ENOUGH = 200  # characters of a line, to tell what it is


def suspects(cells: pl.DataFrame, unusual: pl.Series, layout: TableLayout, *, has_garbage: bool) -> pl.Series:
    """The rows that may hold a word or a cell too many. Most are cleared by a first character and a length."""
    first, last = (cells.to_series(layout.values[end]) for end in (0, -1))
    lengths = last.str.len_bytes()
    is_lengthy = lengths > (lengths.head(HEAD_LINES).median() or 0) + 2  # type: ignore[operator]
    found = [
        _not_plain(first, unusual_rows(first) if layout.values[0] else unusual),
        _not_plain(last, is_lengthy.arg_true()),
    ]
    if len(trimmed(layout.typical)) > layout.values[-1] + 1:  # a row that lost its start has text there
        found.append(_not_plain(last, unusual_rows(last)))
    if (extra := cells.to_series(-1)).null_count() < len(extra):
        found.append((extra.str.strip_chars() != "").arg_true())
    if has_garbage:
        found += [cells.to_series(index).str.contains(_GARBAGE.pattern).arg_true() for index in layout.values]
    return pl.concat(found)


def _not_plain(column: pl.Series, rows: pl.Series) -> pl.Series:
    if rows.is_empty():
        return rows
    cells = column if len(rows) == len(column) else column.gather(rows)
    rows = rows.filter(is_odd := cells.cast(pl.Float64, strict=False).is_null())
    return rows.filter(~cells.filter(is_odd).str.contains(_PLAIN))


def table_stray(
    line: str, cells: TextRow, layout: TableLayout, spaced: bool, absent: Collection[str]
) -> Stray | None:
    """What a masked line of a table is, or None for a row. One with a mistyped number is a row, refused later."""
    absent = set(map(masked, absent))
    values = [cells[index].strip() for index in layout.values if index < len(cells)]
    is_long, is_short = any(map(str.strip, cells[layout.width :])), len(cells) < len(trimmed(layout.typical))
    are_plain = all(kind_of(value) in (CellKind.NUMBER, CellKind.NOTHING) or value in absent for value in values)
    if are_plain and len(values) == len(layout.values) and not is_long:
        return None if all(values) or len(cells) >= len(layout.typical) else Stray.SHORT
    if _ADDRESS.fullmatch(line.strip()):
        return Stray.MESSAGE
    if (
        _RUN_TOGETHER.fullmatch(line.strip())
        or any(map(_GARBAGE.search, values))
        or _INTERRUPTED.match(line[:_ENOUGH])
    ):
        return Stray.GARBLED if re.search(r"(?<!\w)\d\d|^\s*\d", line) else Stray.MESSAGE

    readings = sum(_is_reading(value, absent) for value in values)
    is_dated = any(kind_of(a) == kind_of(b) == CellKind.DATE for a, b in zip(cells, layout.typical, strict=False))
    starts_as_row = (
        _is_reading(values[0], absent) if values else (is_dated and not spaced) or not re.search(_LETTER, line)
    )
    if is_long or is_short or len(values) < len(layout.values):
        words = sum(kind_of(cell) == CellKind.TEXT for cell in cells[layout.values[0] :])
        if not starts_as_row or not re.search(r"\d", line) or (spaced and words > readings):
            return Stray.MESSAGE
        return Stray.LONG if is_long else Stray.SHORT
    if starts_as_row or 2 * readings > len(values):
        return None
    # With a separator between them, single words such as ERROR,timeout may stand for readings. Where there is no
    # header, they are more likely one that a restart printed.
    if not readings and not layout.headers:
        return Stray.MESSAGE
    is_sentence = _SENTENCE.search((values[0] if readings else line)[:_ENOUGH])
    return Stray.MESSAGE if is_sentence or spaced or layout.width == 1 else None


def _is_reading(cell: str, absent: Collection[str]) -> bool:
    return kind_of(cell) not in (CellKind.TEXT, CellKind.DATE) or cell in absent or bool(_MISTYPED.fullmatch(cell))
