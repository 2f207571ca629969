"""From balls to the fractions that a proof goes on with."""

from fractions import Fraction
from typing import Any

from mcufit.exact.real import midpoint

_NEGLIGIBLE = Fraction(1, 1 << 4096)


def above(ball: Any) -> Fraction:
    """A number that nothing in the ball exceeds."""
    edge = ball.upper()
    return midpoint(edge) or (_NEGLIGIBLE if edge > 0 else Fraction(0))


def below(ball: Any) -> Fraction:
    """A number that nothing in the ball lies under."""
    return -above(-ball)
