"""Polynomial sums as running sums, with no multiply a sample."""
