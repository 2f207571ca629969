"""The values and words that a user names as marks of no reading."""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal
from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.tables.spelling import WITH_POINT, tidy

Missing = Collection[Fraction | str]

_LIMIT = 1e300


def markers_of(given: object) -> Missing:
    """From one marker or several. Text that is a plain number stands for that value, however a cell writes it."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(map(_marker, several))


def words_of(missing: Missing | None) -> list[str]:
    return [marker for marker in missing or () if isinstance(marker, str)]


def _marker(given: object) -> Fraction | str:
    if isinstance(given, Fraction):
        return given
    text = tidy(str(given))
    is_plain = re.fullmatch(WITH_POINT, text) and not re.search("[, '’]", text)
    if is_plain and (1 / _LIMIT < abs(float(text)) <= _LIMIT or not Decimal(text)):
        return Fraction(Decimal(text))
    if not isinstance(given, str):
        raise McufitError(f"'{given}' is not a finite number", "Write one such as 0.5.", where="missing")
    return text
