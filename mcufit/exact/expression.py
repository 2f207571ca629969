"""Expressions from a spec: parsed into a small tree, and evaluated in whatever arithmetic the caller brings."""

import ast
import operator
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from mcufit.errors import McufitError, suggest
from mcufit.exact.printing import decimal

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_DECIMAL_EXPONENT = 300

_SYMBOLS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_SYNTAX = "Use numbers, names, + - * / **, brackets and functions such as exp(-t / 2)."

OPERATORS: Mapping[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "negate": operator.neg,
}
_RANKS = {"+": 1, "-": 1, "*": 2, "/": 2, "negate": 3, "**": 4}
MATH_FUNCTIONS = ("sin", "cos", "exp", "log", "sqrt", "abs")


@dataclass(frozen=True)
class Apply:
    """An operator (a key of `OPERATORS`) or a named function, with its arguments."""

    function: str
    arguments: tuple["Node", ...]


Node = Fraction | str | Apply
"""A name, or a function's, may have an owner before a dot: `i.cos1`, `v.rms`. Two owners have a comma between."""


def owners_of(node: Node) -> tuple[str, ...]:
    """Those of the node's own name or function."""
    owners = (node.function if isinstance(node, Apply) else str(node)).rpartition(".")[0]
    return tuple(owners.split(",")) if owners else ()


def bare(name: str) -> str:
    return name.rpartition(".")[2]


def dotted(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def unowned(node: Node) -> Node:
    """The tree with every name bare."""
    if isinstance(node, Apply):
        return Apply(bare(node.function), tuple(map(unowned, node.arguments)))
    return bare(node) if isinstance(node, str) else node


@dataclass(frozen=True)
class Arithmetic:
    """What numbers, constants such as `pi`, operators and functions mean."""

    number: Callable[[Fraction], Any]
    functions: Mapping[str, Callable[..., Any]]
    constants: Mapping[str, Callable[[], Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Expression:
    """A parsed expression and the text that it came from."""

    text: str
    root: Node

    @cached_property
    def names(self) -> frozenset[str]:
        """The variables and constants that it uses."""
        return frozenset(symbols_of(self.root).names)

    def evaluate(self, arithmetic: Arithmetic, names: Mapping[str, Any]) -> Any:
        """Its value, with `names` giving those of its variables."""
        return evaluate(self.root, arithmetic, names)


def walk(node: Node) -> Iterator[Node]:
    """The node and everything below it."""
    yield node
    if isinstance(node, Apply):
        for argument in node.arguments:
            yield from walk(argument)


class Symbols(NamedTuple):
    names: set[str]
    functions: set[str]  # and operators


def symbols_of(node: Node) -> Symbols:
    parts = list(walk(node))
    return Symbols({p for p in parts if isinstance(p, str)}, {p.function for p in parts if isinstance(p, Apply)})


def require_known(node: Node, names: Collection[str], functions: Collection[str] = ()) -> None:
    """Refuse all but these names and functions, and those of plain arithmetic."""
    used = symbols_of(node)
    if unknown := sorted(used.functions - {*functions, *MATH_FUNCTIONS, *OPERATORS}):
        hint = suggest(unknown[0], functions or MATH_FUNCTIONS)
        raise McufitError(f"unknown function '{unknown[0]}'", hint)
    if unknown := sorted(used.names - {*names, "pi"}):
        raise McufitError(f"unknown name '{unknown[0]}'", suggest(unknown[0], names))


def evaluate(node: Node, arithmetic: Arithmetic, names: Mapping[str, Any]) -> Any:
    """The value of one node of a tree."""
    if isinstance(node, Apply):
        if node.function not in arithmetic.functions:
            known = (name for name in arithmetic.functions if name not in OPERATORS)
            raise McufitError(f"unknown function '{node.function}'", suggest(node.function, known))
        return arithmetic.functions[node.function](*[evaluate(a, arithmetic, names) for a in node.arguments])
    if not isinstance(node, str):
        return arithmetic.number(node)
    if node in names:
        return names[node]
    if node in arithmetic.constants:
        return arithmetic.constants[node]()
    raise McufitError(f"unknown name '{node}'", suggest(node, [*names, *arithmetic.constants]))


def substituted(node: Node, names: Mapping[str, Node]) -> Node:
    if isinstance(node, Apply):
        return Apply(node.function, tuple(substituted(each, names) for each in node.arguments))
    return names.get(node, node) if isinstance(node, str) else node


def written(node: Node, names: Mapping[Node, str], outer: int = 0) -> str:
    """As a user might write it, with these names for some of its parts."""
    if node in names or isinstance(node, str):
        return names.get(node) or str(node)
    if isinstance(node, Fraction):
        text, rank = decimal(node, 6), _RANKS["negate"] if node < 0 else outer
    elif node.function == "negate":
        rank = _RANKS["negate"]
        text = f"-{written(node.arguments[0], names, rank)}"
    elif rank := _RANKS.get(node.function, 0):
        is_power = node.function == "**"
        left, right = (written(each, names, rank + (k != is_power)) for k, each in enumerate(node.arguments))
        text = f"{left}**{right}" if is_power else f"{left} {node.function} {right}"
    elif len(owners := owners_of(node)) > 1:
        return f"{bare(node.function)}({', '.join(owners)})"
    else:
        shown = node.arguments[: 1 if bare(node.function) == "time_to" else None]  # its keys may follow
        return (
            f"{node.function}{' ' * (' ' in node.function)}({', '.join(written(each, names) for each in shown)})"
        )
    return f"({text})" if rank < outer else text


def exact_decimal(value: Decimal) -> Fraction:
    """The decimal's exact value. NaN, infinity and absurd exponents are refused."""
    if not value.is_finite():
        raise McufitError(f"{value} is not a finite number", "Write a number.")
    if abs(value.adjusted()) > MAX_DECIMAL_EXPONENT or len(value.as_tuple().digits) > MAX_LENGTH:
        raise McufitError(f"{value:.3e} is past the limit of 1e±{MAX_DECIMAL_EXPONENT}", "Use other units.")
    return Fraction(value)


def parse(text: str) -> Expression:
    """Parse the text. Python's parser only builds a tree here: nothing is ever executed."""
    if len(text) > MAX_LENGTH:
        raise McufitError(f"the expression is longer than the limit of {MAX_LENGTH} characters", "Shorten it.")
    line = " ".join(text.split())
    if "^" in line:
        raise McufitError(f"'{line}' uses ^", "Write a power as **.")
    try:
        if not line.isascii() or "#" in line:
            raise SyntaxError
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(line, mode="eval")
        return Expression(line, _convert(tree.body, line, 0))
    except (SyntaxError, ValueError, InvalidOperation, RecursionError, MemoryError):
        raise McufitError(f"cannot read the expression '{line[:80]}'", _SYNTAX) from None


def _convert(node: ast.expr, line: str, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise McufitError(f"the expression is nested deeper than the limit of {MAX_DEPTH}", "Simplify it.")

    def apply(function: str, *arguments: ast.expr) -> Apply:
        return Apply(function, tuple(_convert(argument, line, depth + 1) for argument in arguments))

    match node:
        case ast.Constant(value=int() | float()):
            return exact_decimal(Decimal(line[node.col_offset : node.end_col_offset]))
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name(id=owner), attr=name):
            return dotted(owner, name)
        case ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr=name), keywords=[]):
            return apply(dotted(owner, name), *node.args)
        case ast.UnaryOp(op=ast.USub()):
            return apply("negate", node.operand)
        case ast.UnaryOp(op=ast.UAdd()):
            return _convert(node.operand, line, depth + 1)
        case ast.BinOp() if type(node.op) in _SYMBOLS:
            return apply(_SYMBOLS[type(node.op)], node.left, node.right)
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name not in OPERATORS:
            if name in MATH_FUNCTIONS and len(node.args) != 1:
                raise McufitError(f"{name}() takes one argument, not {len(node.args)}")
            return apply(name, *node.args)
    raise SyntaxError
