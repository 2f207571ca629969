"""Whether a capture was stopped in the middle of a number."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from mcufit.tables.column import CellError, Mask
from mcufit.tables.numbers import parse_floats
from mcufit.tables.spelling import CellKind, decimal_mark, kind_of


def ends_cut(cells: pl.DataFrame, keep: Mask, unfinished: str) -> bool:
    """Whether the file ends inside a number: one with fewer digits than any other in its column, far from them."""
    column = next((each for each in reversed(cells.get_columns()) if each[-1] is not None), None)
    if column is None or not (last := column[-1].strip()) or not unfinished.endswith(last) or keep.sum() < 3:
        return False
    others = column.filter(pl.Series(keep))[:-1]
    digits = len(re.findall("[0-9]", last))
    for some in (others.tail(100), others):  # the first mostly settles it
        counts = some.str.count_matches("[0-9]")
        if ((counts > 0) & (counts <= digits)).any():
            return False
    if kind_of(last) != CellKind.NUMBER:
        return re.fullmatch(r"[-+]?(0[xX]|[\d.]+[eE][-+]?)", last) is not None
    with suppress(CellError):  # that is reported if the column is used
        marks = {decimal_mark(others[-1] or "") or "."}
        _, values, present = parse_floats(others.append(pl.Series([last])), marks, ())
        if len(known := values[:-1][present[:-1]]) > 1:
            nearest = known[np.abs(known - values[-1]).argmin()]
            step = min(np.median(np.abs(np.diff(order))) for order in (known, np.sort(known)))
            return bool(abs(values[-1] - nearest) > max(3 * step, abs(nearest) / 2))
    return False
