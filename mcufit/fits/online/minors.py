"""Bounds on the determinants that an exact solve comes across."""

from collections.abc import Sequence
from math import isqrt, prod

from mcufit.fits.online.sums import Sums


class Minors:
    """Of the equations with or without their margins, with any one target or border as the last column."""

    def __init__(self, sums: Sums, margins: Sequence[int], borders: Sequence[Sequence[int]] = ()) -> None:
        basis, count = sums.basis, len(sums.basis.columns)
        sizes = [[sums.size_of(entry) for entry in row] for row in sums.equations]
        for i, margin in enumerate(margins):
            sizes[i][i] += margin
        for i, row in enumerate(sizes):
            row[count:] = [max(*row[count:], 0, *(abs(c) for border in borders for c in border[i : i + 1]))]
        # Σy² completes the matrix, whether or not the chip keeps it.
        squares = sums.denominator * (sums.window.capacity or 0) * max(each.size for each in basis.targets) ** 2
        squares *= basis.weight.limit if basis.weight else 1
        self.radii: list[int] = []
        """Numbers with |entry i, j| ≤ radii[i] · radii[j]."""
        for j, diagonal in enumerate([*(row[i] for i, row in enumerate(sizes)), squares]):
            self.radii.append(max([isqrt(diagonal) + 1, *(-(-sizes[i][j] // self.radii[i]) for i in range(j))]))
        self.is_semidefinite = sums.window.forgetting is None and not borders
        self._slopes = basis.slopes

    def _hadamard(self, order: int) -> int:
        """A minor is at most this times its rows' and columns' radii."""
        return 1 if self.is_semidefinite else isqrt(order**order - 1) + 1

    def bound(self, order: int) -> int:
        """On the entries of an elimination after `order` − 1 steps: they are minors of that order."""
        shared, rest = self.radii[: order - 1], self.radii[order - 1 :]
        return self._hadamard(order) * prod(shared) ** 2 * max(rest[:-1] or rest) * max(rest)

    @property
    def numerator_bound(self) -> int:
        """On the numerators of Cramer's rule."""
        *radii, last = self.radii
        return self._hadamard(len(radii)) * prod(radii) ** 2 * last // min(radii[j] for j in self._slopes)
