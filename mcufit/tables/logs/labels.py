"""The names of a log's columns: its labels, or else a header above its first row."""

import re
from collections.abc import Sequence

from mcufit.tables.logs.patterns import prefix_pattern
from mcufit.tables.logs.shapes import LineShape, SlotKind
from mcufit.tables.spelling import TIME, TextRow, are_names

_HEADER_LINES = 3


def log_headers(head: Sequence[str], start: int, shapes: Sequence[LineShape]) -> tuple[int, tuple[TextRow, ...]]:
    """How many lines come before the header or the first row, which is at `start`; and the rows of names."""
    first, labels = shapes[0], [label for shape in shapes for label in _labels(shape)]
    stamps = [f"stamp{number}" if number > 1 else "stamp" for number in range(1, first.stamps + 1)]
    has_labels = any(first.labels[first.stamps + 1 :]) or (len(labels) == 1 and first.labels[-1])
    if len(shapes) == 1 and not has_labels:
        separator = next((mark for mark in ",;|\t" if mark in "".join(first.fixed[first.stamps + 1 : -1])), None)
        prefix, near = re.compile(prefix_pattern(first)), range(min(start, len(head)))[-_HEADER_LINES:]
        # A restart prints the header among the rows. Only a separator tells it from a message there.
        for index in (*reversed(near), *(range(start, len(head)) if separator else ())):
            names = _names(head[index].strip(), first, prefix, separator)
            if len(names) == len(labels) and are_names(names, is_doubted=index > start):
                return min(index, start), ([*stamps, *names],)
    return start, ([*stamps, *labels],) if stamps or any(labels) else ()


def _names(line: str, shape: LineShape, prefix: re.Pattern[str], separator: str | None) -> list[str]:
    """The cells of a line, after the rows' prefix or any other."""
    if own := prefix.match(line):
        line = line[own.end() :]
    elif separator is None and shape.labels[shape.stamps]:
        return []  # any message of as many words would do
    else:
        line = re.sub(rf"^.*(:\s|>|{TIME})[^\w\"]*|^[^\w\"]+", "", line)
    return [name.strip(" \"'") for name in line.strip().removesuffix(shape.key[-1]).split(separator)]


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
