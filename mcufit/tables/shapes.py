"""A line's shape: its fixed text, with slots for what changes from line to line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from mcufit.tables.spelling import HEXADECIMAL, MINUS, NO_READING, TIME, UNIT

_SIGN = rf"(?:(?<!\d)(?:[-+]|{MINUS}))?"  # but not the dash of 0-1309
_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = (
    rf"(?P<time>(?<![\w.])(?:{TIME}))"
    r"|(?P<ticks>(?<![\w)])[(\[] *\d+(?:\.\d+)? ?(?:[mu]?s)?[)\]])"
    r"""|(?P<string>(?:(?<=":")|(?<=": "))[^"\d.+-][^"]*(?="))"""
    r"|(?P<word>\d+(?:\.\d+){2,}|[^\W\d](?:\w|[-./^@]\w)*)"
    rf"|(?P<number>{HEXADECIMAL}|{_SIGN}(?:%s))"
)
_WITH_POINTS, _WITH_COMMAS = (_TOKEN.replace("%s", n) for n in (_UNSIGNED, r"\d+(?:,\d+)?"))
_LABEL = re.compile(
    r"""((?:\b\d+)?[^\W\d][-\w./%°]*(?: [\w%°#][-\w./%°#]*)*(?: ?[(\[][^()\[\]]*[)\]])?)"""
    r"""["']?\s*([:=]?)[\s"'(\[{#]*$"""
)
_CELL = r"""[^\s,;:=|"'()\[\]{}<>\x00-\x1f\ufffd]"""
_PLAIN = "[-+.0-9]+"
_TIME_FORMS = {"digits": r"[0-9]+(?:\.[0-9]+)?", "letters": "[A-Za-z]+", "sign": "[-+]", "blank": " +"}
_BLANK = r"[ \t]"
_LEVELS = "(?:[EWIDV]|(?i:err(?:or)?|wrn|warn(?:ing)?|info?|dbg|debug))"
# A logger's level is a line's first word, with more words after it. One letter could be a label, as in V: 3.
_LEVEL = re.compile(rf"(?:{TIME}|[\W\d])*+({_LEVELS})(?:(?<=\w\w)\b|(?=\]| \(\d))(?=.*[^\W\d]{{2}}|.*\w[:=])")
_ANY_LEVEL = "\ue000"  # stands for each letter of it in the fixed text


class SlotKind(Enum):
    STAMP = "stamp"  # a time or a count of ticks before the first value, as a terminal or a logger adds it
    TIME = "time"
    NUMBER = "number"
    WORD = "word"


class Slot(NamedTuple):
    before: str  # the fixed text since the last slot
    kind: SlotKind
    text: str  # what this line has in it


@dataclass(frozen=True, eq=False)
class LineShape:
    """One line, as an example of all that have its shape."""

    line: str
    slots: tuple[Slot, ...]
    end: str  # the fixed text after the last slot

    @cached_property
    def fixed(self) -> tuple[str, ...]:
        """The text before each slot, and then after the last."""
        return (*(slot.before for slot in self.slots), self.end)

    @cached_property
    def key(self) -> tuple[str, ...]:
        """The same for all lines of a shape, however they are padded and at whichever level they are logged."""
        return tuple(re.sub(rf"\s|{_ANY_LEVEL}", "", text) for text in self.fixed)

    @cached_property
    def stamps(self) -> int:
        """How many of the first slots are stamps."""
        return sum(slot.kind is SlotKind.STAMP for slot in self.slots)

    @cached_property
    def numbers(self) -> list[str]:
        return [slot.text for slot in self.slots if slot.kind is SlotKind.NUMBER]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The words before each slot, less the unit of the one before."""
        texts = [
            text.removeprefix(unit)
            for text, unit in zip(map(str.lstrip, self.fixed), ("", *self.units), strict=True)
        ]
        return tuple(found[1] if (found := _LABEL.search(text[-80:])) else "" for text in texts[:-1])

    @cached_property
    def units(self) -> tuple[str, ...]:
        """The word after each slot, if it is a unit."""
        units = []
        for index, (slot, after) in enumerate(zip(self.slots, self.fixed[1:], strict=True)):
            found = re.match(r"(\s*)([^\s,;|:=\"'()\[\]{}<>]+)(\s*[:=])?", after)
            if (
                not found
                or found[3]
                or not re.match(r"[^\W\d]|[%°*].|%", found[2])
                or slot.kind is not SlotKind.NUMBER
            ):
                units.append("")
                continue
            rest, is_last = after[found.end() :], index == len(self.slots) - 1
            is_closed = not found[1] or is_last or re.match(r"\s*[,;|\t]|\s\s", rest)
            # In "x 1 g 2" the letter is a label, and in "1 V 2 A" a unit.
            is_known = UNIT.fullmatch(found[2]) and (rest.strip() or self.end.strip())
            units.append(found[2] if is_closed or is_known else "")
        return tuple(units)

    @cached_property
    def are_labelled(self) -> list[bool]:
        """Which values have a label, as in adc:2040 or adc=2040."""
        return [bool((found := _LABEL.search(text[-80:])) and found[2]) for text in self.fixed[self.stamps : -1]]

    @property
    def is_labelled(self) -> bool:
        return any(self.are_labelled)

    def pattern(self, *, plain: bool) -> str:
        """A regular expression with a group for each slot. One for `plain` decimals only is far quicker."""
        end = _fixed_pattern(self.end, is_between=False)
        if self.key[-1][-2:] in ("},", "],", "),"):  # the last entry of a list has no comma
            end = end.removesuffix(f"{_BLANK}*") + f"?{_BLANK}*"
        return f"{self._start_pattern(len(self.slots), plain)}{end}$"

    @cached_property
    def prefix(self) -> str:
        """A regular expression for all that comes before the first value."""
        return self._start_pattern(self.stamps) + _fixed_pattern(
            self.fixed[self.stamps], is_between=self.stamps > 0
        )

    def _start_pattern(self, slots: int, plain: bool = False) -> str:
        return "^" + "".join(
            _fixed_pattern(self.fixed[index], is_between=index > 0) + f"({self._slot_pattern(index, plain)})"
            for index in range(slots)
        )

    def _slot_pattern(self, index: int, plain: bool) -> str:
        """A value's is wide enough for a mistyped number, which is then refused by its line and column."""
        _, kind, text = self.slots[index]
        if kind in (SlotKind.STAMP, SlotKind.TIME):
            return _time_pattern(text)
        if kind is SlotKind.WORD and self.fixed[index].endswith('"'):
            return '[^"]*'
        if plain and re.fullmatch(_PLAIN, text):
            return _PLAIN
        cell = _CELL.replace(",", "") if any("," in number for number in self.numbers) else _CELL
        has_later_words = any(re.search(r"\w", text) for text in self.fixed[index + 1 :])
        has_own_label = self.is_labelled and len(self.slots) == 1 and not re.search(r"[>\]]", self.fixed[0])
        if index == self.stamps and kind is SlotKind.NUMBER and not (has_later_words or has_own_label):
            # Nothing else tells this row from a message.
            return f"[A-Za-z]?(?:[-+.0-9]|{MINUS}){cell}*|inf|(?i:{NO_READING[4:-1].replace('(', '(?:')})"
        return cell + ("*" if self.key[index] in (",", ";") or self.key[index + 1] in (",", ";") else "+")


def shape_of(line: str, *, fixed_indices: bool) -> LineShape:
    """With `fixed_indices`, a number such as the 2 of "Channel 2: 40" is part of the label."""
    if level := _LEVEL.match(line):
        line = line[: level.start(1)] + _ANY_LEVEL * len(level[1]) + line[level.end(1) :]
    shape = _shape(line, _WITH_POINTS, fixed_indices)
    if re.search(r"\d,\d", line) and not any("." in number for number in shape.numbers):
        # A comma is a decimal mark only where the line shows that something else separates its values.
        other = _shape(line, _WITH_COMMAS, fixed_indices)
        has_unit = other.is_labelled and any(map(UNIT.fullmatch, filter(None, other.units)))
        is_shown = sum("," in number for number in other.numbers) > 1 or has_unit or ";" in line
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


def _time_pattern(example: str) -> str:
    """For times that are written as this one is, with or without a fraction of a second."""

    def form(piece: re.Match[str]) -> str:
        return _TIME_FORMS.get(piece.lastgroup or "") or _escaped(piece[0])

    return re.sub(
        r"(?P<digits>(?<=:)\d+\.\d+|\d+)|(?P<letters>[A-Za-z]+)|(?P<sign>[-+])|(?P<blank> +)|.", form, example
    )


def _fixed_pattern(text: str, *, is_between: bool) -> str:
    words = re.sub(f"{_ANY_LEVEL}+", _LEVELS, f"{_BLANK}+".join(map(_escaped, text.split())))
    if not words:
        return _BLANK + ("+" if is_between else "*")
    is_apart = is_between and re.match(r"\s+\w", text)
    return f"{_BLANK}{'+' if is_apart else '*'}{words}{_BLANK}*"


def _escaped(text: str) -> str:
    """Python's `re.escape` leaves out none of these, but also escapes what polars would refuse."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
