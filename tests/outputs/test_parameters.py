"""A window's linear outputs with parameters added, against exact least squares."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest

import mcufit
from mcufit.kernel import Status
from tests.streams.kernels import SANITIZED, assert_compiles_silently, calling, run_c, spec

PARAMETERS = {
    "target": {"range": [-500, 9000], "scale": "0.003", "offset": "-7.1"},
    "tare": {"range": [0, 2**32 - 1], "scale": "1e-6"},
}


def exact_line(counts):
    """The intercept and slope at t = 0, 1, …, for counts of 0.01."""
    middle, mean = Fraction(len(counts) - 1, 2), Fraction(sum(counts), len(counts))
    slope = sum((t - middle) * y for t, y in enumerate(counts)) / sum(
        (t - middle) ** 2 for t in range(len(counts))
    )
    return (mean - slope * middle) / 100, slope / 100


@pytest.mark.parametrize(
    "keys",
    [{}, {"resolution": "0.001"}, {"type": "int16"}, {"type": "int64"}, {"max_error": "1e-9"}],
    ids=str,
)
def test_the_bound_holds_on_the_whole_sum(keys):
    outputs = {
        "a": {"value": "c1 + target", **keys},
        "b": {"value": "2 * (intercept - tare) - target / 7", **keys},
    }
    tables = spec(12, [0, 4095], {"degree": 1}, outputs, signal={"scale": "0.01"}, parameters=PARAMETERS)
    random = Random(1)

    def drawn(low, high):
        return random.choice([low, high, random.randint(low, high)])

    with calling(tables) as call:
        for _ in range(200):
            counts, given = [drawn(0, 4095) for _ in range(12)], [drawn(*p["range"]) for p in PARAMETERS.values()]
            (intercept, slope), tare = exact_line(counts), Fraction(given[1], 10**6)
            target = given[0] * Fraction("0.003") - Fraction("7.1")
            reply = call.reply("fit", counts, given)
            assert reply.status == Status.OK
            wanted = slope + target, 2 * (intercept - tare) - target / 7
            for output, field, exact in zip(call.kernel.outputs, reply.values, wanted, strict=True):
                assert abs(field * output.scale - exact) <= output.max_error <= Fraction(keys.get("max_error", 1))
                assert output.low <= exact <= output.high
        assert call("fit", counts, (9001, 0)) == (Status.BAD_SAMPLE, {})


def test_a_tare_in_whole_steps_adds_no_error_and_keeps_the_unit():
    net = {"value": "intercept - tare", "resolution": 0.25, "type": "int16"}
    tare = {"tare": {"range": [0, 20000], "unit": "g"}}
    with calling(spec(4, [0, 4095], {}, {"net": net}, signal={"unit": "g"}, parameters=tare)) as call:
        assert (call.kernel.outputs[0].unit, call.bounds["net"]) == ("g", 0)
        assert call.fit(np.array([10, 11, 11, 11]), (100,)) == {"net": -89.25}
        assert call.fit(np.zeros(4), (8192,)) == {"net": -8192}
        assert call("fit", [0] * 4, (8193,)) == (Status.OVERFLOW, {})


def test_the_twin_and_numpy_agree_with_streams_and_other_outputs():
    wait = {"value": "time_to(target)", "direction": "rising", "horizon": 9}
    outputs = {"a": "c1 + pi * target", "plain": "c1", "wait": wait, "b": "fit(last) - tare"}
    assert mcufit.check(spec(9, [-2048, 2047], {"degree": 1}, outputs, parameters=PARAMETERS, stream=True)).passed


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("target", "does not depend on the samples"),
        (
            {"value": "c1 + target", "resolution": 1, "max_error": 0.6},
            "max_error of 0.6 cannot be met; the best is",
        ),
        ({"value": "c1 + 1e20 * target", "resolution": 1}, "does not fit 64 bits"),
    ],
)
def test_refusals(output, message):
    with pytest.raises(mcufit.McufitError, match=f"outputs.out: .*{message}"):
        mcufit.load(
            spec(8, [0, 4095], {"degree": 1}, {"out": output}, parameters={"target": PARAMETERS["target"]})
        )


def test_an_unchecked_parameter_cannot_cause_undefined_behaviour(tmp_path):
    outputs = {"a": "c1 + p", "b": {"value": "c1 - p / 7", "max_error": 1e-9}, "c": "c1 + 300000 * p"}
    unchecked = {"p": {"range": [-500, 9000], "scale": "0.003", "type": "int32", "checked": False}}
    tables = spec(4, [0, 4095], {"degree": 1}, outputs, parameters=unchecked)
    main = """#include <stdio.h>
#include "k.h"
int main(void) {
    const k_sample_t samples[4] = {0, 9, 99, 4095};
    const k_params_t least = {INT32_MIN}, most = {INT32_MAX};
    k_result_t result;
    printf("%d %d", k_fit(samples, &least, &result), k_fit(samples, &most, &result));
}"""
    assert run_c(tables, main, tmp_path, SANITIZED) == "0 0"
    assert_compiles_silently(mcufit.load(tables), tmp_path)
