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
    shapes: Sequence[tuple[int, int, int]]  # of each polynomial: its pairs, their shift, and its powers of x
    length: int
    pieces: Sequence[Sequence[str]]


class Step(NamedTuple):
    """One function, and the tables above it."""

    comment: str
    head: str
    lines: Sequence[str]
    tables: Sequence[PrintedTable] = ()
    tuned: "Step | None" = None  # takes its place on cores with the DSP extension


def member(vector: Vector, signal: str) -> str:
    return vector.name + suffix_of(signal)


def address(entries: Slice, signal: str) -> str:
    name = f"work->{member(entries.vector, signal)}"
    return f"&{name}[{entries.start}]" if entries.start else name


def block(head: str, lines: Iterable[str], tail: str = "}") -> list[str]:
    return [
        f"{head} {{".lstrip(),
        *(indent(line, "    ", lambda each: not each.startswith("#")) for line in lines),
        tail,
    ]


def less(value: str, number: int, c_type: IntType) -> str:
    """In an unsigned type."""
    return f"{value} {'-' if number > 0 else '+'} {literal(c_type.wrap(abs(number)), c_type)}" if number else value


def lifted(value: str, bits: int, word: str) -> str:
    """value · 2**bits, rounded down, where that fits a word."""
    if bits > 0:
        return f"({word})((u{word}){value} << {bits})"
    return f"{value} >> {min(-bits, int(word[3:5]) - 1)}" if bits else value


def finder(use: Helpers, vector: Vector) -> str:
    p = use.prefix
    return f"static void {p}_find_{vector.name}(const {p}_place_t *at, {p}_work_t *work)"


def printed(table: Table, word: IntType) -> PrintedTable:
    comment = f"This table is for {table.matrix.meaning}. For each piece, it holds "
    if len(table.polynomials) == 1:
        comment += f"a polynomial in x, in steps of {figure(table.step)}."
    else:
        comment += f"each weight as a polynomial in x, in steps of {figure(table.step)}. They go row by row"
        comment += "." if table.matrix.is_dense else ", without zeros and repeats."
    pieces = [
        [", ".join(literal(value, word) for value in each.words(piece)) for each in table.stored]
        for piece in range(len(table.polynomials[0].pieces))
    ]
    shapes = [(each.pairs, each.shift, each.powers) for each in table.stored]
    return PrintedTable(table.matrix.name, comment, shapes, sum(each.length for each in table.stored), pieces)


def evaluation(use: Helpers, table: Table, into: str) -> str:
    """Of all its weights at once."""
    name = f"{use.prefix}_{table.matrix.name}"
    return f"{use('evaluate_all')}({name}_table[at->piece], {name}_shapes, {len(table.stored)}u, at, {into});"
