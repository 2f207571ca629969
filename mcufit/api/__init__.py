"""What the commands do, as Python functions. `mcufit` re-exports them."""
