"""Recordings with gaps, under `check` and in a report's figures."""

import pytest

import mcufit
from mcufit.kernel import SIGNAL, Status
from tests.online.specs import line

WHOLE_TYPE = {"range": [0, 65535]}
CLOCK = {"clock": True, "span": 10}
XS = [7 * row * row % 100 for row in range(40)]


def recording(tmp_path, rows):
    path = tmp_path / "rows.csv"
    path.write_text("\n".join(["x,y", *(f"{x},{y}" for x, y in rows)]))
    return path


def lagging(gap):
    """Each sample is twice the input before it."""
    return {"x": [gap if row == 20 else x for row, x in enumerate(XS)], SIGNAL: [0] + [2 * x for x in XS[:-1]]}


@pytest.mark.parametrize("gap", [None, 70000, -(10**30)])
def test_a_gap_that_c_cannot_be_given_never_pairs_the_wrong_rows(gap):
    kernel = mcufit.load(line({"samples": 6, "lead": 1}, ["x"], x=WHOLE_TYPE, signal=WHOLE_TYPE))
    (scenario,) = kernel.oracle.replay(lagging(gap))
    slopes = [
        reply.values[0] * kernel.outputs[0].scale for reply in kernel.oracle.run(scenario.calls) if reply.values
    ]
    assert len(slopes) > 30 and set(slopes) == {2}
    assert "less 1 of its rows" in scenario.label


def test_a_report_keeps_the_rows_after_such_a_gap_in_their_places():
    kernel = mcufit.load(line({"samples": 6, "lead": 1}, x=WHOLE_TYPE, signal=WHOLE_TYPE))
    forecasts = kernel.views(lagging(None))[-1]
    assert forecasts.across.values[-1] == 40 and 22 not in forecasts.across.values
    assert forecasts.fitted == pytest.approx(forecasts.measured.values, abs=0.5)


@pytest.mark.parametrize("lead", [0, 2])
def test_a_report_does_not_fit_a_row_with_no_stamp(lead):
    kernel = mcufit.load(line({"samples": 6, "lead": lead}, x=CLOCK))
    stamps = [None if row in (0, 20, 39) else 2**31 + row for row in range(40)]
    forecasts = kernel.views({"x": stamps, SIGNAL: [50 * row for row in range(40)]})[-1]
    assert len(forecasts.fitted) > 28 and 21 + lead not in forecasts.across.values
    assert forecasts.fitted == pytest.approx(forecasts.measured.values, abs=0.5)


def test_a_total_fit_starts_again_when_its_span_is_over(tmp_path):
    path = recording(tmp_path, enumerate(XS))
    verdict = mcufit.check(line({"total": 100}, x=CLOCK), data=path, column="y")
    assert verdict.passed and not any("no result" in note for note in verdict.notes)
    assert verdict.statuses["recording"].keys() == {Status.OK.name, Status.NOT_READY.name}


def test_a_recording_that_gives_no_result_is_pointed_out(tmp_path):
    in_milliseconds = recording(tmp_path, [(1000 * row, x) for row, x in enumerate(XS)])
    verdict = mcufit.check(line({"samples": 6}, x=CLOCK), data=in_milliseconds, column="y")
    assert any("The recording gave no result" in note for note in verdict.notes)
