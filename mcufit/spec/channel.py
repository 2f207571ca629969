"""`[signal]`, `[signals]`, `[inputs]` and `[parameters]`: integers that reach the chip at run time."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, model_validator

from mcufit.exact.types import INT16, INT32, UINT16, UINT32, IntType, narrowest
from mcufit.spec.values import ColumnName, Count, Formula, InvalidError, Number, Positive, Table, TypeName, whole

MAX_MISSING = 16
MAX_SIGNALS = 16


class Channel(Table):
    """A quantity as the chip sees it: value = offset + scale · count."""

    range: tuple[Count, Count] = Field(description="[low, high]: the least and the greatest reading, in counts.")
    scale: Number = Field(
        default=Fraction(1), description="The value of one count: value = offset + scale · count."
    )
    offset: Number = Field(default=Fraction(0), description="The value at a count of zero.")
    unit: str = Field(default="", description="A label for the value's unit.")
    type: TypeName | None = Field(
        default=None, description="The C type of a count. By default the narrower of 16 and 32 bits that fits."
    )
    missing: Annotated[tuple[Count, ...], Field(max_length=MAX_MISSING)] = Field(
        default=(), description="Counts inside the range that mean no reading."
    )
    checked: StrictBool = Field(
        default=True, description="With false, the range is the caller's promise, and is not tested."
    )
    column: ColumnName | None = Field(
        default=None, description="Its column in a data file: a name, or a number from 1."
    )

    @property
    def low(self) -> int:
        return self.range[0]

    @property
    def high(self) -> int:
        return self.range[1]

    @property
    def ends(self) -> tuple[Fraction, Fraction]:
        """The values at the low count and at the high one."""
        return self.offset + self.scale * self.low, self.offset + self.scale * self.high

    @cached_property
    def c_type(self) -> IntType:
        """The type given, or the narrower of 16 and 32 bits that fits."""
        return self.type or narrowest(*self.range, UINT16, INT16, UINT32) or INT32

    def accepts(self, count: int) -> bool:
        """Whether the count is a reading: in range and not `missing`."""
        return self.low <= count <= self.high and count not in self.missing

    def reading_near(self, count: int) -> int:
        """The nearest count that is not `missing`, given one in the range."""
        around = (count + sign * step for step in range(len(self.missing) + 1) for sign in (1, -1))
        return next(filter(self.accepts, around), count)

    @property
    def refused_counts(self) -> list[int]:
        """The counts at the edges of those that a kernel refuses, if it can be given any."""
        c_type = self.c_type
        edges = dict.fromkeys((*self.missing, c_type.high, self.high + 1, self.low - 1, c_type.low))
        return [
            count for count in edges if self.checked and c_type.holds(count, count) and not self.accepts(count)
        ]

    @property
    def marks(self) -> list[int]:
        """The `missing` counts that the range alone does not refuse."""
        return sorted({count for count in self.missing if self.low <= count <= self.high})

    @property
    def is_guarded(self) -> bool:
        """Whether any value of the C type has to be refused."""
        return bool(self.refused_counts)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.low >= self.high:
            cause = f"[{self.low}, {self.high}] is {'reversed' if self.low > self.high else 'a single value'}"
            raise InvalidError(cause, "Write [low, high] with low below high.", "range")
        if self.c_type.bits > 32:
            raise InvalidError("counts have at most 32 bits", "Use int32 or uint32.", "type")
        if not self.c_type.holds(*self.range):
            cause = f"[{self.low}, {self.high}] does not fit {self.c_type.name}"
            raise InvalidError(cause, "Narrow the range or widen the type.", "range")
        if self.scale == 0:
            raise InvalidError("the scale is zero", "Give the value of one count.", "scale")
        if self.missing and not self.checked:
            raise InvalidError("checked = false tests no value", "Remove missing or checked.", "missing")
        return self


class Signal(Channel):
    """Samples that are fitted."""

    delay: Number = Field(
        default=Fraction(0), description="In a window: how much later than its frame's time it is sampled."
    )
    value: Formula | None = Field(
        default=None, description="In [online], in place of range: an expression that computes it from the inputs."
    )

    @model_validator(mode="before")
    @classmethod
    def _computed_one_has_no_counts(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "value" not in data:
            return data
        if idle := sorted(data.keys() & Channel.model_fields.keys() - {"unit"}):
            cause = f"a signal that is computed has no counts, and so no {idle[0]}"
            raise InvalidError(cause, f"Remove {idle[0]}, or value.", idle[0])
        return {**data, "range": (0, 1)}  # which nothing reads


def of_one_type(signals: Mapping[str, Signal]) -> dict[str, Signal]:
    """A window's signals lie in one buffer: each takes the type that one gives, or the narrowest that fits all."""
    given = {name: signal.type for name, signal in signals.items() if signal.type}
    low, high = min(each.low for each in signals.values()), max(each.high for each in signals.values())
    c_type = next(iter(given.values()), narrowest(low, high, UINT16, INT16, UINT32) or INT32)
    for name, signal in signals.items():
        if given.get(name, c_type) != c_type:
            cause = f"the signals share one buffer, and another has the type {c_type.name}"
            raise InvalidError(cause, "Give them one type.", f"{name}.type")
        if not c_type.holds(*signal.range):
            cause = f"[{signal.low}, {signal.high}] does not fit {c_type.name}, the type of the signals' buffer"
            raise InvalidError(cause, "Narrow the range or widen the type.", f"{name}.range")
    typed = {name: signal.model_copy(update={"type": c_type}) for name, signal in signals.items()}
    for signal in typed.values():
        vars(signal).pop("c_type", None)  # a copy keeps what the original has cached
    return typed


class Input(Channel):
    """A measured regressor."""

    counts: Formula | None = Field(
        default=None, description="An expression that turns a data file's columns into counts."
    )
    clock: StrictBool = Field(
        default=False, description="A free-running 32-bit tick counter, measured from the newest row. Needs span."
    )
    span: Annotated[int, whole(1, INT32.high)] | None = Field(
        default=None, description="A clock's most ticks from the oldest row to the newest."
    )
    weight: StrictBool = Field(default=False, description="In [online]: its count is the weight of its row.")
    min_spread: Positive | None = Field(
        default=None,
        description="In [online]: a solve is UNCERTAIN if its RMS apart from the other inputs is less.",
    )

    @model_validator(mode="before")
    @classmethod
    def _clock_takes_every_count(cls, data: Any) -> Any:
        is_clock = isinstance(data, dict) and data.get("clock") is True
        return {"range": (0, UINT32.high), **data} if is_clock else data

    @model_validator(mode="after")
    def _clock_is_consistent(self) -> Self:
        if self.clock != (self.span is not None):
            cure = "Give clock = true with span, the ticks from the oldest row to the newest at most."
            raise InvalidError("clock and span go together", cure, "span")
        if self.clock and (self.range != (0, UINT32.high) or self.offset or self.missing or self.scale < 0):
            cause = "a clock counts up through all 32 bits, and is measured from the newest row"
            raise InvalidError(cause, "Remove range, offset and missing, and keep scale positive.", "clock")
        return self

    @model_validator(mode="after")
    def _weight_is_a_count(self) -> Self:
        if self.weight and (self.clock or self.low < 0 or self.offset or self.scale < 0):
            cure = "Give it a range from 0 or more, a positive scale, and no offset or clock."
            raise InvalidError("a weight is a count that is never negative", cure, "weight")
        return self
