"""A window's fit at one value of its parameter, in 60 digits and straight from the definitions."""

from fractions import Fraction

import mpmath

from mcufit.exact.expression import OPERATORS, Arithmetic

mp = mpmath.mp.clone()
mp.dps = 60


def number(value):
    return mp.mpf(Fraction(value).numerator) / Fraction(value).denominator


FUNCTIONS = {name: getattr(mp, name) for name in ("sin", "cos", "exp", "log", "sqrt")}
PRECISE = Arithmetic(number, {**OPERATORS, **FUNCTIONS, "abs": abs}, {"pi": lambda: +mp.pi})


def dot(left, right):
    return mp.fdot(list(left), list(right))


class ExactFit:
    """Of one signal. It takes windows of counts, and gives physical values."""

    def __init__(self, fit, name, count):
        design, self.signal, channel = fit.design, fit.signals[name], fit.parameters[fit.parameter]
        self.value = number(channel.offset + channel.scale * count)
        self.times = [number(time + self.signal.delay) for time in design.window.instants]
        self.names = [term.name for term in design.terms]
        self.waves = [k for k, term in enumerate(design.terms) if term.frequency]
        self.columns = [
            [term.expression.evaluate(PRECISE, {"t": time, fit.parameter: self.value}) for time in self.times]
            for term in design.terms
        ]
        given = design.window.weights or [1] * fit.length
        if hasattr(given, "evaluate"):
            self.weights = [given.evaluate(PRECISE, {"t": number(time)}) for time in design.window.instants]
        else:
            self.weights = list(map(number, given))
        weighted = [[x * w for x, w in zip(column, self.weights, strict=True)] for column in self.columns]
        gram = mp.matrix([[dot(left, right) for right in self.columns] for left in weighted])
        gram += mp.diag([number(design.ridge) * (name != "intercept") for name in self.names])
        samples = list(zip(*weighted, strict=True))
        self.rows = [[dot(row, sample) for sample in samples] for row in (gram**-1).tolist()]

    def levels(self, counts):
        scale, offset = number(self.signal.scale), number(self.signal.offset)
        return [offset + scale * int(count) for count in counts]

    def coefficients(self, values):
        return [dot(row, values) for row in self.rows]

    def less(self, values, places):
        """The values less these terms' part of their fit."""
        found = self.coefficients(values)
        return [value - sum(found[k] * self.columns[k][n] for k in places) for n, value in enumerate(values)]

    def residuals(self, values):
        return self.less(values, range(len(self.names)))

    def alternating(self, counts):
        """A vector whose products with another's add up to their power."""
        values = self.levels(counts)
        found, rest = self.coefficients(values), self.less(values, self.waves)
        mean, root = mp.fsum(rest) / len(rest), mp.sqrt(len(rest))
        return [found[k] / mp.sqrt(2) for k in self.waves] + [(each - mean) / root for each in rest]

    def fundamental(self, counts):
        found = self.coefficients(self.levels(counts))
        return found[self.names.index("cos1")], found[self.names.index("sin1")]

    def gradient(self, cosine, sine):
        """(I − H)g, for a fundamental with these coefficients."""
        along, across = (self.columns[self.names.index(name)] for name in ("cos1", "sin1"))
        waves = zip(self.times, along, across, strict=True)
        return self.residuals([2 * mp.pi * time * (sine * c - cosine * s) for time, c, s in waves])

    def frequency(self, counts):
        gradient = self.gradient(*self.fundamental(counts))
        weighted = [each * weight for each, weight in zip(gradient, self.weights, strict=True)]
        return self.value + dot(weighted, self.residuals(self.levels(counts))) / dot(weighted, gradient)
