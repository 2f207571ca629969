"""Testing a window that leaves samples out."""
