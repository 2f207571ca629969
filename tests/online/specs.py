"""Specs for the tests: a few by name, and any number from a seed."""

from random import Random

import mcufit
from mcufit.kernel import Call
from mcufit.toolchain.host import host_runner

TWELVE_BITS = {"range": [0, 4095]}
METER = {
    "name": "meter",
    "online": {"samples": 24, "lead": 1},
    "inputs": {
        "current": {"range": [0, 4095], "scale": "0.01", "unit": "A"},
        "voltage": {"range": [2000, 2700], "scale": "0.1", "unit": "V"},
    },
    "signal": {"range": [0, 4095], "scale": "0.0025", "unit": "kW"},
}
RANGES = [(0, 4095), (2000, 2700), (-32768, 32767), (0, 255), (-8388608, 8388607), (0, 2**32 - 1), (-3, 4)]
RANGES += [(10**9, 10**9 + 1000), (-(2**31), 2**31 - 2), (-900, -100)]


def line(online, outputs=("intercept", "x"), x=TWELVE_BITS, signal=TWELVE_BITS, **tables):
    """A straight line in one input."""
    outputs = outputs if isinstance(outputs, dict) else {name: name for name in outputs}
    return {"name": "line", "online": online, "inputs": {"x": x}, "signal": signal, "outputs": outputs, **tables}


EVERYTHING = {
    "y": "prediction",
    "rate": "slope()",
    "rms": "residual_rms()",
    "wait": "time_to(level)",
    "n": "rows()",
}
TIMED = {"x": {"clock": True, "span": 60000}, "signal": {"range": [-(2**23), 2**23 - 1]}}
LEVEL = {"level": TWELVE_BITS}
SHAPES = {
    "meter": METER,
    "mean": {"online": {"total": 9}, "signal": {"range": [-128, 127], "type": "int8"}},
    "timed": line({"samples": 6, "lead": 2}, EVERYTHING, **TIMED, parameters=LEVEL),
    "fading": line({"forgetting": "0.8"}, EVERYTHING, **TIMED, parameters=LEVEL),
    "fading_plane": METER | {"online": {"forgetting": "0.8"}},
    "fading_long": {
        "online": {"forgetting": "0.9"},
        "inputs": {"x": {"range": [0, 65535], "min_spread": 9}, "z": TWELVE_BITS},
        "signal": {"range": [0, 65535]},
    },
    "fading_six": {
        "online": {"forgetting": "0.9"},
        "inputs": dict.fromkeys("abcde", TWELVE_BITS),
        "signal": TWELVE_BITS,
    },
    "cubic": line({"total": 9}, ["prediction", "c3"], model={"degree": 3}),
    "quintic": line({"samples": 6}, ["prediction"], model={"degree": 5, "ridge": 2}),
    "small": line({"samples": 6}, EVERYTHING, **TIMED, parameters=LEVEL, optimize="size"),
    "computed": {
        "online": {"samples": 9},
        "inputs": {
            "x": {"range": [1, 4095], "min_spread": 9},
            "z": TWELVE_BITS,
            "n": {"range": [0, 255], "weight": True},
        },
        "signals": {"a": TWELVE_BITS, "b": {"value": "log(x) + sqrt(x) + 1 / x"}},
        "outputs": {"y": "a.prediction", "rate": {"value": "b.x", "max_stderr": 1}},
    },
    "only_rows": line(
        {"samples": 6}, {"n": "rows()"}, x={"range": [0, 65535]}, parameters=LEVEL, model={"degree": 0}
    ),
}


def pushes(*rows):
    return [Call("push", (tuple(row[:-1]), row[-1])) for row in rows]


def session(rows, *points):
    """Start, push the rows, solve, and predict at each point."""
    return [Call("init"), Call("model_clear"), *pushes(*rows), Call("solve"), *map(predict, points)]


def predict(point):
    return Call("predict", (tuple(point),))


def on_host(tables, calls):
    """The kernel, and its C's replies."""
    kernel = mcufit.load(tables)
    with host_runner(kernel) as runner:
        return kernel, list(runner.run(calls))


def values(kernel, reply):
    assert reply.status == 0
    return [float(field * output.scale) for field, output in zip(reply.values, kernel.outputs, strict=True)]


def random_spec(seed):
    random = Random(seed)
    pick = random.choice

    def channel():
        low, high = pick(RANGES)
        table = {"range": [low, high], "scale": pick([1, "0.01", "3.3 / 4095", "-0.25", 40])}
        return table | pick([{}, {}, {"offset": "-12.5"}, {"missing": [(low + high) // 2]}])

    inputs = {name: channel() for name in "abcd"[: pick([0, 1, 1, 1, 1, 2, 2, 3, 4])]}
    if inputs and random.random() < 0.35:
        inputs["a"] = {"clock": True, "span": pick([100, 60000, 2**31 - 1]), "scale": pick([1, "0.001"])}
    model = {"intercept": not inputs or random.random() < 0.75, "ridge": pick([0, 0, 0, "0.5", 1000])}
    names = list(inputs)
    if len(inputs) == 1 and random.random() < 0.4:
        model["degree"] = pick([2, 2, 3, 4])
        names = [f"c{power + 1}" for power in range(model["degree"])]
    elif len(inputs) > 1 and random.random() < 0.5:
        choices = {"la": "a", "lb": "b", "ab": "a * b", "aa": "a**2", "bb": "(b - 3)**2 / 7", "aab": "a**2 * b"}
        model["terms"] = dict(random.sample(sorted(choices.items()), pick([1, 2, 3, 5])))
        names = list(model["terms"])
    names += ["intercept"] * model["intercept"]
    rows = len(names) + pick([0, 3, 20, 300])
    online = pick([{"samples": rows}, {"total": rows}, {"forgetting": pick(["0.5", "0.9", "0.99", "0.9999"])}])
    online |= {"lead": pick([0, 0, 1, 3])} if inputs else {}
    spec = {"name": f"fit{seed}", "online": online, "inputs": inputs, "signal": channel(), "model": model}
    if random.random() < 0.25:
        return spec

    offers = {"prediction": "prediction", "rms": "residual_rms()", "rows": "rows()", "coefficient": pick(names)}
    offers["mixed"] = f"2 * prediction - {pick(names)} / 3 + 1"
    if len(inputs) == 1:
        offers["slope"] = "slope()"
    outputs = dict(random.sample(sorted(offers.items()), pick([1, 2, 4])))
    if len(inputs) == 1 and "degree" not in model:
        spec["parameters"] = {"level": spec["signal"]}
        outputs["wait"] = {"value": "time_to(level)", "direction": pick(["rising", "falling"])}
    return spec | {"outputs": outputs}
