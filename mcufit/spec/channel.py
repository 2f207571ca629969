"""`[signal]`, `[inputs]` and `[parameters]`: integers that reach the chip at run time."""

from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from mcufit.fixed.types import INT16, INT32, UINT16, UINT32, IntType, narrowest
from mcufit.spec.values import Count, Formula, InvalidError, Number, Table, TypeName, whole

MAX_MISSING = 16


class Channel(Table):
    """A quantity as the chip sees it: value = offset + scale · count."""

    range: tuple[Count, Count]
    scale: Number = Fraction(1)
    offset: Number = Fraction(0)
    unit: str = ""
    type: TypeName | None = None
    missing: Annotated[tuple[Count, ...], Field(max_length=MAX_MISSING)] = ()
    checked: StrictBool = True
    column: str | StrictInt | None = None

    @property
    def low(self) -> int:
        return self.range[0]

    @property
    def high(self) -> int:
        return self.range[1]

    @property
    def c_type(self) -> IntType:
        """The type given, or the narrower of 16 and 32 bits that fits."""
        return self.type or narrowest(*self.range, UINT16, INT16, UINT32) or INT32

    def accepts(self, count: int) -> bool:
        """Whether the count is a reading: in range and not `missing`."""
        return self.low <= count <= self.high and count not in self.missing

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


class Input(Channel):
    """A measured regressor."""

    counts: Formula | None = None
    clock: StrictBool = False
    span: Annotated[int, whole(1, INT32.high)] | None = None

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
