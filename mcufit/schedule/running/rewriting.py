"""Rewrites a few linear combinations of a few words so that they share their work."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import permutations, product
from operator import attrgetter, itemgetter
from typing import NamedTuple

from mcufit.cores import Isa
from mcufit.exact.scale import nearest
from mcufit.ir.builder import Builder, is_power_of_two
from mcufit.ir.ops import Add
from mcufit.schedule.tuning.cost import add_price

OrderedTerms = tuple[tuple[int, str], ...]
"""Factors and the names of what they multiply, in the order in which to add them."""

_Factors = Mapping[str, int]
_STARTS = 3
_BEAM = 4
_MOST_REWRITES = 3
_CYCLES = attrgetter("cycles")


class _State(NamedTuple):
    cycles: float
    rows: Mapping[str, _Factors]


@lru_cache(maxsize=16)
def rewritten(
    drafts: tuple[tuple[tuple[str, OrderedTerms], ...], ...], wanted: tuple[str, ...], isa: Isa
) -> dict[str, OrderedTerms]:
    """From any of the drafts, combinations that give the `wanted` ones the same values."""
    starts = []
    for draft in drafts:
        steps = [name for name, row in draft if name not in wanted and row[1:]]
        for signs in product((1, -1), repeat=len(steps)):
            sign = defaultdict(lambda: 1, zip(steps, signs, strict=True))
            rows = {name: {word: f * sign[name] * sign[word] for f, word in row if f} for name, row in draft}
            starts.append(_State(sum(_cycles(row, isa) for row in rows.values()), rows))
    beam = sorted(starts, key=_CYCLES)[:_STARTS]
    best = beam[0]
    for step in range(_MOST_REWRITES):
        # A move that loses a cycle may open the way to a better one.
        moves = [move for state in beam for move in _moves(state, f"shared{step}", isa)]
        beam = [state for state in sorted(moves, key=_CYCLES)[:_BEAM] if state.cycles <= best.cycles + 1]
        best = min([best, *beam], key=_CYCLES)
    return {name: _ordered(row, isa) for name, row in best.rows.items()}


def _moves(state: _State, new: str, isa: Isa) -> Iterator[_State]:
    """One combination by way of another, or any of them by way of a new one of two words."""
    rows = state.rows
    cycles = {name: _cycles(row, isa) for name, row in rows.items()}
    for name, other in permutations(rows, 2):
        if rows[other].keys() <= rows[name].keys() and other not in rows[name] and not _uses(rows, other, name):
            after, row = _through(rows[name], other, rows[other], isa)
            yield _State(state.cycles - cycles[name] + after, {**rows, name: row})
    pairs = {
        (a, b, ratio): None
        for row in rows.values()
        if not all(map(is_power_of_two, row.values()))
        for a, b in permutations(row, 2)
        for ratio in (nearest(row[b] * (1 if row[a] > 0 else -1), abs(row[a])), *((1, -1) if a < b else ()), 2, -2)
        if ratio
    }
    for a, b, ratio in pairs:
        pair, changed, saved = {a: 1, b: ratio}, {}, 0.0
        for name, old in rows.items():
            if a in old and b in old:
                after, row = _through(old, new, pair, isa)
                if after < cycles[name]:
                    changed[name], saved = row, saved + cycles[name] - after
        if changed:
            yield _State(state.cycles - saved + _cycles(pair, isa), {**rows, **changed, new: pair})


def _through(row: _Factors, name: str, other: _Factors, isa: Isa) -> tuple[float, _Factors]:
    """The cheapest way to the row by a multiple of another, which has that name, and its cycles."""
    multiples = {row[word] // factor for word, factor in other.items() if row[word] % factor == 0}
    options = []
    for times in sorted(multiples | ({1, -1} if len(other) == len(row) or not multiples else set())):
        rest = {word: left for word, factor in row.items() if (left := factor - times * other.get(word, 0))}
        rest[name] = times
        options.append((_cycles(rest, isa), rest))
    return min(options, key=itemgetter(0))


def _uses(rows: Mapping[str, _Factors], name: str, other: str) -> bool:
    return any(word == other or (word in rows and _uses(rows, word, other)) for word in rows[name])


def _cycles(row: _Factors, isa: Isa) -> float:
    return _best_start(tuple(row.values()), isa)[0]


def _ordered(row: _Factors, isa: Isa) -> OrderedTerms:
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
