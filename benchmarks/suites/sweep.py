"""Seeded windows that nothing was tuned to, worst cells first."""

import math
import random
from itertools import accumulate
from typing import Any, NamedTuple

from benchmarks.cells import Cell, Spec, sample_count, unchecked
from benchmarks.report import Report, Selection, ratio_targets, short, times
from benchmarks.window_peers import rivals

_KINDS = ("polynomial", "cycles", "polynomial", "partial", "dense")
_TARGETS_FROM = 16  # samples
_WIDEST_FOR_Q15 = 14  # bits of the samples, where weights are not small whole numbers


class Window(NamedTuple):
    spec: Spec
    needs_wide_weights: bool


def draw(seed: int, number: int) -> Window:
    """The sweep's window of that number. Its name says what it is: `cycles3_n48_u12` has three harmonics."""
    rng = random.Random(f"{seed} {number}")
    kind = _KINDS[number % len(_KINDS)]
    samples = round(math.exp(rng.uniform(math.log(5), math.log(4096))))
    bits, signed = rng.choice((8, 10, 12, 12, 14, 16, 16, 18, 20, 24)), rng.random() < 0.5
    low = -(1 << bits - 1) if signed else 0
    spec: dict[str, Any] = {"window": {"samples": samples}, "signal": {"range": [low, low + (1 << bits) - 1]}}
    if kind == "polynomial":
        order = rng.randint(1, min(5, samples - 2))
        at = rng.choice(("last", "middle", "last + period"))
        outputs = {"level": f"fit({at})", "rate": f"slope({at})", "bend": f"derivative(2, {at})"}
        spec["model"] = {"degree": order}
        spec["outputs"] = dict(list(outputs.items())[: rng.randint(1, min(3, order + 1))])
    elif kind == "dense":
        order = rng.randint(1, min(2, samples - 3))
        steps = [rng.randint(5, 15) for _ in range(samples)]
        spec["window"] = {"times": list(accumulate(steps))}
        decays = {f"decay{i}": f"exp(-t * {2 * 3**i} / {sum(steps)})" for i in range(order)}
        spec["model"] = {"degree": 1, "terms": decays}
    else:
        cycles = rng.randint(1, min(4, max(1, samples // 16)))
        possible = [h for h in range(2, 8) if 2 * h * (cycles + 1) < samples]
        orders = [1, *sorted(rng.sample(possible, rng.randint(0, min(2, len(possible)))))]
        order, percent = len(orders), 100 * cycles + (rng.randint(10, 90) if kind == "partial" else 0)
        spec["model"] = {"harmonics": {"frequency": f"{percent} / {100 * samples}", "orders": orders}}
    spec["name"] = f"{kind}{order}_n{samples}_{'s' if signed else 'u'}{bits}"
    return Window(spec, kind != "polynomial" and bits > _WIDEST_FOR_Q15)


def run(selection: Selection) -> Report:
    drawn = (draw(selection.seed, number) for number in range(selection.windows))
    windows = {window.spec["name"]: window for window in drawn}
    rows, over_cmsis, over_loop = {}, {}, {}
    for pair in selection.pairs(windows):
        name, core = pair
        spec, needs_wide_weights = windows[name]
        ours = Cell(name, unchecked(spec), core).counts()
        cmsis, loop, cmsis_flash = rivals(spec, core, wide_weights=needs_wide_weights)
        gains = cmsis / ours.time, loop / ours.time
        if sample_count(spec) >= _TARGETS_FROM:
            over_cmsis[pair], over_loop[pair] = gains
        row = name, short(core), ours.time, times(gains[0]), times(gains[1]), ours.flash, cmsis_flash
        rows[row] = min(gains[0] / 2.5, gains[1])  # how near it is to missing either target
    return Report(
        f"A sweep of {len(windows)} windows from seed {selection.seed}, with no range check, worst cells first",
        ("Window", "Core", "Modelled cycles", "Gain over CMSIS-DSP", "Over the loop", "Flash", "CMSIS-DSP flash"),
        sorted(rows, key=rows.__getitem__),
        [
            *ratio_targets(f"From {_TARGETS_FROM} samples, gain over CMSIS-DSP", over_cmsis, mean=5, each=2.5),
            *ratio_targets(f"From {_TARGETS_FROM} samples, gain over the loop", over_loop, mean=3, each=1),
        ],
        rows_in_docs=12,
    )
