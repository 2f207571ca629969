"""`[trained]`: a fit made on the host, from a table."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from mcufit.spec.channel import MAX_MISSING
from mcufit.spec.values import ColumnOrConstant, InvalidError, Number, NumberOrWord, Table


class Trained(Table):
    """Where the table is and what to fit in it, or else the coefficients of a fit made elsewhere."""

    data: str | None = Field(default=None, description="The table's path, from the spec's folder.")
    target: ColumnOrConstant | None = Field(
        default=None,
        description="What to predict: a column's name or number, an expression, or a constant such as 1.0.",
    )
    missing: Annotated[tuple[NumberOrWord, ...], Field(max_length=MAX_MISSING)] = Field(
        default=(), description="Values or words in the table that mark no reading."
    )
    extrapolate: StrictBool = Field(
        default=False, description="Allow an input's range to reach well beyond the data."
    )
    coefficients: dict[str, Number] | None = Field(
        default=None, description="In place of a table: each term's coefficient, from a fit made elsewhere."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.coefficients is not None:
            for key in ("data", "target", "missing", "extrapolate"):
                if key in self.model_fields_set:
                    raise InvalidError("with coefficients, no table is read", "Remove one of the two.", key)
        elif not self.data:
            raise InvalidError("is missing", "Give the table's path from the spec's folder.", "data")
        elif self.target is None:
            raise InvalidError("is missing", "Name the column to predict.", "target")
        return self
