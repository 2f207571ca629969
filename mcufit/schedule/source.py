"""Where each of a window's functions finds its samples."""

from enum import Enum, auto
from typing import NamedTuple

from mcufit.exact.types import IntType
from mcufit.fits.window.plan import WindowPlan

_STACK_BYTES = 256  # for a copy of samples
_BLOCK_BYTES = 16
LONGEST_MIRRORED = 1024  # samples; a longer window is not worth twice the RAM


class Layout(Enum):
    ARRAY = auto()
    RING = auto()  # in two pieces, whose lengths are known only at run time
    SLIDING = auto()  # in running sums, which one sample enters as another leaves


class Source(NamedTuple):
    """Samples of that type, `stride` elements apart."""

    layout: Layout
    type: IntType
    stride: int = 1

    @property
    def wraps(self) -> bool:
        return self.layout is Layout.RING

    @property
    def room(self) -> int:
        """How many of them the stack may hold: an even number of blocks, where blocks are used."""
        most, pair = _STACK_BYTES // (self.type.size * self.stride), 2 * _BLOCK_BYTES // self.type.size
        return most - most % pair if most >= 2 * pair else most

    def block(self, length: int, optimize: str) -> int:
        """How many of a window's samples are copied at a time."""
        block = _BLOCK_BYTES // self.type.size
        return block if optimize == "speed" and block <= min(length, self.room // 4) else 1

    def copy_length(self, length: int, optimize: str) -> int:
        """The samples in a copy of a whole window, whose two pieces are each rounded up to whole blocks."""
        block = self.block(length, optimize)
        return (length + 2 * block - 2) // block * block


def array_source(plan: WindowPlan) -> Source:
    return Source(Layout.ARRAY, plan.signal.c_type, plan.stride)


def ring_source(plan: WindowPlan) -> Source:
    return Source(Layout.RING, plan.signal.c_type, plan.stride)


def stream_source(plan: WindowPlan) -> Source:
    """An array here is a history that holds each sample twice, so that its window never wraps."""
    if plan.degree is not None:
        return Source(Layout.SLIDING, plan.signal.c_type)
    is_mirrored = plan.stride == 1 and plan.length <= LONGEST_MIRRORED
    return Source(Layout.ARRAY if is_mirrored else Layout.RING, plan.signal.c_type)
