"""The rows of a table that a fit uses, and an account of those that it leaves out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mcufit.errors import McufitError, located
from mcufit.exact.expression import Apply, Expression, parse, walk
from mcufit.exact.real import REALS, rational
from mcufit.fits.trained.cells import Cells, extremes, in_each_row, is_before, with_gaps
from mcufit.fits.trained.inversion import columns_read
from mcufit.recording import exact_counts
from mcufit.spec.channel import Input
from mcufit.spec.trained import Trained
from mcufit.tables.column import Column, Mask
from mcufit.tables.markers import Missing
from mcufit.tables.notes import counted, listed
from mcufit.tables.table import DataTable, rationals

MARGIN = Fraction(1, 10)
"""How far a range may reach beyond the data, as a share of the data's span."""

_HALF = Fraction(1, 2)


@dataclass(frozen=True, eq=False)
class Rows:
    """Each input's value and the target in the rows that are used."""

    path: Path
    lines: NDArray[np.int64]
    values: Mapping[str, Cells]
    target: Cells
    target_name: str
    covered: Mapping[str, tuple[int, int]]  # each input's least and greatest count
    left_out: Mapping[str, int]  # how many rows, by reason
    notes: tuple[str, ...]
    columns: Mapping[str, Column]  # of the table, that those came from


def usable_rows(table: DataTable, trained: Trained, inputs: Mapping[str, Input]) -> Rows:
    """The rows with a target and a reading of every input. Counts are not rounded: that would only add noise."""
    assert trained.target is not None
    read = _ColumnReader(table, trained.missing)
    with located("trained.target"):
        target_name, target, kept = _target(read, trained.target)
    left_out = {"the target has no reading": ~kept}
    values = {}
    for name, channel in inputs.items():
        values[name], present = _input(read, name, channel)
        for mark in channel.missing:
            present &= ~_rounds_within(values[name], channel, mark, mark)
        inside = _rounds_within(values[name], channel, *channel.range)
        left_out[f"{name} has no reading"] = kept & ~present
        left_out[f"{name} lies outside its range"] = kept & present & ~inside
        kept = kept & present & inside
    lines = {reason: table.lines[rows] for reason, rows in left_out.items() if rows.any()}
    notes = tuple(
        f"Left out {counted(len(found), 'row')} where {reason} ({listed(found, most=3)})."
        for reason, found in lines.items()
    )
    if not kept.any():
        cure = " ".join([*notes, "Check each input's column, scale, offset and range, which is in counts."])
        raise McufitError(f"no row of {table.path.name} can be used", cure, where="inputs")
    values = {name: cells[kept] for name, cells in values.items()}
    return Rows(
        table.path,
        table.lines[kept],
        values,
        target[kept],
        target_name,
        {name: _counts_covered(values[name], channel) for name, channel in inputs.items()},
        {reason: len(found) for reason, found in lines.items()},
        table.notes + notes,
        {table.names[index]: column[kept] for index, column in read.columns.items()},
    )


class _ColumnReader:
    """Reads a table's columns, and keeps those that were read."""

    def __init__(self, table: DataTable, missing: Missing) -> None:
        self.table, self.missing = table, missing
        self.columns: dict[int, Column] = {}

    def column(self, name: str | int) -> tuple[Column, Mask]:
        index = self.table.find(name)
        self.columns[index], present = self.table.readings(index, self.missing)
        return self.columns[index], present


def require_covered(rows: Rows, inputs: Mapping[str, Input]) -> None:
    """Refuse a range that reaches well beyond the data, where a fitted curve is a guess."""
    for name, channel in inputs.items():
        least, greatest = rows.covered[name]
        margin = max(Fraction(1), (greatest - least) * MARGIN)
        if channel.low < least - margin or channel.high > greatest + margin:
            raise McufitError(
                f"[{channel.low}, {channel.high}] reaches well beyond the data: "
                f"the rows used run from {least} to {greatest} counts",
                f"Use [{least}, {max(greatest, least + 1)}], add data, or set extrapolate = true in [trained].",
                where=f"inputs.{name}.range",
            )


def _input(read: _ColumnReader, name: str, channel: Input) -> tuple[Cells, Mask]:
    if not channel.counts:
        return read.column(name if channel.column is None else channel.column)
    counts, present = with_gaps(exact_counts(read.table, name, channel, read.missing))
    for column in filter(read.table.named, columns_read(channel)):
        read.column(column)
    return counts * rational(channel.scale) + rational(channel.offset), present


def _rounds_within(values: Cells, channel: Input, low: int, high: int) -> Mask:
    """Which values have a nearest count from `low` to `high`. A tie rounds up."""
    first, beyond = (channel.offset + channel.scale * edge for edge in (low - _HALF, high + _HALF))
    sign = 1 if channel.scale > 0 else -1
    return ~is_before(values, first, sign) & is_before(values, beyond, sign)


def _counts_covered(values: Cells, channel: Input) -> tuple[int, int]:
    counts = [round((value - channel.offset) / channel.scale) for value in extremes(values)]
    return min(counts), max(counts)


def _target(read: _ColumnReader, target: str | int) -> tuple[str, Cells, Mask]:
    table = read.table
    formula = _formula(table, target)
    if formula is None:
        return table.names[table.find(target)], *read.column(target)
    names = sorted(formula.names - REALS.constants.keys())
    columns = {name: rationals(*read.column(name)) for name in names}
    return formula.text, *with_gaps(in_each_row(formula, columns, table.lines, table.path))


def _formula(table: DataTable, target: str | int) -> Expression | None:
    """The target as an expression in columns, if it is one and names no column itself."""
    if isinstance(target, int) or table.named(target):
        return None
    try:
        formula = parse(target)
    except McufitError:
        return None
    names = formula.names - REALS.constants.keys()
    if not names:  # a constant, unless it is a column's number
        return None if re.fullmatch(r"\s*[-+]?[0-9]+\s*", target) else formula
    # With no number and no column in it, such as `Temp (C)`, it is more likely a mistyped name.
    telling = any(map(table.named, names)) or any(isinstance(node, Fraction) for node in walk(formula.root))
    return formula if isinstance(formula.root, Apply) and telling else None
