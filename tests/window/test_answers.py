"""Right answers: published weights, worked examples, known pitfalls, and the bound on random specs."""

import csv
import random
import subprocess
from fractions import Fraction

import pytest
from scipy.signal import savgol_coeffs
from sklearn.linear_model import Ridge

import mcufit
from mcufit import Status
from mcufit.toolchain.compilers import host_compiler
from tests.support import STRICT, reference_spec, seeds, shared
from tests.window.specs import TABLE, assert_fit, fitted, random_spec, spec

LINE = {"degree": 1}


def test_all_published_savitzky_golay_rows_are_reproduced_exactly():
    with shared("data/savgol/savgol_tables.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 112
    for row in rows:
        outputs = {"centre": f"derivative({row['derivative']}, middle)"}
        kernel = mcufit.load(spec(int(row["window"]), {"degree": int(row["order"])}, outputs), core="m3")
        expected = [Fraction(int(weight), int(row["normaliser"])) for weight in row["weights"].split()]
        assert list(kernel.outputs[0].weights) == expected, row


def test_weights_off_centre_agree_with_scipy():
    (output,) = mcufit.load(spec({"samples": 31, "period": 0.5}, {"degree": 4}, {"d": "slope(2)"})).outputs
    expected = savgol_coeffs(31, 4, deriv=1, delta=0.5, pos=4, use="dot")
    assert list(map(float, output.weights)) == pytest.approx(expected, abs=1e-11)


def test_three_points_by_hand():
    assert_fit(spec({"times": [1, 2, 3]}, LINE), [1, 2, 2], intercept="2/3", c1="1/2")


def test_ridge_and_weights_agree_with_scikit_learn():
    rng = random.Random(1)
    counts, weights = [rng.randrange(4096) for _ in range(12)], [rng.randint(1, 5) for _ in range(12)]
    tables = spec({"samples": 12, "weights": weights}, {"degree": 2, "ridge": 40}, scale=0.01, offset=-3)
    peer = Ridge(alpha=40).fit([[t, t * t] for t in range(12)], [c / 100 - 3 for c in counts], weights)
    assert_fit(tables, counts, intercept=peer.intercept_, c1=peer.coef_[0], c2=peer.coef_[1])


def test_a_plane_over_an_array():
    grid = {"x": [k % 8 for k in range(64)], "y": [k // 8 for k in range(64)]}
    tables = spec({"samples": 64, "variables": grid}, {"terms": {"across": "x", "down": "y"}})
    assert_fit(tables, [900 + 7 * (k % 8) - 30 * (k // 8) for k in range(64)], intercept=900, across=7, down=-30)
    assert mcufit.check(tables).passed


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["int16", "uint16", "uint32", "int64", "uint64"])
def test_a_field_has_the_type_asked_for(name):
    kernel = mcufit.load(spec(8, {}, {"mean": {"value": "intercept", "type": name}}))
    assert kernel.outputs[0].type.name == name
    assert mcufit.check(kernel).passed


def test_terms_of_extreme_sizes_are_checked():
    assert mcufit.check(spec(24, {"terms": {"a": "1e-200 * t", "b": "1e200 * exp(-t)"}})).passed


def test_no_intercept_and_a_stride():
    tables = spec({"times": [1, 2, 3], "stride": 2}, {"degree": 1, "intercept": False})
    assert_fit(tables, [2, 9999, 4, 9999, 7], c1="31/14")


@pytest.mark.parametrize(
    ("tables", "samples", "expected"),
    [
        (spec({"times": [10**9 + k for k in range(5)]}, LINE), [1, 3, 5, 7, 9], {"c1": 2}),
        (spec(4, LINE, range=[0, 65535]), [32766, 32767, 32768, 32769], {"c1": 1}),
        (spec(8, range=[0, 8191]), [5000] * 8, {"intercept": 5000}),
        (spec({"samples": 5, "period": 0.25}, LINE), [0, 2, 4, 6, 8], {"c1": 8}),
        (spec({"times": [293, 501, 671]}, LINE), [401, 686, 918], {"c1": "1.367816"}),
        (spec(3, range=[0, 2**32 - 1]), [2**32 - 1] * 3, {"intercept": 2**32 - 1}),
    ],
    ids=["large times", "unsigned", "16-bit int", "interval", "no point dropped", "full scale"],
)
def test_pitfalls(tables, samples, expected):
    assert_fit(tables, samples, **expected)
    assert mcufit.check(tables).passed


def test_a_flat_signal_comes_out_exactly():
    outputs = {"smooth": "fit(middle)", "rate": "slope(middle)"}
    _, values, _ = fitted(spec(25, {"degree": 2}, outputs, range=[-32768, 32767]), [500] * 25)
    assert values == {"smooth": 500, "rate": 0}
    _, values, bounds = fitted(spec(24, {"degree": 2}), [3000] * 24)
    assert values == {"intercept": 3000, "c1": 0, "c2": 0}
    assert bounds["c2"] < 0.0048 / 12**0.5  # the curvature's own noise, not the intercept's


@pytest.mark.parametrize("name", ["harmonics24", "relay24", "uneven16"])
def test_rounded_weights_that_should_cancel_do(name):
    kernel = mcufit.load(reference_spec(name))
    (reply,) = kernel.oracle.run([mcufit.Call("fit", ([1234] * len(kernel.outputs[0].weights),))])
    assert {v for o, v in zip(kernel.outputs, reply.values, strict=True) if o.name != "intercept"} == {0}


def test_a_gap_is_a_bad_sample():
    status, values, _ = fitted(spec(5, LINE, range=[-1000, 1000], missing=[-999]), [10, 12, -999, 16, 18])
    assert (status, values) == (Status.BAD_SAMPLE, {})


def test_badly_scaled_terms_lose_nothing():
    times = [10**9 + k * k for k in range(12)]
    tables = spec({"times": times}, {"degree": 3}, {"rate": "slope(last)", "level": "fit(middle)"})
    assert_fit(tables, [5 + 3 * k * k for k in range(12)], rate=3, level=Fraction(373, 2))
    condition = mcufit.load(tables).facts["condition"]
    assert condition["given"] > 1e80 > condition["scaled"] > 1e30


def test_condition_number_and_noise_gain_of_a_small_line():
    kernel = mcufit.load(spec({"times": [1, 2, 3]}, LINE))
    root = 265**0.5  # XᵀX = [[3, 6], [6, 14]]
    assert kernel.facts["condition"]["given"] == pytest.approx((17 + root) / (17 - root), rel=1e-4)
    cosine = 6 / 42**0.5
    assert kernel.facts["condition"]["scaled"] == pytest.approx((1 + cosine) / (1 - cosine), rel=1e-4)
    assert [o.noise_gain for o in kernel.outputs] == pytest.approx([(7 / 3) ** 0.5, 0.5**0.5])


@pytest.mark.sweep
@pytest.mark.parametrize("name", TABLE)
def test_the_bound_is_tight_and_within_the_default(name):
    kernel = mcufit.load(reference_spec(name))
    verdict = mcufit.check(kernel)
    assert verdict.passed
    for seen, output in zip(verdict.outputs, kernel.outputs, strict=True):
        assert 0.9 * seen.bound < seen.worst <= seen.bound + seen.tolerance
        dense = name in ("harmonics24", "relay24", "uneven16")
        default = sum(map(abs, output.weights)) / 2 if dense else output.noise_gain / 12**0.5
        assert output.max_error <= default + (output.scale / 2 if output.name == "weight" else 0)


@pytest.mark.parametrize("seed", seeds(range(40)))
def test_the_bound_holds_on_random_specs(seed):
    verdict = mcufit.check(mcufit.load(random_spec(seed), core="m3"), seed=seed)
    assert verdict.passed, verdict.failures


@pytest.mark.sweep
@pytest.mark.parametrize("max_error", ["1e-3", "1e-7", "1e-11"])
@pytest.mark.parametrize("model", [LINE, {"terms": {"c1": "log(2 + t)"}}], ids=["exact sums", "rounded weights"])
def test_a_tighter_bound_is_met_against_exact_arithmetic(model, max_error):
    kernel = mcufit.load(spec(20, model, {"c1": {"value": "c1", "max_error": max_error}}))
    (output,) = kernel.outputs
    assert output.max_error <= Fraction(max_error)
    calls = [c for s in kernel.oracle.scenarios(0) for c in s.calls if c.function == "fit"]
    for call, reply in zip(calls, kernel.oracle.run(calls), strict=True):
        if reply.status == Status.OK:
            exact = sum(weight * int(y) for weight, y in zip(output.weights, call.arguments[0], strict=True))
            assert abs(reply.values[0] * output.scale - exact) <= output.max_error
    assert mcufit.check(kernel).passed


def test_a_sum_whose_multiplier_rounds_to_zero_is_not_taken():
    source = mcufit.load(spec(24, LINE, {"level": "fit(middle + 1e-25)"})).files["kernel.c"]
    assert "sum_order0" in source
    assert "order1" not in source


def test_sums_past_64_bits_fall_back_on_rounded_weights():
    assert mcufit.check(spec(4096, {"degree": 5}, {"level": "fit(last)"}, range=[0, 65535])).passed


_FUZZ = """
#include <stdlib.h>
#include "{name}.c"
static void fuzz_{name}(void) {{
    for (int round = 0; round < 300; round++) {{
        {name}_sample_t *samples = malloc({elements} * sizeof *samples);
        {name}_result_t result;
        for (int i = 0; i < {elements}; i++) {{
            const uint32_t bits = ((uint32_t)rand() << 16) ^ (uint32_t)rand();
            const int64_t choices[] = {{bits, {low}LL, {high}LL, bits & 1u ? ~0u : 1u << 31}};
            samples[i] = ({name}_sample_t)choices[round % 5 == 4 ? 1 + (bits & 1u) : round % 5];
        }}
        {name}_fit(samples, &result);
        free(samples);
    }}
}}
"""


def test_sanitizers_stay_silent_on_any_bits(tmp_path):
    source, names = "", []
    for seed in range(200, 220):
        tables = random_spec(seed)
        kernel = mcufit.generate(tables, tmp_path, core="m3")
        elements = (len(kernel.outputs[0].weights) - 1) * tables["window"].get("stride", 1) + 1
        low, high = tables["signal"]["range"]
        source += _FUZZ.format(name=kernel.name, elements=elements, low=low, high=high)
        names.append(kernel.name)
    source += f"int main(void) {{ {' '.join(f'fuzz_{name}();' for name in names)} return 0; }}\n"
    flags = ["-std=c99", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    program = host_compiler().build({"fuzz.c": source}, flags, tmp_path / "fuzz")
    done = subprocess.run([program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    host_compiler().run([*STRICT, "-std=c99", "-fsyntax-only", *(f"{name}.c" for name in names)], tmp_path)
