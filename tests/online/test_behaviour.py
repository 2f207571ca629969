"""Windows, gaps, clocks and outputs, on small inputs whose answers are known."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import mcufit
from mcufit.kernel import Call, Status
from tests.online.specs import METER, TWELVE_BITS, line, on_host, predict, pushes, session, values

CLOCK = {"clock": True, "span": 1000}
WITH_ROWS = {"intercept": "intercept", "x": "x", "rows": "rows()"}


def answer(spec, rows, point=(0,)):
    kernel, replies = on_host(spec, session(rows, point))
    assert replies[-2].status == Status.OK
    return values(kernel, replies[-1])


def statuses(spec, calls):
    return [
        Status(reply.status).name for reply in on_host(spec, [Call("init"), Call("model_clear"), *calls])[1][2:]
    ]


@pytest.mark.parametrize("x_range", [[10**9, 10**9 + 4], [0, 2**32 - 1]])
def test_a_large_x_does_not_cancel(x_range):
    rows = [(10**9 + i, 1 + 2 * i) for i in range(5)]
    assert answer(line({"samples": 5}, x={"range": x_range}), rows, (10**9,)) == [1 - 2 * 10**9, 2]


def test_a_running_sum_does_not_drift():
    spec = {"online": {"samples": 2}, "signal": {"range": [0, 10**8]}}
    calls = [Call("init"), *(Call("push", (each,)) for each in (10**8, 1, 1)), Call("solve"), Call("predict")]
    kernel, replies = on_host(spec, calls)
    assert values(kernel, replies[-1]) == [1]


def test_unsigned_samples_are_not_read_as_signed():
    spec = line({"samples": 4}, ["x"], signal={"range": [0, 65535]})
    assert answer(spec, list(enumerate([32766, 32767, 32768, 32769]))) == [1]


def test_a_constant_signal_has_no_slope_or_curvature():
    spec = line({"samples": 24}, ["intercept", "c1", "c2"], model={"degree": 2})
    assert answer(spec, [(100 + 7 * i, 3000) for i in range(24)]) == [3000, 0, 0]


def test_a_gap_is_reported_counted_and_left_out():
    spec = line({"samples": 5}, WITH_ROWS, signal={"range": [-1000, 1000], "missing": [-999]})
    rows = list(enumerate([10, 12, -999, 16, 18]))
    assert statuses(spec, pushes(*rows)) == ["OK", "OK", "BAD_SAMPLE", "OK", "OK"]
    assert answer(spec, rows) == [10, 2, 4]


def test_a_gap_takes_its_place_in_the_window():
    rows = [(0, 999), (1, 12), (5000, 0), (3, 16)]
    assert answer(line({"samples": 3}, WITH_ROWS), rows) == [10, 2, 2]


def test_no_point_is_dropped():
    outputs = {name: {"value": name, "max_error": "1e-7"} for name in ("intercept", "x")} | {"n": "rows()"}
    intercept, slope, rows = answer(line({"total": 3}, outputs), [(293, 401), (501, 686), (671, 918)])
    assert (round(intercept, 4), round(slope, 6), rows) == (0.3834, 1.367816, 3)


def test_a_window_solves_as_soon_as_it_has_enough_rows():
    calls = [call for i in range(3) for call in (*pushes((i, i)), Call("solve"), predict([0]))]
    assert statuses(line({"samples": 5}), calls)[1::3] == ["NOT_READY", "OK", "OK"]
    assert statuses(line({"samples": 5, "min_samples": 3}), calls)[2::3] == ["NOT_READY", "NOT_READY", "OK"]


def test_a_singular_solve_leaves_the_last_good_model():
    calls = [*session([(0, 10), (1, 12)]), *pushes((7, 0), (7, 50)), Call("solve"), predict([0])]
    kernel, replies = on_host(line({"samples": 2}), calls)
    assert replies[-2].status == Status.SINGULAR and values(kernel, replies[-1]) == [10, 2]


def test_total_is_full_after_its_rows_and_keeps_no_history():
    rows = [(0, 10), (1, 12), (2, 14), (3, 999)]
    assert statuses(line({"total": 3}), pushes(*rows)) == ["OK", "OK", "OK", "FULL"]
    assert answer(line({"total": 3}), rows) == [10, 2]
    assert "window[" not in mcufit.load(line({"total": 10**9})).files["line.h"]


def test_lead_pairs_a_sample_with_earlier_inputs():
    xs = [5, 1, 8, 3, 9, 2, 7]
    rows = list(zip(xs, [999, 999] + [10 + 2 * x for x in xs], strict=False))
    assert answer(line({"samples": 9, "lead": 2}, WITH_ROWS), rows) == [10, 2, 5]


def test_bad_inputs_are_reported_when_they_come_and_spoil_the_row_that_they_join():
    spec, rows = line({"samples": 9, "lead": 1}, WITH_ROWS), [(1, 0), (5000, 12), (2, 999), (3, 14), (0, 16)]
    assert statuses(spec, pushes(*rows)) == ["OK", "BAD_SAMPLE", "OK", "OK", "OK"]
    assert answer(spec, rows) == [10, 2, 3]


def test_an_unchecked_range_is_tested_all_the_same():
    spec = line({"samples": 4}, signal=TWELVE_BITS | {"checked": False})
    assert statuses(spec, pushes((0, 5000))) == ["BAD_SAMPLE"]
    assert "not checked" not in mcufit.load(spec).files["line.h"]


def test_youngs_modulus_has_no_intercept():
    strain, stress = {"range": [0, 4095], "scale": "1e-6"}, {"range": [0, 65535], "scale": "1e4", "offset": "-5e5"}
    rows = [(500, 10_090), (1000, 20_010), (1500, 30_120), (2000, 39_980)]
    spec = line({"total": 4}, ["x"], x=strain, signal=stress, model={"intercept": False})
    x, y = np.array(rows).T * [[1e-6], [1e4]] - [[0], [5e5]]
    assert answer(spec, rows) == pytest.approx(
        [x @ y / (x @ x)], abs=float(mcufit.load(spec).outputs[0].max_error)
    )


def test_ridge_is_scikit_learns():
    rows = np.random.default_rng(0).integers([0, 2380, 0], [4096, 2420, 4096], (24, 3))
    names = ("intercept", "current", "voltage")
    spec = METER | {"online": {"samples": 24}, "model": {"ridge": 30}, "outputs": {name: name for name in names}}
    fitted = Ridge(alpha=30).fit(rows[:, :2] * [0.01, 0.1], rows[:, 2] * 0.0025)
    bounds = [float(output.max_error) for output in mcufit.load(spec).outputs]
    assert (
        np.abs(np.subtract(answer(spec, rows.tolist(), (0, 2000)), [fitted.intercept_, *fitted.coef_])) <= bounds
    ).all()


def test_a_prediction_may_leave_the_range_sixteen_times_over_and_then_overflows():
    kernel, replies = on_host(
        line({"samples": 2}, ["prediction"]), session([(100, 0), (101, 4095)], [84], [116], [4095])
    )
    assert [values(kernel, reply) for reply in replies[-3:-1]] == [[-16 * 4095], [16 * 4095]]
    assert replies[-1].status == Status.OVERFLOW and replies[-1].values == ()


def test_a_point_out_of_range_is_a_bad_sample():
    assert statuses(line({"samples": 2}), session([(0, 0), (1, 1)], [4096]))[-1] == "BAD_SAMPLE"


@pytest.mark.parametrize("online", [{"samples": 8}, {"total": 8}, {"forgetting": "0.9"}], ids=str)
def test_a_clock_is_measured_from_the_newest_row_across_its_wrap(online):
    spec = line(online, {"now": "intercept", "rate": "slope()"}, x=CLOCK | {"scale": "0.001"})
    times = [-300, -180, -1, 0, 95, 210]
    rows = [(time % 2**32, 1000 + 2 * time) for time in times]
    assert answer(spec, rows, [210]) == pytest.approx([1420, 2000], abs=0.01)
    asked = [[(210 + ahead) % 2**32] for ahead in (-1001, -1000, 1000, 1001)]
    assert statuses(spec, session(rows, *asked))[-4:] == ["BAD_SAMPLE", "OK", "OK", "BAD_SAMPLE"]


def test_rows_older_than_the_span_leave_a_window_and_end_a_total():
    rows = [(0, 999), (1, 2), (600, 1200), (1001, 2002)]
    assert answer(line({"samples": 8}, WITH_ROWS, x=CLOCK), rows, [1001]) == [2002, 2, 3]
    assert statuses(line({"total": 8}, x=CLOCK), pushes(*rows, (5, 5))) == ["OK", "OK", "OK", "FULL", "FULL"]


@pytest.mark.parametrize("online", [{"samples": 8}, {"forgetting": "0.9"}], ids=str)
def test_a_clock_that_steps_back_past_its_span_starts_afresh(online):
    assert (
        statuses(line(online, x=CLOCK), session([(100, 1), (200, 2), ((199 - CLOCK["span"]) % 2**32, 3)]))[-1]
        == "NOT_READY"
    )


@pytest.mark.parametrize(
    ("samples", "direction", "level", "time"),
    [
        ((100, 110), "rising", 150, 40),
        ((100, 110), "rising", 110, 0),
        ((100, 110), "rising", 50, 0),
        ((100, 110), "rising", 610, 500),
        ((100, 110), "rising", 611, None),
        ((100, 110), "falling", 50, None),
        ((110, 100), "falling", 75, 25),
        ((100, 100), "rising", 101, None),
        ((100, 100), "rising", 100, 0),
    ],
)
def test_time_to(samples, direction, level, time):
    wait = {"value": "time_to(level)", "direction": direction, "horizon": 500}
    spec = line({"samples": 2}, {"wait": wait}, x=CLOCK, parameters={"level": TWELVE_BITS})
    calls = [*session(list(zip((0, 10), samples, strict=True))), Call("predict", ((10,), (level,)))]
    kernel, (*_, reply) = on_host(spec, calls)
    assert reply.values == (kernel.outputs[0].none if time is None else time / kernel.outputs[0].scale,)


def test_with_forgetting_a_flat_line_on_its_value_has_no_time():
    spec = line({"forgetting": "0.9"}, {"wait": "time_to(level)"}, x=CLOCK, parameters={"level": TWELVE_BITS})
    asks = [Call("predict", ((20,), (level,))) for level in (99, 100, 101)]
    assert statuses(spec, [*session([(0, 100), (10, 100), (20, 100)]), *asks])[-3:] == ["OK", "SINGULAR", "OK"]


def test_residual_rms():
    found = answer(line({"samples": 4}, {"rms": "residual_rms()"}), [(0, 13), (1, 7), (2, 7), (3, 13)])
    assert found == [3]
