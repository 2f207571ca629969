"""Specs for the window tests: small ones by hand, and seeded random ones."""

import random
from fractions import Fraction

import mcufit
from mcufit.toolchain.host import host_runner

TABLE = ["trend24", "quadratic24", "harmonics24", "relay24", "uneven16", "savgol25", "trend256", "loadcell100"]


def spec(window, model=None, outputs=None, **signal):
    window = {"samples": window} if isinstance(window, int) else window
    tables = {"window": window, "signal": {"range": [0, 4095], **signal}, "model": model or {}}
    return tables | ({"outputs": outputs} if outputs else {})


def fitted(tables, samples):
    """The compiled C's status and exact physical values."""
    kernel = mcufit.load(tables, portable=True)  # the host runs no other path
    with host_runner(kernel) as host:
        (reply,) = host.run([mcufit.Call("fit", (samples,))])
    values = {o.name: field * o.scale for o, field in zip(kernel.outputs, reply.values, strict=False)}
    return mcufit.Status(reply.status), values, {o.name: o.max_error for o in kernel.outputs}


def assert_fit(tables, samples, **expected):
    status, values, bounds = fitted(tables, samples)
    assert status == mcufit.Status.OK
    for name, value in expected.items():
        assert abs(values[name] - Fraction(value)) <= bounds[name], name


def random_signal(rng):
    bits = rng.choice([8, 8, 10, 12, 12, 12, 14, 15, 16, 16, 18, 24, 31, 32])
    low, high = rng.choice([(0, 2**bits - 1), (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)])
    if rng.random() < 0.3:
        low, high = low + rng.randrange(2 ** (bits - 2)), high - rng.randrange(2 ** (bits - 2))
    signal = {"range": [low, high], "checked": rng.random() < 0.7}
    if bits == 8 and rng.random() < 0.6:
        signal["type"] = "int8" if low < 0 else "uint8"
    if signal["checked"] and rng.random() < 0.25:
        signal["missing"] = [rng.choice([low, high, rng.randint(low, high)])]
    if rng.random() < 0.6:
        signal |= {"scale": rng.choice(["3.3 / 4095", -0.25, 1e-6, 700]), "offset": rng.choice([0, 0, -40, 1.65])}
    return signal


def random_spec(seed, longest=300):
    rng = random.Random(seed)
    length = rng.choice([rng.randint(7, 40), rng.choice([16, 24, 32, 48, 64]), rng.randint(41, longest)])
    window, kind = {"samples": length}, rng.choice(["polynomial", "polynomial", "harmonics", "dense"])
    outputs = {
        "level": "fit(last + 1)",
        "rate": "60 * slope(middle)",
        "bend": "derivative(2, first) - fit(middle)",
    }
    outputs = {name: outputs[name] for name in rng.sample(sorted(outputs), rng.randint(1, 3))}
    if kind == "polynomial":
        model = {"degree": rng.choice([0, 1, 1, 1, 2, 2, 3, 5])}
        outputs = outputs if model["degree"] else {"level": "fit(last)"}
        window["period"] = rng.choice([1, 0.01, "pi"])
    elif kind == "harmonics":
        cycles = rng.choice([1, 1, 2, 3, 1.3]) if length > 24 else 1
        orders = rng.choice([[1], [1, 3], [1, 2]])
        model, outputs = {"harmonics": {"frequency": f"{cycles} / {length}", "orders": orders}}, None
    else:
        model = {"degree": 1, "terms": {"decay": f"exp(-(t - first) / {length / 4})"}}
        window = {"times": sorted(round(k + rng.random(), 2) for k in range(length))}
        if rng.random() < 0.3:
            window["weights"] = "1 + t"
    if rng.random() < 0.15:
        model["ridge"] = 0.5
    if rng.random() < 0.15:
        window["stride"] = rng.choice([2, 3])
    if outputs and rng.random() < 0.2:
        name = next(iter(outputs))
        outputs[name] = {"value": outputs[name], "resolution": rng.choice([0.001, 0.5])}
    tables = spec(window, model, outputs, **random_signal(rng))
    return tables | {"name": f"random{seed}", "optimize": rng.choice(["speed", "speed", "size"])}
