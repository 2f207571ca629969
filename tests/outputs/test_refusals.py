"""An expression that cannot be computed is refused with its name, the part at fault, and a cure that works."""

import re

import pytest

import mcufit
from mcufit.outputs.graph import planner
from mcufit.outputs.graph.analysis import raised_floors
from tests.outputs.exact import KINDS, tables_of
from tests.streams.kernels import spec

NAMES = ("window", "online", "trained")


def refusal(tables, name="out"):
    with pytest.raises(mcufit.McufitError) as caught:
        mcufit.load(tables, portable=True)
    assert caught.value.where.startswith(f"outputs.{name}")
    return caught.value


@pytest.mark.parametrize("kind", NAMES)
@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("p / (X + 1)", r"no bound, as X \+ 1 can come to zero. Give it a range"),
        ("1 + p / (q * X)", "no bound, as X can come to zero"),
        ("log(X)", "no bound, as X can come to zero"),
        ("exp(1000 * X)", r"no bound, as exp\(1000 \* X\) can grow past any word"),
        ({"value": "X", "range": [2, 1]}, "reversed"),
        ({"value": "abs(X)", "range": [-2, -1]}, "never in its range"),
        ({"value": "p * X", "range": [0, 1000], "resolution": 0.001, "type": "int8"}, "does not fit int8"),
        ({"value": "p * X", "resolution": 1, "max_error": 0.5}, "half the field's step"),
        ("X**p", r"exponent in X\*\*p is not a constant"),
        ("p * X**100", "past ±64"),
        ("atan2(X, p, q)", r"Write it as atan2\(y, x\)"),
        ("max(X)", r"Write it as max\(a, b\)"),
        ("hypot(X, 1) - hypot(X, 1) + p", "cancels out"),
        ("p * q", "does not depend on the fit"),
        ("out + X", "this output itself"),
        ("later + X", "'later' is an output below it"),
        ("frist * X", "Did you mean 'first'"),
    ],
)
def test_a_mistake_has_one_message_in_every_kind(kind, output, message):
    leaf, request = KINDS[kind].leaves[0], output if isinstance(output, dict) else {"value": output}
    outputs = {"out": request | {"value": request["value"].replace("X", leaf)}, "later": leaf}
    assert re.search(message.replace("X", leaf), str(refusal(tables_of(kind, outputs))))


@pytest.mark.parametrize("kind", NAMES)
@pytest.mark.parametrize(
    ("text", "max_error", "part"), [("atan2(X, p) + q", 1e-9, "atan2"), ("p * log(X**2 + 1)", 1e-30, "")]
)
def test_the_best_error_that_is_offered_can_be_had(kind, text, max_error, part):
    request = {"value": text.replace("X", KINDS[kind].leaves[0]), "range": [0, 1e-3] if not part else [-9, 19]}
    error = refusal(tables_of(kind, {"out": request | {"max_error": max_error}}))
    best = re.search(rf"cannot be met, as {part}.* finely enough; the best is (\S+)$", error.cause)
    kernel = mcufit.load(tables_of(kind, {"out": request | {"max_error": best[1]}}), portable=True)
    assert kernel.outputs[-1].max_error <= float(best[1]) < 1e-4


def test_a_tight_bound_widens_the_words_and_leaves_the_floor():
    def floor(max_error):
        peak = {"value": "-c1 / (2 * c2)", "range": [0, 6], "max_error": max_error}
        (output,) = mcufit.load(spec(7, [0, 4095], {"degree": 2}, {"at": peak}), portable=True).outputs
        assert output.max_error <= max_error
        return re.search(r"floor of ([\d.]+)", output.note)[1]

    assert floor(0.1) == floor(1e-11) == "0.24"


def test_denominators_that_keep_away_from_zero_cure_what_floors_cannot():
    mains, ratio = {"harmonics": {"frequency": "1 / 24", "orders": [1, 3]}}, {"range": [0, 1]}
    outputs = {"out": ratio | {"value": "rms(1) * rms(1) / (rms() * amplitude(1))"}}
    assert (
        "rms() and amplitude(1) a range well away from zero"
        in refusal(spec(24, [-2048, 2047], mains, outputs)).cure
    )
    outputs = {
        name: {"value": text, "range": [100, 2000]} for name, text in (("a", "rms()"), ("b", "amplitude(1)"))
    }
    outputs["out"] = ratio | {"value": "rms(1) * rms(1) / (a * b)"}
    assert mcufit.load(spec(24, [-2048, 2047], mains, outputs), portable=True).outputs[-1].max_error < 2**-12


def test_outputs_that_double_at_each_step_are_cut_short():
    outputs = {"out0": "c1", **{f"out{k + 1}": f"out{k} + out{k}" for k in range(40)}}
    assert "past 2000 parts" in refusal(spec(4, [0, 9], {"degree": 1}, outputs)).cause


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (spec(2, [0, 9], {"degree": 1}, {"out": "stderr(c1)"}), "more samples than terms"),
        (spec(8, [0, 9], {"degree": 1}, {"out": "1 + rms(2)"}), "no harmonic 2"),
        (spec(8, [0, 9], {}, {"out": "intercept * slope(0)"}), r"slope\(0\) does not depend on the samples"),
        (spec(8, [0, 9], {"degree": 1}, {"out": "1 + time_to(3)"}), "needs a direction and a horizon"),
        (tables_of("online", {"out": "stderr(fit(p))"}), "cannot depend on a point or a parameter"),
        (tables_of("online", {"out": "stderr(c1)"}) | {"model": {"degree": 1, "ridge": 1}}, "ridge"),
    ],
)
def test_a_quantity_that_the_fit_lacks_is_told_of_its_output(tables, message):
    assert re.search(message, refusal(tables).cause)


@pytest.mark.parametrize("kind", NAMES)
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("sqrt(-1 - X**2)", "is always negative"),
        ("log(-abs(X))", "is never positive"),
        ("X / min(0, 2)", "is always zero"),
    ],
)
def test_an_output_that_would_always_be_none_is_refused(kind, text, reason):
    request = {"value": text.replace("X", KINDS[kind].leaves[0]), "range": [-9, 9]}
    assert re.search(f"never has an answer, as .* {reason}", refusal(tables_of(kind, {"out": request})).cause)


def test_a_vast_part_of_a_bounded_output_is_the_one_to_get_a_range():
    def line(outputs):
        return spec(4, [0, 40950], {"degree": 1}, outputs)

    assert "exp(c1) can grow past any word. Give it a range, as an output above" in str(
        refusal(line({"out": "sin(exp(c1))"}))
    )
    assert (
        "Give exp(c1) a narrow range" in refusal(line({"out": {"value": "sin(exp(c1))", "range": [-1, 1]}})).cure
    )
    cured = line({"growth": {"value": "exp(c1)", "range": [0, 100]}, "out": "sin(growth)"})
    assert mcufit.load(cured, portable=True).outputs[-1].max_error < 2**-11


def test_a_refusal_says_how_far_from_zero_a_coarse_quantity_must_keep():
    def distortion(outputs):
        return spec(24, [-(2**23), 2**23 - 1], {"harmonics": {"frequency": "1 / 24", "orders": [1, 3]}}, outputs)

    cure = refusal(distortion({"out": {"value": "log(thd())", "range": [-9, 0]}})).cure
    least = re.match(r"Give thd\(\) a range at least (\S+) from zero", cure)[1]
    outputs = {"part": {"value": "thd()", "range": [least, 1]}, "out": {"value": "log(part)", "range": [-9, 0]}}
    assert mcufit.load(distortion(outputs), portable=True).outputs[-1].max_error < 0.1


def test_the_floors_of_nested_quotients_rise_in_few_attempts(monkeypatch):
    text, rises = "c1", []
    for _ in range(8):
        text = f"1 / (1 + {text})"
    monkeypatch.setattr(planner, "raised_floors", lambda *given: rises.append(1) or raised_floors(*given))
    kernel = mcufit.load(
        spec(8, [0, 4095], {"degree": 1}, {"out": {"value": text, "range": [0, 1]}}), portable=True
    )
    assert kernel.outputs[0].max_error < 2**-12 and 0 < len(rises) < 12


def test_a_parameter_is_kept_from_zero_by_its_own_range():
    def ratio(low):
        outputs = {"out": {"value": "residual_rms() / p", "range": [0, 1], "max_error": 1e-6}}
        return spec(8, [0, 4095], {}, outputs, parameters={"p": {"range": [low, 4000]}})

    assert "keep p well away from zero by the ranges in [parameters]" in refusal(ratio(0)).cure.lower()
    assert mcufit.load(ratio(2000), portable=True).outputs[0].max_error <= 1e-6
