"""A window's `times`, `variables` and `weights`, where a spec takes them from a table."""

from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from mcufit.errors import McufitError
from mcufit.spec.values import ColumnName, Table
from mcufit.spec.window import MAX_SAMPLES

if TYPE_CHECKING:
    from mcufit.tables.table import DataTable


class FileColumn(Table):
    """`{ data = "file.csv", column = "t" }`. The column's name defaults to the variable's."""

    data: str = Field(description="The table's path, from the spec's folder.")
    column: ColumnName | None = Field(
        default=None, description="A name, or a number from 1. By default t, weights or the variable's name."
    )


class SeriesFiles:
    """The tables that one spec names, each read once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.tables: dict[Path, DataTable] = {}

    def series(self, source: FileColumn, name: str) -> list[Fraction]:
        """One value for each sample. No row can be left out, as that would move the samples after it."""
        from mcufit.tables.reader import read_table  # polars would double the time of most runs

        if (path := self._folder / source.data) not in self.tables:
            self.tables[path] = read_table(path)
        table = self.tables[path]
        if table.rows > MAX_SAMPLES:
            cause = f"{table.rows} rows are past a window's limit of {MAX_SAMPLES}"
            raise McufitError(cause, "Keep one row for each sample.", file=path)
        is_only = source.column is None and len(table.names) == 1
        index = 0 if is_only else table.find(name if source.column is None else source.column)
        column, present = table.readings(index)
        if not present.all():
            where = table.place(int(present.argmin()), index)
            raise McufitError("there is no value", "A window needs one for each sample.", where=where, file=path)
        return column.fractions()
