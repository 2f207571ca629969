"""The arithmetic of an online solve, from the sums to the coefficients and the leverages."""

from collections.abc import Mapping

from mcufit.exact.types import INT32, INT64, words_for
from mcufit.fits.online.basis import Target
from mcufit.fits.online.choice import MAX_CLOSED_FORM
from mcufit.fits.online.forms import factored
from mcufit.fits.online.normal import MAX_LEVERAGE
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.sums import WEIGHT, Entry
from mcufit.ir.integers import Constant, Integer, Statement, array, integer, stored
from mcufit.ir.procedure import Procedure
from mcufit.kernel import Status
from mcufit.lowering.cramer import solve_by_cramer
from mcufit.lowering.elimination import Elimination

_UNDECIDED = Constant("UNDECIDED", (0, 0), INT32)
_FOUND = 1 << 58
"""The certified solve's results are no larger."""


class SolveSteps:
    """Cramer's rule alone stands in `solve` itself. Other solves are functions, which fill a `solution`."""

    def __init__(self, plan: OnlinePlan, sums: Mapping[str, Integer]) -> None:
        self._plan, self._basis, self._sums = plan, plan.basis, sums
        is_looped = plan.precision.can_eliminate and len(plan.basis.columns) > MAX_CLOSED_FORM
        self.work = Elimination(plan) if is_looped else None

    def solution(self) -> dict[str, Integer]:
        plan, members = self._plan, {}
        for j in (target.first + i for target in self._basis.targets for i in self._basis.slopes):
            most = plan.precision.limit(plan.precision.coefficients[j]) - 1
            members[f"b{j}"] = stored(f"b{j}", (-most, most), "solution->")
        for k in range(len(plan.borders)):
            members[f"leverage{k}"] = stored(f"leverage{k}", (0, 2 * MAX_LEVERAGE), "solution->")
        return members

    def gather(self) -> list[Statement]:
        normal, code = self._plan.normal, Procedure(self._sums)
        assert normal
        places: dict[str, Entry] = {"weight": normal.weight} if normal.is_centred_late else {}
        places |= {f"first[{k}]": entry for k, entry in enumerate(normal.first)}
        places |= {f"matrix[{k}]": entry for k, entry in enumerate(normal.matrix)}
        places |= {f"sides[{k}][{i}]": each for k, side in enumerate(normal.sides) for i, each in enumerate(side)}
        for name, (form, shift) in places.items():
            place = array(name, normal.words, "normal->") if normal.words else stored(name, INT64.span, "normal->")
            code.assign(place, form, shift=shift)
        return code.ops

    def rounding(self, number: int) -> list[Statement]:
        """From what the certified solve has found for one target, to the nearest steps."""
        plan, code, members = self._plan, Procedure(), self.solution()
        assert plan.normal
        for k, i in enumerate(self._basis.slopes):
            j = self._basis.targets[number].first + i
            lift, most = plan.normal.lifts[j], plan.precision.coefficients[j].reach - 1
            found = stored(f"found[{k}]", (-_FOUND, _FOUND))
            if lift < 0:
                found = code.define(f"b{j}", [(1, (found,)), (1 << (-lift - 1), ())], shift=-lift)
            code.values[f"b{j}"], most = found, most >> max(lift, 0)
            found = code.confine(f"b{j}", (-most, most), _UNDECIDED)
            code.assign(members[f"b{j}"], [(1 << max(lift, 0), (found,))], wraps=lift > 0)
        return code.ops

    def equations(self) -> list[Statement]:
        assert self.work
        return self.work.equations(Procedure(self._sums))

    def by_cramer(self) -> list[Statement]:
        """The whole of the exact solve, as a function."""
        self._cramer(code := Procedure(self._sums))
        for j in (target.first + i for target in self._basis.targets for i in self._basis.slopes):
            code.assign(self.solution()[f"b{j}"], code[f"b{j}"])
        for k in range(len(self._plan.borders)):
            self._store_leverage(code, k)
        return code.ops

    def divisions(self, number: int) -> list[Statement]:
        """One target's slopes, once the elimination has substituted for it."""
        code, target, members = Procedure(), self._basis.targets[number], self.solution()
        assert self.work
        code.values["determinant"] = self.work.pivot(len(self._basis.columns))
        for i in self._basis.slopes:
            # A block for each lets them share their place on the stack.
            with code.scope():
                code.values[f"numerator{target.first + i}"] = self.work.numerator_of(i)
                code.assign(members[f"b{target.first + i}"], self._divided(code, target.first + i))
        return code.ops

    def leverage(self, k: int) -> list[Statement]:
        """Once the elimination has found the border's `corner`."""
        code = Procedure(self._sums)
        assert self.work
        with code.scope():
            code.define(f"leverage{k}_above", [(self._plan.sums.multiplier, (array("corner", self.work.corner),))])
            code.values[f"leverage{k}_below"] = self.work.pivot(len(self._plan.borders[k]))
            self._store_leverage(code, k)
        return code.ops

    def _store_leverage(self, code: Procedure, k: int) -> None:
        name, member = f"leverage{k}", self.solution()[f"leverage{k}"]
        step, per = self._plan.leverage_scales[k]
        above = code.define(f"{name}_scaled", [(c, (f"{name}_above", *each)) for c, each in per])
        below = code.define(f"{name}_step", [(step, (f"{name}_below",))])
        code.assign(member, integer(MAX_LEVERAGE))
        with code.when(code.test(code.define(f"{name}_excess", [(1, (above,)), (-MAX_LEVERAGE, (below,))]), "<")):
            code.assign(member, code.divide(name, [(1, (above,))], [(1, (below,))], 2, Status.SINGULAR))

    def _cramer(self, code: Procedure) -> None:
        solve_by_cramer(code, self._plan)
        code.note("Each coefficient is rounded once, towards zero. One that is too large is refused.")
        for target in self._basis.targets:
            for i in self._basis.slopes:
                self._divided(code, target.first + i)

    def _divided(self, code: Procedure, j: int) -> Integer:
        each = self._plan.precision.coefficients[j]
        above = [(1 << max(-each.exponent, 0), (f"numerator{j}",))]
        below = [(1 << max(each.exponent, 0), ("determinant",))]
        return code.divide(f"b{j}", above, below, each.words, Status.SINGULAR)

    def faded(self) -> list[Statement]:
        code = Procedure(self._sums)
        code.leave_if([code.test(WEIGHT, "<", self._plan.least_weight)], integer(1))
        return code.ops

    def add_coefficients(self, code: Procedure) -> None:
        """Within `solve`, define each bⱼ, and each leverage: in its steps, or after Cramer's rule as a ratio."""
        plan = self._plan
        if plan.is_closed_form:
            self._cramer(code)
        else:
            code.values |= self.solution()
        if plan.means and not plan.is_closed_form:
            code.note("The intercept is the mean of what the other coefficients leave.")
        for target in self._basis.targets if plan.means else ():
            self._intercept(code, target)

    def _intercept(self, code: Procedure, target: Target) -> None:
        name, each = f"b{target.first}", self._plan.precision.coefficients[target.first]
        (form, shift), weight = self._plan.means[target.first]
        # A factor that all have in common would make each product longer.
        factor, form = (1, form) if shift else factored(form)
        form = (
            ((int(factor), (code.define(f"{name}_dividend", form, shift=shift).name,)),)
            if shift or factor > 1
            else form
        )
        most, sums = self._plan.precision.limit(each) - 1, self._plan.sums
        words = words_for(4 * most + 2 if sums.words else most)
        # With a long dividend and a short divisor, the quotient of two words has the quicker helper.
        if sum(abs(c) * code.size_of(factors) for c, factors in form) > INT64.high >= sums.size_of(weight):
            words = max(words, 2)
        if sums.words:
            code.divide(f"{name}_fine", form, weight, words, Status.SINGULAR)
            fine = code.confine(f"{name}_fine", (-4 * most - 2, 4 * most + 1), Status.SINGULAR)
            code.define(name, [(1, (fine,)), (2, ())], shift=2)
        else:
            code.divide(name, form, weight, words, Status.SINGULAR)
            code.confine(name, (-most, most), Status.SINGULAR)
