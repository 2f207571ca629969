"""A fit on the host, which the chip only evaluates."""
