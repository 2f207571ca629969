"""Runs a kernel's C on this machine, through cffi."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from cffi import FFI
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from mcufit.batch import Batch, CallGroup
from mcufit.errors import McufitError
from mcufit.files import scratch_folder
from mcufit.kernel import FILL, Call, Function, Kernel, Record, Reply, Role
from mcufit.toolchain.compilers import host_compiler
from mcufit.toolchain.feed import Feed
from mcufit.toolchain.marshal import Buffer, decode, dtype_of, encode, harness_files
from mcufit.toolchain.replies import Replies

_GROUP = """typedef struct {
    unsigned function, words;
    int params, result; /* which words these are; params is -1 where nothing is fed back */
    uintptr_t next[8], step[8];
    uint8_t is_value[8];
} mcufit_group_t;"""
_RUN_BATCH = "void mcufit_run_batch(mcufit_group_t *groups, const uint8_t *order, size_t count, int8_t *statuses)"
_CALLS_AT_ONCE = 1 << 14  # between which Ctrl-C is heard, and progress is shown


class HostRunner:
    """A `Runner` over a shared library."""

    def __init__(self, kernel: Kernel, ffi: FFI, library: Any, *, feeds_back: bool) -> None:
        self._feeds_back = feeds_back
        self._functions = {f.name: (number, f) for number, f in enumerate(kernel.functions)}
        self._ffi = ffi
        self._library = library

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return map(self._call, calls)

    def run_batch(self, batch: Batch, progress: Callable[[float], object] = lambda share: None) -> Replies:
        """The loop over the calls is in C. A parameter that was fed back is written into the batch.

        `progress` is told what share of the calls is done.
        """
        ffi, functions = self._ffi, [self._functions[group.function][1] for group in batch.groups]
        groups = ffi.new("mcufit_group_t[]", len(batch.groups))
        arrays = list(
            map(_arrays, functions, batch.groups, np.bincount(batch.order, minlength=len(functions)).tolist())
        )
        for target, group, function, words in zip(groups, batch.groups, functions, arrays, strict=True):
            names = list(words)
            target.function, target.words = self._functions[group.function][0], len(words)
            target.next = [array.ctypes.data for array in words.values()]
            target.step = [array.shape[1] * array.itemsize for array in words.values()]
            target.is_value = [p.role is Role.VALUE for p in function.parameters if not p.is_slot]
            is_fed = self._feeds_back and group.rows is not None
            target.params, target.result = map(names.index, ("params", "result")) if is_fed else (-1, -1)
        statuses = np.zeros(len(batch), np.int8)
        for start in range(0, len(batch), _CALLS_AT_ONCE):
            order = batch.order[start : start + _CALLS_AT_ONCE]
            returned = ffi.from_buffer("int8_t[]", statuses[start:].data)
            self._library.mcufit_run_batch(groups, ffi.from_buffer("uint8_t[]", order.data), len(order), returned)
            progress((start + len(order)) / len(batch))
        outputs = []
        for target, group, function, words in zip(groups, batch.groups, functions, arrays, strict=True):
            if target.params >= 0:
                group.arguments[-1][:] = structured_to_unstructured(words["params"][:, 0])
            written = (words[p.name] for p in function.parameters if p.role is Role.OUT)
            outputs.append(next(written, np.zeros((len(batch), 0), np.uint8)))
        return Replies(batch, functions, statuses, outputs)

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


def _arrays(function: Function, group: CallGroup, calls: int) -> dict[str, NDArray[Any]]:
    """For each argument that is not a slot, a row of C's elements for each call."""
    given, arrays = iter(group.arguments), {}
    for parameter in function.parameters:
        if (element := parameter.element) is None:
            continue
        array: NDArray[Any]
        if parameter.role is Role.OUT:
            size = dtype_of(element).itemsize * group.results
            array = np.full((calls, size), ord(FILL), np.uint8).view(dtype_of(element))
        elif parameter.role is Role.VALUE:
            array = next(given).astype(np.uint32)[:, None]
        elif isinstance(element, Record):
            array = np.zeros((calls, 1), dtype_of(element))
            for (name, _), column in zip(element.fields, next(given).T, strict=True):
                array[name][:, 0] = column
        else:
            array = next(given).astype(element.name, order="C")
        arrays[parameter.name] = array
    return arrays


@contextmanager
def host_runner(kernel: Kernel, feeds: Sequence[Feed] = ()) -> Iterator[HostRunner]:
    """Compile the kernel's own files, and load them. The feeds act from one batch to the next too."""
    ffi = FFI()
    ffi.cdef("int mcufit_invoke(unsigned function, const uintptr_t *words);")
    ffi.cdef(f"{_GROUP} {_RUN_BATCH};")
    files = harness_files(kernel, {"group_type": _GROUP, "prototype": _RUN_BATCH, "feeds": feeds})
    with scratch_folder() as folder:
        name, flags = ("kernel.dll", []) if sys.platform == "win32" else ("kernel.so", ["-fPIC"])
        compiler = host_compiler()
        path = compiler.build(files, ["-std=c99", "-O1", "-shared", *flags], folder / name)
        try:
            library = ffi.dlopen(str(path))
        except OSError as error:
            cure = "Set CC to a compiler for this machine, with the word size of this Python."
            raise McufitError(f"what {compiler.name} built cannot be loaded: {error}", cure) from None
        try:
            yield HostRunner(kernel, ffi, library, feeds_back=bool(feeds))
        finally:
            ffi.dlclose(library)
