"""Calls as bytes. Little-endian with natural alignment is the layout of both Arm's EABI and the host."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from mcufit.cgen.render import render
from mcufit.errors import McufitError
from mcufit.exact.types import IntType
from mcufit.kernel import FILL, Call, Function, Kernel, Record, Reply, Role, Status

_HARNESS = "mcufit_harness.c"
_CODES = {8: "b", 16: "h", 32: "i", 64: "q"}


@dataclass(frozen=True, slots=True)
class Buffer:
    """Memory that a call needs, to be placed `skew` bytes past an 8-byte boundary."""

    data: bytes
    skew: int = 0
    is_output: bool = False

    @property
    def writable(self) -> bool:
        return self.is_output


def harness_files(kernel: Kernel, batch: Mapping[str, object] | None = None) -> Mapping[str, str]:
    """The kernel's files, and `mcufit_harness.c` with its slots and `mcufit_invoke`. The host adds `batch`."""
    if _HARNESS in kernel.files:
        raise McufitError(f"the kernel and its test harness both have a {_HARNESS}", "Rename the kernel.")
    arguments = {function.name: _c_arguments(kernel, function) for function in kernel.functions}
    return {**kernel.files, _HARNESS: render("harness.c.j2", kernel=kernel, arguments=arguments, batch=batch)}


def _c_arguments(kernel: Kernel, function: Function) -> list[str]:
    arguments, word = [], 0
    for parameter in function.parameters:
        if parameter.is_slot:
            arguments.append(f"&mcufit_slot{kernel.slots.index(parameter.c_type)}")
        else:
            arguments.append(f"({parameter.c_type}{'' if parameter.role is Role.VALUE else ' *'})words[{word}]")
            word += 1
    return arguments


@cache
def _layout(element: IntType | Record) -> struct.Struct:
    types = [element] if isinstance(element, IntType) else [c_type for _, c_type in element.fields]
    codes = "<"
    for c_type in types:
        codes += "x" * (-struct.calcsize(codes) % c_type.size)
        codes += _CODES[c_type.bits] if c_type.signed else _CODES[c_type.bits].upper()
    return struct.Struct(codes + "x" * (-struct.calcsize(codes) % max(c_type.size for c_type in types)))


def dtype_of(element: IntType | Record) -> np.dtype[Any]:
    """The same layout, for arrays of elements."""
    if isinstance(element, IntType):
        return np.dtype(element.name)
    return np.dtype([(name, c_type.name) for name, c_type in element.fields], align=True)


def encode(function: Function, call: Call) -> list[int | Buffer]:
    """For each argument that is not a slot, its value as an unsigned 32-bit word, or its buffer."""
    given = iter(call.arguments)
    words: list[int | Buffer] = []
    for parameter in function.parameters:
        element = parameter.element
        if element is None:
            continue
        if parameter.role is Role.VALUE:
            words.append(int(next(given)) & 0xFFFFFFFF)
        elif parameter.role is Role.OUT:
            words.append(Buffer(FILL * (_layout(element).size * call.results), is_output=True))
        elif isinstance(element, Record):
            words.append(Buffer(_layout(element).pack(*next(given))))
        else:
            words.append(Buffer(np.asarray(next(given), element.name).tobytes(), call.skew * element.size % 8))
    return words


def decode(function: Function, status: int, output: bytes, cycles: int | None = None) -> Reply:
    """The reply of a call that returned `status` and left `output` in its OUT buffer."""
    element = next((p.element for p in function.parameters if p.role is Role.OUT), None)
    if element is None or (status != Status.OK and not output.strip(FILL)):
        return Reply(status, (), cycles)
    return Reply(status, tuple(value for item in _layout(element).iter_unpack(output) for value in item), cycles)
