"""The grammar of `[outputs]`, for every kind of fit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from mcufit.errors import McufitError, suggest
from mcufit.exact.expression import Apply, Expression, Node, require_known, symbols_of, walk
from mcufit.exact.real import Real, UndefinedError, constant, rational, value_of
from mcufit.outputs.combination import Atom, AtomKind, Combination
from mcufit.spec.model import OutputRequest

# For each kind's functions, the ways to write their arguments. A `value` may use parameters; others are constants.
_FUNCTIONS: Mapping[str, Mapping[str, Sequence[tuple[str, ...]]]] = {
    "window": {
        "fit": [("t",)],
        "slope": [("t",)],
        "derivative": [("order", "t")],
        "amplitude": [("h",)],
        "rms": [("h",), ()],
        "phase": [("h",)],
        "thd": [()],
        "residual_rms": [()],
        "r_squared": [()],
        "time_to": [("value",)],
    },
    "online": {"slope": [()], "residual_rms": [()], "rows": [()], "time_to": [("value",)]},
    "trained": {},
}
_LINEAR_FUNCTIONS = ("fit", "slope", "derivative")
_ZERO, _ONE = rational(0), rational(1)


def requests_of(given: Mapping[str, OutputRequest], defaults: Sequence[str]) -> Mapping[str, OutputRequest]:
    """The outputs that a spec asks for; with none, the quantities of these names."""
    return given or {name: OutputRequest.model_construct(value=Expression(name, name)) for name in defaults}


@dataclass(frozen=True)
class Vocabulary:
    """What the outputs of one fit may name. A quantity's name wins over a parameter's."""

    kind: str
    quantities: Collection[str]
    parameters: Collection[str] = ()
    constants: Mapping[str, Fraction] = field(default_factory=dict)
    keeps_balls: bool = False  # irrational constants are enclosed at FLINT's current precision, and not rounded

    def read(self, request: OutputRequest) -> Combination:
        root, known = request.value.root, _FUNCTIONS[self.kind]
        for name in sorted(symbols_of(root).functions - known.keys()):
            if kinds := " and ".join(f"[{kind}]" for kind in _FUNCTIONS if name in _FUNCTIONS[kind]):
                usable = ", ".join([*self.quantities, *map(self._written, known)])
                raise McufitError(f"{name}() belongs to {kinds} fits, not to [{self.kind}]", f"Use {usable}.")
        for node in walk(root):
            if isinstance(node, Apply) and node.function in known:
                self._check_arguments(node)
        require_known(root, [*self.quantities, *self.parameters, *self.constants], known)
        if (request.direction or request.horizon) and "time_to" not in symbols_of(root).functions:
            raise McufitError("direction and horizon belong to time_to()", "Remove them.")
        return self.combination(root)

    def combination(self, node: Node) -> Combination:
        """Of an expression whose names and functions are known."""
        if not self._varying(node):
            return Combination(self._constant(Expression("the constant", node)))
        if not isinstance(node, Apply):
            return _alone(AtomKind.LINEAR if node in self.quantities else AtomKind.PARAMETER, node)
        parts = tuple(map(self.combination, node.arguments))
        if node.function in _FUNCTIONS[self.kind]:
            is_linear = node.function in _LINEAR_FUNCTIONS
            return _alone(AtomKind.LINEAR if is_linear else AtomKind.NONLINEAR, node, parts)
        return _multiplied_out(node.function, parts) or _alone(AtomKind.OPERATION, node, parts)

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

    def _check_arguments(self, call: Apply) -> None:
        matching = (each for each in _FUNCTIONS[self.kind][call.function] if len(each) == len(call.arguments))
        if (labels := next(matching, None)) is None:
            raise McufitError("wrong number of arguments", f"Write it as {self._written(call.function)}.")
        for label, argument in zip(labels, call.arguments, strict=True):
            allowed = set(self.parameters if label == "value" else ())
            if varying := sorted(self._varying(argument) - allowed):
                cause = f"the {label} of {call.function}() cannot depend on '{varying[0]}'"
                raise McufitError(cause, f"Use a constant{' or a parameter' * (label == 'value')}.")
            if (
                label == "value"
                and isinstance(argument, str)
                and argument not in (*allowed, *self.constants, "pi")
            ):
                raise McufitError(
                    f"unknown parameter '{argument}'",
                    suggest(argument, self.parameters) or "Add it to [parameters].",
                )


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
    return None
