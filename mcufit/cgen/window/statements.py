"""Emit: a schedule's operations as C statements."""

from collections.abc import Iterable, Iterator

from mcufit.cgen.names import local
from mcufit.cgen.window.expressions import Expressions, bare, constant
from mcufit.cgen.window.load_multiple import LoadMultipleCode, load_multiple_code
from mcufit.cores import Isa
from mcufit.exact.types import INT64
from mcufit.ir import ops
from mcufit.ir.ops import Loaded, Op, Program
from mcufit.schedule.tuning.shuffles import shuffles

_INDENT = "    "
_HIGH_REGISTERS = ("r8", "r10", "r11")  # a platform may reserve r9


def statements(
    program: Program, isa: Isa | None, prefix: str, table: str, into: str, bursts: list[LoadMultipleCode]
) -> list[str]:
    """The body of a function that fills `*into`. `table` is the C name of the program's weights.

    The helpers for any LDM that it needs join `bursts`.
    """
    flags = {ops.flags_of(op) for op in ops.flattened(program.ops) if isinstance(op, ops.RangeCheck)}
    program = program._replace(
        ops=ops.renamed(program.ops, lambda name: name if name in flags else local(name, prefix))
    )
    return list(_Writer(program, isa, prefix, table, into, bursts).block(program.ops, {}))


def _fenced(previous: Op | None, op: Op) -> bool:
    """Loads stay together. Stores stay apart, or compilers merge them into STRD, which takes longer."""
    return isinstance(op, ops.Load) != isinstance(previous, ops.Load) or isinstance(previous, ops.Store)


class _Writer:
    def __init__(
        self, program: Program, isa: Isa | None, prefix: str, table: str, into: str, bursts: list[LoadMultipleCode]
    ) -> None:
        moves = shuffles(program) if isa is Isa.BASELINE else None
        cold = moves.cold if moves else ()
        self.c = Expressions(isa, prefix, cold, crowded=bool(moves and moves.crowded))
        self.homes = dict(zip(cold, _HIGH_REGISTERS, strict=False))
        self.cursor_to_end = ""
        self.bursts = bursts
        self.program, self.isa, self.p, self.table, self.into = program, isa, prefix, table, into

    def block(self, body: Iterable[Op], declared: dict[str, str]) -> Iterator[str]:
        def assign(name: str, value: str, c_type: str = "uint32_t ") -> str:
            if value.startswith(f"{self.p}_add_high("):  # it adds in place
                return f"{value};"
            declaration = "" if name in declared else c_type
            declared[name] = c_type
            for operator in "+-|":
                if not declaration and value.startswith(f"{name} {operator} "):
                    return f"{name} {operator}= {bare(value[len(name) + 3 :])};"
            if declaration and name in self.homes:
                return f'{self.p.upper()}_SUM_IN("{self.homes[name]}", {name}) = {bare(value)};'
            return f"{declaration}{name} = {bare(value)};"

        p = self.p
        previous = None
        for op in body:
            if self.isa in (Isa.MAINLINE, Isa.DSP) and _fenced(previous, op):
                yield f"{p}_fence();"
            previous = op
            c_type = "uint64_t " if getattr(op, "wide", False) else "uint32_t "
            match op:
                case ops.Load():
                    yield assign(op.target, self._load(op))
                case ops.LoadMultiple():
                    yield from self._burst(op, declared)
                case ops.Point():
                    yield self._point(op, declared)
                case ops.Refuse():
                    found = " | ".join(f"{p}_any_{flags}({flags})" for flags in op.flags)
                    yield f"if ({f'({found})' if op.flags[1:] else found} != 0u) {{"
                    yield from (f"{_INDENT}return {p.upper()}_BAD_SAMPLE;", "}")
                case ops.Fetch():
                    yield assign(op.target, f"({c_type.strip()})sums->{op.field}", f"const {c_type}")
                case ops.Store():
                    value = self.c.read(op.source, op.type is INT64)
                    yield f"{self.into}->{op.field} = ({op.type.c_name}){value};"
                case ops.Limit():
                    self.cursor_to_end = op.cursor
                    yield assign(ops.END, f"&{op.cursor}[{op.distance}]", declared[op.cursor])
                case ops.Aside():
                    yield f"{self.into} = {p}_aside({self.into});"
                case ops.Note():
                    yield f"/* {op.text} */"
                case ops.Loop():
                    yield from self._loop(op, declared)
                case ops.RangeCheck():
                    yield assign(ops.flags_of(op), self.c.guard(op))
                case _:
                    yield assign(op.target, self.c.value(op), c_type)

    def _point(self, op: ops.Point, declared: dict[str, str]) -> str:
        element = self.program.table_type.c_name if op.array == ops.TABLE and self.program.table_type else ""
        c_type = f"const {element or f'{self.p}_sample_t'} *"
        array = self.table if element else "samples"
        value = f"&{array}[{op.position}]" if op.position else array
        if op.cursor == ops.WORDS:
            value = "&samples[((uintptr_t)samples >> 1) & 1u]"
        elif element and self.isa:
            value = f"({c_type}){self.p}_opaque({value})"
        declaration = "" if op.cursor in declared else c_type
        declared[op.cursor] = c_type
        return f"{declaration}{op.cursor} = {value};"

    def _burst(self, op: ops.LoadMultiple, declared: dict[str, str]) -> Iterator[str]:
        code, names = load_multiple_code(op)
        if code not in self.bursts:
            self.bursts.append(code)
        if new := [name for name in names if name not in declared]:
            declared |= dict.fromkeys(new, "uint32_t ")
            yield f"uint32_t {', '.join(new)};"
        arguments = [
            "&" * parameter.is_written + name for name, parameter in zip(names, code.parameters, strict=True)
        ]
        arguments = [op.cursor, *arguments]
        call = f"{self.p}_burst{self.bursts.index(code) + 1}({', '.join(arguments)})"
        yield f"{op.cursor} = ({declared[op.cursor].strip()}){call};"

    def _loop(self, loop: ops.Loop, declared: dict[str, str]) -> Iterator[str]:
        inner = list(self.block(loop.body, dict(declared)))
        inner += [f"{cursor} {'+' if step > 0 else '-'}= {abs(step)};" for cursor, step in loop.steps if step]
        if self.cursor_to_end:
            yield "do {"
            yield from (_INDENT + line for line in inner)
            yield f"}} while ({self.cursor_to_end} != {ops.END});"
        elif self.isa:
            yield f"{'' if 'rounds' in declared else 'uint32_t '}rounds = {loop.times}u;"
            declared["rounds"] = "uint32_t "
            yield "do {"
            yield from (_INDENT + line for line in (*inner, "rounds--;"))
            yield "} while (rounds != 0u);"
        else:
            yield f"for (uint_fast16_t i = 0u; i < {loop.times}u; i++) {{"
            yield from (_INDENT + line for line in inner)
            yield "}"

    def _load(self, op: ops.Load) -> str:
        if op.form is Loaded.LITERAL:
            return f"{self.p}_hold({constant(op.offset, False)})"
        element = f"{op.cursor}[{op.offset}]"
        if not self.isa:
            return f"(uint32_t){element}"
        if op.form is Loaded.WEIGHT:
            return f"{self.p}_entry{self.program.table_type.bits if self.program.table_type else ''}(&{element})"
        return f"{self.p}_{'pair' if op.form is Loaded.PAIR else 'sample'}(&{element})"
