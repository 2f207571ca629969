"""Whether 10,2040 is one number or two, where nothing else separates the values of a line."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

from mcufit.tables.plain.layout import TableLayout
from mcufit.tables.spelling import TIME, UNIT, CellKind, TextRow, has_prefix, kind_of, trimmed

_NAME = re.compile(r"[^\W\d][\w°/]*( [\w°/]+){0,2} ?([(\[](?P<unit>\D+)[)\]])?")
_STATUS = re.compile(
    r"(?i)\b((re)?(boot|start)\w*|begin\w*|init\w*|setup|ready|ok|done|hello|connected|found|test|log(ger|ging)?)\b"
)


class CommaRole(Enum):
    DECIMAL_MARK = auto()  # or there are no commas
    SEPARATOR = auto()
    UNSURE = auto()


def comma_role(layout: TableLayout, separator: str) -> CommaRole:
    """Of a table's numbers, as `separator` splits its rows."""
    numbers, cells, title = layout.numbers, trimmed(layout.typical), " ".join(layout.names)
    if not any("," in number for number in numbers):
        return CommaRole.DECIMAL_MARK
    if len(cells) == 1:
        return _role_below(title, numbers)
    is_tabbed_time = separator == "\t" and len(cells) == 2 and kind_of(cells[0]) == CellKind.DATE
    is_lone = sum("," in cell and not re.search(TIME, cell) for cell in cells) == 1
    if is_lone and (separator[0] == " " or (is_tabbed_time and (not title or "," in title))):
        return _role_after(cells, title, numbers)
    return CommaRole.DECIMAL_MARK


def _role_below(title: str, numbers: Sequence[str]) -> CommaRole:
    """In a single column, under a line that may be its name or a banner."""
    name = _NAME.fullmatch(title)
    if name and name["unit"] and UNIT.fullmatch(name["unit"]):
        return CommaRole.DECIMAL_MARK
    if not name or _STATUS.search(title):
        return CommaRole.UNSURE if title and _have_zeros(numbers) and not _rise(numbers) else CommaRole.SEPARATOR
    if _show_decimals(numbers) or 4 * sum("," not in number for number in numbers) >= len(numbers):
        return CommaRole.DECIMAL_MARK
    is_log = _rise(numbers) and (" " in title or any(re.search(r",\d{4}", number) for number in numbers))
    return CommaRole.SEPARATOR if is_log else CommaRole.UNSURE


def _role_after(cells: TextRow, title: str, numbers: Sequence[str]) -> CommaRole:
    """In a row's only cell with a comma, after others that may be a stamp. A date such as 1.3.2026 is none."""
    if has_prefix(cells):
        return CommaRole.SEPARATOR
    if re.match(r"\d\d?\.\d\d?\.\d", cells[0]) or _show_decimals(numbers):
        return CommaRole.DECIMAL_MARK
    if not title or cells[0].endswith(":") or _STATUS.search(title) or re.search(r",|\b\d", title):
        return CommaRole.SEPARATOR
    is_unsure = kind_of(cells[0]) == CellKind.DATE and not title.endswith((")", "]"))
    return CommaRole.UNSURE if is_unsure else CommaRole.DECIMAL_MARK


def _show_decimals(numbers: Sequence[str]) -> bool:
    """By a zero that no whole number starts with, by tenths throughout, or as in 1,5E-03."""
    decimals = {number.partition(",")[2] for number in numbers} - {""}
    are_tenths = len(decimals) > 2 and max(map(len, decimals)) == 1 and not _rise(numbers)
    return are_tenths or _have_zeros(numbers) or all(re.match(r"[-+]?\d,\d+[eE]", number) for number in numbers)


def _have_zeros(numbers: Sequence[str]) -> bool:
    return any(re.fullmatch(r"-0,\d+|[^,]*,0\d+", number) for number in numbers)


def _rise(numbers: Sequence[str]) -> bool:
    """Whether the parts before the commas rise as a clock does."""
    wholes = [int(found[0]) for number in numbers if (found := re.match(r"-?\d{1,20}(?=,)", number))]
    return sum(a < b for a, b in pairwise(wholes)) >= 0.8 * (len(wholes) - 1)
