"""Boards: their firmware, flashing it, and the serial link to it."""
