"""Every program of every source, on the interpreter, against the plan's own formula."""

import random
from typing import get_args

import pytest

import mcufit
from mcufit.assemble import window
from mcufit.cores import Isa
from mcufit.ir import ops
from mcufit.schedule.choose import Tuner, candidates
from mcufit.schedule.routines import Task
from mcufit.schedule.vectors import vector_lanes
from tests.ir.words import BadSampleError, run
from tests.support import reference_spec, seeds
from tests.window.specs import TABLE, random_spec, spec


def scheduler_of(tables, monkeypatch):
    seen, paths_for = [], window.paths_for
    monkeypatch.setattr(window, "paths_for", lambda *given: seen.append(given[0]) or paths_for(*given))
    mcufit.load(tables, portable=True)
    return seen[-1]


def isas_of(plan):
    return [isa for isa in reversed(Isa) if isa is not Isa.HELIUM or vector_lanes(plan)]


def windows_of(plan, rng):
    low, high = map(plan.signal.reading_near, plan.signal.range)
    yield [plan.signal.reading_near(rng.randint(low, high)) for _ in range(plan.length)]
    yield [high if weight > 0 else low for weight in plan.sums[-1].weights]


def expected(scheduler, samples):
    plan = scheduler.plan
    if scheduler.fusing:
        return {
            each.name: sum(map(int.__mul__, each.weights, samples), each.start) >> each.shift
            for each in plan.linears
        }
    return {
        each.name: each.type.wrap(sum(map(int.__mul__, each.weights, samples), each.start)) for each in plan.sums
    }


@pytest.mark.parametrize("seed", seeds(range(200, 224)))
def test_every_candidate_for_an_array_or_a_ring_is_exact_and_finds_a_bad_sample(seed, monkeypatch):
    scheduler, rng = scheduler_of(random_spec(seed, longest=200), monkeypatch), random.Random(seed)
    plan, signal = scheduler.plan, scheduler.plan.signal
    for isa in isas_of(plan):
        tuner = Tuner(plan, isa, fusing=scheduler.fusing)
        for source in map(scheduler.source, (Task.ARRAY, Task.WRAPPED)):
            for candidate in candidates(plan, isa, "speed" if source.wraps else scheduler.optimize, source):
                ((_, program),) = tuner.tuned(candidate, [rng.choice(tuner.loadings)])
                for samples in windows_of(plan, rng):
                    assert run(program, signal, samples, stride=plan.stride) == expected(scheduler, samples)
                if signal.is_guarded:
                    samples[rng.randrange(plan.length)] = rng.choice(signal.refused_counts)
                    with pytest.raises(BadSampleError):
                        run(program, signal, samples, stride=plan.stride)


@pytest.mark.parametrize("span", [[0, 4095], [-32768, 32767], [-(2**23), 2**23 - 1], [0, 2**32 - 1]])
def test_a_streams_levels_give_the_sums_and_squares_of_its_last_window(span, monkeypatch):
    tables = spec({"samples": 40, "stream": True}, {"degree": 2}, {"a": "c2", "b": "residual_rms()"}, range=span)
    scheduler, rng = scheduler_of(tables, monkeypatch), random.Random(0)
    plan = scheduler.plan
    for schedule in (scheduler.portable(), *scheduler.tuned(isas_of(plan)).values()):
        levels = {op.field: 0 for op in schedule[Task.SLIDE].ops if type(op) is ops.Store}
        samples = [0] * plan.length
        for _ in range(2 * plan.length + 3):
            samples.append(rng.choice([*span, rng.randint(*span)]))
            given = {**levels, "sample": samples[-1], "leaving": samples.pop(0)}
            levels = run(schedule[Task.SLIDE], plan.signal, given=given)
        squares = {"squares": sum(each * each >> scheduler.dropped for each in samples) % 2**64}
        assert run(schedule[Task.LEVELS], plan.signal, given=levels) == expected(scheduler, samples) | squares
        assert run(schedule[Task.SQUARES], plan.signal, samples) == squares


def test_the_reference_windows_use_every_operation_and_are_exact(monkeypatch):
    used = set()
    wide = spec(40, {"degree": 1}, {"a": "c1", "b": "residual_rms()"}, range=[0, 2**24 - 1])
    for tables in (*map(reference_spec, TABLE), wide, spec(16, {"degree": 1}, range=[0, 65535])):
        scheduler = scheduler_of(tables, monkeypatch)
        plan, samples = scheduler.plan, next(windows_of(scheduler.plan, random.Random(0)))
        for isa, schedule in scheduler.tuned(isas_of(plan)).items():
            assert run(schedule[Task.ARRAY], plan.signal, samples) == expected(scheduler, samples)
            programs = [*schedule.values(), *candidates(plan, isa, "speed", scheduler.source(Task.ARRAY))]
            used |= {type(op) for program in programs for op in ops.flattened(program.ops)}
    assert used == set(get_args(ops.Op))
