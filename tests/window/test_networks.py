"""Networks are rewritten by identities, and every way to scale a sum gives the plan's bits."""

import random

import numpy as np
import pytest

import mcufit
from mcufit.cores import Isa, core_named
from mcufit.fits.window.plan import Linear, Sum, WindowPlan
from mcufit.schedule import mix_choices
from mcufit.schedule.networks.choices import networks
from mcufit.schedule.networks.network import NodeKind, both_weights
from mcufit.sim.simulator import Simulator
from mcufit.spec.channel import Channel
from tests.support import STRICT, seeds
from tests.window.specs import random_spec, spec
from tests.window.test_schedules import CORES, assert_same_bits, every_schedule, fit_calls


def rows_with_few_sizes(rng):
    """Rows in which equal, doubled and summed weights are common."""
    length, count = rng.randint(2, 26), rng.randint(1, 5)
    a, b = rng.randint(300, 7000), rng.randint(300, 7000)
    sizes = rng.sample([0, 1, a, b, a + b, 2 * a, 4 * b, a - b, 3], rng.randint(2, 9))
    rows = [[rng.choice(sizes) * rng.choice([1, -1]) for _ in range(length)] for _ in range(count)]
    if rng.random() < 0.5:
        rows = [row + [sign * weight for weight in row] for row in rows for sign in [rng.choice([1, -1])]]
    return [*rows, [1] * len(rows[0])]


def worth(network, node, unit):
    """A node's weight on each sample; for a word or twins, two such rows."""
    kind, terms, oldest = network.nodes[node]
    if kind is NodeKind.SAMPLE:
        return unit[oldest]
    if kind is NodeKind.WORD:
        return unit[oldest : oldest + 2]
    sources = [(factor, worth(network, source, unit)) for source, factor in terms.items()]
    if kind in (NodeKind.LOW_LANE, NodeKind.HIGH_LANE, NodeKind.LOW_TWIN, NodeKind.HIGH_TWIN):
        return sources[0][1][int(kind in (NodeKind.HIGH_LANE, NodeKind.HIGH_TWIN))]
    if kind is NodeKind.TWINS:
        return sum(np.outer(both_weights(factor), value) for factor, value in sources)
    if kind is NodeKind.TOTAL:
        return sum(
            (both_weights(f) @ value if value.ndim == 2 else f * value for f, value in sources), 0 * unit[0]
        )
    return sum(factor * value for factor, value in sources)


@pytest.mark.parametrize("isa", [Isa.BASELINE, Isa.MAINLINE, Isa.DSP])
@pytest.mark.parametrize("span", [(0, 1023), (-512, 511)])
def test_every_network_has_the_weights_of_its_rows(isa, span):
    kinds = set()
    for seed in range(40):
        rows = rows_with_few_sizes(random.Random(seed))
        sums = [Sum(f"row{k}", tuple(row), 0, (0, 0)) for k, row in enumerate(rows)]
        linear = Linear("all", None, tuple((1, total) for total in sums), 0, 0, 1, (0, 0), 0)
        plan = WindowPlan(Channel(range=span), len(rows[0]), 1, (linear,))
        for _, network in networks(plan, isa):
            unit = np.eye(plan.length, dtype=np.int64)
            assert [worth(network, row, unit).tolist() for row in network.rows] == rows
            kinds |= {network.nodes[node].kind for node in network.used()}
    assert kinds & {NodeKind.FOLD, NodeKind.WORD_FOLD}


@pytest.mark.sweep
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    ("length", "orders", "span"),
    [(36, [1, 3, 5], [0, 4095]), (20, [1, 2], [0, 16383]), (12, [1, 5], [-2048, 2047]), (16, [1], [100, 900])],
)
def test_every_candidate_for_whole_cycles(length, orders, span, core, monkeypatch):
    tables = spec(length, {"harmonics": {"frequency": f"1 / {length}", "orders": orders}}, range=span)
    kernels = [kernel for kernel, _ in every_schedule(tables, core, monkeypatch)]
    calls = fit_calls(kernels[0], most=3)
    for kernel in kernels:
        assert_same_bits(kernels[0], Simulator(kernel, core, flags=STRICT), calls)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("seed", seeds(range(200, 206)))
def test_every_mix_gives_the_plans_bits(seed, core, monkeypatch):
    rng = random.Random(seed)
    tables = random_spec(seed, longest=60)
    tables = spec(rng.randint(9, 60), {"degree": rng.randint(1, 3)}, **tables["signal"]) if seed % 2 else tables
    reference, options = mcufit.load(tables, core=core), mix_choices.mix_options
    calls, tried = fit_calls(reference, most=3), set()
    for turn in range(12):

        def only_one(linear, isa, turn=turn):
            found = list(options(linear, isa))
            return [found[turn % len(found) if isa is core_named(core).isa else 0]]

        monkeypatch.setattr(mix_choices, "mix_options", only_one)
        kernel = mcufit.load(tables, core=core)
        if kernel.fingerprint in tried:
            break
        tried.add(kernel.fingerprint)
        assert_same_bits(reference, Simulator(kernel, core, flags=STRICT), calls)


@pytest.mark.sweep
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["g", "s", "2"])
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m23"])
def test_fixed_registers_leave_room_for_a_frame_pointer(core, level, compiler):
    for tables in (spec(96, {"degree": 1}), spec(25, {"degree": 2}, range=[-32768, 32767])):
        kernel = mcufit.load(tables, core=core)
        simulator = Simulator(kernel, core, compiler, level, [*STRICT, "-fno-omit-frame-pointer"])
        assert_same_bits(kernel, simulator, fit_calls(kernel, most=2))
