"""Runs a kernel's C on this machine, through cffi."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cffi import FFI

from mcufit.errors import McufitError
from mcufit.files import scratch_folder
from mcufit.kernel import Call, Kernel, Reply
from mcufit.toolchain.compilers import host_compiler
from mcufit.toolchain.marshal import Buffer, decode, encode, harness_files


class HostRunner:
    """A `Runner` over a shared library."""

    def __init__(self, kernel: Kernel, ffi: FFI, library: Any) -> None:
        self._functions = {f.name: (number, f) for number, f in enumerate(kernel.functions)}
        self._ffi = ffi
        self._library = library

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return map(self._call, calls)

    def _call(self, call: Call) -> Reply:
        ffi = self._ffi
        number, function = self._functions[call.function]
        words: list[Any] = []
        alive = []  # cffi frees a block when its owner goes
        output: Any = b""
        for argument in encode(function, call):
            if isinstance(argument, Buffer):
                alive.append(ffi.new("uint64_t[]", len(argument.data) // 8 + 2))
                start = ffi.cast("char *", alive[-1]) + argument.skew
                ffi.memmove(start, argument.data, len(argument.data))
                words.append(ffi.cast("uintptr_t", start))
                if argument.is_output:
                    output = ffi.buffer(start, len(argument.data))
            else:
                words.append(argument)
        status = self._library.mcufit_invoke(number, words)
        return decode(function, status, output[:])


@contextmanager
def host_runner(kernel: Kernel) -> Iterator[HostRunner]:
    """Compile the kernel's own files, and load them."""
    ffi = FFI()
    ffi.cdef("int mcufit_invoke(unsigned function, const uintptr_t *words);")
    with scratch_folder() as folder:
        name, flags = ("kernel.dll", []) if sys.platform == "win32" else ("kernel.so", ["-fPIC"])
        compiler = host_compiler()
        path = compiler.build(harness_files(kernel), ["-std=c99", "-O1", "-shared", *flags], folder / name)
        try:
            library = ffi.dlopen(str(path))
        except OSError as error:
            cure = "Set CC to a compiler for this machine, with the word size of this Python."
            raise McufitError(f"what {compiler.name} built cannot be loaded: {error}", cure) from None
        try:
            yield HostRunner(kernel, ffi, library)
        finally:
            ffi.dlclose(library)
