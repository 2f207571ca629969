"""What is known of each part of a graph before any word is chosen: ranges and floors, and then tolerances."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from mcufit.exact.scale import round_up
from mcufit.outputs.graph.functions import Floored
from mcufit.outputs.graph.parts import Facts, Known, Leaf, LeafFacts, Part, WeightedSum, Within
from mcufit.outputs.graph.ranges import ONE, VAST, Range, short_above


def analysed(
    parts: Sequence[Part], leaves: Mapping[Leaf, LeafFacts], roots: Sequence[Part], floors: Mapping[Part, Fraction]
) -> Known:
    """Ranges go up from the leaves, and cares down from the roots. A part not in `floors` chooses its own."""
    known: dict[Part, Facts] = {}
    for part in parts:
        if isinstance(part, Leaf):
            leaf = leaves[part]
            known[part] = Facts(leaf.range, leaf.range, leaf.grain, unit=leaf.unit, extent=leaf.extent)
            continue
        floor = floors[part] if part in floors else _two_digits(part.floor(known))
        values = part.range(known, floor).shortened()
        known[part] = Facts(values, values, short_above(part.grain(known)), floor, part.unit(known))
    cares: dict[Part, list[Fraction]] = {root: list(known[root].range) for root in roots}
    for part in reversed(parts):
        facts = known[part]
        facts.care = Range.of(*cares[part]).shortened().clamped(facts.range)
        for operand, care in zip(part.operands, part.cares(known), strict=True):
            cares.setdefault(operand, []).extend(care)
    return known


def _two_digits(value: Fraction) -> Fraction:
    return round_up(value, 2)


def raised_floors(known: Known, usual: Known, parts: Sequence[Part], factor: Fraction) -> dict[Part, Fraction]:
    """These parts' floors times the factor, but none past 2⁻¹² of its operand's usual size."""
    floors = {part: facts.floor for part, facts in known.items()}
    for part in parts:
        if isinstance(part, Floored) and floors[part]:
            highest = _two_digits(part.guarded(usual).range.size / 4096)
            floors[part] = max(floors[part], _two_digits(min(factor * floors[part], highest)))
    return floors


def default_errors(parts: Sequence[Part], leaves: Mapping[Leaf, LeafFacts], known: Known) -> dict[Part, Fraction]:
    """What the leaves' default errors come to."""
    errors: dict[Part, Fraction] = {}
    for part in parts:
        given = [errors[operand] for operand in part.operands]
        errors[part] = leaves[part].error if isinstance(part, Leaf) else short_above(part.carried(known, given))
    return errors


def own_tolerances(
    parts: Sequence[Part], known: Known, allowed: Mapping[Part, Fraction]
) -> tuple[dict[Part, Fraction], dict[Part, Fraction]]:
    """The error that each part may add, and that which it may have in all. Each source gets a like share."""
    sources: dict[Part, Fraction] = {}
    for part in parts:
        sources[part] = _weight(part) + sum(sources[operand] for operand in part.operands)
    total, own = dict(allowed), {}
    for part in reversed(parts):
        share = -short_above(-min(total[part], max(known[part].care.size, known[part].grain) / 16 or ONE))
        share = max(share, 1 / VAST) / sources[part]
        own[part] = share * _weight(part)
        shares = [share * sources[operand] for operand in part.operands]
        for operand, tolerance in zip(part.operands, part.tolerances(known, shares), strict=True):
            total[operand] = min(total.get(operand, VAST), tolerance)
    return own, total


def _weight(part: Part) -> Fraction:
    """Bits cost most in the fit's sums, and next to nothing in a parameter or a sum."""
    if isinstance(part, Leaf):
        return ONE / 8 if part.is_parameter else 2 * ONE
    return ONE / 4 if isinstance(part, WeightedSum | Within) else ONE
