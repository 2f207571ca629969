"""Reads a fitted scikit-learn model by its public attributes, without importing scikit-learn."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mcufit.errors import McufitError, suggest
from mcufit.exact.expression import parse
from mcufit.exact.floats import FLOATS
from mcufit.spec.channel import Input
from mcufit.spec.terms import INTERCEPT

_SUPPORTED = "Use a linear regressor, alone or behind StandardScaler, MinMaxScaler or PolynomialFeatures."
_PROBES = 16
_AGREEMENT = 1e-5  # of the terms' sizes; a model fitted to float32 data predicts in float32


def tables_of(estimator: Any, inputs: Mapping[str, Input]) -> dict[str, Any]:
    """The `[trained]` and `[model]` tables that predict what the estimator does."""
    *transformers, regressor = _steps(estimator)
    if hasattr(regressor, "classes_") or not (hasattr(regressor, "coef_") and hasattr(regressor, "intercept_")):
        raise McufitError(f"{type(regressor).__name__} is not fitted, or is not a linear regressor", _SUPPORTED)
    weights, intercepts = np.atleast_2d(regressor.coef_), np.ravel(regressor.intercept_)
    if len(weights) > 1:
        raise McufitError(f"the model predicts {len(weights)} targets", "Fit and export one for each target.")
    features = order = _feature_order((transformers or [regressor])[0], inputs)
    for transformer in transformers:
        features = _transformed(transformer, features)
    names = order if len(features) == len(order) else [f"term{number + 1}" for number in range(len(features))]
    terms = dict(zip(names, features, strict=True))
    coefficients = {INTERCEPT: float(intercepts[0]), **dict(zip(names, map(float, weights[0]), strict=True))}
    _require_same_predictions(estimator, {name: inputs[name] for name in order}, terms, coefficients)
    return {"trained": {"coefficients": coefficients}, "model": {"terms": terms}}


def _steps(estimator: Any) -> list[Any]:
    if not hasattr(estimator, "steps"):
        return [estimator]
    return [inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in _steps(step)]


def _feature_order(first: Any, inputs: Mapping[str, Input]) -> list[str]:
    """The inputs in the model's order: by name if it was fitted to a data frame, and otherwise as given."""
    count = getattr(first, "n_features_in_", len(inputs))
    if count != len(inputs):
        cause = f"the model has {count} features, and {len(inputs)} inputs are described"
        raise McufitError(cause, "Describe one input for each feature.", where="inputs")
    if not hasattr(first, "feature_names_in_"):
        return list(inputs)
    by_column = {name if channel.column is None else str(channel.column): name for name, channel in inputs.items()}
    for feature in first.feature_names_in_:
        if feature not in by_column:
            cure = f"Give an input that name, or that column. {suggest(feature, by_column)}"
            raise McufitError(f"no input is the model's feature '{feature}'", cure, where="inputs")
    return [by_column[feature] for feature in first.feature_names_in_]


def _transformed(transformer: Any, features: Sequence[str]) -> list[str]:
    """Each feature after the transformer, as an expression in the inputs."""
    kind = type(transformer).__name__
    if kind == "StandardScaler" and hasattr(transformer, "scale_"):
        if transformer.with_mean:
            features = [_plus(text, -mean) for text, mean in zip(features, transformer.mean_, strict=True)]
        if transformer.with_std:
            features = [f"{text} / {float(s)!r}" for text, s in zip(features, transformer.scale_, strict=True)]
        return list(features)
    if kind == "MinMaxScaler" and hasattr(transformer, "scale_") and not transformer.clip:
        stages = zip(features, transformer.scale_, transformer.min_, strict=True)
        return [_plus(f"{text} * {float(scale)!r}", least) for text, scale, least in stages]
    if kind == "PolynomialFeatures" and hasattr(transformer, "n_output_features_"):
        return [_product(features, powers) for powers in transformer.powers_]
    raise McufitError(f"this {kind} cannot be exported, or is not fitted", _SUPPORTED)


def _plus(text: str, number: float) -> str:
    return f"({text} {'-' if number < 0 else '+'} {abs(float(number))!r})"


def _product(features: Sequence[str], powers: Sequence[int]) -> str:
    factors = [
        text if power == 1 else f"{text}**{power}" if text.isidentifier() else f"({text})**{power}"
        for text, power in zip(features, powers, strict=True)
        if power
    ]
    return " * ".join(factors) or "1"


def _require_same_predictions(
    estimator: Any, inputs: Mapping[str, Input], terms: Mapping[str, str], coefficients: Mapping[str, float]
) -> None:
    """Some models, such as PoissonRegressor, have coefficients and are not linear in them."""
    random = np.random.default_rng(0)
    values = {
        name: float(channel.offset) + float(channel.scale) * random.uniform(*channel.range, _PROBES)
        for name, channel in inputs.items()
    }
    parts = [coefficients[name] * parse(text).evaluate(FLOATS, values) for name, text in terms.items()]
    parts.append(np.full(_PROBES, coefficients[INTERCEPT]))
    with warnings.catch_warnings(action="ignore"):  # it would miss a data frame's column names
        theirs = np.ravel(estimator.predict(np.column_stack(list(values.values()))))
    if not np.all(np.abs(sum(parts) - theirs) <= _AGREEMENT * sum(map(np.abs, parts))):
        cause = f"{type(_steps(estimator)[-1]).__name__} does not predict the sum of its coefficients' terms"
        raise McufitError(cause, _SUPPORTED)
