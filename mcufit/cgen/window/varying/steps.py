"""What the functions of a fit have in common: their form, their names for things, and their tables."""

from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import NamedTuple

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cgen.window.frames import suffix_of
from mcufit.exact.printing import figure
from mcufit.exact.types import IntType
from mcufit.fits.window.varying.tables import Table
from mcufit.fits.window.varying.vectors import Slice, Vector


class PrintedTable(NamedTuple):
    name: str
    comment: str
    degrees: Sequence[int]
    pieces: Sequence[Sequence[str]]


class Step(NamedTuple):
    """One function, and the tables above it."""

    comment: str
    head: str
    lines: Sequence[str]
    tables: Sequence[PrintedTable] = ()


def member(vector: Vector, signal: str) -> str:
    return vector.name + suffix_of(signal)


def address(entries: Slice, signal: str) -> str:
    name = f"work->{member(entries.vector, signal)}"
    return f"&{name}[{entries.start}]" if entries.start else name


def block(head: str, lines: Iterable[str], tail: str = "}") -> list[str]:
    return [f"{head} {{", *(indent(line, "    ", lambda each: not each.startswith("#")) for line in lines), tail]


def less(value: str, number: int, c_type: IntType) -> str:
    """In an unsigned type."""
    return f"{value} {'-' if number > 0 else '+'} {literal(c_type.wrap(abs(number)), c_type)}" if number else value


def finder(use: Helpers, vector: Vector) -> str:
    p = use.prefix
    return f"static void {p}_find_{vector.name}(const {p}_place_t *at, {p}_work_t *work)"


def printed(table: Table, word: IntType) -> PrintedTable:
    order = "row by row" if table.matrix.is_dense else "each once"
    comment = f"For {table.matrix.meaning}: the weights, {order}, in steps of {figure(table.step)}. "
    comment += "In each piece a weight is a polynomial in x, from its highest power down."
    pieces = [
        [", ".join(literal(value, word) for value in polynomial) for polynomial in piece]
        for piece in zip(*table.stored, strict=True)
    ]
    return PrintedTable(table.matrix.name, comment, [len(each[0]) - 1 for each in table.stored], pieces)


def evaluation(use: Helpers, table: Table, into: str) -> str:
    """Of all its weights at once."""
    name = f"{use.prefix}_{table.matrix.name}"
    return (
        f"(void){use('evaluate')}({name}_table[at->piece], {name}_degrees, {len(table.stored)}u, at->x, {into});"
    )
