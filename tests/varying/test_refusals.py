"""What cannot have a parameter in its model says why."""

import re

import pytest

import mcufit
from tests.varying.specs import DECAY, MAINS, SIGNED, TAU, tuned_meter, window

WAVES = {"harmonics": {"frequency": "mains"}}
RATE = {"samples": 24, "rate": 600}


def refusal(spec):
    with pytest.raises(mcufit.McufitError) as caught:
        mcufit.load(spec | {"name": "refused"})
    return str(caught.value)


@pytest.mark.parametrize(
    ("spec", "terms", "value"),
    [
        (window(12, SIGNED, {"terms": {"a": "exp(-t / tau)", "b": "exp(-t / 7.3)"}}, TAU, {}), "a, b cannot", 7.3),
        (
            window(12, SIGNED, {"terms": {"a": "exp(-t / tau)", "b": "exp(-t / 7.305)"}}, TAU, {}),
            "a, b cannot",
            7.305,
        ),
        (window({"samples": 16, "rate": 103}, SIGNED, WAVES, MAINS, {}), "1 vanishes", 51.5),
        (
            window(
                {"samples": 16, "rate": 200},
                SIGNED,
                {"harmonics": {"frequency": "mains", "orders": [1, 3]}},
                MAINS,
                {},
            ),
            "cannot be told apart",
            50,
        ),
        (
            window(RATE, SIGNED, WAVES, {"mains": {"range": [1, 5000], "scale": 0.01}}, {}),
            "intercept, cos1 cannot",
            0.01,
        ),
    ],
)
def test_terms_that_cannot_be_told_apart_are_named_with_the_value(spec, terms, value):
    message = refusal(spec)
    assert terms in message
    assert float(re.search(r" = (\d+\.?\d*)", message)[1]) == pytest.approx(value, abs=0.02)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (window(12, SIGNED, DECAY, {"tau": {"range": [0, 90]}}, {}), "undefined at tau = 0"),
        (
            window(12, SIGNED, {"terms": {"a": "exp(-t / tau) * k"}}, TAU | {"k": {"range": [1, 2]}}, {}),
            "both tau and k",
        ),
        (window(12, SIGNED, DECAY, TAU | {"k": {"range": [1, 2]}}, {}), "no output uses it"),
        (window(RATE, SIGNED, {"harmonics": {"frequency": "main"}}, MAINS, {}), "unknown parameter 'main'"),
        (window(RATE, SIGNED, {"harmonics": {"frequency": "2 * mains"}}, MAINS, {}), "parameter's name alone"),
        (window(RATE, SIGNED, WAVES, {"mains": {"range": [0, 60]}}, {}), "goes down to 0"),
        (
            window(RATE, SIGNED, {"harmonics": {"frequency": "period"}}, {"period": MAINS["mains"]}, {}),
            "means something",
        ),
        (window(2, SIGNED, DECAY, TAU, {"a": "stderr(decay)"}), "more samples than terms"),
        (window(24, SIGNED, WAVES, MAINS, {}), "needs the rate"),
        (window(2000, SIGNED, DECAY, TAU, {}), "past the limit of 1024"),
        (window(1000, SIGNED, DECAY | {"degree": 3}, TAU, {}), "5000 weights, past the limit of 4096"),
        (window(12, {"range": [0, 2**30]}, DECAY, TAU, {}), "limit of 26 bits"),
        (
            tuned_meter(48, (1, 3)) | {"window": {"samples": 48, "rate": 1200, "weights": "1 + t"}},
            "limit of 64 KiB",
        ),
        (
            window({"times": [9e5, 9e5 + 0.004, 9e5 + 0.009, 9e5 + 0.015]}, SIGNED, WAVES, MAINS, {}),
            "limit of 64 pieces",
        ),
        (window(12, SIGNED, DECAY, TAU, {"a": {"value": "decay", "max_error": 1e-17}}), "cannot be met"),
        (window(12, SIGNED, DECAY, TAU, {"a": "frequency()"}), "needs the fundamental"),
        (window(RATE | {"samples": 4}, SIGNED, WAVES, MAINS, {"a": "frequency()"}), "already explain"),
        (window(12, SIGNED, DECAY, TAU, {"a": "time_to(5)"}), "needs a straight line"),
        (window({"samples": 12, "skip": 1}, SIGNED, DECAY, TAU, {}), "parameter"),
        ({"online": {"samples": 9}, "inputs": {"x": SIGNED}, "signal": SIGNED, "model": WAVES}, "only a window's"),
    ],
)
def test_the_cause_is_named(spec, words):
    assert words in refusal(spec)


def test_a_default_gives_way_to_the_limit_on_tables():
    """The finest words would need too much flash, and those before them nearly meet the default."""
    keys = {"samples": 48, "rate": 1200, "weights": "1 + t"}
    waves = {"harmonics": {"frequency": "mains", "orders": [1, 3]}}
    mains = {"mains": {"range": [45000, 55000], "scale": 0.001}}
    spec = window(keys, {"range": [-2047, 2047]}, waves, mains, {"angle": "atan2(phase(1), cos3)"})
    assert mcufit.load(spec).outputs[0].max_error < 0.001
