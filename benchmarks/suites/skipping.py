"""Leaving samples out: what it costs, and its error beside a median of five and beside Theil-Sen."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mcufit
from benchmarks.cache import cached
from benchmarks.cells import WINDOWS, Cell, Spec, kernel_of, named_spec, with_window
from benchmarks.peers import fastest, measure_peers
from benchmarks.report import Report, Selection, Target, ratio_targets, short
from mcufit.batch import Floats, Integers
from mcufit.kernel import Call
from mcufit.sim.executable import Invocation, Outcome
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.marshal import Buffer

SCALE = named_spec("scale32")
PLAIN = {
    **SCALE,
    "window": {key: value for key, value in SCALE["window"].items() if key not in ("skip", "outlier")},
    "outputs": {name: SCALE["outputs"][name] for name in ("grams", "flow")},
}
GAPS_ONLY = {**SCALE, "window": {key: value for key, value in SCALE["window"].items() if key != "outlier"}}
LIMITS = {"cortex-m4": (600, 1500), "cortex-m0plus": (1200, 3500)}  # with no spike, and with one
RECORDED = [Cell("scale32", SCALE, core) for _, core in Selection().pairs(["scale32"])]

_PEERS = (Path(__file__).parent.parent / "c" / "robust_peers.c").read_text(encoding="utf-8")
_SAMPLES, _RATE, _ROWS = 32, 80, 20_000
_GAIN, _FLOW = 0.001, 40.0  # grams a count, and a second
_NOISE, _KNOCK = 200, 50_000  # counts
_MEDIAN_LAG = 2
_SIGNALS = {"Noise": 0, "Knocks of 1": 1, "Knocks of 3": 3}  # samples in each knock
_FAULTS = {
    "none": [],
    "one spike": [_KNOCK],
    "three spikes": [_KNOCK] * 3,
    "one gap": [1 << 24],
    "a real step": [_KNOCK] * _SAMPLES,
}


def _pour(knock: int, seed: int) -> tuple[Integers, Floats]:
    """Counts, and the true grams. A knock of up to 50 g, up or down, starts every 50 samples."""
    random, index = np.random.default_rng(seed), np.arange(_ROWS)
    grams = (index - _ROWS // 2) * _FLOW / _RATE
    counts = grams / _GAIN + random.normal(0, _NOISE, _ROWS)
    counts += (index % 50 < knock) * (_KNOCK * random.uniform(-1, 1, _ROWS // 50)).repeat(50)
    whole = np.rint(counts).astype(np.int64)
    return np.where(whole == -1, 0, whole), grams


def _by_mcufit(spec: Spec, counts: Integers, lag: int = 0) -> tuple[Floats, Floats]:
    results = mcufit.run(kernel_of(spec), counts, counts=True, params={"tare": 0, "gain": _GAIN})
    return results["grams"] + results["flow"] * lag / _RATE, results["flow"]


def _theil_sen(windows: Integers) -> tuple[Floats, Floats]:
    """In counts, and counts a sample."""
    earlier, later = np.triu_indices(_SAMPLES, 1)
    slopes = np.quantile((windows[:, later] - windows[:, earlier]) / (later - earlier), 0.5, 1, method="higher")
    return np.quantile(windows + np.outer(slopes, np.arange(_SAMPLES)[::-1]), 0.5, 1, method="higher"), slopes


def _errors(seed: int) -> dict[str, list[str]]:
    """For each method and signal: the RMS error of the weight and of the flow."""
    found: dict[str, list[str]] = {}
    for knock in _SIGNALS.values():
        counts, grams = _pour(knock, seed)
        medians = np.median(sliding_window_view(counts, 5), axis=1).astype(np.int64)
        level, slope = _theil_sen(sliding_window_view(counts, _SAMPLES))
        answers = {
            "Plain fit": _by_mcufit(PLAIN, counts),
            "`skip` and `outlier`": _by_mcufit(SCALE, counts),
            "Median of five, then a plain fit": _by_mcufit(PLAIN, medians, _MEDIAN_LAG),
            "Theil-Sen": (level * _GAIN, slope * _GAIN * _RATE),
        }
        for method, (weight, flow) in answers.items():
            sizes = (np.sqrt(np.mean(each**2)) for each in (weight - grams[-len(weight) :], flow - _FLOW))
            found.setdefault(method, []).append("{:.3f} g, {:.2f} g/s".format(*sizes))
    return found


def _steps(simulator: Simulator, series: Integers) -> list[int]:
    """The cycles of `push` + `read` for each count."""
    calls = [Call("init")]
    for count in series.tolist():
        calls += [Call("push", (count,)), Call("read", ((0, round(_GAIN * 1e9)),))]
    cycles = [cost.cycles or 0 for cost in simulator.time(calls)][1:]
    return list(map(sum, zip(cycles[::2], cycles[1::2], strict=True)))


def _step_cycles(spec: Spec, core: str, seed: int) -> dict[str, tuple[float, int]]:
    """The mean and the most of `push` + `read`, over the 32 steps for which a fault is in the window."""
    kernel, quiet = kernel_of(spec), _pour(0, seed)[0][: 2 * _SAMPLES]

    def measure() -> dict[str, tuple[float, int]]:
        simulator, found = Simulator(kernel, core, "gcc"), {}
        for name, added in _FAULTS.items():
            series = quiet.copy()
            series[_SAMPLES : _SAMPLES + len(added)] += np.array(added, np.int64)
            steps = _steps(simulator, series)[-_SAMPLES:]
            found[name] = mean(steps), max(steps)
        return found

    return cached([kernel.fingerprint, core, seed, _FAULTS], measure)


def _slowest(core: str, seed: int) -> int:
    """Of `push` + `read` on square waves. Their residuals are all alike, so every sample gets the exact test."""
    kernel, quiet, index = kernel_of(SCALE), _pour(0, seed)[0][: _SAMPLES + 4], np.arange(_SAMPLES + 4)

    def measure() -> int:
        series = np.concatenate([quiet + _KNOCK * (-1) ** (index // width) for width in (1, 2)])
        return max(_steps(Simulator(kernel, core, "gcc"), series))

    return cached([kernel.fingerprint, core, seed, "square waves"], measure)


def _peer_cycles(core: str, seed: int) -> dict[str, int]:
    window = _pour(1, seed)[0][34:66]
    level, slope = _theil_sen(window[None])
    wanted = {"median_of_five": [np.median(window[:5])], "theil_sen": [32 * level[0], 32 * slope[0]]}

    def is_right(request: Invocation, outcome: Outcome) -> bool:
        answer = np.frombuffer(outcome.outputs[-1], "<i4")
        return bool(np.allclose(answer, wanted[str(request.function)], rtol=1e-4, atol=2))

    samples = window.astype("<i4").tobytes()
    requests = [
        Invocation(name, (Buffer(samples, is_output=True), Buffer(bytes(4 * len(answer)), is_output=True)))
        for name, answer in wanted.items()
    ]
    peers = measure_peers(_PEERS, requests, core, is_right)
    return {name: fastest(peers, name).counts.time for name in wanted}


def _clean_ratios(selection: Selection) -> Iterator[tuple[tuple[str, str], float]]:
    """Of `fit` with `skip = 1` to `fit` without."""
    for name, core in selection.pairs(WINDOWS):
        spec = named_spec(name)
        if kernel_of(spec).channels[mcufit.kernel.SIGNAL].is_guarded:
            plain, skipping = (Cell(name, each, core).counts().time for each in (spec, with_window(spec, skip=1)))
            yield (name, core), skipping / plain


def run(selection: Selection) -> Report:
    cores, seed = [core for _, core in selection.pairs(["scale32"])], selection.seed
    rows: list[tuple[object, ...]] = []
    targets = []
    if cores:
        errors, blank = _errors(seed), [""] * len(_SIGNALS)
        plain, ours = ({core: _step_cycles(spec, core, seed) for core in cores} for spec in (PLAIN, SCALE))
        peers = {core: _peer_cycles(core, seed) for core in cores}
        cycles = {
            "Plain fit": [plain[core]["none"][0] for core in cores],
            "Median of five, then a plain fit": [plain[c]["none"][0] + peers[c]["median_of_five"] for c in cores],
            "Theil-Sen": [peers[core]["theil_sen"] for core in cores],
            "`skip` and `outlier`": [ours[core]["none"][0] for core in cores],
        }
        rows += [(method, *errors[method], *(f"{each:,.0f}" for each in own)) for method, own in cycles.items()]
        for fault in list(_FAULTS)[1:]:
            rows.append((f"The same, with {fault}", *blank, *(f"{ours[core][fault][0]:,.0f}" for core in cores)))
        rows.append(("The slowest window found", *blank, *(f"{_slowest(core, seed):,}" for core in cores)))
        alone = {core: _step_cycles(GAPS_ONLY, core, seed) for core in cores}
        for fault, label in (("none", "`skip` alone"), ("one gap", "The same, with one gap")):
            rows.append((label, *blank, *(f"{alone[core][fault][0]:,.0f}" for core in cores)))
        ratios = {("scale32", core): alone[core]["none"][0] / plain[core]["none"][0] for core in cores}
        what = "A clean `push` + `read` with `skip` alone, over the plain ones"
        targets += ratio_targets(what, ratios, each=1.15, at_most=True)
        for core in (core for core in cores if core in LIMITS):
            for fault, limit in zip(("none", "one spike"), LIMITS[core], strict=True):
                usual, most = ours[core][fault]
                goal = f"`push` + `read`, {fault.replace('none', 'no spike')}, {short(core)}: ≤ {limit:,} cycles"
                targets.append(Target(goal, f"mean {usual:,.0f}, most {most:,}", most <= limit))
            flash = Simulator(kernel_of(SCALE), core, "gcc").flash("init", "push", "read")
            targets.append(
                Target(f"Their flash with `init`, {short(core)}: ≤ 4 KiB", f"{flash:,} bytes", flash <= 4096)
            )
    what = "A clean `fit` with `skip` alone, over the plain one"
    targets += ratio_targets(what, dict(_clean_ratios(selection)), mean=1.15, each=1.15, at_most=True)
    title = "`scale32` on a pour with knocks: RMS errors, and modelled cycles for each sample"
    return Report(title, ("Method", *_SIGNALS, *map(short, cores)), rows, targets)
