"""The rows of a table that a fit uses, and an account of those that it leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from mcufit.algebra.expression import Apply, Expression, parse
from mcufit.algebra.real import REALS, Real, UndefinedError, midpoint, rational, value_of
from mcufit.errors import McufitError, located
from mcufit.recording import exact_counts
from mcufit.spec.channel import Input
from mcufit.spec.trained import Trained
from mcufit.tables.body import counted, listed
from mcufit.tables.reader import DataTable

MARGIN = Fraction(1, 10)
"""How far a range may reach beyond the data, as a share of the data's span."""
_HALF = fmpq(1, 2)


@dataclass(frozen=True, eq=False)
class Rows:
    """Each input's value and the target in the rows that are used."""

    path: Path
    lines: NDArray[np.int64]
    values: Mapping[str, Sequence[Real]]
    target: Sequence[Real]
    target_name: str
    covered: Mapping[str, tuple[int, int]]  # each input's least and greatest count
    left_out: Mapping[str, Sequence[int]]  # the lines, by reason
    notes: tuple[str, ...]


def usable_rows(table: DataTable, trained: Trained, inputs: Mapping[str, Input]) -> Rows:
    """The rows with a target and a reading of every input. Counts are not rounded: that would only add noise."""
    with located("trained.target"):
        target_name, target = _target(table, trained)
    reasons: list[str | None] = ["the target has no reading" if value is None else None for value in target]
    exact: dict[str, list[Any]] = {}
    for name, channel in inputs.items():
        exact[name] = exact_counts(table, name, channel, trained.missing)
        low, high = channel.low - _HALF, channel.high + _HALF
        marks = [(mark - _HALF, mark + _HALF) for mark in channel.missing]
        for row, count in enumerate(exact[name]):
            if count is None or (marks and any(under <= count < over for under, over in marks)):
                reasons[row] = reasons[row] or f"{name} has no reading"
            elif count < low or count >= high:
                reasons[row] = reasons[row] or f"{name} lies outside its range"
    kept = [row for row, reason in enumerate(reasons) if reason is None]
    left_out: dict[str, list[int]] = {}
    for reason, line in zip(reasons, table.lines.tolist(), strict=True):
        if reason:
            left_out.setdefault(reason, []).append(line)
    notes = tuple(
        f"Left out {counted(len(lines), 'row')} where {reason} ({listed(lines, most=3)})."
        for reason, lines in left_out.items()
    )
    if not kept:
        cure = " ".join([*notes, "Check each input's column, scale, offset and range, which is in counts."])
        raise McufitError(f"no row of {table.path.name} can be used", cure, where="inputs")
    values: dict[str, list[Real]] = {}
    covered = {}
    for name, channel in inputs.items():
        offset, scale = rational(channel.offset), rational(channel.scale)
        counts: list[Any] = [exact[name][row] for row in kept]
        values[name] = [offset + scale * count for count in counts]
        covered[name] = _whole(min(counts)), _whole(max(counts))
    used = [value for value, reason in zip(target, reasons, strict=True) if value is not None and not reason]
    return Rows(table.path, table.lines[kept], values, used, target_name, covered, left_out, table.notes + notes)


def require_covered(rows: Rows, inputs: Mapping[str, Input]) -> None:
    """Refuse a range that reaches well beyond the data, where a fitted curve is a guess."""
    for name, channel in inputs.items():
        least, greatest = rows.covered[name]
        margin = max(Fraction(1), (greatest - least) * MARGIN)
        if channel.low < least - margin or channel.high > greatest + margin:
            raise McufitError(
                f"[{channel.low}, {channel.high}] reaches well beyond the data, "
                f"which run from {least} to {greatest} counts",
                f"Use [{least}, {max(greatest, least + 1)}], add data, or set extrapolate = true in [trained].",
                where=f"inputs.{name}.range",
            )


def in_each_row(
    expression: Expression, columns: Mapping[str, Sequence[Real | None]], lines: NDArray[np.int64], path: Path
) -> list[Any]:
    """The expression's value in each row, or None where a cell that it needs is None."""
    used = {name: cells for name, cells in columns.items() if name in expression.names}
    if not used:
        return [value_of(expression, {})] * len(lines)
    if isinstance(expression.root, str):
        return list(used[expression.root])
    results: list[Real | None] = []
    try:
        for cells in zip(*used.values(), strict=True):
            known = {name: cell for name, cell in zip(used, cells, strict=True) if cell is not None}
            results.append(value_of(expression, known) if len(known) == len(used) else None)
    except UndefinedError:
        raise McufitError(
            f"{expression.text} is infinite or undefined at line {lines[len(results)]} of {path.name}",
            "Leave that row out, by an input's range or by missing.",
        ) from None
    return results


def _whole(count: Any) -> int:
    return round(midpoint(count))


def _target(table: DataTable, trained: Trained) -> tuple[str, Sequence[Real | None]]:
    assert trained.target is not None
    formula = _formula(table, trained.target)
    if formula is None:
        index = table.find(trained.target)
        return table.names[index], table.values(index, trained.missing)
    names = sorted(formula.names - REALS.constants.keys())
    columns = {name: table.values(table.find(name), trained.missing) for name in names}
    return formula.text, in_each_row(formula, columns, table.lines, table.path)


def _formula(table: DataTable, target: str | int) -> Expression | None:
    """The target as an expression in columns, if it is one and names no column itself."""
    if isinstance(target, int) or table.named(target):
        return None
    try:
        formula = parse(target)
    except McufitError:
        return None
    names = formula.names - REALS.constants.keys()
    return formula if isinstance(formula.root, Apply) and any(map(table.named, names)) else None
