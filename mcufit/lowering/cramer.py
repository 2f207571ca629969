"""The solve written out in full, for a few terms."""

from collections.abc import Sequence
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
    """Define the `determinant` and each slope's `numerator`, or return SINGULAR."""
    basis, equations = plan.basis, plan.sums.equations
    last = len(equations)
    for i, row in enumerate(equations):
        for j in range(i, last + 1):
            code.sources[f"g{i}{j}"] = partial(code.define, f"g{i}{j}", row[j])
    if plan.margins:
        code.note("The equations must stay positive definite with a margin for the sums' rounding.")
        for i in range(last):
            code.define(f"spare_g{i}{i}", ((1, (f"g{i}{i}",)), (-plan.margins[i], ())))
        entries = {(i, j): f"{'spare_' * (i == j)}g{i}{j}" for i in range(last) for j in range(i, last)}
        for step in range(last):
            code.leave_if([code.test(entries[step, step], "<=")], Status.SINGULAR)
            entries = _reduced(code, entries, step, f"spare{step + 1}_")
    if not basis.slopes:
        return
    entries = {(i, j): f"g{i}{j}" for i in range(last) for j in range(i, last + 1)}
    # Only exact sums are positive semidefinite, so that their diagonal bounds every minor.
    radii = [0] * (last + 1) if plan.margins else plan.radii
    if basis.intercept:
        code.note("Centre the equations on the rows' means, with no division. The last column is y's.")
        radii = [radii[0] * radius for radius in radii]
        entries = _reduced(code, entries, 0, "c", radii)
    _by_cofactors(code, entries, basis.slopes, radii)
    code.leave_if([code.test("determinant", "<=")], Status.SINGULAR)


def _by_cofactors(code: Procedure, entries: Entries, unknowns: range, radii: Sequence[int]) -> None:
    """Cramer's rule: the `determinant`, and a `numerator` for each."""
    last, volume = unknowns.stop, prod(radii[i] ** 2 for i in unknowns)
    if len(unknowns) > 1:
        code.note("Cramer's rule.")

    def entry(i: int, j: int) -> str:
        return entries[min(i, j), max(i, j)]

    def minor(rows: Sequence[int], columns: Sequence[int]) -> Monomial:
        """Expanded along its first row. Each is defined once, and serves for its transpose too."""
        if len(rows) < 2:
            return tuple(map(entry, rows, columns))
        rows, columns = sorted((rows, columns), key=list)
        name = f"minor{''.join(map(str, rows))}_{''.join(map(str, columns))}"
        if name not in code.values:
            form = tuple(
                ((-1) ** place, (*minor(rows[1:], _without(columns, column)), entry(rows[0], column)))
                for place, column in enumerate(columns)
            )
            code.define(name, form, span=_within(prod(radii[k] for k in (*rows, *columns))))
        return (name,)

    def cofactor(i: int, j: int) -> tuple[int, Monomial]:
        return (-1) ** (i + j), minor(_without(unknowns, i), _without(unknowns, j))

    def expansion(i: int, column: int) -> SumOfProducts:
        return tuple((sign, (*names, entry(j, column))) for j in unknowns for sign, names in [cofactor(i, j)])

    code.define("determinant", expansion(unknowns[0], unknowns[0]), span=_within(volume))
    for i in unknowns:
        code.define(f"numerator{i}", expansion(i, last), span=_within(volume and volume // radii[i] * radii[last]))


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
