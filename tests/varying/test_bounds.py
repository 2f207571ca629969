"""Each proven bound against exact arithmetic, on the worst windows, across the parameter's range."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb, ctx

import mcufit
from mcufit.fits.window.varying.expansion import Expansion
from mcufit.fits.window.varying.grid import WaveGrid
from mcufit.kernel import Call, Status
from mcufit.oracle.window.varying import VaryingTwin
from tests.support import seeds
from tests.varying.exact import ExactFit, dot, mp, number
from tests.varying.specs import DECAY, MAINS, SIGNED, TAU, UNEVEN, WIDE, kernel, plan_of, planned, window


def counts_across(fit, seed, inner=1):
    """Both sides of every seam, the ends, and some counts inside each piece."""
    random = np.random.default_rng(seed)
    ends = fit.sizer.pieces.ends
    return sorted(
        {int(count) for low, high in ends for count in (low, high, *random.integers(low, high + 1, inner))}
    )


def values_of(name, frames, count):
    """Each window's outputs in physical units, with None for NONE."""
    fit, calls = kernel(name), [Call("fit", (each.ravel(), (count,))) for each in np.asarray(frames)]
    for reply in fit.oracle.run(calls):
        assert reply.status == Status.OK
        pairs = zip(fit.outputs, reply.values, strict=True)
        yield {o.name: None if field == o.none else number(field * o.scale) for o, field in pairs}


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["energy", "odd", "fine_tone", "decay", "uneven_meter"])
def test_each_stored_weight_is_within_its_error_of_the_weight_at_that_count(name):
    fit, closest = planned(name), 0
    counts = counts_across(fit, 0)[:: 2 if name == "energy" else 1]
    twin = VaryingTwin(fit, np.zeros((len(counts), fit.length, len(fit.signals)), np.int64), np.array(counts))
    # The others are in a basis that each piece chooses for itself.
    tables = [each for each in fit.sizer.tables if each.matrix.name not in ("components", "residuals")]
    for row, count in enumerate(counts):
        with ctx.workprec(192):
            point = Expansion(fit.design, fit.parameter, count, count, 0)
            exacts = [point.of(table.matrix) for table in tables]
        for table, exact in zip(tables, exacts, strict=True):
            for stored, (value,), error in zip(
                twin.weights(table)[row], exact.coefficients, table.errors, strict=True
            ):
                missed = abs(stored * table.step - value * exact.step)
                assert missed <= error
                closest = max(closest, missed / error if error > 4 * table.step else 0)
    assert closest > 0.5


@pytest.mark.parametrize("name", ["small_meter", "odd"])
@pytest.mark.parametrize("power", range(3))
def test_the_products_of_waves_are_enclosed_by_a_short_series(name, power):
    design = planned(name).design
    names, times = [term.name for term in design.terms], np.array(design.window.instants, float)
    times -= times.mean()
    series = WaveGrid(design, Fraction(50), Fraction(1, 2), 2).products(names, names, power).terms
    for z in (-1, 0.4, 1):
        angles = [2 * np.pi * design.order_of(each) * (50 + z / 2) * times for each in names]
        waves = np.array(
            [(np.sin if n.startswith("sin") else np.cos)(a) for n, a in zip(names, angles, strict=True)]
        )
        sums, most = waves * times**power @ waves.T, (abs(times) ** power).sum()
        for place in product(range(len(names)), repeat=2):
            ball = sum(term[place] * z**k for k, term in enumerate(series))
            assert ball.overlaps(arb(sums[place], most * 1e-12)) and ball.rad() < most / 100


LINEAR = {
    "decay": window(16, SIGNED, DECAY, TAU, {}),
    "weighted": window(
        {"times": UNEVEN, "weights": "1 + t"}, WIDE | {"delay": 0.5}, DECAY | {"ridge": 0.01}, TAU, {}
    ),
    "waves": window(
        {"samples": 21, "rate": 700}, WIDE, {"harmonics": {"frequency": "mains", "orders": [1, 2]}}, MAINS, {}
    ),
    "short_waves": window({"samples": 32, "rate": 900}, SIGNED, {"harmonics": {"frequency": "mains"}}, MAINS, {}),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_coefficient_keeps_its_bound_at_the_corner_where_its_weights_are_worst(name):
    built = mcufit.load(LINEAR[name] | {"name": name})
    fit, closest = plan_of(built), 0
    low, high = fit.first_signal.range

    def errors(frames, count, exact):
        replies = built.oracle.run([Call("fit", (each, (count,))) for each in frames])
        for frame, reply in zip(frames, replies, strict=True):
            pairs = zip(built.outputs, reply.values, exact.coefficients(exact.levels(frame)), strict=True)
            yield [float((number(field * o.scale) - value) / number(o.max_error)) for o, field, value in pairs]

    for count in counts_across(fit, 1)[::2]:
        exact, impulses = ExactFit(fit, "", count), np.eye(fit.length, dtype=bool)
        signs = np.array(list(errors(np.where(impulses, high, low), count, exact))).T > 0
        worst = np.abs(list(errors(np.where(np.vstack([signs, ~signs]), high, low), count, exact))).max()
        assert worst <= 1
        closest = max(closest, worst)
    assert closest > 0.1


def meter_windows(v, i, random):
    """Pairs of windows: at full scale, at the floors beside a large DC, and drifting as far as they may."""
    length = len(v.times)

    def wave(exact, size, drift=0):
        cosine, sine = np.cos(angle := random.uniform(0, 7)), np.sin(angle)
        along, across = (np.array(exact.columns[exact.names.index(name)], float) for name in ("cos1", "sin1"))
        turned = angle + random.choice([0, np.pi, random.uniform(0, 7)])
        gradient = np.array(exact.gradient(np.cos(turned), np.sin(turned)), float)
        return size * (2**0.5 * (cosine * along + sine * across) + drift * gradient / gradient.std())

    yield np.where(random.random((2, length)) < 0.5, -2048, 2047)
    yield np.sign([wave(v, 1), wave(i, 1)]) * 2047
    yield [wave(v, 1400), wave(i, 21) + 2000]
    yield [wave(v, 38, 1.6) - 1800, wave(i, 21) + 1999.5]
    yield [wave(v, 38, 0.6) + 0.5, wave(i, 21, 0.3)]
    yield [wave(v, 300, 0.7), wave(i, 400, 1)]


@pytest.mark.parametrize("seed", seeds(range(3)))
@pytest.mark.parametrize("name", ["energy", "odd", "uneven_meter"])
def test_a_meter_keeps_its_bounds_from_its_floors_to_full_scale(name, seed):
    fit, random = planned(name), np.random.default_rng(seed)
    bounds, answered = {output.name: number(output.max_error) for output in fit.outputs}, []
    for count in random.permutation(counts_across(fit, seed))[:5].tolist():
        v, i = (ExactFit(fit, signal, count) for signal in "vi")
        pairs = np.clip(np.rint(list(meter_windows(v, i, random))), -2048, 2047).astype(np.int64)
        frames = np.zeros((len(pairs), fit.length, fit.stride), np.int64)
        frames[:, :, :2] = pairs.transpose(0, 2, 1)
        for (volts, amps), found in zip(pairs, values_of(name, frames, count), strict=True):
            left, right, (a, b), (c, d) = (
                v.alternating(volts),
                i.alternating(amps),
                v.fundamental(volts),
                i.fundamental(amps),
            )
            exact = {
                "volts": mp.norm(left),
                "amps": mp.norm(right),
                "watts": dot(left, right),
                "vars": (a * d - b * c) / 2,
            }
            exact["power_factor"] = exact["watts"] / exact["volts"] / exact["amps"]
            exact["hz"] = min(max(v.frequency(volts), 44), 56)
            assert found["power_factor"] is not None
            answered.append(found["hz"] is not None)
            for key, value in found.items():
                assert value is None or abs(value - exact[key]) <= bounds[key], (key, count)
    assert sum(answered) > len(answered) / 2


def test_the_residual_of_a_close_fit_is_not_lost_in_the_signal():
    fit = planned("wide_decay")
    (noise,) = (output for output in fit.outputs if output.name == "noise")
    for count in counts_across(fit, 2)[::3]:
        exact = ExactFit(fit, "", count)
        decay = np.array(exact.columns[-1], float)
        frame = np.rint(2**24 * 0.99 * decay / decay.max()).astype(np.int64)
        (found,) = values_of("wide_decay", [frame], count)
        residuals = exact.residuals(exact.levels(frame))
        assert abs(found["noise"] - mp.norm(residuals) / mp.sqrt(fit.length)) <= number(noise.max_error) <= 1
