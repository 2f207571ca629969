"""scikit-learn's models predict the same on the chip."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import mcufit
from mcufit.toolchain.host import host_runner
from tests.trained.curves import calls_of, channel

INPUTS = {"volts": channel(0, 4095, scale=0.01, offset=220), "amps": channel(-2000, 2000, scale=0.005)}
COUNTS = np.random.default_rng(0).integers([0, -2000], [4096, 2001], (300, 2))
X = COUNTS * [0.01, 0.005] + [220, 0]
Y = 40 + 0.01 * X[:, 0] + X[:, 0] * X[:, 1] / 100 + np.random.default_rng(1).normal(size=300)


def assert_predicts(spec, expected, counts=COUNTS):
    kernel = mcufit.load(json.loads(json.dumps(spec)))
    (output,) = kernel.outputs
    with host_runner(kernel) as host:
        values = [float(reply.values[0] * output.scale) for reply in host.run(calls_of(counts.tolist()))]
    assert output.max_error < 1e-4
    assert np.abs(values - np.ravel(expected)).max() <= output.max_error + 1e-10
    return kernel


@pytest.mark.sweep
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearRegression(fit_intercept=False),
        Ridge(alpha=30),
        Lasso(alpha=5),
        Lasso(alpha=1e6),
        make_pipeline(StandardScaler(), Ridge()),
        make_pipeline(StandardScaler(with_mean=False), "passthrough", Lasso(alpha=0.1)),
        make_pipeline(StandardScaler(with_std=False), LinearRegression()),
        make_pipeline(MinMaxScaler(), PolynomialFeatures(3), StandardScaler(), Ridge()),
    ],
    ids=str,
)
def test_the_chip_predicts_what_the_model_does(model):
    kernel = assert_predicts(mcufit.from_sklearn(model.fit(X, Y), INPUTS), model.predict(X))
    assert mcufit.check(kernel).passed


def test_a_column_target_is_one_target():
    model = LinearRegression().fit(X, Y[:, None])
    assert_predicts(mcufit.from_sklearn(model, INPUTS), model.predict(X))


def test_features_of_a_data_frame_are_matched_by_name():
    frame = pl.DataFrame({"Voltage (V)": X[:, 0], "amps": X[:, 1]})
    model = make_pipeline(StandardScaler(), Ridge()).fit(frame, Y)
    swapped = {"amps": INPUTS["amps"], "volts": {**INPUTS["volts"], "column": "Voltage (V)"}}
    assert_predicts(mcufit.from_sklearn(model, swapped), model.predict(frame), COUNTS[:, ::-1])
    with pytest.raises(mcufit.McufitError, match="no input is the model's feature 'Voltage"):
        mcufit.from_sklearn(model, INPUTS)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ridge(), "not fitted"),
        (
            lambda: make_pipeline(StandardScaler(), Ridge().fit(X, Y)),
            "StandardScaler cannot be exported, or is not",
        ),
        (lambda: DecisionTreeRegressor().fit(X, Y), "not a linear regressor"),
        (lambda: LogisticRegression().fit(X, Y > 40), "not a linear regressor"),
        (lambda: make_pipeline(StandardScaler(), PoissonRegressor()).fit(X, Y), "does not predict the sum"),
        (lambda: make_pipeline(PCA(), Ridge()).fit(X, Y), "PCA cannot be exported"),
        (lambda: Ridge().fit(X, np.column_stack([Y, Y])), "predicts 2 targets"),
        (lambda: Ridge().fit(X[:, :1], Y), "has 1 features, and 2 inputs"),
    ],
)
def test_other_models_are_refused(make, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.from_sklearn(make(), INPUTS)


def test_exporting_imports_no_scikit_learn():
    script = """
import sys, types, mcufit
model = types.SimpleNamespace(coef_=[2.0], intercept_=1.0, predict=lambda X: 1 + 2 * X)
mcufit.load(mcufit.from_sklearn(model, {"x": {"range": [0, 9]}}))
assert not {"sklearn", "polars"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
