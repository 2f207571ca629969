"""A short window's sums as straight-line code that shares its folds and products."""
