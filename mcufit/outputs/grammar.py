"""The grammar of `[outputs]`, for every kind of fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from mcufit.errors import McufitError, located, suggest
from mcufit.exact.expression import (
    MATH_FUNCTIONS,
    MAX_DEPTH,
    Apply,
    Expression,
    Node,
    require_known,
    substituted,
    symbols_of,
    walk,
    written,
)
from mcufit.exact.real import Real, UndefinedError, constant, rational, value_of
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.spec.model import OutputRequest

# For each kind's functions, the ways to write their arguments. An `order` or `h` is a constant, an `expression`
# is linear in the coefficients, and the others may use parameters.
_FUNCTIONS: Mapping[str, Mapping[str, Sequence[tuple[str, ...]]]] = {
    "window": {
        "fit": [("t",)],
        "slope": [("t",)],
        "derivative": [("order", "t")],
        "amplitude": [("h",)],
        "rms": [("h",), ()],
        "phase": [("h",), ("h", "t")],
        "thd": [()],
        "residual_rms": [()],
        "r_squared": [()],
        "stderr": [("expression",)],
        "time_to": [("value",)],
    },
    "online": {
        "fit": [("x",)],
        "slope": [()],
        "residual_rms": [()],
        "r_squared": [()],
        "stderr": [("expression",)],
        "rows": [()],
        "time_to": [("value",)],
    },
    "trained": {},
}
_LINEAR_FUNCTIONS = ("fit", "slope", "derivative")
OF_SEVERAL = ("atan2", "hypot", "min", "max")
"""Functions that only outputs have."""
WITHIN = "in range"
"""A function that no user can write: its first argument, or NONE outside the range that the other two give."""
VARIANCE = "the variance of"
"""Another: the square of a standard error."""
_DIRECTIONS: Mapping[str | None, int] = {"rising": 1, "falling": -1, None: 0}
_MOST_NODES = 2000
_ZERO, _ONE = rational(0), rational(1)


def requests_of(given: Mapping[str, OutputRequest], defaults: Sequence[str]) -> Mapping[str, OutputRequest]:
    """The outputs that a spec asks for; with none, the quantities of these names."""
    return given or {name: OutputRequest.model_construct(value=Expression(name, name)) for name in defaults}


def whole_node(request: OutputRequest) -> Node:
    """What an output's name stands for. Its range and the keys of its time_to() become part of the tree."""
    keys = Fraction(_DIRECTIONS[request.direction]), request.horizon or Fraction(0)

    def with_keys(node: Node) -> Node:
        if not isinstance(node, Apply):
            return node
        more = keys if node.function == "time_to" and len(node.arguments) == 1 else ()
        return Apply(node.function, (*map(with_keys, node.arguments), *more))

    root = with_keys(request.value.root)
    return Apply(WITHIN, (root, *request.range)) if request.range else root


def call_request(call: Node, max_error: Fraction | None = None) -> OutputRequest:
    """For one function out of a `whole_node`, as if it were an output."""
    assert isinstance(call, Apply)
    direction, horizon = None, None
    if call.function == "time_to":
        level, sign, horizon = call.arguments
        direction, call = next(key for key in _DIRECTIONS if _DIRECTIONS[key] == sign), Apply("time_to", (level,))
    keys: dict[str, Any] = {"max_error": max_error, "direction": direction, "horizon": horizon or None}
    given = {key: value for key, value in keys.items() if value}
    return OutputRequest.model_construct(value=Expression(written(call, {}), call), **given)


def _unlimited(node: Node) -> Node:
    """A standard error is of a value, whatever range its field has."""
    if not isinstance(node, Apply):
        return node
    arguments = tuple(map(_unlimited, node.arguments))
    return arguments[0] if node.function == WITHIN else Apply(node.function, arguments)


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.arguments), default=0) if isinstance(node, Apply) else 0


@dataclass(frozen=True)
class Vocabulary:
    """What the outputs of one fit may name. A quantity wins over a parameter, and that over an output."""

    kind: str
    quantities: Collection[str]
    parameters: Collection[str] = ()
    constants: Mapping[str, Fraction] = field(default_factory=dict)
    keeps_balls: bool = False  # irrational constants are enclosed at FLINT's current precision, and not rounded

    def resolved(self, requests: Mapping[str, OutputRequest]) -> dict[str, OutputRequest]:
        """The requests, checked, with the outputs above each put in place of their names."""
        resolved, earlier = {}, dict[str, Node]()
        taken = {*self.quantities, *self.parameters, *self.constants, "pi"}
        for name, request in requests.items():
            with located(f"outputs.{name}"):
                if later := sorted((request.value.names - taken - earlier.keys()) & requests.keys()):
                    cause = f"'{later[0]}' is {'this output itself' if later[0] == name else 'an output below it'}"
                    raise McufitError(cause, "An output can use only those above it.")
                self._check(request, earlier)
                root = substituted(request.value.root, earlier)
                if sum(1 for _ in walk(root)) > _MOST_NODES or _depth(root) > MAX_DEPTH + 2:
                    cause = f"with the outputs that it names, it is past {_MOST_NODES} parts or {MAX_DEPTH} deep"
                    raise McufitError(cause, "Simplify it.")
                resolved[name] = request.model_copy(update={"value": Expression(request.value.text, root)})
                self.combination(root)
            if name not in taken:
                earlier[name] = whole_node(resolved[name])
        return resolved

    def _check(self, request: OutputRequest, earlier: Mapping[str, Node]) -> None:
        root, known = request.value.root, _FUNCTIONS[self.kind]
        for name in sorted(symbols_of(root).functions - known.keys()):
            if kinds := " and ".join(f"[{kind}]" for kind in _FUNCTIONS if name in _FUNCTIONS[kind]):
                usable = ", ".join([*self.quantities, *map(self._written, known)])
                raise McufitError(f"{name}() belongs to {kinds} fits, not to [{self.kind}]", f"Use {usable}.")
        for node in walk(root):
            if isinstance(node, Apply) and node.function in (*known, *OF_SEVERAL):
                self._check_arguments(node, earlier)
        names = [*self.quantities, *self.parameters, *self.constants, *earlier]
        require_known(root, names, [*known, *OF_SEVERAL, *MATH_FUNCTIONS])
        if (request.direction or request.horizon) and "time_to" not in symbols_of(root).functions:
            raise McufitError("direction and horizon belong to time_to()", "Remove them.")

    def combination(self, node: Node) -> Combination:
        """Of an expression whose names and functions are known."""
        if not (self._varying(node) or symbols_of(node).functions & {*OF_SEVERAL, WITHIN, VARIANCE}):
            return Combination(self._constant(Expression("the constant", node)))
        if not isinstance(node, Apply):
            return _alone(AtomKind.LINEAR if node in self.quantities else AtomKind.PARAMETER, node)
        if node.function == "stderr":
            node = _unlimited(node)
            assert isinstance(node, Apply)
        parts = tuple(map(self.combination, node.arguments))
        if node.function not in (*_FUNCTIONS[self.kind], VARIANCE):
            return _multiplied_out(node.function, parts) or _alone(AtomKind.OPERATION, node, parts)
        if node.function == "stderr" and not (parts[0].is_linear and parts[0].weights_of(AtomKind.LINEAR)):
            raise McufitError(
                "stderr() takes an expression that is linear in the coefficients", "Name one of them."
            )
        # A window's weights are constants, while an online fit multiplies its coefficients by any count.
        is_linear = node.function in _LINEAR_FUNCTIONS and (self.kind == "online" or not parts[-1].weights)
        return _alone(AtomKind.LINEAR if is_linear else AtomKind.NONLINEAR, node, parts)

    def _varying(self, node: Node) -> set[str]:
        """What keeps it from being a constant."""
        names, functions = symbols_of(node)
        return (names & {*self.quantities, *self.parameters}) | (functions & _FUNCTIONS[self.kind].keys())

    def _constant(self, expression: Expression) -> Real:
        if self.keeps_balls:
            return value_of(expression, {name: rational(value) for name, value in self.constants.items()})
        return rational(constant(expression, self.constants))

    def _written(self, function: str) -> str:
        return " or ".join(f"{function}({', '.join(each)})" for each in _FUNCTIONS[self.kind][function])

    def _check_arguments(self, call: Apply, earlier: Mapping[str, Node]) -> None:
        if call.function in OF_SEVERAL:
            if len(call.arguments) < 2 or (call.function == "atan2" and call.arguments[2:]):
                shown = "y, x" if call.function == "atan2" else "a, b"
                raise McufitError("wrong number of arguments", f"Write it as {call.function}({shown}).")
            return
        matching = (each for each in _FUNCTIONS[self.kind][call.function] if len(each) == len(call.arguments))
        if (labels := next(matching, None)) is None:
            raise McufitError("wrong number of arguments", f"Write it as {self._written(call.function)}.")
        for label, argument in zip(labels, call.arguments, strict=True):
            if label == "expression":
                continue
            is_constant, whole = label in ("order", "h"), substituted(argument, earlier)
            varying = self._varying(whole) | (
                symbols_of(whole).functions & {*OF_SEVERAL} if is_constant else set()
            )
            if unfit := sorted(varying - set(() if is_constant else self.parameters)):
                cause = f"the {label} of {call.function}() cannot depend on '{unfit[0]}'"
                raise McufitError(cause, f"Use a constant{' or a parameter' * (not is_constant)}.")
            if (
                label in ("value", "x")
                and isinstance(whole, str)
                and whole not in (*varying, *self.constants, "pi")
            ):
                cure = suggest(whole, self.parameters) or "Add it to [parameters]."
                raise McufitError(f"unknown parameter '{whole}'", cure)


def _alone(kind: AtomKind, node: Node, arguments: tuple[Combination, ...] = ()) -> Combination:
    return Combination(_ZERO, {Atom(kind, node, arguments): _ONE})


def _multiplied_out(function: str, parts: Sequence[Combination]) -> Combination | None:
    """None unless the operation is linear."""
    match function, parts:
        case "negate", [only]:
            return only.times(-_ONE)
        case "+" | "-", [left, right]:
            return left.plus(right if function == "+" else right.times(-_ONE))
        case "*", [left, right] if not (left.weights and right.weights):
            return left.times(right.constant) if left.weights else right.times(left.constant)
        case "/", [left, right] if not right.weights:
            if not (right.constant > 0 or right.constant < 0):
                raise UndefinedError
            return left.times(1 / right.constant)
        case "**", [left, right] if not right.weights and right.constant == 1:
            return left
        case "**", [_, right] if not right.weights and right.constant == 0:
            return Combination(_ONE)
    return None
