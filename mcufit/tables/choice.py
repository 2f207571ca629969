"""Whether a file is a plain table or a log. A table's cells may hold any text, so a log must explain more."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import inf

import polars as pl

from mcufit.tables.logs.patterns import line_pattern, prefix_pattern
from mcufit.tables.logs.search import Log, find_log
from mcufit.tables.logs.shapes import LineShape, SlotKind
from mcufit.tables.plain.separators import DelimitedTable, cells_of, find_delimited
from mcufit.tables.spelling import TIME, CellKind, kind_of
from mcufit.tables.text import FileText

# Cells that hide no reading: a time or words. Under a header, so does a name such as "run 1".
_TEXT = re.compile(rf"(?:{TIME})(,\d+| [-+][01]\d:?[03]0)?|[^\d:=]*")
_NAMED_TEXT = re.compile(rf"{_TEXT.pattern}|[^\W\d][-\w ./]*")
_MANY_LINES = 1000
_FEW_LINES = 8  # in fewer, a table's words may take turns by chance


def chosen(file: FileText) -> DelimitedTable | Log | None:
    """What the file is best read as, judged by its first lines."""
    table = find_delimited(head := file.head)
    log = None if table and _is_bare(table, head) else find_log(head)
    if not table or not log:
        return table or log
    rivals = _Rivals(table, log, head[table.lines[table.layout.top]])
    needed = rivals.lines_per_row()
    if log.lines < needed * table.layout.rows or (needed == 1 and rivals.loses_rows(file.lines[len(head) :])):
        return table
    return replace(log, numbers=rivals.column_numbers())


def _is_bare(table: DelimitedTable, head: Sequence[str]) -> bool:
    """Whether most lines are rows of numbers, with no text around them that a shape could explain."""
    layout = table.layout
    has_names = layout.names and not re.search(r"[:=]\s*[-\d]", "".join(layout.names))
    lines = head[table.lines[layout.top] :] if has_names else head  # settings may outnumber the rows
    is_most = 3 * layout.rows > sum(any(map(str.isdigit, line)) for line in lines)
    others = [cell.strip() for cell in layout.typical if kind_of(cell) not in (CellKind.NUMBER, CellKind.NOTHING)]
    text = _NAMED_TEXT if layout.is_named else _TEXT
    is_plain = not others if table.is_spaced else all(map(text.fullmatch, others))
    return table.score > 0 and is_most and is_plain


@dataclass(frozen=True)
class _Rivals:
    """Two readings of the same lines. Slots are indexed as in the log's first shape."""

    table: DelimitedTable
    log: Log
    header: str  # the table's line of names, if it has one

    @property
    def shape(self) -> LineShape:
        return self.log.shapes[0]

    @cached_property
    def places(self) -> list[int]:
        """The number of the table's cell in which each slot lies."""
        ends = accumulate(len(slot.before) + len(slot.text) for slot in self.shape.slots)
        return [len(cells_of(self.shape.line[:end], self.table.separator)) for end in ends]

    @cached_property
    def hidden(self) -> set[int]:
        """The slots that share their cell with other text."""
        cells = cells_of(self.shape.line, self.table.separator)
        texts = ("".join(cells[place - 1 : place]).strip().strip('"') for place in self.places)
        return {index for index, text in enumerate(texts) if text != self.shape.slots[index].text}

    @cached_property
    def readable(self) -> set[int]:
        """The values in whose cells the table has plain numbers."""
        cells = ("".join(self.table.layout.typical[place - 1 : place]) for place in self.places)
        plain = {index for index, cell in enumerate(cells) if kind_of(cell) == CellKind.NUMBER}
        return plain - set(range(self.shape.stamps)) if self.table.score else set()

    @cached_property
    def are_apart(self) -> bool:
        """Whether the separator stands between each two values."""
        places = self.places[self.shape.stamps :]
        return len(set(places)) == len(places)

    def lines_per_row(self) -> float:
        """How many lines the log must have for each of the table's rows."""
        shape, layout = self.shape, self.table.layout
        is_named = layout.is_named and not (shape.has_prefix and re.match(prefix_pattern(shape), self.header))
        hides_numbers = any(shape.slots[index].kind is SlotKind.NUMBER for index in self.hidden)
        if (hides_numbers and not self.readable) or self._has_marks(is_named):
            return 0.5  # the table's other rows are messages with as many words
        has_names = len(self.log.shapes) == 1 and (shape.has_prefix or sum(map(bool, shape.labels)) > 1)
        if not hides_numbers and not has_names:
            return inf  # the log would add nothing
        return 2 if is_named or not self.are_apart else 1

    def _has_marks(self, is_named: bool) -> bool:
        """Whether the lines have labels or a prefix, in a way that a table's text such as gain=2 does not."""
        shape, first = self.shape, self.shape.stamps
        if len(self.log.shapes) > 1 and not is_named:
            has_words = self.table.is_spaced and self.log.lines >= _FEW_LINES
            if has_words or any(each.is_labelled or each.has_unit for each in self.log.shapes):
                return True
        opening, kind, _ = shape.slots[first]
        is_in_text = kind is SlotKind.NUMBER and first not in self.readable
        if self.table.is_spaced:
            has_label = any(flag and first + i not in self.hidden for i, flag in enumerate(shape.are_labelled))
            return has_label or (is_in_text and shape.has_prefix and not is_named)
        is_wrapped = shape.has_prefix or shape.key[0] in ("(", "[") or (opening.endswith(": ") and not is_named)
        is_closed = (self.table.separator, shape.key[-1]) == (",", ";")
        return is_closed or (is_in_text and is_wrapped and self.table.separator not in opening)

    def loses_rows(self, lines: pl.Series) -> bool:
        """Whether any of these lines is a row of the table and not of the log, as when gain=2 becomes auto."""
        for shape in self.log.shapes:
            lines = lines.filter(~lines.str.contains(line_pattern(shape, plain=False)))
        rows = (cells_of(line, self.table.separator) for line in lines.head(_MANY_LINES))
        return any(
            len(row) == len(self.table.layout.typical)
            and {kind_of(row[self.places[index] - 1]) for index in self.readable} == {CellKind.NUMBER}
            for row in rows
        )

    def column_numbers(self) -> tuple[int | None, ...]:
        """Where the separator tells a log's values apart, they keep the numbers that they have in the table."""
        stamps, values = self.shape.slots[: self.shape.stamps], set(range(self.shape.stamps, len(self.places)))
        splits_stamp = self.table.separator == "," and any("," in stamp.text for stamp in stamps)
        if len(self.log.shapes) > 1 or not self.are_apart or values <= self.hidden or splits_stamp:
            return ()
        return tuple(None if index in self.hidden - values else place for index, place in enumerate(self.places))
