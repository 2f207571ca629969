"""The expressions' fields in Python's integers, bit for bit as the C gives them."""

from collections.abc import Callable, Iterable, Mapping
from math import isqrt

from mcufit.exact import curves
from mcufit.exact.types import INT32
from mcufit.outputs.graph import program
from mcufit.outputs.graph.program import Calculation, Instruction

_ROUTINES: Mapping[str, Callable[..., int]] = {
    "angle": lambda cosine, sine, least: (
        curves.angle(cosine, sine) if max(abs(cosine), abs(sine)) >= least else INT32.high
    ),
    "exact_fraction": curves.exact_fraction,
    "fraction64": curves.fraction,
    "long_root": lambda high, low: isqrt((high << 62) + low),
    "quick_root": curves.quick_root,
    "shift_down": lambda value, bits: value >> bits,
    "shift_up": lambda value, bits: value << bits,
    "spare_bits": lambda value: 63 - value.bit_length(),
    "square_root": isqrt,
}


class ExpressionTwin:
    def __init__(self, calculation: Calculation) -> None:
        self._fields = calculation.fields
        self._instructions: list[Instruction] = []
        self._quantities: dict[str, list[str]] = {}  # that each field is the first to read
        for name, field in self._fields.items():
            needed = program.in_order(field, self._instructions)
            self._quantities[name] = [e.name for e in needed if isinstance(e, program.Read) and not e.is_parameter]
            self._instructions += needed
        self._places = {each: place for place, each in enumerate(self._instructions)}
        self._steps = [
            each if isinstance(each, program.Read) else _step(each, [self._places[e] for e in each.operands])
            for each in self._instructions
        ]

    def order(self, outputs: Iterable[str]) -> list[str]:
        """The quantities that these outputs read, in turn. An output that is no expression is one itself."""
        return [quantity for name in outputs for quantity in self._quantities.get(name, [name])]

    def fields(self, quantity: Callable[[str], int], parameters: Mapping[str, int]) -> dict[str, int | None]:
        """None stands for NONE."""
        values: list[int] = []
        for each in self._steps:
            if isinstance(each, program.Read):
                values.append(parameters[each.name] if each.is_parameter else quantity(each.name))
            else:
                values.append(each(values))
        places = self._places
        return {
            name: values[places[field.value]]
            if all(low <= values[places[v]] <= high for v, (low, high), _ in field.guards)
            else None
            for name, field in self._fields.items()
        }


def _step(instruction: Instruction, places: list[int]) -> Callable[[list[int]], int]:
    """The instruction's value, from those of all that come before it. Its operands are at these places."""
    match instruction:
        case program.Total(terms=terms, constant=constant, shift=shift):
            products = [(factor, [places[k] for k in operands]) for factor, operands in terms]
            return lambda values: _total(products, constant, values) >> shift
        case program.Clamp(span=(low, high)):
            return lambda values: min(max(values[places[0]], low), high)
        case program.Signed():
            return lambda values: -values[places[0]] if values[places[1]] < 0 else values[places[0]]
        case program.Routine(routine=routine):
            return lambda values: _ROUTINES[routine](*[values[k] for k in places])
        case program.Ratio():
            return lambda values: _ratio(instruction, values[places[0]], values[places[1]])
    extreme = min if isinstance(instruction, program.Least) else max
    return lambda values: extreme(values[k] for k in places)


def _total(products: list[tuple[int, list[int]]], total: int, values: list[int]) -> int:
    for product, places in products:
        for place in places:
            product *= values[place]
        total += product
    return total


def _ratio(ratio: program.Ratio, part: int, whole: int) -> int:
    if part >= whole:
        return 1 << ratio.bits
    return _ROUTINES[ratio.routine](part, whole) if ratio.routine else (part << ratio.bits) // whole
