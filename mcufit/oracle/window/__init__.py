"""The oracle of a window."""
