"""The proof of the tables' bounds: every position of every curve, against numpy."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mcufit.exact import curves


def everywhere(curve):
    """For each segment, its values, and both ends of the positions (counted in segments) that give each."""
    along = np.arange(1 << 16)
    for index, (start, slope, bend) in enumerate(curve.segments):
        assert 0 <= bend <= slope < 1 << 16
        values = start + ((slope - (bend * along >> 16)) * along >> 6)
        assert [curve(index << 26 | k << 10 | 1023) for k in (0, 777, 65535)] == list(values[[0, 777, 65535]])
        assert values.max() < 1 << 32
        yield values, index + np.stack([along, along + 1]) / 65536


def test_the_root_is_within_its_bound_at_every_position():
    worst = max(np.abs(v / (np.sqrt(1 + x / 16) * 2**31) - 1).max() for v, x in everywhere(curves.ROOT))
    assert worst + 1e-12 < curves.ROOT_ERROR


def test_the_reciprocal_leaves_room_for_the_rest_of_a_fraction():
    worst = max(np.abs((2**31 - v) / 2**31 * (1 + x / 32) - 1).max() for v, x in everywhere(curves.RECIPROCAL))
    # Taking the part's top 32 bits costs 2^-31, and rounding the product down 2^-30.
    assert worst + 2**-29 < curves.FRACTION_ERROR


def test_the_arctangent_is_within_its_bound_at_every_position():
    worst = max(np.abs(v / 2**30 - np.arctan(x / 32)).max() for v, x in everywhere(curves.ARCTANGENT))
    assert worst + 1e-12 < curves.ARCTANGENT_ERROR
    assert math.floor(math.pi * curves.RADIAN) == curves.PI


def sized(bits):
    return st.integers(0, bits).flatmap(lambda size: st.integers(0, (1 << size) - 1))


@given(sized(64))
def test_a_root_keeps_its_relative_precision(value):
    assert abs(curves.quick_root(value) - math.sqrt(value)) <= 1 + curves.ROOT_ERROR * math.sqrt(value)


@given(sized(64), sized(64))
def test_a_fraction_of_any_sizes(first, second):
    part, whole = sorted((first, second or 1))
    assert abs(curves.fraction(part, whole) / curves.ONE - part / whole) <= curves.FRACTION_ERROR


@given(sized(31), sized(31), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_an_angle_in_any_quadrant(along, across, first, second):
    cosine, sine = first * (along + (not across)), second * across
    angle = curves.angle(cosine, sine) / curves.RADIAN
    assert -math.pi < angle <= math.pi
    assert abs(angle - math.atan2(-sine, cosine)) <= curves.ANGLE_ERROR
