"""The solve written out in full, for a few terms."""

from collections.abc import Sequence
from functools import partial
from math import prod

from mcufit.cgen.online.body import FunctionBody
from mcufit.fits.online.forms import Monomial, SumOfProducts
from mcufit.fits.online.plan import OnlinePlan

Entries = dict[tuple[int, int], str]
"""The names of a symmetric matrix's entries, on and above the diagonal."""


def solve_by_cramer(program: FunctionBody, plan: OnlinePlan) -> None:
    """Define the `determinant` and each slope's `numerator`, or return SINGULAR."""
    basis, equations, singular = plan.basis, plan.sums.equations, program.status("SINGULAR")
    last = len(equations)
    for i, row in enumerate(equations):
        for j in range(i, last + 1):
            program.sources[f"g{i}{j}"] = partial(program.define, f"g{i}{j}", row[j])
    if plan.margins:
        program.explain("The equations must stay positive definite with a margin for the sums' rounding.")
        for i in range(last):
            program.define(f"spare_g{i}{i}", ((1, (f"g{i}{i}",)), (-plan.margins[i], ())))
        entries = {(i, j): f"{'spare_' * (i == j)}g{i}{j}" for i in range(last) for j in range(i, last)}
        for step in range(last):
            program.leave_if(program.sign_test(entries[step, step], "<="), singular)
            entries = _reduced(program, entries, step, f"spare{step + 1}_")
    if not basis.slopes:
        return
    entries = {(i, j): f"g{i}{j}" for i in range(last) for j in range(i, last + 1)}
    # Only exact sums are positive semidefinite, so that their diagonal bounds every minor.
    radii = [0] * (last + 1) if plan.margins else plan.radii
    if basis.intercept:
        program.explain("Centre the equations on the rows' means, with no division. The last column is y's.")
        radii = [radii[0] * radius for radius in radii]
        entries = _reduced(program, entries, 0, "c", radii)
    _by_cofactors(program, entries, basis.slopes, radii)
    program.leave_if(program.sign_test("determinant", "<="), singular)


def _by_cofactors(program: FunctionBody, entries: Entries, unknowns: range, radii: Sequence[int]) -> None:
    """Cramer's rule: the `determinant`, and a `numerator` for each."""
    last, volume = unknowns.stop, prod(radii[i] ** 2 for i in unknowns)
    if len(unknowns) > 1:
        program.explain("Cramer's rule.")

    def entry(i: int, j: int) -> str:
        return entries[min(i, j), max(i, j)]

    def minor(rows: Sequence[int], columns: Sequence[int]) -> Monomial:
        """Expanded along its first row. Each is defined once, and serves for its transpose too."""
        if len(rows) < 2:
            return tuple(map(entry, rows, columns))
        rows, columns = sorted((rows, columns), key=list)
        name = f"minor{''.join(map(str, rows))}_{''.join(map(str, columns))}"
        if name not in program.values:
            form = tuple(
                ((-1) ** place, (*minor(rows[1:], _without(columns, column)), entry(rows[0], column)))
                for place, column in enumerate(columns)
            )
            program.define(name, form, size=prod(radii[k] for k in (*rows, *columns)))
        return (name,)

    def cofactor(i: int, j: int) -> tuple[int, Monomial]:
        return (-1) ** (i + j), minor(_without(unknowns, i), _without(unknowns, j))

    def expansion(i: int, column: int) -> SumOfProducts:
        return tuple((sign, (*names, entry(j, column))) for j in unknowns for sign, names in [cofactor(i, j)])

    program.define("determinant", expansion(unknowns[0], unknowns[0]), size=volume)
    for i in unknowns:
        program.define(f"numerator{i}", expansion(i, last), size=volume and volume // radii[i] * radii[last])


def _without(numbers: Sequence[int], left_out: int) -> list[int]:
    return [number for number in numbers if number != left_out]


def _reduced(program: FunctionBody, entries: Entries, pivot: int, stem: str, radii: Sequence[int] = ()) -> Entries:
    """One step of elimination in a symmetric matrix. What is left comes out multiplied by the pivot."""
    left = {(i, j): f"{stem}{i}{j}" for i, j in entries if i > pivot}
    for (i, j), name in left.items():
        form = ((1, (entries[pivot, pivot], entries[i, j])), (-1, (entries[pivot, i], entries[pivot, j])))
        program.define(name, form, size=radii[i] * radii[j] if radii else None)
    return left
