"""Arithmetic on a fit's quantities, planned once for every kind of fit. docs/outputs.md has the argument."""
