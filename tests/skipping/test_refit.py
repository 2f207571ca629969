"""The C that leaves samples out, against fits of the kept samples that share nothing with it."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import mcufit
from mcufit.kernel import Call, Status
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.skipping.specs import FEATURES, MAINS, PHASES, random_spec, spec
from tests.streams.kernels import assert_passes, assert_runs_on, calling
from tests.support import reference_spec, seeds

HARD = ("gaps", "spikes", "spikes at the threshold", "gaps and spikes")
LOST = 65535


def verdict_of(kernel, labels=None):
    with host_runner(kernel) as runner:
        scenarios = (each for each in kernel.oracle.scenarios(0) if not labels or each.label in labels)
        return verify(kernel, runner, scenarios)


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_by_every_entry_point(name):
    assert_passes(verdict_of(mcufit.load(FEATURES[name], portable=True)))


@pytest.mark.parametrize("seed", seeds([3, 22, 15, 2, 9, 14, 18, 20, 21, 23, 25, 27]))
def test_windows_drawn_at_random(seed):
    assert_passes(verdict_of(mcufit.load(random_spec(seed), portable=True), (*HARD, "extremes", "rings")))


@pytest.mark.parametrize(
    ("core", "tables"),
    [
        ("cortex-m0plus", reference_spec("scale32")),
        ("cortex-m4", spec({"samples": 24, "skip": 1, "outlier": 40}, MAINS, {"wave": "cos1"})),
    ],
    ids=["scale32", "harmonics"],
)
def test_the_same_bits_on_a_core_with_no_library(core, tables):
    assert_runs_on(mcufit.load(tables, core=core), core, (*HARD, "bad samples in a stream"), most=30)


def exact_line(counts, kept):
    """Its value at the last sample, and its slope."""
    time, level = (Fraction(sum(values), len(kept)) for values in (kept, [counts[t] for t in kept]))
    slope = sum((t - time) * counts[t] for t in kept) / sum((t - time) ** 2 for t in kept)
    return level + slope * (len(counts) - 1 - time), slope


@pytest.mark.parametrize(("high", "max_error"), [(2**24 - 1, 0.6), (2**31 - 1, 1e-6)])
def test_every_pattern_is_within_the_bound_at_the_corners_of_the_range(high, max_error):
    outputs = {name: {"value": f"{name}(last)", "max_error": max_error} for name in ("fit", "slope")}
    kernel = mcufit.load(spec({"samples": 14, "skip": 3}, outputs=outputs, signal={"range": [0, high]}))
    random, calls, wanted = np.random.default_rng(0), [], []
    for gaps in (each for count in range(4) for each in combinations(range(14), count)):
        for counts in ([0] * 5 + [high] * 9, random.choice([0, high], 14).tolist()):
            wanted.append(exact_line(counts, [t for t in range(14) if t not in gaps]))
            calls.append(Call("fit", ([high + 1 if t in gaps else y for t, y in enumerate(counts)],)))
    with host_runner(kernel) as runner:
        replies = list(runner.run(calls))
    for k, output in enumerate(kernel.outputs):
        pairs = zip(replies, wanted, strict=True)
        assert max(abs(r.values[k] * output.scale - line[k]) for r, line in pairs) <= output.max_error <= max_error
        assert output.low <= min(line[k] for line in wanted) and max(line[k] for line in wanted) <= output.high


def test_the_rule_by_refitting_without_each_sample_in_turn():
    def left_out(counts):
        kept = [t for t in range(16) if counts[t] != LOST]
        while len(kept) > 13:
            fits = {t: np.polyfit(rest := [u for u in kept if u != t], counts[rest], 1, full=True) for t in kept}
            worst = min(kept, key=lambda t: fits[t][1][0])
            if abs(counts[worst] - np.polyval(fits[worst][0], worst)) <= 30:
                break
            kept.remove(worst)
        return kept

    random, seen = np.random.default_rng(1), set()
    with calling(spec({"samples": 16, "skip": 3, "outlier": 30})) as call:
        for _ in range(80):
            counts = np.rint(2000 + 20 * np.arange(16) + random.normal(0, 8, 16)).astype(np.int64)
            counts[random.integers(16, size=3)] += random.integers(-150, 150, 3) * random.integers(2, size=3)
            counts[random.integers(16, size=random.integers(2))] = LOST
            kept, result = left_out(counts), call.fit(counts)
            assert result["out"] == 16 - len(kept)
            assert result["level"] == pytest.approx(
                float(exact_line(counts.tolist(), kept)[0]), abs=call.bounds["level"]
            )
            seen.add(len(kept))
    assert seen == {13, 14, 15, 16}


@pytest.mark.parametrize("step", [100, -1500])
def test_a_step_is_followed_from_one_sample_past_skip_and_settles_within_a_window(step):
    with calling(spec({"samples": 32, "skip": 3, "outlier": 20, "stream": True})) as call:
        call.reply("init")
        moved = []
        for count in [2000] * 32 + [2000 + step] * 32:
            call.reply("push", count)
            moved.append((call("read")[1].get("level", 2000) - 2000) / step)
    assert moved[32:35] == pytest.approx([0] * 3, abs=1e-3) and moved[35] > 0.05
    assert moved[-4:] == pytest.approx([1] * 4, abs=1e-3)


def test_a_stream_fails_only_while_it_holds_too_many_bad_samples():
    with calling(FEATURES["gaps"]) as call:
        call.reply("init")
        results = []
        for t in range(30):
            is_lost = t in (2, 12, 13)
            assert call("push", LOST if is_lost else 10 * t)[0] == (Status.BAD_SAMPLE if is_lost else Status.OK)
            results.append(call("read"))
    assert [status for status, _ in results[11:15]] == [Status.OK, Status.OK, Status.BAD_SAMPLE, Status.OK]
    assert [result["out"] for _, result in results[22:27]] == [2, 2, 1, 0, 0]
    assert [result["level"] for _, result in results[14:]] == pytest.approx(
        range(140, 300, 10), abs=call.bounds["level"]
    )


def test_a_spike_in_one_signal_takes_its_frame_from_both():
    outputs = {"v": "v.intercept", "i": "i.intercept", "out": "skipped()"}
    with calling(
        spec({"samples": 8, "skip": 2, "outlier": {"v": 10}}, {"degree": 0}, outputs, signals=PHASES)
    ) as call:
        frames = np.array([[100, 48]] * 8)
        frames[3], frames[5, 1] = (900, 4000), 748
        assert call.fit(frames.ravel()) == pytest.approx({"v": 20, "i": 19, "out": 1}, abs=0.01)


def test_the_reference_catches_a_kernel_whose_limit_is_off_by_a_fiftieth():
    right, wrong = (mcufit.load(spec({"samples": 16, "skip": 2, "outlier": limit})) for limit in (500, 510))
    twin = wrong.oracle
    twin.expect = right.oracle.expect
    assert not verdict_of(replace(right, files=wrong.files, make_oracle=lambda: twin), HARD[2:3]).passed


def test_a_small_residual_with_great_leverage_beats_a_larger_one_that_comes_later():
    x = np.array([48, 0, 0, *[1, -1] * 100])
    counts = 2000 + np.array([100, 30, 280, *[-26, 22] * 100])
    window = {"variables": {"x": x.tolist()}, "skip": 1, "outlier": 20}
    with calling(spec(window, {"terms": {"gain": "x"}}, {"gain": "gain"})) as call:
        assert call.fit(counts)["gain"] == pytest.approx(-24, abs=call.bounds["gain"])
