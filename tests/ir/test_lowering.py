"""Each kind's operations give its twin's bits, and every value on the way stays in its stated interval."""

from random import Random

import numpy as np
import pytest

from mcufit.errors import McufitError
from mcufit.files import read_toml
from mcufit.fits.online.plan import make_plan
from mcufit.fits.online.saved import ModelLayout
from mcufit.fits.trained.solved import solved_of
from mcufit.fits.window.fitted import fitted_of
from mcufit.ir.integers import Assign, Product, stored
from mcufit.kernel import Call, Reply, Status
from mcufit.lowering.online import OnlineSteps
from mcufit.lowering.trained import CurveSteps
from mcufit.lowering.window import finish
from mcufit.oracle.online.solver import solved
from mcufit.oracle.online.twin import Twin
from mcufit.oracle.window.precomputed import PrecomputedAnswers
from mcufit.spec.document import read_spec
from tests.golden.record import NAMES, spec_path
from tests.ir.integers import run
from tests.online.specs import SHAPES, random_spec


def count(random, channel):
    low, high = channel.range
    return channel.reading_near(random.choice([low, high, random.randint(low, high), random.randint(low, high)]))


def reply(ops, memory, outputs):
    status = run(ops, memory)
    return Reply(status) if status else Reply(Status.OK, tuple(memory[f"result->{each.name}"] for each in outputs))


def test_a_value_outside_its_interval_is_noticed():
    x = stored("x", (0, 9))
    with pytest.raises(AssertionError, match="outside its interval"):
        run([Assign(stored("y", (0, 80)), (Product(False, (x, x)),))], {"x": 9})


@pytest.mark.parametrize(
    "name", [name for name in NAMES if name.startswith(("nonlinear", "window_", "expression_s", "expression_w"))]
)
def test_a_windows_finish(name):
    fitted, random = fitted_of(read_spec(spec_path(name)).spec), Random(name)
    ops, answers = finish(fitted), PrecomputedAnswers(fitted)
    plan, variance = fitted.of[""].plan, fitted.of[""].nonlinear.variance
    for _ in range(40):
        first, last, noise = (
            count(random, plan.signal),
            count(random, plan.signal),
            random.choice([0, 1e-4, 0.1, 1]),
        )
        line = np.linspace(first, random.choice([first, last]), plan.length)
        samples = [plan.signal.reading_near(round(y + noise * (count(random, plan.signal) - y))) for y in line]
        parameters = {key: count(random, channel) for key, channel in fitted.parameters.items()}
        memory = {f"params->{key}": value for key, value in parameters.items()}
        memory["sums->squares"] = sum(y * y >> variance.dropped for y in samples) % 2**64 if variance else None
        for linear in plan.linears:
            kept = [
                factor
                * (sum(map(int.__mul__, total.weights, map(int, samples)), total.start) & -(1 << total.dropped))
                for factor, total in linear.products
            ]
            memory[f"linear.{linear.name}"] = sum(kept, linear.constant) >> linear.shift
        (wanted,) = answers.replies(
            np.array([samples])[..., None], np.array([list(parameters.values())], np.int64)
        )
        assert reply(ops, memory, fitted.outputs) == wanted


def add_solution(plan, steps, memory, pushes):
    """What the hand-written solves leave of equations that are not singular."""
    if plan.normal:
        run(steps.solver.gather(), memory)
    values = solved(plan, {name: memory[f"state->{name}"] for name in plan.sums.bounds}, pushes)
    memory |= {f"solution->{name}": values[name] for name in steps.solver.solution()}


def online_plans():
    for tables in (
        *(each for each in SHAPES.values() if "signal" in each),
        read_toml(spec_path("expression_motor")),
        *map(random_spec, range(30)),
    ):
        try:
            yield make_plan(read_spec(tables | {"online": tables["online"] | {"lead": 0}}).spec)
        except McufitError:
            continue


def test_an_online_fits_functions():
    random, predictions = Random(0), 0
    for plan in online_plans():
        steps, twin, basis = OnlineSteps(plan), Twin(plan), plan.basis
        memory, now, rows = {"sign": 1}, 2**32 - 20, min(plan.window.capacity or 12, 12)

        def point(variables, owner, memory=memory):
            counts = [memory["state->origin"] if each.span else count(random, each.channel) for each in variables]
            memory |= {owner + each.field: value for each, value in zip(variables, counts, strict=True)}
            return (tuple(counts),) if variables else ()

        run(steps.clear(), memory)
        advance, account = steps.advance() if basis.clock else [], steps.account()
        decay = steps.decay() if plan.window.forgetting else []
        for _ in range(rows):
            memory["step"] = random.randint(0, basis.clock.limit // rows) if basis.clock else 0
            memory["state->origin"] = now = (now + memory["step"]) % 2**32
            inputs, ((sample,),) = point(basis.inputs, "inputs->"), point(basis.samples, "")
            assert run(steps.is_good() + advance + decay + account, memory) is None
            assert twin.call(Call("push", (*inputs, sample))).status == Status.OK
        status = twin.call(Call("solve")).status
        if rows < plan.min_rows or (status and not plan.is_closed_form):
            continue
        if not plan.is_closed_form:
            add_solution(plan, steps, memory, rows)
        assert (run(steps.solve(), memory) or Status.OK) == status
        if status == Status.OK:
            model = ModelLayout(plan).load(bytes(twin.call(Call("model_save")).values))
            memory |= {f"model->{name}": model.get(name) for name in ("rows", "origin")}
            assert {name: memory[f"model->{name}"] for name in model} == model
            for _ in range(5):
                wanted = twin.call(
                    Call("predict", point(basis.inputs, "inputs->") + point(basis.parameters, "params->"))
                )
                assert (
                    reply(steps.predict() + ([] if plan.needs_point else steps.read()), memory, plan.outputs)
                    == wanted
                )
                predictions += wanted.status == Status.OK
    assert predictions > 100


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("trained")])
def test_a_trained_curves_steps(name):
    random = Random(name)
    for plan in (field.plan for field in solved_of(read_spec(spec_path(name))).fields.values()):
        curve = CurveSteps(plan, small=False, has_dsp_path=True)
        ops = curve.steps() + curve.ending()
        for _ in range(50):
            counts = {key: count(random, channel) for key, channel in plan.curve.inputs.items()}
            memory = {f"inputs->{key}": value for key, value in counts.items()}
            if plan.layout:
                run(curve.offset(), memory)
                piece, memory["x"] = plan.layout.locate(memory["offset"])
                memory |= {f"c[{column}]": value for column, value in enumerate(curve.rows[piece])}
            assert run(ops, memory) == plan.run(counts)
