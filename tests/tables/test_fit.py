"""`mcufit.fit`, against fractions, numpy and scikit-learn."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from flint import arb, fmpq
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mcufit
from mcufit.exact.normal import rigorously
from mcufit.regression import sums
from mcufit.regression.solution import least_squares
from mcufit.tables.column import Column

X, Y = [1, 2, 3], [1, 2, 2]


@pytest.fixture
def data():
    random = np.random.default_rng(7)
    inputs = random.normal([0, 5, -3, 100], [1, 0.1, 10, 5], (200, 4))
    return inputs, inputs @ [1, -2, 0.5, 3] + 4 + random.normal(size=200), random.uniform(0.1, 2, 200)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X, Y),
        (range(1, 4), tuple(Y)),
        (np.array(X, np.uint8), np.array(Y, np.int16)[:, None]),
        ([[1.0], [2.0], [3.0]], np.array(Y, np.float32)),
        (list(map(Decimal, X)), list(map(Fraction, Y))),
        (["1", "2.0", "3e0"], Y),
        ({"a": X}, {"b": Y}),
        (pd.DataFrame({"a": X}), pd.Series(Y, dtype="Int64")),
        (pl.DataFrame({"a": X}), pl.Series(Y)),
    ],
)
def test_any_container_gives_the_exact_line(x, y):
    fit = mcufit.fit(x, y)
    assert fit.exact_coefficients == (Fraction(2, 3), Fraction(1, 2))
    assert fit.coefficients.tolist() == [2 / 3, 0.5]
    assert fit.residuals == pytest.approx([-1 / 6, 1 / 3, -1 / 6])
    assert fit.r_squared == 0.75
    assert fit.predict(4) == pytest.approx([8 / 3])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0, 2.5])
@pytest.mark.parametrize("weighted", [True, False])
def test_agrees_with_scikit_learn(data, intercept, ridge, weighted):
    x, y, weights = data[0], data[1], data[2] if weighted else None
    peer = Ridge(ridge, fit_intercept=intercept) if ridge else LinearRegression(fit_intercept=intercept)
    peer.fit(x, y, weights)
    fit = mcufit.fit(x, y, intercept, ridge, weights=weights)
    assert fit.coefficients == pytest.approx([peer.intercept_] * intercept + list(peer.coef_), rel=1e-8)
    assert fit.predict(x[:9] + 1) == pytest.approx(peer.predict(x[:9] + 1), rel=1e-10)
    assert fit.residuals == pytest.approx(y - peer.predict(x), abs=1e-8)
    assert fit.residual_rms == pytest.approx(np.mean(fit.residuals**2 * (weights if weighted else 1)) ** 0.5)
    if intercept:
        assert fit.r_squared == pytest.approx(peer.score(x, y, weights), rel=1e-12)


def test_standardising_reports_the_original_units(data):
    x, y, _ = data
    scaler, model = make_pipeline(StandardScaler(), Ridge(30)).fit(x, y)
    slopes = model.coef_ / scaler.scale_
    expected = [model.intercept_ - slopes @ scaler.mean_, *slopes]
    assert mcufit.fit(x, y, ridge=30, standardize=True).coefficients == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("inputs", [3, 200])
@pytest.mark.parametrize("ridge", [0, 5])
def test_working_and_diagnostics_agree_with_numpy(inputs, ridge):
    random = np.random.default_rng(inputs)
    x, y = random.integers(-99, 99, (400, inputs)) / 8, random.normal(size=400)
    fit = mcufit.fit(x, y, ridge=ridge)
    design = np.column_stack([np.ones(400), x])
    gram = design.T @ design
    penalised = gram + np.diag([0] + [ridge] * inputs)
    inverse, lengths = np.linalg.inv(penalised), np.sqrt(penalised.diagonal())
    theta = inverse @ design.T @ y
    variance = ((y - design @ theta) ** 2).sum() / (400 - inputs - 1)
    assert fit.coefficients == pytest.approx(theta, rel=1e-7)
    assert fit.standard_errors == pytest.approx(np.sqrt(variance * (inverse @ gram @ inverse).diagonal()))
    assert fit.condition.given == pytest.approx(np.linalg.cond(penalised))
    assert fit.condition.scaled == pytest.approx(np.linalg.cond(penalised / np.outer(lengths, lengths)))
    working = fit.working()
    for found, expected in zip(vars(working).values(), (design, gram, inverse, design.T @ y), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_many_inputs_keep_exact_zeros_and_name_collinear_ones():
    x = np.random.default_rng(0).integers(-99, 99, (300, 100))
    assert mcufit.fit(x, 3 * x[:, 0]).coefficients.tolist() == [0, 3] + [0] * 99
    noisy = mcufit.fit(x[:, 1:], x[:, 0])
    assert noisy.coefficients.tolist() == list(map(float, noisy.exact_coefficients))
    x[:, 70] = x[:, 2] - x[:, 3]
    with pytest.raises(mcufit.McufitError, match="terms x3, x4, x71 depend"):
        mcufit.fit(x, x[:, 0])


def test_a_column_of_ones_lets_ridge_penalise_the_intercept(data):
    design = np.column_stack([np.ones(200), data[0]])
    textbook = np.linalg.solve(design.T @ design + 3 * np.eye(5), design.T @ data[1])
    assert mcufit.fit(design, data[1], intercept=False, ridge=3).coefficients == pytest.approx(textbook)


def test_three_houses_fit_exactly_and_have_no_standard_errors():
    fit = mcufit.fit({"area": [100, 150, 120], "age": [5, 10, 20]}, [245, 340, 270])
    assert fit.coefficients.tolist() == [50, 2, -1]
    assert np.isnan(fit.standard_errors).all()
    assert not fit.residuals.any()
    assert fit.equation == "y = 50 + 2 * area - 1 * age"
    assert fit.predict([200, 0]).tolist() == [450]
    assert fit.predict(pd.DataFrame({"age": [0], "town": ["A"], "area": [200]})).tolist() == [450]


@pytest.mark.parametrize("start", [10**9, 1e9, 1_700_000_000_123_456_789, 10**30])
def test_large_times_cancel_nothing(start):
    times = [start + step for step in range(5)]
    assert mcufit.fit(times, [1, 3, 5, 7, 9]).coefficients[1] == 2
    cubic = mcufit.fit(times, [0, 1, 8, 27, 64], degree=3)
    assert cubic.predict([start + 5]) == pytest.approx([125], rel=1e-13)


def test_no_point_is_dropped_unless_its_weight_is_zero():
    assert mcufit.fit([293, 501, 671], [401, 686, 918]).coefficients == pytest.approx([0.3834, 1.367816], 1e-4)
    plain, padded = mcufit.fit(X, Y), mcufit.fit([*X, 9], [*Y, 99], weights=[1, 1, 1, 0])
    assert (padded.rows, *padded.standard_errors) == (3, *plain.standard_errors)


def test_a_flat_target_has_no_r_squared():
    fit = mcufit.fit(X, [500] * 3, degree=1)
    assert fit.coefficients.tolist() == [500, 0]
    assert np.isnan(fit.r_squared)
    assert mcufit.fit(X, Y, degree=0).predict([7]) == pytest.approx([5 / 3])


A, B = np.random.default_rng(3).normal(size=(2, 20))


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([[1, 2], [3, np.nan], [5, 7]], Y, {}, "X, row 1, column 1: nan"),
        (X, [1, 2, np.inf], {}, "y, row 2, column 0: inf"),
        (pd.DataFrame({"a": [1, None, 3]}), Y, {}, "X, row 1, column 'a'"),
        (np.ma.array(X, mask=[0, 1, 0]), Y, {}, "X, row 1"),
        ([1, None, 3], Y, {}, "X, row 1, column 0: 'None' is not a number"),
        (["a", "b", "c"], Y, {}, "'a' is not a number"),
        ([1j, 2, 3], Y, {}, "not a number"),
        (np.array(X, "datetime64[s]"), Y, {}, "dates"),
        ([[1], [2, 3], [4]], Y, {}, "rows differ"),
        (X, [1, 2], {}, "2 values for 3 rows"),
        (X, [[1, 2]] * 3, {}, "2 columns"),
        ([], [], {}, r"fewer usable rows \(0\)"),
        (X, Y, {"degree": 3}, r"fewer usable rows \(3\) than terms \(4\)"),
        (X, Y, {"degree": 10**9}, "past the limit"),
        (X, Y, {"degree": 1.5}, "whole number"),
        ({"a": A, "b": B}, A, {"degree": 2}, "exactly one input"),
        (X, Y, {"ridge": -1}, "negative"),
        (X, Y, {"ridge": np.nan}, "ridge: 'nan'"),
        (X, Y, {"weights": [1, -1, 1]}, "weights, row 1"),
        ([1e-200, 2e-200, 4e-200], [0, 1e200, 3e200], {}, "x is past the range of a float"),
        ([0, 0, 0], Y, {}, "x is zero at every sample"),
        ({"a": A, "b": B, "c": 2 * A}, B, {}, "terms a, c depend on each other. Remove c, or set ridge"),
        (
            {"a": A, "b": B, "c": 0.1 * A + 3},
            B,
            {},
            "terms intercept, a, c depend on each other, but for rounding",
        ),
    ],
)
def test_bad_input_is_refused_by_place_and_cause(x, y, options, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.fit(x, y, **options)


def test_ridge_cures_collinear_inputs():
    assert mcufit.fit({"a": A, "c": A}, 2 * A, ridge=1e-9).coefficients == pytest.approx([0, 1, 1], abs=1e-8)


INTEGERS = st.integers(1, 170).flatmap(
    lambda bits: st.lists(st.integers(-(2**bits), 2**bits) | st.just(2**bits - 1), min_size=6, max_size=6)
)


@settings(max_examples=150)
@given(INTEGERS, INTEGERS, st.none() | INTEGERS, st.integers(1, 4))
def test_sums_equal_those_of_python_integers(x, y, weights, degree):
    def column(integers):
        return integers and Column.of_integers(np.array(integers, dtype=object))

    groups = [sums.Powers(column(x), degree), sums.Powers(column(y))]
    terms = [[value**power for value in x] for power in range(1, degree + 1)] + [y]
    expected = [[sum(map(lambda p, q, w: p * q * w, a, b, weights or [1] * 6)) for b in terms] for a in terms]
    assert sums.exact_sums(groups, column(weights), lambda share: None).tolist() == expected


@pytest.mark.parametrize("value", [2**20 - 1, 2**40 - 1, 2**73 + 2**20 - 1])
def test_sums_of_the_largest_limbs_neither_round_nor_overflow(value):
    rows = 9_000_001  # past the 2⁶³ that one accumulator holds
    one = Column.of_integers(np.array([value], dtype=object))
    column = Column(tuple(np.broadcast_to(part, rows) for part in one.parts))
    assert sums.exact_sums([sums.Powers(column)], None, lambda share: None)[0, 0] == rows * value**2


def test_irrational_and_awkward_columns_are_enclosed():
    def logarithmic():
        logs = [arb(n).log() for n in range(1, 9)]
        return least_squares({"intercept": [fmpq(1)] * 8, "log": logs}, [3 * value + 2 for value in logs])

    ratios = [fmpq(n, n + 10**9) for n in range(2000)]
    awkward = rigorously(lambda: least_squares({"ratio": ratios}, [5 * ratio for ratio in ratios]))
    for found, exact in zip(rigorously(logarithmic).coefficients + awkward.coefficients, (2, 3, 5), strict=True):
        assert found.contains(exact)
        assert found.rad() < 1e-60
