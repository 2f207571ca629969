"""The proven bound holds against mpmath, for curves of every shape."""

import itertools
import random
from fractions import Fraction

import mpmath
import pytest
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st

import mcufit
from tests.trained.curves import (
    assert_within_bounds,
    channel,
    evaluation,
    every_count,
    given,
    real,
    refusal,
    worst_errors,
)

CURVES = {
    "log(x)": (mpmath.log, 1, 4095),
    "sqrt(x)": (mpmath.sqrt, 0, 1023),
    "1 / x": (lambda x: 1 / x, 3, 2000),
    "abs(x - 700.5) + abs(x)": (lambda x: abs(x - 700.5) + abs(x), -300, 1500),
    "x**1.5": (lambda x: x * mpmath.sqrt(x), 0, 2500),
    "2**(x / 100)": (lambda x: 2 ** (x / 100), -1000, 1000),
    "1 / (x - 100.5)": (lambda x: 1 / (x - 100.5), 0, 300),
    "exp(-(x - 1234)**2)": (lambda x: mpmath.exp(-((x - 1234) ** 2)), 0, 4095),
    "cos(2 * pi * x / 512)": (lambda x: mpmath.cospi(x / 256), 0, 4096),
    "log(x + 2)": (lambda x: mpmath.log(x + 2), 0, 1),
    "sqrt(x + 1)": (lambda x: mpmath.sqrt(x + 1), 0, 2),
}


@pytest.mark.sweep
@pytest.mark.parametrize("text", CURVES)
def test_pieces_are_right_at_every_count(text):
    function, low, high = CURVES[text]
    kernel = mcufit.load(given({"x": channel(low, high)}, {"f": text}, [0.25, 3]))
    assert_within_bounds(kernel, every_count(kernel), lambda x: 0.25 + 3 * function(x))


def test_the_bound_is_nearly_reached():
    kernel = mcufit.load(given({"x": channel(1, 4095)}, {"f": "log(x)"}, [0, 1]))
    (worst,) = worst_errors(kernel, every_count(kernel), mpmath.log)
    assert 0.5 < worst / float(kernel.outputs[0].max_error) <= 1


@pytest.mark.parametrize("degree", [10, 16, 24])
def test_a_high_degree_keeps_its_precision(degree):
    """Chebyshev's polynomial stays within ±1 while its coefficients reach 2**degree and beyond."""
    previous, powers = [1], [0, 1]
    for _ in range(degree - 1):
        previous, powers = powers, [2 * a - b for a, b in zip([0, *powers], [*previous, 0, 0], strict=True)]
    terms = {f"c{power}": f"x**{power}" for power in range(1, degree + 1)}
    kernel = mcufit.load(given({"x": channel(-2000, 2000, scale="1 / 2000")}, terms, powers))
    assert kernel.outputs[0].max_error < 2e-7
    assert_within_bounds(kernel, every_count(kernel), lambda x: mpmath.cos(degree * mpmath.acos(x / 2000)))


@st.composite
def polynomials(draw):
    inputs = {}
    for name in "abc"[: draw(st.integers(1, 3))]:
        bits = draw(st.sampled_from([1, 3, 8, 12, 16, 17, 24, 31]))
        low = draw(st.sampled_from([0, -(2**bits) // 2, 2**31 - 2**bits]))
        scale = Fraction(draw(st.sampled_from([1, -3, 7])), 2**bits)
        inputs[name] = channel(low, low + draw(st.integers(2**bits // 2, 2**bits - 1)), scale=scale)
        inputs[name]["offset"] = -scale * low
    powers = st.tuples(*[st.integers(0, 8 // len(inputs))] * len(inputs))
    monomials = draw(st.lists(powers, min_size=1, max_size=6, unique=True))
    weight = st.builds(lambda a, b: a * Fraction(10) ** b, st.integers(-999, 999), st.integers(-6, 2))
    return inputs, monomials, draw(st.lists(weight, min_size=len(monomials) + 1, max_size=len(monomials) + 1))


@settings(max_examples=120)
@for_all(polynomials(), st.sampled_from([None, 8, 20, 27, 40]), st.booleans())
def test_any_polynomial_is_within_its_bound(polynomial, bits, by_resolution):
    inputs, monomials, weights = polynomial
    terms = {
        f"t{number}": " * ".join(f"{name}**{power}" for name, power in zip(inputs, powers, strict=True))
        for number, powers in enumerate(monomials)
    }
    spec = given(inputs, terms, weights)
    kernel = mcufit.load(spec)
    if bits:
        asked = (max(-kernel.outputs[0].low, kernel.outputs[0].high) or Fraction(1)) / 2**bits
        asked = Fraction(f"{float(asked):.2g}")
        output = {"value": "prediction", "resolution" if by_resolution else "max_error": asked}
        kernel = mcufit.load({**spec, "outputs": {"y": output}})
        assert kernel.outputs[0].max_error <= asked

    def exact(*counts):
        values = [real(k["offset"]) + real(k["scale"]) * n for k, n in zip(inputs.values(), counts, strict=True)]
        products = (mpmath.fprod(map(pow, values, powers)) for powers in monomials)
        return real(weights[0]) + mpmath.fdot(map(real, weights[1:]), products)

    ranges = [keys["range"] for keys in inputs.values()]
    draws = random.Random(1)
    rows = [*itertools.product(*ranges), *([draws.randint(*ends) for ends in ranges] for _ in range(40))]
    assert_within_bounds(kernel, rows, exact, kernel.oracle)


def test_a_line_with_short_weights_is_exact():
    kernel = mcufit.load(given({"x": channel(0, 1000)}, {"a": "x"}, [1, 2]))
    assert worst_errors(kernel, every_count(kernel), lambda x: 1 + 2 * x) == [0]


@pytest.mark.parametrize(
    ("c_type", "sign"), [("int8", -1), ("uint8", 1), ("uint16", 1), ("uint32", 1), ("int64", 1)]
)
def test_a_type_asked_for_is_filled(c_type, sign):
    outputs = {"y": {"value": "prediction", "type": c_type}}
    kernel = mcufit.load(given({"x": channel(0, 1000)}, {"a": "x", "b": "x**2"}, [0, sign, 1e-4], outputs=outputs))
    (output,) = kernel.outputs
    assert output.type.name == c_type
    assert output.scale <= Fraction(1100 * 4, min(output.type.high, 2**30))
    assert_within_bounds(kernel, every_count(kernel), lambda x: sign * x + x * x / 10000)


def test_only_what_needs_64_bits_gets_them():
    def word(resolution):
        outputs = {"y": {"value": "prediction", "resolution": resolution}}
        kernel = mcufit.load(given({"x": channel(0, 2**24)}, {"a": "x"}, [0.1, "1 / 3"], outputs=outputs))
        return evaluation(kernel)["word_bits"], kernel.outputs[0].type.name

    assert word(1) == (32, "int32")
    assert word(1e-6) == (64, "int64")


@pytest.mark.parametrize(
    ("term", "output", "message"),
    [
        ("log(x)", {}, "undefined at the count x = 0"),
        ("1 / (x - 777)", {}, "undefined at the count x = 777"),
        ("sqrt(999 - x)", {}, "undefined at the count x = 1000"),
        ("x / 0", {}, "infinite"),
        ("x", {"type": "int8", "resolution": 1}, "does not fit int8"),
        ("-x", {"type": "uint16"}, "does not fit uint16"),
        ("x", {"resolution": 1, "max_error": 0.5}, "half the field's step"),
        ("x", {"max_error": 1e-30}, "half the field's step"),
    ],
)
def test_what_cannot_be_proven_is_refused(term, output, message):
    outputs = {"y": {"value": "prediction", **output}}
    text = refusal(given({"x": channel(0, 1000)}, {"a": term}, [0, 1], outputs=outputs))
    assert message in text and "outputs.y" in text


def test_a_curve_that_needs_too_many_pieces_is_refused():
    assert "512 pieces" in refusal(given({"x": channel(0, 9000)}, {"a": "x + sin(x)"}, [0, 1]))
    assert "too rough" in refusal(given({"x": channel(0, 2**31)}, {"a": "sin(x)"}, [0, 1]))
