"""What real firmware does with a fit, as outputs: against exact arithmetic, and the same on every core."""

import subprocess
import sys
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from flint import fmpq_mat

import mcufit
from benchmarks.suites.expressions import JOBS
from mcufit.kernel import Call, Scenario, Status
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.golden.record import spec_path
from tests.online.specs import TWELVE_BITS, line, on_host, session
from tests.outputs.exact import KINDS, mp, real, tables_of, value_of
from tests.outputs.test_random import random_point
from tests.streams.kernels import SANITIZED, assert_passes, calling, run_c, spec
from tests.support import ROOT

# Of the exact coefficients on each job's own columns, and its parameters' counts.
ANSWERS = {
    "scale": lambda c, p: p[1] * (c[0] - p[0]) / 10**9,
    "peak": lambda c, p: -c[1] / (2 * c[2]),
    "resistance": lambda c, p: (1 - c[0]) / c[1],
    "time constant": lambda c, p: -1 / mp.log(c[0]),
    "tilt": lambda c, p: mp.hypot(*c),
    "direction": lambda c, p: mp.atan2(c[1], c[0]),
    "any time": lambda c, p: sum(each * (mp.mpf(p[0]) / 100) ** k for k, each in enumerate(c)),
    "quarter's end": lambda c, p: c[0] + 900 * c[1],
}


def least_squares(columns, samples):
    x, y = fmpq_mat(np.rint(2 * columns).astype(int).tolist()) / 2, fmpq_mat([[int(each)] for each in samples])
    return list(map(real, (x.transpose() * x).solve(x.transpose() * y).entries()))


def is_within(output, field, exact):
    return field != output.none and abs(real(field * output.scale) - exact) <= real(output.max_error)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_is_within_its_bound_on_every_core(name):
    job, random, calls = JOBS[name], np.random.default_rng(1), []
    kernel, given = mcufit.load(job.spec), [job.parameters] * bool(job.parameters)
    (output,) = kernel.outputs
    assert output.type.bits == 32
    with host_runner(kernel) as host:
        for _ in range(5):
            samples = (job.counts if job.is_window else job.counts[:, -1]) + random.integers(
                -9, 9, len(job.counts)
            )
            made = [Call("fit", (samples, *given))]
            if not job.is_window:
                made = [
                    *session(
                        [(*row[:-1], y) for row, y in zip(job.counts.tolist(), samples.tolist(), strict=True)]
                    ),
                    Call("read"),
                ]
            *_, reply = host.run(made)
            assert is_within(
                output, *reply.values, ANSWERS[name](least_squares(job.columns, samples), job.parameters)
            )
            calls += made
    for core in ("cortex-m0plus", "cortex-m4"):
        assert_passes(verify(kernel, Simulator(kernel, core, "gcc", "2"), [Scenario(name, calls)]))


@pytest.mark.parametrize("name", ["expression_wave", "expression_motor", "expression_trim"])
def test_check_holds_expressions_against_numpy(name):
    kernel = mcufit.load(spec_path(name), portable=True)
    with host_runner(kernel) as host:
        verdict = verify(kernel, host, kernel.oracle.scenarios(0))
    assert_passes(verdict)
    assert all(seen.worst for seen in verdict.outputs)


def test_a_fit_and_its_slope_and_phase_are_taken_at_any_time():
    model = {"degree": 1, "harmonics": {"frequency": "1 / 12"}, "terms": {"decay": "exp(-t / 5)"}}
    outputs = {"y": "fit(when)", "rate": "slope(2 * when - 1)", "now": "phase(1, when)", "end": "phase(1, last)"}
    when = {"when": {"range": [0, 3000], "scale": "0.01"}}
    times, turn, random = np.arange(24.0), 2 * np.pi / 12, np.random.default_rng(2)

    def terms(t):
        return np.array([t**0, t, np.cos(turn * t), np.sin(turn * t), np.exp(-t / 5)])

    with calling(spec(24, [0, 4095], model, outputs, parameters=when)) as call:
        for count in (0, 1, 1234, 3000):
            samples, t = random.integers(0, 4096, 24), count / 100
            c = np.linalg.lstsq(terms(times).T, samples, rcond=None)[0]
            wanted = {"y": c @ terms(t), "rate": (c @ terms(2 * t - 1 + 1e-20j)).imag * 1e20}
            wanted |= {
                k: np.angle((c[2] - 1j * c[3]) * np.exp(1j * turn * at)) for k, at in (("now", t), ("end", 23))
            }
            found = call.fit(samples, (count,))
            assert all(abs(found[key] - value) <= call.bounds[key] for key, value in wanted.items())
        assert call.bounds["y"] < 10 and call.bounds["now"] < 0.002


@pytest.mark.parametrize("name", ["window", "online", "forgetting"])
def test_the_standard_error_and_r_squared(name):
    kind, random, answers = KINDS[name], Random(3), 0
    kernel = mcufit.load(tables_of(name, {"doubt": "stderr(3 * c1 + 1)", "explained": "r_squared()"}))
    _, doubt, explained = kernel.outputs
    assert "#define K_DOUBT_MAX_RELATIVE_ERROR 0.0" in kernel.files["k.h"]
    with host_runner(kernel) as host:
        for point in (random_point(random, kind) for _ in range(60)):
            *_, reply = host.run(kind.calls_at(point))
            if reply.status == Status.OK:
                names, answers = kind.names_at(point), answers + 1
                assert is_within(doubt, reply.values[1], 3 * names["slope_error"])
                assert names["deviation"] < 0.001 or is_within(explained, reply.values[2], names["r_squared"]())
    assert answers > 50 and doubt.max_error < Fraction(1, 20000)


@pytest.mark.parametrize("memory", [{"total": 9}, {"forgetting": "0.9"}])
def test_statistics_need_spare_rows_and_a_signal_that_varies(memory):
    tables = line(memory, {"doubt": "stderr(x)", "explained": "r_squared()"})
    more = [Call("push", ((30,), 7)), Call("solve"), Call("read")]
    kernel, (*_, two, _, _, three) = on_host(tables, [*session([(0, 7), (10, 7)]), Call("read"), *more])
    doubt, explained = kernel.outputs
    assert two.values == (doubt.none, explained.none)
    assert is_within(doubt, three.values[0], 0) and three.values[1] == explained.none


def test_standard_errors_of_several_terms_survive_a_save():
    inputs, random = dict.fromkeys("abcde", TWELVE_BITS), np.random.default_rng(4)
    outputs = {"level": "stderr(intercept)", "gap": "stderr(a - 2 * e)"}
    tables = {"name": "k", "online": {"samples": 12}, "inputs": inputs, "signal": TWELVE_BITS, "outputs": outputs}
    rows, size = random.integers(0, 4096, (12, 6)), mcufit.load(tables).facts["model_bytes"]
    kernel, (*_, saved) = on_host(tables, [*session(rows.tolist()), Call("model_save", results=size)])
    _, (_, reply) = on_host(kernel, [Call("model_load", (saved.values, size)), Call("read")])
    x = np.column_stack([np.ones(12), rows[:, :5]])
    covariance = np.linalg.inv(x.T @ x) * np.linalg.lstsq(x, rows[:, 5], rcond=None)[1] / 6
    for output, field, c in zip(
        kernel.outputs, reply.values, np.array([[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, -2]]), strict=True
    ):
        assert is_within(output, field, np.sqrt(c @ covariance @ c))


def test_read_is_declared_only_where_no_output_needs_a_point():
    assert "line_read(" not in mcufit.load(line({"total": 9}, {"y": "2 * prediction**2"})).files["line.h"]
    tables = line({"total": 9}, {"y": "fit(at)"}, parameters={"at": {"range": [0, 9000]}})
    reads = [Call("read", ((at,),)) for at in (9000, 9001)]
    kernel, (_, empty, *_, far, wrong) = on_host(
        tables, [Call("model_clear"), reads[0], *session([(0, 1), (4, 3)]), *reads]
    )
    assert (empty.status, wrong.status) == (Status.NOT_READY, Status.BAD_SAMPLE)
    assert is_within(kernel.outputs[0], *far.values, 4501)


def test_an_earlier_output_is_exact_and_passes_its_none_on():
    outputs = {
        "coarse": {"value": "c1", "resolution": 10, "range": [-100, 100]},
        "twice": "2 * coarse",
        "least": "min(coarse, 1)",
        "c1": "intercept",
        "slope": "c1",
    }
    with calling(spec(2, [0, 4095], {"degree": 1}, outputs)) as call:
        assert call.fit([5, 8]) == {"coarse": 0, "twice": 6, "least": 1, "c1": 5, "slope": 3}
        assert call.fit([5, 108]) == {"coarse": None, "twice": None, "least": None, "c1": 5, "slope": 103}


def test_a_shared_part_is_computed_once():
    ratio = {"value": "c1 / intercept", "range": [-4, 4]}
    outputs = {"a": ratio, "b": "a * a + a", "c": {"value": "abs(c1 / intercept)", "range": [0, 4]}}
    source = mcufit.load(spec(8, [0, 4095], {"degree": 1}, outputs), portable=True).files["k.c"]
    assert source.count("= (int32_t)k_fraction64(") + source.count("= (int32_t)k_exact_fraction(") == 1


@pytest.mark.parametrize(
    ("max_error", "routine"), [(1e-3, "k_fraction64"), (1e-6, "k_exact_fraction"), (1e-11, "k_wide")]
)
def test_a_quotient_costs_what_its_bound_needs(max_error, routine):
    outputs = {"a": {"value": "c1 / intercept", "range": [-4, 4], "max_error": max_error}}
    source = mcufit.load(spec(8, [0, 4095], {"degree": 1}, outputs), portable=True).files["k.c"]
    assert [name for name in ("k_fraction64", "k_exact_fraction", "k_wide") if name in source] == [routine]


def test_a_range_is_suggested_for_64_bits_and_keeps_the_field_to_32():
    wide = {"range": [-(2**23), 2**23 - 1], "scale": "0.001"}
    plain, ranged = (
        mcufit.load(line({"total": 25}, {"tilt": {"value": "x", **keys}}, x=wide))
        for keys in ({}, {"range": [-0.01, 0.01]})
    )
    assert (plain.outputs[0].type.bits, ranged.outputs[0].type.bits) == (64, 32)
    assert "tilt is an int64" in plain.notes[0] and "range" in plain.notes[0] and not ranged.notes


def test_spare_digits_in_a_scale_cost_an_online_fit_next_to_nothing():
    outputs, cycles = {"level": "intercept", "misfit": "residual_rms()"}, []
    for scale in ("-0.0094", "-0.009422787707787109"):
        channel = TWELVE_BITS | {"scale": scale, "offset": "40.5"}
        kernel = mcufit.load(line({"samples": 24}, outputs, x=channel, signal=channel))
        cycles.append([mcufit.bench(kernel, "cortex-m4").functions[name].cycles for name in ("solve", "predict")])
    assert (np.array(cycles[1]) < 1.15 * np.array(cycles[0])).all()
    with host_runner(kernel) as host:
        assert_passes(verify(kernel, host, kernel.oracle.scenarios(0)))


@pytest.mark.parametrize("name", ["window", "online", "trained"])
def test_run_gives_expressions_for_a_recording(name):
    kind, random = KINDS[name], np.random.default_rng(5)
    tables = tables_of(name, {"size": f"hypot({kind.leaves[0]}, q)"})
    channels = {**tables.get("inputs", {}), **({"signal": tables["signal"]} if "signal" in tables else {})}
    tables |= {"signal": tables["signal"] | {"column": "signal"}} if "signal" in tables else {}
    counts = {key: random.integers(*channel["range"], 5) for key, channel in channels.items()}
    data = {key: float(c["offset"]) + float(c["scale"]) * counts[key] for key, c in channels.items()}
    point = [each[-1] for each in counts.values()] if name == "trained" else np.concatenate([*counts.values()])
    names = kind.names([*map(int, point), *[0] * (name == "online")]) | {"q": 2}
    results = mcufit.run(tables, data, params={"p": 0.25, "q": 2})
    assert results["size"][-1] == pytest.approx(float(value_of(tables["outputs"]["size"], names)), abs=0.01)


def test_a_long_recording_is_checked_through_online_expressions(tmp_path):
    random, path = np.random.default_rng(6), tmp_path / "rows.csv"
    x = random.integers(0, 4096, 3000)
    np.savetxt(
        path, np.column_stack([x, x // 2 + random.integers(0, 99, len(x))]), "%d", ",", header="x,y", comments=""
    )
    outputs = {"end": "fit(900)", "ratio": {"value": "end / prediction", "range": [0.5, 4]}}
    verdict = mcufit.check(line({"samples": 16}, outputs), data=path, column="y")
    assert verdict.passed and verdict.statuses["recording"]["OK"] > 8000


def test_unchecked_counts_cannot_cause_undefined_behaviour(tmp_path):
    loose = {"type": "int32", "checked": False}
    outputs = {"a": "p * c1**2", "b": "atan2(c1, p)", "c": "exp(c1 / 900) * sqrt(residual_rms() + p)"}
    outputs["d"] = {"value": "log(intercept) / (p * c1)", "range": [-9, 9]}
    tables = spec(
        4, [0, 4095], {"degree": 1}, outputs, signal=loose, parameters={"p": {"range": [-5, 90], **loose}}
    )
    main = """#include <stdio.h>
#include "k.h"
int main(void) {
    uint32_t seed = 1u, good = 0u;
    for (int i = 0; i < 20000; i++) {
        int32_t words[5];
        for (int k = 0; k < 5; k++) {
            seed = seed * 1664525u + 1013904223u;
            words[k] = (seed & 0x300u) ? (int32_t)seed >> (i % 32) : (seed & 0x400u) ? INT32_MIN : INT32_MAX;
        }
        const k_params_t params = {words[4]};
        k_result_t result;
        good += k_fit(words, &params, &result) == K_OK;
    }
    printf("%u", good);
}"""
    assert run_c(tables, main, tmp_path, SANITIZED) == "20000"


def test_a_linear_window_loads_none_of_this():
    script = "import sys, mcufit; mcufit.load(sys.argv[1]); sys.exit('mcufit.outputs.graph' in sys.modules)"
    for path, is_loaded in ((ROOT / "examples" / "meter" / "meter.toml", 0), (spec_path("expression_scale"), 1)):
        assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == is_loaded


def test_a_power_factor_has_an_answer_at_a_half_turn():
    outputs = {"factor": "cos(phase(1))", "twice": "sin(2 * atan2(-sin1, cos1) + 1)", "half": "sin(phase(1) / 2)"}
    with calling(spec(12, [-(2**23), 2**23 - 1], {"harmonics": {"frequency": "1 / 12"}}, outputs)) as call:
        for phase in (np.pi, np.pi - 1e-5, 1e-5 - np.pi, 1.0):
            found = call.fit(np.rint(8e6 * np.cos(np.arange(12) * np.pi / 6 + phase)).astype(int))
            assert abs(found["factor"] - np.cos(phase)) <= call.bounds["factor"] + 1e-6 < 1e-3
            assert abs(found["twice"] - np.sin(2 * phase + 1)) <= call.bounds["twice"] + 1e-6 < 1e-3
            assert (found["half"] is None) == (phase != 1)


def test_run_keeps_one_column_by_its_number():
    results = mcufit.run(
        spec(2, [0, 9], {}, {"y": "intercept"}), {"at": [7, 8, 9], "y": [1, 3, 5]}, column=2, keep=1
    )
    assert list(map(float, results.kept["at"])) == [8, 9] and list(results["y"]) == [2, 4]


def test_the_c_says_what_each_quantity_is():
    source = mcufit.load(spec(8, [0, 4095], {"degree": 1}, {"y": "abs(c1 - intercept / 2)"}), portable=True)
    assert "quantity1 is c1 - 0.5 * intercept" in source.files["k.c"]
