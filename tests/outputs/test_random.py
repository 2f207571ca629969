"""Random expressions in every kind of fit, against exact arithmetic and the header's own words."""

import os
from fractions import Fraction
from random import Random

import pytest

import mcufit
from mcufit.kernel import Scenario, Status
from mcufit.oracle.expressions import twin
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.outputs.exact import KINDS, excuses, mp, real, tables_of, value_of
from tests.streams.kernels import assert_compiles_silently, assert_passes
from tests.support import ALL_CASES

SEEDS = range(*map(int, os.environ.get("MCUFIT_SEEDS", "0 2" if ALL_CASES else "0 1").split()))
FORMS = (
    *["({} + {})", "({} - 2.5 * {})", "({} * {})", "({} / {})", "({} / {})", "(1 / {})", "{}**2", "{}**3"],
    *["sqrt({})", "abs({})", "log({})", "exp(-abs({}))", "exp({} / 4)", "sin({})", "cos({})", "({} + 0.7)"],
    *["atan2({}, {})", "hypot({}, {})", "min({}, {})", "max({}, 0.3)", "sqrt({}**2 + 3 * {}**2)"],
    *["abs({})**1.5", "abs({})**0.3", "{}**-2", "{} / ({} * {})", "{} / {}**2"],
)


def random_text(random, leaves, depth):
    if not depth:
        return random.choice(leaves)
    form = random.choice(FORMS)
    depths = [depth - 1, random.randrange(depth)]
    return f"({form.format(*(random_text(random, leaves, each) for each in [*random.sample(depths, 2), 0]))})"


def random_point(random, kind):
    """Counts all over their ranges, at their ends, or huddled so that slopes and residuals are small."""
    ranges, spread, place = kind.ranges, random.choice([1, 1, 0.1, 1e-3]), random.random()
    point = []
    for number, (low, high) in enumerate(ranges):
        is_huddled = low == -8192 and number < len(ranges) - 2
        at = place + spread * random.uniform(-1, 1) if is_huddled else random.uniform(-0.1, 1.1)
        point.append(round(low + min(max(at, 0), 1) * (high - low)))
    return point


def random_request(random, kind, earlier):
    """With a range, mostly: one that has ordinary values on both sides of each end."""
    text = random_text(random, [*kind.leaves, *kind.leaves, "p", "q", *earlier], random.choice([1, 1, 2, 2, 3]))
    points = (kind.names_at(random_point(random, kind)) for _ in range(12))
    values = sorted(
        filter(None, (exact(earlier | {"it": {"value": text}}, names)["it"] for names in points if names))
    )
    request = {"value": text}
    if len(values) > 3 and random.random() < 0.7:
        low, high = (Fraction(mp.nstr(each, 3)) for each in (values[1], values[-2]))
        if low < high and max(-low, high) < 1e5 and high - low > 1e-3:
            request["range"] = [low, high]
            keys = [{}, {}, {"max_error": (high - low) / 10**5}, {"resolution": (high - low) / 1000}]
            request |= random.choice(keys)
    return request


def exact(requests, names):
    """Each output's value, whatever its range; None where it is undefined."""
    names = dict(names)
    for name, request in requests.items():
        if (value := value_of(request["value"], names, lenient=True)) is not None:
            names[name] = value
    return {name: names.get(name) for name in requests}


def random_outputs(random, name):
    """Four that generate. One that is refused is refused by name, with a cure."""
    outputs = {}
    for _ in range(30):
        key = f"out{len(outputs)}"
        request = random_request(random, KINDS[name], outputs)
        try:
            kernel = mcufit.load(tables_of(name, outputs | {key: request}), portable=True)
        except mcufit.McufitError as error:
            assert error.where.startswith("outputs.") and error.cure
            continue
        if "..." not in kernel.outputs[-1].note:  # a long part is cut short there
            outputs[key] = request
        if len(outputs) == 4:
            return outputs
    raise AssertionError("nearly every expression was refused")


def judged(kernel, runner, kind, outputs, point):
    """Which fields are NONE, or None if the call failed."""
    *_, reply = runner.run(kind.calls_at(point))
    if reply.status != Status.OK:
        assert "online" in kind.tables and reply.status in (Status.NOT_READY, Status.OVERFLOW)
        return None
    names = kind.names_at(point)
    values = exact(outputs, names)
    names |= {name: value for name, value in values.items() if value is not None}
    for output, field in zip(kernel.outputs[1:], reply.values[1:], strict=True):
        value, request, where = values[output.name], outputs[output.name], (outputs, output, point)
        may, must = excuses(output.note, names)
        if field == output.none:
            assert may, where
            continue
        assert value is not None and not must, where
        error = real(field * output.scale) - value
        if output.modulus:
            error -= output.modulus * mp.nint(error / output.modulus)
        assert abs(error) <= real(output.max_error) <= real(request.get("max_error", output.max_error)), where
        low, high = request.get("range", (output.low, output.high))
        assert real(low - output.max_error) <= value <= real(high + output.max_error), where
    return [field == output.none for output, field in zip(kernel.outputs, reply.values, strict=True)]


def edges(judge, first, second):
    """Halve the way between two points, for as long as one has a NONE that the other lacks."""
    ends = {0: (first, judge(first)), 1: (second, judge(second))}
    while None not in (ends[0][1], ends[1][1]) and ends[0][1] != ends[1][1]:
        middle = [(a + b) // 2 for a, b in zip(ends[0][0], ends[1][0], strict=True)]
        if middle in (ends[0][0], ends[1][0]):
            return [ends[0][0], ends[1][0]]
        found = judge(middle)
        ends[found != ends[0][1]] = middle, found
    return []


def within_its_span(instruction, places, step=twin._step):
    """The C's types rest on the spans, even where a guard has failed."""
    value = step(instruction, places)

    def checked(values):
        result = value(values)
        assert instruction.span[0] <= result <= instruction.span[1], instruction.name
        return result

    return checked


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", KINDS)
def test_the_bound_holds_up_to_each_floor_and_end_of_a_range(name, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(twin, "_step", within_its_span)
    random, kind = Random(f"{name} {seed}"), KINDS[name]
    outputs = random_outputs(random, name)
    kernel = mcufit.load(tables_of(name, outputs))
    with host_runner(kernel) as host:
        points = [random_point(random, kind) for _ in range(24)]
        for first, second in zip(points[:12], points[12:], strict=True):
            points += edges(lambda point: judged(kernel, host, kind, outputs, point), first, second)
        scenario = Scenario("edges", [call for point in points for call in kind.calls_at(point)])
        assert_passes(verify(kernel, host, [scenario]))
    assert_compiles_silently(kernel, tmp_path)
    core = ("cortex-m0plus", "cortex-m4", "cortex-m3")[seed % 3]
    assert_passes(verify(kernel, Simulator(kernel, core, "gcc", "s" if seed % 2 else "2"), [scenario]))
