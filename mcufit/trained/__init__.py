"""`[trained]`: the host fits a table, and the chip evaluates the fitted curve."""
