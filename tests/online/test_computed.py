"""Signals and terms that the chip computes from its inputs, and rows with weights."""

import re
from fractions import Fraction
from math import floor
from random import Random

import numpy as np
import pytest
from flint import arb, ctx

import mcufit
from mcufit.exact import logarithm
from mcufit.exact.expression import parse
from mcufit.exact.real import constant
from mcufit.fits.online.plan import make_plan
from mcufit.kernel import SIGNAL
from mcufit.lowering.online import OnlineSteps
from mcufit.oracle.online.transforms import rounded_steps
from mcufit.spec.document import read_spec
from mcufit.verify import compare
from tests.ir.integers import run
from tests.online.checks import checked_on_host

ADC = {"range": [1, 4094]}
OHMS = "log(10000 * adc / (4095 - adc))"
STEINHART_HART = {
    "online": {"total": 8},
    "inputs": {"adc": ADC, "celsius": {"range": [-4000, 12500], "scale": 0.01}},
    "signal": {"value": "1 / (celsius + 273.15)"},
    "model": {"terms": {"b": OHMS, "c": f"{OHMS}**3"}},
    "outputs": {"degrees": {"value": "1 / prediction - 273.15", "range": [-50, 150], "max_error": 0.005}},
}
DECAY = {
    "online": {"samples": 40},
    "inputs": {
        "t": {"clock": True, "span": 5000, "scale": 0.001},
        "volts": {"range": [1, 4095], "scale": 0.001, "weight": True},
    },
    "signal": {"value": "log(volts)"},
    "outputs": {"rate": "-slope()", "start": "fit(-1)", "misfit": "residual_rms()", "doubt": "stderr(t)"},
}
ROOTS = {
    "online": {"forgetting": 0.9},
    "inputs": {"p": {"range": [0, 65535], "scale": 0.3}, "n": {"range": [0, 9], "weight": True}},
    "signal": {"range": [0, 4095]},
    "model": {"terms": {"flow": "sqrt(p)", "leak": "p / (p - 30000)"}},
    "outputs": {"y": "prediction", "less": "prediction - p", "ratio": "r_squared()", "used": "rows()"},
}


def step_in_header(kernel, function):
    header = " ".join(kernel.files[f"{kernel.name}.h"].replace(" * ", " ").split())
    return 2.0 ** int(re.search(rf"{re.escape(function)}.*? is rounded to a step of 2\^(-?\d+)", header)[1])


def test_steinhart_and_hart_from_a_divider():
    kernel = mcufit.load(STEINHART_HART)
    adc = np.array([3700, 3200, 2600, 2048, 1400, 900, 500, 250])
    logs = np.log(10000 * adc / (4095 - adc))
    celsius = np.round(1 / (1.129e-3 + 2.341e-4 * logs + 8.77e-8 * logs**3) - 273.15, 2)
    data = {"adc": adc, "celsius": celsius}
    steps = step_in_header(kernel, "log("), step_in_header(kernel, "1 / (celsius")
    x, y = (np.round(v / step) * step for v, step in zip((logs, 1 / (celsius + 273.15)), steps, strict=True))
    columns = np.column_stack([x**0, x, x**3])
    wanted = 1 / (columns[-1] @ np.linalg.lstsq(columns, y)[0]) - 273.15
    assert mcufit.run(kernel, data=data)["degrees"][-1] == pytest.approx(wanted, abs=0.005)
    assert wanted == pytest.approx(celsius[-1], abs=0.01)
    checked_on_host(kernel)


def test_a_decay_is_weighted_by_its_counts():
    kernel, t = mcufit.load(DECAY), np.arange(40) * 0.1
    counts = np.round(4000 * np.exp(-t / 0.7) + np.random.default_rng(0).normal(0, 2, 40))
    step = step_in_header(kernel, "log(")
    y = np.round(np.log(counts / 1000) / step) * step
    (slope, _), covariance = np.polyfit(t, y, 1, w=np.sqrt(counts), cov=True)
    data = {"t": t, "volts": counts / 1000}
    results, errors = mcufit.run(kernel, data=data), {o.name: float(o.max_error) for o in kernel.outputs}
    assert results["rate"][-1] == pytest.approx(-slope, abs=errors["rate"])
    assert results["doubt"][-1] == pytest.approx(covariance[0, 0] ** 0.5, abs=errors["doubt"])
    assert "volts" in kernel.function("predict").comment
    checked_on_host(kernel)


@pytest.mark.parametrize("memory", [{"forgetting": 0.9}, {"samples": 12, "lead": 2}])
def test_a_long_recording_with_weights_of_zero_and_gaps(memory, monkeypatch):
    rng, rows = np.random.default_rng(1), 400
    data = {"p": rng.integers(0, 66000, rows), "n": rng.integers(0, 11, rows), SIGNAL: rng.integers(0, 4096, rows)}
    monkeypatch.setattr(compare, "JUDGED_SINGLY", 100)
    verdict = checked_on_host(mcufit.load(ROOTS | {"online": memory}), data)
    assert list(verdict.statuses.values())[-1]["OK"] > 2.5 * rows


def test_the_logarithm_is_within_its_bound():
    random, ends = Random(0), [1 << 62, (1 << 63) - 1]
    with ctx.workprec(128):
        for mantissa in [*ends, *(random.randint(*ends) for _ in range(2000))]:
            error = arb(logarithm.minus_log(mantissa)) / 2**logarithm.FRACTION_BITS + (arb(mantissa) / 2**63).log()
            assert abs(error) < float(logarithm.ERROR)


@pytest.mark.parametrize(
    ("value", "channel"),
    [
        ("log(x)", {"range": [1, 2**32 - 1]}),
        ("log(3 - x)", {"range": [-100, 2999], "scale": "3.3 / 4095"}),
        ("log((x + 1) / (5000 - x))", {"range": [0, 4095]}),
        ("log(1 / x)", {"range": [1, 255], "scale": "pi"}),
        ("sqrt(x)", {"range": [0, 2**32 - 1]}),
        ("sqrt(x / (x + 7))", {"range": [0, 1023], "scale": 0.1}),
        ("sqrt(-x)", {"range": [-900, 0], "scale": "sqrt(2)"}),
        ("1 / x", {"range": [1, 65535]}),
        ("1 / x", {"range": [-4000, -1], "scale": 0.1}),
        ("1 / (1 / x + 0.01)", {"range": [1, 90]}),
    ],
)
def test_each_function_is_rounded_to_the_nearest_step(value, channel):
    tables = {"online": {"total": 4}, "inputs": {"x": channel}, "signal": {"value": value}}
    plan, random = make_plan(read_spec(tables).spec), Random(value)
    (variable,), x = plan.basis.rounded, plan.spec.inputs["x"]
    ops, step = OnlineSteps(plan).rounding(variable), variable.transform.step
    for count in [x.low, x.low + 1, x.high, *(random.randint(*x.range) for _ in range(60))]:
        wanted = floor(constant(parse(value), {"x": x.offset + x.scale * count}) / step + Fraction(1, 2))
        assert run(ops, {"count": count}) == rounded_steps(variable.transform, count) == wanted
    assert abs(rounded_steps(variable.transform, x.high) - rounded_steps(variable.transform, x.high - 1)) >= 7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signal": {"value": "log(adc - 9)"}}, r"signal.value.*undefined.*range = \[10, 4094\]"),
        ({"signal": {"value": "1 / celsius"}}, "undefined for some of celsius's range"),
        ({"signal": {"value": "1 / (1 / celsius + 0.001)"}}, "undefined for some of celsius's range"),
        ({"signal": {"value": "sqrt(-adc)"}}, "Check the signs"),
        ({"signal": {"value": "log(adc * celsius)"}}, "more than one input"),
        ({"signal": {"value": "sqrt(adc**2 + 1)"}}, "not of adc itself"),
        ({"signal": {"value": "exp(adc)"}}, "'exp' cannot be used"),
        ({"signal": {"value": "log(adc + pi)"}}, "round its offset"),
        ({"signal": {"value": "adc - adc"}}, "is a constant"),
        ({"signal": {"value": "acd"}}, "unknown name 'acd'"),
        ({"signal": {"value": "adc", "range": [0, 9]}}, "no range"),
        ({"online": {"total": 8, "lead": 1}}, "Remove lead"),
        ({"outputs": {"s": "slope()"}}, "polynomials in the input"),
        ({"inputs": DECAY["inputs"], "signal": {"value": "t"}, "model": {}}, "no fixed zero"),
        ({"inputs": {"adc": {"range": [-1, 9], "weight": True}}}, "never negative"),
        ({"inputs": dict.fromkeys(("adc", "celsius"), ADC | {"weight": True})}, "more than one weight"),
        ({"online": None, "window": {"samples": 4}, "inputs": {}}, r"value belongs to \[online\]"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.load(STEINHART_HART | change)
