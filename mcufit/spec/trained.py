"""`[trained]`: a fit made on the host, from a table."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from mcufit.spec.channel import MAX_MISSING
from mcufit.spec.values import InvalidError, Number, Table


class Trained(Table):
    """Where the table is and what to fit in it, or else the coefficients of a fit made elsewhere."""

    data: str | None = None
    target: str | StrictInt | None = None
    missing: Annotated[tuple[Number, ...], Field(max_length=MAX_MISSING)] = ()
    extrapolate: StrictBool = False
    coefficients: dict[str, Number] | None = None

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
