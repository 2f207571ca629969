"""The hat matrix as QQᵀ, which is all that the fit of any subset of the samples needs.

With weights, Q has each sample's row times the root of its weight. QᵀQ is the identity, less what a ridge takes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any

from flint import arb, arb_mat, ctx

from mcufit.errors import McufitError
from mcufit.exact import normal
from mcufit.exact.printing import decimal
from mcufit.exact.real import above, midpoint, rational
from mcufit.fits.window.design import Design
from mcufit.fits.window.solve import Row

MOST_LEVERAGE = Fraction(15, 16)
"""Of all the samples that are left out. At 1, the others may not determine the fit."""
NEGLIGIBLE = Fraction(1, 1 << 100)
"""How well the entries of Q are known, and the share of its size by which a row's coordinates may be out."""


@dataclass(frozen=True)
class Hat:
    """The fit at sample i is basis[i] · c, where the coordinates c are Σ roots[i]² · basis[i] · y[i]."""

    basis: Any  # a row for each sample
    roots: Sequence[Any]  # of the weights, over the largest
    to_terms: Any  # from coordinates to the terms' coefficients
    precision: int

    @property
    def length(self) -> int:
        return len(self.roots)

    @property
    def terms(self) -> int:
        return int(self.basis.ncols())

    @cached_property
    def weighted(self) -> Any:
        """Q."""
        return self.scaled(self.basis)

    def scaled(self, rows: Any) -> Any:
        """Each sample's row times the root of its weight."""
        with ctx.workprec(self.precision):
            return arb_mat([[x * root for x in row] for row, root in zip(rows.tolist(), self.roots, strict=True)])

    @cached_property
    def leverages(self) -> list[Fraction]:
        """Bounds on the hat matrix's diagonal, the largest first."""
        with ctx.workprec(self.precision):
            return sorted((above(sum(x * x for x in row)) for row in self.weighted.tolist()), reverse=True)

    def leverage_of(self, count: int) -> Fraction:
        """No eigenvalue of the hat matrix's block for any so many samples is larger, as its trace is not."""
        return sum(self.leverages[:count], Fraction(0))

    @cached_property
    def _from_row(self) -> Any:
        with ctx.workprec(self.precision):
            try:
                return self.basis * (self.weighted.transpose() * self.weighted).inv()
            except ZeroDivisionError:
                cause = "leaving samples out needs terms that are independent even without ridge"
                raise McufitError(cause, "Remove a term.", where="window.skip") from None

    def coordinates(self, row: Row) -> tuple[Fraction, ...]:
        """A linear output's weight on each coordinate."""
        with ctx.workprec(self.precision):
            blur = arb(0, rational(row.radius * row.denominator))
            found = (arb_mat([[n + blur for n in row.numerators]]) * self._from_row).entries()
            if max(above(each.rad()) for each in found) > NEGLIGIBLE * max(abs(midpoint(x)) for x in found):
                cause = "the terms are too nearly dependent to leave samples out"
                raise McufitError(cause, "Remove a term.", where="window.skip")
        return tuple(midpoint(each) / row.denominator for each in found)

    def is_like(self, other: "Hat") -> bool:
        """Whether the two hat matrices are the same, by the Frobenius norm of their difference."""
        with ctx.workprec(max(self.precision, other.precision)):

            def overlap(left: Hat, right: Hat) -> Any:
                return sum(x * x for x in (left.weighted.transpose() * right.weighted).entries())

            return bool((overlap(self, self) + overlap(other, other) - 2 * overlap(self, other)).contains(0))


def hat_of(design: Design) -> Hat:
    """Refuses a `skip` that could leave the fit undetermined."""

    def compute() -> Hat:
        columns, weights = arb_mat(design.columns()), design.weights() or [rational(1)] * design.window.length
        heaviest = rational(max(map(midpoint, weights)))
        roots = [(arb(weight) / heaviest).nonnegative_part().sqrt() for weight in weights]
        roots = [
            arb(0) if weight.contains(0) else root for weight, root in zip(map(arb, weights), roots, strict=True)
        ]
        rooted = arb_mat(
            [[x * root for x, root in zip(column, roots, strict=True)] for column in columns.tolist()]
        )
        penalties = [rational(0 if term.power == 0 else design.ridge) / heaviest for term in design.terms]
        factor = normal.inverse_cholesky(rooted * rooted.transpose() + normal.diagonal(penalties))
        if factor is None:
            raise normal.ImpreciseError
        basis = (factor * columns).transpose()
        if not all(each.rad() < rational(NEGLIGIBLE**2) for each in basis.entries()):
            raise normal.ImpreciseError
        return Hat(basis, roots, factor.transpose(), ctx.prec)

    hat, skip = normal.rigorously(compute), design.window.skip
    totals = accumulate(hat.leverages[: min(skip, hat.length - 1)])
    if (most := sum(total <= MOST_LEVERAGE for total in totals)) < skip:
        cause = f"leaving out {skip} of {hat.length} samples could leave the fit undetermined, or nearly so"
        if skip < hat.length:
            cause += f": their leverages can add up to {decimal(hat.leverage_of(skip), 3)}, and the limit is 15/16"
        cure = f"Use skip = {most}, or" if most else "Remove skip, or use"
        raise McufitError(cause, f"{cure} more samples or fewer terms.", where="window.skip")
    return hat
