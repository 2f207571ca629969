"""The oracle of an online fit."""
