"""C's exact-width integer types."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IntType:
    """`int16_t` and its kin."""

    bits: int
    signed: bool

    @property
    def name(self) -> str:
        """Its name in a spec, and in numpy."""
        return f"{'' if self.signed else 'u'}int{self.bits}"

    @property
    def c_name(self) -> str:
        return f"{self.name}_t"

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def low(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def span(self) -> tuple[int, int]:
        return self.low, self.high

    def holds(self, low: int, high: int) -> bool:
        """Whether every integer from `low` to `high` fits."""
        return self.low <= low and high <= self.high

    def wrap(self, value: int) -> int:
        """The value modulo 2**bits, as this type reads it."""
        return (value - self.low) % (1 << self.bits) + self.low


INT_TYPES = {t.name: t for t in (IntType(b, s) for b in (8, 16, 32, 64) for s in (True, False))}
INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64 = INT_TYPES.values()
SHORT_WORDS = 4
"""Integers of up to this many words have C helpers with no loops."""


def words_for(size: int) -> int:
    """How many 32-bit words hold every integer up to this size, with its sign."""
    return size.bit_length() // 32 + 1


def narrowest(low: int, high: int, *choices: IntType) -> IntType | None:
    """The first of the choices that holds the range."""
    return next((choice for choice in choices if choice.holds(low, high)), None)
