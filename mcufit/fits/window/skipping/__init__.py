"""Fits of a window that leave some of its samples out."""
