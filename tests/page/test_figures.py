"""What the report draws, against numpy and scipy."""

import re
from fractions import Fraction

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.signal import freqz, savgol_coeffs

import mcufit
from mcufit.kernel import SIGNAL
from mcufit.page.response import frequency_response
from tests.support import ROOT, cli

METER = ROOT / "examples/meter/meter.toml"
SIGNAL_TABLE = {"range": [0, 4095], "scale": 0.5, "offset": -3}
SMOOTHER = {
    "window": {"samples": 11, "rate": 200},
    "signal": SIGNAL_TABLE,
    "model": {"degree": 2},
    "outputs": {"smooth": "fit(middle)"},
}


def test_the_response_is_scipys():
    kernel = mcufit.load(SMOOTHER)
    frequencies, (gains,) = frequency_response(
        kernel.times, np.array([list(kernel.outputs[0].weights)], float) / 0.5
    )
    assert frequencies[[0, -1]] == pytest.approx([0, 100])
    assert gains == pytest.approx(np.abs(freqz(savgol_coeffs(11, 2), worN=frequencies, fs=200)[1]), abs=1e-12)


def test_uneven_times_are_an_even_grid_with_holes():
    times = [10**9 + Fraction(step, 10) for step in (0, 1, 3, 7)]
    frequencies, (gains,) = frequency_response(times, np.array([[1.0, -2, 3, 0.5]]))
    assert frequencies[-1] == pytest.approx(3 / 0.7 / 2)
    assert gains == pytest.approx(np.abs(freqz([1, -2, 0, 3, 0, 0, 0, 0.5], worN=frequencies, fs=10)[1]))


def test_a_phasor_shows_the_cosine_and_sine_that_it_is_made_from(tmp_path):
    weights = mcufit.load(mcufit.new("phasor", tmp_path)[0]).inner_weights()
    assert list(weights) == ["cos1", "sin1", "cos3", "sin3", "cos5", "sin5"]
    assert np.array(list(weights["sin3"]), float) == pytest.approx(np.sin(3 * np.pi * np.arange(32) / 16) / 16)


def test_an_output_that_needs_a_parameter_is_not_drawn_from_made_up_values(tmp_path):
    arrival = {"value": "time_to(target)", "direction": "rising", "horizon": 9}
    spec = SMOOTHER | {
        "model": {"degree": 1},
        "parameters": {"target": SIGNAL_TABLE},
        "outputs": {"level": "fit(last)", "left": arrival},
    }
    (tmp_path / "y.csv").write_text("y\n" + "".join(f"{y}\n" for y in range(20)))
    page = mcufit.report(spec, tmp_path / "page.html", data=tmp_path / "y.csv", cores=()).path.read_text()
    titles = re.findall("<figcaption><b>(.*?)</b>", page)
    assert titles[2:] == ["level", "level = fit(last)", "slope(last), inside the non-linear outputs"]


def test_a_window_shows_its_worst_whole_window():
    counts = np.random.default_rng(0).integers(1000, 1010, 60).tolist()
    counts[5], counts[20], counts[59] = None, 5000, 3000
    median, worst = mcufit.load(SMOOTHER).views({SIGNAL: counts})
    assert "samples 50 to 60" in worst.title and "of 33 windows" in median.title
    assert worst.measured.values == [count / 2 - 3 for count in counts[49:]]
    for view in (median, worst):
        times = np.array(view.across.values)
        assert times == pytest.approx(np.arange(11) / 200)
        assert view.fitted == pytest.approx(Polynomial.fit(times, view.measured.values, 2)(times))


@pytest.mark.parametrize("given", [{"params": {"mains": 47}}, {"feed": {"hz": "mains"}}])
def test_a_window_is_drawn_at_the_parameter_that_it_was_fitted_at(given, tmp_path):
    spec = {
        "window": {"samples": 16, "rate": 400},
        "signal": {"range": [-2048, 2047]},
        "parameters": {"mains": {"range": [460, 540], "scale": 0.1, "unit": "Hz"}},
        "model": {"harmonics": {"frequency": "mains"}},
        "outputs": {"hz": "frequency()"},
    }
    wave = 1500 * np.cos(2 * np.pi * 47 * np.arange(40) / 400)
    median, _ = mcufit.report(spec, tmp_path / "page.html", data=wave, cores=(), **given).views
    assert median.title.endswith("at mains = 47 Hz")
    assert median.fitted == pytest.approx(median.measured.values, abs=1)


@pytest.mark.parametrize("lead", [0, 2])
def test_an_online_fit_predicts_only_what_it_has_not_seen(lead):
    x, y = np.random.default_rng(lead).integers(1000, 3000, (2, 40))
    spec = {
        "online": {"samples": 8, "min_samples": 8, "lead": lead},
        "inputs": {"x": {"range": [0, 4095]}},
        "signal": SIGNAL_TABLE,
        "outputs": {"gain": "x"},
    }
    last, forecasts = mcufit.load(spec).views({"x": x.tolist(), SIGNAL: y.tolist()})

    def line(end):
        return Polynomial.fit(x[end - 8 - lead : end - lead], y[end - 8 : end] / 2 - 3, 1)

    assert last.across.values == x[32 - lead : 40 - lead].tolist()
    assert last.fitted == pytest.approx(line(40)(np.array(last.across.values)), abs=0.25)
    assert [up for _, up in last.curve] == pytest.approx([line(40)(at) for at, _ in last.curve], abs=0.25)
    rows = range(7 + lead + max(lead, 1), 40)
    assert forecasts.across.values == [row + 1 for row in rows]
    assert forecasts.fitted == pytest.approx([line(r + 1 - max(lead, 1))(x[r - lead]) for r in rows], abs=0.25)


def test_a_calibration_on_the_chip_shows_the_rows_that_fill_it():
    spec = {"online": {"total": 3}, "inputs": {"x": {"range": [0, 99]}}, "signal": {"range": [0, 99]}}
    (view,) = mcufit.load(spec).views({"x": [0, 10, 20, 30], SIGNAL: [5, 25, 45, 0]})
    assert view.fitted == pytest.approx([5, 25, 45], abs=0.5)


def test_an_online_fit_shows_its_standard_errors_and_spreads_beside_their_limits(tmp_path):
    x, y = np.random.default_rng(0).integers(0, 99, (2, 30))
    spec = {
        "online": {"total": 30},
        "inputs": {"x": {"range": [0, 99], "min_spread": 5}},
        "signal": {"range": [0, 99]},
    }
    mcufit.report(spec, tmp_path / "page.html", data={"x": x, "y": y}, column="y", cores=())
    page = (tmp_path / "page.html").read_text()
    assert "The standard error of x" in page and "The spread of x" in page and "the limit of 5." in page
    *_, error, spread = mcufit.load(spec).traces({"x": x, SIGNAL: y})
    assert error.values[-1] == pytest.approx(np.polyfit(x, y, 1, cov=True)[1][0, 0] ** 0.5)
    assert spread.values[-1] == pytest.approx(x.std())


def test_a_trained_fit_shows_its_table_in_the_outputs_unit(tmp_path):
    spec, table = mcufit.new("calibration", tmp_path)
    spec.write_text(spec.read_text().replace('"prediction"', '"prediction / 100"'))
    adc, pressure = np.loadtxt(table, delimiter=",", skiprows=1).T
    curve = Polynomial.fit(adc, pressure / 100, 2)
    (view,) = mcufit.load(spec).views(None)
    assert view.measured.values == pytest.approx(pressure / 100) and view.fitted == pytest.approx(curve(adc))
    assert [up for _, up in view.curve] == pytest.approx([curve(at) for at, _ in view.curve], abs=0.01)


def test_results_follow_the_recording_once_with_its_gaps(tmp_path):
    spec = {
        "window": {"samples": 2, "stream": True},
        "signal": {"range": [0, 99]},
        "outputs": {"mean": {"value": "intercept", "resolution": 1}},
    }
    (tmp_path / "y.csv").write_text("y\n2\n4\n500\n8\n10\n")
    result = mcufit.report(spec, tmp_path / "page.html", data=tmp_path / "y.csv", cores=())
    assert result.results == [(3,), None, None, (9,)]


@pytest.mark.sweep
@pytest.mark.parametrize(
    "spec",
    [
        {"window": {"samples": 1}, "signal": SIGNAL_TABLE},
        {"window": {"times": [3, 3, 3]}, "signal": SIGNAL_TABLE},
        {"online": {"forgetting": 0.9}, "signal": SIGNAL_TABLE},
        {
            "trained": {"coefficients": {"intercept": 1, "a": 2, "b": 3}},
            "inputs": dict.fromkeys("ab", SIGNAL_TABLE),
        },
    ],
)
def test_odd_kernels_get_the_same_page_each_time(tmp_path, spec):
    pages = [mcufit.report(spec, tmp_path / f"{name}.html", cores=()).path.read_text() for name in "ab"]
    assert pages[0] == pages[1] and "Passed" in pages[0] and str(tmp_path) not in pages[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "old.toml"], "End its name in .html"),
        (["-o", "old.html", "--core", "m5"], "unknown core"),
        (["-o", "old.html", "--compiler", "icc"], "unknown compiler"),
        (["-o", "old.html", "--data", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_leaves_earlier_files(tmp_path, arguments, message):
    earlier = tmp_path / arguments[1]
    earlier.write_text("earlier")
    done = cli("report", METER, *arguments, cwd=tmp_path)
    assert (done.returncode, earlier.read_text()) == (2, "earlier")
    assert message in done.stderr and "Traceback" not in done.stderr
