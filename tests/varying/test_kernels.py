"""The C of windows with a parameter in their terms, against the twin and numpy."""

import pytest

import mcufit
from tests.varying.specs import kernel


@pytest.mark.parametrize("name", ["odd", "no_intercept"])
def test_every_path_keeps_its_bounds(name):
    verdict = mcufit.check(kernel(name))
    assert verdict.passed, verdict.failures
