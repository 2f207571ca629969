"""Whether 10,2040 is one number or two, where nothing else separates the values of a line."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise

from mcufit.tables.spelling import CellKind, TextRow, kind_of, trimmed

_NAME = re.compile(r"[^\W\d][\w°/]*( [\w°/]+){0,2} ?(?P<unit>[(\[]\D+[)\]])?")
_STATUS = re.compile(
    r"(?i)\b((re)?(boot|start)\w*|begin\w*|init\w*|setup|ready|ok|done|hello|connected|found|test|log(ger|ging)?)\b"
)


class CommaRole(Enum):
    DECIMAL_MARK = auto()  # or there are no commas
    SEPARATOR = auto()
    UNSURE = auto()


def comma_role(numbers: Sequence[str], typical: TextRow, names: TextRow, separator: str) -> CommaRole:
    """Of a table's numbers, as `separator` splits its rows."""
    if not separator or not any("," in number for number in numbers):
        return CommaRole.DECIMAL_MARK
    wholes = [int(found[0]) for number in numbers if (found := re.match(r"-?\d{1,20}(?=,)", number))]
    decimals = {number.partition(",")[2] for number in numbers} - {""}
    rises = sum(a < b for a, b in pairwise(wholes)) >= 0.8 * (len(wholes) - 1)  # as a clock does
    are_tenths = len(decimals) > 2 and max(map(len, decimals)) == 1 and not rises
    has_zero = any(re.match(r"-0,|.*,0\d", number) for number in numbers)  # that no whole number starts with
    is_shown = are_tenths or has_zero

    if len(cells := trimmed(typical)) > 1:
        # What stands before a single "10,2040" may be a terminal's stamp. A date such as 1.3.2026 is not.
        is_stamped = separator.startswith(" ") or (
            separator == "\t" and len(cells) == 2 and kind_of(cells[0]) == CellKind.DATE
        )
        is_pair = (
            is_stamped and sum("," in cell for cell in cells) == 1 and not re.match(r"\d\d?\.\d\d?\.\d", cells[0])
        )
        return CommaRole.SEPARATOR if is_pair and not (names or is_shown) else CommaRole.DECIMAL_MARK

    name = _NAME.fullmatch("".join(names))
    if name and name["unit"]:
        return CommaRole.DECIMAL_MARK
    if not name or _STATUS.search(name[0]):  # a banner
        return CommaRole.UNSURE if names and has_zero and not rises else CommaRole.SEPARATOR
    if is_shown or 4 * sum("," not in number for number in numbers) >= len(numbers):
        return CommaRole.DECIMAL_MARK
    is_log = rises and (" " in name[0] or max(map(len, decimals), default=0) > 3)
    return CommaRole.SEPARATOR if is_log else CommaRole.UNSURE
