"""The certified solve: its certificate against exact fractions, and which fits have it."""

from fractions import Fraction
from random import Random

import pytest

import mcufit
from benchmarks.meters import plane
from benchmarks.suites.certificate import SPECS, exact_slopes, nearly_singular, share_used, tally
from mcufit.fits.online.plan import make_plan
from mcufit.kernel import Call, Status
from mcufit.spec.document import read_spec
from mcufit.toolchain.host import host_runner
from tests.online.exact import judge
from tests.online.specs import line, on_host, pushes, session

FADING = {"forgetting": "0.99"}


@pytest.mark.parametrize("name", [name for name in SPECS if not name.startswith("5")])
def test_no_certificate_is_wrong(name):
    outcomes = tally(SPECS[name], 100, seed=1).outcomes
    assert not outcomes["wrong"] and outcomes["certified"] > 40 and outcomes["singular"]


def test_an_error_past_the_tolerance_would_count_as_wrong():
    plan = make_plan(read_spec(plane(4, {"samples": 64})).spec)
    slopes = exact_slopes(plan, [[0, 0, 0, 5], [1, 0, 0, 7], [0, 1, 0, 5], [0, 0, 3, 6]])
    assert slopes == [2, 0, Fraction(1, 3)]
    model = {f"b{j}": round(each / plan.precision.coefficients[j].step) for j, each in enumerate(slopes, 1)}
    assert share_used(plan, model, slopes) == 0
    model["b2"] += int(plan.precision.tolerances[2] / plan.precision.coefficients[2].step) + 2
    assert share_used(plan, model, slopes) > 1


@pytest.mark.parametrize(
    "spec",
    [
        plane(4, {"samples": 64}, 2**24 - 1),
        plane(4, {"total": 64}) | {"model": {"intercept": False, "ridge": "1e-9"}},
        plane(3, {"forgetting": "0.9"}) | {"model": {"intercept": False}},
        plane(4, {"forgetting": "0.999999999"}),
        plane(2, {"forgetting": "0.7"}) | {"model": {"degree": 3}},
    ],
    ids=["wide entries", "ridge", "origin", "slow fading", "fading cubic"],
)
def test_the_c_and_its_twin_decide_alike_and_are_right(spec):
    kernel, random, calls = mcufit.load(spec), Random(2), []
    for _ in range(25):
        rows = nearly_singular(random, len(spec["inputs"]) + 1, spec["signal"]["range"][1])[:24]
        calls += session(rows, rows[0][:-1], [0] * len(spec["inputs"]))
    with host_runner(kernel) as runner:
        replies = list(runner.run(calls))
    assert replies == list(kernel.oracle.run(calls))
    assert judge(spec, kernel, calls, replies)["solve", Status.OK] >= 10


def test_exact_sums_fall_back_where_the_certificate_fails():
    rows = [[1000 * k, 1000 * k + (k == 2), k * k, 7 * k + 3 * (k == 2)] for k in range(5)]
    spec, calls = plane(4, {"samples": 5}), session(rows, rows[2][:-1])
    kernel, replies = on_host(spec, calls)
    assert judge(spec, kernel, calls, replies)["predict", Status.OK] == 1
    assert on_host(plane(4, FADING), calls)[1][-2].status == Status.SINGULAR


def test_a_steep_fit_to_its_first_rows_is_certified():
    rows = [[100, 2400, 83, 0], [900, 2410, 750, 0], [500, 2380, 416, 0], [300, 2395, 251, 800]]
    spec, calls = plane(4, FADING), session(rows, rows[2][:-1], [400, 2000, 350])
    kernel, replies = on_host(spec, calls)
    assert judge(spec, kernel, calls, replies)["predict", Status.OK] == 2


@pytest.mark.parametrize("factor", ["1e-3", "0.4999999999", "0.5", "0.75", "0.999999999"])
def test_weights_are_powers_of_any_factor(factor):
    spec, random = line({"forgetting": factor}, ["prediction"]), Random(3)
    calls = session([(random.randrange(4096), random.randrange(4096)) for _ in range(40)], [0], [4095])
    kernel, replies = on_host(spec, calls)
    assert judge(spec, kernel, calls, replies)["predict", Status.OK] == 2


def test_a_fit_that_has_run_long_is_still_within_its_bound():
    """The sums' errors have then reached their limit."""
    spec, random = plane(3, {"forgetting": "0.75"}), Random(4)
    rows = [(4000 + random.randrange(9), 4090 - random.randrange(9), random.randrange(90)) for _ in range(3000)]
    asked = [Call("solve"), Call("predict", ((3900, 4000),))]
    kernel, replies = on_host(spec, [Call("init"), *pushes(*rows), *asked])
    recent = pushes(*rows[-300:]) + asked
    assert judge(spec, kernel, recent, replies[-len(recent) :])["predict", Status.OK] == 1


@pytest.mark.parametrize(
    ("spec", "solves", "sum_bits"),
    [
        (plane(3, {"samples": 64}), [], 30),
        (plane(4, {"samples": 64}), ["certified", "exactly"], 30),
        (
            plane(4, {"samples": 64}) | {"outputs": {"y": {"value": "prediction", "max_error": 1e-12}}},
            ["exactly"],
            30,
        ),
        (plane(10, FADING), ["certified"], 64),
        (plane(10, FADING, 65535), ["certified"], 96),
        (plane(2, FADING) | {"model": {"degree": 2}}, ["certified", "exactly"], None),
        (line(FADING, {"wait": "time_to(5)"}), [], None),
    ],
)
def test_which_solves_a_fit_has(spec, solves, sum_bits):
    kernel = mcufit.load(spec)
    source = kernel.files[f"{kernel.name}.c"]
    assert [each for each in ("certified", "exactly") if f"_solve_{each}(" in source] == solves
    assert sum_bits in (None, kernel.facts["widest_sum_bits"])
