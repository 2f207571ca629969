"""A fit on the chip, to regressors that it measures."""
