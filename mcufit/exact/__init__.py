"""Exact and rigorous arithmetic: expressions, real numbers, the normal equations and C's integer types."""
