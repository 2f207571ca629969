"""The twin of the statistics that an online fit's solve leaves in the model."""

from collections.abc import Mapping
from math import floor

from flint import fmpq_mat

from mcufit.exact.real import midpoint
from mcufit.fits.online.fields import DeterminationField, Statistic, VarianceField
from mcufit.fits.online.forms import value_of
from mcufit.fits.online.plan import OnlinePlan

_NONE = -1


def statistic_of(field: Statistic, plan: OnlinePlan, values: Mapping[str, int]) -> int:
    if isinstance(field, DeterminationField):
        if value_of(field.enough, values) < 0:
            return _NONE
        return max(field.most - field.most * value_of(field.left, values) // value_of(field.total, values), 0)
    assert isinstance(field, VarianceField)
    if (freedom := value_of(field.freedom, values)) < field.least:
        return _NONE
    *rows, (*moments, squares) = (
        [value_of(entry, values) for entry in row] for row in plan.sums.entries_of(field.target)
    )
    sides = fmpq_mat([moments, list(field.border)])
    forms = sides * fmpq_mat([row[:-1] for row in rows]).solve(sides.transpose())
    variance = field.factor * midpoint((squares - forms[0, 0]) * forms[1, 1]) / freedom
    return _NONE if variance > field.most else max(floor(variance), 0)
