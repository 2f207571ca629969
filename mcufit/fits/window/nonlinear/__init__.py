"""Outputs that are not linear in the samples: roots, angles and ratios of hidden linear ones."""
