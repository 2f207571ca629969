"""The integer operations that a window's sums are made of, with their intervals."""
