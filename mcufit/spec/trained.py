"""`[trained]`: a fit made on the host, from a table."""

from mcufit.spec.values import Table


class Trained(Table):
    """Where the table is, and what to fit in it."""
