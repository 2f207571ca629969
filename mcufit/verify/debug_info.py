"""What a firmware's debug information says of a kernel: its structs, and where its functions were inlined."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from mcufit.kernel import Kernel
from mcufit.sim.cpu import Symbol, opened_elf


class Struct(NamedTuple):
    size: int
    members: tuple[str, ...]


@dataclass
class DebugFacts:
    """`callers` has, for a public function, those of the firmware's own functions that hold a copy of it."""

    is_present: bool = False
    structs: dict[str, Struct] = field(default_factory=dict)
    callers: dict[str, set[str]] = field(default_factory=dict)


def debug_facts(path: Path, kernel: Kernel, symbols: Mapping[str, Symbol]) -> DebugFacts:
    """Only units that saw the kernel's files are read, and only functions that the linker kept."""
    facts = DebugFacts()
    names = {name.partition(".")[0] for name, symbol in symbols.items() if symbol.is_function}
    addresses = {symbol.address for symbol in symbols.values() if symbol.is_function}
    public = {f"{kernel.name}_{function.name}": function.name for function in kernel.functions}
    with opened_elf(path) as elf:
        try:
            units = elf.get_dwarf_info(follow_links=False).iter_CUs() if elf.has_dwarf_info() else ()
            for unit in (unit for unit in units if kernel.files.keys() & _files(unit).values()):
                facts.is_present = True
                for entry in _definitions(unit.get_top_DIE()):
                    name = _name(entry)
                    if entry.tag == "DW_TAG_typedef" and name.startswith(f"{kernel.name}_"):
                        facts.structs |= _struct(name, entry)
                    elif _is_kept_function(entry, names, addresses) and not _is_kernels(entry, kernel):
                        for inlined in public.keys() & _inlined(entry):
                            facts.callers.setdefault(public[inlined], set()).add(name)
        except Exception:  # pyelftools cannot read every vendor's DWARF, and the check itself needs none
            facts.is_present = False
    return facts


def _files(unit: Any) -> dict[int, str]:
    """The names of the unit's source files, by the numbers that its entries use."""
    if not (program := unit.dwarfinfo.line_program_for_CU(unit)):
        return {}
    names = (PureWindowsPath(entry.name.decode(errors="replace")).name for entry in program["file_entry"])
    return dict(enumerate(names, 0 if program["version"] >= 5 else 1))


def _definitions(scope: Any) -> Iterator[Any]:
    for entry in scope.iter_children():
        yield from _definitions(entry) if entry.tag == "DW_TAG_namespace" else (entry,)


def _declaration(entry: Any) -> Any:
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if link in entry.attributes:
            return _declaration(entry.get_DIE_from_attribute(link))
    return entry


def _name(entry: Any) -> str:
    name = _declaration(entry).attributes.get("DW_AT_name")
    return str(name.value.decode(errors="replace")) if name else ""


def _is_kept_function(entry: Any, names: set[str], addresses: set[int]) -> bool:
    """A C++ function has a mangled symbol, so its address tells. One that was dropped starts at 0."""
    if entry.tag != "DW_TAG_subprogram":
        return False
    start = entry.attributes.get("DW_AT_low_pc")
    return _name(entry) in names or bool(start and start.value and start.value & ~1 in addresses)


def _is_kernels(entry: Any, kernel: Kernel) -> bool:
    declaration = _declaration(entry)
    number = declaration.attributes.get("DW_AT_decl_file")
    return number is not None and _files(declaration.cu).get(number.value) in kernel.files


def _inlined(scope: Any) -> Iterator[str]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_inlined_subroutine":
            yield _name(entry)
        yield from _inlined(entry)


def _struct(name: str, typedef: Any) -> dict[str, Struct]:
    entry = typedef.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in typedef.attributes else typedef
    if entry.tag != "DW_TAG_structure_type" or "DW_AT_byte_size" not in entry.attributes:
        return {}
    members = tuple(_name(member) for member in entry.iter_children() if member.tag == "DW_TAG_member")
    return {name: Struct(entry.attributes["DW_AT_byte_size"].value, members)}
