"""Where the C of a window finds the values that its outputs are made from."""

from math import isqrt
from typing import NamedTuple

from mcufit.exact.types import INT32, UINT64
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.plan import Linear
from mcufit.fits.window.skipping.plan import Skipping
from mcufit.ir.integers import Integer, stored

KNOWN = "known->"
"""Where samples may be left out, all that the outputs are made from lies here, by whichever way it came."""


class SignalNames(NamedTuple):
    """What the C calls one signal's sums, linear quantities and variance."""

    sums: str
    linear: str
    variance: str

    @classmethod
    def of(cls, signal: str, fitted: Fitted) -> "SignalNames":
        linear = f"{KNOWN * bool(fitted.skipping)}linear{f'_{signal}' * bool(signal)}."
        if not signal:
            return cls("sums->", linear, "variance")
        return cls(f"sums->of_{signal}.", linear, f"variance_{signal}")

    def read(self, linear: Linear) -> Integer:
        return Integer(linear.name, linear.span, linear.type, self.linear)


def linear_of(fitted: Fitted, signal: str, linear: Linear) -> Integer:
    return SignalNames.of(signal, fitted).read(linear)


def known_count(skipping: Skipping) -> Integer:
    return Integer("skipped", (0, skipping.refit.skip), INT32, KNOWN)


def known_moment(fitted: Fitted, name: str) -> Integer:
    assert fitted.skipping
    moment = fitted.skipping.moments[name]
    if name in fitted.covariances:
        return stored(name, fitted.covariances[name].supply.stored or moment.span, KNOWN)
    if moment.whole_root is None:
        return Integer(name, moment.span, UINT64, KNOWN)
    return Integer(name, (0, isqrt(moment.span[1])), INT32, KNOWN)
