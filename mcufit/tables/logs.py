"""Logs: the table is the lines of the commonest shape, and that shape's labels name its columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from mcufit.tables.body import counted, listed
from mcufit.tables.cells import CellGrid, Indices, Stray, column_names
from mcufit.tables.delimited import SPACED, DelimitedTable, split
from mcufit.tables.layout import TextRow
from mcufit.tables.shapes import LineShape, SlotKind, shape_of
from mcufit.tables.spelling import COMMENT, TIME, CellKind, kind_of
from mcufit.tables.strays import judged, masked
from mcufit.tables.text import FileText

_MAX_SLOTS = 256
_HEADER_LINES = 3
_HALF = 0.5
_WORDS = re.compile(r"[^\W\d_]+")
_NUMBERS = re.compile(rf"{TIME}|0[xX][0-9a-fA-F]+|[\d.]*\d(?:[eE][-+]?\d+)?")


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
    places = _places(log.shapes[0], table.separator)
    is_whole = None not in places[log.shapes[0].stamps :]
    share = _share_needed(log.shapes[0], table, places[log.shapes[0].stamps :])
    if share is None and not is_whole:
        share = 2  # the table is then a few stray lines
    if share is None or log.lines < share * table.layout.rows:
        return None
    return replace(log, numbers=tuple(places)) if is_whole and len(log.shapes) == 1 else log


def _is_bare(table: DelimitedTable, head: Sequence[str]) -> bool:
    """Whether most lines are rows of numbers, with no text around them that a shape could explain."""
    layout = table.layout
    is_named = layout.headers and not re.search(r"[:=]\s*[-\d]", "".join(layout.headers[0]))
    rivals = head[table.lines[layout.top] :] if is_named else head  # settings may outnumber a short table's rows
    return (
        layout.score > 0
        and 3 * layout.rows > sum(any(map(str.isdigit, line)) for line in rivals)
        and all(
            kind_of(cell) in (CellKind.NUMBER, CellKind.NOTHING)
            or (table.separator not in SPACED and re.fullmatch(TIME, cell.strip()))
            for cell in layout.typical
        )
    )


def _share_needed(shape: LineShape, table: DelimitedTable, places: Sequence[int | None]) -> float | None:
    """How many of the table's rows the shape must match to be taken instead. None where it would add nothing."""
    layout, is_whole = table.layout, None not in places
    has_header = bool(layout.headers) and len(layout.headers[0]) >= max(2, layout.width)
    has_prefix = shape.stamps > 0 or shape.key[0].endswith(">")
    if not is_whole and not any(kind_of(cell) == CellKind.NUMBER for cell in layout.typical):
        return _HALF
    if has_header and table.separator not in SPACED:
        # Its other cells may hold any text, so only its first can show a log.
        is_wrapped = has_prefix or shape.is_labelled or shape.key[0] in ("(", "[")
        return _HALF if is_wrapped and not places[0] and table.separator not in shape.fixed[shape.stamps] else None
    if shape.is_labelled or (has_prefix and not is_whole):
        return _HALF
    return 1 if not has_header and (not is_whole or (has_prefix and table.separator in SPACED)) else None


def _places(shape: LineShape, separator: str) -> list[int | None]:
    """The number of the cell that each slot fills alone, or None if it shares one."""
    rows = split([shape.line], separator)[0]
    cells = [cell.strip().strip('"') for cell in rows[0]] if rows else []
    places: list[int | None] = []
    start = 0
    for slot in shape.slots:
        if slot.text in cells[start:]:
            places.append(start := cells.index(slot.text, start) + 1)
        else:
            places.append(None)
    return places


def _commonest(lines: Sequence[str], fixed_indices: bool) -> Log | None:
    shapes: dict[int, LineShape] = {}
    by_key: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if len(line) < 20 * _MAX_SLOTS and not re.match(COMMENT, line):
            shape = shapes[index] = shape_of(line, fixed_indices=fixed_indices)
            if shape.numbers and len(shape.slots) <= _MAX_SLOTS:
                by_key[shape.key].append(index)
    ranked = sorted(by_key.values(), key=lambda found: (len(found), found[-1]), reverse=True)
    # Any sentence with a number in it has a shape.
    if not ranked or (len(ranked[0]) < 2 and (len(ranked) > 1 or not shapes[ranked[0][0]].is_labelled)):
        return None
    peers = [
        found for found in ranked if len(found) >= max(2, 0.7 * len(ranked[0])) and shapes[found[0]].is_labelled
    ]
    groups = _in_turn(peers) or ranked[:1]
    examples = [max((shapes[index] for index in found), key=lambda shape: len(shape.numbers)) for found in groups]
    whole = (
        len(shapes[k].numbers) == len(each.numbers)
        for each, found in zip(examples, groups, strict=True)
        for k in found
    )
    return Log(tuple(examples), sum(whole))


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


def log_grid(file: FileText, log: Log, absent: Collection[str]) -> CellGrid:
    lines = file.lines
    parts = [_extracted(lines, shape) for shape in log.shapes]
    turns = np.full(len(lines), -1)
    for turn, part in reversed(list(enumerate(parts))):
        turns[part.to_series().is_not_null().to_numpy()] = turn
    others, markers = np.flatnonzero(turns < 0), set(map(masked, absent))
    strays = judged(lines.gather(others), others, lambda line: _stray_of(line, log.shapes, markers))

    first, stamps = int((turns >= 0).argmax()), log.shapes[0].stamps
    top, header = _header(file.head[:first], log)
    titles = ["stamp" if number == 1 else f"stamp{number}" for number in range(1, stamps + 1)]
    headers = tuple([*titles, *row] for row in header)
    numbers = log.numbers or (*[None] * stamps, *range(1, len(header[0]) + 1))
    names = column_names(len(numbers))[:-1]
    if len(parts) > 1:
        return _joined(parts, turns, strays, log, names, headers, numbers)
    # A row of `cells` shows its line in its first cell, as one between separators would.
    cells = parts[0].rename(dict(zip(parts[0].columns, names, strict=True)))
    cells = cells.with_columns(cells.to_series().fill_null(lines)) if len(others) else cells
    start = min(first, top + 1) if top < first else first
    strays = {stray: rows[rows >= start] - start for stray, rows in strays.items()}
    rows = np.arange(start + 1, len(lines) + 1)
    return CellGrid(
        cells.slice(start),
        rows,
        pl.Series(others[others >= start] - start),
        top,
        headers,
        None,
        strays,
        file.unfinished,
        numbers,
    )


def _extracted(lines: pl.Series, shape: LineShape) -> pl.DataFrame:
    """A column for each slot. A line of another shape has null in them all."""
    line = pl.col(lines.name)
    quick = line.str.extract_groups(shape.pattern(plain=True)).struct.unnest()
    cells = lines.to_frame().lazy().select(quick).collect(engine="streaming")
    if not cells.to_series().null_count():
        return cells
    rest = pl.when(cells.to_series().is_null()).then(line).str.extract_groups(shape.pattern(plain=False))
    others = lines.to_frame().select(rest.struct.unnest())
    return pl.DataFrame([column.fill_null(other) for column, other in zip(cells, others, strict=True)])


def _joined(
    parts: Sequence[pl.DataFrame],
    turns: Indices,
    strays: dict[Stray, Indices],
    log: Log,
    names: Sequence[str],
    headers: tuple[TextRow, ...],
    numbers: tuple[int | None, ...],
) -> CellGrid:
    """One row from each run of lines that come in their turn. A damaged line ends its row."""
    known = np.flatnonzero(turns >= 0)
    damaged = strays.get(Stray.GARBLED, known[:0])
    is_start = (np.diff(turns[known], prepend=len(parts)) <= 0) | (
        np.diff(np.searchsorted(damaged, known), prepend=0) > 0
    )
    rows = np.cumsum(is_start) - 1
    columns: list[pl.Series] = []
    for turn, (part, shape) in enumerate(zip(parts, log.shapes, strict=True)):
        own = turns[known] == turn
        sources = pl.repeat(None, int(rows[-1]) + 1, dtype=pl.Int64, eager=True).scatter(rows[own], known[own])
        columns += [column.gather(sources) for column in part.get_columns()[shape.stamps if turn else 0 :]]
    notes = [f"Read each {len(parts)} lines as one row, starting at '{headers[0][log.shapes[0].stamps]}'."]
    skipped = np.sort(np.concatenate([known[:0], *strays.values()]))
    if len(skipped := skipped[skipped > known[0]]):
        notes.append(f"Skipped {counted(len(skipped), 'line of another shape')} ({listed(skipped + 1)}).")
    cells = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return CellGrid(
        cells,
        known[is_start] + 1,
        pl.Series(known[:0]),
        int(known[0]),
        headers,
        numbers=numbers,
        notes=tuple(notes),
    )


def _stray_of(line: str, shapes: Sequence[LineShape], absent: Collection[str]) -> Stray | None:
    """A damaged row starts as a row does, or has no word that a row lacks."""
    if not line.strip():
        return None
    known = " ".join([*(text for shape in shapes for text in shape.fixed), *absent, "nan"])
    known += " ".join(slot.text for shape in shapes for slot in shape.slots if slot.kind is SlotKind.WORD)
    content = re.sub(rf"^\W*(?:{TIME})", "", line)
    is_known = all(word in known for word in _WORDS.findall(_NUMBERS.sub(" ", content)))
    if is_known and re.search(r"\w", content):
        return Stray.GARBLED
    return Stray.GARBLED if any(_starts_as_row(line, shape) for shape in shapes) else Stray.MESSAGE


def _starts_as_row(line: str, shape: LineShape) -> bool:
    """Whether the `masked` line has the shape's prefix and a number. Unlabelled, "3 sensors" has not."""
    prefix = re.sub(r"\[0-9\]|(\d)", lambda found: "0" if found[1] else found[0], shape.prefix)
    has_label = shape.labels[shape.stamps] and not shape.stamps
    return bool(re.match(prefix + r"[-+]?[\d.]+" + ("" if has_label else r"(?![\d.]|\s+[^\W\d])"), line))


def _header(above: Sequence[str], log: Log) -> tuple[int, list[list[str]]]:
    """How many lines come before the table, and rows of names for the values."""
    labels = [label for shape in log.shapes for label in _labels(shape)]
    shape = log.shapes[0]
    if len(log.shapes) == 1 and not any(shape.labels[shape.stamps + 1 :]):
        for index in reversed(range(len(above))[-_HEADER_LINES:]):
            if names := _names(above[index].strip(), shape):
                return index, [names, labels]
    return len(above), [
        labels,
        [label.rpartition(" ")[2] if " " in label and not label[-1].isdigit() else "" for label in labels],
    ]


def _names(line: str, shape: LineShape) -> list[str]:
    """The names in a line that has a word wherever the rows have a value."""
    count = len(shape.slots) - shape.stamps
    if count == 1 and shape.labels[-1]:
        return []
    if own := re.match(shape.prefix, line):
        line = line[own.end() :]
    else:
        line = re.sub(rf"^.*(:\s|>|{TIME})[^\w\"]*|^[^\w\"]+", "", line)
    separator = next((mark for mark in ",;|\t" if mark in "".join(shape.fixed[shape.stamps + 1 : -1])), None)
    names = [name.strip(" \"'") for name in line.strip().removesuffix(shape.key[-1]).split(separator)]
    is_header = len(names) == count and all(kind_of(name) == CellKind.TEXT for name in names)
    return names if is_header and not line.endswith((".", "!")) else []


def _labels(shape: LineShape) -> list[str]:
    """A name for each value. Those that share a label, as in "acc: 1, 2, 3", are told apart by unit or number."""
    groups: list[tuple[str, list[str]]] = []
    for label, unit in list(zip(shape.labels, shape.units, strict=True))[shape.stamps :]:
        if label or not groups:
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
