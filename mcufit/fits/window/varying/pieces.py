"""Cuts the parameter's range into pieces, on each of which short polynomials give every table."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import pairwise
from math import inf, isinf

from mcufit.errors import McufitError
from mcufit.exact.printing import decimal
from mcufit.exact.scale import power_of_two
from mcufit.exact.taylor import ChebyshevMatrix, DivergenceError
from mcufit.exact.types import INT16, INT32
from mcufit.fits.window.design import Design
from mcufit.fits.window.varying.expansion import Dependence, Expansion, Matrix
from mcufit.fits.window.varying.words import Words

ALL = slice(None)
MAX_PIECES = 64
MAX_TABLE_BYTES = 1 << 16
MAX_INFLATION = 1 << 20  # of a coefficient's variance, over that at the best value of the parameter
_WIDEST = 1 << 28  # counts in a piece
_SHORT = 1 << 13  # a piece of no more counts has a place of 16 bits


class TooLargeError(McufitError):
    def __init__(self, parameter: str, excess: str) -> None:
        cure = f"Narrow the range of {parameter}, use fewer samples or outputs, or raise max_error."
        super().__init__(f"following {parameter} over its range takes {excess}", cure, where="model")


@dataclass(frozen=True)
class Pieces:
    """In each, the place x = (2·count − first − last) · gain / 2³² lies between −1/2 and 1/2."""

    expansions: Sequence[Expansion]

    @property
    def ends(self) -> list[tuple[int, int]]:
        return [(each.first, each.last) for each in self.expansions]

    @property
    def is_short(self) -> bool:
        """Whether the low half of every place is zero, which halves the multiplies on some cores."""
        return all(last - first <= _SHORT for first, last in self.ends)

    @property
    def gains(self) -> list[int]:
        most, shift = (INT16.high, 16) if self.is_short else (INT32.high, 0)
        return [(most // (last - first)) << shift if last > first else 0 for first, last in self.ends]

    def norm(self, matrix: Matrix, rows: slice = ALL, columns: slice = ALL) -> Fraction:
        """A bound on the 2-norm of that part of it, over the whole range."""
        return max(each.of(matrix).norm(rows, columns) for each in self.expansions)


@lru_cache(256)
def _share(size: Fraction, bits: int) -> Fraction:
    return size * power_of_two(-bits)


def tolerance(matrix: Matrix, entry: int, typical: Fraction, words: Words) -> Fraction:
    bits = words.table_bits + matrix.extra_bits(*divmod(entry, matrix.shape[1]))
    return _share(matrix.typical or typical, min(bits, words.bits - 2))


def degrees_of(matrix: Matrix, series: ChebyshevMatrix, typical: Fraction, words: Words) -> Iterator[int]:
    """For each entry, the least degree that is near enough; or one past the highest, if none is."""
    for entry, tails in enumerate(series.tails):
        limit = tolerance(matrix, entry, typical, words) // series.step
        yield next((degree for degree, tail in enumerate(tails) if tail <= limit), words.max_degree + 1)


class Cutter:
    """Halves the range where it must, and remembers the expansions."""

    def __init__(self, design: Design, parameter: str, delays: Sequence[Fraction]) -> None:
        self._design, self._parameter, self._delays = design, parameter, delays
        self._channel = design.parameters[parameter]
        self._expansion = cache(lambda first, last, order: Expansion(design, parameter, first, last, order))
        self._diverged: set[Expansion] = set()
        self._dependences: dict[Expansion, Dependence] = {}

    def pieces(self, matrices: Sequence[Matrix], words: Words) -> Pieces:
        """The worst stretch is halved first, so that a value with no fit is found before time goes on the rest."""
        accepted: list[Expansion] = []
        waiting: list[tuple[float, int, int]] = []
        fresh, size = [self._channel.range], 0
        while True:
            for first, last in fresh:
                expansion = self._expansion(first, last, words.taylor_order)
                if (count := self._words_for(expansion, matrices, words)) is not None:
                    accepted.append(expansion)
                    size += count * words.bits // 8
                else:
                    inflation = self._dependences.get(expansion, Dependence(inf, ())).inflation
                    heapq.heappush(waiting, (-inflation, last - first, first))
                if first == last:
                    self._require_a_fit(expansion, is_expanded=count is not None)
            if not waiting or size > MAX_TABLE_BYTES or len(accepted) + len(waiting) > MAX_PIECES:
                break
            _, width, first = heapq.heappop(waiting)
            # Thirds at first give six pieces where halves would give eight.
            parts = min(width + 1, 2 if accepted or waiting else 3)
            starts = [first + (width + 1) * k // parts for k in range(parts + 1)]
            fresh = [(start, end - 1) for start, end in pairwise(starts)]
        self._require_distinct_terms()
        if size > MAX_TABLE_BYTES:
            raise too_many_bytes(self._parameter)
        if waiting:
            raise TooLargeError(self._parameter, f"more than the limit of {MAX_PIECES} pieces")
        return Pieces(sorted(accepted, key=lambda each: each.first))

    def _words_for(self, expansion: Expansion, matrices: Sequence[Matrix], words: Words) -> int | None:
        """The fewest words that the piece may take, or None if it must be halved."""
        if expansion in self._diverged or expansion.last - expansion.first > _WIDEST:
            return None
        with suppress(DivergenceError):
            worst = self._dependences[expansion] = max(expansion.fit(delay).dependence for delay in self._delays)
            if not isinf(worst.inflation):
                count = 0
                for matrix in matrices:
                    series = expansion.of(matrix)
                    degrees = list(degrees_of(matrix, series, series.typical, words))
                    if max(degrees) > words.max_degree:
                        return None
                    count += sum(degrees) // (1 if words.is_wide else 2)
                return count
            if expansion.last > expansion.first + 1:  # or else both counts may have a fit
                self._require_distinct_terms()
        self._diverged.add(expansion)
        return None

    def _named(self, expansion: Expansion) -> str:
        return f"{self._parameter} = {decimal(expansion.value, 6)} {self._channel.unit}".strip()

    def _require_a_fit(self, expansion: Expansion, *, is_expanded: bool) -> None:
        """At a single count."""
        self._require_distinct_terms()
        if not is_expanded:
            cause = f"a term or an output is infinite or undefined at {self._named(expansion)}"
            raise McufitError(cause, "Keep the range clear of that value.", where=f"parameters.{self._parameter}")

    def _require_distinct_terms(self) -> None:
        if not self._dependences:
            return
        expansion, (inflation, terms) = max(self._dependences.items(), key=lambda item: item[1])
        if isinf(inflation) or inflation > MAX_INFLATION * min(self._dependences.values()).inflation:
            fault = f"the terms {', '.join(terms)} cannot be told apart" if terms[1:] else f"{terms[0]} vanishes"
            cure = f"Keep the range clear of that value, or remove {terms[-1]}."
            where = f"parameters.{self._parameter}"
            raise McufitError(f"{fault} at {self._named(expansion)}", cure, where=where)


def too_many_bytes(parameter: str) -> TooLargeError:
    return TooLargeError(parameter, f"tables past the limit of {MAX_TABLE_BYTES // 1024} KiB")
