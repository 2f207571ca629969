"""Windows that leave samples out: one for each feature, and any number drawn at random."""

from random import Random

LINE = {"degree": 1}
MAINS = {"harmonics": {"frequency": "1 / 24", "orders": [1, 3]}}
ENDS = {"level": "fit(last)", "rate": "slope(last)", "out": "skipped()"}
TWELVE_BITS = {"range": [0, 4095]}
PHASES = {
    "v": {"range": [-2047, 2047], "scale": 0.2},
    "i": {"range": [0, 4095], "scale": -0.01, "offset": 20.48, "delay": 0.3},
}


def spec(window, model=LINE, outputs=ENDS, signal=TWELVE_BITS, **tables):
    signals = {} if "signals" in tables else {"signal": signal}
    return {"name": "fit", "window": window, "model": model, "outputs": outputs, **signals, **tables}


FEATURES = {
    "gaps": spec({"samples": 12, "skip": 2, "stream": True}),
    "spikes": spec(
        {"samples": 25, "skip": 2, "outlier": 40, "stream": True, "stride": 2},
        {"degree": 2},
        {"y": "fit(middle)", "r2": "r_squared()", "doubt": "stderr(slope(last))", "share": "skipped() / 25"},
    ),
    "weighted": spec(
        {"samples": 20, "skip": 1, "outlier": 3, "weights": "sin(pi * t / 20)**2"},
        {"terms": {"decay": "exp(-t / 7)"}, "ridge": 0.001},
        {"height": {"value": "decay", "max_error": 1e-6}, "noise": "residual_rms()"},
        {"range": [0, 2**32 - 2], "scale": 1e-6},
    ),
    "frames": spec(
        {"samples": 30, "skip": 2, "outlier": {"v": 20, "i": 0.5}, "stream": True},
        MAINS,
        {"watts": "power(v, i)", "volts": "v.rms()", "angle": "i.phase(1)", "out": "skipped()"},
        signals=PHASES,
    ),
}


def _signal(random):
    bits = random.choice([8, 12, 12, 16, 24, 31])
    low = random.choice([0, -(2 ** (bits - 1)), 100])
    signal = {"range": [low, low + 2**bits - 2], "scale": random.choice([1, 1, 0.0025, -0.3])}
    signal |= random.choice([{}, {}, {"offset": 1.7}, {"missing": [low + 5]}])
    return signal


def random_spec(seed):
    random = Random(seed)
    length, skip = random.choice([(12, 1), (24, 2), (33, 3), (70, 4), (200, 8)])
    window = {"samples": length, "skip": skip, "stream": random.random() < 0.5}
    window |= random.choice(
        [
            *[{}] * 4,
            {"stride": 3},
            {"weights": f"sin(pi * (t + {random.choice([0, 1])}) / {length + 1})**2"},
            {"times": [k + random.randrange(10) / 16 for k in range(length)]},
        ]
    )
    waves = {
        "harmonics": {"frequency": f"{random.choice([1, 1.3, 2])} / {length}", "orders": [1, 2][: 1 + (skip > 1)]}
    }
    decay = {"terms": {"decay": f"exp(-t / {length})"}}
    bare = {"degree": 1, "intercept": False}
    model = random.choice([{"degree": 0}, LINE, LINE, {"degree": 2}, waves, waves | LINE, decay, bare])
    choices = ["fit(last)", "fit(middle) - 3", "residual_rms()", "r_squared()", "rms()", "stderr(fit(last))"]
    choices += ["amplitude(1)", "phase(1)", "rms()"] * ("harmonics" in model) + ["slope(last)"] * (model == LINE)
    values, tables = random.sample(choices, random.choice([1, 1, 2, 3])), {"signal": (signal := _signal(random))}
    limit = abs(signal["scale"]) * max(6, (signal["range"][1] - signal["range"][0]) * 2 ** random.uniform(-16, -3))
    if random.random() < 0.25:
        tables = {
            "signals": {
                "a": signal,
                "b": signal | {"scale": 2, "delay": random.choice([0, 0.4]) * (model != bare)},
            }
        }
        values = [each.replace("(fit", "(b.fit") if "stderr" in each else f"a.{each}" for each in values]
        values += random.choice([["b.fit(first)"], ["power(a, b)"] * (signal["range"][1] < 2**25), []])
        limit = {"a": limit, "b": 3 * limit / abs(signal["scale"])}
    elif random.random() < 0.15 and "missing" not in signal:
        signal["checked"], window["outlier"] = False, limit
    window |= {"outlier": limit} if random.random() < 0.7 else {}
    outputs = {f"out{k}": value for k, value in enumerate(values + ["skipped()"] * random.choice([0, 1]))}
    model = model | ({"ridge": 0.01} if random.random() < 0.1 and "signal" in tables else {})
    return spec(window, model, outputs, **tables, optimize=random.choice(["speed", "speed", "size"]))
