"""From all the lines of a log to its cells."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from mcufit.tables.grid import CellGrid, Indices, Stray, column_names, judged
from mcufit.tables.logs.labels import log_headers
from mcufit.tables.logs.patterns import line_pattern
from mcufit.tables.logs.search import Log
from mcufit.tables.logs.shapes import LineShape
from mcufit.tables.logs.strays import log_stray
from mcufit.tables.text import FileText


def log_grid(file: FileText, log: Log, absent: Collection[str]) -> CellGrid:
    """A line of another shape gets a row too, with its text in the first cell, as it would in a table."""
    parts = [_extracted(file.lines, shape) for shape in log.shapes]
    turns = np.full(len(file.lines), -1)  # which of the shapes each line has
    for turn, part in enumerate(parts):
        turns[(turns < 0) & part.to_series().is_not_null().to_numpy()] = turn
    first, stamps = int((turns >= 0).argmax()), log.shapes[0].stamps
    top, headers = log_headers(file.head, first, log.shapes)
    start = min(first, top + 1)
    others = start + np.flatnonzero(turns[start:] < 0)
    strays = judged(file.lines.gather(others), others, lambda line: log_stray(line, log.shapes, absent))

    columns, lines, notes = parts[0].slice(start).get_columns(), np.arange(start, len(turns)), []
    if len(parts) > 1:
        columns, lines = _joined(parts, log.shapes, turns, others, strays.get(Stray.GARBLED, others[:0]))
        # The row that such a line belongs to has its place already.
        strays = {Stray.MESSAGE: np.sort(np.concatenate([others[:0], *strays.values()]))}
        leader = next(filter(None, log.shapes[0].labels[stamps:] + log.shapes[0].units))
        notes.append(f"Read each {len(parts)} lines as one row, starting at '{leader}'.")
    if len(others):
        columns[0] = columns[0].scatter(np.searchsorted(lines, others), file.lines.gather(others))
    return CellGrid(
        cells=pl.DataFrame(dict(zip(column_names(len(columns)), columns, strict=False))),
        lines=lines + 1,
        unusual=pl.Series(np.searchsorted(lines, others)),
        title_lines=top,
        headers=headers,
        strays={stray: np.searchsorted(lines, found) for stray, found in strays.items()},
        unfinished=file.unfinished,
        numbers=log.numbers or (*[None] * stamps, *range(1, len(columns) - stamps + 1)),
        notes=tuple(notes),
    )


def _extracted(lines: pl.Series, shape: LineShape) -> pl.DataFrame:
    """A column for each slot. A line of another shape has null in them all."""
    line = pl.col(lines.name)
    quick = line.str.extract_groups(line_pattern(shape, plain=True)).struct.unnest()
    cells = lines.to_frame().lazy().select(quick).collect(engine="streaming")
    if not cells.to_series().null_count():
        return cells
    rest = pl.when(cells.to_series().is_null()).then(line).str.extract_groups(line_pattern(shape, plain=False))
    others = lines.to_frame().select(rest.struct.unnest())
    return pl.DataFrame([column.fill_null(other) for column, other in zip(cells, others, strict=True)])


def _joined(
    parts: Sequence[pl.DataFrame], shapes: Sequence[LineShape], turns: Indices, others: Indices, damaged: Indices
) -> tuple[list[pl.Series], Indices]:
    """One row from each run of lines that come in their turn, and the line where each row starts.

    A damaged line ends its row, so that values from two readings are not paired.
    """
    known = np.flatnonzero(turns >= 0)
    is_start = np.diff(turns[known], prepend=len(parts)) <= 0
    is_start |= np.diff(np.searchsorted(damaged, known), prepend=0) > 0
    lines = np.sort(np.concatenate([known[is_start], others]))
    rows = np.searchsorted(lines, known[is_start])[np.cumsum(is_start) - 1]
    columns: list[pl.Series] = []
    for turn, (part, shape) in enumerate(zip(parts, shapes, strict=True)):
        own = turns[known] == turn
        sources = pl.repeat(None, len(lines), dtype=pl.Int64, eager=True).scatter(rows[own], known[own])
        columns += [column.gather(sources) for column in part.get_columns()[shape.stamps if turn else 0 :]]
    return columns, lines
