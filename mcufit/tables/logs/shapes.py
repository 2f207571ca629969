"""A line's shape: its fixed text, with slots for what changes from line to line."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from mcufit.tables.spelling import UNIT

_LABEL = re.compile(
    r"""((?:\b\d+)?[^\W\d][-\w./%°]*(?: [\w%°#][-\w./%°#]*)*(?: ?[(\[][^()\[\]]*[)\]])?)"""
    r"""["']?\s*(?:([:=\uff1a])|->|- )?[\s"'(\[{#]*$"""
)
LEVELS = "(?:[EWIDV]|(?i:err(?:or)?|wrn|warn(?:ing)?|info?|dbg|debug))"
ANY_LEVEL = "\ue000"  # stands for each letter of a logger's level in the fixed text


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
        return tuple(re.sub(rf"\s|{ANY_LEVEL}", "", text) for text in self.fixed)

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
            found = re.match(r"(\s*)([^\s,;|:=\"'()\[\]{}<>]+)(\s*[:=]|\[)?", after)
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

    @property
    def has_unit(self) -> bool:
        return any(map(UNIT.fullmatch, filter(None, self.units)))

    @property
    def has_prefix(self) -> bool:
        """Whether a terminal or a logger put something before the values."""
        return self.stamps > 0 or ">" in self.key[0]
