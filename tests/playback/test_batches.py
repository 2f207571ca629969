"""Judging a recording's replies many at a time finds what judging them singly finds."""

from dataclasses import replace

import numpy as np
import pytest

import mcufit
from mcufit.batch import Excerpt
from mcufit.kernel import Scenario, Status
from mcufit.toolchain.host import HostRunner, host_runner
from mcufit.verify import compare
from mcufit.verify.compare import verify
from mcufit.verify.tally import Tally
from tests.online.specs import EVERYTHING, LEVEL, METER, SHAPES, TIMED, line, random_spec
from tests.streams.kernels import spec
from tests.support import ROOT

LINE = {"degree": 1}
PHASOR = {"harmonics": {"frequency": "1 / 8", "orders": [1]}}
SPECS = {
    "window": spec(24, [0, 4095], LINE),
    "stream": spec(7, [-99, 99], LINE, stream=True, stride=2),
    "whole type": spec(5, [0, 65535], LINE, stream=True),
    "tared": spec(9, [0, 4095], LINE, {"net": "fit(last) - level"}, parameters=LEVEL, stream=True),
    "phasor": spec(8, [-2048, 2047], PHASOR, {"size": "amplitude(1)", "angle": "phase(1)"}),
    "trained": ROOT / "examples" / "thermistor" / "thermistor.toml",
    "full": line({"total": 30, "lead": 1}, EVERYTHING, **TIMED, parameters=LEVEL),
    "seconds": line({"samples": 9}, {"wait": "time_to(level) / 1000"}, **TIMED, parameters=LEVEL),
    **{name: SHAPES[name] for name in ("meter", "mean", "timed", "fading", "fading_plane")},
}


def recording(kernel, rows, seed=0):
    """Wandering counts with gaps, wild values and a still stretch. A clock wraps, pauses and jumps back."""
    random, counts = np.random.default_rng(seed), {}
    for key, channel in kernel.channels.items():
        if span := getattr(channel, "span", None):
            steps = random.choice([1, -3, 40], rows, p=[0.97, 0.02, 0.01]) * random.uniform(0.2, 1, rows)
            counts[key] = (np.cumsum(np.ceil(steps * span / 25)) - span) % 2**32
        else:
            places = 0.5 + 0.25 * np.sin(np.arange(rows) / random.uniform(3, 30)) + random.uniform(-0.2, 0.2, rows)
            counts[key] = np.rint(channel.low + places * (channel.high - channel.low))
            counts[key][rows // 2 :][:40] = counts[key][rows // 2]
            counts[key][random.integers(0, rows, 2)] = channel.high + 1
        counts[key][random.integers(0, rows, 2)] = np.nan
    return counts


@pytest.fixture(autouse=True)
def none_judged_singly_by_rule(monkeypatch):
    monkeypatch.setattr(compare, "JUDGED_SINGLY", 0)


def both_ways(kernel, counts, monkeypatch):
    """The verdicts on single calls and on batches, and how many of the batches' calls were judged singly."""
    scenarios, singly = list(kernel.oracle.replay(counts)), []
    with host_runner(kernel) as runner:
        slow = verify(kernel, runner, [Scenario(each.label, list(each.calls)) for each in scenarios])
        judge = Tally.judge
        monkeypatch.setattr(Tally, "judge", lambda *arguments: singly.append(1) or judge(*arguments))
        quick = verify(kernel, runner, scenarios)
    assert slow.passed and quick.passed, (slow.failures, quick.failures)
    assert quick.statuses == slow.statuses
    for seen, wanted in zip(quick.outputs, slow.outputs, strict=True):
        assert seen.worst == pytest.approx(wanted.worst, abs=seen.tolerance + wanted.tolerance)
    return len(singly) / quick.calls


@pytest.mark.sweep
@pytest.mark.parametrize("name", SPECS)
def test_most_calls_are_confirmed_at_once_with_the_same_verdict(name, monkeypatch):
    kernel = mcufit.load(SPECS[name])
    assert both_ways(kernel, recording(kernel, 1500 if name in ("stream", "tared") else 500), monkeypatch) < 0.3


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(12))
def test_random_online_fits_get_the_same_verdict_across_blocks(seed, monkeypatch):
    monkeypatch.setattr("mcufit.oracle.online.rolling._BLOCK_PRODUCTS", 200)
    try:
        kernel = mcufit.load(random_spec(seed))
    except mcufit.McufitError:
        pytest.skip("this spec is refused")
    both_ways(kernel, recording(kernel, 200, seed), monkeypatch)


@pytest.mark.sweep
@pytest.mark.parametrize("fault", ["value", "status", "written"])
@pytest.mark.parametrize("name", ["window", "stream", "phasor", "trained", "meter", "timed", "fading"])
def test_one_wrong_reply_late_in_a_recording_is_found(name, fault, monkeypatch):
    kernel, run_batch, spoilt = mcufit.load(SPECS[name]), HostRunner.run_batch, []
    scenario = list(kernel.oracle.replay(recording(kernel, 900)))[-1]
    output = kernel.outputs[0]

    def with_one_fault(runner, batch):
        replies = run_batch(runner, batch)
        group = max(
            (k for k, each in enumerate(replies.outputs) if each.size), key=lambda k: len(batch.members[k])
        )
        place = np.flatnonzero((replies.statuses[batch.members[group]] == Status.OK) == (fault != "written"))[-1]
        spoilt.append(batch.members[group][place])
        if fault == "status":
            replies.statuses[spoilt[0]] = Status.BAD_SAMPLE
        else:
            replies.outputs[group][output.name][place, -1] += int(2.1 * output.max_error / output.scale) + 1
        return replies

    monkeypatch.setattr(HostRunner, "run_batch", with_one_fault)
    with host_runner(kernel) as runner:
        if name == "stream" and fault == "written":
            fault = "value"  # a block that fails has good results too
        (failure,) = verify(kernel, runner, [scenario]).failures
    assert failure.message.startswith(f"call {spoilt[0] + 1}, ")
    assert failure.calls[-1] == scenario.calls[int(spoilt[0])]


def test_a_linear_window_is_held_to_the_last_bit():
    kernel = mcufit.load(SPECS["window"])
    wide = replace(kernel, outputs=tuple(replace(each, max_error=1000) for each in kernel.outputs))
    (scenario,) = kernel.oracle.replay(recording(kernel, 200))
    with host_runner(kernel) as runner:
        replies = runner.run_batch(scenario.calls)
    (expected,) = scenario.calls.screen(replies.statuses)
    assert Tally(wide).confirm(replies, expected).all()
    replies.outputs[0][kernel.outputs[0].name] ^= 1
    assert not Tally(wide).confirm(replies, expected).any()


def test_an_output_that_the_quick_reference_does_not_know_is_judged_singly(monkeypatch):
    monkeypatch.setattr("mcufit.oracle.online.rolling_outputs._estimated", lambda root, known: None)
    kernel = mcufit.load(METER)
    assert 0.3 < both_ways(kernel, recording(kernel, 300), monkeypatch) < 0.4


@pytest.mark.parametrize("name", ["stream", "meter", "timed", "full", "fading"])
def test_an_excerpt_gives_the_replies_of_the_whole(name):
    kernel = mcufit.load(SPECS[name])
    batch = list(kernel.oracle.replay(recording(kernel, 1200)))[-1].calls
    whole = list(kernel.oracle.run(batch))
    wanted = np.random.default_rng(0).random(len(batch)) < (0.2 if name == "stream" else 0.01)
    indices = batch.excerpt(np.array([reply.status for reply in whole]), wanted)
    replies = dict(zip(indices.tolist(), kernel.oracle.run(Excerpt(batch, indices)), strict=True))
    assert [replies[k] for k in np.flatnonzero(wanted)] == [whole[k] for k in np.flatnonzero(wanted)]
    assert name == "fading" or len(indices) < 0.8 * len(batch)
