"""The grammar of `[outputs]`, for every kind of fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

from mcufit.errors import McufitError, located, suggest
from mcufit.exact.expression import (
    MATH_FUNCTIONS,
    MAX_DEPTH,
    Apply,
    Expression,
    Node,
    bare,
    dotted,
    owners_of,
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
        "skipped": [()],
        "frequency": [()],
        "power": [("v", "i")],
        "reactive_power": [("v", "i")],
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
OF_TWO_SIGNALS = ("power", "reactive_power")
"""Once it is resolved, `power(v, i)` is the function `v,i.power`, with no arguments."""
_OF_NO_SIGNAL = ("stderr", "rows", "skipped")
SKIPPED = Apply("skipped", ())
OF_SEVERAL = ("atan2", "hypot", "min", "max")
"""Functions that only outputs have."""
WITHIN = "in range"
"""A function that no user can write: its first argument, or NONE outside the range that the other two give."""
VARIANCE = "the variance of"
"""Another: the square of a standard error. A kind may make up more such quantities, with a space in each name."""
_DIRECTIONS: Mapping[str | None, int] = {"rising": 1, "falling": -1, None: 0}
_MOST_NODES = 2000
_ZERO, _ONE = rational(0), rational(1)


def requests_of(given: Mapping[str, OutputRequest], defaults: Sequence[str]) -> Mapping[str, OutputRequest]:
    """The outputs that a spec asks for; with none, the quantities of these names."""
    return given or {
        name.replace(".", "_"): OutputRequest.model_construct(value=Expression(name, name)) for name in defaults
    }


def whole_node(request: OutputRequest) -> Node:
    """What an output's name stands for. Its range and the keys of its time_to() become part of the tree."""
    keys = Fraction(_DIRECTIONS[request.direction]), request.horizon or Fraction(0)

    def with_keys(node: Node) -> Node:
        if not isinstance(node, Apply):
            return node
        more = keys if bare(node.function) == "time_to" and len(node.arguments) == 1 else ()
        return Apply(node.function, (*map(with_keys, node.arguments), *more))

    root = with_keys(request.value.root)
    return Apply(WITHIN, (root, *request.range)) if request.range else root


def call_request(call: Node, max_error: Fraction | None = None) -> OutputRequest:
    """For one function out of a `whole_node`, as if it were an output."""
    assert isinstance(call, Apply)
    direction, horizon = None, None
    if bare(call.function) == "time_to":
        level, sign, horizon = call.arguments
        direction, call = (
            next(key for key in _DIRECTIONS if _DIRECTIONS[key] == sign),
            Apply(call.function, (level,)),
        )
    keys: dict[str, Any] = {"max_error": max_error, "direction": direction, "horizon": horizon or None}
    given = {key: value for key, value in keys.items() if value}
    return OutputRequest.model_construct(value=Expression(written(call, {}), call), **given)


def unlimited(node: Node) -> Node:
    """A standard error is of a value, whatever range its field has."""
    if not isinstance(node, Apply):
        return node
    arguments = tuple(map(unlimited, node.arguments))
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
    signals: Sequence[str] = ()  # the names in `[signals]`

    @cached_property
    def names(self) -> list[str]:
        """The quantities, as an output writes them."""
        return [dotted(signal, name) for signal in self.signals or [""] for name in self.quantities]

    def of_signal(self, signal: str, node: Node) -> Node:
        """The tree with each quantity and function of the fit that names no signal made this one's."""
        if not isinstance(node, Apply):
            return dotted(signal, node) if isinstance(node, str) and node in self.quantities else node
        function = dotted(signal, node.function) if node.function in self._of_one_signal else node.function
        return Apply(function, tuple(self.of_signal(signal, each) for each in node.arguments))

    @cached_property
    def _of_one_signal(self) -> list[str]:
        return [name for name in _FUNCTIONS[self.kind] if name not in (*OF_TWO_SIGNALS, *_OF_NO_SIGNAL)]

    @cached_property
    def _functions(self) -> list[str]:
        """The fit's functions, as a resolved output has them."""
        known, signals = _FUNCTIONS[self.kind], self.signals
        found = [dotted(signal, name) for signal in signals or [""] for name in self._of_one_signal]
        found += [f"{v},{i}.{name}" for name in OF_TWO_SIGNALS if name in known for v in signals for i in signals]
        return found + [name for name in _OF_NO_SIGNAL if name in known]

    def resolved(self, requests: Mapping[str, OutputRequest]) -> dict[str, OutputRequest]:
        """The requests, checked, with the outputs above each put in place of their names."""
        resolved, earlier = {}, dict[str, Node]()
        taken = {*self.names, *self.parameters, *self.constants, "pi"}
        for name, given in requests.items():
            with located(f"outputs.{name}"):
                paired = Expression(given.value.text, self._paired(given.value.root))
                request = given.model_copy(update={"value": paired})
                self._check_signals(paired.root, {*taken, *earlier})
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

    def _paired(self, node: Node) -> Node:
        """Signals leave the arguments, where an output of the same name would take their place."""
        if not isinstance(node, Apply):
            return node
        if (name := bare(node.function)) not in OF_TWO_SIGNALS or name not in _FUNCTIONS[self.kind]:
            return Apply(node.function, tuple(map(self._paired, node.arguments)))
        if not self.signals:
            raise McufitError(f"{name}() takes two signals by name", "Use [signals] in place of [signal].")
        pair = [each for each in node.arguments if isinstance(each, str) and each in self.signals]
        if owners_of(node) or not len(pair) == len(node.arguments) == 2:
            cure = f"Write it as {name}({self.signals[0]}, {self.signals[-1]})."
            raise McufitError(f"{name}() takes the names of two of the signals {', '.join(self.signals)}", cure)
        return Apply(dotted(",".join(pair), name), ())

    def _check_signals(self, root: Node, known: Collection[str]) -> None:
        for node in walk(root):
            is_call = isinstance(node, Apply)
            name = node.function if isinstance(node, Apply) else str(node)
            if strangers := [owner for owner in owners_of(node) if owner not in self.signals]:
                cure = (
                    suggest(strangers[0], self.signals)
                    if self.signals
                    else f"With no [signals], write {bare(name)}."
                )
                raise McufitError(f"unknown signal '{strangers[0]}'", cure)
            if is_call and owners_of(node) and bare(name) in _OF_NO_SIGNAL:
                raise McufitError(f"{bare(name)}() belongs to no one signal", "Remove the name before it.")
            if not self.signals or (not is_call and name in known):
                continue
            if name in (self._of_one_signal if is_call else self.quantities):
                owner = self.signals[0]
                if isinstance(node, Apply) and node.arguments and node.arguments[0] in self.signals:  # rms(i, 1)
                    owner, node = str(node.arguments[0]), Apply(name, node.arguments[1:])
                example = written(self.of_signal(owner, node), {})
                raise McufitError(f"{name}{'()' * is_call} needs its signal", f"Write it as {example}.")
            if not is_call and name in self.signals:
                example = dotted(name, next(iter(self.quantities)))
                raise McufitError(
                    f"'{name}' is a signal, and has no one value", f"Name a quantity, as in {example}."
                )

    def _check(self, request: OutputRequest, earlier: Mapping[str, Node]) -> None:
        root, known = request.value.root, _FUNCTIONS[self.kind]
        functions = set(map(bare, symbols_of(root).functions))
        for name in sorted(functions - known.keys()):
            if kinds := " and ".join(f"[{kind}]" for kind in _FUNCTIONS if name in _FUNCTIONS[kind]):
                own = [each for each in known if self.signals or each not in OF_TWO_SIGNALS]
                usable = ", ".join([*self.quantities, *map(self._written, own)])
                raise McufitError(f"{name}() belongs to {kinds} fits, not to [{self.kind}]", f"Use {usable}.")
        for node in walk(root):
            if isinstance(node, Apply) and node.function in (*self._functions, *OF_SEVERAL):
                self._check_arguments(node, earlier)
        names = [*self.names, *self.parameters, *self.constants, *earlier]
        usable_functions = [
            name for name in self._functions if "," not in name or name in symbols_of(root).functions
        ]
        pairs = [name for name in OF_TWO_SIGNALS if name in known and self.signals]
        require_known(root, names, [*usable_functions, *pairs, *OF_SEVERAL, *MATH_FUNCTIONS])
        if (request.direction or request.horizon) and "time_to" not in functions:
            raise McufitError("direction and horizon belong to time_to()", "Remove them.")

    def combination(self, node: Node) -> Combination:
        """Of an expression whose names and functions are known."""
        if not (self._varying(node) or symbols_of(node).functions & {*OF_SEVERAL, WITHIN}):
            return Combination(self._constant(Expression("the constant", node)))
        if not isinstance(node, Apply):
            return _alone(AtomKind.LINEAR if node in self.names else AtomKind.PARAMETER, node)
        if node.function == "stderr":
            node = unlimited(node)
            assert isinstance(node, Apply)
        parts = tuple(map(self.combination, node.arguments))
        if not self._is_of_the_fit(node.function):
            return _multiplied_out(node.function, parts) or _alone(AtomKind.OPERATION, node, parts)
        if node.function == "stderr" and not (parts[0].is_linear and parts[0].weights_of(AtomKind.LINEAR)):
            raise McufitError(
                "stderr() takes an expression that is linear in the coefficients", "Name one of them."
            )
        if node.function == "stderr" and len({atom.signals for atom in parts[0].weights_of(AtomKind.LINEAR)}) > 1:
            cure = "Take that of each signal, and join them with hypot() if their noises are independent."
            raise McufitError("stderr() takes the coefficients of one signal", cure)
        # A window's weights are constants, while an online fit multiplies its coefficients by any count.
        is_linear = bare(node.function) in _LINEAR_FUNCTIONS and (self.kind == "online" or not parts[-1].weights)
        return _alone(AtomKind.LINEAR if is_linear else AtomKind.NONLINEAR, node, parts)

    def _is_of_the_fit(self, function: str) -> bool:
        return function in self._functions or (" " in function and function != WITHIN)

    def _varying(self, node: Node) -> set[str]:
        """What keeps it from being a constant."""
        names, functions = symbols_of(node)
        return (names & {*self.names, *self.parameters}) | set(filter(self._is_of_the_fit, functions))

    def _constant(self, expression: Expression) -> Real:
        if self.keeps_balls:
            return value_of(expression, {name: rational(value) for name, value in self.constants.items()})
        return rational(constant(expression, self.constants))

    def _written(self, function: str) -> str:
        return " or ".join(f"{function}({', '.join(each)})" for each in _FUNCTIONS[self.kind][bare(function)])

    def _check_arguments(self, call: Apply, earlier: Mapping[str, Node]) -> None:
        if call.function in OF_SEVERAL:
            if len(call.arguments) < 2 or (call.function == "atan2" and call.arguments[2:]):
                shown = "y, x" if call.function == "atan2" else "a, b"
                raise McufitError("wrong number of arguments", f"Write it as {call.function}({shown}).")
            return
        if (name := bare(call.function)) in OF_TWO_SIGNALS:
            return
        matching = (each for each in _FUNCTIONS[self.kind][name] if len(each) == len(call.arguments))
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
