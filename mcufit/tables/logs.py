"""Logs: the table is the lines of the commonest shape, and that shape's labels name its columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import inf
from operator import and_

from mcufit.tables.delimited import SPACED, DelimitedTable, cells_of
from mcufit.tables.shapes import LineShape, shape_of
from mcufit.tables.spelling import COMMENT, TIME, CellKind, kind_of

_MAX_SLOTS = 1100  # a thermal camera's frame of 32 by 32 pixels, and more
_PLAIN = (CellKind.NUMBER, CellKind.NOTHING)
_MAX_LINE = 20 * _MAX_SLOTS


@dataclass(frozen=True)
class Log:
    """The shapes of a row's lines, in order. Most logs have one line to a row."""

    shapes: tuple[LineShape, ...]
    lines: int  # how many of the first lines have these shapes
    numbers: tuple[int | None, ...] = ()  # of the columns, if a separator already tells them apart


def find_log(head: Sequence[str], table: DelimitedTable | None) -> Log | None:
    """The log, unless a plain table explains the lines as well."""
    if table and _is_bare(table, head):
        return None
    lines = [line.strip() for line in head]
    fixed, free = (_commonest(lines, fixed_indices) for fixed_indices in (True, False))
    log = fixed if fixed and free and fixed.lines >= 0.9 * free.lines else free
    if not log or not table:
        return log
    if len(log.shapes) > 1 and any(shape.is_labelled for shape in log.shapes):
        return log if 2 * log.lines >= table.layout.rows else None
    shape, values = log.shapes[0], slice(log.shapes[0].stamps, None)
    places, are_alone = _places(shape, table.separator)
    # A value that the separator alone would find keeps the number that it has there.
    can_keep = len(set(places[values])) == len(places[values])
    if log.lines < _lines_needed(shape, table, are_alone[values], can_keep):
        return None
    splits_stamp = table.separator == "," and any("," in slot.text for slot in shape.slots[: shape.stamps])
    if not (can_keep and any(are_alone[values])) or splits_stamp or len(log.shapes) > 1:
        return log
    stamps = (
        place if is_alone else None for place, is_alone in zip(places[: shape.stamps], are_alone, strict=False)
    )
    return replace(log, numbers=(*stamps, *places[values]))


def _is_bare(table: DelimitedTable, head: Sequence[str]) -> bool:
    """Whether most lines are rows of numbers, with no text around them that a shape could explain."""
    layout = table.layout
    has_names = layout.headers and not re.search(r"[:=]\s*[-\d]", "".join(layout.headers[0]))
    rivals = head[table.lines[layout.top] :] if has_names else head  # settings may outnumber the rows

    def is_bare(cell: str) -> bool:
        is_time_or_word = re.fullmatch(rf"{TIME}|[^\d:=]*", cell.strip())
        return kind_of(cell) in _PLAIN or (table.separator not in SPACED and bool(is_time_or_word))

    return (
        layout.score > 0 and 3 * layout.rows > sum(map(_has_digit, rivals)) and all(map(is_bare, layout.typical))
    )


def _lines_needed(shape: LineShape, table: DelimitedTable, are_alone: Sequence[bool], can_keep: bool) -> float:
    """How many lines must have the shape for it to win. `are_alone` says which values fill a cell of the table."""
    layout, spaced, opening = table.layout, table.separator in SPACED, shape.fixed[shape.stamps]
    has_prefix = shape.stamps > 0 or ">" in shape.key[0]
    # A table's cells may hold any text, even gain=2, so only a label's own cell or a line's start shows a log.
    has_label = any(map(and_, are_alone, shape.are_labelled)) and (spaced or not layout.is_named)
    has_tag = re.search(r"[:=]\s+$", opening) and all(
        row[0].startswith(opening) for row in layout.headers[: layout.is_named]
    )
    is_wrapped = (has_prefix or has_tag or shape.key[0] in ("(", "[")) and not are_alone[0]
    has_units = not all(are_alone) and CellKind.NUMBER not in map(kind_of, layout.typical)
    is_wrapped &= opening[-1:].isspace() or not any(are_alone) if spaced else table.separator not in opening
    if has_label or has_units or is_wrapped:
        return layout.rows / 2
    if all(are_alone):
        # The shape adds something only under a prefix, where a header and a message look alike.
        return layout.rows + layout.is_named if has_prefix and spaced else inf
    if layout.is_named or (layout.score and not can_keep):
        return 2 * layout.rows  # the table is then a few stray lines
    return layout.rows


def _places(shape: LineShape, separator: str) -> tuple[list[int], list[bool]]:
    """The number of the cell in which each slot lies, and whether it fills that cell."""
    ends = accumulate(len(slot.before) + len(slot.text) for slot in shape.slots)
    cells, places = cells_of(shape.line, separator), [len(cells_of(shape.line[:end], separator)) for end in ends]
    found = ("".join(cells[place - 1 : place]).strip().strip('"') for place in places)
    return places, [cell == slot.text for cell, slot in zip(found, shape.slots, strict=True)]


def _has_digit(line: str) -> bool:
    return any(map(str.isdigit, line))


def _commonest(lines: Sequence[str], fixed_indices: bool) -> Log | None:
    shapes: dict[int, LineShape] = {}
    by_key: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if len(line) < _MAX_LINE and not re.match(rf"(?!#\d){COMMENT}", line):
            shape = shapes[index] = shape_of(line, fixed_indices=fixed_indices)
            if shape.numbers and len(shape.slots) <= _MAX_SLOTS:
                by_key[shape.key].append(index)
    ranked = sorted(
        by_key.values(), key=lambda found: (len(found), len(shapes[found[0]].numbers), found[-1]), reverse=True
    )
    # Any sentence with a number in it has a shape.
    if not ranked or (len(ranked[0]) < 2 and (len(ranked) > 1 or not shapes[ranked[0][0]].is_labelled)):
        return None
    most = ranked[0]
    peers = [
        found
        for found in ranked
        if len(found) >= max(2, 0.7 * len(most))
        and found[0] <= most[-1]
        and found[-1] >= most[0]
        and any(shapes[found[0]].labels[shapes[found[0]].stamps :] + shapes[found[0]].units)
    ]
    groups = _in_turn(peers) or ranked[:1]
    examples = [max((shapes[index] for index in found), key=lambda shape: len(shape.numbers)) for found in groups]
    # A header may have the rows' shape too, with words in their slots.
    pairs = [(each, shapes[index]) for each, found in zip(examples, groups, strict=True) for index in found]
    return Log(tuple(examples), sum(len(example.numbers) == len(shape.numbers) for example, shape in pairs))


def _in_turn(groups: Sequence[list[int]]) -> list[list[int]]:
    """The groups of lines in the order of a row's lines, if they take turns."""
    order = sorted((line, number) for number, lines in enumerate(groups) for line in lines)
    steps = Counter((a, b) for (_, a), (_, b) in pairwise(order))
    following = {a: b for (a, b), _ in reversed(steps.most_common())}
    if len(groups) < 2 or sum(steps[step] for step in following.items()) < 0.8 * steps.total():
        return []
    # A row starts after a line of another shape, such as an empty one, or else with the first line.
    starts = Counter(
        [order[0][1], *(number for (above, _), (line, number) in pairwise(order) if line > above + 1)]
    )
    best, count = starts.most_common(1)[0]
    cycle = [best if 2 * count > len(groups[0]) else order[0][1]]
    while (later := following.get(cycle[-1], cycle[0])) not in cycle:
        cycle.append(later)
    return [groups[number] for number in cycle] if len(cycle) == len(groups) and later == cycle[0] else []
