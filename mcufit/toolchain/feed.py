"""An output that becomes a parameter of the next call."""

from dataclasses import dataclass
from fractions import Fraction
from math import lcm

from mcufit.exact.printing import nearest_float
from mcufit.kernel import Output
from mcufit.spec.channel import Channel


@dataclass(frozen=True)
class Feed:
    """The parameter's count is floor(field · factor + addend), held to its range. It is `start` until a result."""

    output: Output
    parameter: str
    channel: Channel
    start: int

    @property
    def factor(self) -> float:
        return nearest_float(self.output.scale / self.channel.scale)

    @property
    def addend(self) -> float:
        exact = Fraction(1, 2) - self.channel.offset / self.channel.scale
        # Half the finest step of the exact sum keeps a double's rounding from deciding a tie.
        steps = lcm(exact.denominator, (self.output.scale / self.channel.scale).denominator)
        return nearest_float(exact + Fraction(1, 2 * steps))
