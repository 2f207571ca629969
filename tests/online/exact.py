"""Least squares in exact rationals, straight from a spec's words, and a judge that holds replies against it."""

from collections import Counter
from fractions import Fraction
from math import isqrt

from flint import fmpq, fmpq_mat, fmpq_poly

from mcufit.exact.real import REALS, midpoint, rational
from mcufit.kernel import Status
from mcufit.spec.document import read_spec
from mcufit.spec.terms import terms_of

WRAP = 1 << 32


def physical(channel, count):
    return rational(channel.offset + channel.scale * count)


class ExactFit:
    """Every push is kept, and each solve starts from nothing."""

    def __init__(self, tables):
        self.spec = read_spec(tables).spec
        self.terms = terms_of(self.spec.model, list(self.spec.inputs), each_is_a_term=True)
        self.clock = next((i for i, each in enumerate(self.spec.inputs.values()) if each.clock), None)
        self.span = max((each.span or 0 for each in self.spec.inputs.values()), default=0)
        self.pushes = []

    def rows(self):
        """Each good row's weight, inputs and sample; and the newest row's clock."""
        online, clock = self.spec.online, self.clock
        rows = [(list(a[0]), b[1]) for a, b in zip(self.pushes, self.pushes[online.lead :], strict=False)]
        rows = rows[-online.samples :] if online.samples else rows
        kept, time, origin = [], 0, rows[-1][0][clock] if rows and clock is not None else 0
        later = origin
        for age, (inputs, sample) in enumerate(reversed(rows)):
            good = all(c.accepts(n) for c, n in zip(self.spec.inputs.values(), inputs, strict=True))
            if clock is not None:
                step, later = (later - inputs[clock]) % WRAP, inputs[clock]
                time = inputs[clock] = time - step
                if (step if online.forgetting else -time) > self.span:
                    break
            if good and self.spec.signal.accepts(sample):
                kept.append((rational(online.forgetting or Fraction(1)) ** age, inputs, sample))
        return kept, origin

    def values(self, inputs):
        names = {name: physical(c, n) for (name, c), n in zip(self.spec.inputs.items(), inputs, strict=True)}
        return [term.expression.evaluate(REALS, names) for term in self.terms]

    def solve(self):
        """The coefficients, the mean squared residual, the rows and the origin; None if there is no one answer."""
        rows, origin = self.rows()
        if not rows:
            return None
        x = fmpq_mat([self.values(inputs) for _, inputs, _ in rows])
        y = fmpq_mat([[physical(self.spec.signal, sample)] for *_, sample in rows])
        weighted = fmpq_mat([[row[0] * v for v in values] for row, values in zip(rows, x.tolist(), strict=True)])
        gram = weighted.transpose() * x
        for i in range(self.spec.model.intercept, len(self.terms)):
            gram[i, i] += rational(self.spec.model.ridge)
        if gram.det() == 0:
            return None
        theta = gram.solve(weighted.transpose() * y)
        squares = sum(row[0] * miss**2 for row, miss in zip(rows, (y - x * theta).entries(), strict=True))
        return theta.entries(), squares / sum(row[0] for row in rows), len(rows), origin

    def outputs(self, model, inputs, parameters=()):
        """Each output's exact value; a time is given even past its horizon, and is None if it never comes."""
        theta, mean_square, rows, origin = model
        inputs = list(inputs)
        if self.clock is not None:
            inputs[self.clock] = (inputs[self.clock] - origin + WRAP // 2) % WRAP - WRAP // 2
        names = {term.name: value for term, value in zip(self.terms, theta, strict=True)}
        names |= {n: physical(c, p) for (n, c), p in zip(self.spec.parameters.items(), parameters, strict=True)}
        names["prediction"] = sum(b * v for b, v in zip(theta, self.values(inputs), strict=True))
        if not self.spec.outputs:
            return [midpoint(names["prediction"])]

        def slope():
            ((name, channel),) = self.spec.inputs.items()
            as_variable = {name: fmpq_poly([0, 1])}
            symbolic = type(REALS)(rational, REALS.functions | {"**": lambda base, power: base ** int(power)})
            curve = sum(
                b * t.expression.evaluate(symbolic, as_variable) for b, t in zip(theta, self.terms, strict=True)
            )
            return fmpq_poly(curve).derivative()(physical(channel, inputs[0]))

        found = []
        for request in self.spec.outputs.values():
            sign = -1 if request.direction == "falling" else 1

            def time_to(level, sign=sign):
                gap, rate = sign * (level - names["prediction"]), sign * slope()
                return fmpq(0) if gap <= 0 else gap / rate if rate > 0 else None

            def rms():
                return fmpq(isqrt(int((mean_square * 4**200).floor())), 2**200)

            functions = {"slope": slope, "time_to": time_to, "residual_rms": rms, "rows": lambda: fmpq(rows)}
            value = request.value.evaluate(type(REALS)(rational, REALS.functions | functions), names)
            found.append(None if value is None else midpoint(value))
        return found


def judge(tables, kernel, calls, replies):
    """Assert that every OK is right, with no tolerance. Returns how often each function gave each status."""
    fit, model, seen = ExactFit(tables), None, Counter()
    for call, reply in zip(calls, replies, strict=True):
        status = Status(reply.status)
        seen[call.function, status] += 1
        arguments = call.arguments if fit.spec.inputs else ((), *call.arguments)
        if call.function == "init":
            fit.pushes = []
        elif call.function == "push" and status != Status.FULL:
            fit.pushes.append(arguments)
        elif call.function == "solve" and status == Status.OK:
            model = fit.solve()
            assert model is not None, "a singular fit was reported as OK"
        elif call.function == "predict" and status == Status.OK:
            for output, field, exact in zip(
                kernel.outputs, reply.values, fit.outputs(model, *arguments), strict=True
            ):
                if field == output.none:
                    slack = output.max_error if fit.spec.online.forgetting else 0
                    assert exact is None or exact > output.high - slack, output.name
                else:
                    assert exact is not None and abs(field * output.scale - exact) <= output.max_error, output.name
    return seen
