"""Undoes an input's `counts`, so that a term may be log(R) where the chip reads a divider."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from flint import fmpq_poly

from mcufit.errors import McufitError
from mcufit.exact.expression import Apply, Expression, Node, walk
from mcufit.exact.real import REALS, midpoint, rational
from mcufit.spec.channel import Input


def columns_read(channel: Input) -> list[str]:
    """The names in the input's `counts`."""
    return sorted(channel.counts.names - REALS.constants.keys()) if channel.counts else []


def in_inputs(term: Expression, inputs: Mapping[str, Input]) -> Expression:
    """The term with each name from a `counts` replaced by that column's value, worked out from its input."""
    replacements: dict[str, Node] = {}
    for column in sorted(term.names):
        readers = [name for name, channel in inputs.items() if column in columns_read(channel)]
        if column in inputs:
            readers = [name for name in readers if name == column]
        if not readers:
            continue
        solved = (_column_from(name, inputs[name]) for name in readers)
        if (found := next((node for node in solved if node is not None), None)) is None:
            raise McufitError(
                f"the chip cannot work {column} out from inputs.{readers[0]}.counts",
                "Write the term in the input's value, and give the input a name that its counts does not use.",
            )
        replacements[column] = found
    return replace(term, root=_replaced(term.root, replacements))


def _column_from(name: str, channel: Input) -> Node | None:
    columns = columns_read(channel)
    if not channel.counts or len(columns) != 1:
        return None
    count = Apply("/", (Apply("-", (name, channel.offset)), channel.scale))
    return _solved(channel.counts.root, columns[0], count if channel.offset or channel.scale != 1 else name)


def _replaced(node: Node, replacements: Mapping[str, Node]) -> Node:
    if isinstance(node, Apply):
        return Apply(node.function, tuple(_replaced(argument, replacements) for argument in node.arguments))
    return replacements.get(node, node) if isinstance(node, str) else node


def _solved(node: Node, column: str, value: Node) -> Node | None:
    """The column, where the node equals the value."""
    if not isinstance(node, Apply):
        return value
    places = [index for index, argument in enumerate(node.arguments) if column in walk(argument)]
    if len(places) > 1:
        return _divider_solved(node, column, value)
    (place,) = places
    other = node.arguments[place - 1]
    undone = {
        "negate": Apply("negate", (value,)),
        "exp": Apply("log", (value,)),
        "log": Apply("exp", (value,)),
        "sqrt": Apply("**", (value, Fraction(2))),
        "+": Apply("-", (value, other)),
        "*": Apply("/", (value, other)),
        "-": Apply("-", (other, value)) if place else Apply("+", (value, other)),
        "/": Apply("/", (other, value)) if place else Apply("*", (value, other)),
    }.get(node.function)
    return _solved(node.arguments[place], column, undone) if undone else None


def _divider_solved(node: Node, column: str, value: Node) -> Node | None:
    """Any network of resistors gives v = (a·R + b) / (c·R + d), so that R = (d·v − b) / (a − c·v)."""
    ratio = _ratio(node, column)
    if ratio is None or max(part.degree() for part in ratio) != 1:
        return None
    b, a, d, c = (midpoint(part[power]) for part in ratio for power in (0, 1))
    return Apply("/", (Apply("-", (Apply("*", (d, value)), b)), Apply("-", (a, Apply("*", (c, value))))))


def _ratio(node: Node, column: str) -> tuple[fmpq_poly, fmpq_poly] | None:
    """The node as one polynomial in the column over another, in lowest terms."""
    one = fmpq_poly([1])
    if not isinstance(node, Apply):
        if isinstance(node, str):
            return (fmpq_poly([0, 1]), one) if node == column else None
        return one * rational(node), one
    match node.function, [_ratio(argument, column) for argument in node.arguments]:
        case "negate", [(a, b)]:
            top, bottom = -a, b
        case "+", [(a, b), (c, d)]:
            top, bottom = a * d + c * b, b * d
        case "-", [(a, b), (c, d)]:
            top, bottom = a * d - c * b, b * d
        case "*", [(a, b), (c, d)]:
            top, bottom = a * c, b * d
        case "/", [(a, b), (c, d)] if not c.is_zero():
            top, bottom = a * d, b * c
        case _:
            return None
    common = top.gcd(bottom)
    return top // common, bottom // common
