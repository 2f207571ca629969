"""The commonest shape of a file's first lines, or the few that take turns."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from mcufit.tables.logs.shapes import LineShape
from mcufit.tables.logs.tokens import shape_of
from mcufit.tables.spelling import COMMENT

_MAX_SLOTS = 1100  # a thermal camera's frame of 32 by 32 pixels, and more
_MAX_LINE = 20 * _MAX_SLOTS


@dataclass(frozen=True)
class Log:
    """The shapes of a row's lines, in order. Most logs have one line to a row."""

    shapes: tuple[LineShape, ...]
    lines: int  # how many of the first lines have these shapes
    numbers: tuple[int | None, ...] = ()  # of the columns, if a separator already tells them apart


def find_log(head: Sequence[str]) -> Log | None:
    """A number such as the 2 of "Channel 2: 40" is part of a label if that explains about as many lines."""
    lines = [line.strip() for line in head]
    fixed, free = (_commonest(lines, fixed_indices) for fixed_indices in (True, False))
    return fixed if fixed and free and fixed.lines >= 0.9 * free.lines else free


def _commonest(lines: Sequence[str], fixed_indices: bool) -> Log | None:
    shapes: dict[int, LineShape] = {}
    by_key: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        if len(line) < _MAX_LINE and not re.match(rf"(?!#\d){COMMENT}", line):
            shape = shapes[index] = shape_of(line, fixed_indices=fixed_indices)
            if shape.numbers and len(shape.slots) <= _MAX_SLOTS:
                by_key[shape.key].append(index)
    ranked = sorted(
        by_key.values(), key=lambda found: (len(found), len(shapes[found[0]].numbers), found[-1]), reverse=True
    )
    # Any sentence with a number in it has a shape.
    if not ranked or (len(ranked[0]) < 2 and (len(ranked) > 1 or not shapes[ranked[0][0]].is_labelled)):
        return None
    most = ranked[0]
    peers = [
        found
        for found in ranked
        if len(found) >= max(2, 0.7 * len(most))
        and found[0] <= most[-1]
        and found[-1] >= most[0]
        and any(shapes[found[0]].labels[shapes[found[0]].stamps :] + shapes[found[0]].units)
    ]
    groups = _in_turn(peers) or ranked[:1]
    examples = [max((shapes[index] for index in found), key=lambda shape: len(shape.numbers)) for found in groups]
    # A header may have the rows' shape too, with words in their slots.
    pairs = [(each, shapes[index]) for each, found in zip(examples, groups, strict=True) for index in found]
    return Log(tuple(examples), sum(len(example.numbers) == len(shape.numbers) for example, shape in pairs))


def _in_turn(groups: Sequence[list[int]]) -> list[list[int]]:
    """The groups of lines in the order of a row's lines, if they take turns."""
    order = sorted((line, number) for number, lines in enumerate(groups) for line in lines)
    steps = Counter((a, b) for (_, a), (_, b) in pairwise(order))
    following = {a: b for (a, b), _ in reversed(steps.most_common())}
    if len(groups) < 2 or sum(steps[step] for step in following.items()) < 0.8 * steps.total():
        return []
    # A row starts after a line of another shape, such as an empty one, or else with the first line.
    starts = Counter(
        [order[0][1], *(number for (above, _), (line, number) in pairwise(order) if line > above + 1)]
    )
    best, count = starts.most_common(1)[0]
    cycle = [best if 2 * count > len(groups[0]) else order[0][1]]
    while (later := following.get(cycle[-1], cycle[0])) not in cycle:
        cycle.append(later)
    return [groups[number] for number in cycle] if len(cycle) == len(groups) and later == cycle[0] else []
