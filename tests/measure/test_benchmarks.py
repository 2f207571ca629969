"""The benchmarks' own arithmetic: a ratio is only as good as its peer."""

import numpy as np
import pytest

import mcufit
from benchmarks import cache
from benchmarks.cells import named_spec, sample_count
from benchmarks.document import with_reports
from benchmarks.peers import measure_peers
from benchmarks.report import Report, ratio_targets
from benchmarks.suites.sweep import as_accurate_as_peer, draw
from benchmarks.window_peers import hand_code, real_weights, rivals
from mcufit.sim.executable import Invocation
from tests.support import tool


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "CACHE", tmp_path)


def test_peers_get_the_least_squares_weights():
    inverse = np.linalg.pinv(np.vander(np.arange(24.0), 2, increasing=True))
    np.testing.assert_allclose(real_weights(named_spec("trend24")), 0.0025 * np.array([[1, 24], [0, 1]]) @ inverse)


def test_peers_take_the_cycles_that_a_separate_model_gave_them():
    tool("arm-none-eabi-gcc")
    assert rivals(named_spec("trend256"), "cortex-m3")[:2] == (3332, 2785)
    assert rivals(named_spec("savgol25"), "cortex-m4")[::2] == (270, 252)


def test_hand_code_takes_running_sums_for_a_line_and_folds_what_is_symmetric():
    tool("arm-none-eabi-gcc")
    line = hand_code(named_spec("trend24"), "cortex-m0plus")
    assert (line.function.partition("_")[0], line.counts.cycles) == ("running", 114)
    even = {
        "name": "even",
        "window": {"samples": 33},
        "signal": {"range": [0, 4095]},
        "model": {"terms": {"wave": "cos((t - 16) / 3)"}},
        "outputs": {"height": "wave"},
    }
    assert hand_code(even, "cortex-m0plus").function == "folded_q15"


def test_a_wrong_peer_is_refused():
    tool("arm-none-eabi-gcc")
    with pytest.raises(mcufit.McufitError, match="is wrong"):
        measure_peers("int f(void) { return 1; }", [Invocation("f")], "cortex-m3", lambda _, got: got.value == 2)


def test_the_sweep_is_seeded_and_wide():
    specs = [draw(0, number) for number in range(200)]
    assert specs == [draw(0, number) for number in range(200)] != [draw(1, n) for n in range(200)]
    sizes = [sample_count(spec) for spec in specs]
    assert 16 <= min(sizes) < 20
    assert 350 < max(sizes) <= 400
    assert {spec["model"].get("degree") for spec in specs} >= {1, 2, 3, 4}
    assert {tuple(spec["signal"]["range"]) for spec in specs} >= {(0, 4095), (0, 65535), (-(2**23), 2**23 - 1)}


def test_the_sweep_loosens_a_bound_only_to_the_error_of_the_peers_weights():
    line = {"window": {"samples": 3}, "model": {"degree": 1}, "outputs": {"start": "intercept"}}
    # The weights are (5, 2, -1) / 6, and each is a third of a q15 step from the nearest.
    loosened = as_accurate_as_peer({**line, "signal": {"range": [-32768, 32767]}})
    assert loosened["outputs"]["start"]["max_error"] == pytest.approx(1, rel=1e-3)
    assert as_accurate_as_peer({**line, "signal": {"range": [0, 4095]}})["outputs"] == line["outputs"]


def test_targets_can_be_missed_in_either_direction():
    ratios = {("a", "cortex-m3"): 2.0, ("b", "cortex-m4"): 8.0}
    assert [t.met for t in ratio_targets("gain", ratios, mean=3.9, each=2.5)] == [True, False]
    assert [t.met for t in ratio_targets("size", ratios, mean=3.9, each=8, at_most=True)] == [False, True]


def test_rewriting_the_page_replaces_tables_and_keeps_the_prose():
    page = with_reports("Before.\n", {"s": Report("Title", ["A"], [["old"]])}, Report.figures) + "After.\n"
    assert with_reports(page, {"s": Report("Title", ["A"], [["new"]])}, Report.figures) == page.replace(
        "old", "new"
    )


def test_the_manual_gets_the_figures_and_no_verdict():
    report = Report("Title", ["A"], [["cell"]], ratio_targets("Gain", {("a", "cortex-m3"): 2.0}, mean=3))
    assert (
        "cell" in report.figures() and "mean: 2.00×" in report.figures() and "met" not in report.figures().split()
    )
    assert "not met" in report.verdicts() and "cell" not in report.verdicts()
