"""Where the table lies among a file's first rows: below titles and settings, under a header or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcufit.tables.commas import CommaRole, comma_role
from mcufit.tables.headers import headers_of
from mcufit.tables.spelling import COMMENT, CellKind, TextRow, kind_of, trimmed

_HEADER_ROWS = 3


@dataclass(frozen=True)
class TableLayout:
    """Rows are counted from 0."""

    start: int  # the first row of data
    top: int  # the first row of the header, or `start`
    headers: tuple[TextRow, ...]  # the names, then any other rows that label the columns
    width: int
    values: tuple[int, ...]  # the columns in which most rows have a number
    typical: TextRow  # a row of the commonest shape
    rows: int  # how many have that shape, but for cells with no reading
    score: float  # how well this way of splitting the lines explains them
    commas: CommaRole  # in its numbers

    @property
    def is_named(self) -> bool:
        """Whether a header has a cell for each column. A single name could be any line of text."""
        return bool(self.headers) and len(self.headers[0]) >= max(2, self.width)


@dataclass
class _NumericRows:
    """Rows that hold numbers, with no line of text between them."""

    start: int
    shapes: Counter[str] = field(default_factory=Counter)

    @property
    def shape(self) -> str:
        return max(self.shapes, key=lambda shape: (self.shapes[shape], shape.count(CellKind.NUMBER)))

    @property
    def weight(self) -> float:
        # Settings above a table have words beside their numbers, so a short table without any outweighs them.
        return self.shapes[self.shape] * (0.15 if CellKind.TEXT in self.shape else 1)

    def holds_numbers(self, column: int) -> bool:
        filled = sum(rows for shape, rows in self.shapes.items() if shape[column : column + 1] == CellKind.NUMBER)
        return 2 * filled > self.shapes.total()


def find_layout(rows: Sequence[TextRow], separator: str = "") -> TableLayout | None:
    """The table among the rows, if any holds a number. A workbook's have no separator."""
    spaced = separator.startswith(" ")
    shapes = _settled([_shape(row) for row in rows])
    if not (runs := _runs(rows, shapes)):
        return None
    run = max(reversed(runs), key=lambda run: run.weight)
    body, start = run.shape, run.start
    rows = list(rows)
    # Settings may stand beside a row of units.
    while not spaced and shapes[start].startswith(CellKind.TEXT * len(body)) and CellKind.TEXT not in body:
        rows[start], shapes[start] = rows[start][: len(body)], shapes[start][: len(body)]
        start += 1
    start, labels = _first_row(start, body, rows, shapes)
    typical = [row for row, shape in zip(rows[start:], shapes[start:], strict=True) if shape == body]
    # A message may have the same kinds of cells as the rows, but not their text.
    forms = [re.sub(r"[-+.\d ]+", "0", "\0".join(row)) for row in typical]
    typical.insert(0, typical.pop(forms.index(Counter(forms).most_common(1)[0][0])))
    top, headers = headers_of(labels, rows, shapes, typical[0], spaced)
    if headers:
        width = max(len(headers[0]), len(body))
    else:
        width = max(
            len(s) for row, s in zip(rows, shapes, strict=True) if _widens(s, row, run, typical[0], spaced)
        )
    values = tuple(filter(run.holds_numbers, range(width))) or (body.index(CellKind.NUMBER),)
    numbers = [c.strip() for row in typical for c, kind in zip(row, body, strict=False) if kind == CellKind.NUMBER]
    names = headers[0] if headers else ()
    commas = comma_role(numbers, typical[0], names, separator)
    # The score is how many digits the table explains, with more weight under a header.
    whole = [number for number in numbers if not number.endswith((",", ";"))]
    is_named = len(names) >= len(body) and len(whole) == len(numbers)
    score = sum(map(str.isdigit, "".join(whole))) * (4 if is_named else 1)
    # "1 200" is two columns, and so is "1,5" below "x,y".
    if commas is CommaRole.SEPARATOR or (
        width == 1 and (" " in "".join(numbers) or re.search("[,;|]", "".join(names)))
    ):
        score = 0
    alike = sum(
        _alike(shape[: len(body)].ljust(len(body), CellKind.NOTHING), body)
        and CellKind.NUMBER in shape
        and len(row) == len(typical[0])
        for row, shape in zip(rows[start:], shapes[start:], strict=True)
    )
    top = start if top is None else top
    return TableLayout(start, top, headers, width, values, typical[0], max(alike, len(typical)), score, commas)


def _widens(shape: str, row: TextRow, run: _NumericRows, typical: TextRow, spaced: bool) -> bool:
    """Whether a table with no header has a column for each cell of this row. Two rows may have run together."""
    adds_words = not spaced and CellKind.NUMBER not in shape[len(run.shape) :]
    is_common = 3 * run.shapes[shape] >= run.shapes.total()
    return shape in run.shapes and (len(row) == len(typical) or adds_words or is_common)


def _shape(row: TextRow) -> str:
    if row and re.match(COMMENT, row[0]):
        return CellKind.TEXT * len(trimmed(row))
    return "".join(map(kind_of, trimmed(row)))


def _settled(shapes: Sequence[str]) -> list[str]:
    """Cells such as 5V are names in a first row that has nothing plainer, and else readings to be refused."""
    settled, above = [], ""
    for shape, below in zip(shapes, [*shapes[1:], ""], strict=False):
        is_data = CellKind.NUMBER in shape + above or any(
            a == b == CellKind.DRESSED for near in (above, below) for a, b in zip(shape, near, strict=False)
        )
        settled.append(shape.replace(CellKind.DRESSED, CellKind.NUMBER if is_data else CellKind.TEXT))
        above = shape
    return settled


def _runs(rows: Sequence[TextRow], shapes: Sequence[str]) -> list[_NumericRows]:
    runs: list[_NumericRows] = []
    broken = True
    for index, shape in enumerate(shapes):
        if CellKind.NUMBER in shape:
            if broken:
                runs.append(_NumericRows(index))
            runs[-1].shapes[shape] += 1
        broken = CellKind.NUMBER not in shape and (broken or CellKind.TEXT in shape)
    # A message or a repeated header in the middle of a log does not start a new table.
    merged = runs[:1]
    for run in runs[1:]:
        # What a restart prints may hold numbers of its own.
        resumed = (each for each in merged if each.shape == run.shape and each.weight > 1)
        earlier = next(resumed, merged[-1])
        are_settings = (
            CellKind.TEXT in (run.shape[0], earlier.shape[0])
            and _labels(run.start, run.shape, shapes)
            and (run.shape[0] != earlier.shape[0] or not _labels(earlier.start, run.shape, shapes))
        )
        if any(_alike(shape, run.shape) for shape in earlier.shapes) and not are_settings:
            earlier.shapes += run.shapes
        else:
            merged.append(run)
    return merged


def _alike(shape: str, other: str) -> bool:
    return len(shape) == len(other) and all(
        a == b or CellKind.NOTHING in (a, b) for a, b in zip(shape, other, strict=True)
    )


def _is_label(shape: str, body: str) -> bool:
    """Whether the row has a word where the table has numbers, and not a date where it has dates."""
    pairs = list(zip(shape, body, strict=False))
    is_dated = (CellKind.DATE, CellKind.DATE) in pairs
    return not is_dated and any(a == CellKind.TEXT and b != CellKind.TEXT for a, b in pairs)


def _labels(start: int, body: str, shapes: Sequence[str]) -> list[int]:
    """The rows of words right above `start`, lowest first."""
    above = start - 1
    while above >= 0 and CellKind.NUMBER not in shapes[above] and not _is_label(shapes[above], body):
        above -= 1
    labels: list[int] = []
    while above >= 0 and CellKind.NUMBER not in shapes[above] and len(labels) < _HEADER_ROWS:
        if CellKind.TEXT not in shapes[above]:
            break
        labels.append(above)
        above -= 1
    return labels


def _first_row(start: int, body: str, rows: Sequence[TextRow], shapes: Sequence[str]) -> tuple[int, list[int]]:
    """The first row of data, and the rows above it that may name the columns."""
    labels = _labels(start, body, shapes)
    if not any(len(shapes[label]) >= len(body) for label in labels) and body[0] != CellKind.NOTHING:
        # Names may be numbers too, as in "sensor,400,500".
        first = start
        while shapes[first] != body and (_is_label(shapes[first][:1], body) or not shapes[first]):
            first += 1
        if first > start:
            last = max(index for index in range(start, first) if shapes[index])
            is_header = len(shapes[last]) >= len(body) and not rows[last][0][:1].isdigit()
            return first, [last] if is_header else []
    # Rows with no reading at all may come before the first number.
    while start > (labels[0] + 1 if labels else 0) and CellKind.NUMBER not in shapes[start - 1]:
        if not labels and not _alike(shapes[start - 1], body):
            break
        if (
            labels
            and start == labels[0] + 2
            and re.fullmatch(r"-+( -+)+", " ".join(trimmed(rows[start - 1])).strip())
        ):
            break  # a rule below the names, or units that there are none of
        start -= 1
    return start, labels
