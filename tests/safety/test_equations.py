"""A printed equation, typed in again, gives the residual that is printed with it."""

import math
import re
from fractions import Fraction
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcufit
from mcufit.exact.printing import decimal
from tests.support import cli


def logged(folder, start):
    random = Random(1)
    rows = [
        (f"{start + 0.173 * k:.3f}", f"{800 + 7.4 * k - 0.03 * k * k + random.gauss(0, 0.3):.3f}")
        for k in range(15)
    ]
    (folder / "log.csv").write_text("t,y\n" + "".join(f"{t},{y}\n" for t, y in rows))
    return rows


def residual(equation, rows, number):
    """With every number in the equation and the rows read by `number`."""
    formula = re.sub(r"(?<![*\w.])\d[\d.]*(e[-+]\d+)?", r"number('\g<0>')", equation.partition(" = ")[2])
    misses = [number(y) - eval(formula, {**vars(math), "number": number, "t": number(t)}) for t, y in rows]
    return math.sqrt(sum(miss * miss for miss in misses) / len(rows))


@pytest.mark.parametrize("start", [0, 86400, 1760000000])
@pytest.mark.parametrize("degree", [1, 2, 4])
def test_an_equation_holds_even_in_doubles(folder, start, degree):
    rows = logged(folder, start)
    fit = mcufit.fit_file("log.csv", "y", degree=degree, spec="curve.toml")
    for equation in (fit.equation, mcufit.load("curve.toml").summary[1]):
        assert residual(equation, rows, float) == pytest.approx(fit.residual_rms, rel=1e-3), equation


@pytest.mark.parametrize(
    "model",
    [
        {"degree": 4, "intercept": False},
        {"degree": 3, "harmonics": {"frequency": 0.5}},
        {"terms": {"a": "t * t", "b": "t", "c": "t**3", "d": "sin(3 * t)"}},
    ],
    ids=str,
)
def test_powers_are_centred_beside_any_other_terms(folder, model):
    rows = logged(folder, 1760000000)
    inputs = {"t": {"range": [0, 2422], "scale": 0.001, "offset": 1760000000}}
    kernel = mcufit.load({"trained": {"data": "log.csv", "target": "y"}, "inputs": inputs, "model": model})
    stated = float(re.search(r"residual is (\S+) RMS", kernel.summary[2])[1])
    assert residual(kernel.summary[1], rows, float) == pytest.approx(stated, rel=1e-3)


def test_the_table_of_coefficients_holds_too(folder):
    rows = logged(folder, 1760000000)
    printed = cli("fit", "log.csv", "--target", "y", "--degree", 2).stdout
    level, slope, bend = re.findall(r"(?m)^(?:intercept|c\d) +(\S+)", printed)
    stated = float(re.search(r"residual +(\S+) RMS", printed)[1])
    assert residual(f"y = {level} + {slope} * t + {bend} * t**2", rows, Fraction) == pytest.approx(
        stated, rel=1e-3
    )
    assert "cancel too far for coefficients that are doubles" in printed


@pytest.mark.parametrize(
    "model",
    [
        {"terms": {"a": "t", "b": "t * t / 2"}},
        {"terms": {"a": "t", "b": "1 / t"}},
        {"degree": 3, "intercept": False},
        {"degree": 2, "ridge": 1e-3},
    ],
    ids=str,
)
def test_any_other_model_gets_the_digits_that_it_needs(folder, model):
    rows = logged(folder, 1760000000)
    inputs = {"t": {"range": [0, 2422], "scale": 0.001, "offset": 1760000000}}
    kernel = mcufit.load({"trained": {"data": "log.csv", "target": "y"}, "inputs": inputs, "model": model})
    stated = float(re.search(r"residual is (\S+) RMS", kernel.summary[2])[1])
    assert residual(kernel.summary[1], rows, Fraction) == pytest.approx(stated, rel=1e-3)


def test_an_exact_fit_far_from_zero_is_printed_exactly_enough():
    rows = [(1760000000 + 3 * k, k * k) for k in range(6)]
    equation = mcufit.fit({"t": [t for t, _ in rows]}, [y for _, y in rows], degree=2).equation
    assert residual(equation, rows, Fraction) < 1e-10


def test_given_coefficients_are_printed_whole():
    trained = {"coefficients": {"intercept": "-75473079298.19822", "t": "42.8824318744839"}}
    kernel = mcufit.load({"trained": trained, "inputs": {"t": {"range": [0, 9], "offset": 1760000000}}})
    assert kernel.summary[1] == "prediction = -75473079298.19822 + 42.8824318744839 * t"


@given(st.floats(allow_nan=False, allow_infinity=False).filter(bool), st.integers(1, 30))
def test_numbers_are_written_as_python_writes_floats(value, digits):
    assert decimal(Fraction(value), digits) == f"{value:.{digits}g}"
