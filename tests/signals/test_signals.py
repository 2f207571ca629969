"""Several signals in one window, and their power and frequency."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

import mcufit
from mcufit.kernel import Call, Status
from tests.signals.specs import AMPS, METER_OUTPUTS, SIGNED, SPECS, VOLTS, meter

mp = mpmath.mp.clone()
mp.dps = 50


def values(kernel, frames):
    """Each output in physical units, by the twin."""
    (reply,) = kernel.oracle.run([Call("fit", (np.ravel(frames),))])
    assert reply.status == Status.OK
    pairs = zip(kernel.outputs, reply.values, strict=True)
    return {output.name: None if field == output.none else field * output.scale for output, field in pairs}


@pytest.mark.sweep
@pytest.mark.parametrize("name", SPECS)
def test_every_path_and_entry_point_gives_the_twins_bits_within_the_bound(name):
    verdict = mcufit.check(SPECS[name])
    assert verdict.passed, verdict.failures


class ExactSignal:
    """The meter's fit of one signal, in 50 digits, straight from the definitions."""

    def __init__(self, scale, delay):
        self.scale, self.times = mp.mpf(scale), [mp.mpf(k) / 2400 + mp.mpf(delay) for k in range(40)]
        self.turn = 2 * mp.pi * mp.mpf("47.3")
        waves = [[wave(h * self.turn * t) for h in (1, 3) for wave in (mp.cos, mp.sin)] for t in self.times]
        self.x = mp.matrix([[1, *row] for row in waves])
        self.solver = mp.inverse(self.x.T * self.x) * self.x.T

    def fit(self, counts):
        self.y = mp.matrix(counts.tolist()) * self.scale
        self.c = self.solver * self.y
        self.r = self.y - self.x * self.c
        return self

    def power(self, other):
        return mp.fdot(self.c[1:, 0], other.c[1:, 0]) / 2 + mp.fdot(self.r, other.r) / 40

    def frequency(self):
        _, a, b, *_ = self.c
        g = mp.matrix(
            [2 * mp.pi * t * (b * mp.cos(self.turn * t) - a * mp.sin(self.turn * t)) for t in self.times]
        )
        return mp.mpf("47.3") + mp.fdot(g, self.r) / mp.norm(g - self.x * (self.solver * g)) ** 2


@pytest.mark.parametrize("delay", ["0", "1e-4"])
def test_the_bounds_hold_against_exact_arithmetic_on_worst_cases_and_at_the_floors(delay):
    kernel, random = mcufit.load(meter(47.3, 40, (1, 3), delay), portable=True), np.random.default_rng(0)
    calls = {scenario.label: scenario.calls for scenario in kernel.oracle.scenarios(0)}
    worst = [np.reshape(call.arguments[0], (40, 2)) for call in calls["worst cases"]]
    windows = [np.reshape(call.arguments[0], (40, 2)) for call in calls["extremes"][::12]]
    windows += worst + [2030 + 9 * np.sign(window) for window in worst]  # faint, on a level at the range's end
    angles = 2 * np.pi * 49 * np.arange(40)[:, None] / 2400
    for sizes in [(48, 16), (2000, 16), (48, 2000), (2000, 2000)] * 3:
        level = random.uniform(-1, 1, 2) * (2047 - np.array(sizes))
        windows.append(np.rint(level + sizes * np.cos(angles + random.uniform(0, 7, 2))).astype(int))
    v, i, answered = ExactSignal("0.2", 0), ExactSignal("0.02", delay), 0
    for window in windows:
        v.fit(window[:, 0]), i.fit(window[:, 1])
        volts, amps, watts = mp.sqrt(v.power(v)), mp.sqrt(i.power(i)), v.power(i)
        exact = {"volts": volts, "amps": amps, "watts": watts, "vars": (v.c[1] * i.c[2] - v.c[2] * i.c[1]) / 2}
        found = values(kernel, window)
        if found["hz"] is not None:
            exact["hz"] = min(max(v.frequency(), 44), 56)
        if found["power_factor"] is not None:
            exact["power_factor"] = watts / (volts * amps)
        answered = answered + 1 if len(exact) == len(found) else 0
        for output in kernel.outputs:
            if output.name in exact:
                error = abs(Fraction(mp.nstr(exact[output.name], 40)) - found[output.name])
                assert error <= output.max_error, output.name
    assert answered >= 12, "the weak signals are above the floors"


def mains(frequency, lag, delay, samples=96):
    """230 V and 10 A RMS in the fundamental, and a third harmonic of 5 V and 3 A in phase."""
    v_angle, i_angle = (2 * np.pi * frequency * (np.arange(samples) / 2400 + late) + 1 for late in (0, delay))
    v = 230 * np.cos(v_angle) + 5 * np.cos(3 * v_angle)
    i = 10 * np.cos(i_angle - lag) + 3 * np.cos(3 * i_angle)
    return {"v": 2**0.5 * v + 4, "i": 2**0.5 * i - 1}


def counts(recording):
    return np.rint(np.column_stack([recording["v"] / 0.2, recording["i"] / 0.02])).astype(int)


@pytest.mark.parametrize(("frequency", "delay"), [(50, 0), (47.3, 2e-4)])
def test_a_known_load(frequency, delay):
    outputs = {name: METER_OUTPUTS[name] for name in ("volts", "amps", "watts", "vars")}
    outputs |= {
        "apparent": "volts * amps",
        "square": "power(v, v)",
        "hz": {"value": "v.frequency()", "range": [40, 60]},
    }
    kernel = mcufit.load(meter(frequency, orders=(1, 3), delay=delay, outputs=outputs), portable=True)
    volts, amps = np.hypot(230, 5), np.hypot(10, 3)
    for lag in (0.5, -2):
        watts, reactive = 2300 * np.cos(lag) + 15, 2300 * np.sin(lag)
        wanted = [volts, amps, watts, reactive, volts * amps, volts**2, frequency]
        assert list(values(kernel, counts(mains(frequency, lag, delay))).values()) == pytest.approx(
            wanted, rel=1e-3
        )
    assert values(kernel, counts(mains(frequency + 0.2, 0, delay)))["hz"] == pytest.approx(
        frequency + 0.2, abs=0.005
    )
    assert values(kernel, np.zeros((96, 2), int))["hz"] is None


def test_a_signal_gets_the_bits_that_it_would_alone():
    alone = {"window": {"samples": 16}, "model": {"degree": 2}}
    signals = {"x": SIGNED | {"scale": 3, "delay": 0.5}, "y": {"range": [0, 999], "offset": 7}}
    frames = np.random.default_rng(0).integers(0, 999, (16, 2))
    together = values(mcufit.load(alone | {"signals": signals}, portable=True), frames)
    for place, (name, signal) in enumerate(signals.items()):
        own = values(mcufit.load(alone | {"signal": signal}, portable=True), frames[:, place])
        assert own == {term: together[f"{name}_{term}"] for term in own}
    fitted = np.polyfit(np.arange(16) + 0.5, 3 * frames[:, 0], 2)
    assert [together[name] for name in ("x_c2", "x_c1", "x_intercept")] == pytest.approx(fitted, abs=1e-3)


def test_signals_with_the_same_sums_share_their_code():
    def tables(count):
        signals = {f"s{k}": SIGNED | {"scale": k + 1} for k in range(count)}
        outputs = {name: f"{name}.amplitude(1)" for name in signals}
        spec = {"window": {"samples": 90}, "signals": signals, "model": {"harmonics": {"frequency": 0.013}}}
        return (
            mcufit.load(spec | {"outputs": outputs}, portable=True)
            .files["kernel.c"]
            .count("_t kernel_wrapped_weights")
        )

    assert tables(3) == 1


def test_a_recording_serves_run_check_and_report(tmp_path):
    spec = meter(orders=(1,), outputs={"watts": "power(v, i)", "wave": "i.cos1", "size": "v.rms(1)"})
    spec["signals"]["i"]["column"] = "Current (A)"
    recording = mains(50, 0.5, 0, samples=120)
    recording["i"][110] = np.nan
    rows = np.column_stack([recording["i"], recording["v"]])
    np.savetxt(data := tmp_path / "load.csv", rows, "%.4f", ",", header="Current (A),v", comments="")
    kernel = mcufit.load(spec, portable=True)
    mcufit.run(kernel, data, tmp_path / "out.csv")
    lines = [line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert [line[1] for line in lines] == ["OK"] * 15 + ["BAD_SAMPLE"] * 10
    assert [float(line[2]) for line in lines[:15]] == pytest.approx([2300 * np.cos(0.5) + 15] * 15, rel=1e-3)
    assert mcufit.check(kernel, data=data).passed
    views = kernel.views({"v": counts(mains(50, 0, 0))[:, 0], "i": counts(mains(50, 0, 0))[:, 1]})
    assert [(view.measured.name, view.measured.unit) for view in views] == [("v", "V"), ("i", "A")]
    with pytest.raises(mcufit.McufitError, match="several signals"):
        mcufit.run(kernel, data, column="v")


WORDS = {"range": [-(2**31), 2**31 - 1]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"signal": VOLTS}, "takes the place of"),
        ({"window": {"samples": 8, "rate": 400, "stride": 1}}, "does not fit a stride of 1"),
        ({"signals": {"v": VOLTS | {"type": "int16"}, "i": AMPS | {"type": "int32"}}}, "share one buffer"),
        ({"signals": {"v": VOLTS, "i": {"range": [0, 2**32 - 1]}}}, "the type of the signals' buffer"),
        ({"signals": {"v": VOLTS, "in": AMPS}}, "cannot be written"),
        ({"signals": {"v": WORDS, "i": WORDS}, "outputs": {"p": "power(v, i)"}}, "can pass 64 bits"),
        ({"model": {"degree": 1}, "outputs": {"q": "reactive_power(v, i)"}}, "needs the fundamental"),
        ({"outputs": {"f": "v.frequency()"}}, "Give it a range"),
        ({"model": {"harmonics": {"frequency": 50}, "ridge": 1}}, "Remove ridge"),
        ({"window": {"samples": 16384, "rate": 9e3}, "model": {"degree": 16}}, "17 terms are past the limit"),
        ({"window": {"samples": 16384, "skip": 1}, "model": {"degree": 4}}, "limit of 131072 with skip"),
        ({"window": {"samples": 4, "rate": 400}}, "already explain a change of frequency"),
    ],
)
def test_a_mistake_is_named(change, words):
    with pytest.raises(mcufit.McufitError, match=words):
        mcufit.load(meter(orders=(1,)) | change)
