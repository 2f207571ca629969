"""Answers that are known from how the signal was made, or from a formula written here."""

import numpy as np
import pytest
from scipy.stats import linregress

import mcufit
from mcufit.kernel import Status
from tests.streams.kernels import calling, spec

TURN = 2 * np.pi * np.arange(24) / 24
MAINS = {"harmonics": {"frequency": "1/24", "orders": [1, 3, 5]}}
ALL = {
    "size": "amplitude(1)",
    "third": "rms(3)",
    "all": "rms()",
    "angle": "phase(1)",
    "degrees": "180 / pi * phase(1)",
    "percent": "100 * thd()",
    "left": "residual_rms()",
    "quality": "r_squared()",
}


@pytest.fixture(scope="module")
def mains():
    with calling(spec(24, [-32768, 32767], MAINS, ALL)) as call:
        yield call


def test_the_default_bounds(mains):
    limits = {"angle": 0.005, "degrees": np.degrees(0.005), "percent": 0.2, "quality": 0.002}
    assert all(bound <= limits.get(name, 1) for name, bound in mains.bounds.items())


def test_a_made_signal_gives_back_what_it_was_made_of(mains):
    values = mains.fit(500 + 20000 * np.cos(TURN - 2) + 3000 * np.sin(3 * TURN) + 400 * np.cos(2 * TURN))
    power = 20000**2 + 3000**2 + 400**2
    wanted = [20000, 3000 / 2**0.5, (power / 2) ** 0.5, -2, np.degrees(-2), 15, 400 / 2**0.5, 1 - 400**2 / power]
    assert list(values.values()) == pytest.approx(wanted, rel=5e-4)


@pytest.mark.parametrize(("cosine", "sine", "amplitude"), [(256, 256, 362.0387), (3, 4, 5), (1, 0, 1), (0, 0, 0)])
@pytest.mark.parametrize("span", [[-2048, 2047], [0, 65535]])
def test_small_amplitudes_keep_their_precision(cosine, sine, amplitude, span):
    with calling(spec(4, span, {"harmonics": {"frequency": 0.25}}, {"size": "amplitude(1)"})) as call:
        counts = np.array([cosine, sine, -cosine, -sine]) + sum(span) // 2
        assert call.fit(counts)["size"] == pytest.approx(amplitude, rel=2e-5, abs=0.002)


@pytest.mark.parametrize("size", [3, 30, 300])
def test_a_small_signal_on_a_large_offset_is_far_better_than_the_bound(mains, size):
    counts = np.rint(30000 + size * np.cos(TURN + 1))
    spectrum = np.fft.rfft(counts) / 12
    kept = np.where(np.isin(np.arange(13), [0, 1, 3, 5]), spectrum, 0)
    values = mains.fit(counts)
    assert values["size"] == pytest.approx(abs(spectrum[1]), abs=0.002)
    assert values["angle"] == pytest.approx(np.angle(spectrum[1]), abs=1e-4)
    assert values["left"] == pytest.approx(np.std(counts - np.fft.irfft(kept) * 12), abs=0.002)


def test_a_flat_window_has_no_phase_distortion_or_r_squared_and_the_rest_stay_good(mains):
    for level in (-32768, 0, 12345):
        values = mains.fit(np.full(24, level))
        assert [name for name, value in values.items() if value is None] == [
            "angle",
            "degrees",
            "percent",
            "quality",
        ]
        assert {value for value in values.values() if value is not None} == {0}


def test_a_harmonic_alone_has_no_distortion_figure(mains):
    values = mains.fit(9000 * np.cos(3 * TURN) + 400 * np.cos(TURN))
    assert values["percent"] is None
    assert values["angle"] == pytest.approx(0, abs=0.005)


def test_none_comes_between_half_the_floor_and_the_floor():
    tables = spec(24, [-2048, 2047], MAINS, {"angle": "phase(1)"})
    with calling(tables) as call:
        floor = call.kernel.facts["floors"]["angle"]
        assert f"under the floor of {floor:g}" in call.kernel.files["k.h"]
        random, seen = np.random.default_rng(0), set()
        for size in np.linspace(0, 2 * floor, 200):
            counts = np.rint(size * np.cos(TURN + random.uniform(0, 7)) + 2000 * np.cos(2 * TURN))
            rms = abs(np.fft.rfft(counts)[1]) / 12 / 2**0.5
            if not floor / 2 <= rms < floor:
                seen.add((bool(rms < floor), call.fit(counts)["angle"] is None))
        assert seen == {(True, True), (False, False)}


def test_a_half_turn_is_plus_pi(mains):
    assert 0 <= np.pi - mains.fit(-1000 * np.cos(TURN))["angle"] < 1e-6


def test_rms_over_a_broken_number_of_cycles_is_that_of_the_wave():
    with calling(spec(30, [-32768, 32767], MAINS, {"all": "rms()"})) as call:
        counts = 700 + 20000 * np.cos(2 * np.pi * np.arange(30) / 24 + 0.8)
        assert abs(np.std(counts) - 20000 / 2**0.5) > 100
        assert call.fit(counts)["all"] == pytest.approx(20000 / 2**0.5, abs=1)


def test_fit_quality_of_a_line_is_scipys():
    outputs = {"left": "residual_rms()", "quality": "r_squared()", "spread": "rms()"}
    with calling(spec(50, [0, 2**24 - 1], {"degree": 1}, outputs, signal={"scale": -0.5, "offset": 9})) as call:
        index = np.arange(50)
        counts = 16_000_000 + index + np.random.default_rng(3).integers(0, 40, 50)
        line, values = linregress(index, 9 - counts / 2), call.fit(counts)
        assert values["quality"] == pytest.approx(line.rvalue**2, abs=1e-5)
        assert values["left"] == pytest.approx(np.std(9 - counts / 2 - line.slope * index), abs=0.01)
        assert values["spread"] == pytest.approx(np.std(counts / 2), abs=0.01)
        assert call.fit(index * 300_000)["left"] <= call.bounds["left"] <= 0.5


def test_time_to_a_constant():
    left = {"value": "time_to(3.0) / 60", "direction": "falling", "horizon": 3600}
    outputs = {"minutes": left, "now": "fit(last)"}
    with calling(spec(10, [0, 5000], {"degree": 1}, outputs, signal={"scale": 0.001}, period=30)) as call:
        ago = np.arange(9, -1, -1)
        assert call.fit(3100 + 5 * ago)["minutes"] == pytest.approx(10, abs=call.bounds["minutes"])
        assert call.bounds["minutes"] < 0.06
        for passed in (3000 + 5 * ago, 2900 + 5 * ago, 2999 - ago, 3000 + 0 * ago):
            assert call.fit(passed)["minutes"] == 0
        for never in (3001 + 0 * ago, 3100 - ago, 3121 + ago):
            assert call.fit(never) == {"minutes": None, "now": pytest.approx(never[-1] / 1000, abs=1e-4)}


def test_time_to_a_parameter_by_every_way_in():
    outputs = {"left": {"value": "time_to(target)", "direction": "rising", "horizon": 100}}
    parameters = {"target": {"range": [0, 500], "scale": 2, "offset": 10, "missing": [77]}}
    with calling(spec(4, [0, 4095], {"degree": 1}, outputs, parameters=parameters, stream=True)) as call:
        counts = [100, 104, 108, 112]
        assert [call.fit(counts, (target,))["left"] for target in (51, 61, 500)] == [
            0,
            pytest.approx(5, abs=0.001),
            None,
        ]
        assert [call("fit", counts, (target,)) for target in (77, 501)] == [(Status.BAD_SAMPLE, {})] * 2
        call("init")
        block = call.reply("filter", counts, 4, (61,), results=4)
        ring = call.reply("fit_ring", np.roll(counts, 1), 4, 1, (61,))
        assert (
            block.values[-1:]
            == call.reply("read", (61,)).values
            == ring.values
            == call.reply("fit", counts, (61,)).values
        )


def test_a_narrow_field_overflows_and_still_has_its_none():
    outputs = {
        "size": {"value": "amplitude(1)", "type": "int16", "resolution": 0.1},
        "angle": {"value": "phase(1)", "type": "int16"},
    }
    with calling(spec(24, [-32768, 32767], MAINS, outputs)) as call:
        assert call.fit(3276 * np.sin(TURN)) == pytest.approx({"size": 3276, "angle": -np.pi / 2}, rel=2e-4)
        assert call("fit", np.rint(3278 * np.sin(TURN))) == (Status.OVERFLOW, {})
        assert call.reply("fit", [0] * 24).values == (0, 32767)


@pytest.mark.parametrize(
    ("output", "helpers"),
    [
        ("cos1", set()),
        ("amplitude(1)", {"quick_root"}),
        ({"value": "amplitude(1)", "max_error": 0.001}, {"square_root"}),
        ("phase(1)", {"angle", "fraction"}),
        ("residual_rms()", {"quick_root", "fine_square"}),
        ("r_squared()", {"fraction", "fine_square"}),
    ],
)
def test_only_the_helpers_in_use_are_emitted(output, helpers):
    source = mcufit.load(spec(24, [-2048, 2047], MAINS, {"answer": output})).files["k.c"]
    known = ("quick_root", "square_root", "angle", "fraction", "divide", "fine_square")
    assert {name for name in known if f"k_{name}(" in source} == helpers


def test_hidden_outputs_share_the_sums_that_are_there():
    outputs = {"now": "fit(last)", "quality": "r_squared()", "left": timed("time_to(7)")}
    source = mcufit.load(spec(24, [0, 4095], {"degree": 1}, outputs)).files["k.c"]
    assert source[: source.index("} k_sums_t;")].rpartition("struct {")[2].count("with weights") <= 3


def timed(value, **keys):
    return {"value": value, "direction": "rising", "horizon": 9, **keys}


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [
        (MAINS, "amplitude(2)", "no harmonic 2. Use one of 1, 3, 5"),
        ({"degree": 1}, "phase(1)", "no harmonic 1. Add it"),
        ({"harmonics": {"frequency": 0.1}}, "thd()", "at least one other harmonic"),
        (MAINS, "thd(1)", r"Write it as thd\(\)"),
        (MAINS, "amplitude(3) / amplitude(1)", r"no bound, as amplitude\(1\) can come to zero"),
        (MAINS, "cos1 * rms(2)", "no harmonic 2"),
        (MAINS, "rms() / 0", "infinite"),
        (MAINS, "0 * rms()", "cancels out"),
        (MAINS, timed("rms()"), "belong to time_to"),
        (MAINS, {"value": "phase(1)", "max_error": 1e-9}, "cannot be met; the best is"),
        (MAINS, {"value": "rms()", "resolution": 1e-30}, "coarser resolution"),
        ({"degree": 2}, timed("time_to(3)"), "straight line"),
        ({"degree": 1}, "time_to(3)", "a direction and a horizon"),
        ({"degree": 1}, timed("time_to(goal)"), r"unknown parameter 'goal'. Add it to \[parameters\]"),
    ],
)
def test_refusals_name_the_output_the_cause_and_the_cure(model, output, message):
    with pytest.raises(mcufit.McufitError, match=f"outputs.answer: .*{message}"):
        mcufit.load(spec(24, [0, 4095], model, {"answer": output}))


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("c1", "parameters.goal: no output uses it"),
        ("goal * goal", "does not depend on the fit"),
        ("derivative(goal, 0)", r"the order of derivative\(\) cannot depend on 'goal'"),
        (timed("time_to(2 * goal)"), "a constant or one parameter"),
        (timed("time_to(gaol)"), "Did you mean 'goal'"),
    ],
)
def test_refusals_of_parameters(output, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.load(spec(8, [0, 4095], {"degree": 1}, {"answer": output}, parameters={"goal": {"range": [0, 9]}}))
