"""Emulated cores, on which functions are called and their cycles modelled."""
