"""How numbers, dates and absent readings are written in a cell."""

import re
import unicodedata
from enum import StrEnum

NO_READING = r"(?i)(\?+|-+|–|—|\.|n/?a|n\.a\.|<na>|[-+]?nan|null|none|#[a-z/0]+[!?]?)?"

_EXPONENT = r"([eE][-+]?[0-9]+)?"
WITH_POINT = rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([, '’][0-9]{{3}})+)(\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
WITH_COMMA = rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([. '’][0-9]{{3}})+)(,[0-9]+)?|,[0-9]+){_EXPONENT}"
MINUS = "\N{MINUS SIGN}"

_NO_READING, _WITH_POINT, _WITH_COMMA = map(re.compile, (NO_READING, WITH_POINT, WITH_COMMA))
_DRESSED = re.compile(r"(?i)[-+(<>~≈$€£ ]*(\.?\d[\d.,]* ?[^\d\s]{0,5}|0x[\da-f]+|inf(inity)?)")
_DATE = re.compile(r"\d+([-/.]\w+[-/.]\d+|:\d\d)[-+:.,/ \dTZAPM]*")


class CellKind(StrEnum):
    """What a cell holds. A row's shape is a string of these."""

    NUMBER = "n"
    DATE = "d"
    DRESSED = "x"  # a number that is not plain, such as (12), <0.5 or 3.3 V
    TEXT = "t"
    NOTHING = "-"


def tidy(cell: str) -> str:
    """The cell without padding or typographic forms."""
    return unicodedata.normalize("NFKC", cell).replace(MINUS, "-").strip().strip('"')


def kind_of(cell: str) -> CellKind:
    cell = tidy(cell)
    if _WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell):
        return CellKind.NUMBER
    if _NO_READING.fullmatch(cell):
        return CellKind.NOTHING
    if _DATE.fullmatch(cell):
        return CellKind.DATE
    return CellKind.DRESSED if _DRESSED.fullmatch(cell) else CellKind.TEXT


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that a number proves. 12 and 1,234 prove none."""
    point, comma = (bool(pattern.fullmatch(tidy(cell))) for pattern in (_WITH_POINT, _WITH_COMMA))
    return None if point == comma else "." if point else ","
