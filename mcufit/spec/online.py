"""`[online]`: a fit whose regressors are measured on the chip."""

from fractions import Fraction
from math import ceil
from typing import Annotated, Self

from pydantic import Field, model_validator

from mcufit.exact.printing import decimal
from mcufit.exact.types import INT32
from mcufit.spec.values import InvalidError, Number, Table, whole

MAX_SAMPLES = 65535
MAX_LEAD = 4096
MAX_FORGETTING = Fraction("0.999999999")


class Online(Table):
    """Which rows the chip fits."""

    samples: Annotated[int, whole(1, MAX_SAMPLES)] | None = Field(
        default=None, description="Fit the last this many rows."
    )
    forgetting: Number | None = Field(
        default=None, description="Fit all rows, each weighted by this factor to the power of its age."
    )
    total: Annotated[int, whole(1, INT32.high)] | None = Field(
        default=None, description="Fit up to this many rows, and keep no history."
    )
    lead: Annotated[int, whole(0, MAX_LEAD)] = Field(
        default=0, description="Pair each sample with the inputs of this many pushes earlier, to forecast."
    )
    min_samples: Annotated[int, whole(1, INT32.high)] | None = Field(
        default=None, description="The good rows needed before a solve. By default the number of terms."
    )

    @property
    def capacity(self) -> int | None:
        """The most rows that a fit can have. With forgetting there is no limit."""
        return self.samples or self.total

    @property
    def memory(self) -> int:
        """How many rows a fit holds. With forgetting, the total of their weights."""
        return self.capacity or ceil(1 / (1 - (self.forgetting or 0)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(value is not None for value in (self.samples, self.forgetting, self.total)) != 1:
            raise InvalidError("this takes exactly one of samples, forgetting and total", "Keep or add one.")
        if self.forgetting is not None and not 0 < self.forgetting <= MAX_FORGETTING:
            cure = f"Use a factor above 0 and up to {float(MAX_FORGETTING)}. To forget nothing, use total."
            raise InvalidError(f"{decimal(self.forgetting, 12)} is past the limit", cure, "forgetting")
        if self.capacity and (self.min_samples or 0) > self.capacity:
            cause = f"{self.min_samples} rows are more than the {self.capacity} that the fit holds"
            raise InvalidError(cause, "Ask for fewer.", "min_samples")
        return self
