"""A column of exact numbers: the table's own, which is fast, or an array of FLINT's where a formula made it."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import ceil, floor
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from mcufit.errors import McufitError
from mcufit.exact.expression import Expression
from mcufit.exact.real import Real, UndefinedError, midpoint, rational, value_of
from mcufit.tables.column import Column, Floats, Mask

Cells = Column | NDArray[np.object_]


def with_gaps(values: Sequence[Real | None]) -> tuple[NDArray[np.object_], Mask]:
    """The values with zero for each None, and which were not None."""
    cells = np.array([fmpq(0) if value is None else value for value in values], dtype=object)
    return cells, np.array([value is not None for value in values], dtype=bool)


def as_reals(cells: Cells) -> list[Real]:
    reals: list[Real] = (cells.integers() * rational(cells.unit) if isinstance(cells, Column) else cells).tolist()
    return reals


def as_floats(cells: Cells) -> Floats:
    return cells.floats() if isinstance(cells, Column) else cells.astype(np.float64)


def extremes(cells: Cells) -> tuple[Fraction, Fraction]:
    return cells.extremes if isinstance(cells, Column) else (midpoint(cells.min()), midpoint(cells.max()))


def is_before(cells: Cells, edge: Fraction, sign: int) -> Mask:
    """Which cells are less than the edge, or with a negative sign, greater."""
    if not isinstance(cells, Column):
        return cells < rational(edge) if sign > 0 else cells > rational(edge)
    answers = {sign * end < sign * edge for end in cells.extremes} if len(cells) else {False}
    if len(answers) == 1:
        return np.full(len(cells), answers.pop())
    return cells.integers() < ceil(edge / cells.unit) if sign > 0 else cells.integers() > floor(edge / cells.unit)


def in_each_row(
    expression: Expression, columns: Mapping[str, Sequence[Real | None]], lines: NDArray[np.int64], path: Path
) -> list[Any]:
    """The expression's value in each row, or None where a cell that it needs is None."""
    used = {name: cells for name, cells in columns.items() if name in expression.names}
    if not used:
        return [value_of(expression, {})] * len(lines)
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
