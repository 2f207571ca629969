"""The ways to an output from its sums that are worth pricing, and the quickest of them."""

from collections.abc import Iterator
from contextlib import suppress

from mcufit.cores import Isa
from mcufit.exact.types import INT32, INT64
from mcufit.fits.window.plan import Linear, WindowPlan
from mcufit.ir.builder import UnfitError
from mcufit.ir.ops import Op, Program
from mcufit.schedule.mix import Mix, mix
from mcufit.schedule.tuning.constants import with_shared_constants
from mcufit.schedule.tuning.cost import price

_LONG = Mix(INT64, lifted=True), Mix(INT64), Mix(INT64, 32), Mix(INT64, 31)
_SHORT_LIMBS = 16, 15, 14, 13, 11
_LIMB_BITS = range(8, 21)


def best_mixes(plan: WindowPlan, isa: Isa | None) -> tuple[tuple[Op, ...], ...]:
    isa = Isa.DSP if isa is Isa.HELIUM else isa

    def cycles(option: Program) -> float:
        return price(option, isa or Isa.MAINLINE, plan.signal).cycles

    return tuple(min(mix_options(linear, isa), key=cycles).ops for linear in plan.linears)


def mix_options(linear: Linear, isa: Isa | None) -> Iterator[Program]:
    """Every one that the interval checker accepts."""
    choices = [Mix(INT32), *_LONG] if linear.shift else [Mix(INT32)]
    if isa is Isa.BASELINE and linear.shift:
        choices += [Mix(INT32, 16, signed_limbs=True), *(Mix(INT32, limb) for limb in _SHORT_LIMBS)]
    if isa in (Isa.BASELINE, Isa.MAINLINE) and linear.shift in _LIMB_BITS:
        choices.append(Mix(INT32, linear.shift))  # the sum's high limb then needs no shift
    for choice in dict.fromkeys(choices):
        with suppress(UnfitError):
            option = Program("", mix(linear, isa, choice))
            yield with_shared_constants(option, isa) if isa is Isa.BASELINE else option
