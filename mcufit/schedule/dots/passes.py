"""Shares the accumulators out among passes over the window, so that each pass's sums stay in registers."""

from collections.abc import Sequence
from itertools import groupby

from mcufit.fits.window.symmetry import Folding, main_segment, strands
from mcufit.schedule.dots.digits import Accumulator

Group = tuple[Accumulator, ...]


def registers(accumulators: Sequence[Accumulator], for_a_wide_one: int = 2) -> int:
    return sum(for_a_wide_one if accumulator.wide else 1 for accumulator in accumulators)


def passes(
    accumulators: Sequence[Accumulator], folding: Folding, room: int, for_a_wide_one: int = 2
) -> tuple[Group, ...]:
    """The accumulators in groups that fit that many registers. Those that need the same folds stay together."""
    if registers(accumulators, for_a_wide_one) <= room:
        return (tuple(accumulators),)
    main = main_segment(folding)
    kinds = {
        accumulator.name: [strand.signs for strand in strands(accumulator.weights, main)]
        for accumulator in accumulators
    }
    ordered = sorted(accumulators, key=lambda accumulator: kinds[accumulator.name], reverse=True)
    groups: list[Group] = [()]
    for _, alike in groupby(ordered, key=lambda accumulator: kinds[accumulator.name]):
        kind = tuple(alike)
        if registers(groups[-1] + kind, for_a_wide_one) <= room:
            groups[-1] += kind
            continue
        count = min(len(kind), -(-registers(kind, for_a_wide_one) // room))
        groups += [kind[len(kind) * k // count : len(kind) * (k + 1) // count] for k in range(count)]
    return tuple(filter(None, groups))
