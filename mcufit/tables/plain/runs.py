"""The longest run of rows with numbers, and the rows of words above it. A row's shape is its cells' kinds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcufit.tables.spelling import COMMENT, CellKind, TextRow, kind_of, trimmed

_HEADER_ROWS = 3


@dataclass
class NumericRows:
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

    @property
    def numeric_columns(self) -> list[int]:
        """Those in which most rows have a number."""
        places = Counter(i for s in self.shapes.elements() for i, kind in enumerate(s) if kind == CellKind.NUMBER)
        return sorted(index for index, rows in places.items() if 2 * rows > self.shapes.total())


def row_shapes(rows: Sequence[TextRow]) -> list[str]:
    return _settled([_shape(row) for row in rows])


def longest_run(shapes: Sequence[str]) -> NumericRows | None:
    return max(reversed(_runs(shapes)), key=lambda run: run.weight, default=None)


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


def _runs(shapes: Sequence[str]) -> list[NumericRows]:
    runs: list[NumericRows] = []
    broken = True
    for index, shape in enumerate(shapes):
        if CellKind.NUMBER in shape:
            if broken:
                runs.append(NumericRows(index))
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


def first_row(start: int, body: str, rows: Sequence[TextRow], shapes: Sequence[str]) -> tuple[int, list[int]]:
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
