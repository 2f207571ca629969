"""The twin and the reference of outputs that are expressions, for every kind of fit."""
