"""A builder that also reads a window's samples and a table of weights, and ends in the plan's sums."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from mcufit.cores import Isa
from mcufit.exact.interval import Interval
from mcufit.exact.types import INT16, UINT16, IntType
from mcufit.fits.window.plan import Sum, WindowPlan
from mcufit.ir.builder import Builder, UnfitError, Value, is_power_of_two
from mcufit.ir.ops import (
    FARTHEST,
    SAMPLES,
    TABLE,
    WORDS,
    Add,
    Load,
    Loaded,
    Operand,
    Point,
    Program,
    RangeCheck,
    Refuse,
    Set,
    Store,
    without_unused,
)
from mcufit.spec.channel import Channel

FORWARD, BACKWARD, WEIGHTS = "head", "tail", "weight"
STRAIGHT_OPERATIONS = 520
"""Straight-line code is considered up to this many multiplies or adds."""
_WORDS_A_ROUND = 16
_RANGE_BITS = "range_bits", "pair_bits", FARTHEST  # of single samples, of pairs and of vectors


def _guard_steps(signal: Channel, *, pair: bool) -> int:
    width = signal.high - signal.low
    if pair and (signal.missing or width > INT16.high):
        return 2 * _guard_steps(signal, pair=False) + 3
    return (1 if is_power_of_two(width + 1) else 3) + 2 * (signal.low != 0) + 3 * len(signal.missing)


def has_pairs(plan: WindowPlan) -> bool:
    """Whether a word can hold two neighbouring samples."""
    return plan.signal.c_type.bits == 16


def is_worth_scanning(plan: WindowPlan, isa: Isa) -> bool:
    """Whether a range check in a pass of its own may repay the register that it frees."""
    return (
        isa is Isa.BASELINE
        and plan.signal.is_guarded
        and has_pairs(plan)
        and plan.stride == 1
        and plan.length >= 16
    )


def round_length(length: int, most: int, multiple: int = 1) -> int:
    """The longest round, between half of `most` and all of it, that leaves the least over."""
    options = range(most - most % multiple, most // 2, -multiple) or [multiple]
    return min(options, key=lambda step: (2 * (length // step) + length % step) if step <= length else length)


def lane_bias(signal: Channel, lane: IntType) -> int:
    """What is taken from each sample so that a lane can be read as signed."""
    return 0 if lane.holds(*signal.range) else -lane.low


def lanes_word(low: int, high: int) -> int:
    return UINT16.wrap(low) | (UINT16.wrap(high) << 16)


class Reader(Builder):
    """It knows where each cursor is, so schedules ask for samples by index."""

    def __init__(self, plan: WindowPlan, isa: Isa | None) -> None:
        super().__init__(isa)
        self.plan = plan
        self.table: list[int] = []
        self.guarding = plan.signal.is_guarded
        self._flags: set[str] = set()
        self._positions: dict[str, int] = {}

    def point(self, cursor: str, index: int) -> None:
        """Put a cursor at a sample, or the weights' cursor at an entry of the table."""
        self._positions[cursor] = index if cursor == WEIGHTS else index * self.plan.stride
        self.ops.append(Point(cursor, TABLE if cursor == WEIGHTS else SAMPLES, self._positions[cursor]))

    def sample(self, index: int, cursor: str = FORWARD) -> str:
        name = self._load(f"y{index}", cursor, index, Loaded.SAMPLE)
        self._check(name, is_pair=False)
        return self.define(name, self.plan.signal.range)

    def pair(self, index: int, cursor: str = FORWARD) -> str:
        if not has_pairs(self.plan) or (self.plan.stride > 1 and self.isa is Isa.BASELINE):
            raise UnfitError
        name = f"y{index}_{index + 1}"
        if self.plan.stride == 1:
            self._load(name, cursor, index, Loaded.PAIR)
        else:  # one instruction packs them
            low, high = (self._load(f"y{each}", cursor, each, Loaded.SAMPLE) for each in (index, index + 1))
            self.ops.append(Add(name, Operand(low, 0, 16, signed=False), 1 << 16, Operand(high)))
        self._check(name, is_pair=True)
        return self.define(name, None, lanes=self.plan.signal.range)

    def signed_pair(self, index: int, cursor: str = FORWARD) -> str:
        """A pair whose lanes are the samples less `lane_bias`, so that they can be read as signed."""
        name = self.pair(index, cursor)
        return self.flipped(name, name) if self.lane_bias else name

    @property
    def lane_bias(self) -> int:
        return lane_bias(self.plan.signal, INT16)

    def constant_lanes(self, name: str, value: int) -> str:
        return self.set(name, lanes_word(value, value), lanes=(value, value))

    def ones(self) -> str:
        """A word with one in each lane, made when it is first wanted."""
        return self.so_far("ones") or self.constant_lanes("ones", 1)

    def weight(self, span: Interval, *, pair: bool = False) -> str:
        """The next entry of the table, which the caller fills in. It, or each of its lanes, lies in the span."""
        name = f"w{len(self.table)}"
        self.ops.append(Load(name, WEIGHTS, len(self.table) - self._positions[WEIGHTS], Loaded.WEIGHT))
        return self.define(name, None if pair else span, lanes=span if pair else None)

    def vector(self, name: str, cursor: str, index: int, lanes: int) -> str:
        """Weights or samples from that index on; or if `lanes` is negative, the samples before it, last first."""
        form = Loaded.WEIGHT if cursor == WEIGHTS else Loaded.SAMPLE
        self.ops.append(Load(name, cursor, index - self._positions[cursor], form, lanes=lanes))
        self._positions[cursor] = index + lanes
        if self.guarding and cursor != WEIGHTS:
            self._flags.add(FARTHEST)
            self.ops.append(RangeCheck(FARTHEST, name, False, 1))
        return self.define(name, None)

    @contextmanager
    def repeating(
        self, times: int, steps: Mapping[str, int], carried: Mapping[str, Interval | None]
    ) -> Iterator[None]:
        """A loop whose body is written for its first round. Steps are in samples, or entries of the table."""
        elements = {
            cursor: step * (1 if cursor == WEIGHTS else self.plan.stride) for cursor, step in steps.items()
        }
        before, rests = dict(self._positions), dict(elements)
        with self.loop(times, rests, carried):
            yield
            for cursor, step in elements.items():
                rests[cursor] -= self._positions[cursor] - before[cursor]  # as far as vectors have moved it
                self._positions[cursor] = before[cursor] + times * step

    def scan(self) -> None:
        """Guard every sample now, two at a time, wherever the buffer lies."""
        length = self.plan.length
        words = (length - 1) // 2
        self.point(FORWARD, 0)
        for index in (0, *range(2 * words, length)):
            self.sample(index)
        self.point(WORDS, 0)
        rounds = words // _WORDS_A_ROUND if words >= 2 * _WORDS_A_ROUND else 0
        if rounds:
            with self.repeating(rounds, {WORDS: 2 * _WORDS_A_ROUND}, {}):
                for word in range(_WORDS_A_ROUND):
                    self.pair(2 * word, WORDS)
        for word in range(rounds * _WORDS_A_ROUND, words):
            self.pair(2 * word, WORDS)
        self.refuse_bad_samples()

    def refuse_bad_samples(self) -> None:
        """Every sample has been loaded once: give up if any was no reading."""
        if self._flags and self.guarding:
            self.ops.append(Refuse(*(name if name in self._flags else None for name in _RANGE_BITS)))
        self.guarding = False

    def store(self, total: Sum, value: Value) -> None:
        self.ops.append(Store(total.name, self.operand(value, total.wide), total.type))

    def program(self, method: str, table_type: IntType | None = None) -> Program:
        cleared: Sequence[Set] = [Set(flags, 0) for flags in sorted(self._flags)]
        ops = self.ops if self.table else [op for op in self.ops if not (type(op) is Point and op.array == TABLE)]
        return Program(
            method, without_unused((*cleared, *ops)), tuple(self.table), table_type if self.table else None
        )

    def load(self, name: str, index: int) -> str:
        """A sample that needs no check, under a name of the caller's."""
        return self._load(name, FORWARD, index, Loaded.SAMPLE)

    def _load(self, name: str, cursor: str, index: int, form: Loaded) -> str:
        self.ops.append(Load(name, cursor, index * self.plan.stride - self._positions[cursor], form))
        return name

    def _check(self, name: str, *, is_pair: bool) -> None:
        if self.guarding:
            self._flags.add(_RANGE_BITS[is_pair])
            steps = _guard_steps(self.plan.signal, pair=is_pair)
            self.ops.append(RangeCheck(_RANGE_BITS[is_pair], name, is_pair, steps))
