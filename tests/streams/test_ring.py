import numpy as np
import pytest

import mcufit
from mcufit.kernel import Status
from tests.streams.kernels import SANITIZED, assert_runs_on, calling, run_c, spec

WAVE = {"harmonics": {"frequency": 0.09, "orders": [1, 2]}}


def test_a_ring_is_read_from_its_oldest_sample():
    with calling(spec(5, [0, 4095], {"degree": 1})) as call:
        status, values = call("fit_ring", [50, 60, 20, 30, 40], 5, 2)
        assert (status, values["c1"]) == (Status.OK, pytest.approx(10, abs=call.bounds["c1"]))


@pytest.mark.parametrize("model", [{"degree": 2}, WAVE])
@pytest.mark.parametrize(("stride", "optimize"), [(1, "speed"), (3, "speed"), (1, "size")])
def test_every_rotation_gives_the_bits_of_fit_and_finds_every_bad_sample(model, stride, optimize):
    random = np.random.default_rng(1)
    with calling(spec(13, [-2048, 2047], model, stride=stride, optimize=optimize)) as call:
        for length in (13, 14, 20):
            frames = random.integers(-2048, 2048, (length, stride))
            for oldest in range(length):
                window = np.roll(frames, -oldest, axis=0)[:13]
                assert call.reply("fit_ring", frames.ravel(), length, oldest) == call.reply("fit", window.ravel())
            frames[4, 0] = 2048
            for oldest in range(length):
                status, _ = call("fit_ring", frames.ravel(), length, oldest)
                assert status == (Status.BAD_SAMPLE if (4 - oldest) % length < 13 else Status.OK)


@pytest.mark.parametrize("model", [{"degree": 1}, {"harmonics": {"frequency": "1/12"}}])
@pytest.mark.parametrize(("made_for", "core"), [("cortex-m4", "cortex-m0plus"), (None, "cortex-m55")])
def test_a_header_alone_serves_other_cores(model, made_for, core):
    kernel = mcufit.load(spec(12, [-2048, 2047], model, stream=True), core=made_for, header_only=True)
    assert_runs_on(kernel, core, ("rings", "filter"))


def test_a_ring_of_words_on_armv6m_takes_them_by_ldm_and_calls_no_library():
    tables = spec(64, [0, 2**31 - 1], {"degree": 1}, {"rate": "c1", "noise": "residual_rms()"}, stream=True)
    for compiler, level in (("gcc", "2"), ("clang", "s")):
        assert_runs_on(mcufit.load(tables), "cortex-m0plus", ("rings",), compiler, level, most=40)


def test_a_ring_that_cannot_hold_the_window_is_refused_and_the_result_left_alone():
    with calling(spec(5, [0, 4095], {"degree": 1})) as call:
        assert call("fit_ring", [1] * 5, 4, 0) == (Status.NOT_READY, {})
        assert call("fit_ring", [1] * 5, 0, 0) == (Status.NOT_READY, {})
        assert call("fit_ring", [1] * 5, 5, 5) == (Status.BAD_SAMPLE, {})


@pytest.mark.parametrize("model", [{"degree": 1}, WAVE])
def test_the_last_channel_of_an_interleaved_ring_is_read_within_the_buffer(model, tmp_path):
    main = """#include <stdio.h>
    #include <stdlib.h>
    #include "k.h"
    int main(void) {
        k_sample_t *ring = calloc(11 * K_STRIDE, sizeof *ring);
        k_result_t results[11];
        k_state_t state;
        int good = 0;
        for (size_t oldest = 0; oldest < 11; oldest++) good += k_fit_ring(ring + 2, 11, oldest, results) == K_OK;
        k_init(&state);
        printf("%d %d", good, k_filter(&state, ring + 2, 11, results));
        free(ring);
    }"""
    assert run_c(spec(9, [0, 4095], model, stride=3, stream=True), main, tmp_path, SANITIZED) == "11 1"
