"""One small fit of each kind, and any expression in it, by exact least squares and mpmath."""

import ast
import re
from fractions import Fraction
from math import prod
from typing import NamedTuple

import mpmath
from flint import fmpq, fmpq_mat

from mcufit.kernel import Call

mp = mpmath.mp.clone()
mp.dps = 60
PARAMETERS = {
    "p": {"range": [-(2**30), 2**30], "scale": "3e-9", "offset": "0.25"},
    "q": {"range": [1, 200], "scale": "0.05"},
}


class NoAnswerError(Exception):
    pass


def real(value):
    return (
        mp.mpf(int(value.p)) / int(value.q)
        if isinstance(value, fmpq)
        else mp.mpf(value.numerator) / value.denominator
    )


def physical(channel, count):
    return Fraction(channel.get("offset", 0)) + Fraction(channel.get("scale", 1)) * count


def line_through(xs, ys, weights=None):
    """What outputs may name of a straight line, or None if there is none."""
    weights = weights or [Fraction(1)] * len(xs)

    def total(*columns):
        terms = (prod(parts) for parts in zip(weights, *columns, strict=True))
        return fmpq(*sum(terms).as_integer_ratio())

    gram = fmpq_mat([[total(), total(xs)], [total(xs), total(xs, xs)]])
    if not gram.det():
        return None
    inverse, moments = gram.inv(), fmpq_mat([[total(ys)], [total(xs, ys)]])
    theta = inverse * moments
    squares = real(total(ys, ys) - (moments.transpose() * theta)[0, 0])
    spread, weight = real(total(ys, ys) - total(ys) ** 2 / total()), real(total())
    intercept, slope = map(real, theta.entries())
    return {
        "intercept": intercept,
        "c1": slope,
        "fit": lambda x: intercept + slope * x,
        "residual_rms": lambda: mp.sqrt(squares / weight),
        "r_squared": lambda: 1 - squares / spread,
        "slope_error": mp.sqrt(squares / (weight - 2) * real(inverse[1, 1])) if weight > 2 else None,
        "deviation": mp.sqrt(spread / weight),
    }


class Kind(NamedTuple):
    """A point is a list of counts within `ranges`, with those of the parameters last."""

    tables: dict
    leaves: tuple
    ranges: list
    calls: object  # of a point's counts and parameters; the last one gives the result
    names: object  # of its counts

    def names_at(self, point):
        given = zip(PARAMETERS.items(), point[-2:], strict=True)
        found = self.names(point[:-2])
        return found and found | {name: real(physical(channel, count)) for (name, channel), count in given}

    def calls_at(self, point):
        return self.calls(point[:-2], tuple(point[-2:]))


SIGNAL = {"range": [-8192, 8191], "scale": "0.001", "offset": "0.7"}
INPUT = {"range": [0, 1023], "scale": "0.004", "offset": "-1"}
_ROWS = 5
_PARAMETER_RANGES = [each["range"] for each in PARAMETERS.values()]
_LINE = ("intercept", "c1", "fit(2)", "fit(p)", "residual_rms()", "(c1 - intercept / 2)")


def _window_names(counts):
    return line_through(list(map(Fraction, range(_ROWS))), [physical(SIGNAL, count) for count in counts])


def _online(memory):
    def calls(counts, given):
        pushes = [Call("push", ((x,), y)) for x, y in zip(counts[:_ROWS], counts[_ROWS:-1], strict=True)]
        start = [Call("init"), Call("model_clear"), *pushes, Call("solve")]
        return [*start, Call("predict", ((counts[-1],), given))]

    def names(counts):
        xs, ys = [physical(INPUT, x) for x in counts[:_ROWS]], [physical(SIGNAL, y) for y in counts[_ROWS:-1]]
        weights = [Fraction(memory.get("forgetting", 1)) ** age for age in reversed(range(_ROWS))]
        found = line_through(xs, ys, weights)
        return found and found | {"prediction": found["fit"](real(physical(INPUT, counts[-1])))}

    tables = {"online": memory, "inputs": {"x": INPUT}, "signal": SIGNAL, "model": {"degree": 1}}
    ranges = [*[INPUT["range"]] * _ROWS, *[SIGNAL["range"]] * _ROWS, INPUT["range"], *_PARAMETER_RANGES]
    return Kind(tables, (*_LINE, "prediction"), ranges, calls, names)


def _trained_names(counts):
    x, y = (real(physical(channel, count)) for channel, count in zip((INPUT, SIGNAL), counts, strict=True))
    return {"a": mp.mpf("0.3"), "prediction": mp.mpf("0.3") * x * y - 2 * x + mp.mpf("0.125")}


KINDS = {
    "window": Kind(
        {"window": {"samples": _ROWS}, "signal": SIGNAL, "model": {"degree": 1}},
        _LINE,
        [*[SIGNAL["range"]] * _ROWS, *_PARAMETER_RANGES],
        lambda counts, given: [Call("fit", (counts, given))],
        _window_names,
    ),
    "online": _online({"samples": _ROWS}),
    "forgetting": _online({"forgetting": "0.9"}),
    "trained": Kind(
        {
            "trained": {"coefficients": {"intercept": "0.125", "a": "0.3", "b": -2}},
            "inputs": {"x": INPUT, "y": SIGNAL},
            "model": {"terms": {"a": "x * y", "b": "x"}},
        },
        ("prediction", "(a * prediction - 1)"),
        [INPUT["range"], SIGNAL["range"], *_PARAMETER_RANGES],
        lambda counts, given: [Call("predict", (tuple(counts), given))],
        _trained_names,
    ),
}


def tables_of(kind, outputs):
    """A first output uses the parameters, so that the others need not."""
    first = {"first": f"{KINDS[kind].leaves[0]} + p * q"}
    return {"name": "k", **KINDS[kind].tables, "parameters": PARAMETERS, "outputs": first | outputs}


class _Decimals(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.Call(ast.Name("number", ast.Load()), [ast.Constant(repr(node.value))], [])


def value_of(text, names, *, lenient=False):
    """None where it is undefined. With `lenient`, the root of a negative number is zero."""

    def root(value):
        return mp.sqrt(max(value, 0) if lenient else value)

    def checked(function):
        def call(*arguments):
            if any(isinstance(each, mp.mpc) for each in arguments):
                raise NoAnswerError
            if isinstance(value := function(*arguments), mp.mpc) or not mp.isfinite(value):
                raise NoAnswerError
            return value

        return call

    functions = {name: getattr(mp, name) for name in ("log", "exp", "sin", "cos", "atan2", "hypot")}
    functions |= {"sqrt": root, "abs": abs, "min": min, "max": max}
    known = {name: checked(each) for name, each in functions.items()} | {"number": mp.mpf, "pi": +mp.pi}
    tree = ast.fix_missing_locations(_Decimals().visit(ast.parse(text, mode="eval")))
    try:
        return checked(lambda value: value)(eval(compile(tree, "<output>", "eval"), known | names))
    except (NoAnswerError, ZeroDivisionError, NameError):
        return None


_NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"


def excuses(note, names):
    """By the header's own words: whether a field may be NONE, and whether it must be."""
    may = must = False

    def value(text):
        if found := re.fullmatch(r"the larger of \|(.*)\| and \|(.*)\|", text):
            text = f"max(abs({found[1]}), abs({found[2]}))"
        return value_of(re.sub(r"^\|(.*)\|$", r"abs(\1)", text), names, lenient=True)

    for sentence in filter(None, re.split(r"(?<=\.) (?=[A-Z])", note)):
        if found := re.fullmatch(
            rf"May be NONE where (.*) is under the floor of {_NUMBER}(?: \S+)?, .*", sentence
        ):
            size, floor = value(found[1]), mp.mpf(found[2])
            tests = (True, False) if size is None else (size < floor, size < floor / 2)
        elif found := re.fullmatch(
            rf"NONE where (.*) is outside {_NUMBER} to {_NUMBER} by more than {_NUMBER}\.", sentence
        ):
            given, (low, high, leeway) = value(found[1]), map(mp.mpf, found.groups()[1:])
            tests = (
                (True, False)
                if given is None
                else (not low <= given <= high, not low - leeway <= given <= high + leeway)
            )
        elif found := re.fullmatch(
            rf"NONE where (.*) is negative(?:, but down to {_NUMBER} it may count as 0)?\.", sentence
        ):
            given = value(found[1])
            tests = (True, False) if given is None else (given < 0, given < mp.mpf(found[2] or 0))
        elif found := re.fullmatch(rf"May be NONE where (.*) is within {_NUMBER} rad of a half turn\.", sentence):
            given = value(found[1])
            tests = given is None or mp.pi - abs(given) < mp.mpf(found[2]), False
        else:
            assert sentence == "Errors are modulo a turn.", sentence
            continue
        may, must = may or tests[0], must or tests[1]
    return may, must
