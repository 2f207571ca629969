"""A table of readings: its columns by name or number, as exact numbers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from flint import fmpq
from numpy.typing import NDArray

from mcufit.errors import McufitError, located, suggest
from mcufit.tables.column import CellError, Column, Floats, Mask
from mcufit.tables.markers import Missing, words_of
from mcufit.tables.numbers import parse_floats, parse_numbers
from mcufit.tables.spelling import CellKind, TextRow, decimal_mark, kind_of, tidy

_SAMPLE_CELLS = 2000


@dataclass(frozen=True, eq=False)
class DataTable:
    """The rows of a file's table. Columns are indexed from 0 here, and numbered from 1 for users."""

    path: Path
    cells: pl.DataFrame
    lines: NDArray[np.int64]  # each row's line in the file
    headers: tuple[TextRow, ...]
    separator: str | None
    notes: tuple[str, ...]  # what was skipped
    line_noun: str = "line"  # what `lines` counts
    given_numbers: tuple[int | None, ...] = ()
    marker_option: str = "--missing"  # how the user names marks of no reading

    @property
    def rows(self) -> int:
        return self.cells.height

    @cached_property
    def titles(self) -> tuple[str, ...]:
        """What the header says above each column, which may be nothing."""
        given = self.headers[0] if self.headers else ()
        return tuple(given[index] if index < len(given) else "" for index in range(self.cells.width))

    @cached_property
    def numbers(self) -> tuple[int | None, ...]:
        """The number by which users know each column. A log's time stamp has none."""
        return self.given_numbers or tuple(range(1, self.cells.width + 1))

    @property
    def has_names(self) -> bool:
        return any(title for title, number in zip(self.titles, self.numbers, strict=True) if number)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A name of its own for each column."""
        uses = Counter(self.titles)
        return tuple(
            f"column{number}" if not title else title if uses[title] == 1 or not number else f"{title} [{number}]"
            for number, title in zip(self.numbers, self.titles, strict=True)
        )

    def find(self, column: str | int) -> int:
        """The index of the column with this name, in any case, or this number."""
        matches = self.named(column) if isinstance(column, str) else []
        if len(matches) > 1:
            numbers = " and ".join(str(self.numbers[index]) for index in matches)
            raise McufitError(f"columns {numbers} are all named '{column}'", "Give its number.", file=self.path)
        if matches:
            return matches[0]
        known = [number for number in self.numbers if number]
        span = f"from 1 to {len(known)}" if known[-1] == len(known) else f"as {', '.join(map(str, known))}"
        if re.fullmatch(r"\s*[-+]?[0-9]{1,9}\s*", str(column)):
            if int(column) in known:
                return self.numbers.index(int(column))
            cure = f"Columns are numbered {span}."
        elif self.has_names:
            cure = suggest(str(column), self.names)
        else:
            cure = f"The table has no header: give a number {span}."
        raise McufitError(f"there is no column '{column}'", cure, file=self.path)

    def reference(self, index: int) -> str | int:
        """What `find` takes for the column: its title if no other has it, or else its number."""
        number = self.numbers[index]
        return number if number and self.titles[index] != self.names[index] else self.titles[index]

    def named(self, name: str) -> list[int]:
        """The columns that answer to the name, by the strictest comparison that finds any."""
        comparisons: tuple[Callable[[str], str], ...] = (str.strip, _folded, _without_unit)
        for row in (self.names, *self.headers):
            for simplify in comparisons:
                wanted = _folded(name) if simplify is _without_unit else simplify(name)
                found = [i for i, cell in enumerate(row[: len(self.names)]) if simplify(cell) == wanted]
                if found and wanted:
                    return found
        return []

    def numeric(self) -> list[int]:
        """The columns that hold numbers rather than words, times, or a few settings beside the table."""
        return [
            index
            for index, count in enumerate(self._kinds)
            if count[CellKind.NUMBER]
            and 2 * count[CellKind.NUMBER] >= count[CellKind.TEXT] + count[CellKind.DATE] + count[CellKind.DRESSED]
            and self.numbers[index]
            and (
                self.titles[index]
                or 2 * self.cells.to_series(index).null_count() < self.rows
                or not count[CellKind.TEXT]
            )
        ]

    def times(self) -> list[int]:
        """The columns of dates or times of day, which are read as seconds from the first."""
        return [index for index, count in enumerate(self._kinds) if 2 * count[CellKind.DATE] > count.total()]

    def readings(self, index: int, missing: Missing | None = None) -> tuple[Column, Mask]:
        """A column's exact values, and which rows have one. `missing` is None if the user can give none."""
        with self._parsing(index, missing) as cells:
            column, present = parse_numbers(cells, self._marks, words_of(missing))
        for marker in missing or ():
            if not isinstance(marker, str):
                present &= ~column.equals(marker)
        return column, present

    def floats(
        self, index: int, missing: Missing = ()
    ) -> tuple[Floats, Callable[[Mask], tuple[list[fmpq | None], NDArray[np.uint32]]]]:
        """The float nearest to each value, or NaN; and a way to the exact values of a few rows.

        That gives the distinct values, and which of them each of those rows has.
        """
        with self._parsing(index, missing) as cells:
            plain, values, present = parse_floats(cells, self._marks, words_of(missing))
        if len(missing) > len(words_of(missing)):
            present = self.readings(index, missing)[1]
        values[~present] = np.nan

        def exactly(rows: Mask) -> tuple[list[fmpq | None], NDArray[np.uint32]]:
            some = plain.filter(pl.Series(rows))
            distinct = some.unique().sort()
            try:
                with located(f"column '{self.names[index]}'", file=self.path):
                    exact = rationals(*parse_numbers(distinct, ".", ()))
            except CellError as error:
                raise self._refusal(error, int((plain == distinct[error.row]).arg_true()[0]), index) from None
            return exact, distinct.search_sorted(some).to_numpy()

        return values, exactly

    @contextmanager
    def _parsing(self, index: int, missing: Missing | None) -> Iterator[pl.Series]:
        try:
            with located(f"column '{self.names[index]}'", file=self.path):
                yield self.cells.to_series(index)
        except CellError as error:
            if error.is_word and missing is not None:
                error.cure += f" If it means no reading, name it with {self.marker_option}."
            raise self._refusal(error, error.row, index) from None

    def _refusal(self, error: CellError, row: int, index: int) -> McufitError:
        cause = f"'{self.cells[row, index].strip()[:40]}' {error.cause}"
        return McufitError(cause, error.cure, where=self.place(row, index), file=self.path)

    def values(self, index: int, missing: Missing = ()) -> list[fmpq | None]:
        """A column as rationals, with None for no reading."""
        return rationals(*self.readings(index, missing))

    def place(self, row: int, index: int) -> str:
        return f"{self.line_noun} {self.lines[row]}, column '{self.names[index]}'"

    @cached_property
    def _samples(self) -> list[Sequence[str]]:
        """Some cells from all along each column."""
        size = max(12, _SAMPLE_CELLS // self.cells.width)
        filled = (cells.drop_nulls() for cells in self.cells)
        return [list(map(cells.item, range(0, len(cells), len(cells) // size + 1))) for cells in filled]

    @cached_property
    def _kinds(self) -> list[Counter[CellKind]]:
        return [Counter(map(kind_of, sample)) for sample in self._samples]

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks in use. Spreadsheets separate with semicolons where the mark is a comma."""
        cells = [cell for sample in self._samples for cell in sample]
        marks = {mark for mark in map(decimal_mark, cells) if mark}
        if not marks and self.separator == ";" and any("," in c and kind_of(c) == CellKind.NUMBER for c in cells):
            return {","}
        return marks


def rationals(column: Column, present: Mask) -> list[fmpq | None]:
    unit = fmpq(column.unit.numerator, column.unit.denominator)
    pairs = zip(column.integers().tolist(), present.tolist(), strict=True)
    return [unit * integer if known else None for integer, known in pairs]


def _folded(name: str) -> str:
    return re.sub(r"[\s_()\[\]°\ufffd]|:$|(?<=\w)-(?=\w)", "", tidy(name)).casefold()


def _without_unit(name: str) -> str:
    return _folded(re.sub(r"[(\[].*[)\]]\s*$", "", name))
