"""Where the table lies among a file's first rows: below titles and settings, under a header or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mcufit.tables.plain.headers import distant_header, headers_of
from mcufit.tables.plain.runs import NumericRows, first_row, longest_run, row_shapes
from mcufit.tables.spelling import CellKind, TextRow, kind_of


@dataclass(frozen=True)
class TableLayout:
    """Rows are counted from 0."""

    start: int  # the first row of data
    top: int  # the first row of the header, or `start`
    headers: tuple[TextRow, ...]  # the names, then any other rows that label the columns
    width: int
    values: tuple[int, ...]  # the columns in which most rows have a number
    typical: TextRow  # a row of the commonest shape
    rows: int  # how many have its width and its numbers
    numbers: Sequence[str]  # in the rows of that shape

    @property
    def names(self) -> TextRow:
        return self.headers[0] if self.headers else ()

    @property
    def is_named(self) -> bool:
        """Whether a header has a cell for each column. A single name could be any line of text."""
        return len(self.names) >= max(2, self.width)


def find_layout(rows: Sequence[TextRow], *, spaced: bool = False) -> TableLayout | None:
    """The table among the rows, if any holds a number. `spaced` rows were split at whitespace."""
    rows, shapes = list(rows), row_shapes(rows)
    if not (run := longest_run(shapes)):
        return None
    body, start = run.shape, run.start
    values = run.numeric_columns
    # Settings may stand beside a row of names or units.
    while not spaced and _heads(shapes[start], body, values):
        rows[start] = [cell if index in values else "" for index, cell in enumerate(rows[start][: len(body)])]
        shapes[start] = row_shapes([rows[start]])[0]
        start += 1
    start, labels = first_row(start, body, rows, shapes)
    below = list(zip(rows[start:], shapes[start:], strict=True))
    whole = [row for row, shape in below if shape == body]
    typical = _commonest(whole)
    top, headers = headers_of(labels, rows, shapes, typical, spaced)
    if not headers and not spaced and len(body) > 1:
        headers = distant_header(rows, start, len(body))
    widths = (
        [len(headers[0])] if headers else (len(s) for row, s in below if _widens(s, row, run, typical, spaced))
    )
    width = max(len(body), *widths)
    plain = [index for index in values if kind_of("".join(typical[index : index + 1])) == CellKind.NUMBER]
    like = sum(len(row) == len(typical) and _has_numbers(shape, plain or values) for row, shape in below)
    return TableLayout(
        start=start,
        top=start if top is None else top,
        headers=headers,
        width=width,
        values=tuple(index for index in values if index < width) or (body.index(CellKind.NUMBER),),
        typical=typical,
        rows=max(like, len(whole)),
        numbers=[
            c.strip() for row in whole for c, kind in zip(row, body, strict=False) if kind == CellKind.NUMBER
        ],
    )


def _heads(shape: str, body: str, values: Sequence[int]) -> bool:
    """Whether a row has a word over each column of numbers, whatever it has beside them."""
    over = {shape[index : index + 1] for index in values}
    return shape != body and over == {CellKind.TEXT} and (len(values) > 1 or len(body) == 1)


def _has_numbers(shape: str, columns: Sequence[int]) -> bool:
    kinds = {shape[index : index + 1] or CellKind.NOTHING for index in columns}
    return kinds - {CellKind.NOTHING} == {CellKind.NUMBER}


def _commonest(rows: Sequence[TextRow]) -> TextRow:
    """A message may have the same kinds of cells as the rows, but not their text."""
    forms = [re.sub(r"[-+.\d ]+", "0", "\0".join(row)) for row in rows]
    return rows[forms.index(Counter(forms).most_common(1)[0][0])]


def _widens(shape: str, row: TextRow, run: NumericRows, typical: TextRow, spaced: bool) -> bool:
    """Whether a table with no header has a column for each cell of this row. Two rows may have run together."""
    adds_words = not spaced and CellKind.NUMBER not in shape[len(run.shape) :]
    is_common = 3 * run.shapes[shape] >= run.shapes.total()
    return shape in run.shapes and (len(row) == len(typical) or adds_words or is_common)
