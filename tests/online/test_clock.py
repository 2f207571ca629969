"""A stamp that is early is a gap, and the fit goes on."""

import pytest

from mcufit import Call, Status
from tests.online.specs import line, on_host, predict, pushes, values

SPAN = 1000
CLOCK = {"clock": True, "span": SPAN}
EVERY_COUNT = {"range": [0, 65535]}  # so no sample can mark a row as bad
OUTPUTS = {"rate": "slope()", "rows": "rows()"}


def run(online, rows):
    """The pushes' statuses, then the slope and the rows of the fit."""
    rows = [(stamp % 2**32, sample) for stamp, sample in rows]
    calls = [Call("init"), *pushes(*rows), Call("solve"), predict(rows[-1][:1])]
    kernel, (_, *pushed, solved, result) = on_host(line(online, OUTPUTS, x=CLOCK, signal=EVERY_COUNT), calls)
    assert solved.status == Status.OK
    return [Status(reply.status) for reply in pushed], *values(kernel, result)


@pytest.mark.sweep
@pytest.mark.parametrize("early", [1, SPAN])
@pytest.mark.parametrize("start", [5, -45])
@pytest.mark.parametrize("lead", [0, 2])
@pytest.mark.parametrize("online", [{"samples": 20}, {"total": 20}, {"forgetting": "0.9"}], ids=str)
def test_an_early_stamp_costs_only_its_own_row(online, lead, start, early):
    stamps = [start + 10 * k for k in range(10)]
    stamps[5] = stamps[4] - early
    samples = [0] * lead + [60000 if k == 5 else 100 + 30 * k for k in range(10)]
    statuses, slope, rows = run(online | {"lead": lead}, zip(stamps, samples, strict=False))
    assert statuses == [Status.BAD_SAMPLE if k == 5 else Status.OK for k in range(10)]
    assert (slope, rows) == (pytest.approx(3, abs=1e-3), 9 - lead)


@pytest.mark.parametrize(("after", "rows"), [(3, 3), (4, 4), (9, 4)])
def test_its_row_keeps_its_place_and_then_leaves_without_a_trace(after, rows):
    stamps = [(10, 30), (20, 60), (19, 60000), *((10 * k, 30 * k) for k in range(3, 3 + after))]
    assert run({"samples": 4}, stamps)[1:] == (pytest.approx(3, abs=1e-3), rows)


def test_a_stamp_further_back_is_a_long_pause():
    stamps = [(5000, 9), (5010, 0), *((5010 - SPAN - 1 + k, 3 * k) for k in range(3))]
    assert run({"forgetting": "0.9"}, stamps) == ([Status.OK] * 5, pytest.approx(3, abs=1e-3), 3)
