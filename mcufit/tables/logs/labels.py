"""The names of a log's columns: its labels, or else a header above its first row."""

import re
from collections.abc import Sequence

from mcufit.tables.logs.patterns import prefix_pattern
from mcufit.tables.logs.shapes import LineShape, SlotKind
from mcufit.tables.spelling import TIME, CellKind, TextRow, kind_of

_HEADER_LINES = 3


def log_headers(above: Sequence[str], shapes: Sequence[LineShape]) -> tuple[int, tuple[TextRow, ...]]:
    """How many of the lines above the first row come before any header, and the rows of names, best first."""
    first, labels = shapes[0], [label for shape in shapes for label in _labels(shape)]
    stamps = [f"stamp{number}" if number > 1 else "stamp" for number in range(1, first.stamps + 1)]
    if len(shapes) == 1 and not any(first.labels[first.stamps + 1 :]):
        for index in reversed(range(len(above))[-_HEADER_LINES:]):
            if names := _names(above[index].strip(), first):
                return index, ([*stamps, *names],)
    return len(above), ([*stamps, *labels],) if stamps or any(labels) else ()


def _names(line: str, shape: LineShape) -> list[str]:
    """The names in a line that has a word wherever the rows have a value."""
    count = len(shape.slots) - shape.stamps
    if count == 1 and shape.labels[-1]:
        return []
    separator = next((mark for mark in ",;|\t" if mark in "".join(shape.fixed[shape.stamps + 1 : -1])), None)
    if own := re.match(prefix_pattern(shape), line):
        line = line[own.end() :]
    elif separator is None and shape.labels[shape.stamps]:
        return []  # any message of as many words would do
    else:
        line = re.sub(rf"^.*(:\s|>|{TIME})[^\w\"]*|^[^\w\"]+", "", line)
    names = [name.strip(" \"'") for name in line.strip().removesuffix(shape.key[-1]).split(separator)]
    is_header = len(names) == count and all(kind_of(name) == CellKind.TEXT for name in names)
    return names if is_header and not line.endswith((".", "!")) else []


def _labels(shape: LineShape) -> list[str]:
    """A name for each value. Those that share a label, as in "acc: 1, 2, 3", are told apart by unit or number."""
    groups: list[tuple[str, list[str]]] = []
    for slot, label, unit in list(zip(shape.slots, shape.labels, shape.units, strict=True))[shape.stamps :]:
        if label or not groups or slot.kind is SlotKind.WORD:
            groups.append((label, []))
        groups[-1][1].append(unit)
    names = []
    for label, units in groups:
        if len(units) == 1 or not label:
            names += [label or unit for unit in units]
        elif all(units) and len(set(units)) == len(units):
            names += [f"{label} ({unit})" for unit in units]
        else:
            names += [f"{label} {number}" for number in range(1, len(units) + 1)]
    return names
