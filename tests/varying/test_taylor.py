"""Taylor models of a low order, where what they leave out is large enough to see."""

import pytest
from flint import arb, arb_mat, ctx

from mcufit.exact.real import rational
from mcufit.exact.taylor import DivergenceError, TaylorMatrix, expanded, with_remainder

ENTRIES = [[lambda z: (z / 3).exp(), lambda z: (z / 4).sin()], [lambda z: z / (z + 6), lambda z: (z / 2).cos()]]


def model(order, entries=ENTRIES):
    rows = [[with_remainder(*expanded(entry, arb(0), arb(1), order)) for entry in row] for row in entries]
    return TaylorMatrix.of(rows, order)


@pytest.mark.parametrize("order", [3, 4, 7])
@pytest.mark.parametrize(
    ("modelled", "exactly"),
    [(lambda m: m @ m.transpose() @ m, lambda m: m * m.transpose() * m), (TaylorMatrix.inverse, arb_mat.inv)],
    ids=["product", "inverse"],
)
def test_a_model_holds_the_function_and_is_not_idle(order, modelled, exactly):
    with ctx.workprec(128):
        series, closest = modelled(model(order)).in_chebyshev(), 0
        for z in (arb(step) / 16 for step in range(-16, 17)):
            exact = exactly(arb_mat([[entry(z) for entry in row] for row in ENTRIES]))
            assert float(max(abs(each) for each in exact.entries())) <= series.norm(slice(None), slice(None))
            for place, value in enumerate(exact.entries()):
                for degree in (1, order):
                    near = sum(each * z**power for power, each in enumerate(series.in_powers(place, degree)))
                    share = abs(value / rational(series.step) - near) / series.tails[place][degree]
                    assert share <= 1
                    closest = max(closest, float(share) * (degree == order))
        assert closest > 0.02


def test_a_root_is_held_too():
    with ctx.workprec(128):
        root = model(3, [[lambda z: 2 + z]]).root()
        for z in (arb(-1), arb(0.3), arb(1)):
            value = sum(term[0, 0] * z**power for power, term in enumerate(root.terms))
            assert value.contains((2 + z).sqrt()) and value.rad() < 0.02


def test_a_matrix_that_is_singular_somewhere_has_no_inverse():
    with pytest.raises(DivergenceError):
        model(12, [[lambda z: 1 + z]]).inverse()


@pytest.mark.parametrize("function", [lambda z: 1 / (z - 0.9), lambda z: (z + 1).sqrt()])
def test_a_pole_or_a_branch_has_no_series(function):
    with pytest.raises(DivergenceError):
        expanded(function, arb(0), arb(1), 8)
