"""Expressions in numpy's float64, for the references that generated code is held against."""

import numpy as np

from mcufit.exact.expression import MATH_FUNCTIONS, OPERATORS, Arithmetic

FLOATS = Arithmetic(
    lambda number: np.float64(float(number)),
    {**OPERATORS, **{name: getattr(np, name) for name in MATH_FUNCTIONS}},
    {"pi": lambda: np.float64(np.pi)},
)
