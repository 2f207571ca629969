"""One call, laid out as the firmware's command loop wants it in its arena."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from mcufit.kernel import Call, Kernel, Scenario
from mcufit.toolchain.marshal import Buffer, encode

_MAX_WORDS = 8
_HEADER = struct.Struct(f"<4I{_MAX_WORDS}I")  # call_t in mcufit_loop.c
_GUARD_BYTES = 32


class PlacedCall(NamedTuple):
    """The arena starts with `header` and then `inputs`. The call's output lies beyond them."""

    header: bytes
    inputs: bytes
    output: int
    output_bytes: int

    @property
    def arena_bytes(self) -> int:
        return self.output + self.output_bytes + _GUARD_BYTES


def place(kernel: Kernel, call: Call) -> PlacedCall:
    """Give each of the call's buffers its place."""
    function = kernel.function(call.function)
    arguments = encode(function, call)
    words = [0] * _MAX_WORDS
    inputs = b""
    pointers = output_bytes = 0
    output_word = None
    for index, argument in enumerate(arguments):
        if not isinstance(argument, Buffer):
            words[index] = argument
            continue
        pointers |= 1 << index
        if argument.is_output:
            output_word, output_bytes = index, len(argument.data)
        else:
            inputs += bytes(-len(inputs) % 8 + argument.skew)
            words[index] = _HEADER.size + len(inputs)
            inputs += argument.data
    output = _HEADER.size + len(inputs) + -len(inputs) % 8
    if output_word is not None:
        words[output_word] = output
    header = _HEADER.pack(kernel.functions.index(function), pointers, output, output_bytes, *words)
    return PlacedCall(header, inputs, output, output_bytes)


def arena_bytes(kernel: Kernel, scenarios: Iterable[Scenario]) -> int:
    """The room that the largest of these calls needs, in whole 8-byte words."""
    shapes = {
        (call.function, call.results, call.skew, *(len(a) for a in call.arguments if hasattr(a, "__len__"))): call
        for scenario in scenarios
        for call in scenario.calls
    }
    largest = max((place(kernel, call).arena_bytes for call in shapes.values()), default=0)
    return largest + -largest % 8
