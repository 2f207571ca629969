"""Passes that fit a finished program to one instruction set, and the model that prices it."""
