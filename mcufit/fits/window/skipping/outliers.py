"""Plan: the test for outliers, its tolerance, and the scan that spares most samples that test."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import ceil, comb, floor, isqrt

from flint import arb_mat, ctx

from mcufit.errors import McufitError, suggest
from mcufit.exact.printing import decimal, figure
from mcufit.exact.real import midpoint
from mcufit.exact.scale import ceil_log2, power_of_two, root_above, round_up
from mcufit.fits.window.design import Design
from mcufit.fits.window.skipping.bounds import ALLOWANCE, Errors
from mcufit.fits.window.skipping.plan import Differences, Levels, Outliers, Refit, Scan, ShortProducts, Watch

_MOST_TOLERANCE, _LEAST_TOLERANCE = Fraction(1, 64), Fraction(1, 10**6)
_SCAN_BITS = 30  # of an estimate, so that twice a gate fits a word
_ROUNDINGS = 4  # steps; they cover those of a residual's way to its score
_KEY = "window.outlier"


def limits_of(design: Design, levels: Mapping[str, Levels]) -> dict[str, Fraction]:
    """In the order of the signals."""
    given = design.window.outlier
    if not isinstance(given, dict):
        return dict.fromkeys(levels, given) if given else {}
    for name in given:
        if "" in levels:
            raise McufitError("[signal] has no name", "Give one number, as in outlier = 100.", where=_KEY)
        if name not in levels:
            raise McufitError(f"unknown signal '{name}'", suggest(name, levels), where=_KEY)
    return {name: given[name] for name in levels if name in given}


def plan_outliers(design: Design, refit: Refit, errors: Errors) -> Outliers:
    sizes, words, limits = errors.sizes, errors.words, limits_of(design, refit.levels)
    steps = {name: limit / refit.levels[name].step for name, limit in limits.items()}
    for name, limit in steps.items():
        if limit > sizes.residual * errors.reach:
            cause = f"no sample can lie {figure(limits[name], refit.levels[name].channel.unit)} from the fit"
            raise McufitError(cause, "Give it in the signal's unit, or remove it.", where=_KEY)
    common = min(steps.values())
    ratios = {name: None if limit == common else words.fraction(common / limit) for name, limit in steps.items()}
    scaling = (refit.largest * words.table_error + words.rounding(1)) * any(r is not None for r in ratios.values())
    tolerance = round_up(max(errors.decision(scaling) / common, _LEAST_TOLERANCE), 2)
    if tolerance > _MOST_TOLERANCE:
        name = min(steps, key=steps.__getitem__)
        least = decimal(round_up(limits[name] * tolerance / _MOST_TOLERANCE * Fraction(9, 8), 2), 2)
        raise McufitError("it is too small to be told from rounding", f"Use {least} or more.", where=_KEY)

    # An outlier lowers Σr² by more than its limit squared times its pivot, and no sample by more than r² / pivot.
    lightest = Fraction(1)
    if refit.roots:
        lightest = (
            min(root for root, row in zip(refit.roots, refit.basis, strict=True) if root or any(row)) * words.step
        )
    pivots = [sizes.least_pivot(count + 1) for count in range(refit.skip)]
    gates = [(round(common) * lightest - 1) * pivot - _ROUNDINGS for pivot in pivots]
    dropped = max(0, ceil_log2(sizes.residual * errors.reach * (1 + 16 * ALLOWANCE)) - _SCAN_BITS)
    options = [
        (method, ceil(error / (1 << dropped))) for method, error in _methods(design, refit, errors, dropped)
    ]
    most_slack = min(floor(gates[-1] / (4 << dropped)), 1 << (_SCAN_BITS - 8))
    method, slack = next((option for option in options if option[1] <= most_slack), options[-1])
    watches = {}
    for name, ratio in ratios.items():
        gain = (1 if ratio is None else 1 / (ratio * words.step)) * power_of_two(-dropped)
        own = tuple(max(-1, floor(gate * gain) - slack) for gate in gates)
        watches[name] = Watch(limits[name], ratio, own, 2 * slack + ceil(2 * _ROUNDINGS * gain))
    rivals = tuple(isqrt(floor(256 * pivot * (1 - 4 * ALLOWANCE))) for pivot in pivots)
    return Outliers(watches, round(common), tolerance, Scan(method, dropped, slack, rivals))


def _methods(
    design: Design, refit: Refit, errors: Errors, dropped: int
) -> Iterator[tuple[Differences | ShortProducts, Fraction]]:
    """The quickest first, each with its most from the computed residual, in a level's steps."""
    hat, words, unit = errors.sizes.hat, errors.words, 1 << dropped
    own = errors.fitted(Fraction(0), Fraction(0))  # of the computed residual, from that of its coordinates
    powers = [term.power for term in design.terms if term.power is not None]
    is_polynomial = len(powers) == hat.terms and design.window.step and max(powers) < hat.length
    if is_polynomial and not refit.roots and all(each.bits >= dropped for each in refit.levels.values()):
        orders = range(max(powers) + 1)
        with ctx.workprec(hat.precision):
            signs = arb_mat([[(-1) ** (j + i) * comb(j, i) for i in orders] for j in orders])
            rows = (signs * arb_mat(hat.basis.tolist()[: len(orders)])).tolist()
        table = tuple(tuple(words.fraction(midpoint(entry)) for entry in row) for row in rows)
        if all(abs(entry) < 1 << (words.bits - 1) for row in table for entry in row):
            growth = sum(comb(hat.length - 1, j) for j in orders)
            yield Differences(table), own + unit + growth * (own + unit * bool(dropped))

    def short(table_shift: int, coordinate_shift: int) -> tuple[ShortProducts, Fraction]:
        row = ((1 << table_shift) - 1) * words.step * root_above(Fraction(hat.terms))
        coordinates = ((1 << coordinate_shift) - 1) * root_above(Fraction(hat.terms))
        size = root_above(hat.leverages[0]) + ALLOWANCE + row
        error = row * errors.coordinate_size + size * coordinates + words.rounding(hat.terms) + 2 * unit
        shift = words.point + dropped - table_shift - coordinate_shift
        return ShortProducts(table_shift, coordinate_shift, shift), error

    least, total = words.bits - 32, words.point + dropped
    shifts = [shift for shift in range(least, words.bits) if least <= total - shift < words.bits]
    if shifts:
        yield min((short(shift, total - shift) for shift in shifts), key=lambda option: option[1])
    if total >= 2 * least:
        yield short(least, least)
