"""Kernels of every kind and feature."""

from functools import cache

import mcufit
from tests.online.specs import SHAPES as ONLINE
from tests.signals.specs import SPECS as SIGNALS
from tests.skipping.specs import FEATURES
from tests.support import ALL_CASES, ROOT
from tests.trained.curves import SHAPES as TRAINED
from tests.trained.curves import variant
from tests.varying.specs import SPECS as VARYING
from tests.window.specs import random_spec, spec

BENCHMARKS = ROOT / "benchmarks" / "specs"
SIXTEEN_BITS = {"range": [-32768, 32767]}
MAINS = {"harmonics": {"frequency": "1 / 24", "orders": [1, 3]}}
POWER = {"a": "amplitude(3)", "rms": "rms()", "angle": "phase(1)", "thd": "thd()", "noise": "residual_rms()"}
FILLING = {
    "level": "fit(last)",
    "wait": {"value": "time_to(target)", "direction": "rising", "horizon": 500},
    "r2": "r_squared()",
}
TARGET = {"parameters": {"target": {"range": [0, 4095]}}}

WINDOWS = {
    "mean": spec({"samples": 8, "stream": True}, range=[0, 5000]),
    "smoother": spec({"samples": 25, "stream": True}, {"degree": 2}, {"y": "fit(middle)"}, **SIXTEEN_BITS),
    "bytes": spec({"samples": 9, "stream": True}, {"degree": 1}, range=[-128, 127], type="int8", missing=[5]),
    "interleaved": spec({"samples": 24, "stride": 3}, MAINS, checked=False),
    "power": spec({"samples": 24, "stream": True}, MAINS, POWER, **SIXTEEN_BITS),
    "wide_power": spec(48, MAINS, POWER, range=[-(2**23), 2**23 - 1]) | {"optimize": "size"},
    "filling": spec({"samples": 40, "stream": True}, {"degree": 1}, FILLING) | TARGET,
    "settling": spec(120, {"degree": 1, "terms": {"decay": "exp(-t / 30)"}}, range=[0, 2**24 - 1]),
    "wide_cubic": spec({"samples": 100, "stream": True}, {"degree": 3}, range=[0, 2**32 - 1]),
    "axes": SIGNALS["axes"],
    "paired": SIGNALS["paired"],
    "left_out": FEATURES["weighted"],
    "tuned_meter": VARYING["small_meter"],
    "tuned_decay": VARYING["no_intercept"],
    **{f"random{seed}": random_spec(seed, longest=120) for seed in range(8)},
}
SPECS = {
    **{
        name: BENCHMARKS / f"{name}.toml"
        for name in ("trend24", "harmonics24", "uneven16", "trend256", "loadcell100", "scale32")
    },
    **{path.stem: path for path in sorted((ROOT / "tests" / "golden" / "specs").glob("expression_*.toml"))},
    **{name: tables | {"name": name} for name, tables in WINDOWS.items()},
    **{f"online_{name}": tables | {"name": f"online_{name}"} for name, tables in ONLINE.items()},
    **{f"trained_{name}": variant(tables, name=f"trained_{name}") for name, tables in TRAINED.items()},
    **{
        f"small_{name}": variant(TRAINED[name], name=f"small_{name}", optimize="size", checked=False)
        for name in ("ninth_degree", "even_pieces", "wide_pieces")
    },
}
SOME = list(SPECS)[:: 1 if ALL_CASES else 3]  # for the tools that are slow on each kernel


@cache
def kernel(name, header_only=False):
    return mcufit.load(SPECS[name], header_only=header_only)


@cache
def portable(name):
    return mcufit.load(SPECS[name], portable=True)
