"""Cuts one input's range into pieces, each with a polynomial that is provably near the curve."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, fmpq

from mcufit.fits.trained.chebyshev import Expander, Series
from mcufit.fits.trained.curve import centre
from mcufit.fits.trained.polynomial import Monomial

MAX_PIECES = 512
MAX_PIECE_DEGREE = 10

# Rough Cortex-M0+ costs, by which layouts are ranked. No result depends on their being right.
_CYCLES_A_DEGREE = 10
_CYCLES_A_PROBE = 14
_BYTES_WORTH_A_CYCLE = 6


@dataclass(frozen=True)
class PieceLayout:
    """Pieces of 2**widths[i] counts, which begin `starts[i]` counts above the range's low end.

    Within each, x runs up from −2**(bits − 1) towards 2**(bits − 1), whatever the piece's width.
    """

    starts: tuple[int, ...]
    widths: tuple[int, ...]

    @property
    def bits(self) -> int:
        return max(self.widths)

    @property
    def is_even(self) -> bool:
        return min(self.widths) == self.bits

    @property
    def reach(self) -> int:
        return 1 << (self.bits - 1)

    @property
    def halvings(self) -> list[int]:
        """How many times each piece was halved from the widest."""
        return [self.bits - width for width in self.widths]

    def locate(self, offset: int) -> tuple[int, int]:
        """The piece that holds this offset from the low end, and x."""
        piece = bisect_right(self.starts, offset) - 1
        return piece, ((offset - self.starts[piece]) << (self.bits - self.widths[piece])) - self.reach


@dataclass(frozen=True)
class Piecewise:
    """A polynomial in x for each piece, and a bound on their distance from the curve."""

    layout: PieceLayout | None  # None for one piece, where x is count − centre
    coefficients: dict[Monomial, list[arb]]
    error: Fraction = Fraction(0)


def approximations(expander: Expander, tolerance: Fraction, word_bytes: int) -> Iterator[Piecewise]:
    """Ways to come within the tolerance, cheapest first."""
    span = expander.channel.high - expander.channel.low
    ranked: list[tuple[float, int, PieceLayout]] = []
    for degree in range(MAX_PIECE_DEGREE, 0, -1):
        fitted = _halved_until_near(expander, degree, tolerance)
        if fitted is None:
            break
        narrowest = max(1, min(fitted.widths[:-1], default=fitted.bits))
        layouts = [fitted] + [_even(span, b) for b in (narrowest, narrowest - 1) if b and span >> b < MAX_PIECES]
        ranked += [(_cost(layout, degree, word_bytes), degree, layout) for layout in dict.fromkeys(layouts)]
        if _cost(fitted, degree, word_bytes) > 2 * min(cost for cost, _, _ in ranked):
            break
    for _, degree, layout in sorted(ranked, key=lambda entry: entry[:2]):
        places = zip(layout.starts, layout.widths, strict=True)
        found = [_near(expander, start, width, degree, tolerance) for start, width in places]
        if all(found):
            yield _in_powers(expander, layout, [series for series in found if series], degree)


def _near(expander: Expander, start: int, width: int, degree: int, tolerance: Fraction) -> Series | None:
    low, high = expander.channel.range
    series = expander.series(low + start, min(low + start + (1 << width) - 1, high))
    return series if series and series.error(degree) <= tolerance else None


def _halved_until_near(expander: Expander, degree: int, tolerance: Fraction) -> PieceLayout | None:
    span = expander.channel.high - expander.channel.low
    starts: list[int] = []
    widths: list[int] = []
    pending = [(0, span.bit_length())]
    while pending:
        start, width = pending.pop()
        width = min(width, max(1, (span - start).bit_length()))
        if _near(expander, start, width, degree, tolerance):
            starts.append(start)
            widths.append(width)
        elif width == 1 or len(starts) >= MAX_PIECES:
            return None
        else:
            pending += [(half, width - 1) for half in (start + (1 << (width - 1)), start) if half <= span]
    return PieceLayout(tuple(starts), tuple(widths)) if len(starts) <= MAX_PIECES else None


def _even(span: int, width: int) -> PieceLayout:
    starts = tuple(range(0, span + 1, 1 << width))
    return PieceLayout(starts, (width,) * len(starts))


def _cost(layout: PieceLayout, degree: int, word_bytes: int) -> float:
    pieces = len(layout.starts)
    probes = 0 if layout.is_even else (pieces - 1).bit_length() + 1
    size = pieces * ((degree + 1) * word_bytes + (0 if layout.is_even else 3))
    return degree * _CYCLES_A_DEGREE + probes * _CYCLES_A_PROBE + size / _BYTES_WORTH_A_CYCLE


def _in_powers(expander: Expander, layout: PieceLayout, found: list[Series], degree: int) -> Piecewise:
    channel, is_whole = expander.channel, len(found) == 1
    rows = []
    for series, start, width in zip(found, layout.starts, layout.widths, strict=True):
        origin = centre(channel) if is_whole else channel.low + start + (1 << (width - 1))
        rows.append(series.in_powers(degree, fmpq(origin), fmpq(1, 1 << (layout.bits - width))))
    coefficients = {(0,) * power: [row[power] for row in rows] for power in range(degree + 1)}
    return Piecewise(None if is_whole else layout, coefficients, max(series.error(degree) for series in found))
