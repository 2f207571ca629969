"""Lines of another shape in a log: which are messages, and which are damaged rows."""

import re
from collections.abc import Collection, Sequence

from mcufit.tables.grid import Stray, masked
from mcufit.tables.logs.patterns import prefix_pattern
from mcufit.tables.logs.shapes import LineShape, SlotKind
from mcufit.tables.spelling import TIME

_WORDS = re.compile(r"[^\W\d_]+")
_NUMBERS = re.compile(rf"{TIME}|0[xX][0-9a-fA-F]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")


def log_stray(line: str, shapes: Sequence[LineShape], absent: Collection[str]) -> Stray | None:
    """What a masked line without a log's shape is. A damaged row starts as a row does, or has no other words."""
    if not line.strip():
        return None
    known = " ".join([*(text for shape in shapes for text in shape.fixed), *map(masked, absent), "nan"])
    known += " ".join(slot.text for shape in shapes for slot in shape.slots if slot.kind is SlotKind.WORD)
    content = re.sub(rf"^\W*(?:{TIME}|\d+>)", "", line)
    is_known = all(word in known for word in _WORDS.findall(_NUMBERS.sub(" ", content)))
    if is_known and re.search(r"\w", content):
        return Stray.GARBLED
    return Stray.GARBLED if any(_starts_as_row(line, shape) for shape in shapes) else Stray.MESSAGE


def _starts_as_row(line: str, shape: LineShape) -> bool:
    """Whether the masked line has the shape's prefix and a number. Unlabelled, "3 sensors" has not."""
    prefix = re.sub(r"\[0-9\]|(\d)", lambda found: "0" if found[1] else found[0], prefix_pattern(shape))
    has_label = shape.labels[shape.stamps] and not shape.stamps
    return bool(re.match(prefix + r"[-+]?[\d.]+" + ("" if has_label else r"(?![\d.]|\s+[^\W\d])"), line))
