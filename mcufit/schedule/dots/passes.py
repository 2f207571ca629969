"""Shares the tracks out among passes over the window, so that each pass's sums stay in registers."""

from collections.abc import Sequence
from itertools import groupby

from mcufit.fits.window.symmetry import Folding, main_segment, strands
from mcufit.schedule.dots.digits import Track

Group = tuple[Track, ...]


def registers(tracks: Sequence[Track], for_a_wide_one: int = 2) -> int:
    return sum(for_a_wide_one if track.wide else 1 for track in tracks)


def passes(tracks: Sequence[Track], folding: Folding, room: int, for_a_wide_one: int = 2) -> tuple[Group, ...]:
    """The tracks in groups that fit that many registers. Those that need the same folds stay together."""
    if registers(tracks, for_a_wide_one) <= room:
        return (tuple(tracks),)
    main = main_segment(folding)
    kinds = {track.name: [strand.signs for strand in strands(track.weights, main)] for track in tracks}
    ordered = sorted(tracks, key=lambda track: kinds[track.name], reverse=True)
    groups: list[Group] = [()]
    for _, alike in groupby(ordered, key=lambda track: kinds[track.name]):
        kind = tuple(alike)
        if registers(groups[-1] + kind, for_a_wide_one) <= room:
            groups[-1] += kind
            continue
        count = min(len(kind), -(-registers(kind, for_a_wide_one) // room))
        groups += [kind[len(kind) * k // count : len(kind) * (k + 1) // count] for k in range(count)]
    return tuple(filter(None, groups))
