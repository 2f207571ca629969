"""Which of a kernel's functions can be called in linked firmware, and what became of the others."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mcufit.errors import McufitError
from mcufit.kernel import Function, Kernel
from mcufit.sim.cpu import Symbol
from mcufit.sim.linked import LinkedFirmware
from mcufit.verify.debug_info import DebugFacts

_HOUSEKEEPING = ("init", "model_clear", "model_save", "model_load")


@dataclass(frozen=True)
class Linkage:
    """By each function's short name. The firmware does not use those that have no symbol."""

    symbols: Mapping[str, Symbol]
    unused: tuple[str, ...]
    is_only_copy: bool  # it is known that none of them was also inlined


def full_names(kernel: Kernel, functions: Iterable[str]) -> str:
    return ", ".join(f"{kernel.name}_{function}" for function in functions)


def linkage_of(kernel: Kernel, firmware: LinkedFirmware, facts: DebugFacts) -> Linkage:
    """It is an error if the firmware has, or may have, a function in a form that cannot be called."""
    known = {name: symbol for name, symbol in firmware.image.symbols.items() if symbol.is_function}
    symbols = {f.name: symbol for f in kernel.functions if (symbol := _symbol_of(kernel, f, known))}
    absent = tuple(function.name for function in kernel.functions if function.name not in symbols)
    # GCC's link-time optimisation leaves no trace of the file, or makes its functions static. Clang's may not.
    is_apart = f"{kernel.name}.c" in firmware.image.sources and not any(each.is_local for each in symbols.values())
    is_inlining_known = facts.is_present or (is_apart and firmware.is_by_gcc)
    cure = f"Compile {kernel.name}.c on its own, without link-time optimisation or --header-only."

    for function, symbol in symbols.items():
        if not firmware.holds(symbol.address):
            cause = "is unpacked into RAM at start-up, so its code cannot be read from the file"
            raise McufitError(f"{kernel.name}_{function} {cause}", "For the check, link it to run from flash.")
    if facts.callers:
        callers = ", ".join(sorted(set.union(*facts.callers.values())))
        cause = (
            f"{full_names(kernel, sorted(facts.callers))} {'were' if len(facts.callers) > 1 else 'was'} inlined"
        )
        raise McufitError(f"{cause} into {callers}, and an inlined copy cannot be called", cure)
    for name in (f"{kernel.name}_{function}" for function in absent):
        # GCC marks a copy that it has altered. In a file compiled apart, only the kernel itself can call one.
        if not is_apart and (copy := next((each for each in known if each.startswith(f"{name}.")), None)):
            raise McufitError(f"{name} is there only as the altered copy {copy}, so it cannot be called", cure)
    if not symbols:
        raise _nothing_found(kernel, known, is_unused=is_inlining_known, cure=cure)
    if absent and not is_inlining_known:
        cause = f"lacks {full_names(kernel, absent)}, which may be unused or may have been inlined"
        raise McufitError(cause, "Build it with debug information (-g). That changes no code.")
    if all(function in _HOUSEKEEPING for function in symbols):
        cause = f"has only {full_names(kernel, symbols)}, so nothing that it computes can be checked"
        raise McufitError(cause, "The linker drops the functions that the firmware never calls.")
    return Linkage(symbols, absent, is_inlining_known)


def _symbol_of(kernel: Kernel, function: Function, known: Mapping[str, Symbol]) -> Symbol | None:
    """A static function is renamed by link-time optimisation, and mangled by C++."""
    name = f"{kernel.name}_{function.name}"
    renamed = re.compile(rf"({name}|_ZL{len(name)}{name}\w+)(\.(lto_priv|llvm)\.\d+)?")
    return known.get(name) or next((symbol for each, symbol in known.items() if renamed.fullmatch(each)), None)


def _nothing_found(kernel: Kernel, known: Iterable[str], *, is_unused: bool, cure: str) -> McufitError:
    cause = f"has no function of the kernel '{kernel.name}'"
    if is_unused:
        return McufitError(f"{cause}, as it calls none", "The linker drops the functions that are never called.")
    endings = tuple(f"_{function.name}" for function in kernel.functions if function.name != "init")
    alike = sorted(name for name in known if name.endswith(endings))
    cause += f", but it has {', '.join(alike[:4])}" * bool(alike)
    return McufitError(cause, f"Check the spec's name, and that the firmware calls it. If it was inlined: {cure}")
