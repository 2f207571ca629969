"""Regular expressions that match the lines of a shape, for both polars and `re`."""

import re

from mcufit.tables.logs.shapes import ANY_LEVEL, LEVELS, LineShape, SlotKind
from mcufit.tables.spelling import MINUS, NO_READING

_CELL = r"""[^\s,;:=|"'()\[\]{}<>\x00-\x1f\ufffd]"""
_PLAIN = "[-+.0-9]+"
_TIME_FORMS = {"digits": r"[0-9]+(?:\.[0-9]+)?", "letters": "[A-Za-z]+", "sign": "[-+]", "blank": " +"}
_BLANK = r"[ \t]"


def line_pattern(shape: LineShape, *, plain: bool) -> str:
    """With a group for each slot. One for `plain` decimals only is far quicker."""
    end = _fixed_pattern(shape.end, is_between=False)
    if shape.key[-1][-2:] in ("},", "],", "),"):  # the last entry of a list has no comma
        end = end.removesuffix(f"{_BLANK}*") + f"?{_BLANK}*"
    return f"{_start_pattern(shape, len(shape.slots), plain)}{end}$"


def prefix_pattern(shape: LineShape) -> str:
    """For all that comes before the first value."""
    opening = _fixed_pattern(shape.fixed[shape.stamps], is_between=shape.stamps > 0)
    return _start_pattern(shape, shape.stamps) + opening


def _start_pattern(shape: LineShape, slots: int, plain: bool = False) -> str:
    cell = _CELL.replace(",", "") if any("," in number for number in shape.numbers) else _CELL
    return "^" + "".join(
        _fixed_pattern(shape.fixed[index], is_between=index > 0) + f"({_slot_pattern(shape, index, cell, plain)})"
        for index in range(slots)
    )


def _slot_pattern(shape: LineShape, index: int, cell: str, plain: bool) -> str:
    """A value's is wide enough for a mistyped number, which is then refused by its line and column."""
    before, kind, text = shape.slots[index]
    if kind in (SlotKind.STAMP, SlotKind.TIME):
        return _time_pattern(text)
    if kind is SlotKind.WORD and before.endswith('"'):
        return '[^"]*'
    if plain and re.fullmatch(_PLAIN, text):
        return _PLAIN
    if index == shape.stamps and kind is SlotKind.NUMBER and not _has_own_words(shape):
        return f"[A-Za-z]?(?:[-+.0-9]|{MINUS}){cell}*|inf|(?i:{NO_READING[4:-1].replace('(', '(?:')})"
    return cell + ("*" if shape.key[index] in (",", ";") or shape.key[index + 1] in (",", ";") else "+")


def _has_own_words(shape: LineShape) -> bool:
    """Whether its words tell a row from a message under the same prefix. Else only a first number does."""
    has_one_label = shape.is_labelled and len(shape.slots) == 1 and not re.search(r"[>\]]", shape.fixed[0])
    return has_one_label or any(re.search(r"\w", text) for text in shape.fixed[shape.stamps + 1 :])


def _time_pattern(example: str) -> str:
    """For times that are written as this one is, with or without a fraction of a second."""

    def form(piece: re.Match[str]) -> str:
        return _TIME_FORMS.get(piece.lastgroup or "") or _escaped(piece[0])

    return re.sub(
        r"(?P<digits>(?<=:)\d+\.\d+|\d+)|(?P<letters>[A-Za-z]+)|(?P<sign>[-+])|(?P<blank> +)|.", form, example
    )


def _fixed_pattern(text: str, *, is_between: bool) -> str:
    words = re.sub(f"{ANY_LEVEL}+", LEVELS, f"{_BLANK}+".join(map(_escaped, text.split())))
    if not words:
        return _BLANK + ("+" if is_between else "*")
    is_apart = is_between and re.match(r"\s+\w", text)
    return f"{_BLANK}{'+' if is_apart else '*'}{words}{_BLANK}*"


def _escaped(text: str) -> str:
    """Python's `re.escape` leaves out none of these, but also escapes what polars would refuse."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
