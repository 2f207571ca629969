"""Several signals that share one XᵀX, and the starters that calibrate a screen and a compass."""

import numpy as np
import pytest

import mcufit
from mcufit.kernel import Call, Status
from mcufit.toolchain.host import host_runner
from tests.online.checks import checked_on_host

SIGNALS = {
    "a": {"range": [0, 479]},
    "b": {"range": [-(2**23), 2**23 - 1], "scale": -0.001, "offset": 3},
    "c": {"value": "sqrt(i0)"},
}


def several(count, online):
    outputs = {
        "gap": "a.prediction - b.prediction",
        "rate": "c.i0",
        "miss": "b.residual_rms()",
        "fits": "a.r_squared()",
    }
    return {
        "online": online,
        "inputs": {f"i{k}": {"range": [0, 4095]} for k in range(count)},
        "signals": SIGNALS,
        "outputs": outputs | ({"wait": "b.time_to(100)", "doubt": "stderr(b.slope())"} if count == 1 else {}),
    }


@pytest.mark.sweep
@pytest.mark.parametrize(("count", "online"), [(1, {"samples": 12}), (2, {"forgetting": 0.9}), (4, {"total": 40})])
def test_each_signal_has_numpys_fit(count, online):
    kernel, rng = mcufit.load(several(count, online)), np.random.default_rng(count)
    inputs, a, b = rng.integers(0, 4096, (12, count)), rng.integers(0, 480, 12), rng.normal(0, 900, 12).round(3)
    results = mcufit.run(kernel, data={f"i{k}": inputs[:, k] for k in range(count)} | {"a": a, "b": b})
    x, roots = (
        np.column_stack([np.ones(12), inputs]),
        online.get("forgetting", 1) ** (np.arange(12)[::-1, None] / 2),
    )
    coefficients, squares, *_ = np.linalg.lstsq(x * roots, np.column_stack([a, b]) * roots)
    wanted = {"gap": x[-1] @ coefficients @ [1, -1], "miss": (squares[1] / (roots**2).sum()) ** 0.5}
    for output in kernel.outputs:
        if output.name in wanted:
            assert results[output.name][-1] == pytest.approx(wanted[output.name], abs=float(output.max_error))
    checked_on_host(kernel)


def test_the_signals_share_their_sums_and_give_their_predictions_by_default():
    tables = several(4, {"total": 40}) | {"outputs": {}}
    one, two = (mcufit.load(tables | {"signals": dict.fromkeys(names, SIGNALS["a"])}) for names in ("a", "ab"))
    assert two.facts["sums"] == one.facts["sums"] + 5
    assert [output.name for output in two.outputs] == ["a_prediction", "b_prediction"]


def test_a_saved_model_holds_every_signal_in_its_place():
    tables = several(1, {"total": 3}) | {"outputs": {}, "signals": dict.fromkeys("ab", SIGNALS["a"])}
    kernel, swapped = mcufit.load(tables), mcufit.load(tables | {"signals": dict.fromkeys("ba", SIGNALS["a"])})
    pushes = [Call("push", ((x,), (x // 10, 400 - x // 20))) for x in (0, 2000, 4000)]
    with host_runner(kernel) as runner:
        *_, saved = runner.run(
            [Call("init"), *pushes, Call("solve"), Call("model_save", results=kernel.facts["model_bytes"])]
        )
        load = Call("model_load", (saved.values, len(saved.values)))
        *_, reply = runner.run([Call("model_clear"), load, Call("predict", ((1000,),))])
    assert [float(v * o.scale) for v, o in zip(reply.values, kernel.outputs, strict=True)] == pytest.approx(
        [100, 350], abs=0.5
    )
    assert next(swapped.oracle.run([load])).status == Status.BAD_MODEL


def test_the_touch_starter_calibrates_a_screen_and_refuses_a_touch_that_missed(tmp_path):
    kernel = mcufit.load(*mcufit.new("touch", tmp_path))
    column, row = np.array([[40, 440, 440, 40, 240], [40, 40, 280, 280, 160]])
    data = {"column": column, "row": row, "x": 3900 - 7.7 * column + 0.2 * row, "y": 250 + 11 * row + 0.1 * column}
    results = mcufit.run(kernel, data=data)
    assert (results["column"][-1], results["row"][-1]) == (240, 160)
    missed = mcufit.run(kernel, data=data | {"x": data["x"] + [0, 0, 300, 0, 0]})
    assert missed.statuses[-1] == Status.NOT_READY and "touch_solve answered UNCERTAIN in 1 row." in missed.notes


def test_the_compass_starter_corrects_each_axis(tmp_path):
    kernel, rng = mcufit.load(*mcufit.new("compass", tmp_path)), np.random.default_rng(0)
    field, gains, offsets = rng.normal(size=(200, 3)), np.array([0.9, 1.15, 0.93]), np.array([120, -300, 200])
    field *= 500 / np.linalg.norm(field, axis=1)[:, None]
    gains /= np.mean(gains**2) ** 0.5
    results = mcufit.run(
        kernel, data=dict(zip("xyz", (field / gains + rng.normal(offsets, 1, (200, 3))).T, strict=True))
    )
    for name, wanted, within in (("gain", gains, 0.002), ("offset", offsets, 0.5), ("corrected", field[-1], 4)):
        assert [results[f"{name}_{axis}"][-1] for axis in "xyz"] == pytest.approx(wanted, abs=within)
