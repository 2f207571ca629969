"""`min_spread`, `max_stderr` and UNCERTAIN."""

import numpy as np
import pytest

import mcufit
from mcufit.kernel import SIGNAL, Call, Status
from mcufit.toolchain.host import host_runner
from mcufit.verify import compare
from tests.online.specs import pushes

AXIS = {"range": [-2048, 2047], "min_spread": 100}
COMPASS = {
    "online": {"total": 1000},
    "inputs": dict.fromkeys("xyz", AXIS),
    "signal": {"value": "x**2 + y**2 + z**2"},
    "outputs": {f"offset_{a}": {"value": f"{a} / 2", "resolution": 0.01, "max_stderr": 2} for a in "xyz"}
    | {"field": {"value": "sqrt(intercept + offset_x**2 + offset_y**2 + offset_z**2)", "range": [50, 3000]}},
}
BATTERY = {
    "online": {"forgetting": 0.95},
    "inputs": {"current": {"range": [0, 4095], "scale": 0.001, "unit": "A"}},
    "signal": {"range": [0, 4500], "scale": 0.001, "unit": "V"},
    "outputs": {"milliohms": {"value": "-1000 * current", "max_stderr": 1, "range": [-500, 500]}},
}
BED = {
    "online": {"total": 9},
    "inputs": {axis: {"range": [0, 25000], "scale": 0.01, "unit": "mm", "min_spread": 20} for axis in "xy"},
    "signal": {"range": [-5000, 5000], "scale": 0.001, "unit": "mm"},
}


def solved_twice(tables, good, poor, point):
    """The outputs after the good rows; and the status of a solve of the poor ones, which must not move them."""

    def learn(rows):
        width = len(tables["inputs"])
        rows_in = (
            Call("push", (row[:width], *row[width:])) for row in map(tuple, np.rint(rows).astype(int).tolist())
        )
        return [Call("init"), *rows_in, Call("solve"), Call("predict", (point,))]

    kernel, first = mcufit.load(tables), learn(good)
    with host_runner(kernel) as runner:
        replies = list(runner.run(first + learn(poor)))
    assert replies[len(first) - 2].status == Status.OK and replies[len(first) - 1] == replies[-1]
    return [v * float(o.scale) for v, o in zip(replies[-1].values, kernel.outputs, strict=True)], replies[
        -2
    ].status


def test_a_battery_under_a_steady_load():
    rng = np.random.default_rng(0)
    loads = rng.choice([200, 3000], 100), 1000 + rng.normal(0, 4, 100)
    rows = (np.column_stack([amps, 3900 - 0.02 * amps + rng.normal(0, 1, 100)]) for amps in loads)
    (milliohms,), status = solved_twice(BATTERY, *rows, (0,))
    assert milliohms == pytest.approx(20, abs=0.5) and status == Status.UNCERTAIN


def test_a_magnetometer_that_was_only_turned_flat():
    rng = np.random.default_rng(0)
    tumbled, turn = rng.normal(size=(300, 3)), rng.uniform(0, 7, 300)
    flat = np.column_stack([np.cos(turn), np.sin(turn), np.full(300, 1.3)])
    fields = (500 * each / np.linalg.norm(each, axis=1)[:, None] for each in (tumbled, flat))
    outputs, status = solved_twice(
        COMPASS, *(f + rng.normal([120, -80, 200], 3, (300, 3)) for f in fields), (0, 0, 0)
    )
    assert outputs == pytest.approx([120, -80, 200, 500], abs=1) and status == Status.UNCERTAIN


def test_a_print_bed_that_was_probed_along_one_row():
    x, y = np.tile([2000, 12500, 23000], 3), np.repeat([2000, 12500, 23000], 3)
    along, jitter = np.linspace(2000, 23000, 9), np.array([0, 1, 0, 0, -1, 0, 1, 0, 0])
    poor = np.column_stack([along, 2000 + jitter, along / 100 + 15 * jitter])
    (height,), status = solved_twice(BED, np.column_stack([x, y, x / 100 - y / 200]), poor, (20000, 20000))
    assert height == pytest.approx(0.1, abs=0.001) and status == Status.UNCERTAIN


def fading(count, rows=1500):
    """Inputs that grow ever more alike, and a noise that comes and goes."""
    rng, t = np.random.default_rng(count), np.arange(rows)[:, None]
    inputs = 2000 + rng.normal(0, 300, (rows, 1)) + rng.normal(0, 1, (rows, count)) * 300 * 0.997**t
    samples = inputs.mean(axis=1) + rng.normal(0, 1, rows) * (11 + 10 * np.sin(t[:, 0] / 40))
    return np.rint(inputs), np.rint(samples)


@pytest.mark.parametrize(
    ("count", "memory", "key"),
    [
        (2, {"samples": 30}, "min_spread"),
        (2, {"forgetting": 0.95}, "max_stderr"),
        (4, {"forgetting": 0.95}, "min_spread"),
        (11, {"samples": 30}, "max_stderr"),
    ],
)
def test_a_limit_is_kept_to_a_tenth(count, memory, key, monkeypatch):
    """Against the definitions, at every row of a recording that crosses the limit many times."""
    bound, (inputs, samples) = {"min_spread": 30, "max_stderr": 0.1}[key], fading(count)
    tables = {
        "online": memory,
        "inputs": {f"a{i}": {"range": [0, 4095]} for i in range(count)},
        "signal": {"range": [0, 4095]},
        "outputs": {"gap": {"value": "a0 - a1 / 2"}},
    }
    (tables["inputs"]["a1"] if key == "min_spread" else tables["outputs"]["gap"])[key] = bound
    kernel, counts = mcufit.load(tables), dict(zip(tables["inputs"], inputs.T, strict=True)) | {SIGNAL: samples}
    (scenario,) = kernel.oracle.replay(counts, for_results=True)
    monkeypatch.setattr(compare, "JUDGED_SINGLY", 200)
    with host_runner(kernel) as runner:
        statuses = runner.run_batch(scenario.calls).statuses[3::3]
        verdict = compare.verify(kernel, runner, [scenario])
    assert verdict.passed, verdict.failures
    x, form, measures = np.column_stack([np.ones(len(inputs)), inputs]), np.eye(count + 1)[1:3].T @ [1, -0.5], []
    for end in range(31, len(x) + 1):
        rows = slice(max(end - memory.get("samples", 400), 0), end)
        weights = memory.get("forgetting", 1.0) ** np.arange(end - rows.start)[::-1]
        a, b = x[rows] * weights[:, None] ** 0.5, samples[rows] * weights**0.5
        if key == "min_spread":
            measures.append((np.linalg.lstsq(np.delete(a, 2, axis=1), a[:, 2])[1][0] / weights.sum()) ** 0.5)
        else:
            variance = np.linalg.lstsq(a, b)[1][0] / (weights.sum() - count - 1)
            measures.append((variance * form @ np.linalg.solve(a.T @ a, form)) ** 0.5)
    under, over = (
        set(statuses[30:][side]) for side in (np.less(measures, 0.9 * bound), np.greater(measures, 1.1 * bound))
    )
    assert (over, under)[:: 1 if key == "min_spread" else -1] == ({Status.OK}, {Status.UNCERTAIN})
    trace = kernel.traces(counts)[-1]
    assert trace.limit == bound and trace.values[30:] == pytest.approx(measures, rel=1e-4)


@pytest.mark.parametrize("key", ["min_spread", "max_stderr"])
@pytest.mark.parametrize(("count", "online"), [(3, {"samples": 40}), (1, {"forgetting": 0.95})])
def test_a_limit_holds_for_an_input_that_moves_a_billionth_of_its_range(count, online, key):
    inputs, output = {f"a{i}": {"range": [0, 2**32 - 1]} for i in range(count)}, {"value": "a0", "max_error": 1e-4}
    inputs["a0"], output = (
        (inputs["a0"] | {key: 10}, output) if key == "min_spread" else (inputs["a0"], output | {key: 0.1})
    )
    kernel = mcufit.load(
        {"online": online, "inputs": inputs, "signal": {"range": [0, 255]}, "outputs": {"c": output}}
    )
    with host_runner(kernel) as runner:
        for spread, status in ((5, Status.UNCERTAIN), (20, Status.OK), (2e8, Status.OK)):
            rows = np.random.default_rng(0).normal([2e9] * count + [100], [spread] * count + [6], (40, count + 1))
            assert (
                list(runner.run([Call("init"), *pushes(*rows.astype(int).tolist()), Call("solve")]))[-1].status
                == status
            )


def test_with_no_more_rows_than_terms_there_is_no_standard_error():
    kernel = mcufit.load(BATTERY | {"online": {"samples": 4}})
    rows = [call for n in range(3) for call in (Call("push", ((2000 * n,), 3900 - 40 * n)), Call("solve"))]
    statuses = [reply.status for reply in kernel.oracle.run([Call("init"), *rows])][2::2]
    assert statuses == [Status.NOT_READY, Status.UNCERTAIN, Status.OK]


def test_check_makes_up_rows_that_pass_the_limits_and_rows_that_do_not():
    kernel = mcufit.load(COMPASS)
    seen = {each.label: {r.status for r in kernel.oracle.run(each.calls)} for each in kernel.oracle.scenarios(0)}
    assert Status.UNCERTAIN in seen["rows all over the ranges"]
    assert {reply.status for reply in kernel.oracle.run(kernel.oracle.typical(0).calls)} == {Status.OK}


def test_min_spread_keeps_saved_models():
    plain = mcufit.load(
        BED | {"inputs": {name: each | {"min_spread": None} for name, each in BED["inputs"].items()}}
    )
    load = plain.oracle.typical(0).calls[-1]
    assert load.function == "model_load" and next(mcufit.load(BED).oracle.run([load])).status == Status.OK


def test_only_a_kernel_with_a_limit_declares_the_status():
    assert "KERNEL_UNCERTAIN = 7" in mcufit.load(BED).files["kernel.h"]
    assert "UNCERTAIN" not in "".join(mcufit.load(BATTERY | {"outputs": {}}).files.values())


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (BED | {"model": {"intercept": False}}, "inputs.x.min_spread.*a constant among the terms"),
        (BED | {"model": {"terms": {"a": "x", "b": "x * y"}}}, "the inputs themselves"),
        (BED | {"model": {"ridge": 1}}, "ridge"),
        (BED | {"inputs": {"x": {"range": [0, 4095], "scale": 0.001, "min_spread": 100}}}, "not in counts"),
        (BED | {"outputs": {"z": {"value": "prediction", "max_stderr": 1}}}, "z.max_stderr.*on a point"),
        (BED | {"outputs": {"z": {"value": "hypot(x, y)", "max_stderr": 1}}}, "not linear"),
        (BATTERY | {"online": {"forgetting": 0.5}}, "no standard error"),
        (BATTERY | {"model": {"ridge": 1}}, "ridge"),
        (BATTERY | {"online": None, "inputs": {}, "window": {"samples": 4}}, r"belongs to \[online\]"),
    ],
)
def test_refusals(tables, message):
    with pytest.raises(mcufit.McufitError, match=message):
        mcufit.load(tables)
