"""How notes count and list rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2 lines of text"."""
    first, of, rest = noun.partition(" of ")
    return f"{count:,} {first}{'' if count == 1 else 's'}{of}{rest}"


def listed(lines: Sequence[int | str] | NDArray[np.int64], noun: str = "line", most: int = 5) -> str:
    """As in "lines 3, 8 and 40 more"."""
    more = f" and {len(lines) - most:,} more" if len(lines) > most else ""
    return f"{noun}{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:most]))}{more}"
