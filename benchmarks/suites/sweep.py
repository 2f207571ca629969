"""Seeded windows that nothing was tuned to, worst cells first."""

import math
import random
from typing import Any

import numpy as np

from benchmarks.cells import Cell, Spec, kernel_of, unchecked
from benchmarks.report import Report, Selection, chip_targets, ratio_targets, short, times
from benchmarks.window_peers import cmsis_on_chip, hand_code, real_weights, rivals, rounding_errors
from mcufit.sim.waits import CHIPS

_KINDS = ("polynomial", "cycles", "partial", "decay")
_SAMPLES = 16, 400
_SAMPLE_BITS = 12, 16, 24


def draw(seed: int, number: int) -> Spec:
    """The sweep's window of that number. Its name says what it is: `cycles3_n48_u12` has three harmonics."""
    rng = random.Random(f"{seed} {number}")
    kind = _KINDS[number % len(_KINDS)]
    samples = round(math.exp(rng.uniform(*map(math.log, _SAMPLES))))
    bits, signed = _SAMPLE_BITS[number % len(_SAMPLE_BITS)], rng.random() < 0.5
    low = -(1 << bits - 1) if signed else 0
    spec: dict[str, Any] = {"window": {"samples": samples}, "signal": {"range": [low, low + (1 << bits) - 1]}}
    if kind == "polynomial":
        degree, at = rng.randint(1, 4), rng.choice(("last", "middle", "last + period"))
        outputs = {"level": f"fit({at})", "rate": f"slope({at})", "bend": f"derivative(2, {at})"}
        count = rng.randint(1, min(3, degree + 1))
        spec["model"] = {"degree": degree}
        spec["outputs"] = dict(list(outputs.items())[:count])
        kind += f"{degree}x{count}"
    elif kind == "decay":
        spec["model"] = {"degree": 1, "terms": {"decay": f"exp(-t * {rng.randint(20, 80)} / {10 * samples})"}}
    else:
        whole = 100 * rng.randint(1, min(4, samples // 16))
        percent = whole if kind == "cycles" else rng.choice([p for p in range(80, 241) if p % 100])
        possible = [h for h in range(2, 8) if 2 * h * (percent + 100) < 100 * samples]
        orders = [1, *sorted(rng.sample(possible, rng.randint(0, min(2, len(possible)))))]
        spec["model"] = {"harmonics": {"frequency": f"{percent} / {100 * samples}", "orders": orders}}
        kind += str(len(orders))
    return {"name": f"{kind}_n{samples}_{'s' if signed else 'u'}{bits}", **spec}


def as_accurate_as_peer(spec: Spec) -> Spec:
    """The spec with CMSIS-DSP's worst-case error as `max_error`, wherever that is more than the default."""
    weights = real_weights(spec)
    is_polynomial = spec["model"].keys() == {"degree"}
    defaults = np.linalg.norm(weights, axis=1) / math.sqrt(12) if is_polynomial else np.abs(weights).sum(1) / 2
    values = spec.get("outputs") or {output.name: output.name for output in kernel_of(spec).outputs}
    errors = rounding_errors(weights, *spec["signal"]["range"])
    outputs = {
        name: {"value": value, "max_error": float(f"{error:.4g}")} if error > default else value
        for (name, value), error, default in zip(values.items(), errors, defaults, strict=True)
    }
    return {**spec, "outputs": outputs}


def run(selection: Selection) -> Report:
    drawn = (draw(selection.seed, number) for number in range(selection.windows))
    windows = {spec["name"]: spec for spec in drawn}
    rows, over_cmsis, checked_over_cmsis, over_hand, cold, warm = {}, {}, {}, {}, {}, {}
    for pair in selection.pairs(windows):
        name, core = pair
        spec, peers = as_accurate_as_peer(windows[name]), rivals(windows[name], core)
        ours, checked = (Cell(name, each, core).counts() for each in (unchecked(spec), spec))
        over_cmsis[pair], checked_over_cmsis[pair] = peers.cmsis / ours.time, peers.cmsis / checked.time
        over_hand[pair] = hand_code(windows[name], core).counts.time / ours.time
        if core in CHIPS:
            cmsis = cmsis_on_chip(windows[name], core)
            cold[pair], warm[pair] = cmsis.cold / ours.on_chip.cold, cmsis.warm / ours.on_chip.warm
        columns = over_cmsis, checked_over_cmsis, cold, over_hand
        gains = (times(each[pair]) if pair in each else "" for each in columns)
        rows[pair] = name, short(core), ours.time, *gains, ours.flash, peers.cmsis_flash
    return Report(
        f"A sweep of {len(windows)} windows from seed {selection.seed}, worst cells first",
        (
            "Window",
            "Core",
            "Modelled cycles",
            "Gain over CMSIS-DSP",
            "With the range check",
            "With wait states, cold",
            "Over hand code",
            "Flash",
            "CMSIS-DSP flash",
        ),
        [rows[pair] for pair in sorted(rows, key=over_cmsis.__getitem__)],
        [
            *ratio_targets("Gain over CMSIS-DSP", over_cmsis, mean=3, each=1.75),
            *ratio_targets("The same, with the range check on mcufit alone", checked_over_cmsis, mean=2.6, each=1),
            *ratio_targets("Gain over hand code", over_hand, mean=1.75, each=1),
            *chip_targets(cold, warm),
        ],
        worst_rows=12,
    )
