"""Streams, rings and the block filter."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.cells import Cell, Spec, beside_peers, kernel_of, named_spec, with_window
from benchmarks.report import Report, Selection, Target, ratio_targets, short, times
from benchmarks.stream_peers import fir_rival, ring_rivals
from benchmarks.window_peers import real_weights
from mcufit.errors import McufitError
from mcufit.kernel import Call
from mcufit.oracle.window.oracle import TYPICAL_BLOCK

RINGS = ("trend24", "savgol25", "relay24", "harmonics24", "trend256")
LIMITS = {"cortex-m0plus": 140, "cortex-m4": 90}


def _smoother(samples: int, largest: int, **model: object) -> Spec:
    """A filter from int16 to int16, as `arm_fir_q15` is."""
    return {
        "name": "smoother",
        "window": {"samples": samples, "stream": True},
        "signal": {"range": [-largest - 1, largest], "checked": False},
        "model": model,
        "outputs": {"smooth": {"value": "fit(middle)", "type": "int16", "resolution": 1}},
    }


STREAMS = {
    "trend256": with_window(named_spec("trend256"), stream=True),
    "trend4096": with_window(named_spec("trend256"), stream=True, samples=4096),
    "relay24": with_window(named_spec("relay24"), stream=True),
}
FILTERS = {
    "savgol11, 12 bits": _smoother(11, 2047, degree=2),
    "savgol25, 16 bits": _smoother(25, 32767, degree=2),
    "savgol101, 16 bits": _smoother(101, 32767, degree=2),
    "phasor24, 12 bits": _smoother(24, 2047, harmonics={"frequency": "1/24"}),
}
RECORDED = [
    Cell(f"{name}, streamed", specs[name], core)
    for specs in (STREAMS, FILTERS)
    for name, core in Selection().pairs(specs)
]


def run(selection: Selection) -> Report:
    rows: list[tuple[object, ...]] = []
    targets = []
    for name, core in selection.pairs(STREAMS):
        cell = Cell(f"{name}, streamed", STREAMS[name], core)
        push, read = cell.counts("push").time, cell.counts("read").time
        rows.append(("`push` + `read`", name, short(core), f"{push} + {read}", "", "", ""))
        if name == "trend256" and core in LIMITS:
            goal = f"`push` + `read`, {name}, {short(core)}: ≤ {LIMITS[core]} cycles"
            targets.append(Target(goal, str(push + read), push + read <= LIMITS[core]))
    for what, measured, least in (("`fit_ring`", _rings(selection), 2), ("`filter`", _filters(selection), 2.5)):
        gains = {}
        for name, core, ours, theirs, errors in measured:
            gains[name, core] = theirs / ours
            rows.append((what, name, short(core), f"{ours:.4g}", f"{theirs:.4g}", times(theirs / ours), errors))
        targets += ratio_targets(f"{what} over CMSIS-DSP", gains, mean=least, each=least)
    title = (
        f"Streams; rings that wrap in the middle, beside CMSIS-DSP in q15 with no range check; and blocks of "
        f"{TYPICAL_BLOCK} beside `arm_fir_q15`, for each sample"
    )
    header = ("Call", "Spec", "Core", "Modelled cycles", "CMSIS-DSP", "Gain", "Worst error seen, counts")
    return Report(title, header, rows, targets)


def _rings(selection: Selection) -> Iterator[tuple[str, str, float, float, str]]:
    for name, core in selection.pairs(RINGS):
        ours = beside_peers(name, core).counts("fit_ring").time
        weights = real_weights(named_spec(name))
        weights /= np.abs(weights).sum(axis=1, keepdims=True)
        size = weights.shape[1]
        window = np.random.default_rng(selection.seed).integers(0, 2048, size)
        ring, peers = np.append(np.roll(window, size // 2), size // 2), ring_rivals(weights)
        if not all(np.allclose(peer.answers(ring[None]), weights @ window, atol=size / 16) for peer in peers):
            raise McufitError(f"a peer of {name}'s ring is wrong")
        yield name, core, ours, min(peer.time(ring, core) for peer in peers), ""


def _filters(selection: Selection) -> Iterator[tuple[str, str, float, float, str]]:
    for name, core in selection.pairs(FILTERS):
        spec = FILTERS[name]
        # Exact weights come from the same fit with a field that cannot overflow.
        (weights,) = real_weights({**spec, "outputs": {"smooth": "fit(middle)"}})
        rival, reach = fir_rival(weights, TYPICAL_BLOCK), spec["signal"]["range"][1] // 2
        blocks = np.random.default_rng(selection.seed).integers(-reach // 2, reach, (8, TYPICAL_BLOCK))
        exact = sliding_window_view(blocks.ravel(), len(weights)) @ weights
        calls = [Call("init"), Call("filter", (blocks.ravel(), blocks.size), blocks.size)]
        _, reply = kernel_of(spec).oracle.run(calls)
        answers = np.array(reply.values), rival.answers(blocks).ravel()
        errors = " beside ".join(f"{np.abs(each[-len(exact) :] - exact).max():.2f}" for each in answers)
        ours = Cell(f"{name}, streamed", spec, core).counts("filter").time
        yield name, core, ours / TYPICAL_BLOCK, rival.time(blocks[0], core) / TYPICAL_BLOCK, errors
