"""What `generate`, `run` and `report` say of leaving samples out, and the example."""

import json
import re

import numpy as np
import pytest

import mcufit
from mcufit import McufitError
from mcufit.kernel import SIGNAL
from tests.skipping.specs import ENDS, LINE, MAINS, PHASES, spec
from tests.streams.test_examples import built, printed

SQUARE = {"terms": {"square": "t**2"}}
DECAY = {"terms": {"d": "exp(-t / tau)"}}
NYQUIST = {"harmonics": {"frequency": 0.5}}
BOTH = {"v": "v.fit(last)", "i": "i.fit(last)"}


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        (spec({"samples": 8, "skip": 9}), "from 0 to 8"),
        (spec({"samples": 8, "outlier": 5}), "outlier needs skip"),
        (spec({"samples": 8}), "Add skip to"),
        (spec({"samples": 2, "skip": 1}), "undetermined.*Remove skip"),
        (spec({"samples": 8, "skip": 1}, NYQUIST, {"a": "cos1"}), "sin1 is zero at every sample"),
        (spec({"samples": 8, "skip": 1}, signal={"range": [0, 65535]}), "nothing would be left out"),
        (spec({"samples": 8, "skip": 1, "outlier": 1e6}), "no sample can lie 1e\\+06"),
        (spec({"samples": 8, "skip": 1, "outlier": {"v": 5}}), "has no name"),
        (spec({"samples": 8, "skip": 1, "outlier": {"w": 5}}, LINE, BOTH, signals=PHASES), "unknown signal 'w'"),
        (spec({"samples": 16, "skip": 1}, SQUARE, BOTH, signals=PHASES), "different delays"),
        (spec({"samples": 24, "skip": 1}, MAINS, {"f": "frequency()"}), "needs every sample"),
        (
            spec({"samples": 24, "skip": 1}, DECAY, {"d": "d"}, parameters={"tau": {"range": [5, 9]}}),
            "in its terms",
        ),
    ],
)
def test_refusals(tables, words):
    with pytest.raises(McufitError, match=re.compile(words, re.DOTALL)):
        mcufit.load(tables)


@pytest.mark.parametrize(
    ("model", "samples", "most"),
    [(LINE, 8, 2), ({"degree": 2}, 25, 3), ({"harmonics": {"frequency": "1 / 24", "orders": [1, 2]}}, 24, 4)],
)
def test_too_large_a_skip_is_refused_with_the_largest_that_works(model, samples, most):
    for skip in (most + 1, 8):
        with pytest.raises(McufitError, match=f"Use skip = {most},"):
            mcufit.load(spec({"samples": samples, "skip": skip}, model))
    assert (
        f"#define FIT_SKIP {most}" in mcufit.load(spec({"samples": samples, "skip": most}, model)).files["fit.h"]
    )


def test_too_small_an_outlier_is_refused_with_one_that_works():
    with pytest.raises(McufitError, match="too small") as raised:
        mcufit.load(spec({"samples": 8, "skip": 1, "outlier": 1e-20}))
    least = float(re.search(r"Use (\S+) or more", str(raised.value))[1])
    assert "may go either way" in " ".join(mcufit.load(spec({"samples": 8, "skip": 1, "outlier": least})).summary)


def pour(rows=400):
    return np.rint(1000 + 3 * np.arange(rows) + np.random.default_rng(0).normal(0, 4, rows))


def test_run_names_the_rows_that_each_result_leaves_out(tmp_path):
    counts = pour(80)
    counts[[40, 44]] = 3000, np.nan
    results = mcufit.run(spec({"samples": 12, "skip": 2, "outlier": 40}), counts, tmp_path / "out.csv", every=2)
    lines = {
        int(line.split(",")[0]): line.split(",")[-1]
        for line in (tmp_path / "out.csv").read_text().split("\n")[1:-1]
    }
    assert [lines[row] for row in (39, 41, 45, 63, 65, 69)] == ["", "41", "41 45", "41 45", "45", ""]
    assert ((results.left_out > 0).sum(axis=1) == results["out"]).all()
    assert json.loads(json.dumps(results.as_json()))["samples_left_out"][11] == [41, 45]


def test_run_suggests_keys_that_remove_the_spikes_and_nothing_else():
    counts, plain = pour(), spec({"samples": 32}, outputs={"rate": "slope(last)"})
    assert mcufit.run(plain, counts).notes == mcufit.run(plain, counts + 900 * (np.arange(400) > 200)).notes == ()
    counts[[100, 101, 300]] += 500, 400, -700
    (note,) = mcufit.run(plain, counts).notes
    assert "3 spikes" in note and "row 301" in note
    skip, outlier = re.search(r"skip = (\d) and outlier = ([\d.]+) in", note).groups()
    results = mcufit.run(spec({"samples": 32, "skip": int(skip), "outlier": float(outlier)}, outputs=ENDS), counts)
    assert set(results.left_out.ravel()) == {0, 101, 102, 301} and results.notes == ()
    assert np.abs(results["rate"] - 3).max() < 0.3


def advice(samples, counts, **window):
    kernel = mcufit.load(spec({"samples": samples, **window}, outputs={"rate": "slope(last)"}), portable=True)
    return " ".join(kernel.advice({SIGNAL: np.rint(counts)}, 1))


@pytest.mark.parametrize("samples", [8, 12, 32])
def test_no_advice_for_what_is_no_spike(samples):
    t, noise = np.arange(4000), np.random.default_rng(0).normal(0, 1, 4000)
    flicker, louder = 16 * np.rint(noise / 5), noise * np.where(t < 3000, 1, 30)
    steps, pulses, knee = 900 * (t // 333 % 2), 900 * (t % 301 < 5), 9 * abs(t % 200 - 100)
    for counts in (flicker, louder, steps + noise, pulses + noise, knee + noise):
        assert advice(samples, 1000 + counts) == ""


@pytest.mark.parametrize(
    ("window", "spikes", "gaps", "words"),
    [
        ({"samples": 8}, [100], [], "1 spike,.*skip = 1 and"),
        ({"samples": 32}, [0], [], r"\(row 1\)"),
        ({"samples": 200}, range(20, 400, 50), [], "8 spikes.*skip = 4 and outlier = 2"),
        ({"samples": 32, "skip": 2}, [110], range(0, 400, 17), "1 spike,.*skip = 3 and"),
    ],
)
def test_advice_in_a_short_window_at_start_up_in_a_crowd_and_among_gaps(window, spikes, gaps, words):
    counts = pour()
    counts[list(spikes)] += 700
    counts[list(gaps)] = np.nan
    assert re.search(words, advice(counts=counts, **window))


def test_a_report_marks_a_gap_and_names_a_spike(tmp_path):
    counts = pour(100)
    counts[[20, 70]] = np.nan, 3000
    report = mcufit.report(spec({"samples": 16, "skip": 1}), tmp_path / "fit.html", data=counts, cores=[])
    (marked,) = {(view.left_out[0], view.title) for view in report.views if view.left_out}
    assert marked[0] + int(re.search(r"samples (\d+)", marked[1])[1]) == 21
    page = (tmp_path / "fit.html").read_text()
    assert report.passed and "leave out 1 sample" in page and re.search(r"row 71.*set outlier = \d+ in", page)


def test_the_scale_pours_to_its_target_through_knocks_and_lost_readings(tmp_path):
    *lines, last = printed(built("filling", tmp_path)).splitlines()
    time, grams, flow, left_out = np.array([re.findall(r"-?[\d.]+", line) for line in lines], float).T
    is_pouring = time < 7
    assert np.abs(grams - 40 * (time - 1))[is_pouring].max() < 0.3 and np.abs(flow - 40)[is_pouring].max() < 1.5
    assert left_out[is_pouring].max() == 3
    assert list(map(float, re.findall(r"\d+\.\d+", last))) == pytest.approx([250, 250], abs=0.7)
