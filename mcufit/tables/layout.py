"""Where the table lies among a file's first rows: below titles and settings, under a header or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcufit.tables.spelling import CellKind, kind_of

TextRow = Sequence[str]

COMMENT = r"\s*(#($|[^A-Z]|[A-Z][^A-Z/])|//|```)"  # but not a spreadsheet's #N/A or #DIV/0!
_HEADER_ROWS = 3
_UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckMG]?([sVAWgmNFHJKΩhlL]|Hz|Pa|Ohms?|[WA]h|VA|bar)(/\w+)?"
    r"|(°|deg ?|\ufffd)[CF]?|C|%\w*|-?|(?i:units?|sec(ond)?s?|min|volts?|amps?|counts?|lsb|rpm|ppm|db\w?)"
)


@dataclass(frozen=True)
class TableLayout:
    """Rows are counted from 0."""

    start: int  # the first row of data
    top: int  # the first row of the header, or `start`
    headers: tuple[TextRow, ...]  # the names, then any other rows that label the columns
    width: int
    score: float  # how well this way of splitting the lines explains them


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


def find_layout(rows: Sequence[TextRow], *, spaced: bool = False) -> TableLayout | None:
    """The table among the rows, if any holds a number. `spaced` rows were split at whitespace."""
    shapes = _settled([_shape(row) for row in rows])
    if not (runs := _runs(rows, shapes)):
        return None
    run = max(reversed(runs), key=lambda run: run.weight)
    body = run.shape
    start, labels = _first_row(run.start, body, rows, shapes)
    candidates = [_names(rows[index], len(body), spaced) for index in labels]
    headers = [row for row in candidates if row and (len(row) > 1 or len(body) == 1)]
    if len(headers) > 1 and _is_second_line(*headers[:2]):
        headers[:2] = headers[1], headers[0]
    width = len(headers[0]) if headers else max(map(len, run.shapes))
    if headers and width < len(body) <= len(rows[labels[0]]) and not spaced:
        width = len(body)  # the last names are empty

    typical = (row for row, shape in zip(rows[start:], shapes[start:], strict=True) if shape == body)
    numbers = [c.strip() for row in typical for c, kind in zip(row, body, strict=False) if kind == CellKind.NUMBER]
    score = sum(map(str.isdigit, "".join(numbers))) * (4 if headers and width >= len(body) else 1)
    # "1 200" is two columns, and so is "1,5" below "x,y".
    if width == 1 and (" " in "".join(numbers) or (headers and re.search("[,;|]", headers[0][0]))):
        score = 0
    top = labels[candidates.index(headers[0])] if headers else start
    return TableLayout(start, top, tuple(headers), width, score)


def _shape(row: TextRow) -> str:
    if row and re.match(COMMENT, row[0]):
        return CellKind.TEXT * len(_trimmed(row))
    return "".join(map(kind_of, _trimmed(row)))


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


def _trimmed(row: TextRow) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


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
        earlier = merged[-1]
        has_header = _labels(run.start, run.shape, shapes)
        are_settings = (
            run.shape[0] == CellKind.TEXT and has_header and not _labels(earlier.start, run.shape, shapes)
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
    if not any(len(shapes[label]) >= len(body) for label in labels):
        # Names may be numbers too, as in "sensor,400,500".
        first = start
        while shapes[first] != body and (_is_label(shapes[first][:1], body) or not shapes[first]):
            first += 1
        if first > start:
            last = max(index for index in range(start, first) if shapes[index])
            return first, [last] if len(shapes[last]) >= len(body) else []
    # Rows with no reading at all may come before the first number.
    while start > (labels[0] + 1 if labels else 0) and CellKind.NUMBER not in shapes[start - 1]:
        if not labels and not _alike(shapes[start - 1], body):
            break
        start -= 1
    return start, labels


def _names(row: TextRow, width: int, spaced: bool) -> list[str]:
    names = [" ".join(name.split()) for name in _trimmed(row)]
    is_comment = bool(re.match(COMMENT, names[0]))
    names[0] = re.sub(r"^(#|%|//)\s*(?=\w)", "", names[0])
    if not spaced:
        return [] if is_comment and len(names) < width else names
    # A unit in brackets belongs to the word before it, and "#" or "Data:" only introduces the names.
    names = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(n.replace(" ", "\0") for n in names))
    if len(names) == width + 1 and (names[0].endswith(":") or not any(map(str.isalnum, names[0]))):
        del names[0]
    return [name.replace("\0", " ") for name in names] if len(names) == width else []


def _is_second_line(lower: TextRow, upper: TextRow) -> bool:
    """Whether the lower row only adds units or rules to the names in the upper one."""
    adds_little = all(_UNIT.fullmatch(cell) or not any(map(str.isalnum, cell)) for cell in lower)
    return len(upper) >= len(lower) and all(upper) and (adds_little or len(lower) < len(upper))
