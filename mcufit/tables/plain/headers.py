"""The names of a table's columns, from the rows of words above it."""

import re
from collections.abc import Sequence

from mcufit.tables.spelling import COMMENT, UNIT, CellKind, TextRow, are_names, has_prefix, kind_of, trimmed


def headers_of(
    labels: Sequence[int], rows: Sequence[TextRow], shapes: Sequence[str], typical: TextRow, spaced: bool
) -> tuple[int | None, tuple[TextRow, ...]]:
    """The first row of the header, and its rows with the names first. `labels` are the rows that may be one."""
    if spaced and has_prefix(typical):
        return None, ()  # nobody names a prefix's words, and any message of as many would do
    width = len(trimmed(typical))
    if len(labels) == 1 and _numbers_channels(labels[0] - 1, rows, shapes):
        labels = [labels[0], labels[0] - 1]
    found: dict[int, list[str]] = {}
    for index in labels:
        if found and CellKind.DATE in map(kind_of, rows[index]):
            break  # the last of some settings
        names = _names(rows[index], width, spaced)
        if len(rows[index]) >= width > len(names) > 1:
            names += [""] * (width - len(names))  # the last names are empty
        if len(names) > 1 or (names and (spaced or width == 1)):
            found[index] = names
    order = list(found)
    if len(order) > 1 and _is_second_line(found[order[0]], found[order[1]]):
        order[:2] = order[1], order[0]
    return order[0] if order else None, tuple(found[index] for index in order)


def distant_header(rows: Sequence[TextRow], start: int, width: int) -> tuple[TextRow, ...]:
    """Names that a restart printed among the rows, or that only messages part from them."""
    above = next((row for row in reversed(rows[:start]) if len(trimmed(row)) > 1), [])
    found = map(trimmed, (above, *rows[start:]))
    return next(((names,) for names in found if len(names) == width and are_names(names, is_doubted=True)), ())


def _numbers_channels(index: int, rows: Sequence[TextRow], shapes: Sequence[str]) -> bool:
    """Whether the row is one such as "x-axis,1,2" above a row of units, and not the last of some settings."""
    if index < 0 or not shapes[index].startswith(CellKind.TEXT) or len(rows[index]) != len(rows[index + 1]):
        return False
    numbers = [c.strip() for c, kind in zip(rows[index], shapes[index], strict=False) if kind == CellKind.NUMBER]
    units = trimmed(rows[index + 1])
    return (
        all(re.fullmatch("[1-9]", number) for number in numbers)
        and 2 * sum(map(bool, map(UNIT.fullmatch, units))) > len(units)
        and (index == 0 or len(shapes[index - 1]) < 2)
    )


def _names(row: TextRow, width: int, spaced: bool) -> list[str]:
    names = [" ".join(name.split()) for name in trimmed(row)]
    is_comment = bool(re.match(COMMENT, names[0]))
    names[0] = re.sub(r"^(#|%|//)\s*(?=\w)", "", names[0])
    if (spaced or width == 1) and re.search(r"\d:\d\d:\d|^\[ *\d", " ".join(names)):
        return []  # a banner with the time in it
    if not spaced:
        return [] if is_comment and len(names) < width else names
    # A unit in brackets belongs to the word before it, and "#" or "Data:" only introduces the names.
    names = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(n.replace(" ", "\0") for n in names))
    if len(names) == width + 1 and (names[0].endswith(":") or not any(map(str.isalnum, names[0]))):
        del names[0]
    if len(names) != width and not (len(names) == width - 1 and all(name.startswith('"') for name in row)):
        return []
    # Any line of as many words looks like a header here, so none may take a column's number from it.
    taken = set(map(str, range(1, width + 1)))
    return ["" if name in taken else name.replace("\0", " ").strip('"') for name in names]


def _is_second_line(lower: TextRow, upper: TextRow) -> bool:
    """Whether the lower row only adds units or rules to the names in the upper one."""
    adds_little = all(UNIT.fullmatch(cell) or not any(map(str.isalnum, cell)) for cell in lower)
    return len(upper) >= len(lower) and all(upper) and (adds_little or len(lower) < len(upper))
