"""Windows with a parameter in their terms, which between them take every route through the generator."""

from functools import cache

import mcufit
from tests.signals.specs import SIGNED, UNSIGNED, meter

SIXTEEN_BITS, WIDE = {"range": [-32768, 32767]}, {"range": [0, 2**24 - 1]}
MAINS = {"mains": {"range": [44000, 56000], "scale": 0.001, "unit": "Hz"}}
TAU = {"tau": {"range": [400, 2000], "scale": 0.01}}
DECAY = {"terms": {"decay": "exp(-t / tau)"}}
UNEVEN = [0, 1, 2.5, 3, 4.5, 7, 8, 11, 12.5, 16, 19, 24]


def tuned_meter(*arguments, **keys):
    return meter("mains", *arguments, **keys) | {"parameters": MAINS}


def window(samples, signal, model, parameters, outputs):
    keys = samples if isinstance(samples, dict) else {"samples": samples}
    return {"window": keys, "signal": signal, "model": model, "parameters": parameters, "outputs": outputs}


SPECS = {
    "energy": tuned_meter(),
    "small_meter": tuned_meter(20, (1,)) | {"window": {"samples": 20, "rate": 600}},
    "odd": tuned_meter(45, (3, 1), delay=2e-4)
    | {"window": {"samples": 45, "rate": 1500, "stream": True, "stride": 3}},
    "three_phases": {
        "window": {"samples": 24, "rate": 800, "stride": 7},
        "signals": dict.fromkeys(("va", "ia", "vb", "ib", "vc", "ic"), UNSIGNED),
        "model": {"harmonics": {"frequency": "mains"}},
        "parameters": MAINS,
        "outputs": {
            "total": "power(va, ia) + power(vb, ib) + power(ic, vc)",
            "first": {"value": "va.frequency()", "max_error": 0.01},
            "second": {"value": "ia.frequency()", "max_error": 0.01},
            "doubt": "stderr(vb.cos1)",
        },
    },
    "lone": window(
        {"samples": 31, "rate": 1000, "stream": True},
        {"range": [-128, 127], "type": "int8"},
        {"harmonics": {"frequency": "mains", "orders": [1, 2, 8]}},
        MAINS,
        {"level": "intercept", "size": "rms()", "hz": "frequency()"},
    ),
    "tone": window(
        {"samples": 40, "rate": 1000},
        SIXTEEN_BITS | {"scale": -0.5, "offset": 7, "delay": 0.0004, "missing": [5]},
        {"harmonics": {"frequency": "f", "orders": [1, 2]}, "ridge": 0.5},
        {"f": {"range": [-700, -500], "scale": -0.1}},
        {
            "size": "amplitude(1)",
            "whole": "rms()",
            "angle": "phase(1)",
            "thd": "thd()",
            "noise": "residual_rms()",
            "r2": "r_squared()",
            "now": "fit(last) - 2 * sin2",
            "doubt": "stderr(fit(last) - sin2)",
            "rate": "slope(middle)",
        },
    ),
    "fine_tone": window(
        {"samples": 33, "rate": 1000},
        WIDE,
        {"harmonics": {"frequency": "f"}},
        {"f": {"range": [90_000, 110_000], "scale": 0.001}},
        {
            "level": "intercept",
            "size": "rms()",
            "noise": "residual_rms()",
            "f2": {"value": "frequency()", "max_error": 1e-6},
        },
    ),
    "decay": window(
        {"samples": 24, "stream": True},
        UNSIGNED | {"scale": 0.01, "offset": -5, "unit": "V"},
        DECAY,
        TAU | {"ahead": {"range": [0, 100]}},
        {
            "final": "intercept",
            "noise": "residual_rms()",
            "r2": "r_squared()",
            "then": "fit(ahead)",
            "rate": "decay / tau",
            "doubt": "stderr(intercept)",
        },
    ),
    "wide_decay": window(
        {"times": UNEVEN, "weights": "1 + t / 10"},
        WIDE | {"delay": 0.25},
        DECAY | {"degree": 1, "ridge": 0.001},
        TAU,
        {"level": "fit(last)", "rate": "slope(first)", "noise": "residual_rms()", "r2": "r_squared()"},
    ),
    "no_intercept": window(
        10,
        SIGNED | {"scale": 0.3, "offset": 100, "checked": False},
        DECAY | {"intercept": False},
        {"tau": {"range": [1, 9], "checked": False}},
        {"start": "decay", "spread": "rms()", "r2": "r_squared()"},
    )
    | {"optimize": "size"},
    "uneven_meter": tuned_meter(12, (1,), delay=3e-4)
    | {
        "window": {"times": [time / 1000 for time in UNEVEN], "weights": [1, 2, 1, 1, 3, 1, 1, 0, 1, 1, 2, 1]},
        "model": {"degree": 1, "harmonics": {"frequency": "mains"}},
    },
}


@cache
def kernel(name):
    return mcufit.load(SPECS[name] | {"name": name})


def plan_of(built):
    return built.oracle._fit


def planned(name):
    return plan_of(kernel(name))
