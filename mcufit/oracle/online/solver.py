"""The twin of an online solve, from the sums to the coefficients and the leverages."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction

from flint import fmpq_mat, fmpz_mat

from mcufit.exact.real import midpoint
from mcufit.exact.scale import power_of_two
from mcufit.fits.online.forms import value_of
from mcufit.fits.online.normal import MAX_LEVERAGE, NormalEquations
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.sums import WEIGHT, Entry
from mcufit.oracle.online.cholesky import (
    Cholesky,
    UndecidedError,
    bit_length,
    high_product,
    high_words,
    times_power,
)


class SingularError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise SingularError


def solved(plan: OnlinePlan, sums: Mapping[str, int], pushes: int) -> dict[str, int]:
    """The sums, and what the C has defined when it comes to the residuals."""
    if plan.window.forgetting:
        _require(sums[WEIGHT] >= plan.least_weight)
    values = dict(sums) | _slopes(plan, sums, pushes)
    for j, (numerator, denominator) in plan.means.items():
        mean = int(Fraction(_value(numerator, values), value_of(denominator, values)))
        values[f"b{j}"] = _accepted(plan, j, (mean + 2) >> 2 if plan.sums.words else mean)
    return values


def _slopes(plan: OnlinePlan, sums: Mapping[str, int], pushes: int) -> dict[str, int]:
    if plan.normal:
        with suppress(UndecidedError):
            return certified(plan, plan.normal, sums, pushes)
    _require(plan.precision.can_eliminate)
    return _exactly(plan, sums)


def _value(entry: Entry, values: Mapping[str, int]) -> int:
    return value_of(entry.form, values) >> entry.shift


def certified(plan: OnlinePlan, normal: NormalEquations, sums: Mapping[str, int], pushes: int) -> dict[str, int]:
    size, entries = normal.size, (_value(entry, sums) for entry in normal.matrix)
    rows = [[next(entries) for _ in range(i + 1)] for i in range(size)]
    sides = [[_value(entry, sums) for entry in side] for side in normal.sides]
    weight_bits = 0
    if normal.is_centred_late:
        weight, first = _value(normal.weight, sums), [_value(entry, sums) for entry in normal.first]
        lift = max(61 - bit_length(weight), 0) if normal.lifts_young else 0
        weight_bits, targets = bit_length(weight) + 2 * lift, len(normal.fine)
        weight, first[: size + targets] = weight << lift, [value << lift for value in first[: size + targets]]
        for row in (*rows, *sides[:targets]):
            row[:] = [value << lift for value in row]

        def centred(value: int, i: int, j: int) -> int:
            if words := normal.words:
                return high_words(value, weight, words) - high_words(first[i], first[j], words)
            return high_product(value, weight >> 1) + high_product(-first[i] >> 1, first[j])

        rows = [[centred(value, i, j) for j, value in enumerate(row)] for i, row in enumerate(rows)]
        sides = [[centred(value, i, k) for i, value in enumerate(side)] for k, side in enumerate(sides, size)]
    if any(row[-1] <= 0 for row in rows):
        raise UndecidedError if plan.window.forgetting else SingularError
    factor, found = Cholesky(rows, normal.words, normal.pass_bits), {}
    if plan.window.forgetting:
        error_bits = normal.error_bits
        if normal.lifts_young:
            error_bits = (7 * min(pushes, plan.memory + 1) - 4).bit_length() - 65
        if normal.error_follows_weight:
            error_bits = max(weight_bits + error_bits, normal.least_error_bits)
        factor.allow_for(error_bits, weight_bits + normal.quiet_bits)
    for target, side, fine, safe in zip(plan.basis.targets, sides, normal.fine, normal.safe_bits, strict=False):
        for j, units in enumerate(factor.solve(side, fine, safe), target.first + plan.basis.intercept):
            found[f"b{j}"] = (times_power(units, normal.lifts[j] + 1) + 1) >> 1
            if abs(found[f"b{j}"]) >= plan.precision.coefficients[j].reach:
                raise UndecidedError
    for k, (border, side) in enumerate(zip(normal.borders, sides[len(normal.fine) :], strict=True)):
        found[f"leverage{k}"] = border.base + factor.quadratic_form(side[: border.order], border.bits)
    return found


def _exactly(plan: OnlinePlan, sums: Mapping[str, int]) -> dict[str, int]:
    count = len(plan.basis.columns)
    equations = [[value_of(entry, sums) for entry in row] for row in plan.sums.equations]
    _require(not plan.margins or _can_spare(equations, plan.margins))
    gram = fmpz_mat([row[:count] for row in equations])
    found = {"determinant": (determinant := int(gram.det()))}
    _require(determinant)
    solution = gram.solve(fmpz_mat([row[count:] for row in equations]))
    for k, target in enumerate(plan.basis.targets):
        for i in plan.basis.slopes:
            j, numerator = target.first + i, int(solution[i, k] * determinant)
            exponent, found[f"numerator{j}"] = plan.precision.coefficients[j].exponent, numerator
            found[f"b{j}"] = _accepted(plan, j, int(Fraction(numerator, determinant) / power_of_two(exponent)))
    for k, border in enumerate(plan.borders):
        block, side = fmpq_mat([row[: len(border)] for row in equations[: len(border)]]), fmpq_mat([border])
        leverage = midpoint((side * block.solve(side.transpose()))[0, 0]) * plan.sums.multiplier
        if plan.is_closed_form:
            found |= {f"leverage{k}_above": leverage.numerator, f"leverage{k}_below": leverage.denominator}
        else:
            above, below = plan.leverage_scales[k]
            found[f"leverage{k}"] = min(int(leverage * Fraction(value_of(below, sums), above)), MAX_LEVERAGE)
    return found


def _accepted(plan: OnlinePlan, j: int, coefficient: int) -> int:
    _require(abs(coefficient) < plan.precision.limit(plan.precision.coefficients[j]))
    return coefficient


def _can_spare(equations: Sequence[Sequence[int]], margins: Sequence[int]) -> bool:
    """Sylvester's criterion."""
    rows = [[entry - margins[i] * (i == j) for j, entry in enumerate(row)] for i, row in enumerate(equations)]
    return all(fmpz_mat([row[:order] for row in rows[:order]]).det() > 0 for order in range(1, len(rows) + 1))
