"""Every schedule reaches the plan's integers, on the simulator, which refuses unaligned and wild accesses."""

import random
from itertools import combinations

import pytest

import mcufit
from mcufit.cores import Isa, core_named
from mcufit.ir.builder import Builder, UnfitError
from mcufit.kernel import Call
from mcufit.schedule import choose, routines
from mcufit.schedule.source import Layout
from mcufit.sim.simulator import Simulator
from tests.support import STRICT, reference_spec, seeds
from tests.window.specs import TABLE, random_spec, spec

CORES = ["cortex-m0plus", "cortex-m3", "cortex-m4"]


def fit_calls(kernel, most=6):
    """A few calls of each scenario, each at every natural alignment."""
    chosen = []
    for scenario in kernel.oracle.scenarios(1):
        calls = [call for call in scenario.calls if call.function == "fit"]
        chosen += random.Random(0).sample(calls, min(most, len(calls)))
    return [call._replace(skew=skew) for call in chosen for skew in range(4)]


def assert_same_bits(kernel, simulator, calls=None):
    calls = calls or fit_calls(kernel)
    assert list(simulator.run(calls)) == list(kernel.oracle.run(calls))
    assert not [name for name in simulator.program.image.symbols if name.startswith(("__aeabi", "mem"))]


def every_schedule(tables, core, monkeypatch, layout=Layout.ARRAY, some=slice(None)):
    """A kernel for each candidate that the chooser prices, or for `some` of them, with its price."""
    seen, usual = {}, {}

    def chosen(tuner, optimize, source):
        if source not in usual:
            seen[source.layout], usual[source] = (tuner, optimize, source), choose.choose(tuner, optimize, source)
        return usual[source]

    monkeypatch.setattr(routines, "choose", chosen)
    mcufit.load(tables, core=core)
    tuner, optimize, source = seen[layout]
    anywhere = tuner.tuned(choose.plain_loop(tuner.plan, tuner.isa, source, optimize), tuner.loadings[:1])[
        0
    ].program
    for turn, candidate in list(enumerate(choose.candidates(tuner.plan, tuner.isa, optimize, source)))[some]:
        ((cost, program),) = tuner.tuned(candidate, [tuner.loadings[turn % 2 % len(tuner.loadings)]])
        program = tuner.finished(program)
        fallback = anywhere if tuner.isa is Isa.BASELINE and choose.needs_alignment(program) else None
        forced = choose.Priced(cost, program), fallback
        monkeypatch.setattr(
            routines, "choose", lambda *given, forced=forced: forced if given[2] == source else chosen(*given)
        )
        yield mcufit.load(tables, core=core), cost


@pytest.mark.parametrize("core", [*CORES, "cortex-m55"])
@pytest.mark.parametrize(
    ("length", "model", "span"),
    [
        (141, {"degree": 2}, [0, 1023]),
        (144, {"harmonics": {"frequency": "1 / 72", "orders": [1, 3]}}, [-2048, 2047]),
        (70, {"degree": 1}, [-(2**23), 2**23 - 1]),
    ],
)
def test_a_long_ring_gives_the_plans_bits_wherever_it_wraps(length, model, span, core, monkeypatch):
    tables = spec(length, model, range=span)
    kernels = [kernel for kernel, _ in every_schedule(tables, core, monkeypatch, Layout.RING, slice(-3, None))]
    ring = [random.Random(k).randint(*span) for k in range(length + 1)]
    places = range(2, length + 1) if core != "cortex-m55" else range(2, length + 1, 5)
    calls = [Call("fit_ring", (ring, len(ring), oldest), skew=oldest // 2 % 2) for oldest in places]
    for kernel in kernels:
        assert_same_bits(kernels[0], Simulator(kernel, core, "gcc", flags=STRICT), calls)


@pytest.mark.sweep
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("seed", seeds(range(8)))
def test_every_candidate_gives_the_plans_bits(seed, core, monkeypatch):
    kernels = [kernel for kernel, _ in every_schedule(random_spec(seed, longest=90), core, monkeypatch)]
    calls = fit_calls(kernels[0], most=3)
    for kernel in kernels:
        assert_same_bits(kernels[0], Simulator(kernel, core, flags=STRICT), calls)


@pytest.mark.sweep
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("length", "bits"), [(75, 12), (302, 10)])
def test_every_candidate_for_a_long_line_of_narrow_samples(length, bits, core, monkeypatch):
    tables = spec(length, {"degree": 1}, range=[0, 2**bits - 1])
    kernels = [kernel for kernel, _ in every_schedule(tables, core, monkeypatch)]
    calls = fit_calls(kernels[0], most=3)
    for kernel in kernels:
        assert_same_bits(kernels[0], Simulator(kernel, core, flags=STRICT), calls)


@pytest.mark.parametrize("seed", seeds(range(100, 116)))
def test_random_specs_give_the_same_bits_on_every_core(seed):
    kernel = mcufit.load(random_spec(seed))
    for turn, core in enumerate([*CORES, "cortex-m55"], seed):
        compiler, level = [("gcc", "2"), ("clang", "2"), ("gcc", "s"), ("gcc", "2"), ("gcc", "g")][turn % 5]
        assert_same_bits(kernel, Simulator(kernel, core, compiler, level, STRICT))


@pytest.mark.sweep
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("name", TABLE)
def test_reference_specs_take_one_time_and_give_the_hosts_bits(name, compiler):
    kernel = mcufit.load(reference_spec(name))
    calls = fit_calls(kernel)
    for core in CORES:
        simulator = Simulator(kernel, core, compiler, flags=STRICT)
        assert_same_bits(kernel, simulator, calls)
        measured = zip(calls, simulator.measure(calls), strict=True)
        counts = {(call.skew, cost.instructions) for call, (reply, cost) in measured if reply.status == 0}
        assert len(counts) == 4


@pytest.mark.parametrize("name", ["trend24", "harmonics24", "loadcell100"])
def test_helium_runs_and_gives_the_hosts_bits(name):
    kernel = mcufit.load(reference_spec(name))
    simulator = Simulator(kernel, "cortex-m55", "gcc", flags=STRICT)
    assert_same_bits(kernel, simulator)
    assert "#include <arm_mve.h>" in kernel.files[f"{name}.c"]
    scalar = Simulator(kernel, "cortex-m4", "gcc")
    call = fit_calls(kernel)[:1]
    assert next(simulator.measure(call))[1].instructions < next(scalar.measure(call))[1].instructions


def test_helium_builds_for_unsigned_samples_with_a_missing_count():
    kernel = mcufit.load(spec(16, {"degree": 1}, range=[0, 65535], missing=[65535]), core="cortex-m55")
    calls = [Call("fit", ([40000] * 15 + [last],)) for last in (65534, 65535)]
    assert [reply.status for reply in Simulator(kernel, "cortex-m55", "gcc").run(calls)] == [0, 2]


@pytest.mark.sweep
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(
    "model", [{"degree": 2}, {"harmonics": {"frequency": "1 / 40", "orders": [1, 3]}}], ids=["curve", "waves"]
)
def test_the_cost_model_ranks_as_the_simulator_does(model, core, monkeypatch):
    results = []
    for kernel, cost in every_schedule(spec(40, model, checked=False), core, monkeypatch):
        measured = next(Simulator(kernel, core, "gcc").measure(fit_calls(kernel, 1)[:1]))[1]
        results.append((cost.cycles, measured.cycles))
    assert len(results) >= 3
    assert min(results)[1] <= 1.05 * min(measured for _, measured in results)
    for (priced, measured), (other_priced, other_measured) in combinations(sorted(results), 2):
        assert measured <= 1.15 * other_measured, (priced, other_priced)


@pytest.mark.parametrize("core", CORES)
def test_one_core_keeps_only_its_path_and_the_portable_one(core):
    source = mcufit.load(spec(24, {"degree": 1}), core=core).files["kernel.c"]
    headings = [line for line in source.splitlines() if line.startswith("/* ---- ")]
    assert [heading.split()[2] for heading in headings[:2]] == ["Portable", "Tuned"]
    assert [
        heading.removeprefix("/* ---- ").startswith(core_named(core).isa.value) for heading in headings[2:]
    ] == [True]
    assert ("smmla" in source) == (core == "cortex-m4")


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4"])
def test_firmware_that_forbids_unaligned_access_gets_the_same_bits(core):
    kernel = mcufit.load(spec(24, {"degree": 2}))
    assert_same_bits(kernel, Simulator(kernel, core, "gcc", flags=[*STRICT, "-mno-unaligned-access"]))


def test_small_code_is_smaller_and_gives_the_same_bits():
    fast, small = (mcufit.load(spec(48, {"degree": 2}) | {"optimize": goal}) for goal in ("speed", "size"))
    on_fast, on_small = (Simulator(kernel, "cortex-m3", "gcc") for kernel in (fast, small))
    assert_same_bits(fast, on_small)
    assert on_small.flash("fit") < on_fast.flash("fit")


def test_the_interval_checker_refuses_what_would_wrap():
    code = Builder(Isa.MAINLINE)
    code.define("word", (0, 1 << 30))
    code.bits(code.add("triple", "word", 2, "word"), 4)
    code.add("five", "word", 4, "word")
    code.define("pair", None, lanes=(0, 40000))
    for operation in (
        lambda: code.bits("five", 4),
        lambda: code.add("wide", 0, 1, "five", wide=True),
        lambda: code.packed("twice", "pair", "pair"),
    ):
        with pytest.raises(UnfitError):
            operation()


@pytest.mark.sweep
@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("role", ["low", "high", "rough", "wrapped", "bit0", "upper", "sum", "limb0", "digit0"])
def test_outputs_named_like_each_others_parts_stay_apart(role, core):
    model = {"terms": {"a": "exp(-t / 7)", "b": "sqrt(t)"}}
    outputs = {"x": {"value": "a", "max_error": 0.001}, f"x_{role}": "b", f"{role}_x": "intercept"}
    kernel = mcufit.load(spec(8, model, outputs), core=core)
    assert_same_bits(kernel, Simulator(kernel, core, "gcc", flags=STRICT), fit_calls(kernel, most=1))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_total_that_an_ldm_adds_to_stays_in_a_low_register(compiler):
    model = {"terms": {"decay": "exp(-t / 27)", "vee": "abs(t - middle)"}}
    kernel = mcufit.load(spec({"samples": 82, "stream": True}, model, range=[100, 200], type="uint32"))
    assert_same_bits(kernel, Simulator(kernel, "cortex-m0plus", compiler, flags=STRICT))


@pytest.mark.parametrize("core", CORES)
def test_weights_that_are_zero_throughout_a_loop(core):
    window = {"samples": 24, "variables": {"u": [int(k == 6) for k in range(24)]}}
    model = {"terms": {"a": "u * sqrt(t + 1)"}, "intercept": False}
    kernel = mcufit.load(spec(window, model, range=[-32768, 32767], checked=False))
    assert_same_bits(kernel, Simulator(kernel, core, "gcc", flags=STRICT), fit_calls(kernel, most=2))


@pytest.mark.parametrize("core", CORES)
def test_a_level_that_cancels_leaves_no_unused_variable(core):
    outputs = {"rise": {"value": "fit(last) - fit(first)", "resolution": 0.001, "type": "int64"}}
    window = {"samples": 39, "stream": True}
    kernel = mcufit.load(spec(window, {"degree": 1}, outputs, range=[100, 200], checked=False, scale=0.5))
    assert_same_bits(kernel, Simulator(kernel, core, "gcc", flags=STRICT), fit_calls(kernel, most=2))


def test_no_constant_is_left_unused():
    outputs = {
        "start": "intercept",
        "rate": {"value": "slope(last)", "resolution": 0.5},
        "before": {"value": "fit(-1)", "max_error": 0.5},
        "level": "fit(0)",
        "rough": {"value": "c1", "max_error": 1e9},
        "scatter": "residual_rms()",
    }
    kernel = mcufit.load(spec(7, {"degree": 2}, outputs, range=[0, 65535]))
    assert_same_bits(kernel, Simulator(kernel, "cortex-m4", "gcc", flags=STRICT), fit_calls(kernel, most=2))
