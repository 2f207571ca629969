"""Sums with any weights as dot products, in loops or straight-line code."""
