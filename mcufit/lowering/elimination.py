"""The words that Bareiss's elimination works in, and how the equations get into them."""

from dataclasses import replace
from itertools import accumulate

from mcufit.errors import McufitError
from mcufit.exact.types import words_for
from mcufit.fits.online.forms import SumOfProducts
from mcufit.fits.online.minors import Minors
from mcufit.fits.online.plan import OnlinePlan
from mcufit.ir.integers import Integer, Statement, array
from mcufit.ir.procedure import Procedure

MAX_WORK_BYTES = 32768


class Elimination:
    """Row i holds columns i and up, each as wide as it ends up. After XᵀX come targets, then borders."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, count = plan, len(plan.basis.columns)
        self._minors = minors = Minors(plan.sums, plan.margins, plan.borders)
        self.columns = count + len(plan.basis.targets) + len(plan.borders)
        # Of the entries after each number of steps.
        self.widths = list(accumulate((words_for(minors.bound(order + 1)) for order in range(count)), max))
        self.starts = [0, *accumulate(width * (self.columns - i) for i, width in enumerate(self.widths))]
        self.numerator = words_for(minors.numerator_bound)
        self.corner = words_for(max(minors.bound(order + 2) for order in range(count)))
        if (size := 4 * (self.starts[-1] + count * self.numerator)) > MAX_WORK_BYTES:
            cause = f"the solve needs {size} bytes of stack, past the limit of {MAX_WORK_BYTES}"
            cure = "Use fewer terms, lower powers or narrower ranges, or round the scales and offsets."
            raise McufitError(cause, cure, where="model")

    def _entry(self, row: int, column: int, steps: int = 0) -> Integer:
        place = self.starts[row] + (column - row) * self.widths[row]
        return array(f"&work[{place}]", self.widths[steps])

    def pivot(self, order: int) -> Integer:
        """Once eliminated: the determinant of so many first rows and columns."""
        return replace(self._entry(order - 1, order - 1, order - 1), span=(1, self._minors.bound(order)))

    def numerator_of(self, j: int) -> Integer:
        most = self._minors.numerator_bound
        return replace(array(f"numerators[{j}]", self.numerator), span=(-most, most))

    def equations(self, code: Procedure) -> list[Statement]:
        for i, equation in enumerate(self._plan.sums.equations):
            borders: list[SumOfProducts] = [tuple((c, ()) for c in each[i : i + 1]) for each in self._plan.borders]
            for j, form in enumerate([*equation, *borders][i:], i):
                code.assign(self._entry(i, j), form)
        return code.ops

    def take_margins(self) -> list[Statement]:
        code = Procedure()
        for i, margin in enumerate(self._plan.margins):
            code.add(self._entry(i, i), [(-margin, ())])
        return code.ops
