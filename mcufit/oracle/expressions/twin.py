"""The expressions' fields in Python's integers, bit for bit as the C gives them."""

from collections.abc import Callable, Iterable, Mapping
from math import isqrt, prod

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

    def order(self, outputs: Iterable[str]) -> list[str]:
        """The quantities that these outputs read, in turn. An output that is no expression is one itself."""
        return [quantity for name in outputs for quantity in self._quantities.get(name, [name])]

    def fields(self, quantity: Callable[[str], int], parameters: Mapping[str, int]) -> dict[str, int | None]:
        """None stands for NONE."""
        values: dict[Instruction, int] = {}
        for each in self._instructions:
            if isinstance(each, program.Read):
                values[each] = parameters[each.name] if each.is_parameter else quantity(each.name)
            else:
                values[each] = _value(each, [values[operand] for operand in each.operands])
        return {
            name: values[field.value]
            if all(low <= values[v] <= high for v, (low, high), _ in field.guards)
            else None
            for name, field in self._fields.items()
        }


def _value(instruction: Instruction, operands: list[int]) -> int:
    match instruction:
        case program.Total(terms=terms, constant=constant, shift=shift):
            return sum((factor * prod(operands[k] for k in places) for factor, places in terms), constant) >> shift
        case program.Clamp(span=(low, high)):
            return min(max(operands[0], low), high)
        case program.Signed():
            return -operands[0] if operands[1] < 0 else operands[0]
        case program.Routine(routine=routine):
            return _ROUTINES[routine](*operands)
        case program.Ratio(bits=bits, routine=routine):
            part, whole = operands
            if part >= whole:
                return 1 << bits
            return _ROUTINES[routine](part, whole) if routine else (part << bits) // whole
    return min(operands) if isinstance(instruction, program.Least) else max(operands)
