"""Least squares on the host, from exact columns of data."""
