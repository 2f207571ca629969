"""What an online fit's solve finds beside its coefficients: R², and the squares of standard errors."""

from collections.abc import Sequence
from math import isqrt, prod

from mcufit.exact.types import words_for
from mcufit.fits.online.basis import Target
from mcufit.fits.online.fields import DeterminationField, Statistic, VarianceField
from mcufit.fits.online.plan import OnlinePlan
from mcufit.ir.integers import Integer, integer, stored
from mcufit.ir.procedure import Procedure
from mcufit.kernel import Status

Entry = tuple[int, tuple[Integer, ...]]
"""A number times at most one value."""


def add_statistics(code: Procedure, plan: OnlinePlan) -> None:
    """Define each under its output's name. Their quotients are tested first, so no division can fail."""
    for field in plan.fields:
        if isinstance(field, DeterminationField):
            _determination(code, field)
    for target in plan.basis.targets:
        if fields := [
            field for field in plan.fields if isinstance(field, VarianceField) and field.target is target
        ]:
            code.note(
                "Bareiss's elimination, with a border for y and for each standard error. Every division is exact."
            )
            determinant, (residual, *leverages) = _bordered(code, plan, target, [field.border for field in fields])
            for field, leverage in zip(fields, leverages, strict=True):
                _variance(code, field, determinant, residual, leverage)


def _declared(code: Procedure, field: Statistic) -> Integer:
    name = field.output.name
    code.values[name] = code.declare(stored(name, (-1, field.most)), integer(-1))
    return code[name]


def _determination(code: Procedure, field: DeterminationField) -> None:
    name = field.output.name
    code.note("R squared, if the samples vary enough.")
    result = _declared(code, field)
    with code.when(code.test(code.define(f"enough_{name}", field.enough), ">=")):
        left, total = code.define(f"left_{name}", field.left), code.define(f"all_{name}", field.total)
        code.assign(result, ())
        with code.when(code.test(left, "<", total)):
            above, words = [(field.most, (left,))], words_for(field.most)
            share = code.divide(f"share_{name}", above, [(1, (total,))], words, Status.OVERFLOW)
            code.assign(result, [(field.most, ()), (-1, (share,))])


def _bordered(
    code: Procedure, plan: OnlinePlan, target: Target, borders: Sequence[Sequence[int]]
) -> tuple[Integer, list[Integer]]:
    """The determinant of XᵀX; and times that, Σr² and then −borderᵀ(XᵀX)⁻¹border for each."""
    sums, size, given = plan.sums, len(borders[0]), plan.sums.entries_of(target)
    radii = [*plan.minors.radii[:size], max(plan.minors.radii[-1], isqrt(sums.size_of(given[size][size])) + 1)]
    entries: dict[tuple[int, int], Entry] = {
        (i, j): (1, (code.define(f"e0_{i}_{j}{target.suffix}", given[i][j]),))
        for i in range(size + 1)
        for j in range(i, size + 1)
    }
    for k, border in enumerate(borders, size + 1):
        entries |= {(i, k): (weight, ()) for i, weight in enumerate(border)} | {(k, k): (0, ())}
        radii.append(max(-(-abs(weight) // radius) for weight, radius in zip(border, radii, strict=False)))
    pivots = [entries[0, 0]]
    for step in range(size):
        # Each entry becomes a minor of this order, which Hadamard's inequality bounds.
        order = step + 2
        shared = (isqrt(order**order - 1) + 1) * prod(radii[: step + 1]) ** 2
        for i, j in [place for place in entries if place[0] > step]:
            pairs = (1, entries[step, step], entries[i, j]), (-1, entries[step, i], entries[step, j])
            terms = [(sign * a * b, (*one, *other)) for sign, (a, one), (b, other) in pairs]
            name, most = f"e{step + 1}_{i}_{j}{target.suffix}", shared * radii[i] * radii[j]
            if not any(factor for factor, _ in terms):
                entries[i, j] = 0, ()
            elif step:
                entries[i, j] = 1, (code.divide(name, terms, [pivots[-1]], words_for(most), Status.OVERFLOW),)
            else:
                entries[i, j] = 1, (code.define(name, terms, span=(-most, most)),)
        pivots.append(entries[step, step])
    return pivots[-1][1][0], [entries[k, k][1][0] for k in range(size, len(radii))]


def _variance(
    code: Procedure, field: VarianceField, determinant: Integer, residual: Integer, leverage: Integer
) -> None:
    name, factor = field.output.name, field.factor
    code.note(f"{field.output.expression}, if the rows are more than the terms.")
    result, freedom = _declared(code, field), code.define(f"freedom_{name}", field.freedom)
    with code.when(code.test(freedom, ">=", field.least)):
        above = code.define(f"above_{name}", [(-factor.numerator, (residual, leverage))])
        below = code.define(f"below_{name}", [(factor.denominator, (determinant, determinant, freedom))])
        excess = code.define(f"excess_{name}", [(1, (above,)), (-field.most, (below,))])
        with code.when(code.test(above, "<=")):
            code.assign(result, ())
        with code.otherwise(), code.when(code.test(excess, "<=")):
            words = words_for(field.most)
            code.assign(
                result, code.divide(f"ratio_{name}", [(1, (above,))], [(1, (below,))], words, Status.OVERFLOW)
            )
