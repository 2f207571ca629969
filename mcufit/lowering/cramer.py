"""The solve written out in full, for a few terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

from mcufit.exact.interval import Interval
from mcufit.fits.online.forms import Monomial, SumOfProducts
from mcufit.fits.online.plan import OnlinePlan
from mcufit.ir.procedure import Procedure
from mcufit.kernel import Status

Entries = dict[tuple[int, int], str]
"""The names of a symmetric matrix's entries, on and above the diagonal."""


def solve_by_cramer(code: Procedure, plan: OnlinePlan) -> None:
    """Define the `determinant`, each slope's `numerator` and each border's leverage, or return SINGULAR."""
    basis, equations = plan.basis, plan.sums.equations
    count = len(equations)
    given = {(i, j): f"g{i}{j}" for i, row in enumerate(equations) for j in range(i, len(row))}
    for (i, j), name in given.items():
        code.sources[name] = partial(code.define, name, equations[i][j])
    if plan.margins:
        code.note("The equations must stay positive definite with a margin for the sums' rounding.")
        for i in range(count):
            code.define(f"spare_g{i}{i}", ((1, (f"g{i}{i}",)), (-plan.margins[i], ())))
        entries = {(i, j): "spare_" * (i == j) + name for (i, j), name in given.items() if j < count}
        for step in range(count):
            code.leave_if([code.test(entries[step, step], "<=")], Status.SINGULAR)
            entries = _reduced(code, entries, step, f"spare{step + 1}_")
    # Only exact sums are positive semidefinite, so that their diagonal bounds every minor.
    radii = [radius * plan.minors.is_semidefinite for radius in plan.minors.radii]
    radii += radii[-1:] * len(basis.targets)
    if basis.slopes:
        _slopes(code, plan, given, radii)
    whole = _Cofactors(code, given, radii, "whole")
    for k, border in enumerate(plan.borders):
        block = range(len(border))
        pairs = (
            (i, j, *whole.cofactor(block, i, j)) for i in block for j in block if i <= j and border[i] * border[j]
        )
        factor = plan.sums.multiplier
        terms = [((1 + (i < j)) * sign * border[i] * border[j] * factor, names) for i, j, sign, names in pairs]
        code.define(f"leverage{k}_above", terms)
        code.define(f"leverage{k}_below", [(1, whole.minor(block, block))])


def _slopes(code: Procedure, plan: OnlinePlan, entries: Entries, radii: Sequence[int]) -> None:
    basis, unknowns = plan.basis, plan.basis.slopes
    if basis.intercept:
        code.note("Centre the equations on the rows' means, with no division. The last column is y's.")
        radii = [radii[0] * radius for radius in radii]
        entries = _reduced(code, entries, 0, "c", radii)
    if len(unknowns) > 1:
        code.note("Cramer's rule.")
    cofactors, volume = _Cofactors(code, entries, radii, "minor"), prod(radii[i] ** 2 for i in unknowns)
    code.define("determinant", cofactors.expansion(unknowns, unknowns[0], unknowns[0]), span=_within(volume))
    for column, target in enumerate(basis.targets, unknowns.stop):
        for i in unknowns:
            span = _within(volume and volume // radii[i] * radii[column])
            code.define(f"numerator{target.first + i}", cofactors.expansion(unknowns, i, column), span=span)
    code.leave_if([code.test("determinant", "<=")], Status.SINGULAR)


@dataclass(frozen=True)
class _Cofactors:
    code: Procedure
    entries: Entries
    radii: Sequence[int]
    stem: str

    def _entry(self, i: int, j: int) -> str:
        return self.entries[min(i, j), max(i, j)]

    def minor(self, rows: Sequence[int], columns: Sequence[int]) -> Monomial:
        """Expanded along its first row. Each is defined once, and serves for its transpose too."""
        if len(rows) < 2:
            return tuple(map(self._entry, rows, columns))
        rows, columns = sorted((rows, columns), key=list)
        name = f"{self.stem}{''.join(map(str, rows))}_{''.join(map(str, columns))}"
        if name not in self.code.values:
            form = tuple(
                ((-1) ** place, (*self.minor(rows[1:], _without(columns, column)), self._entry(rows[0], column)))
                for place, column in enumerate(columns)
            )
            self.code.define(name, form, span=_within(prod(self.radii[k] for k in (*rows, *columns))))
        return (name,)

    def cofactor(self, block: range, i: int, j: int) -> tuple[int, Monomial]:
        return (-1) ** (i + j), self.minor(_without(block, i), _without(block, j))

    def expansion(self, block: range, i: int, column: int) -> SumOfProducts:
        """The block's determinant, with this column in the place of its column i."""
        cofactors = ((j, *self.cofactor(block, i, j)) for j in block)
        return tuple((sign, (*names, self._entry(j, column))) for j, sign, names in cofactors)


def _within(size: int) -> Interval | None:
    """Radii of zero say nothing."""
    return (-size, size) if size else None


def _without(numbers: Sequence[int], left_out: int) -> list[int]:
    return [number for number in numbers if number != left_out]


def _reduced(code: Procedure, entries: Entries, pivot: int, stem: str, radii: Sequence[int] = ()) -> Entries:
    """One step of elimination in a symmetric matrix. What is left comes out multiplied by the pivot."""
    left = {(i, j): f"{stem}{i}{j}" for i, j in entries if i > pivot}
    for (i, j), name in left.items():
        form = ((1, (entries[pivot, pivot], entries[i, j])), (-1, (entries[pivot, i], entries[pivot, j])))
        code.define(name, form, span=_within(radii[i] * radii[j]) if radii else None)
    return left
