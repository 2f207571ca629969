"""How numbers, dates and absent readings are written in a cell."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

TextRow = Sequence[str]

NO_READING = r"(?i)(\?+|-+|–|—|\.|n/?a|n\.a\.|<na>|[-+]?nan|ovf|null|none|#[a-z/0]+[!?]?)?"

_EXPONENT = r"([eE][-+]?[0-9]+)?"
WITH_POINT = rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([, '’][0-9]{{3}})+)(\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
WITH_COMMA = rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([. '’][0-9]{{3}})+)(,[0-9]+)?|,[0-9]+){_EXPONENT}"
HEXADECIMAL = r"[-+]?0[xX][0-9a-fA-F]{1,15}"
MINUS = "[\N{MINUS SIGN}\N{EN DASH}\N{FIGURE DASH}\N{HYPHEN}]"
COMMENT = r"\s*(#($|[^A-Z]|[A-Z][^A-Z/])|//|```)"  # but not a spreadsheet's #N/A or #DIV/0!
UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckMGh]?([sVAWgmNFHJKΩhlLT]|Hz|Pa|Ohms?|[WA]h|VA|bar)(/\w+)?"
    r"|(°|deg ?|\ufffd)[CF]?|C|%\w*|-?"
    r"|(?i:units?|sec(ond)?s?|min|volts?|amp(ere)?s?|watts?|hertz|decibels?|counts?|lsb|rpm|ppm|lu?x|db\w?)"
)

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
# A sketch that prints a clock's hours, minutes and seconds seldom pads them.
_CLOCK = r"(?:\d\d?:[0-5]?\d:[0-5]?\d(?::\d{3})?|\d+:\d\d:\d\d|\d\d?:\d\d)(?:\.\d+)?(?!\d)"
_DAY = (
    rf"(?:{_WEEKDAY} )?"
    rf"(?:\d{{1,4}}(?:-\d\d?-|/\d\d?/|\.\d\d?\.|[- ]{_MONTH}[- ])\d{{2,4}}|{_MONTH} +\d\d?(?:,? \d{{4}})?)"
)
# Tera Term counts days since it began, as in [0 00:00:01.5].
# After a comma, three digits are part of a time only where a log's own text follows them.
TIME = (
    rf"{_WEEKDAY} {_MONTH} +\d\d? {_CLOCK} \d{{4}}"
    rf"|(?:{_DAY}[T ]+|(?<=\[)\d+ )?{_CLOCK}(?:,\d{{3}}(?=\]| [-A-Z\[]))?"
    r"(?: ?[AP]M| ?[ap]m\b)?(?:Z| UTC|[-+]\d\d:?\d\d\b)?"
    rf"|{_DAY}(?![.\d])"
)

_NO_READING, _WITH_POINT, _WITH_COMMA = map(re.compile, (NO_READING, WITH_POINT, WITH_COMMA))
_NUMBER = re.compile(f"{WITH_POINT}|{WITH_COMMA}|{HEXADECIMAL}")
_DRESSED = re.compile(r"(?i)[-+(<>~≈$€£ ]*(\.?\d[\d.,]* ?[^\d\s]{0,5}|0x[\da-f]+|inf(inity)?)")
_DATE = re.compile(rf"\d+([-/.]\w+[-/.]\d+|( \d\d)?:\d\d)[-+:.,/ \dTZAPM]*|{TIME}")
_PREFIX = re.compile(r"> |\d\] |\(\d+\) \S+: | - [A-Z]+ - |:\d\d: ")
_ONES = str.maketrans("23456789", "1" * 8)  # only zeros matter to a cell's form, so a column has few forms
_FORMS = 1024


class CellKind(StrEnum):
    """What a cell holds. A row's shape is a string of these."""

    NUMBER = "n"
    DATE = "d"
    DRESSED = "x"  # a number that is not plain, such as (12), <0.5 or 3.3 V
    TEXT = "t"
    NOTHING = "-"


def tidy(cell: str) -> str:
    """The cell without padding or typographic forms."""
    if not cell.isascii():
        cell = re.sub(MINUS, "-", unicodedata.normalize("NFKC", cell))
    return cell.strip().strip('"')


def kind_of(cell: str) -> CellKind:
    return _kind(cell.translate(_ONES))


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that a number proves. 12 and 1,234 prove none."""
    return _mark(cell.translate(_ONES))


@lru_cache(_FORMS)
def _kind(cell: str) -> CellKind:
    cell = tidy(cell)
    if _NUMBER.fullmatch(cell):
        return CellKind.NUMBER
    if _NO_READING.fullmatch(cell):
        return CellKind.NOTHING
    if _DATE.fullmatch(cell):
        return CellKind.DATE
    return CellKind.DRESSED if _DRESSED.fullmatch(cell) else CellKind.TEXT


@lru_cache(_FORMS)
def _mark(cell: str) -> str | None:
    point, comma = (bool(pattern.fullmatch(tidy(cell))) for pattern in (_WITH_POINT, _WITH_COMMA))
    return None if point == comma else "." if point else ","


def has_prefix(words: TextRow) -> bool:
    """Whether a line's words hold the marks that a terminal or a logger puts before the values."""
    return _PREFIX.search(" ".join(words)) is not None


def are_names(cells: TextRow, *, is_doubted: bool) -> bool:
    """Whether they could name columns. Where that `is_doubted`, "Error, retrying" is taken for a message."""
    is_phrase = is_doubted and cells[0].istitle() and "".join(cells[1:]).islower()
    return not is_phrase and not cells[-1].endswith((".", "!")) and set(map(kind_of, cells)) == {CellKind.TEXT}


def trimmed(row: TextRow) -> list[str]:
    """The row without padding, and without the empty cells at its end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
