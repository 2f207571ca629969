"""Emit: a schedule's arithmetic as C expressions."""

from collections.abc import Sequence

from mcufit.cgen.text import literal
from mcufit.cores import Isa
from mcufit.exact.types import INT32, INT64, UINT32, UINT64, IntType
from mcufit.ir import ops
from mcufit.ir.builder import is_power_of_two
from mcufit.ir.ops import Add, Operand

_MOST_HELD_HIGH = 4  # clang fails if it is told to keep more sums in high registers than it has free


def _unsigned(value: int, wide: bool) -> str:
    c_type = UINT64 if wide else UINT32
    return literal(c_type.wrap(value), c_type)


def bare(expression: str) -> str:
    """Without brackets that enclose all of it."""
    depth = 0
    for character in expression[:-1]:
        depth += (character == "(") - (character == ")")
        if not depth:
            return expression
    return expression[1:-1] if len(expression) > 1 else expression


def constant(value: int, wide: bool) -> str:
    c_type: IntType = INT64 if wide else INT32
    value = c_type.wrap(value)
    return _unsigned(value, wide) if value >= 0 else f"(uint{c_type.bits}_t){literal(value, c_type)}"


class Expressions:
    """For one path. Armv6-M keeps the `cold` sums in its high registers, and if `crowded`, any sum."""

    def __init__(self, isa: Isa | None, prefix: str, cold: Sequence[str], *, crowded: bool) -> None:
        self.isa, self.p, self.cold, self.crowded = isa, prefix, cold, crowded

    def value(self, op: ops.Arithmetic) -> str:
        """What the operation assigns to its target."""
        match op:
            case Add():
                return self._add(op)
            case ops.Set():
                is_lanes = op.value > 0xFFFF and not op.wide
                value = f"0x{op.value & 0xFFFFFFFF:08X}u" if is_lanes else constant(op.value, op.wide)
                return self._kept(value, op.wide) if op.value else value
            case ops.Swap():
                return f"({op.source} >> 16) | ({op.source} << 16)"
        name, arguments = _call(op)
        return f"{self.p}_{name}({', '.join(filter(None, arguments))})"

    def guard(self, op: ops.RangeCheck) -> str:
        flags, stray = ops.flags_of(op), f"{self.p}_stray{'_pair' * op.pair}({op.source})"
        if self.isa is Isa.BASELINE:
            return f"{self.p}_or({flags}, {stray})"
        return self._kept(f"{flags} | {stray}", False)

    def _kept(self, value: str, wide: bool) -> str:
        return f"{self.p}_keep{'64' * wide}({bare(value)})" if self.isa else value

    def read(self, operand: Operand, wide: bool) -> str:
        """The operand as an unsigned word of that width."""
        if operand.wide and operand.width and operand.shift % 32 + operand.width <= 32:  # it lies in one word
            word = f"(uint32_t)({operand.name} >> 32)" if operand.shift >= 32 else f"(uint32_t){operand.name}"
            shift = operand.shift % 32
            return self.read(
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
            text = f"{self.p}_low_half({bare(text)})"
        elif operand.width:
            text = (
                f"{self.p}_low_lane({text})" if operand.signed else f"({text} & 0x{(1 << operand.width) - 1:X}u)"
            )
        if wide and (not operand.wide or operand.width):
            text = f"{self.p}_widen({bare(text)})" if operand.signed else f"(uint64_t){text}"
        return text

    def _add(self, op: Add) -> str:
        base = self.read(op.base, op.wide) if isinstance(op.base, Operand) else constant(op.base, op.wide)
        if (
            op.wide
            and op.factor == 1 << 32
            and isinstance(op.base, Operand)
            and not (op.base.signed or op.base.wide)
        ):
            return f"((uint64_t){self.read(op.source, False)} << 32) | {self.read(op.base, False)}"
        subtract = op.subtract or (isinstance(op.factor, int) and op.factor < 0)
        if isinstance(op.factor, int) and is_power_of_two(op.factor):
            term, shift = self.read(op.source, op.wide), abs(op.factor).bit_length() - 1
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
                factor = constant(-factor if subtract else factor, False)
                if self.isa is Isa.BASELINE:
                    term = f"{self.p}_times({factor}, {bare(self.read(op.source, False))})"
                    if op.base == 0:
                        return term
                else:
                    term = f"({self._kept(factor, False)} * {self.read(op.source, False)})"
            else:
                term = f"({factor} * {self.read(op.source, False)})"
        if op.base == 0 and not subtract:
            # A bare shift is left free, to merge into the instruction that uses it.
            is_shift = (
                isinstance(op.factor, int) and is_power_of_two(op.factor) and not (op.source.wide and not op.wide)
            )
            return term if is_shift or (op.wide and self.isa is not Isa.BASELINE) else self._kept(term, op.wide)
        if self.isa is Isa.BASELINE and op.wide:
            return f"{self.p}_{'minus' if subtract else 'plus'}64({base}, {bare(term)})"
        if isinstance(op.base, int) and op.base < 0 and not subtract:
            return self._kept(f"{term} - {_unsigned(-op.base, op.wide)}", op.wide)
        if self.isa is Isa.BASELINE and base == op.target and not (subtract or op.wide):
            helper = "plus_high" if self.crowded or base in self.cold else "plus"
            helper = "add_high" if base in self.cold[:_MOST_HELD_HIGH] else helper
            return f"{self.p}_{helper}({base}, {bare(term)})"
        total = f"{base} {'-' if subtract else '+'} {term}"
        return total if op.wide and base != op.target else self._kept(total, op.wide)

    def _wide_product(self, op: Add) -> str:
        """On Armv6-M these helpers split the product, where `*` would call a library."""
        if op.source.signed and not op.source.wide:
            factor = op.factor if isinstance(op.factor, str) else constant(op.factor, False)
            if self.isa is not Isa.BASELINE and isinstance(op.factor, int):
                factor = self._kept(factor, False)
            return f"{self.p}_product({bare(self.read(op.source, False))}, {factor})"
        if isinstance(op.factor, str):
            factor = f"{self.p}_widen({op.factor})"
        elif UINT32.holds(op.factor, op.factor) and self.isa is not Isa.BASELINE:
            factor = self._kept(_unsigned(op.factor, False), False)
        else:
            factor = constant(op.factor, True)
        return f"{self.p}_product64({bare(self.read(op.source, True))}, {factor})"


def _call(
    op: ops.Triple | ops.PackedAdd | ops.Dual | ops.Upper | ops.Rounded,
) -> tuple[str, tuple[str | None, ...]]:
    """The helper that does it, and those of its arguments that it has."""
    match op:
        case ops.Triple():
            return "add_three", (op.base, op.spent, op.factor, op.other)
        case ops.PackedAdd():
            return "subtract_lanes" if op.subtract else "add_lanes", (op.left, op.right)
        case ops.Dual():
            name = f"dual{'_difference' * op.difference}{'_exchanged' * op.exchanged}"
            if op.wide:
                return f"{name}64", (op.base or "0u", op.pair, op.weights)
            return name + "_first" * (not op.base), (op.base, op.pair, op.weights)
        case ops.Upper():
            return f"{'add_' * bool(op.base)}upper{'_rounded' * op.rounding}", (op.base, op.factor, op.source)
        case ops.Rounded():
            return f"add_rounded{op.source.shift}{'u' * (not op.source.signed)}", (op.base, op.source.name)
