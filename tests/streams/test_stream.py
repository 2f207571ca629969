import numpy as np
import pytest
from scipy.signal import savgol_filter

import mcufit
from mcufit.kernel import Call, Status
from mcufit.sim.simulator import Simulator
from tests.recordings import DISCHARGE, made_up_or_public
from tests.streams.kernels import assert_compiles_silently, assert_passes, assert_runs_on, calling, run_c, spec

LINE, WAVE = {"degree": 1}, {"harmonics": {"frequency": "1/12"}}
SMOOTH = {"smooth": {"value": "fit(middle)", "type": "int16", "resolution": 1}}
STREAMS = {
    "one sample": spec(1, [0, 255], {}, signal={"type": "uint8"}, stream=True),
    "line": spec(24, [0, 4095], LINE, signal={"missing": [7]}, stream=True),
    "int16 filter": spec(25, [-32768, 32767], {"degree": 2}, SMOOTH, stream=True),
    "wide sums": spec(100, [-(2**23), 2**23 - 1], {"degree": 3}, stream=True),
    "whole words": spec(9, [0, 2**32 - 1], LINE, stream=True),
    "unchecked": spec(300, [-2048, 2047], {"degree": 3}, signal={"checked": False}, stream=True),
    "interleaved": spec(12, [100, 3000], WAVE, stream=True, stride=2),
    "weighted": spec(16, [0, 65535], LINE, stream=True, weights="exp(t / 8)"),
    "small": spec(37, [0, 1023], {"degree": 2}, stream=True, optimize="size"),
    "fit quality": spec(20, [0, 4095], LINE, {"left": "residual_rms()", "fit": "r_squared()"}, stream=True),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", STREAMS)
def test_streams_rings_and_filters_match_numpy_and_the_model(name, tmp_path):
    kernel = mcufit.load(STREAMS[name])
    verdict = mcufit.check(kernel)
    assert_passes(verdict)
    assert all(verdict.statuses[label].get("OK") for label in ("rings", "stream", "filter"))
    assert_compiles_silently(kernel, tmp_path)


@pytest.mark.parametrize(
    ("name", "core", "compiler", "level"),
    [
        ("line", "cortex-m0plus", "gcc", "2"),
        ("line", "cortex-m4", "clang", "2"),
        ("int16 filter", "cortex-m4", "gcc", "3"),
        ("int16 filter", "cortex-m0plus", "gcc", "2"),
        ("wide sums", "cortex-m0plus", "gcc", "2"),
        ("weighted", "cortex-m4", "gcc", "2"),
        ("interleaved", "cortex-m3", "gcc", "s"),
    ],
)
def test_the_same_bits_on_emulated_cores(name, core, compiler, level):
    labels = ("rings", "stream", "filter", "bad samples in a stream")
    assert_runs_on(mcufit.load(STREAMS[name]), core, labels, compiler, level)


def test_a_stream_on_a_simulated_board():
    verdict = mcufit.hil(STREAMS["line"], board="sim-m0plus", save=None)
    assert_passes(verdict)
    assert {"rings", "stream", "filter", "bad samples in a stream"} <= verdict.statuses.keys()


@pytest.mark.parametrize("model", [LINE, {"terms": {"decay": "exp(-t)"}}])
def test_not_ready_until_full_and_a_bad_sample_is_reported_until_it_has_left(model):
    with calling(spec(5, [-1000, 1000], model, signal={"missing": [-999]}, stream=True)) as call:
        call("init")
        series = [10, 12, 14, 16, 18, -999, 1001, 1, 2, 3, 4, 5]
        pushes, reads = zip(*((call("push", count)[0], call("read")[0]) for count in series), strict=True)
        assert pushes == (Status.OK,) * 5 + (Status.BAD_SAMPLE,) * 2 + (Status.OK,) * 5
        assert reads == (Status.NOT_READY,) * 4 + (Status.OK,) + (Status.BAD_SAMPLE,) * 6 + (Status.OK,)
        assert call.reply("read") == call.reply("fit", series[-5:])
        call("init")
        assert call("read") == (Status.NOT_READY, {})


def test_a_huge_sample_leaves_nothing_behind():
    with calling(spec(2, [0, 10**8], {}, stream=True)) as call:
        call("init")
        for count in (10**8, 1, 1):
            call("push", count)
        assert call("read") == (Status.OK, {"intercept": 1})


def test_a_broken_promise_leaves_nothing_behind():
    with calling(STREAMS["unchecked"]) as call:
        call("init")
        window = np.random.default_rng(0).integers(-2048, 2048, 300)
        call.reply("filter", np.full(300, -32768), 300, results=300)
        call.reply("filter", window, 300, results=300)
        assert call.reply("read") == call.reply("fit", window)


def test_after_a_hundred_million_pushes_read_still_equals_fit(tmp_path):
    main = """#include <stdio.h>
    #include "k.h"
    int main(void) {
        static k_state_t state; /* all zeros, as init would leave it */
        k_sample_t last[K_SAMPLES];
        k_result_t read, fit;
        uint32_t noise = 1, pushes = 100000000, bad = 0;
        for (uint32_t left = pushes; left > 0; left--) {
            noise = noise * 1664525u + 1013904223u;
            const k_sample_t sample = (left % 1000003u == 1000u) ? 1 << 30 : (int32_t)noise >> 8;
            bad += k_push(&state, sample) == K_BAD_SAMPLE;
            if (left <= K_SAMPLES) last[K_SAMPLES - left] = sample;
        }
        printf("%u %d %d\\n", bad, k_read(&state, &read), k_fit(last, &fit));
        printf("%lld %lld %lld\\n", (long long)read.now, (long long)read.bend, (long long)read.left);
        printf("%lld %lld %lld\\n", (long long)fit.now, (long long)fit.bend, (long long)fit.left);
    }"""
    outputs = {"now": "fit(last)", "bend": "c2", "left": "residual_rms()"}
    tables = spec(256, [-(2**23), 2**23 - 1], {"degree": 2}, outputs, stream=True)
    statuses, read, fit = run_c(tables, main, tmp_path).splitlines()
    assert (statuses, read) == ("100 0 0", fit)
    assert "0" not in fit.split()


def test_blocks_of_any_size_give_scipys_savitzky_golay():
    series = np.random.default_rng(2).integers(-20000, 20000, 400)
    with calling(STREAMS["int16 filter"]) as call:
        call("init")
        assert call.reply("filter", series[:24], 24, results=24).status == Status.NOT_READY
        blocks = np.split(series[24:], [1, 1, 3, 28, 53, 200])
        replies = [call.reply("filter", block, len(block), results=len(block)) for block in blocks]
        assert {reply.status for reply in replies} == {Status.OK}
        smooth = np.concatenate([reply.values for reply in replies])
        assert np.abs(smooth - savgol_filter(series.astype(float), 25, 2)[12:-12]).max() <= call.bounds["smooth"]
        assert call.bounds["smooth"] < 0.6
        assert call.reply("read").values == (smooth[-1],)


def test_int16_overflows_where_it_does_not_fit_and_the_rest_of_the_block_is_good():
    series = np.array([-32768] * 30 + [32767] * 40)
    exact = savgol_filter(series.astype(float), 25, 2)[12:-12]
    fits = (exact > -32768.5) & (exact < 32767.5)
    with calling(STREAMS["int16 filter"]) as call:
        for first, is_good in enumerate(fits):
            assert call("fit", series[first : first + 25])[0] == (Status.OK if is_good else Status.OVERFLOW)
        call("init")
        call.reply("filter", series[:24], 24, results=24)
        reply = call.reply("filter", series[24:], 46, results=46)
    assert reply.status == Status.OVERFLOW
    assert np.abs(reply.values - exact)[fits].max() < 0.6
    assert set(np.array(reply.values)[~fits]) == {0xA5A5 - 0x10000}  # as the runner had filled them


record = made_up_or_public(*DISCHARGE)


def test_a_recording_is_replayed_through_the_stream_too(record):
    tables = spec(64, [0, 4095], LINE, signal={"scale": "4.5 / 4095", "column": 2}, stream=True)
    verdict = mcufit.check(tables, data=record)
    assert_passes(verdict)
    assert verdict.statuses["recording, streamed"]["OK"] > 100


@pytest.mark.parametrize(("core", "most"), [("cortex-m4", 90), ("cortex-m0plus", 140)])
def test_push_and_read_take_constant_time_within_the_target(core, most):
    def costs(samples):
        outputs = {"voltage": "fit(last)", "per_hour": "3600 * slope(last)"}
        kernel = mcufit.load(spec(samples, [0, 4095], LINE, outputs, signal={"scale": "4.5 / 4095"}, stream=True))
        simulator = Simulator(kernel, core)
        list(
            simulator.run([Call("init"), Call("filter", ([9] * (2 * samples - 2), 2 * samples - 2), 2 * samples)])
        )
        replies = [reply for reply, _ in simulator.measure([Call("push", (4000,)), Call("read")] * 3)]
        assert {reply.status for reply in replies} == {Status.OK}
        return max(push.cycles + read.cycles for push, read in zip(replies[::2], replies[1::2], strict=True))

    assert costs(256) <= most
    assert costs(4096) <= 2 * most  # sixteen times the samples cost only their wider words


def test_unused_functions_cost_no_flash():
    plain, streamed = (
        Simulator(mcufit.load(spec(12, [0, 4095], WAVE, stream=s)), "cortex-m4") for s in (False, True)
    )
    assert plain.flash("fit") == streamed.flash("fit") < plain.flash()
