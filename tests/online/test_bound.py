"""OK means right: the C against exact rational arithmetic, with no tolerance."""

from fractions import Fraction
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mcufit
from mcufit.kernel import Call, Status
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.online.exact import ExactFit, judge
from tests.online.specs import METER, TWELVE_BITS, line, on_host, predict, pushes, random_spec, session
from tests.support import seeds

CORNERS = [(0, 2000), (0, 2700), (4095, 2000), (4095, 2700)]
PLANE = METER | {
    "online": {"samples": 24, "min_samples": 1},
    "outputs": {name: name for name in ("prediction", "intercept", "current", "voltage")}
    | {"rms": "residual_rms()"},
}
FADING = PLANE | {"online": {"forgetting": "0.9", "min_samples": 1}}
BARE = METER | {"online": PLANE["online"]}


@pytest.mark.parametrize("seed", seeds(range(30)))
def test_a_random_spec_is_within_its_bounds(seed):
    spec = random_spec(seed)
    kernel = mcufit.load(spec)
    scenarios = [each for each in kernel.oracle.scenarios(seed) if len(each.calls) < 400]
    with host_runner(kernel) as runner:
        verdict = verify(kernel, runner, scenarios)
        seen = [judge(spec, kernel, each.calls, list(runner.run(each.calls))) for each in scenarios[:3]]
    assert verdict.passed, verdict.failures
    assert seen[0]["predict", Status.OK]


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize("model", [{}, {"intercept": False}, {"ridge": "0.5"}], ids=["plain", "origin", "ridge"])
def test_four_inputs_are_solved_written_out_or_in_loops(optimize, model):
    inputs = dict.fromkeys("abcd", TWELVE_BITS)
    spec = {"online": {"samples": 8}, "inputs": inputs, "signal": TWELVE_BITS, "model": model}
    kernel = mcufit.load(spec | {"name": "four", "optimize": optimize})
    assert ("FOUR_UNROLL" in kernel.files["four.c"]) == (optimize == "speed")
    with host_runner(kernel) as runner:
        assert verify(kernel, runner, kernel.oracle.scenarios(0)).passed
        ends = next(each.calls for each in kernel.oracle.scenarios(1) if each.label == "the ends of the ranges")
        assert judge(spec, kernel, ends, list(runner.run(ends)))["predict", Status.OK]


@pytest.fixture(scope="module", params=[BARE, PLANE, FADING], ids=["prediction", "every output", "forgetting"])
def meter(request):
    kernel = mcufit.load(request.param)
    with host_runner(kernel) as runner:

        def solve(rows):
            calls = session(rows, rows[-1][:2], *CORNERS)
            return judge(request.param, kernel, calls, list(runner.run(calls)))

        yield solve


samples = st.integers(0, 4095)


@settings(max_examples=30)
@given(st.lists(st.tuples(samples, samples), min_size=1, max_size=30), st.integers(2000, 2700))
def test_a_constant_voltage_or_a_single_row_is_singular(meter, rows, voltage):
    assert meter([(current, voltage, peak) for current, peak in rows])["solve", Status.SINGULAR] == 1


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(2000, 2047), samples), min_size=3, max_size=30))
def test_one_input_twice_another_is_singular(meter, rows):
    assert meter([(2 * voltage, voltage, peak) for voltage, peak in rows])["solve", Status.SINGULAR] == 1


@settings(max_examples=120)
@given(
    st.lists(st.tuples(st.integers(2000, 2700), st.sampled_from([0, 0, 0, 1]), samples), min_size=3, max_size=30),
    st.fractions(0, 5, max_denominator=700),
)
def test_nearly_collinear_inputs_give_a_right_answer_or_a_status(meter, rows, ratio):
    seen = meter([(round((voltage - 2000) * ratio) + off, voltage, peak) for voltage, off, peak in rows])
    assert seen["solve", Status.OK] + seen["solve", Status.SINGULAR] == 1


def test_a_count_of_difference_is_enough_to_solve_and_with_forgetting_eight(meter, request):
    rows = [(5 * step, 2000 + step, 1000 + step) for step in range(0, 690, 30)]
    fades = "forgetting" in request.node.name.partition("[")[2]
    assert meter([*rows, (1001, 2200, 1201)])["predict", Status.OK] == (0 if fades else 5)
    assert meter([*rows, (1008, 2200, 1201)])["predict", Status.OK] == 5


def test_the_worst_error_seen_is_near_the_bound():
    kernel, random, worst = mcufit.load(BARE), Random(0), 0
    with host_runner(kernel) as runner:
        for _ in range(200):
            fit = ExactFit(BARE)
            rows = [
                (random.randrange(3900, 4096), random.randrange(2650, 2701), random.randrange(200))
                for _ in range(6)
            ]
            fit.pushes = [(row[:2], row[2]) for row in rows]
            *_, reply = runner.run(session(rows, CORNERS[0]))
            if reply.status == Status.OK:
                exact = fit.outputs(fit.solve(), CORNERS[0])[0]
                worst = max(worst, abs(reply.values[0] * kernel.outputs[0].scale - exact))
    assert 0.6 < worst / kernel.outputs[0].max_error <= 1


def test_the_judge_catches_a_result_just_past_the_bound():
    calls = session([(0, 2000, 7), (9, 2100, 100), (4000, 2050, 900)], (5, 2400))
    kernel, replies = on_host(BARE, calls)
    (output,) = kernel.outputs
    wrong = type(replies[-1])(0, (replies[-1].values[0] + int(2 * output.max_error / output.scale) + 1,))
    with pytest.raises(AssertionError):
        judge(BARE, kernel, calls, [*replies[:-1], wrong])


@pytest.mark.parametrize(
    ("inputs", "model"),
    [
        (dict.fromkeys("abcdefghijklmno", TWELVE_BITS), {}),
        ({"x": {"range": [0, 65535], "scale": "0.01", "offset": -40}}, {"degree": 8}),
        (
            METER["inputs"] | {"heat": {"range": [-400, 1250], "scale": "0.1"}},
            {
                "ridge": "0.1",
                "terms": {
                    **{"i": "current", "v": "voltage", "h": "heat", "ii": "current**2", "vv": "voltage**2"},
                    **{"iv": "current * voltage", "ih": "current * heat", "vh": "voltage * heat"},
                },
            },
        ),
    ],
    ids=["16 terms", "degree 8", "products with a ridge"],
)
def test_large_models(inputs, model):
    spec = {"online": {"samples": 40}, "inputs": inputs, "signal": TWELVE_BITS, "model": model}
    random = Random(1)
    rows = [[random.randint(*each["range"]) for each in (*inputs.values(), TWELVE_BITS)] for _ in range(50)]
    calls = session(rows, *(row[:-1] for row in rows[-5:]))
    kernel, replies = on_host(spec, calls)
    assert judge(spec, kernel, calls, replies)["predict", Status.OK] == 5
    assert kernel.outputs[0].max_error <= Fraction(1, 2)


def test_a_quiet_input_is_singular_until_it_moves_and_never_winds_up():
    random = Random(2)

    def rows(count, voltage=None):
        return [
            (random.randrange(4096), voltage or random.randint(2380, 2420), random.randrange(4096))
            for _ in range(count)
        ]

    ask = [Call("solve"), predict((100, 2400))]
    calls = [*session(rows(30), (100, 2400))]
    for row in rows(260, voltage=2400):
        calls += [*pushes(row), *ask]
    calls += [*pushes(*rows(1)), *ask]
    kernel, replies = on_host(FADING, calls)
    solves = [reply.status for call, reply in zip(calls, replies, strict=True) if call.function == "solve"]
    quiet_from = solves.index(Status.SINGULAR)
    assert 50 < quiet_from < 200 and set(solves[quiet_from:-1]) == {Status.SINGULAR} and solves[-1] == Status.OK
    assert judge(FADING, kernel, calls, replies)["predict", Status.OK] == len(solves)

    recent = rows(40)
    _, (*_, after_quiet) = on_host(FADING, session(rows(20_000, voltage=2400) + recent * 10, (100, 2400)))
    _, (*_, fresh) = on_host(FADING, session(recent * 10, (100, 2400)))
    for output, one, other in zip(kernel.outputs, after_quiet.values, fresh.values, strict=True):
        assert abs(one - other) * output.scale <= 2 * output.max_error


def test_rows_that_have_faded_are_no_fit():
    spec = line({"forgetting": "0.5"})
    _, replies = on_host(spec, [*session([(0, 5), (4000, 9)]), *pushes(*[(1, 5000)] * 12), Call("solve")])
    assert (replies[4].status, replies[-1].status) == (Status.OK, Status.SINGULAR)


def test_a_tighter_bound_can_be_asked_for():
    spec = METER | {"outputs": {"prediction": {"value": "prediction", "max_error": "1e-12"}}}
    kernel = mcufit.load(spec)
    calls = next(kernel.oracle.scenarios(0)).calls
    assert judge(spec, kernel, calls, on_host(spec, calls)[1])["predict", Status.OK] > 10
    assert kernel.outputs[0].max_error <= Fraction("1e-12") and kernel.outputs[0].type.bits == 64
