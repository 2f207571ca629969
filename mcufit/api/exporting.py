"""`from_sklearn`: a model fitted elsewhere, as a spec."""

from collections.abc import Mapping
from typing import Any

from mcufit.fits.trained.estimator import tables_of
from mcufit.spec.document import read_spec


def from_sklearn(
    estimator: Any,
    inputs: Mapping[str, Mapping[str, Any]],
    *,
    name: str = "model",
    outputs: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """A `[trained]` spec, as plain data, for a fitted scikit-learn linear regressor or pipeline.

    `inputs` and `outputs` are the spec's tables of those names. An input's value, offset + scale · count, is the
    feature that the model was fitted to. Pass the result to `generate`, `check`, `bench` or `hil`.
    """
    spec: dict[str, Any] = {"name": name, "inputs": {key: dict(keys) for key, keys in inputs.items()}}
    if outputs:
        spec["outputs"] = dict(outputs)
    described = read_spec({**spec, "trained": {"coefficients": {}}})
    return spec | tables_of(estimator, described.spec.inputs)
