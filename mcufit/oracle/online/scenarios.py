"""Calls that try an `[online]` kernel: ordinary rows, extremes, degenerate data, gaps and recordings."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from random import Random

from mcufit.exact.types import UINT32
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.saved import ModelLayout
from mcufit.kernel import Call, Scenario
from mcufit.oracle.online.arguments import push_arguments
from mcufit.oracle.online.fitting_rows import on_the_model
from mcufit.oracle.online.twin import Twin
from mcufit.spec.channel import Channel

_START = (Call("init"), Call("model_clear"))
_SOLVE = Call("solve")
_MOST_ROWS = 96
"""How long a scenario runs at most, but for the one that fills the window."""
_MOST_FILLED = 4096
_MOST_DRAWS = 6

Place = Callable[[int, int], float]
"""Where a row's input lies in its range, from 0 to 1, given the numbers of both."""


def _count(channel: Channel, place: float) -> int:
    """The reading nearest to a place in the range."""
    return channel.reading_near(channel.low + round(min(max(place, 0), 1) * (channel.high - channel.low)))


class Scenarios:
    def __init__(self, plan: OnlinePlan, seed: int) -> None:
        self._plan, self._random = plan, Random(seed)
        self._inputs, self._signals = plan.basis.inputs, [each.channel for each in plan.basis.samples]
        window = plan.window
        self._memory = plan.memory
        self._enough = max(plan.min_rows, len(plan.basis.terms)) + window.lead
        self._length = min(max(min(2 * self._memory + 3, _MOST_ROWS), self._enough + 8), 2 * _MOST_FILLED)
        self._now = 0

    def all(self) -> Iterator[Scenario]:
        random, length = self._random, self._length
        shared = [random.random() for _ in range(length)]
        places: dict[str, Place] = {
            "rows all over the ranges": lambda row, column: random.random(),
            "rows in a corner of the ranges": lambda row, column: 0.9 + 0.05 * random.random(),
            "the ends of the ranges": lambda row, column: random.randrange(2),
            "an input that stands still": lambda row, column: 0.5 if column == 0 else random.random(),
            "inputs that move together": lambda row, column: shared[row],
            "an input that stops": lambda row, column: (
                0.7 if column == 0 and row > length / 3 else random.random()
            ),
        }
        for label, place in places.items():
            yield Scenario(label, self._run(self._rows(length, place, noise=0.02)))
        anywhere = places["rows all over the ranges"]
        yield Scenario("a signal that is only noise", self._run(self._rows(length, anywhere, noise=2)))
        yield Scenario("gaps", self._run(self._with_gaps(self._rows(length, anywhere, noise=0.02))))
        if self._plan.limits or any(each.formula for each in self._plan.basis.targets):
            rows = on_the_model(self._plan, self._rows(2 * length, anywhere, noise=0))
            yield Scenario("rows that lie on the model", self._run(rows[-length:]))
        yield self._largest_sums()
        if self._plan.basis.clock:
            yield Scenario("a clock that jumps", self._run(self._with_jumps(self._rows(length, anywhere, 0.02))))
        yield self._saved_models()

    def typical(self) -> Scenario:
        """A few rows that are drawn at random can fail a limit of trust, and are then drawn again."""
        for _ in range(_MOST_DRAWS if self._plan.limits else 1):
            if (scenario := self._ordinary()).calls[-1].function == "model_load":
                break
        return scenario

    def _ordinary(self) -> Scenario:
        count = max(min(self._memory + 1, _MOST_FILLED), self._enough + 1) + self._plan.window.lead
        count = min(count, (self._plan.window.total or count) + self._plan.window.lead, 2 * _MOST_FILLED)
        rows = self._rows(count, lambda row, column: self._random.uniform(0.1, 0.9), noise=0.02)
        if self._plan.limits:
            spare = self._rows(3 * count, lambda row, column: self._random.uniform(0.1, 0.9), noise=0)
            rows = on_the_model(self._plan, spare)[-count:] or rows
        calls = [*_START, *map(self._push, rows), _SOLVE, self._predict(self._point(rows[-1]), 0.75)]
        calls += [*self._reads(0.75), self._save()]
        *_, saved = Twin(self._plan).run(calls)
        return Scenario("typical", [*calls, _load(saved.values)] if saved.values else calls)

    def _rows(self, count: int, place: Place, noise: float) -> list[list[int]]:
        """Each input's count, then each sample: a tilted plane with noise. A clock wraps on the way."""
        random, clock = self._random, self._plan.basis.clock
        planes = [[random.uniform(-0.8, 0.8) / len(self._inputs) for _ in self._inputs] for _ in self._signals]
        pace = clock.limit / min(self._memory, max(count, _MOST_ROWS)) if clock else 0
        self._now = -int(pace * min(count, self._memory) / 3)
        rows = []
        for row in range(count):
            places = [place(row, column) for column in range(len(self._inputs))]
            inputs = [_count(each.channel, at) for each, at in zip(self._inputs, places, strict=True)]
            if clock:
                column = self._inputs.index(clock)
                self._now += 0 if places[column] in (0.5, 0.7) else ceil(pace * places[column])
                inputs[column], places[column] = UINT32.wrap(self._now), row / count
            for signal, tilts in zip(self._signals, planes, strict=True):
                level = 0.5 + sum(tilt * (at - 0.5) for tilt, at in zip(tilts, places, strict=True))
                inputs.append(_count(signal, level + random.gauss(0, noise)))
            rows.append(inputs)
        return rows

    def _with_gaps(self, rows: list[list[int]]) -> list[list[int]]:
        channels = [*(each.channel for each in self._inputs), *self._signals]
        faults = [(column, count) for column, channel in enumerate(channels) for count in channel.refused_counts]
        self._random.shuffle(faults)
        for row, (column, count) in zip(rows[1::3], faults * len(rows), strict=False):
            row[column] = count
        return rows

    def _with_jumps(self, rows: list[list[int]]) -> list[list[int]]:
        """Pauses of just the span and just over it, and single stamps that are a tick and a span early."""
        clock = self._plan.basis.clock
        assert clock
        column = self._inputs.index(clock)
        jumps = (clock.limit, clock.limit + 1, -clock.limit - 1)
        for start, jump in zip(range(len(rows) // 4, len(rows), len(rows) // 4), jumps, strict=False):
            shift = rows[start - 1][column] + jump - rows[start][column]
            for row in rows[start:]:
                row[column] = UINT32.wrap(row[column] + shift)
        for place, early in ((1, 1), (len(rows) // 3, clock.limit), (len(rows) - 1, 1)):
            rows[place][column] = UINT32.wrap(rows[place - 1][column] - early)
        return rows

    def _largest_sums(self) -> Scenario:
        """A full window with every count as far from its centre as can be, and then rows that make it a fit."""
        count = min(self._memory * (1 if self._plan.window.capacity else 4), _MOST_FILLED)
        count = max(count - self._enough, 0) if self._plan.window.total else count
        ends = [each.centre - each.channel.low < each.channel.high - each.centre for each in self._inputs]
        ends = [end or each.weight for end, each in zip(ends, self._plan.spec.inputs.values(), strict=True)]
        rows = self._rows(
            count + self._enough + 2,
            lambda row, i: self._random.random() if row >= count else 1 if self._inputs[i].span else ends[i],
            noise=0.02,
        )
        for row in rows[:count]:
            row[len(ends) :] = [_count(each, 0 if self._plan.basis.intercept else 1) for each in self._signals]
        return Scenario(
            "the largest sums", [*_START, *map(self._push, rows[:count]), *self._run(rows[count:])[2:]]
        )

    def _saved_models(self) -> Scenario:
        calls = [*_START, self._save(), *self.typical().calls[2:]]
        predict = next(call for call in calls if call.function == "predict")
        size = ModelLayout(self._plan).size
        wrong = [[0] * size, [0xFF] * size]
        if calls[-1].function == "model_load":
            good = calls[-1].arguments[0]
            places = (0, 3, 4, 12, size - 5, size - 1)
            wrong += [[byte ^ (i == place) for i, byte in enumerate(good)] for place in places] + [good[:-1]]
            calls += [*map(_load, wrong), predict, Call("model_clear"), predict, _load([*good, 0xFF]), predict]
        return Scenario("saved models", [*calls, Call("model_clear"), *map(_load, wrong[:2]), predict])

    def _run(self, rows: Sequence[Sequence[int]]) -> list[Call]:
        """Push the rows, and now and then solve and predict: at the newest row, and anywhere in the ranges."""
        calls = list(_START)
        if rows:
            calls += [_SOLVE, self._predict(self._point(rows[0]), 0.5), *self._reads(0.5)]
        stride = max(len(rows) // 12, 1)
        for number, row in enumerate(rows, 1):
            calls.append(self._push(row))
            if number % stride == 0 or abs(number - self._enough) <= 1:
                far = [self._elsewhere(i, count) for i, count in enumerate(self._point(row))]
                calls += [
                    _SOLVE,
                    *(self._predict(point, self._random.random()) for point in (self._point(row), far)),
                ]
                calls += self._reads(number / len(rows))
        return calls

    def _elsewhere(self, column: int, count: int) -> int:
        each, place = self._inputs[column], self._random.choice((0, 1, self._random.random()))
        return (
            UINT32.wrap(count + round((2 * place - 1) * each.span)) if each.span else _count(each.channel, place)
        )

    def _push(self, row: Sequence[int]) -> Call:
        return Call("push", push_arguments(self._plan.spec, self._point(row), tuple(row[len(self._inputs) :])))

    def _point(self, row: Sequence[int]) -> tuple[int, ...]:
        return tuple(row[: len(self._inputs)])

    def _predict(self, point: Sequence[int], place: float) -> Call:
        parameters = tuple(_count(each.channel, place) for each in self._plan.basis.parameters)
        return Call("predict", tuple(each for each in (tuple(point), parameters) if each))

    def _reads(self, place: float) -> list[Call]:
        return [] if self._plan.needs_point else [self._predict((), place)._replace(function="read")]

    def _save(self) -> Call:
        return Call("model_save", results=ModelLayout(self._plan).size)


def _load(data: Sequence[int]) -> Call:
    return Call("model_load", (tuple(data), len(data)))
