"""Every bound against numpy, on the host and on emulated cores, over windows that strain the proofs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcufit
from mcufit.verify.compare import verify
from mcufit.verify.workload import workload
from tests.recordings import FAULT, made_up_or_public
from tests.streams.kernels import (
    SANITIZED,
    assert_compiles_silently,
    assert_passes,
    assert_runs_on,
    calling,
    run_c,
    spec,
)
from tests.support import reference_spec

QUALITY = {"left": "residual_rms()", "quality": "r_squared()", "all": "rms()"}
PHASOR = {"size": "amplitude(1)", "angle": "phase(2)", "distortion": "thd()"}
WAVES = {"harmonics": {"frequency": 0.11, "orders": [1, 2]}}
SOON = {"value": "time_to(goal)", "direction": "falling", "horizon": 500}
GOAL = {"goal": {"range": [-100, 5000]}}


def within(error, outputs):
    return {name: {"value": value, "max_error": error} for name, value in outputs.items()}


SPECS = {
    "waves": spec(12, [0, 4095], WAVES, PHASOR | QUALITY, signal={"scale": -0.01, "offset": 3}),
    "exact roots": spec(12, [-2048, 2047], WAVES, within(5e-5, PHASOR)),
    "odd length": spec(37, [-2048, 2047], WAVES, QUALITY),
    "24 bits": spec(200, [0, 2**24 - 1], {"degree": 2}, QUALITY),
    "32 bits": spec(10, [-(2**31), 2**31 - 1], WAVES, PHASOR | QUALITY),
    "weighted": spec(16, [0, 1023], {"degree": 1}, QUALITY, weights="exp(t / 4)"),
    "ridge, no intercept": spec(
        9, [0, 255], {"degree": 2, "intercept": False, "ridge": 50}, QUALITY, signal={"offset": 7}
    ),
    "far and uneven": spec(
        0,
        [0, 4095],
        {"degree": 1},
        {"soon": SOON, **QUALITY},
        parameters=GOAL,
        times=[10**9 + k * k for k in range(8)],
    ),
    "exact time": spec(30, [0, 4095], {"degree": 1}, {"soon": SOON | {"max_error": 1e-4}}, parameters=GOAL),
    "steps": spec(
        12,
        [0, 4095],
        WAVES,
        {n: {"value": f"-{v}", "resolution": 0.01, "type": "int16"} for n, v in PHASOR.items()},
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", SPECS)
def test_the_bounds_hold(name, tmp_path):
    kernel = mcufit.load(SPECS[name])
    verdict = mcufit.check(kernel)
    assert_passes(verdict)
    assert all(seen.worst > 0 and seen.tolerance < seen.bound for seen in verdict.outputs)
    assert_compiles_silently(kernel, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "core", "compiler"),
    [
        ("waves", "cortex-m0plus", "gcc"),
        ("waves", "cortex-m0plus", "clang"),
        ("waves", "cortex-m4", "clang"),
        ("odd length", "cortex-m4", "gcc"),
        ("exact roots", "cortex-m3", "gcc"),
        ("24 bits", "cortex-m0plus", "gcc"),
        ("exact time", "cortex-m0plus", "gcc"),
        ("far and uneven", "cortex-m4", "gcc"),
    ],
)
def test_the_same_bits_on_emulated_cores(name, core, compiler):
    assert_runs_on(
        mcufit.load(SPECS[name]), core, ("extremes", "close fits", "parameters", "rings"), compiler, most=40
    )


@settings(max_examples=12)
@given(
    st.integers(7, 40),
    st.sampled_from([[0, 1], [0, 255], [-2048, 2047], [0, 65535], [10**9, 10**9 + 5000], [-(2**23), 2**23 - 1]]),
    st.floats(0.06, 0.2).map(lambda frequency: round(frequency, 3)),
    st.sampled_from([{}, {"degree": 1}, {"intercept": False}, {"ridge": 2}]),
    st.lists(st.sampled_from(sorted((PHASOR | QUALITY).items())), min_size=1, max_size=3).map(dict),
)
def test_the_model_is_within_its_bounds_for_any_spec(samples, span, frequency, model, outputs):
    kernel = mcufit.load(
        spec(samples, span, {"harmonics": {"frequency": frequency, "orders": [1, 2]}, **model}, outputs)
    )
    assert_passes(verify(kernel, kernel.oracle, workload(kernel).scenarios))


@pytest.mark.parametrize("name", ["waves", "exact roots", "24 bits", "far and uneven", "exact time"])
def test_no_bits_are_undefined_behaviour(name, tmp_path):
    tables = SPECS[name] | {"signal": SPECS[name]["signal"] | {"checked": False, "type": "int32"}}
    params = ""
    if "parameters" in tables:
        tables["parameters"] = {"goal": GOAL["goal"] | {"checked": False, "type": "int32"}}
        params = "&(k_params_t){any()},"
    main = f"""#include <stdio.h>
    #include "k.h"
    static uint32_t noise = 1;
    static int32_t any(void) {{
        noise = noise * 1664525u + 1013904223u;
        return (int32_t)noise >> (noise >> 9) % 32;
    }}
    int main(void) {{
        int calls = 0;
        for (; calls < 20000; calls++) {{
            k_sample_t samples[K_SAMPLES];
            k_result_t result;
            for (int i = 0; i < K_SAMPLES; i++) samples[i] = calls % 4 ? any() : any() < 0 ? INT32_MIN : INT32_MAX;
            k_fit_ring(samples, K_SAMPLES, calls % 2, {params} &result);
        }}
        printf("%d", calls);
    }}"""
    assert run_c(tables, main, tmp_path, SANITIZED) == "20000"


fault = made_up_or_public(*FAULT)


def voltages(fault):
    return np.loadtxt(fault, int, delimiter=",", skiprows=1)[::4, 1]


@pytest.mark.sweep
@pytest.mark.parametrize("board", [None, "sim-m4"])
def test_mains24_follows_the_generator_fault(board, fault):
    path, record = reference_spec("mains24"), fault
    replay = {"data": record, "column": "VA", "every": 4, "counts": True}
    verdict = mcufit.hil(path, board=board, save=None, **replay) if board else mcufit.check(path, **replay)
    assert_passes(verdict)
    assert verdict.statuses["recording"] == {"OK": len(voltages(fault)) - 23}


def test_the_residual_does_not_cancel_on_the_generator_fault(fault):
    windows = np.lib.stride_tricks.sliding_window_view(voltages(fault), 24)
    spectra = np.fft.rfft(windows)
    spectra[:, [0, 1, 3, 5, 7]] = 0
    with calling(reference_spec("mains24")) as call:
        counts = np.array([call.fit(window)["noise"] for window in windows]) / 0.7486072
    assert np.abs(counts - np.fft.irfft(spectra).std(axis=1)).max() < 0.004


def test_relay24_ignores_the_decaying_offset_that_a_one_cycle_dft_does_not():
    time = np.arange(72) / 1440
    current = 800 * (np.exp(-time / 0.03) - np.cos(2 * np.pi * 60 * time))
    windows = np.lib.stride_tricks.sliding_window_view(np.rint(current), 24)
    with calling(reference_spec("relay24")) as call:
        fitted = np.array([np.hypot(*call.fit(window).values()) for window in windows]) / 1.8779338598
    assert np.abs(fitted / 800 - 1).max() < 0.001
    assert np.abs(np.abs(np.fft.rfft(windows)[:, 1]) / 12 / 800 - 1).max() > 0.1
