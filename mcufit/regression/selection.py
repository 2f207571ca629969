"""Which columns and rows of a file take part in a fit."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mcufit.errors import McufitError
from mcufit.tables.column import Column
from mcufit.tables.markers import Missing
from mcufit.tables.notes import counted, listed
from mcufit.tables.table import DataTable


@dataclass(frozen=True, eq=False)
class DataSource:
    """Where a fit's data came from."""

    path: Path
    references: Mapping[str, str | int]  # how a spec finds each column in use
    missing: Missing
    lines: NDArray[np.int64]  # of the rows in use
    left_out: NDArray[np.int64]  # the lines of those with no reading
    notes: tuple[str, ...]


def select(
    table: DataTable,
    target: str | int,
    inputs: Sequence[str | int] | None,
    missing: Missing,
    on_progress: Callable[[float], object],
) -> tuple[dict[str, Column], DataSource]:
    """The target's column and then each input's, in the rows where all of them have a reading."""
    indices = [table.find(target)]
    notes = list(table.notes)
    if inputs is None:
        # A column with no name among named ones is the row numbers that pandas and R write.
        indices += [
            i for i in table.numeric() if i != indices[0] and (i or table.titles[0] or not table.has_names)
        ]
        if len(indices) < 2 and len(times := [i for i in table.times() if i != indices[0]]) == 1:
            indices += times
        unused = [
            name if table.titles[i] else str(table.numbers[i])
            for i, name in enumerate(table.names)
            if i not in indices and table.numbers[i] and (table.titles[i] or not i)
        ]
        if len(indices) < 2 and unused:
            cause = f"besides the target, there are no plain numbers in {listed(unused, 'column')}"
            raise McufitError(cause, "Write inputs without units, or name them with --inputs.")
        if unused:
            notes.append(f"Not used, as an input needs numbers and a name: {listed(unused, 'column')}.")
    else:
        indices += map(table.find, inputs)
    if len(indices) < 2:
        raise McufitError("there is no column besides the target", "Add one to fit it to, such as the time.")
    if repeated := [index for place, index in enumerate(indices) if index in indices[:place]]:
        role = "both the target and an input" if repeated[0] == indices[0] else "an input twice"
        raise McufitError(f"'{table.names[repeated[0]]}' is {role}", "Name each column once.")

    notes += [f"Read '{table.names[i]}' as seconds from its first row." for i in table.times() if i in indices]
    columns, complete = {}, np.ones(table.rows, dtype=bool)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        read = pool.map(lambda index: table.readings(index, missing), indices)
        for index, (column, present) in zip(indices, read, strict=True):
            if not present.any():
                raise McufitError(f"the column '{table.names[index]}' has no readings", "Choose another.")
            columns[table.names[index]] = column
            complete &= present
            on_progress(1 / len(indices))
    if len(left_out := table.lines[~complete]):
        columns = {name: column[complete] for name, column in columns.items()}
        notes.append(f"Left out {counted(len(left_out), 'row')} with no reading ({listed(left_out)}).")
    references = {table.names[index]: table.reference(index) for index in indices}
    return columns, DataSource(table.path, references, missing, table.lines[complete], left_out, tuple(notes))
