"""Where the table lies among a file's first rows: below titles and settings, under a header or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcufit.tables.spelling import COMMENT, UNIT, CellKind, kind_of

TextRow = Sequence[str]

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
    rows: int  # how many have that shape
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

    def holds_numbers(self, column: int) -> bool:
        filled = sum(rows for shape, rows in self.shapes.items() if shape[column : column + 1] == CellKind.NUMBER)
        return 2 * filled > self.shapes.total()


def find_layout(rows: Sequence[TextRow], *, spaced: bool = False) -> TableLayout | None:
    """The table among the rows, if any holds a number. `spaced` rows were split at whitespace."""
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
    top, headers = _headers(labels, rows, shapes, typical[0], spaced)
    numbers = [c.strip() for row in typical for c, kind in zip(row, body, strict=False) if kind == CellKind.NUMBER]
    if headers:
        width = max(len(headers[0]), len(body))
    else:
        width = max(
            len(s) for row, s in zip(rows, shapes, strict=True) if _widens(s, row, run, typical[0], spaced)
        )

    # A comma that ends a cell separates it from the next.
    is_named = headers and len(headers[0]) >= len(body) and not any(n.endswith((",", ";")) for n in numbers)
    score = sum(map(str.isdigit, "".join(n for n in numbers if not n.endswith((",", ";"))))) * (
        4 if is_named else 1
    )
    if width == 1 and not _is_one_column(numbers, headers[0][0] if headers else ""):
        score = 0
    if spaced and not headers and sum("," in cell for cell in typical[0]) == 1 and not _show_decimals(numbers):
        score = 0
    values = tuple(k for k in range(width) if run.holds_numbers(k)) or (body.index(CellKind.NUMBER),)
    return TableLayout(
        start, start if top is None else top, headers, width, values, typical[0], len(typical), score
    )


def _headers(
    labels: Sequence[int], rows: Sequence[TextRow], shapes: Sequence[str], typical: TextRow, spaced: bool
) -> tuple[int | None, tuple[TextRow, ...]]:
    """The first row of the header, and its rows with the names first. `labels` are the rows that may be one."""
    width = len(_trimmed(typical))
    if len(labels) == 1 and _numbers_channels(labels[0] - 1, rows, shapes):
        labels = [labels[0], labels[0] - 1]
    found = {}
    for index in labels:
        names = _names(rows[index], width, spaced)
        if len(rows[index]) >= width > len(names) > 1:
            names += [""] * (width - len(names))  # the last names are empty
        if len(names) > 1 or (names and width == 1):
            found[index] = names
    order = list(found)
    if len(order) > 1 and _is_second_line(found[order[0]], found[order[1]]):
        order[:2] = order[1], order[0]
    return order[0] if order else None, tuple(found[index] for index in order)


def _numbers_channels(index: int, rows: Sequence[TextRow], shapes: Sequence[str]) -> bool:
    """Whether the row is one such as "x-axis,1,2" above a row of units, and not the last of some settings."""
    if index < 0 or not shapes[index].startswith(CellKind.TEXT) or len(shapes[index]) != len(shapes[index + 1]):
        return False
    numbers = [c.strip() for c, kind in zip(rows[index], shapes[index], strict=False) if kind == CellKind.NUMBER]
    return (
        all(re.fullmatch("[1-9]", number) for number in numbers)
        and all(map(UNIT.fullmatch, _trimmed(rows[index + 1])))
        and (index == 0 or len(shapes[index - 1]) < 2)
    )


def _widens(shape: str, row: TextRow, run: _NumericRows, typical: TextRow, spaced: bool) -> bool:
    """Whether a table with no header has a column for each cell of this row. Two rows may have run together."""
    adds_words = not spaced and CellKind.NUMBER not in shape[len(run.shape) :]
    is_common = 3 * run.shapes[shape] >= run.shapes.total()
    return shape in run.shapes and (len(row) == len(typical) or adds_words or is_common)


def _is_one_column(numbers: Sequence[str], name: str) -> bool:
    """Whether these are single numbers. "1 200" is two, and so is "10,2040" unless the file shows otherwise."""
    if " " in "".join(numbers) or re.search("[,;|]", name):
        return False
    if "," not in "".join(numbers):
        return True
    is_name = re.fullmatch(r"\w[\w°/]*( [\w°/]+){0,2} ?([(\[].+[)\]])?", name)  # and not a banner
    has_whole_numbers = 4 * sum("," not in number for number in numbers) >= len(numbers)
    return bool(is_name) and (name.endswith((")", "]")) or has_whole_numbers or _show_decimals(numbers))


def _show_decimals(numbers: Sequence[str]) -> bool:
    """Whether the commas are decimal marks: by digits that start no whole number, or by tenths throughout."""
    decimals = {number.partition(",")[2] for number in numbers} - {""}
    are_tenths = len(decimals) > 2 and max(map(len, decimals)) == 1
    return are_tenths or any(re.match(r"-0,|.*,0\d", number) for number in numbers)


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
        # What a restart prints may hold numbers of its own.
        resumed = (each for each in merged if each.shape == run.shape and each.weight > 1)
        earlier = next(resumed, merged[-1])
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
    if len(names) != width and not (len(names) == width - 1 and all(name.startswith('"') for name in row)):
        return []
    # Any line of as many words looks like a header here, so none may take a column's number from it.
    taken = set(map(str, range(1, width + 1)))
    return ["" if name in taken else name.replace("\0", " ").strip('"') for name in names]


def _is_second_line(lower: TextRow, upper: TextRow) -> bool:
    """Whether the lower row only adds units or rules to the names in the upper one."""
    adds_little = all(UNIT.fullmatch(cell) or not any(map(str.isalnum, cell)) for cell in lower)
    return len(upper) >= len(lower) and all(upper) and (adds_little or len(lower) < len(upper))
