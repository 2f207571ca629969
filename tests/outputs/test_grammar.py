"""The three kinds read `[outputs]` alike."""

import re
from fractions import Fraction
from random import Random

import pytest

import mcufit
from mcufit.exact.expression import parse
from mcufit.exact.real import constant, midpoint
from mcufit.kernel import Call
from mcufit.outputs.combination import AtomKind
from mcufit.outputs.grammar import Vocabulary
from mcufit.spec.model import OutputRequest
from tests.online.specs import TWELVE_BITS, line, on_host, session
from tests.streams.kernels import spec

LINE = {"degree": 1}
KINDS = {
    "window": spec(8, [0, 4095], LINE),
    "online": line({"samples": 8}, model=LINE),
    "trained": {
        "trained": {"coefficients": {"intercept": 1, "c1": 2}},
        "inputs": {"x": TWELVE_BITS},
        "model": LINE,
    },
}


def refusal(kind, output):
    with pytest.raises(mcufit.McufitError) as caught:
        mcufit.load(KINDS[kind] | {"outputs": {"out": output}})
    assert caught.value.where == "outputs.out"
    return caught.value


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("intercpt", "unknown name 'intercpt'"),
        ("tan(c1)", "unknown function 'tan'"),
        ("c1 / (3 - 3)", "infinite"),
        ({"value": "c1", "horizon": 5}, "belong to time_to()"),
    ],
)
def test_a_mistake_has_one_message(kind, output, cause):
    assert cause in refusal(kind, output).cause


@pytest.mark.parametrize("output", ["c1**c1", "atan2(c1)", "1 / c1", "stderr(c1 * c1)", "time_to(1, 2)"])
def test_windows_and_online_fits_refuse_alike(output):
    window, online = refusal("window", output), refusal("online", output)
    assert (window.cause, window.cure) == (online.cause, online.cure)


@pytest.mark.parametrize(
    ("kind", "output", "home"),
    [("online", "thd()", "[window]"), ("window", "rows()", "[online]"), ("trained", "thd()", "[window]")],
)
def test_a_function_of_another_kind_is_named_and_the_hint_works(kind, output, home):
    error = refusal(kind, output)
    assert error.cause == f"{output} belongs to {home} fits, not to [{kind}]"
    hints = re.findall(r"\w+(?:\(.*?\))?", error.cure.removeprefix("Use ").replace(" or ", ", "))
    waves, given = {"harmonics": {"frequency": 0.125, "orders": [1, 2]}}, {"expression": "c1", "value": "5"}
    for hint in hints:
        text = re.sub(r"\b(h|t|x|order|expression|value)\b", lambda found: given.get(found[0], "1"), hint)
        request = {"value": text}
        request |= {"direction": "rising", "horizon": 9} if "time_to" in hint else {}
        request |= {"range": [0.1, 0.15]} if hint == "frequency()" else {}
        model = waves if "(h" in hint or hint in ("thd()", "frequency()") else LINE
        outputs = {"out": request}
        document = KINDS[kind] | {"model": model, "outputs": outputs}
        if hint == "skipped()":
            document |= {"window": document["window"] | {"skip": 1}, "outputs": outputs | {"level": "fit(last)"}}
        assert mcufit.load(document).outputs


def random_text(random, depth):
    if not depth:
        return random.choice(["a", "b", "p", "2", "0.25", "7"])
    left, right = (random_text(random, random.randrange(depth)) for _ in range(2))
    forms = ["({} + {})", "({} - {})", "({} * {})", "(-{} / 3 + {})", "({} / (1 + abs({})))", "({}**2 - {})"]
    return random.choice(forms).format(left, right)


@pytest.mark.parametrize("seed", range(4))
def test_a_combination_has_the_value_of_its_expression(seed):
    random, vocabulary = Random(seed), Vocabulary("trained", ["a", "b"], ["p"])
    values = {name: Fraction(random.randrange(-99, 99), 13) for name in "abp"}

    def value(combination):
        parts = (midpoint(weight) * value_of(atom) for atom, weight in combination.weights.items())
        return midpoint(combination.constant) + sum(parts)

    def value_of(atom):
        if atom.kind is not AtomKind.OPERATION:
            return values[atom.name]
        text = "abs(x)" if atom.name == "abs" else f"x {atom.name} y"
        return constant(parse(text), dict(zip("xy", map(value, atom.arguments), strict=False)))

    for _ in range(50):
        expression = parse(random_text(random, 4))
        assert value(vocabulary.combination(expression.root)) == constant(expression, values)


@pytest.mark.parametrize("memory", [{"samples": 4}, {"forgetting": "0.9"}])
def test_an_online_time_takes_a_factor(memory):
    wait = {"value": "time_to(target) / 60", "horizon": 600}
    tables = line(memory, {"minutes": wait}, parameters={"target": TWELVE_BITS})
    asks = [Call("predict", ((20,), (target,))) for target in (100, 320, 1339, 1341)]
    kernel, (*_, past, soon, last, never) = on_host(tables, session([(0, 100), (10, 120), (20, 140)]) + asks)
    (minutes,) = kernel.outputs
    assert (minutes.high, past.values, never.values) == (10, (0,), (minutes.none,))
    assert minutes.max_error <= Fraction(1, 120)
    for reply, time in ((soon, Fraction(90)), (last, Fraction(1199, 2))):
        assert abs(reply.values[0] * minutes.scale - time / 60) <= minutes.max_error
    assert mcufit.check(tables).passed


SEVERAL = Vocabulary("window", ["intercept", "c1"], constants={"last": Fraction(7)}, signals=["v", "i"])


def resolved(**outputs):
    return SEVERAL.resolved({name: OutputRequest.model_validate(text) for name, text in outputs.items()})


def test_an_output_may_have_a_signals_name():
    requests = resolved(v="v.fit(last) - 2 * i.c1", watts="power(v, i) + v")
    weights = SEVERAL.combination(requests["watts"].value.root).weights
    assert {(atom.name, atom.signals): weight for atom, weight in weights.items()} == {
        ("power", ("v", "i")): 1,
        ("fit", ("v",)): 1,
        ("c1", ("i",)): -2,
    }


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("rms()", "Write it as v.rms()."),
        ("rms(i)", "Write it as i.rms()."),
        ("c1", "Write it as v.c1."),
        ("u.c1", "unknown signal 'u'"),
        ("v.c2", "unknown name 'v.c2'"),
        ("v.sqrt(4)", "unknown function 'v.sqrt'"),
        ("2 * v", "is a signal"),
        ("power(v, 2)", "Write it as power(v, i)."),
        ("v.stderr(v.c1)", "belongs to no one signal"),
        ("stderr(v.c1 - i.c1)", "of one signal"),
        ("v.fit(i.c1)", "cannot depend on 'i.c1'"),
    ],
)
def test_a_mistake_about_signals_is_named(output, words):
    with pytest.raises(mcufit.McufitError, match=re.escape(words)):
        resolved(out=output)
