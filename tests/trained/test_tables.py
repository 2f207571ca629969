"""From a table to a kernel."""

import json
import math
import random

import mpmath
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import mcufit
from tests.support import cli
from tests.trained.curves import (
    assert_within_bounds,
    channel,
    every_count,
    fitted,
    given,
    least_squares,
    polynomial,
    refusal,
)

LINE = [(x, 2 * x + 1 + x % 3) for x in range(0, 101, 5)]
X = {"x": channel(0, 100)}


def coefficients(spec):
    return list(mcufit.load(spec).facts["coefficients"].values())


def test_no_point_is_dropped(tmp_path):
    spec = fitted(tmp_path, "x,y", [(293, 401), (501, 686), (671, 918)], {"x": channel(293, 671)})
    assert coefficients(spec) == pytest.approx([0.3834, 1.367816], abs=5e-5)


def test_large_x_does_not_cancel(tmp_path):
    rows = [(10**9 + i, 1 + 2 * i) for i in range(5)]
    kernel = mcufit.load(fitted(tmp_path, "x,y", rows, {"x": channel(10**9, 10**9 + 4)}, model={"degree": 3}))
    assert kernel.facts["coefficients"]["c1"] == 2
    assert_within_bounds(kernel, every_count(kernel), lambda x: 1 + 2 * (x - 10**9))
    assert mcufit.check(kernel).passed


def test_rows_left_out_are_counted_and_change_nothing(tmp_path):
    inputs = {"x": channel(0, 100, missing=[33])}
    clean = coefficients(fitted(tmp_path, "x,y", LINE, inputs))
    bad = [(7, "?"), (8, -999), ("", 5), (33, 0), (100.5, 0), (-0.6, 0), (-999, 4)]
    kernel = mcufit.load(fitted(tmp_path, "x,y", LINE + bad, inputs, {"missing": [-999]}))
    assert list(kernel.facts["coefficients"].values()) == clean
    assert kernel.facts["rows"] == len(LINE)
    assert kernel.facts["rows_left_out"] == {
        "the target has no reading": 2,
        "x has no reading": 3,
        "x lies outside its range": 2,
    }
    assert "Left out 2 rows where x lies outside its range (lines 27, 28)." in kernel.files["k.h"]


def test_a_range_well_beyond_the_data_needs_extrapolate(tmp_path):
    assert "extrapolated" in mcufit.load(fitted(tmp_path, "x,y", LINE, {"x": channel(-10, 110)})).files["k.h"]
    for ends in ((0, 111), (-11, 100)):
        text = refusal(fitted(tmp_path, "x,y", LINE, {"x": channel(*ends)}))
        assert "inputs.x.range" in text and "from 0 to 100" in text and "extrapolate = true" in text
    assert mcufit.check(fitted(tmp_path, "x,y", LINE, {"x": channel(0, 4095)}, {"extrapolate": True})).passed


def test_the_header_keeps_the_residual_apart_from_the_bound(tmp_path):
    outputs = {"y": "prediction", "milli": "1000 * prediction"}
    kernel = mcufit.load(fitted(tmp_path, "x,y", LINE, X, outputs=outputs))
    x, y = np.array(LINE, dtype=float).T
    residual = np.sqrt(np.mean((y - np.polyval(np.polyfit(x, y, 1), x)) ** 2))
    assert f"#define K_Y_RESIDUAL_RMS {residual:.4g}\n" in kernel.files["k.h"]
    assert f"#define K_MILLI_RESIDUAL_RMS {1000 * residual:.4g}\n" in kernel.files["k.h"]
    assert kernel.outputs[0].max_error <= residual / 100


@pytest.mark.parametrize("noise", [1, 1e-3, 1e-8])
def test_the_default_bound_follows_the_residual_down(tmp_path, noise):
    draws = random.Random(0)
    rows = [(x, f"{math.sqrt(x + 5) * 30 + draws.gauss(0, noise):.12f}") for x in range(101)]
    kernel = mcufit.load(fitted(tmp_path, "x,y", rows, X, model={"terms": {"root": "sqrt(x + 5)"}}))
    assert kernel.outputs[0].max_error <= kernel.facts["residuals"]["prediction"]["rms"] / 100
    assert mcufit.check(kernel).passed


def test_inputs_and_their_products_with_ridge_agree_with_scikit_learn(tmp_path):
    draws = np.random.default_rng(0)
    a, b = draws.integers(0, 1001, (2, 200))
    y = np.round(3 + 0.2 * a - b + 1e-3 * a * b + draws.normal(size=200), 3)
    inputs = {"a": channel(0, 1000, scale=0.01), "b": channel(-500, 500, offset=500, column="B")}
    model = {"terms": {"p": "a", "q": "b", "r": "a * b"}, "ridge": 50}
    outputs = {"y": "prediction", "base": "intercept", "gain": "2 * p"}
    spec = fitted(tmp_path, "a,B,y", zip(a / 100, b, y, strict=True), inputs, model=model, outputs=outputs)
    peer = Ridge(alpha=50).fit(np.column_stack([a / 100, b, a / 100 * b]), y)
    assert coefficients(spec) == pytest.approx([peer.intercept_, *peer.coef_], rel=1e-8)
    verdict = mcufit.check(spec, data=tmp_path / "table.csv")
    assert verdict.passed and verdict.statuses["recording"] == {"OK": 200} and not verdict.notes


def test_no_intercept_and_harmonics(tmp_path):
    rows = [(x, f"{2 * math.sin(math.tau * x / 100) - math.cos(math.tau * x / 50):.9f}") for x in range(101)]
    model = {"intercept": False, "harmonics": {"frequency": 0.01, "orders": [1, 2]}}
    spec = fitted(tmp_path, "x,y", rows, X, model=model)
    assert coefficients(spec) == pytest.approx([0, 2, -1, 0], abs=1e-9)
    assert mcufit.check(spec).passed


@pytest.mark.parametrize(
    ("counts", "resistance"),
    [
        ("4095 * R / (R + 10000)", lambda n: 10000 * n / (4095 - n)),
        ("4095 * 10000 / (R + 10000)", lambda n: 10000 * (4095 - n) / n),
        ("4095 / (1 + 4700 * (1 / R + 1 / 47000))", lambda n: 1 / ((4095 / n - 1) / 4700 - mpmath.mpf(1) / 47000)),
        ("9000 - 700 * log(R)", lambda n: mpmath.exp((9000 - n) / 700)),
        ("sqrt(R) * 10 + 5", lambda n: ((n - 5) / 10) ** 2),
    ],
)
def test_a_term_may_be_written_in_the_column_that_counts_reads(tmp_path, counts, resistance):
    rows = [(round(1e4 * math.exp(3400 * (1 / (t + 273.15) - 1 / 298.15))), t) for t in range(-30, 121, 5)]
    inputs = {"adc": channel(300, 3600, counts=counts, scale=0.5, offset=7)}
    model = {"terms": {"b": "log(R)", "c": "log(R)**2"}}
    kernel = mcufit.load(fitted(tmp_path, "R,y", rows, inputs, {"extrapolate": True}, model=model))
    least, greatest = sorted([resistance(299.5), resistance(3600.5)])
    used = [(r, t) for r, t in rows if least <= r <= greatest]
    with mpmath.workprec(400):
        a, b, c = least_squares([[1, mpmath.log(r), mpmath.log(r) ** 2] for r, _ in used], [t for _, t in used])
    assert_within_bounds(
        kernel, every_count(kernel)[::7], lambda n: polynomial([a, b, c], mpmath.log(resistance(n)))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"signal": channel(0, 9)}, "signal: a trained fit has no signal"),
        ({"parameters": {"p": channel(0, 9)}}, "parameters.p: no output uses it"),
        ({"inputs": {}}, "[inputs] is missing"),
        ({"inputs": {"x": {"clock": True, "span": 9}}}, "inputs.x.clock"),
        ({"inputs": {"z": channel(0, 100)}}, "there is no column 'z'"),
        ({"inputs": {"x": channel(500, 600)}}, "no row of table.csv can be used"),
        ({"inputs": {"x": channel(0, 5)}, "model": {"degree": 2}}, "fewer usable rows (2) than terms (3)"),
        ({"model": {"terms": {"a": "x", "b": "2 * x"}}}, "the terms a, b depend on each other"),
        ({"model": {"terms": {"a": "log(x + 1)", "b": "log(2 * x + 2)"}}}, "depend on each other"),
        ({"model": {"terms": {"a": "log(x)"}}}, "model.terms.a: log(x) is infinite or undefined at line 2"),
        ({"model": {"terms": {"a": "xx"}}}, "model.terms.a: unknown name 'xx'. Did you mean 'x'?"),
        ({"model": {"terms": {"a": "tan(x)"}}}, "unknown function 'tan'"),
        ({"model": {"terms": {"prediction": "x"}}}, "already in use"),
        ({"outputs": {"y": "predicton"}}, "Did you mean 'prediction'?"),
        ({"outputs": {"y": "slope()"}}, "outputs.y: slope() belongs to [window] and [online] fits"),
        ({"outputs": {"y": {"value": "prediction", "horizon": 3}}}, "belong to time_to"),
        ({"inputs": {"n": channel(0, 100, counts="x**2 / 100")}, "model": {"terms": {"a": "x"}}}, "cannot work x"),
        ({"trained": {"data": "absent.csv", "target": "y"}}, "absent.csv"),
        ({"trained": {"data": "table.csv"}}, "trained.target: is missing"),
        ({"trained": {"target": "y"}}, "trained.data: is missing"),
        ({"trained": {"coefficients": {"x": 1}}}, "there is none for intercept"),
        ({"trained": {"coefficients": {"intercep": 1}}}, "Did you mean 'intercept'?"),
        ({"trained": {"coefficients": {}, "data": "table.csv"}}, "no table is read"),
    ],
)
def test_a_wrong_spec_is_refused_by_key(tmp_path, change, message):
    assert message in refusal(fitted(tmp_path, "x,y", LINE, X) | change)


def test_a_product_of_too_many_inputs_is_refused():
    inputs = {f"x{i}": channel(1, 9) for i in range(30)}
    assert "limit of 512 products" in refusal(given(inputs, {"all": " * ".join(inputs)}, [0, 1]))


def test_the_spec_that_fit_writes_generates_the_same_curve(tmp_path):
    (tmp_path / "data").mkdir()
    table = tmp_path / "data" / "a*" / "probe.csv"
    table.parent.mkdir()
    table.write_text("Volts;y */ z\n" + "".join(f"{x / 100:.2f};{y}\n".replace(".", ",") for x, y in LINE))
    spec = tmp_path / "probe.toml"
    host = json.loads(cli("fit", table, "--target", 2, "--degree", 2, "--spec", spec, "--json").stdout)
    chip = json.loads(cli("generate", spec, "-o", tmp_path, "--json").stdout)
    assert list(chip["coefficients"].values()) == pytest.approx(list(host["coefficients"].values()), rel=1e-14)
    kernel = mcufit.load(spec)
    assert kernel.sources == (spec, table) and str(tmp_path) not in kernel.files["probe.h"]
    assert mcufit.check(kernel).passed


def test_a_negative_scale_leaves_out_the_same_rows(tmp_path):
    rows = [*LINE, (-0.5, 0), (-0.4, 0), (100.5, 200), (100.6, 0)]
    for keys in ({}, {"counts": "100 - x"}):
        inputs = {"n": channel(0, 100, scale=-1, offset=100, column="x", **keys)}
        header = mcufit.load(fitted(tmp_path, "x,y", rows, inputs)).files["k.h"]
        assert "Left out 2 rows where n lies outside its range (lines 23, 26)." in header


def test_terms_that_cancel_in_floats_still_get_their_true_residual(tmp_path):
    rows = [(10**9 + x, y) for x, y in LINE]
    inputs = {"x": channel(10**9, 10**9 + 100)}
    by_degree, by_terms = (
        mcufit.load(fitted(tmp_path, "x,y", rows, inputs, model=model)).facts["residuals"]["prediction"]
        for model in ({"degree": 4}, {"terms": {f"p{k}": f"x**{k}" for k in range(1, 5)}})
    )
    x, y = np.array(LINE, dtype=float).T
    largest = np.abs(y - np.polyval(np.polyfit(x, y, 4), x)).max()
    assert by_terms == pytest.approx(by_degree) and by_terms["largest"] == pytest.approx(largest)


@pytest.mark.parametrize(("offset", "term"), [(-0.3, "sqrt(x)"), (0.4, "sqrt(x - 0.1 - 0.6)")])
def test_check_copes_with_a_root_of_exactly_zero(offset, term):
    assert mcufit.check(given({"x": channel(3, 900, scale=0.1, offset=offset)}, {"flow": term}, [0, 1])).passed


def test_an_unknown_function_is_refused_at_its_term_even_if_no_output_needs_it():
    spec = {
        "trained": {"coefficients": {"intercept": 1, "a": 2}},
        "inputs": {"x": {"range": [0, 99]}},
        "model": {"terms": {"a": "log10(x)"}},
        "outputs": {"gain": "a"},
    }
    with pytest.raises(mcufit.McufitError, match=r"model\.terms\.a: unknown function 'log10'"):
        mcufit.load(spec)


def test_a_wrong_column_in_a_target_formula_is_named(tmp_path):
    tables = fitted(tmp_path, "x,y", LINE, {"x": channel(0, 100)}, {"target": "1 / (temp + 273.15)"})
    with pytest.raises(mcufit.McufitError, match="no column 'temp'"):
        mcufit.load(tables)
