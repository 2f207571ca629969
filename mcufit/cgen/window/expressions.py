"""A schedule's arithmetic as C expressions."""

from collections.abc import Collection, Sequence

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cores import Isa
from mcufit.exact.types import INT16, INT32, INT64, UINT32, UINT64, IntType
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


def is_call(expression: str) -> bool:
    function, bracket, rest = expression.partition("(")
    return function.isidentifier() and bare(bracket + rest) != bracket + rest


def constant(value: int, wide: bool) -> str:
    c_type: IntType = INT64 if wide else INT32
    value = c_type.wrap(value)
    return _unsigned(value, wide) if value >= 0 else f"(uint{c_type.bits}_t){literal(value, c_type)}"


def pair_of(word: int, use: Helpers) -> str:
    """A word that holds two 16-bit numbers."""
    use("pair_macro")
    return f"{use.prefix.upper()}_PAIR({INT16.wrap(word)}, {INT16.wrap(word >> 16)})"


class Expressions:
    """For one path. Armv6-M keeps the `cold` sums in its high registers, and if `crowded`, any sum.

    `in_place` has the adds, without their bases, whose base was their target until a copy was propagated.
    """

    def __init__(
        self, isa: Isa | None, use: Helpers, in_place: Collection[Add], cold: Sequence[str], *, crowded: bool
    ) -> None:
        self.isa, self.use, self.in_place, self.cold, self.crowded = isa, use, in_place, cold, crowded

    def value(self, op: ops.Arithmetic) -> str:
        """What the operation assigns to its target."""
        match op:
            case Add():
                return self._add(op)
            case ops.Set():
                value = pair_of(op.value, self.use) if op.is_pair else constant(op.value, op.wide)
                return self.barrier(value, op.wide) if op.value else value
            case ops.Swap():
                return f"({op.source} >> 16) | ({op.source} << 16)"
        helper, arguments = self._instruction(op)
        return f"{helper}({', '.join(filter(None, arguments))})"

    def adds_in_place(self, op: ops.Op) -> bool:
        """Whether its C is a statement, and not a value."""
        return type(op) is Add and self._is_accumulation(op) and op.target in self.cold[:_MOST_HELD_HIGH]

    def _is_accumulation(self, op: Add) -> bool:
        is_subtraction = op.subtract or (isinstance(op.factor, int) and INT32.wrap(op.factor) in range(-255, 0))
        is_subtraction |= isinstance(op.factor, int) and op.factor < 0 and is_power_of_two(op.factor)
        if self.isa is not Isa.BASELINE or op.wide or is_subtraction or not isinstance(op.base, Operand):
            return False
        is_whole = not (op.base.shift or op.base.width or op.base.wide)
        return is_whole and (op.base.name == op.target or op._replace(base=0) in self.in_place)

    def barrier(self, value: str, wide: bool) -> str:
        return f"{self.use('barrier' + '64' * wide)}({bare(value)})" if self.isa else value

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
                f"{self.use('shift_right' + suffix)}({text}, {operand.shift}u)"
                if sign_shows
                else f"({text} >> {operand.shift})"
            )
        if operand.wide and (not wide or operand.width):
            text = f"(uint32_t){text}"
        if operand.width == 16 and not operand.signed and self.isa is Isa.BASELINE:
            text = f"{self.use('low_half')}({bare(text)})"
        elif operand.width:
            text = (
                f"{self.use('signed_low_half')}({text})"
                if operand.signed
                else f"({text} & 0x{(1 << operand.width) - 1:X}u)"
            )
        if wide and (not operand.wide or operand.width):
            text = f"{self.use('widen')}({bare(text)})" if operand.signed else f"(uint64_t){text}"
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
                    term = f"{self.use('multiply_low')}({factor}, {bare(self.read(op.source, False))})"
                    if op.base == 0:
                        return term
                else:
                    term = f"({self.barrier(factor, False)} * {self.read(op.source, False)})"
            else:
                term = f"({factor} * {self.read(op.source, False)})"
        if op.base == 0 and not subtract:
            # A bare shift is left free, to merge into the instruction that uses it.
            is_shift = (
                isinstance(op.factor, int) and is_power_of_two(op.factor) and not (op.source.wide and not op.wide)
            )
            return term if is_shift or (op.wide and self.isa is not Isa.BASELINE) else self.barrier(term, op.wide)
        if self.isa is Isa.BASELINE and op.wide:
            return f"{self.use('subtract64' if subtract else 'add64')}({base}, {bare(term)})"
        if isinstance(op.base, int) and op.base < 0 and not subtract:
            return self.barrier(f"{term} - {_unsigned(-op.base, op.wide)}", op.wide)
        if self._is_accumulation(op):
            helper = "add_any" if self.crowded or base in self.cold else "add_low"
            return f"{self.use('add_high' if self.adds_in_place(op) else helper)}({base}, {bare(term)})"
        total = f"{base} {'-' if subtract else '+'} {term}"
        return total if op.wide and base != op.target else self.barrier(total, op.wide)

    def _wide_product(self, op: Add) -> str:
        """On Armv6-M these helpers split the product, where `*` would call a library."""
        if op.source.signed and not op.source.wide:
            factor = op.factor if isinstance(op.factor, str) else constant(op.factor, False)
            if self.isa is not Isa.BASELINE and isinstance(op.factor, int):
                factor = self.barrier(factor, False)
            return f"{self.use('product')}({bare(self.read(op.source, False))}, {factor})"
        if isinstance(op.factor, str):
            factor = f"{self.use('widen')}({op.factor})"
        elif UINT32.holds(op.factor, op.factor) and self.isa is not Isa.BASELINE:
            factor = self.barrier(_unsigned(op.factor, False), False)
        else:
            factor = constant(op.factor, True)
        return f"{self.use('product64')}({bare(self.read(op.source, True))}, {factor})"

    def _instruction(
        self, op: ops.Triple | ops.PackedAdd | ops.Dual | ops.Upper | ops.Rounded
    ) -> tuple[str, tuple[str | None, ...]]:
        """The helper that is this one instruction, and those of its arguments that it has."""
        use = self.use
        match op:
            case ops.Triple():
                return use("add_three"), (op.base, op.spent, op.factor, op.other)
            case ops.PackedAdd():
                return use("usub16" if op.subtract else "uadd16", "packed"), (op.left, op.right)
            case ops.Dual():
                stem = f"sm{'l' if op.base or op.wide else 'u'}{'s' if op.difference else 'a'}{'l' * op.wide}d"
                name = stem + "x" * op.exchanged
                if op.wide:
                    return use(name, "long_dual"), (op.base or "0u", op.pair, op.weights)
                return use(name, "dual", adds=bool(op.base)), (op.base, op.pair, op.weights)
            case ops.Upper():
                name = f"{'add_' * bool(op.base)}high_word{'_rounded' * op.rounding}"
                return use(name, "high_word", adds=bool(op.base), rounds=op.rounding), (
                    op.base,
                    op.factor,
                    op.source,
                )
            case ops.Rounded():
                bits, signed = op.source.shift, op.source.signed
                name = f"add_rounded{bits}{'u' * (not signed)}"
                return use(name, "add_rounded", bits=bits, signed=signed), (op.base, op.source.name)
