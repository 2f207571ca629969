"""How finely a plan computes."""

from typing import NamedTuple

from mcufit.exact.types import INT16, INT32, INT64, IntType


class Words(NamedTuple):
    """Weights and vectors have `bits` bits, and the tables' polynomials are right to about `table_bits`."""

    bits: int
    table_bits: int
    is_short: bool = False  # folded samples have 16 bits, and all sums but those of dots 32

    @property
    def is_wide(self) -> bool:
        return self.bits == 64

    @property
    def type(self) -> IntType:
        return INT64 if self.is_wide else INT32

    @property
    def dropped(self) -> int:
        """The low bits that each product of two words loses on its way into a 64-bit sum."""
        return 2 * self.bits - 64

    @property
    def folded_type(self) -> IntType:
        return INT16 if self.is_short else self.type

    @property
    def dropped_in_sums(self) -> int:
        """The same, for a wave times a folded sample."""
        return 16 if self.is_short else self.dropped

    @property
    def dropped_in_rows(self) -> int:
        """The same, for a table's weight times an entry of a vector."""
        return 32 if self.is_short else self.dropped

    @property
    def sum_bits(self) -> int:
        return 32 if self.is_short else 64

    @property
    def max_degree(self) -> int:
        return 16 if self.is_wide else 10

    @property
    def taylor_order(self) -> int:
        return 32 if self.is_wide else 22


LADDER = (
    *(Words(32, bits, is_short=True) for bits in range(14, 21)),
    *(Words(32, bits) for bits in (14, 16, 18, 20, 22, 25, 28)),
    *(Words(64, bits) for bits in range(28, 59, 6)),
)
"""From the cheapest to the finest. The first to meet every `max_error` is taken: this decides users' bits."""
