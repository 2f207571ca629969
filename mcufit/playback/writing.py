"""Results as CSV."""

import io
from collections.abc import Iterator

import polars as pl

from mcufit.kernel import Status
from mcufit.playback.results import Results
from mcufit.tables.spelling import WITH_COMMA, WITH_POINT

_ROWS_AT_ONCE = 1 << 16
# Where a spreadsheet splits lines at semicolons or tabs, a cell can also start after one, or after a line break.
_FORMULA = r'(^|[;\t\r\n])([ "]*[=+\-@＝＋－＠])'
_NUMBER = rf"^ *({WITH_POINT}|{WITH_COMMA}) *$"


def csv_of(results: Results) -> Iterator[bytes]:
    """The header, and then the lines, many at a time."""
    titles: list[str] = []
    for name in ("row", "status", *results.kept, *results.values):
        titles.append(f"{name} [{len(titles) + 1}]" if name in titles else name)
    yield _lines([_as_text(pl.Series([title])) for title in titles])
    names = pl.Series([status.name for status in Status])
    for start in range(0, len(results), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        columns = [pl.Series(results.rows[part]), names.gather(results.statuses[part])]
        columns += [_as_text(cells[part]) for cells in results.kept.values()]
        yield _lines(columns + [pl.Series(each[part], nan_to_null=True) for each in results.values.values()])


def _as_text(cells: pl.Series) -> pl.Series:
    """A spreadsheet takes a cell that starts with a sign for a formula, unless ' comes first."""
    guarded = cells.str.replace_all(_FORMULA, "${1}'${2}")
    return cells.zip_with(cells.str.contains(_NUMBER).fill_null(True), guarded)


def _lines(columns: list[pl.Series]) -> bytes:
    frame, text = pl.DataFrame({str(number): each for number, each in enumerate(columns)}), io.BytesIO()
    frame.write_csv(text, include_header=False)
    return text.getvalue()
