"""`optimize = "size"` is never larger than the default. The M4 is where straight code is smallest."""

import pytest

import mcufit
from mcufit.sim.simulator import Simulator
from tests.online.specs import random_spec
from tests.support import tool
from tests.trained.curves import SHAPES, channel, given
from tests.window.specs import random_spec as random_window


def polynomial(degree, resolution):
    terms = {f"c{k}": f"x**{k}" for k in range(1, degree + 1)}
    coefficients = [(-1.1) ** k for k in range(degree + 1)]
    outputs = {"y": {"value": "prediction", "resolution": resolution}}
    return given({"x": channel(0, 65535, scale=1.5e-5)}, terms, coefficients, outputs=outputs)


@pytest.mark.parametrize(
    ("spec", "has_loops_to_gain"),
    [
        (polynomial(4, 1e-10), False),
        (polynomial(6, 1e-3), False),
        (SHAPES["ninth_degree"], True),
        (random_spec(10), False),
        (random_spec(26), False),
        (random_spec(36), True),
    ],
)
def test_code_for_size_is_never_larger(spec, has_loops_to_gain):
    tool("arm-none-eabi-gcc")
    default, small = (
        Simulator(mcufit.load(spec | {"optimize": o}), "m4", "gcc").flash() for o in ("speed", "size")
    )
    assert small <= default * (0.9 if has_loops_to_gain else 1)


@pytest.mark.parametrize(("seed", "core"), [(10, "m4"), (16, "m0plus"), (18, "m3"), (35, "m4")])
def test_nor_is_any_function_of_a_window(seed, core):
    tool("arm-none-eabi-gcc")
    kernels = (mcufit.load(random_window(seed) | {"optimize": o}, core=core) for o in ("speed", "size"))
    default, small = (mcufit.bench(kernel, core, slowest=False).functions for kernel in kernels)
    assert all(small[name].flash <= default[name].flash for name in default)
