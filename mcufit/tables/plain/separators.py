"""Which separator explains a file's first lines best: a comma, a semicolon, a tab, a bar or spaces."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mcufit.tables.plain.commas import CommaRole, comma_role
from mcufit.tables.plain.layout import TableLayout, find_layout
from mcufit.tables.spelling import trimmed

# Where whitespace separates the cells, a pattern matches each. Under the second, a name may hold single spaces.
SPACED = {" ": r'"[^"]*"(?:\s|$)|\S+', "  ": r"\S+(?: \S+)*"}
_SEPARATORS = (",", "\t", ";", "|", *SPACED)  # of two that explain a file equally well, the first is taken


@dataclass(frozen=True)
class DelimitedTable:
    """A separator, and the table that it finds in a file's first lines."""

    separator: str
    layout: TableLayout
    lines: Sequence[int]  # how many come before each row

    @property
    def is_spaced(self) -> bool:
        return self.separator in SPACED

    @cached_property
    def commas(self) -> CommaRole:
        """What a comma in one of its numbers is."""
        return comma_role(self.layout, self.separator)

    @cached_property
    def score(self) -> int:
        """How many digits the table explains, with more weight under a header."""
        numbers, names = self.layout.numbers, self.layout.names
        # "1 200" is two columns, and so is "1,5" below "x,y".
        is_split = self.layout.width == 1 and (" " in "".join(numbers) or re.search("[,;|]", "".join(names)))
        if is_split or self.commas is CommaRole.SEPARATOR:
            return 0
        whole = [number for number in numbers if not number.endswith((",", ";"))]
        is_named = len(names) >= len(trimmed(self.layout.typical)) and len(whole) == len(numbers)
        return sum(map(str.isdigit, "".join(whole))) * (4 if is_named else 1)


def find_delimited(head: Sequence[str]) -> DelimitedTable | None:
    found, text = [], "".join(head)
    for separator in _SEPARATORS:
        if separator == "\t" or separator in text or (separator == " " and "\t" in text):
            rows, lines = _split(head, separator)
            if layout := find_layout(rows, spaced=separator in SPACED):
                found.append(DelimitedTable(separator, layout, lines))
    return max(found, key=lambda table: table.score, default=None)


def cells_of(line: str, separator: str) -> list[str]:
    return next(iter(_split([line], separator)[0]), [line])


def _split(head: Sequence[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Each row's cells, and how many lines come before it."""
    if separator in SPACED:
        rows = [[word.strip() for word in re.findall(SPACED[separator], line)] for line in head]
        return rows, list(range(len(head)))
    rows, lines = [], [0]
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # a cell too long to be one: this is not the separator
        return [], []
    return rows, lines
