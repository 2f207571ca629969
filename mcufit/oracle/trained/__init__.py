"""The oracle of a trained fit."""
