"""Windows with several signals, which between them take every route through the generator."""

from copy import deepcopy

SIGNED, UNSIGNED = {"range": [-2048, 2047]}, {"range": [0, 4095]}
VOLTS, AMPS = SIGNED | {"scale": 0.2, "unit": "V"}, SIGNED | {"scale": 0.02, "unit": "A"}
METER_OUTPUTS = {
    "hz": {"value": "min(max(v.frequency(), 44), 56)", "resolution": 0.001, "max_error": 0.0015},
    "volts": {"value": "v.rms()", "max_error": 0.04},
    "amps": {"value": "i.rms()", "max_error": 0.004},
    "watts": {"value": "power(v, i)", "max_error": 1},
    "vars": {"value": "reactive_power(v, i)", "max_error": 1},
    "power_factor": {"value": "watts / (volts * amps)", "range": [-1, 1]},
}


def meter(frequency=50, samples=96, orders=(1, 3, 5, 7), delay=0, outputs=METER_OUTPUTS):
    return {
        "window": {"samples": samples, "rate": 2400, "time_unit": "s"},
        "signals": {"v": VOLTS, "i": AMPS | {"delay": delay}},
        "model": {"harmonics": {"frequency": frequency, "orders": list(orders)}},
        "outputs": deepcopy(outputs),
    }


SPECS = {
    "meter": meter(47.3, 68, (1,)),
    "axes": {
        "window": {"samples": 12, "stream": True},
        "signals": {
            "x": SIGNED,
            "y": SIGNED | {"scale": 2},
            "z": {"range": [-500, 3000], "missing": [7], "delay": 0.25},
        },
        "model": {"degree": 1},
        "parameters": {"goal": SIGNED},
        "outputs": {
            "x_rate": "x.slope(last)",
            "y_rate": "y.slope(last)",
            "size": "hypot(x.fit(last), y.fit(last), z.fit(last))",
            "gap": "x.fit(last) - z.fit(last) + goal",
            "noise": "stderr(z.c1)",
            "left": {"value": "z.time_to(goal)", "direction": "rising", "horizon": 100},
        },
    },
    "wide": {
        "optimize": "size",
        "window": {"samples": 20, "rate": 20, "stride": 4, "stream": True, "weights": "1 + t"},
        "signals": {
            "a": {"range": [0, 2**24 - 1], "scale": -0.001, "offset": 5},
            "idle": {"range": [0, 9]},
            "b": {"range": [-(2**17), 2**17], "delay": -0.01},
        },
        "model": {"degree": 1, "harmonics": {"frequency": 2.2}},
        "outputs": {"both": "power(b, a)", "own": "power(b, b)", "f": {"value": "b.frequency()", "range": [2, 3]}},
    },
    "long": {
        "window": {"samples": 150, "rate": 3750, "stream": True},
        "signals": {"a": UNSIGNED, "b": UNSIGNED, "c": {"range": [0, 65535]}},
        "model": {"harmonics": {"frequency": 50}},
        "outputs": {"a": "a.rms()", "b": "b.rms()", "ab": "power(a, b)", "ac": "power(a, c)", "lag": "c.phase(1)"},
    },
    "paired": {
        "window": {"samples": 8, "stream": True},
        "signals": {"v": VOLTS, "i": AMPS | {"checked": False}},
        "model": {"harmonics": {"frequency": 0.125}},
        "outputs": {"volts": "v.rms()", "watts": "power(v, i)"},
    },
    "stereo": {
        "window": {"samples": 70},
        "signals": {"left": UNSIGNED, "right": UNSIGNED},
        "model": {"degree": 1},
    },
    "coefficients": {
        "window": {"samples": 9},
        "signals": {"x": SIGNED, "y": SIGNED, "z": SIGNED},
        "model": {"degree": 2},
    },
    "only": {
        "window": {"samples": 24, "stream": True},
        "signals": {"v": UNSIGNED},
        "model": {"harmonics": {"frequency": 0.1}},
        "outputs": {"size": "v.amplitude(1)", "all": "v.rms()"},
    },
    "lone": {
        "window": {"samples": 32, "rate": 1600},
        "signal": VOLTS | {"delay": 1e-3},
        "model": {"harmonics": {"frequency": 50, "orders": [1, 3]}},
        "outputs": {"hz": {"value": "frequency()", "range": [45, 55]}, "angle": "phase(1)", "now": "fit(last)"},
    },
}
