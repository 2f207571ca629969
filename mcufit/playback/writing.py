"""Results as CSV."""

import io
from collections.abc import Iterator

import polars as pl

from mcufit.batch import Integers
from mcufit.kernel import Status
from mcufit.playback.results import LEFT_OUT, Results
from mcufit.tables.spelling import WITH_COMMA, WITH_POINT

_ROWS_AT_ONCE = 1 << 16
# Where a spreadsheet splits lines at semicolons or tabs, a cell can also start after one, or after a line break.
_FORMULA = r'(^|[;\t\r\n])([ "]*[=+\-@＝＋－＠])'
_NUMBER = rf"^ *({WITH_POINT}|{WITH_COMMA}) *$"


def csv_of(results: Results) -> Iterator[bytes]:
    """The header, and then the lines, many at a time."""
    titles: list[str] = []
    for name in ("row", "status", *results.kept, *results.values, *[LEFT_OUT] * (results.left_out is not None)):
        titles.append(f"{name} [{len(titles) + 1}]" if name in titles else name)
    yield _lines([_as_text(pl.Series([title])) for title in titles])
    names = pl.Series([status.name for status in Status])
    for start in range(0, len(results), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        columns = [pl.Series(results.rows[part]), names.gather(results.statuses[part])]
        columns += [_as_text(cells[part]) for cells in results.kept.values()]
        columns += [pl.Series(each[part], nan_to_null=True) for each in results.values.values()]
        yield _lines(columns if results.left_out is None else [*columns, _listed(results.left_out[part])])


def _listed(rows: Integers) -> pl.Series:
    """Each line's numbers with spaces between, less its zeros."""
    numbers = pl.DataFrame(rows, orient="row").select(pl.all().replace(0, None))
    return numbers.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).replace("", None)).to_series()


def _as_text(cells: pl.Series) -> pl.Series:
    """A spreadsheet takes a cell that starts with a sign for a formula, unless ' comes first."""
    guarded = cells.str.replace_all(_FORMULA, "${1}'${2}")
    return cells.zip_with(cells.str.contains(_NUMBER).fill_null(True), guarded)


def _lines(columns: list[pl.Series]) -> bytes:
    frame, text = pl.DataFrame({str(number): each for number, each in enumerate(columns)}), io.BytesIO()
    frame.write_csv(text, include_header=False)
    return text.getvalue()
