"""Rewrites a few linear combinations of a few words so that they share their work."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import permutations
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.fixed.scale import nearest
from mcufit.window.schedule.builder import Builder, is_power_of_two
from mcufit.window.schedule.cost import add_price
from mcufit.window.schedule.ops import Add

Combination = tuple[tuple[int, str], ...]
"""Factors and the names of what they multiply, in the order in which to add them."""

_BEAM = 3
_MOST_REWRITES = 4


class _State(NamedTuple):
    cycles: float
    rows: Mapping[str, Mapping[str, int]]


@lru_cache(maxsize=16)
def rewritten(rows: tuple[tuple[str, Combination], ...], isa: Isa) -> dict[str, Combination]:
    """Combinations with the same values, which may use each other and new ones."""
    beam = [_state({name: {word: factor for factor, word in row if factor} for name, row in rows}, isa)]
    best = beam[0]
    for step in range(_MOST_REWRITES):
        moves = [move for state in beam for move in _moves(state, f"shared{step}", isa)]
        beam = sorted(moves, key=lambda state: state.cycles)[:_BEAM]
        best = min([best, *beam], key=lambda state: state.cycles)
        if not beam or beam[0].cycles > best.cycles + 1:
            break
    return {name: _ordered(row, isa) for name, row in best.rows.items()}


def _moves(state: _State, new: str, isa: Isa) -> Iterator[_State]:
    rows = state.rows
    for name, other in permutations(rows, 2):
        if not _uses(rows, other, name) and other not in rows[name]:
            row = min(_through(rows[name], other, rows[other]), key=lambda row: _cycles(row, isa), default=None)
            if row and _cycles(row, isa) <= _cycles(rows[name], isa) + 1:
                yield _state({**rows, name: row}, isa)
    pairs = {
        (a, b, ratio): None
        for row in rows.values()
        for a, b in permutations(row, 2)
        for ratio in {nearest(row[b] * (1 if row[a] > 0 else -1), abs(row[a])), 1, -1, 2, -2}
        if ratio
    }
    for a, b, ratio in pairs:
        pair, changed = {a: 1, b: ratio}, {}
        for name, row in rows.items():
            if a in row and b in row:
                options = (
                    option for option in _through(row, new, pair) if _cycles(option, isa) < _cycles(row, isa)
                )
                if option := min(options, key=lambda option: _cycles(option, isa), default=None):
                    changed[name] = option
        if changed:
            yield _state({**rows, **changed, new: pair}, isa)


def _through(row: Mapping[str, int], name: str, other: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """The row with a multiple of another, which has that name, in place of one of its terms."""
    if other.keys() <= row.keys():
        for times in {row[word] // factor for word, factor in other.items() if row[word] % factor == 0} | {1, -1}:
            rest = {word: left for word, factor in row.items() if (left := factor - times * other.get(word, 0))}
            yield rest | {name: times}


def _uses(rows: Mapping[str, Mapping[str, int]], name: str, other: str) -> bool:
    return any(word == other or (word in rows and _uses(rows, word, other)) for word in rows[name])


def _state(rows: Mapping[str, Mapping[str, int]], isa: Isa) -> _State:
    return _State(sum(_cycles(row, isa) for row in rows.values()), rows)


def _cycles(row: Mapping[str, int], isa: Isa) -> float:
    return _best_start(tuple(row.values()), isa)[0]


def _ordered(row: Mapping[str, int], isa: Isa) -> Combination:
    terms = [(factor, word) for word, factor in row.items()]
    first = _best_start(tuple(row.values()), isa)[1]
    return (*terms[first : first + 1], *sorted(terms[:first] + terms[first + 1 :], key=lambda term: abs(term[0])))


@lru_cache(maxsize=4096)
def _best_start(factors: tuple[int, ...], isa: Isa) -> tuple[float, int]:
    """The cycles that these factors take, and which of them to start with."""
    total = sum([_term_cycles(factor, isa)[1] for factor in factors])
    # Armv7-M shifts a first term for nothing, if the second needs no shift.
    merges = isa is not Isa.BASELINE and -1 in factors
    starts = (
        (total - added + (0 if merges and factor > 0 and is_power_of_two(factor) else first), place)
        for place, factor in enumerate(factors)
        for first, added in [_term_cycles(factor, isa)]
    )
    return min(starts, default=(0, 0))


@cache
def _term_cycles(factor: int, isa: Isa) -> tuple[float, float]:
    """As the first term of a combination, and as a later one."""
    cycles = []
    for base in (0, "sum"):
        code = Builder(isa)
        code.add(code.define("sum", None), base, factor, code.define("word", None))
        cycles.append(sum(add_price(op, isa)[0] for op in code.ops if type(op) is Add))
    return cycles[0], cycles[1]
