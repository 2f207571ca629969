"""From a table's columns to the counts that the chip would read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flint import arb, ctx, fmpq

from mcufit.batch import Floats, readings
from mcufit.errors import McufitError
from mcufit.exact.expression import Expression
from mcufit.exact.printing import nearest_float
from mcufit.exact.real import CONSTANT_BITS, REALS, Real, UndefinedError, midpoint, rational, value_of
from mcufit.kernel import SIGNAL
from mcufit.spec.channel import Channel, Input, Signal
from mcufit.tables.markers import Missing
from mcufit.tables.notes import counted, listed
from mcufit.tables.table import DataTable

_HALF = fmpq(1, 2)
_LARGEST = 10**300
_FLOAT_ERROR = 2.0**-50  # of a count that is worked out in floats, relative to the sizes that go into it


@dataclass(frozen=True)
class Recording:
    """Each channel's counts, row by row, with NaN for no reading."""

    counts: Mapping[str, Floats]
    rows: int
    notes: tuple[str, ...]


def read_recording(
    table: DataTable,
    channels: Mapping[str, Channel],
    *,
    column: str | int | None = None,
    every: int = 1,
    counts: bool = False,
    missing: Missing = (),
    samples_per_row: int = 1,
) -> Recording:
    """Every `every`th row of a table of physical values, or of raw `counts`. `column` is the signal's."""
    if not isinstance(every, int | np.integer) or every < 1:
        raise McufitError(f"every is {every}", "Use 1 or more, and a whole number.")
    if column is not None:
        if SIGNAL not in channels and len(channels) != 1:
            several = "signals" if any(isinstance(each, Signal) for each in channels.values()) else "inputs"
            cause = f"--column names one column, and there are several {several}"
            raise McufitError(cause, 'In the spec, give each its own, as in column = "NAME".')
        key = SIGNAL if SIGNAL in channels else next(iter(channels))
        channels = {**channels, key: channels[key].model_copy(update={"column": column})}
    recorded, notes = {}, list(table.notes)
    for key, channel in channels.items():
        if samples_per_row > 1:
            indices = _grid_columns(table, key, channel, samples_per_row)
            parts = [_column_counts(table, index, channel, missing, raw=counts) for index in indices]
            nearest, were_whole = np.column_stack([part[0] for part in parts]), all(part[1] for part in parts)
        else:
            nearest, were_whole = _nearest_counts(
                table, key, channel, missing, raw=counts, is_alone=len(channels) == 1
            )
        recorded[key] = nearest[::every].ravel()
        name = (
            "the signal" if key == SIGNAL else f"the {'signal' if isinstance(channel, Signal) else 'input'} {key}"
        )
        _require_usable(table.path, name, channel, recorded[key], raw=counts)
        notes += _notes(name, channel, recorded[key], table, every)
        notes += _clock_notes(name, channel, recorded[key])
        if not counts and _look_raw(channel, recorded[key]):
            notes.append(f"The values of {name} look like raw counts. If they are, add --counts.")
        if counts and not were_whole:
            notes.append(f"Some counts of {name} are not whole, and were rounded. Are they physical values?")
    if not np.all([readings(recorded[key], channel) for key, channel in channels.items()], axis=0).any():
        raise McufitError("no row has a usable reading in every column", "Check the ranges.", file=table.path)
    return Recording(recorded, len(table.lines[::every]), tuple(notes))


def _nearest_counts(
    table: DataTable, key: str, channel: Channel, missing: Missing, *, raw: bool, is_alone: bool
) -> tuple[Floats, bool]:
    """Each row's count, and whether none needed rounding."""
    if _formula(table, key, channel, raw=raw):
        with ctx.workprec(CONSTANT_BITS):
            exact = exact_counts(table, key, channel, missing, raw=raw)
        return _rounded(exact, channel), not any(isinstance(value, fmpq) and value.q != 1 for value in exact)
    return _column_counts(table, _column_of(table, key, channel, is_alone=is_alone), channel, missing, raw=raw)


def _column_counts(
    table: DataTable, index: int, channel: Channel, missing: Missing, *, raw: bool
) -> tuple[Floats, bool]:
    """Floats settle all but the values near a tie."""
    values, exactly = table.floats(index, missing)
    offset, scale = (0.0, 1.0) if raw else (nearest_float(channel.offset), nearest_float(channel.scale))
    with np.errstate(all="ignore"):
        estimates = (values - offset) / scale
        nearest = np.rint(estimates)
        misses = np.abs(estimates - nearest)
        doubts = (np.abs(values) + abs(offset)) * (_FLOAT_ERROR / np.abs(scale))
        unsure = ~((misses + doubts < 0.5) & (1 / _LARGEST < abs(scale) < _LARGEST)) & ~np.isnan(values)
        if _is_clock(channel):
            nearest %= 1 << channel.c_type.bits
    if unsure.any():
        distinct, which = exactly(unsure)
        nearest[unsure] = _rounded(_in_counts(distinct, channel, raw=raw), channel)[which]
    return nearest, not (misses > 0).any()


def _is_clock(channel: Channel) -> bool:
    return isinstance(channel, Input) and channel.clock


def _rounded(values: Sequence[Real | None], channel: Channel) -> Floats:
    def count(value: Real) -> int:
        whole = int(((rational(midpoint(value)) if isinstance(value, arb) else value) + _HALF).floor())
        return channel.c_type.wrap(whole) if _is_clock(channel) else min(max(whole, -_LARGEST), _LARGEST)

    return np.array([np.nan if value is None else count(value) for value in values], float)


def exact_counts(
    table: DataTable, key: str, channel: Channel, missing: Missing = (), *, raw: bool = False
) -> list[Real | None]:
    """A channel's counts in each row, unrounded. An irrational one is a ball at FLINT's current precision."""
    if formula := _formula(table, key, channel, raw=raw):
        return _evaluated(table, key, formula, channel.column, missing)
    return _in_counts(table.values(_column_of(table, key, channel), missing), channel, raw=raw)


def _formula(table: DataTable, key: str, channel: Channel, *, raw: bool) -> Expression | None:
    has_own_counts = raw and (channel.column is not None or table.named(key))
    return channel.counts if isinstance(channel, Input) and not has_own_counts else None


def _in_counts(values: Sequence[fmpq | None], channel: Channel, *, raw: bool) -> list[Real | None]:
    offset, scale = (fmpq(0), fmpq(1)) if raw else (rational(channel.offset), rational(channel.scale))
    return [None if value is None else (value - offset) / scale for value in values]


def _column_of(table: DataTable, key: str, channel: Channel, *, is_alone: bool = False) -> int:
    if is_alone and not table.headers and len(table.names) == 1 and not isinstance(channel.column, int):
        return 0  # a bare column of numbers can be nothing else
    if channel.column is not None:
        return table.find(channel.column)
    if key != SIGNAL:
        try:
            return table.find(key)
        except McufitError as error:
            error.cure = f"{error.cure} To name it, add column = ... to {key} in the spec.".strip()
            raise
    if len(numeric := table.numeric()) == 1:
        return numeric[0]
    choices = ", ".join(table.names[index] if table.has_names else str(table.numbers[index]) for index in numeric)
    raise McufitError("the signal's column is not named", f"Give --column, one of: {choices}.", file=table.path)


def _grid_columns(table: DataTable, key: str, channel: Channel, samples: int) -> list[int]:
    """A grid's samples stand side by side, from the signal's column on if that is named."""
    numeric = table.numeric()
    if channel.column is not None or key != SIGNAL:
        first = _column_of(table, key, channel)
        found, place = list(range(first, len(table.names)))[:samples], f" from '{table.names[first]}' on"
    elif len(numeric) > samples:
        cause = f"the grid has {samples} samples, and the table has {len(numeric)} columns of numbers"
        raise McufitError(cause, "Name the first sample's column with --column.", file=table.path)
    else:
        found, place = numeric, " of numbers"
    if len(found) < samples:
        cause = f"the grid has {samples} samples, and the table has {counted(len(found), 'column')}{place}"
        raise McufitError(
            cause, "Put one whole grid in each row, in the order that fit takes it.", file=table.path
        )
    return found


def _evaluated(
    table: DataTable, key: str, formula: Expression, own: str | int | None, missing: Missing
) -> list[Real | None]:
    """The formula in each row. With `column`, the input's own name stands for that column."""
    if not (names := sorted(formula.names - REALS.constants.keys())):
        raise McufitError("this uses no column", "Write it in the columns' names.", where=f"inputs.{key}.counts")
    # So does a formula's only name, if the table lacks it: "Resistance (Ω)" cannot be written in one.
    alias = names[0] if len(names) == 1 and not table.named(names[0]) else key
    indices = [table.find(own if name == alias and own is not None else name) for name in names]
    results: list[Real | None] = []
    for row, cells in enumerate(zip(*(table.values(index, missing) for index in indices), strict=True)):
        known = {name: cell for name, cell in zip(names, cells, strict=True) if cell is not None}
        try:
            results.append(value_of(formula, known) if len(known) == len(names) else None)
        except UndefinedError:
            cause = f"inputs.{key}.counts, {formula.text}, is infinite or undefined here"
            where = table.place(row, indices[0])
            raise McufitError(cause, "Correct or empty the cell.", where=where, file=table.path) from None
    return results


def _notes(name: str, channel: Channel, counts: Floats, table: DataTable, every: int) -> list[str]:
    lines, empty, marked = table.lines[::every], np.isnan(counts), np.isin(counts, channel.missing)
    groups = {
        "has no reading": empty,
        "is marked as missing": marked,
        f"lies outside [{channel.low}, {channel.high}] counts": ~(readings(counts, channel) | empty | marked),
    }
    return [
        f"In {counted(len(found), 'row')} of {len(lines):,}, {name} {what} ({listed(found, table.line_noun)})."
        for what, rows in groups.items()
        if len(found := lines[rows.reshape(len(lines), -1).any(axis=1)])
    ]


def _look_raw(channel: Channel, counts: Floats) -> bool:
    """Whether many are out of range, though the file holds whole numbers of which hardly any would be."""
    lost = np.count_nonzero(((counts < channel.low) | (counts > channel.high)) & ~np.isin(counts, channel.missing))
    if 10 * lost < len(counts):
        return False
    scale = nearest_float(channel.scale)
    with np.errstate(all="ignore"):
        values = nearest_float(channel.offset) + scale * counts[~np.isnan(counts)]
        are_whole = (np.abs(values - np.rint(values)) <= abs(scale)).all()
    return bool(are_whole and 10 * np.count_nonzero(~readings(np.rint(values), channel)) < lost)


def _clock_notes(name: str, channel: Channel, counts: Floats) -> list[str]:
    """A row that comes more than a span after the last empties the fit."""
    if not isinstance(channel, Input) or channel.span is None:
        return []
    steps = np.diff(counts[~np.isnan(counts)]) % (1 << channel.c_type.bits)
    if not len(steps := steps[steps > 0]) or steps.min() <= channel.span:
        return []
    return [
        f"No two rows fit in the span of {name}: they lie at least {steps.min():,.0f} ticks apart, and it is "
        f"{channel.span:,}. The column's unit is the likely cause: scale is the length of one tick in that unit, "
        "and with --counts the column holds ticks."
    ]


def _require_usable(path: Path, name: str, channel: Channel, counts: Floats, *, raw: bool) -> None:
    if readings(counts, channel).any():
        return
    if not len(read := counts[~np.isnan(counts) & ~np.isin(counts, channel.missing)]):
        raise McufitError(f"{name} has no reading in any row", "Check its column.", file=path)
    low, high = int(read.min()), int(read.max())
    cure = "Check the column, and the spec's scale, offset and range."
    if raw and channel.accepts(round((low - channel.offset) / channel.scale)):
        cure = "These look like physical values: leave out --counts."
    elif not raw and channel.accepts(round(channel.offset + channel.scale * low)):
        cure = "These look like raw counts: add --counts."
    span = " to ".join(arb(end).str(10, radius=False) if abs(end) > 1e10 else str(end) for end in (low, high))
    cause = f"{name} runs from {span} counts, all outside its range [{channel.low}, {channel.high}]"
    raise McufitError(cause, cure, file=path)
