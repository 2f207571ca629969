"""Outputs that are planned together keep every promise that they keep alone, and take fewer cycles."""

import random
from fractions import Fraction
from itertools import accumulate

import pytest

import mcufit
from mcufit.fits.window import fitted as fitting
from mcufit.sim.simulator import Simulator
from tests.support import STRICT, seeds
from tests.window.specs import fitted, random_signal, spec
from tests.window.test_schedules import CORES, assert_same_bits, every_schedule, fit_calls

KINDS = ["partial", "uneven", "decaying", "tapered", "forecasts", "amplitudes", "settling", "quartic"]


def window_of(kind, length, rng, **signal):
    """A spec whose outputs' rows have a cheaper basis."""
    waves = {"harmonics": {"frequency": f"{rng.uniform(1.1, 3.9):.2f} / {length}", "orders": [1, 2]}}
    if kind == "uneven":
        times = list(accumulate(rng.randint(5, 15) / 10 for _ in range(length)))
        model = {"degree": 1, "terms": {"decay": f"exp(-t / {length // 3})"}}
        return spec({"times": [round(time, 1) for time in times]}, model, **signal)
    if kind == "decaying":
        length += length % 2
        model = {
            "harmonics": {"frequency": f"1 / {length}", "orders": [1, 3]},
            "terms": {"d": f"exp(-t / {length})"},
        }
        return spec(length, model, {name: name for name in ("cos1", "sin1", "cos3", "sin3")}, **signal)
    if kind == "tapered":
        return spec({"samples": length, "weights": f"1 - cos(2 * pi * t / {length})"}, waves, **signal)
    if kind == "forecasts":
        outputs = {f"ahead{k}": f"fit(last + {k})" for k in range(5)}
        return spec(length, {"terms": {"growth": "log(1 + t)"}}, outputs, **signal)
    if kind == "settling":
        return spec(
            length, {"degree": 1, "terms": {"decay": f"exp(-t * {rng.randint(2, 8)} / {length})"}}, **signal
        )
    if kind == "quartic":
        return spec(length, {"degree": 4}, {"level": "fit(last)", "rate": "slope(last)"}, **signal)
    if kind == "amplitudes":
        return spec(length, waves, {"size": "amplitude(1)", "angle": "phase(1)", "dirt": "thd()"}, **signal)
    return spec(length, waves, **signal)


def random_window(seed, longest=500):
    rng = random.Random(seed)
    tables = window_of(KINDS[seed % len(KINDS)], rng.randint(60, longest), rng, **random_signal(rng))
    if rng.random() < 0.15:
        tables["window"]["stride"] = 2
    return tables


def planned_alone(tables, monkeypatch, **options):
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "planned_together", lambda wanted, *_, **__: [each.alone for each in wanted])
        return mcufit.load(tables, **options)


@pytest.mark.parametrize("seed", seeds(range(32)))
def test_bounds_hold_against_numpy_and_stay_within_the_default(seed, monkeypatch):
    tables = random_window(seed)
    kernel, alone = mcufit.load(tables, core="m3"), planned_alone(tables, monkeypatch, core="m3")
    verdict = mcufit.check(kernel, seed=seed)
    assert verdict.passed, verdict.failures
    for seen, output, before in zip(verdict.outputs, kernel.outputs, alone.outputs, strict=True):
        assert (output.type, output.scale) == (before.type, before.scale)
        assert output.weights or output.max_error == before.max_error
        if output.weights and "missing" not in tables["signal"]:
            assert seen.worst > 0.8 * seen.bound
            assert output.max_error <= sum(map(abs, output.weights)) / 2


@pytest.mark.sweep
@pytest.mark.parametrize("kind", ["partial", "uneven", "settling"])
@pytest.mark.parametrize("limits", [[0, 255], [-2048, 2047], [0, 65535], [0, 2**24 - 1]], ids=str)
def test_a_flat_signal_comes_out_exactly(kind, limits):
    tables = window_of(kind, 301, random.Random(1), range=limits)
    for count in (*limits, 77):
        _, values, _ = fitted(tables, [count] * 301)
        assert values.pop("intercept") == count
        assert set(values.values()) == {0}


def test_a_resolution_and_a_max_error_are_kept(monkeypatch):
    tables = window_of("partial", 600, random.Random(2), range=[0, 2**18 - 1])
    asked = {"cos1": {"resolution": 0.001}, "sin1": {"resolution": 0.003}, "cos2": {}, "sin2": {"max_error": 0.2}}
    tables["outputs"] = {name: {"value": name, **more} for name, more in asked.items()}
    kernel = mcufit.load(tables, core="m3")
    assert kernel.files != planned_alone(tables, monkeypatch, core="m3").files
    assert [output.scale for output in kernel.outputs[:2]] == [Fraction("0.001"), Fraction("0.003")]
    assert kernel.outputs[3].max_error <= Fraction("0.2")
    assert mcufit.check(kernel).passed


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("kind", "most"),
    [
        ("partial", 0.7),
        ("uneven", 0.85),
        ("decaying", 0.85),
        ("tapered", 0.7),
        ("forecasts", 0.5),
        ("settling", 0.6),
    ],
)
def test_sharing_saves_cycles(kind, most, monkeypatch):
    tables = window_of(kind, 900, random.Random(3), range=[-(2**17), 2**17 - 1], checked=False)
    kernels = mcufit.load(tables, core="m3"), planned_alone(tables, monkeypatch, core="m3")
    together, alone = (next(Simulator(k, "m3", "gcc").measure(fit_calls(k, 1)[:1]))[1].cycles for k in kernels)
    assert together <= most * alone


@pytest.mark.parametrize("kind", ["partial", "settling"])
def test_sixteen_bit_samples_take_short_weights_where_those_are_accurate_enough(kind, monkeypatch):
    tables = window_of(kind, 200, random.Random(5), range=[0, 65535], checked=False)
    outputs = mcufit.load(tables, core="m3").outputs
    limits = {output.name: float(sum(map(abs, output.weights))) for output in outputs}
    tables["outputs"] = {name: {"value": name, "max_error": limit} for name, limit in limits.items()}
    kernel = mcufit.load(tables, core="m3")
    assert mcufit.check(kernel).passed
    assert all(output.max_error <= limits[output.name] for output in kernel.outputs)
    kernels = kernel, planned_alone(tables, monkeypatch, core="m3")
    together, alone = (next(Simulator(k, "m3", "gcc").measure(fit_calls(k, 1)[:1]))[1].cycles for k in kernels)
    assert together <= 0.7 * alone


def test_a_polynomial_is_rounded_within_its_default_but_stays_exact_for_a_stream():
    tables = spec(300, {"degree": 4}, {"level": "fit(last)"}, range=[-2048, 2047])
    (rounded,) = mcufit.load(tables, core="m3").outputs
    assert fitted(tables, [-1234] * 300)[1] == {"level": -1234}
    tables["window"]["stream"] = True
    (exact,) = mcufit.load(tables, core="m3").outputs
    assert (rounded.type, rounded.scale) == (exact.type, exact.scale)
    assert exact.max_error <= exact.scale < rounded.max_error <= rounded.noise_gain / 12**0.5


def test_a_long_polynomial_of_wide_samples_needs_one_weight_a_sample():
    tables = spec(1500, {"degree": 5}, {"rate": "slope(last)"}, range=[-(2**23), 2**23 - 1])
    kernel = mcufit.load(tables, core="m3")
    assert mcufit.check(kernel).passed
    assert kernel.outputs[0].max_error <= kernel.outputs[0].noise_gain / 12**0.5
    assert Simulator(kernel, "m3", "gcc").flash("fit") < 6 * 1500


@pytest.mark.parametrize("seed", seeds(range(100, 112)))
def test_every_core_gives_the_plans_bits(seed):
    core = [*CORES, "cortex-m55"][seed % 4]
    kernel = mcufit.load(random_window(seed, longest=300), core=core)
    assert_same_bits(kernel, Simulator(kernel, core, "gcc", flags=STRICT), fit_calls(kernel, 3))


@pytest.mark.parametrize(("cycles", "length", "high"), [(1, 67, 255), (1.3, 150, 4095), (1.3, 141, 2**20 - 1)])
def test_helium_folds_a_mirror_image(cycles, length, high):
    model = {"harmonics": {"frequency": f"{cycles} / {length}", "orders": [1, 2, 3]}}
    kernel = mcufit.load(spec(length, model, range=[0, high], missing=[7]), core="m55")
    assert "earlier_samples" in kernel.files["kernel.c"]
    assert_same_bits(kernel, Simulator(kernel, "m55", "gcc", flags=STRICT))


@pytest.mark.sweep
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    ("kind", "limits"),
    [("decaying", [0, 16383]), ("partial", [0, 65535]), ("settling", [0, 65535]), ("settling", [0, 2**24 - 1])],
)
def test_every_candidate_for_folded_rows(kind, limits, core, monkeypatch):
    tables = window_of(kind, 71, random.Random(4), range=limits)
    kernels = [kernel for kernel, _ in every_schedule(tables, core, monkeypatch, some=slice(None, None, 2))]
    calls = fit_calls(kernels[0], most=3)
    for kernel in kernels:
        assert_same_bits(kernels[0], Simulator(kernel, core, flags=STRICT), calls)


@pytest.mark.parametrize("seed", seeds(range(8)))
def test_polynomials_by_dual_multiplies_give_the_plans_bits(seed, monkeypatch):
    rng = random.Random(seed)
    limits = rng.choice([[0, 1023], [0, 4095], [0, 65535], [-32768, 32767]])
    tables = spec(rng.randint(8, 40), {"degree": rng.randint(1, 4)}, range=limits)
    kernels = [kernel for kernel, _ in every_schedule(tables, "cortex-m4", monkeypatch)]
    duals = [
        kernel for kernel in kernels if "two to an instruction" in kernel.files["kernel.c"].replace("\n *", "")
    ]
    assert duals
    for kernel in duals:
        assert_same_bits(kernel, Simulator(kernel, "cortex-m4", "gcc", flags=STRICT), fit_calls(kernel, 3))


@pytest.mark.parametrize("level", ["2", "g"])
@pytest.mark.parametrize("reserved", [(), (8, 9, 10, 11)], ids=["free", "reserved"])
def test_a_loops_sums_need_no_high_register_that_firmware_reserves(reserved, level):
    kernel = mcufit.load(window_of("partial", 300, random.Random(6), range=[0, 4095]), core="m0plus")
    assert "kernel_add_carried(sum_" in kernel.files["kernel.c"]
    flags = [*STRICT, *(f"-ffixed-r{number}" for number in reserved)]
    assert_same_bits(kernel, Simulator(kernel, "m0plus", "gcc", level, flags), fit_calls(kernel, 1))


def test_a_weight_of_minus_one_on_a_full_word_of_samples():
    model = {"harmonics": {"frequency": "1 / 18", "orders": [1, 3]}}
    kernel = mcufit.load(spec({"samples": 18, "stride": 3}, model, range=[-(2**31), 2**31 - 1]), core="m0plus")
    assert_same_bits(kernel, Simulator(kernel, "m0plus", "gcc", flags=STRICT), fit_calls(kernel, 3))
