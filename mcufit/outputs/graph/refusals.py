"""Why an expression is refused: the part at fault, and what to do about it."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from mcufit.errors import McufitError
from mcufit.exact.printing import decimal
from mcufit.exact.scale import round_up
from mcufit.outputs.graph.building import below
from mcufit.outputs.graph.functions import Angle, Floored, Logarithm, Root
from mcufit.outputs.graph.parts import Known, Leaf, Part, Within
from mcufit.outputs.graph.ranges import VAST

_ABOVE = "as an output above this one, and use its name here"
_OWN_RANGE = "Give it a range = [low, high], outside which it is NONE."


def require_an_answer(parts: Sequence[Part], known: Known) -> None:
    """`parts` are an output's, each after its operands. None of them may be NONE whatever the samples are."""
    for part in parts:
        given, reason = part.ranges(known), ""
        if isinstance(part, Root) and given[0].high < 0:
            reason = f"{part.operands[0].text} is always negative"
        elif isinstance(part, Logarithm) and given[0].high <= 0:
            reason = f"{part.operands[0].text} is never positive"
        elif isinstance(part, Floored) and not part.guarded(known).range.size:
            reason = f"{part.subject} is always zero"
        if reason:
            raise McufitError(f"it never has an answer, as {reason}", "Correct the expression.")
    if isinstance(root := parts[-1], Within):
        values = known[root.operands[0]].range
        if values.high < root.limits.low or values.low > root.limits.high:
            ends = " to ".join(decimal(end, 6) for end in values)
            raise McufitError(f"its value is from {ends}, and never in its range", "Correct the range.")


def require_a_bound(parts: Sequence[Part], known: Known, sunk: Known) -> None:
    """A value is unbounded if it grows when the floors sink, as they have in `sunk`."""
    root = parts[-1]
    grown = [part for part in parts if sunk[part].range.width > known[part].range.width * Fraction(65, 64)]
    if root in grown:
        sources = (each for part in reversed(grown) for each in (part, *part.operands))
        culprit = next(each for each in sources if isinstance(each, Floored) and known[each].floor)
        raise McufitError(f"it has no bound, as {culprit.operands[-1].text} can come to zero", _OWN_RANGE)
    if vast := next((part for part in parts if known[part].care.size >= VAST), None):
        if known[root].range.size < VAST / (1 << 1000):  # far past any constant factor
            raise McufitError(f"{vast.text} can grow past any word", f"Give it a range, {_ABOVE}.")
        raise McufitError(f"it has no bound, as {vast.text} can grow past any word", _OWN_RANGE)


def floored_parts(parts: Sequence[Part], known: Known) -> list[Part]:
    return [part for part in parts if isinstance(part, Floored) and known[part].floor]


def cure_with_best(parts: Sequence[Part], known: Known) -> str:
    """Only the figure has been tried."""
    cure = f"Set max_error to that. A {'narrower ' * isinstance(parts[-1], Within)}range may lower it"
    if floored := floored_parts(parts, known):
        cure += f". Or {_kept_from_zero(floored)}"
    return f"{cure}."


def cure_without_best(parts: Sequence[Part], known: Known, errors: Mapping[Part, Fraction]) -> str:
    """No `max_error` will do. `errors` are those of the finest plan, in which some part may have no bound."""
    root, broken = parts[-1], next((part for part in parts if errors[part] >= VAST), None)
    floored = floored_parts(parts, known)
    if isinstance(broken, Within) and not (broken is root and floored):
        # Its margin must be twice its operand's error.
        error, values = errors[broken.operands[0]], known[broken.operands[0]].range
        cure = f"Give {'it' if broken is root else broken.text} a range at least {_figure(64 * error)} wide"
        if 64 * error < values.width:
            return cure + f" and {_figure(16 * error)} from zero" * bool(broken.limits.least) + "."
    if broken and floored == [broken] and _is_fitted(operand := broken.operands[-1]):
        clear = _figure(max(32 * errors[operand], known[operand].range.size / 512))
        if isinstance(operand, Within):
            return f"Keep the range of {operand.text} at least {clear} from zero."
        return f"Give {operand.text} a range at least {clear} from zero, {_ABOVE}."
    if floored:
        cure = _kept_from_zero(floored)
        return f"{cure[0].upper()}{cure[1:]}."
    whole = root.operands[0] if isinstance(root, Within) else root
    largest = max(filter(_is_fitted, parts), key=lambda part: known[part].care.size)
    if largest in (root, whole):
        return "Give it another range." if isinstance(root, Within) else _OWN_RANGE
    if isinstance(largest, Within):
        return f"Give {largest.text} a narrower range."
    return f"Give {largest.text} a narrow range, {_ABOVE}."


def _is_fitted(part: Part) -> bool:
    """Only such a part can be an output."""
    return any(isinstance(each, Leaf) and not each.is_parameter for each in below(part))


def _kept_from_zero(floored: Sequence[Part]) -> str:
    # Either side of an angle will do.
    sides = (part.operands[::-1] if isinstance(part, Angle) else part.operands[-1:] for part in floored)
    operands = dict.fromkeys(max(each, key=_is_fitted) for each in sides)
    cures = []
    if fitted := " and ".join(each.text for each in operands if _is_fitted(each)):
        cures.append(f"give {fitted} a range well away from zero, {_ABOVE}")
    if given := " and ".join(each.text for each in operands if not _is_fitted(each)):
        cures.append(f"keep {given} well away from zero by the ranges in [parameters]")
    return "; and ".join(cures)


def _figure(value: Fraction) -> str:
    return decimal(round_up(value, 2), 2)
