"""`[online]`: a fit whose regressors are measured on the chip."""

from mcufit.spec.values import Table


class Online(Table):
    """Which rows the chip fits."""
