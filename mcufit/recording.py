"""From a table's columns to the counts that the chip would read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flint import arb, ctx, fmpq

from mcufit.errors import McufitError
from mcufit.exact.expression import Expression
from mcufit.exact.real import CONSTANT_BITS, REALS, Real, UndefinedError, midpoint, rational, value_of
from mcufit.kernel import SIGNAL
from mcufit.spec.channel import Channel, Input
from mcufit.tables.body import counted, listed
from mcufit.tables.reader import DataTable, Missing, read_table

_HALF = fmpq(1, 2)


@dataclass(frozen=True)
class Recording:
    """Each channel's counts, row by row, with None for no reading."""

    counts: Mapping[str, list[int | None]]
    notes: tuple[str, ...]


def read_recording(
    path: Path,
    channels: Mapping[str, Channel],
    *,
    column: str | int | None = None,
    every: int = 1,
    counts: bool = False,
) -> Recording:
    """Every `every`th row of a file of physical values, or of raw `counts`. `column` is the signal's."""
    if every < 1:
        raise McufitError(f"every is {every}", "Use 1 or more.")
    if column is not None:
        if SIGNAL not in channels and len(channels) != 1:
            raise McufitError("--column names one column, and there are several inputs", "Give each its column.")
        key = SIGNAL if SIGNAL in channels else next(iter(channels))
        channels = {**channels, key: channels[key].model_copy(update={"column": column})}
    table = read_table(path)
    lines = table.lines[::every].tolist()
    recorded, notes = {}, list(table.notes)
    for key, channel in channels.items():
        with ctx.workprec(CONSTANT_BITS):
            values = exact_counts(table, key, channel, raw=counts)[::every]
        recorded[key] = [None if value is None else _nearest(value) for value in values]
        if isinstance(channel, Input) and channel.clock:
            recorded[key] = [tick and channel.c_type.wrap(tick) for tick in recorded[key]]
        name = "the signal" if key == SIGNAL else f"the input {key}"
        _require_usable(path, name, channel, recorded[key], raw=counts)
        notes += _notes(name, channel, recorded[key], lines)
        if counts and any(isinstance(value, fmpq) and value.q != 1 for value in values):
            notes.append(f"Some counts of {name} are not whole, and were rounded. Are they physical values?")
    if not any(all(map(_is_reading, channels.values(), row)) for row in zip(*recorded.values(), strict=True)):
        raise McufitError("no row has a usable reading in every column", "Check the ranges.", file=path)
    return Recording(recorded, tuple(notes))


def exact_counts(
    table: DataTable, key: str, channel: Channel, missing: Missing = (), *, raw: bool = False
) -> list[Real | None]:
    """A channel's counts in each row, unrounded. An irrational one is a ball at FLINT's current precision."""
    formula = channel.counts if isinstance(channel, Input) else None
    if formula and not (raw and (channel.column is not None or table.named(key))):
        return _evaluated(table, key, formula, channel.column, missing)
    values = table.values(_column_of(table, key, channel), missing)
    offset, scale = (fmpq(0), fmpq(1)) if raw else (rational(channel.offset), rational(channel.scale))
    return [None if value is None else (value - offset) / scale for value in values]


def _column_of(table: DataTable, key: str, channel: Channel) -> int:
    if channel.column is not None:
        return table.find(channel.column)
    if key != SIGNAL:
        return table.find(key)
    if len(numeric := table.numeric()) == 1:
        return numeric[0]
    choices = ", ".join(table.names[index] if table.headers else str(index + 1) for index in numeric)
    raise McufitError("the signal's column is not named", f"Give --column, one of: {choices}.", file=table.path)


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


def _nearest(value: Real) -> int:
    exact = rational(midpoint(value)) if isinstance(value, arb) else value
    return int((exact + _HALF).floor())


def _is_reading(channel: Channel, count: int | None) -> bool:
    return count is not None and channel.accepts(count)


def _notes(name: str, channel: Channel, counts: Sequence[int | None], lines: Sequence[int]) -> list[str]:
    empty: list[int] = []
    marked: list[int] = []
    outside: list[int] = []
    for count, line in zip(counts, lines, strict=True):
        if count is None:
            empty.append(line)
        elif not channel.accepts(count):
            (marked if count in channel.missing else outside).append(line)
    groups = {
        "has no reading": empty,
        "is marked as missing": marked,
        f"lies outside [{channel.low}, {channel.high}] counts": outside,
    }
    return [
        f"In {counted(len(found), 'row')} of {len(lines):,}, {name} {what} ({listed(found)})."
        for what, found in groups.items()
        if found
    ]


def _require_usable(path: Path, name: str, channel: Channel, counts: Sequence[int | None], *, raw: bool) -> None:
    if any(_is_reading(channel, count) for count in counts):
        return
    if not (read := [count for count in counts if count is not None and count not in channel.missing]):
        raise McufitError(f"{name} has no reading in any row", "Check its column.", file=path)
    low, high = min(read), max(read)
    cure = "Check the column, and the spec's scale, offset and range."
    if raw and channel.accepts(round((low - channel.offset) / channel.scale)):
        cure = "These look like physical values: leave out --counts."
    elif not raw and channel.accepts(round(channel.offset + channel.scale * low)):
        cure = "These look like raw counts: add --counts."
    span = " to ".join(arb(end).str(10, radius=False) if abs(end) > 1e10 else str(end) for end in (low, high))
    cause = f"{name} runs from {span} counts, all outside its range [{channel.low}, {channel.high}]"
    raise McufitError(cause, cure, file=path)
