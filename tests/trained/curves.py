"""Small specs, and an exact judge of the C that owes nothing to the generator."""

from fractions import Fraction

import mpmath

import mcufit
from mcufit import Call, Status
from mcufit.toolchain.host import host_runner


def given(inputs, terms, coefficients, **tables):
    """A spec with its coefficients given, the intercept's first."""
    named = dict(zip(["intercept", *terms], coefficients, strict=True))
    return {"name": "k", "trained": {"coefficients": named}, "inputs": inputs, "model": {"terms": terms}, **tables}


def fitted(folder, header, rows, inputs, trained=(), **tables):
    """A spec that fits the column y of these rows."""
    path = folder / "table.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return {
        "name": "k",
        "trained": {"data": str(path), "target": "y", **dict(trained)},
        "inputs": inputs,
        **tables,
    }


def calls_of(rows):
    return [Call("predict", (tuple(row),)) for row in rows]


def worst_errors(kernel, rows, exact, runner=None):
    """Each output's greatest distance from `exact(*counts)`, in the compiled C or another runner."""
    if runner is None:
        with host_runner(kernel) as host:
            return worst_errors(kernel, rows, exact, host)
    worst = [0] * len(kernel.outputs)
    with mpmath.workprec(300):
        for row, reply in zip(rows, runner.run(calls_of(rows)), strict=True):
            assert reply.status == Status.OK
            wanted = exact(*map(mpmath.mpf, row))
            for index, output in enumerate(kernel.outputs):
                value = wanted[index] if isinstance(wanted, tuple) else wanted
                assert real(output.low) - 1e-70 <= value <= real(output.high) + 1e-70
                worst[index] = max(worst[index], abs(real(reply.values[index] * output.scale) - value))
    return worst


def assert_within_bounds(kernel, rows, exact, runner=None):
    for output, worst in zip(kernel.outputs, worst_errors(kernel, rows, exact, runner), strict=True):
        assert worst <= real(output.max_error) * (1 + 1e-15), output.name


def real(value):
    value = Fraction(value)
    return mpmath.mpf(value.numerator) / value.denominator


def least_squares(columns, target):
    """The coefficients, by mpmath at a precision that no conditioning here can exhaust."""
    with mpmath.workprec(400):
        design = mpmath.matrix(columns)
        return list(mpmath.lu_solve(design.T * design, design.T * mpmath.matrix(target)))


def polynomial(coefficients, x):
    """Lowest power first."""
    return mpmath.fsum(value * x**power for power, value in enumerate(coefficients))


def every_count(kernel):
    (channel,) = kernel.channels.values()
    return [(count,) for count in range(channel.low, channel.high + 1)]


def evaluation(kernel):
    return next(iter(kernel.facts["evaluation"].values()))


def refusal(spec):
    """The message with which the spec is refused."""
    try:
        mcufit.load(spec)
    except mcufit.McufitError as error:
        return str(error)
    raise AssertionError("the spec was accepted")


def channel(low, high, **keys):
    return {"range": [low, high], **keys}


SHAPES = {
    "line": given({"x": channel(0, 4095)}, {"a": "x"}, [1.5, -0.37]),
    "weighted_sum": given(
        {
            "a": channel(0, 4095),
            "b": channel(0, 4095, type="uint32"),
            "c": channel(2**32 - 900, 2**32 - 1, offset=-(2**32)),
            "d": channel(-128, 127, type="int8"),
        },
        {"p": "a", "q": "b", "r": "c", "s": "d"},
        [1, 0.3, -0.7, 0.11, 5],
        outputs={"y": {"value": "prediction", "resolution": 0.5}},
    ),
    "constant": given({"x": channel(0, 65535)}, {"a": "x"}, [2.5, 0]),
    "sixteen_bits": given(
        {"x": channel(0, 65535, scale=1e-5)}, {f"c{k}": f"x**{k}" for k in range(1, 6)}, [1, 2, -3, 0.4, 0.5, -0.6]
    ),
    "ninth_degree": given(
        {"x": channel(0, 65535, scale=1.5e-5)},
        {f"c{k}": f"x**{k}" for k in range(1, 10)},
        [1, 2, -3, 0.4, 0.5, -0.6, 2.7, -0.8, 1.9, -1.1],
        outputs={
            "y": {"value": "prediction", "resolution": 1e-4},
            "fine": {"value": "prediction", "resolution": 1e-11},
        },
    ),
    "wide_cubic": given(
        {"x": channel(-(2**23), 2**23 - 1, scale=1e-6)}, {"a": "x", "b": "x**2", "c": "x**3"}, [1, 200, 0.3, -0.01]
    ),
    "sixty_four_bits": given(
        {"x": channel(-(2**31), 2**31 - 1, scale=1e-9)},
        {"a": "x", "b": "x**2", "c": "x**3"},
        [1, 2, 0.3, -0.1],
        outputs={"y": {"value": "prediction", "resolution": 1e-12}},
    ),
    "even_pieces": given(
        {"x": channel(-100, 3000, scale=0.001)},
        {"a": "sin(4 * x)"},
        [0, 1],
        outputs={"y": {"value": "prediction", "type": "int16"}},
    ),
    "searched_pieces": given({"x": channel(1, 65535, missing=[77])}, {"a": "log(x)"}, [0, 1]),
    "wide_pieces": given({"x": channel(1, 2**32 - 1)}, {"a": "sqrt(x)"}, [0, 1]),
    "products": given(
        {"a": channel(0, 200, type="uint8"), "b": channel(-40000, 40000), "c": channel(-300, 300)},
        {"p": "a", "q": "a * b", "r": "a * b * c", "s": "c**2", "t": "b * c**2"},
        [3, 0.5, 1e-4, 1e-7, 0.002, -1e-8],
        outputs={"y": "prediction", "z": {"value": "1.8 * prediction + 32", "resolution": 0.5}, "w": "p"},
    ),
}
"""Between them, these reach every branch of the templates."""


def variant(spec, *, checked=True, **keys):
    inputs = {
        name: keys_of if checked else {**keys_of, "missing": [], "checked": False}
        for name, keys_of in spec["inputs"].items()
    }
    return {**spec, "inputs": inputs, **keys}
