"""From a column of text to exact numbers."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import count
from math import floor, log10

import numpy as np
import polars as pl

from mcufit.tables.column import CellError, Column, Floats, Mask
from mcufit.tables.spelling import HEXADECIMAL, MINUS, NO_READING, WITH_COMMA, WITH_POINT, CellKind, kind_of
from mcufit.tables.times import seconds_of

_FLOAT_DIGITS = 15  # decimals this short never share a float
_EXACT_POWERS = 22  # of ten, in a float
_WIDE_DIGITS = 38
_MAX_CELL = 400
_FIRST_ROWS = 100
_BLOCK_ROWS = 1 << 15
_LIMIT = 1e300


def parse_numbers(cells: pl.Series, marks: Collection[str], absent: Collection[str]) -> tuple[Column, Mask]:
    """The exact values, with zero for no reading, and which rows have a reading.

    `marks` are the decimal marks that the rest of the file uses, and `absent` are more words for no reading.
    """
    cells, values, present = parse_floats(cells, marks, absent)
    return _exact(cells, values, _largest(values)), present


def parse_floats(
    cells: pl.Series, marks: Collection[str], absent: Collection[str]
) -> tuple[pl.Series, Floats, Mask]:
    """The cells as a program would write them, the float nearest to each, and which rows have a reading."""
    floats = _floats(cells)
    if "," in marks or absent or floats.null_count() > cells.null_count():
        cells = _plain(cells, floats, marks, absent)
        floats = cells.cast(pl.Float64, strict=False)
    values = floats.to_numpy(writable=True)
    present = ~np.isnan(values)
    if not present.all():
        values = np.where(present, values, 0.0)
        cells = cells.set(pl.Series(~present), "0")
    if _largest(values) > _LIMIT:
        huge = floats.fill_nan(0).abs() > _LIMIT
        raise CellError(huge, "is infinite or past the limit of 1e300", "Correct or empty the cell.", is_word=True)
    return cells, values, present


def _floats(cells: pl.Series) -> pl.Series:
    """Null where a cell is no plain number. Counts are the usual cells, and parse twice as fast as integers."""
    for some in (cells.head(_FIRST_ROWS), cells):
        if (integers := some.cast(pl.Int64, strict=False)).null_count() > some.null_count():
            return cells.cast(pl.Float64, strict=False)
    return integers.cast(pl.Float64)


def _largest(values: Floats) -> float:
    return max(-float(values.min(initial=0)), float(values.max(initial=0)))


def _plain(cells: pl.Series, floats: pl.Series, marks: Collection[str], absent: Collection[str]) -> pl.Series:
    """The cells as a program would write them. Only those that need it are worked on."""
    odd = floats.is_null() & cells.is_not_null()
    if absent:
        odd |= cells.is_in(list(absent)).fill_null(False)
    if "," in marks or cells.filter(odd).str.contains(",", literal=True).any():
        odd = cells.is_not_null()
    text = cells.filter(odd).str.strip_chars(' \t\r"')
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFKC").str.replace_all(MINUS, "-").str.strip_chars()
    text = text.set(text.str.contains(f"^(?:{NO_READING})$") | text.is_in(list(absent)), None)
    try:
        text = seconds_of(text) if _are_times(text, floats) else _with_points(text, marks)
    except CellError as error:
        error.row = int(odd.arg_true()[error.row])
        raise
    return cells.clone().scatter(odd.arg_true(), text)


def _are_times(text: pl.Series, floats: pl.Series) -> bool:
    """Whether the column starts with a time, and has no plain number."""
    first = text.drop_nulls().first()
    return isinstance(first, str) and kind_of(first) == CellKind.DATE and not floats.is_not_nan().any()


def _with_points(text: pl.Series, marks: Collection[str]) -> pl.Series:
    only_commas = set(marks) == {","} and not text.str.contains(".", literal=True).any()
    if only_commas or "," not in marks:  # most columns need no closer look
        simple = text.str.replace(",", ".", literal=True) if only_commas else text
        if simple.cast(pl.Float64, strict=False).null_count() == text.null_count():
            return simple
    point, comma = (text.str.contains(f"^(?:{pattern})$") for pattern in (WITH_POINT, WITH_COMMA))
    if (unreadable := ~(point | comma)).any():
        if (is_hexadecimal := text.str.contains(f"^{HEXADECIMAL}$").fill_null(False)).any():
            values = text.str.replace("0[xX]", "").str.to_integer(base=16, strict=False)
            return _with_points(values.cast(pl.String).zip_with(is_hexadecimal, text), marks)
        cure = "Write a plain number, or leave the cell empty."
        if text.filter(unreadable).str.contains("^[0-9A-Fa-f]+$").all() and unreadable.sum() > 1:
            cure = "If these are hexadecimal, write 0x before each."
        raise CellError(unreadable, "is not a number", cure, is_word=True)
    only_point, only_comma = point & ~comma, comma & ~point
    if only_point.any() and only_comma.any():
        rarer = only_point if only_point.sum() < only_comma.sum() else only_comma
        raise CellError(rarer, "has another decimal mark than the rest of its column", "Use one mark throughout.")
    if only_point.any() or only_comma.any():
        uses_comma = only_comma.any()
    else:
        # Only numbers such as 1,234 and 1.234 are left, which the rest of the file must settle.
        has_comma, has_point = (text.str.contains(mark, literal=True) for mark in ",.")
        uses_comma = has_comma.any() and "," in marks
        unsure = has_comma if len(marks) != 1 or has_point.any() else has_comma & False
        if (unsure := unsure | (has_point & (set(marks) == {","}))).any():
            cure = "Save the numbers with a decimal point and no thousands separator."
            raise CellError(unsure, "could have a decimal mark or a thousands separator", cure)
    grouping = "[. '’]" if uses_comma else "[, '’]"
    if text.str.contains(grouping).any():
        text = text.str.replace_all(grouping, "")
    return text.str.replace(",", ".", literal=True) if uses_comma else text


def _exact(cells: pl.Series, values: Floats, largest: float) -> Column:
    if largest == 0:
        return Column((values,))
    lengths = cells.str.len_bytes()
    longest = int(lengths.max())  # type: ignore[arg-type]
    if longest > _MAX_CELL:
        raise CellError(lengths > _MAX_CELL, f"is longer than the limit of {_MAX_CELL} characters", "Round it.")
    whole_digits = floor(log10(largest) + 1e-9) + 1
    if longest <= _FLOAT_DIGITS and (column := _from_floats(values, _FLOAT_DIGITS - whole_digits)) is not None:
        return column
    sizes = np.abs(values)
    smallest = sizes.min() or sizes.min(where=sizes > 0, initial=largest)  # the mask is the slow way
    places = max(0, longest - 1 - floor(log10(smallest) - 1e-9))  # no cell can have more
    if max(whole_digits, 0) + places < _WIDE_DIGITS:
        with suppress(pl.exceptions.InvalidOperationError):  # an exponent of many digits
            return _from_wide(cells, places)
    # A cell too small for a float, such as 1e-999999, counts as zero: its fraction would not fit in memory.
    exact = (Fraction(Decimal(cell) if value else 0) for cell, value in zip(cells, values, strict=True))
    return Column.of_fractions(list(exact))


def _from_floats(values: Floats, most_places: int) -> Column | None:
    """The short decimals that these floats came from, if one power of ten makes them all whole."""
    places, limit = 0, min(most_places, _EXACT_POWERS)
    for block in _blocks(len(values)):
        while not np.array_equal(np.rint(values[block] * 10.0**places) / 10.0**places, values[block]):
            if (places := places + 1) > limit:
                return None
    if places > limit:
        return None
    values *= 10.0**places
    return Column((np.rint(values, out=values),), Fraction(1, 10**places))


def _from_wide(cells: pl.Series, places: int) -> Column:
    """Through 128-bit integers."""
    parts: list[Floats] = []
    for block in _blocks(len(cells)):
        rest = cells[block].cast(pl.Decimal(_WIDE_DIGITS, places)).to_physical()
        for index in count():
            if index == len(parts):
                parts.append(np.zeros(len(cells)))
            part = rest.cast(pl.Float64)
            parts[index][block] = part.to_numpy()
            if np.abs(parts[index][block]).max() < 2**53:
                break
            rest -= part.cast(pl.Int128)
    return Column(tuple(parts), Fraction(1, 10**places))


def _blocks(rows: int) -> Iterator[slice]:
    """Temporaries of this size stay in the cache, where whole columns would each take fresh pages."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))
