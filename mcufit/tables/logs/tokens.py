"""From a line to its shape: which parts are stamps and values, and which are fixed text."""

import re
from collections.abc import Iterator

from mcufit.tables.logs.shapes import ANY_LEVEL, LEVELS, LineShape, Slot, SlotKind
from mcufit.tables.spelling import HEXADECIMAL, MINUS, TIME, UNIT

_SIGN = rf"(?:(?<!\d)(?:[-+]|{MINUS}))?"  # but not the dash of 0-1309
_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = (
    rf"(?P<time>(?<![\w.])(?<!\d:)(?:{TIME}))"
    r"|(?P<ticks>(?<![\w)])[(\[] *\d+(?:\.\d+)? ?(?:[mu]?s)?[)\]])"
    r"""|(?P<string>(?:(?<=":")|(?<=": "))(?![-+\d.eE]*"|0x)[^"]+(?="))"""
    r"|(?P<word>\d+(?:\.\d+){2,}|[^\W\d](?:\w|[-./^@]\w)*)"
    rf"|(?P<number>{HEXADECIMAL}|{_SIGN}(?:%s))"
)
_WITH_POINTS, _WITH_COMMAS = (_TOKEN.replace("%s", n) for n in (_UNSIGNED, r"\d+(?:,\d+)?(?:[eE][-+]?\d+)?"))
# A logger's level is a line's first word, with more words after it. One letter could be a label, as in V: 3.
_LEVEL = re.compile(rf"(?:{TIME}|[\W\d])*+({LEVELS})(?:(?<=\w\w)\b|(?=\]| \(\d))(?=.*[^\W\d]{{2}}|.*\w[:=])")


def shape_of(line: str, *, fixed_indices: bool) -> LineShape:
    """With `fixed_indices`, a number such as the 2 of "Channel 2: 40" is part of the label."""
    if level := _LEVEL.match(line):
        line = line[: level.start(1)] + ANY_LEVEL * len(level[1]) + line[level.end(1) :]
    shape = _shape(line, _WITH_POINTS, fixed_indices)
    if re.search(r"\d,\d", line) and not any("." in number for number in shape.numbers):
        # A comma is a decimal mark only where the line shows that something else separates its values.
        other = _shape(line, _WITH_COMMAS, fixed_indices)
        several = sum("," in number for number in other.numbers) > 1
        is_shown = several or (other.is_labelled and other.has_unit) or ";" in line.rstrip(";")
        if is_shown and not any("," in text for text in other.fixed[other.stamps :]):
            return other
    return shape


def _shape(line: str, tokens: str, fixed_indices: bool) -> LineShape:
    slots, end = [], 0
    for kind, start, stop in _slots(line, tokens, fixed_indices):
        slots.append(Slot(line[end:start], kind, line[start : (end := stop)]))
    # In "1234: 10,2040" the first number stands apart from the values, as a count of ticks does.
    marks = [slot.before.strip() for slot in slots]
    if (
        marks[:1] == [""]
        and set(marks[2:]) == {","}
        and marks[1] in ("", ":", ">", "->")
        and slots[0].text[0].isdigit()
    ):
        slots[0] = slots[0]._replace(kind=SlotKind.STAMP)
    return LineShape(line, tuple(slots), line[end:])


def _slots(line: str, tokens: str, fixed_indices: bool) -> Iterator[tuple[SlotKind, int, int]]:
    has_value = False
    for token in re.finditer(tokens, line):
        (start, stop), kind = token.span(), None
        before, after = line[max(0, start - 20) : start], line[stop : stop + 20]
        if token.lastgroup == "time":
            kind = SlotKind.TIME if has_value or re.search(r"\w\"?(:|\s*=)[\s\"]*$", before) else SlotKind.STAMP
        elif token.lastgroup == "ticks":
            number = re.search(r"[\d.]+", token[0])
            assert number
            start, stop = start + number.start(), start + number.end()
            is_stamp = not has_value and line[token.end() :].strip() and not re.match(r"\s*[,;]", after)
            kind = SlotKind.STAMP if is_stamp else SlotKind.NUMBER
        elif token.lastgroup == "number":
            kind = None if fixed_indices and _is_index(before, after) else SlotKind.NUMBER
        elif token.lastgroup == "string" or _is_value(token[0], line[:start][-80:], after, is_first=not has_value):
            kind = SlotKind.WORD
        if kind:
            has_value |= kind is not SlotKind.STAMP
            yield kind, start, stop


def _is_index(before: str, after: str) -> bool:
    """Whether a number between these could be part of a label, as in "Channel 2:", "ADC1:Channel[2]" or "3V3="."""
    if re.match(r"[A-Za-z]\w*[:=]", after):
        return not re.search("[:=] *$", before)
    is_index = re.match(r"[)\]]?\s*[:=>]", after) or (re.search(r"\w[:\[]$", before) and after[:1] == "]")
    return bool(is_index) and not re.search("[:=] +$", before)


def _is_value(word: str, before: str, after: str, *, is_first: bool) -> bool:
    """Whether the word stands where a value would, as in state=RUN or 1,OK,2, and is no label or unit."""
    if re.match(r"[\"']?\s*[:=]", after):
        return False
    if re.search(r"\w=[\"']?$", before) or (word.lower() in ("nan", "inf", "ovf") and after[:1] != ">"):
        return True
    # In capitals it is a state, if it ends the line or follows a label. A logger's tag is no label.
    if re.fullmatch(r"[A-Z_]{2,}|true|false|on|off", word) and not UNIT.fullmatch(word):
        follows_label = re.search(r"\w: *$", before) and not re.search(r"(\)|[^-\d\s][\]>]) *[\w.]+: *$", before)
        if (follows_label and re.match(r"\s+\w+ ?[:=]", after)) or (
            not is_first and before[-1:] == " " and not after
        ):
            return True
    opening = r"(^|[:=,;|\t>\]])" if is_first else r"[:=,;|\t]"
    return bool(re.search(opening + r"\s*[\"']?$", before) and re.match(r"[\"']?\s*([,;|}]|$)", after))
