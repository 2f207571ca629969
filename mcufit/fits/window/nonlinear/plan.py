"""The plan of the non-linear outputs: all that a window computes after its mix, in integers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mcufit.exact.interval import Interval
from mcufit.exact.scale import Scaling
from mcufit.fits.window.nonlinear.calls import NonLinearCall
from mcufit.fits.window.plan import Linear
from mcufit.kernel import Output

if TYPE_CHECKING:  # a window with only linear outputs does not wait for these to load
    from mcufit.fits.window.nonlinear.quantities import Quantity, Setting


@dataclass(frozen=True)
class NonLinearField:
    """A planned non-linear output."""

    call: NonLinearCall
    quantity: "Quantity"
    inputs: tuple[Linear, ...]
    setting: "Setting"
    scaling: Scaling
    span: Interval  # once it is scaled
    output: Output


@dataclass(frozen=True)
class Variance:
    """The samples' variance as (n·Σy² − (Σy)²) · 4**bits."""

    total: Linear
    bits: int
    dropped: int  # from each y²

    def value(self, total: int, squares: int, length: int) -> int:
        """From Σy, and the sum of each y² without its dropped bits."""
        above = (length * squares) << self.dropped
        below = total * total
        if self.bits >= 0:
            return (above - below) << (2 * self.bits)
        return (above >> (-2 * self.bits)) - (below >> (-2 * self.bits))


@dataclass(frozen=True)
class NonLinear:
    """Empty for a window whose outputs are all linear."""

    fields: tuple[NonLinearField, ...] = ()
    variance: Variance | None = None
    shared: Mapping[str, Linear] = field(default_factory=dict)  # rows that were planned beside its own, by name

    @property
    def hidden(self) -> tuple[Linear, ...]:
        linears = [linear for each in self.fields for linear in each.inputs]
        linears += [self.variance.total] if self.variance else []
        return tuple({linear.name: linear for linear in linears}.values())
