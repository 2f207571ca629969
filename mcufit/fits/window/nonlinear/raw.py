"""What the twin of a non-linear output takes and gives."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mcufit.exact.types import INT32

NONE = INT32.high
"""A raw value that is no answer."""


class Given(NamedTuple):
    """The integers that a twin works on."""

    inputs: Sequence[int]
    variance: int
    parameters: Mapping[str, int]
