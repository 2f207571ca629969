"""The choice of a 64-bit multiply. On Armv6-M, `*` would call a library, and narrow factors save multiplies."""

from mcufit.cgen.helpers import Helpers
from mcufit.exact.interval import Interval, fits, times
from mcufit.exact.types import INT16, INT32


def exponent_of(span: Interval) -> int | None:
    """k, if the interval holds 2**k alone."""
    return span[0].bit_length() - 1 if span[0] == span[1] > 0 and span[0].bit_count() == 1 else None


def wide_product(use: Helpers, left: str, left_span: Interval, right: str, right_span: Interval) -> str:
    """The low 64 bits of a product, as an int64_t. No value of either factor makes it undefined.

    Each factor is a name, a cast, a call or in brackets. It is an int32_t if its span fits one, else an int64_t.
    """
    orders = (left, right, right_span), (right, left, left_span)
    for value, _, span in orders:
        if (bits := exponent_of(span)) is not None:
            return f"(int64_t)((uint64_t){value} << {bits})" if bits else f"(int64_t){value}"
    if not (fits(left_span, INT32) and fits(right_span, INT32)):
        return f"{use('multiply_s64')}({left}, {right})"
    if fits(times(left_span, right_span), INT32):
        return f"{use('multiply_small')}({left}, {right})"
    for word, small, span in orders:
        if fits(span, INT16):
            return f"{use('multiply_short')}({word}, {small})"
    return f"{use('multiply_s32')}({left}, {right})"
