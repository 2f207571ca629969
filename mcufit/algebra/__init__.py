"""Exact and rigorous arithmetic: expressions, real numbers and the normal equations."""
