"""Emit: a schedule's operations as C statements."""

from collections.abc import Iterable, Iterator

from mcufit.cores import Isa
from mcufit.emit.text import literal
from mcufit.fixed.types import INT32, INT64, UINT32, UINT64, IntType
from mcufit.window.burst_code import BurstCode, burst_code
from mcufit.window.schedule import ops
from mcufit.window.schedule.builder import is_power_of_two
from mcufit.window.schedule.ops import Add, Form, Op, Operand, Program
from mcufit.window.schedule.registers import Pressure

_INDENT = "    "


def statements(
    program: Program, isa: Isa | None, prefix: str, table: str, into: str, bursts: list[BurstCode]
) -> list[str]:
    """The body of a function that fills `*into`. `table` is the C name of the program's weights.

    The helpers for any LDM that it needs join `bursts`.
    """
    return list(_Writer(program, isa, prefix, table, into, bursts).block(program.ops, {}))


def _unsigned(value: int, wide: bool) -> str:
    c_type = UINT64 if wide else UINT32
    return literal(c_type.wrap(value), c_type)


def _bare(expression: str) -> str:
    """Without brackets that enclose all of it."""
    depth = 0
    for character in expression[:-1]:
        depth += (character == "(") - (character == ")")
        if not depth:
            return expression
    return expression[1:-1] if len(expression) > 1 else expression


def _fenced(previous: Op | None, op: Op) -> bool:
    """Loads stay together. Stores stay apart, or compilers merge them into STRD, which takes longer."""
    return isinstance(op, ops.Load) != isinstance(previous, ops.Load) or isinstance(previous, ops.Store)


class _Writer:
    def __init__(
        self, program: Program, isa: Isa | None, prefix: str, table: str, into: str, bursts: list[BurstCode]
    ) -> None:
        self.crowded = isa is Isa.BASELINE and Pressure(program, isa).lacking > 0
        self.cursor_to_end = ""
        self.bursts = bursts
        self.program, self.isa, self.p, self.table, self.into = program, isa, prefix, table, into

    def block(self, body: Iterable[Op], declared: dict[str, str]) -> Iterator[str]:
        def assign(name: str, value: str, c_type: str = "uint32_t ") -> str:
            declaration = "" if name in declared else c_type
            declared[name] = c_type
            for operator in "+-|":
                if not declaration and value.startswith(f"{name} {operator} "):
                    return f"{name} {operator}= {_bare(value[len(name) + 3 :])};"
            return f"{declaration}{name} = {_bare(value)};"

        p = self.p
        previous = None
        for op in body:
            if self.isa in (Isa.MAINLINE, Isa.DSP) and _fenced(previous, op):
                yield f"{p}_fence();"
            previous = op
            c_type = "uint64_t " if getattr(op, "wide", False) else "uint32_t "
            match op:
                case Add():
                    yield assign(op.target, self._add(op), c_type)
                case ops.Load():
                    yield assign(op.target, self._load(op))
                case ops.Burst():
                    yield from self._burst(op, declared)
                case ops.Point():
                    yield self._point(op, declared)
                case ops.Set():
                    is_lanes = op.value > 0xFFFF and not op.wide
                    value = f"0x{op.value & 0xFFFFFFFF:08X}u" if is_lanes else self._constant(op.value, op.wide)
                    yield assign(op.target, self._kept(value, op.wide) if op.value else value, c_type)
                case ops.Triple():
                    yield assign(op.target, f"{p}_add_three({op.base}, {op.spent}, {op.factor}, {op.other})")
                case ops.Lanes():
                    yield assign(
                        op.target, f"{p}_{'subtract' if op.subtract else 'add'}_lanes({op.left}, {op.right})"
                    )
                case ops.Swap():
                    yield assign(op.target, f"({op.source} >> 16) | ({op.source} << 16)")
                case ops.Dual():
                    name = f"{p}_dual{'_difference' * op.difference}{'_exchanged' * op.exchanged}"
                    name += "64" if op.wide else "_first" * (not op.base)
                    arguments = [op.base or "0u"] * bool(op.base or op.wide) + [op.pair, op.weights]
                    yield assign(op.target, f"{name}({', '.join(arguments)})", c_type)
                case ops.Upper():
                    name = f"{p}_{'add_' * bool(op.base)}upper{'_rounded' * op.rounding}"
                    yield assign(op.target, f"{name}({', '.join(filter(None, (op.base, op.factor, op.source)))})")
                case ops.Rounded():
                    name = f"{p}_add_rounded{op.source.shift}{'u' * (not op.source.signed)}"
                    yield assign(op.target, f"{name}({op.base}, {op.source.name})")
                case ops.Guard():
                    flags, stray = ops.flags_of(op), f"{p}_stray{'_pair' * op.pair}({op.source})"
                    if self.isa is Isa.BASELINE:
                        yield assign(flags, f"{p}_or({flags}, {stray})")
                    else:
                        yield assign(flags, self._kept(f"{flags} | {stray}", False))
                case ops.Refuse():
                    found = " | ".join(f"{p}_any_{flags}({flags})" for flags in op.flags)
                    yield f"if ({f'({found})' if op.flags[1:] else found} != 0u) {{"
                    yield from (f"{_INDENT}return {p.upper()}_BAD_SAMPLE;", "}")
                case ops.Fetch():
                    yield assign(op.target, f"({c_type.strip()})sums->{op.field}", f"const {c_type}")
                case ops.Store():
                    value = self._read(op.source, op.type is INT64)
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

    def _burst(self, op: ops.Burst, declared: dict[str, str]) -> Iterator[str]:
        code, names = burst_code(op)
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
        if op.form is Form.LITERAL:
            return f"{self.p}_hold({self._constant(op.offset, False)})"
        element = f"{op.cursor}[{op.offset}]"
        if not self.isa:
            return f"(uint32_t){element}"
        if op.form is Form.WEIGHT:
            return f"{self.p}_entry{self.program.table_type.bits if self.program.table_type else ''}(&{element})"
        return f"{self.p}_{'pair' if op.form is Form.PAIR else 'sample'}(&{element})"

    def _kept(self, value: str, wide: bool) -> str:
        return f"{self.p}_keep{'64' * wide}({_bare(value)})" if self.isa else value

    def _constant(self, value: int, wide: bool) -> str:
        c_type: IntType = INT64 if wide else INT32
        value = c_type.wrap(value)
        return _unsigned(value, wide) if value >= 0 else f"(uint{c_type.bits}_t){literal(value, c_type)}"

    def _read(self, operand: Operand, wide: bool) -> str:
        """The operand as an unsigned word of that width."""
        if operand.wide and operand.width and operand.shift % 32 + operand.width <= 32:  # it lies in one word
            word = f"(uint32_t)({operand.name} >> 32)" if operand.shift >= 32 else f"(uint32_t){operand.name}"
            shift = operand.shift % 32
            return self._read(
                Operand(word, shift, None if shift + operand.width == 32 else operand.width, False), wide
            )
        text, suffix = operand.name, "64" * operand.wide
        if operand.shift:
            sign_shows = operand.signed and (wide or not operand.wide or operand.shift > 32)
            text = (
                f"{self.p}_floor{suffix}({text}, {operand.shift}u)"
                if sign_shows
                else f"({text} >> {operand.shift})"
            )
        if operand.wide and (not wide or operand.width):
            text = f"(uint32_t){text}"
        if operand.width == 16 and not operand.signed and self.isa is Isa.BASELINE:
            text = f"{self.p}_low_half({_bare(text)})"
        elif operand.width:
            text = (
                f"{self.p}_low_lane({text})" if operand.signed else f"({text} & 0x{(1 << operand.width) - 1:X}u)"
            )
        if wide and (not operand.wide or operand.width):
            text = f"{self.p}_widen({_bare(text)})" if operand.signed else f"(uint64_t){text}"
        return text

    def _add(self, op: Add) -> str:
        base = self._read(op.base, op.wide) if isinstance(op.base, Operand) else self._constant(op.base, op.wide)
        if (
            op.wide
            and op.factor == 1 << 32
            and isinstance(op.base, Operand)
            and not (op.base.signed or op.base.wide)
        ):
            return f"((uint64_t){self._read(op.source, False)} << 32) | {self._read(op.base, False)}"
        subtract = op.subtract or (isinstance(op.factor, int) and op.factor < 0)
        if isinstance(op.factor, int) and is_power_of_two(op.factor):
            term, shift = self._read(op.source, op.wide), abs(op.factor).bit_length() - 1
            if shift:
                term = f"({term} << {shift})" if shift < (64 if op.wide else 32) else "0u"
        elif op.wide:
            subtract &= op.source.wide
            term = self._wide_product(op._replace(factor=-int(op.factor)) if subtract else op)
        else:
            factor = op.factor
            if isinstance(factor, int):
                factor = INT32.wrap(factor)
                subtract = factor < 0 and op.base != 0 and (self.isa is not Isa.BASELINE or factor > -256)
                factor = self._kept(self._constant(-factor if subtract else factor, False), False)
            term = f"({factor} * {self._read(op.source, False)})"
        if op.base == 0 and not subtract:
            # A bare shift is left free, to merge into the instruction that uses it.
            bare = (
                isinstance(op.factor, int) and is_power_of_two(op.factor) and not (op.source.wide and not op.wide)
            )
            return term if bare or (op.wide and self.isa is not Isa.BASELINE) else self._kept(term, op.wide)
        if self.isa is Isa.BASELINE and op.wide:
            return f"{self.p}_{'minus' if subtract else 'plus'}64({base}, {_bare(term)})"
        if isinstance(op.base, int) and op.base < 0 and not subtract:
            return self._kept(f"{term} - {_unsigned(-op.base, op.wide)}", op.wide)
        if self.isa is Isa.BASELINE and base == op.target and not (subtract or op.wide):
            return f"{self.p}_plus{'_high' * self.crowded}({base}, {_bare(term)})"
        total = f"{base} {'-' if subtract else '+'} {term}"
        return total if op.wide and base != op.target else self._kept(total, op.wide)

    def _wide_product(self, op: Add) -> str:
        """On Armv6-M these helpers split the product, where `*` would call a library."""
        if op.source.signed and not op.source.wide:
            factor = op.factor if isinstance(op.factor, str) else self._constant(op.factor, False)
            if self.isa is not Isa.BASELINE and isinstance(op.factor, int):
                factor = self._kept(factor, False)
            return f"{self.p}_product({_bare(self._read(op.source, False))}, {factor})"
        if isinstance(op.factor, str):
            factor = f"{self.p}_widen({op.factor})"
        elif UINT32.holds(op.factor, op.factor) and self.isa is not Isa.BASELINE:
            factor = self._kept(_unsigned(op.factor, False), False)
        else:
            factor = self._constant(op.factor, True)
        return f"{self.p}_product64({_bare(self._read(op.source, True))}, {factor})"
