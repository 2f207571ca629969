"""Every running-sum schedule gives Σ weight · sample, even where its words and lanes are fullest."""

import math
import random
from fractions import Fraction

import pytest

import mcufit
from mcufit.cores import Isa
from mcufit.exact.interval import span_of
from mcufit.exact.types import INT32, INT64
from mcufit.fits.window.plan import Linear, Sum, WindowPlan
from mcufit.fits.window.structure import orthogonal_polynomial
from mcufit.ir.builder import UnfitError
from mcufit.schedule.running.choices import running_programs
from mcufit.schedule.running.sums import Packing, Running, running_sums
from mcufit.schedule.source import array_source
from mcufit.sim.simulator import Simulator
from mcufit.spec.channel import Channel
from tests.ir.words import run
from tests.support import STRICT, seeds
from tests.window.specs import spec
from tests.window.test_schedules import CORES, assert_same_bits, fit_calls


def plan_of(rows, low, high, stride=1):
    sums = []
    for number, weights in enumerate(rows):
        least, most = span_of(weights, low, high)
        start = -(least + most) // 2 if number == 1 else 0
        sums.append(Sum(f"row{number}", tuple(weights), start, (least + start, most + start)))
    products = tuple((1, total) for total in sums if INT64.holds(*total.span))
    linear = Linear("all", None, products, 0, 0, Fraction(1), (0, 0), Fraction(0))
    return WindowPlan(Channel(range=(low, high), checked=False), len(rows[0]), stride, (linear,))


def random_plan(rng):
    degree = rng.choice([0, 1, 1, 1, 2, 2, 3, 4])
    length = degree + 1 + int(math.exp(rng.uniform(0, math.log(400))))
    bits = rng.choice([8, 10, 12, 12, 12, 13, 14, 15, 16, 18, 24, 24, 28])
    low = rng.choice([0, 0, -(1 << bits - 1), -(1 << bits - 2), 1 << bits - 2])
    orders = [orthogonal_polynomial(length, order) for order in range(degree + 1)]
    rows = [orders[0]]
    for _ in range(rng.randint(1, 2)):
        shares = [rng.choice([0, 1, -2, 3, rng.randint(-999, 999)]) for _ in range(degree)] + [rng.choice([1, -3])]
        rows.append([sum(map(int.__mul__, shares, column)) for column in zip(*orders, strict=True)])
    return plan_of(rows, low, low + (1 << bits) - 1, rng.choice([1, 1, 1, 1, 2]))


def square_wave(plan, period, phase):
    return [plan.signal.range[2 * ((index + phase) % period) // period] for index in range(plan.length)]


def corners(plan, rng):
    low, high = plan.signal.range
    yield from ([end] * plan.length for end in (low, high))
    yield [rng.randint(low, high) for _ in range(plan.length)]
    yield square_wave(plan, 2, 0)
    for sign in (1, -1):
        yield [high if sign * weight > 0 else low for weight in plan.sums[-1].weights]


def assert_exact(plan, program, samples):
    expected = {total.name: sum(map(int.__mul__, total.weights, samples), total.start) for total in plan.sums}
    assert run(program, plan.signal, samples, stride=plan.stride) == expected, program.method


@pytest.mark.parametrize("seed", seeds(range(60)))
def test_every_choice_is_exact_at_the_corners(seed):
    rng = random.Random(seed)
    plan, optimize = random_plan(rng), rng.choice(["speed", "speed", "size"])
    for isa in (Isa.BASELINE, Isa.MAINLINE, Isa.DSP):
        programs = list(running_programs(plan, isa, optimize, array_source(plan)))
        assert programs
        for program in programs:
            for samples in corners(plan, rng):
                assert_exact(plan, program, samples)


@pytest.mark.parametrize("isa", [Isa.BASELINE, Isa.DSP])
@pytest.mark.parametrize(("length", "degree", "low", "high"), [(100, 1, -(2**23), 2**23 - 1), (61, 2, 0, 2**21)])
def test_an_estimate_holds_for_samples_in_step_with_it_or_is_refused(length, degree, low, high, isa):
    plan = plan_of([orthogonal_polynomial(length, degree)], low, high)
    assert not INT32.holds(*plan.sums[0].span)
    refused = []
    for spacing in range(2, 32, 4):
        try:
            program = running_sums(plan, isa, Running(Packing.SINGLE, 2 * length, spacing=spacing))
        except UnfitError:
            refused.append(spacing)
            continue
        for phase in range(spacing):
            assert_exact(plan, program, square_wave(plan, spacing, phase))
    assert 2 < min(refused) < 30


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("length", "degree", "bits"), [(257, 1, 12), (90, 1, 24), (331, 4, 18), (403, 2, 16), (26, 2, 12)]
)
def test_the_chosen_schedules_give_the_plans_bits_on_every_core(length, degree, bits):
    outputs = {"level": "fit(last)", "rate": "slope(middle)"}
    kernel = mcufit.load(spec(length, {"degree": degree}, outputs, range=[0, 2**bits - 1], checked=False))
    for core in CORES:
        assert_same_bits(kernel, Simulator(kernel, core, "gcc", flags=STRICT), fit_calls(kernel, 2))


def test_sums_in_high_registers_leave_those_that_firmware_reserves_as_they_were():
    kernel = mcufit.load(spec(256, {"degree": 1}, checked=False), core="cortex-m0plus")
    assert 'KERNEL_SUM_IN("r8"' in kernel.files["kernel.c"]
    reserved = [f"-ffixed-r{number}" for number in range(8, 12)]
    for level in "2s":  # the simulator fails a call that changes any of them
        simulator = Simulator(kernel, "cortex-m0plus", "gcc", level, [*STRICT, *reserved])
        assert_same_bits(kernel, simulator, fit_calls(kernel, 1))
