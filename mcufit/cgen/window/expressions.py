"""A schedule's arithmetic as C expressions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.products import wide_product
from mcufit.cgen.text import literal
from mcufit.cores import Isa
from mcufit.exact.interval import fits
from mcufit.exact.types import INT16, INT32, INT64, UINT32, UINT64, IntType
from mcufit.ir import ops
from mcufit.ir.builder import is_power_of_two
from mcufit.ir.ops import Add, Operand

_MOST_HELD_HIGH = 4  # clang fails if it is told to keep more sums in high registers than it has free


class Text(NamedTuple):
    """An expression. If its outermost part is an operator, that stands between `left` and `right`."""

    whole: str
    left: str = ""
    operator: str = ""
    right: str = ""

    def __str__(self) -> str:
        return self.whole

    @property
    def operand(self) -> str:
        return f"({self.whole})" if self.operator else self.whole


def binary(left: Text | str, operator: str, right: Text | str) -> Text:
    first, second = (each.operand if isinstance(each, Text) else each for each in (left, right))
    return Text(f"{first} {operator} {second}", first, operator, str(right))


def call_of(function: str, *arguments: Text | str | None) -> Text:
    return Text(f"{function}({', '.join(str(each) for each in arguments if each)})")


def cast(c_type: IntType, value: Text) -> Text:
    return Text(f"({c_type.c_name}){value.operand}")


def _unsigned(value: int, wide: bool) -> str:
    c_type = UINT64 if wide else UINT32
    return literal(c_type.wrap(value), c_type)


def constant(value: int, wide: bool) -> str:
    c_type: IntType = INT64 if wide else INT32
    value = c_type.wrap(value)
    return _unsigned(value, wide) if value >= 0 else f"(uint{c_type.bits}_t){literal(value, c_type)}"


def pair_of(word: int, use: Helpers) -> str:
    """A word that holds two 16-bit numbers."""
    use("pair_macro")
    return f"{use.prefix.upper()}_PAIR({INT16.wrap(word)}, {INT16.wrap(word >> 16)})"


class ValuePrinter:
    """For one path. Armv6-M keeps the `cold` sums in its high registers, and if `crowded`, any sum.
    Those that are `carried` round a loop are held there.

    `in_place` has the adds, without their bases, whose base was their target until a copy was propagated.
    """

    def __init__(
        self,
        isa: Isa | None,
        use: Helpers,
        in_place: Collection[Add],
        cold: Sequence[str],
        *,
        crowded: bool,
        carried: Collection[str],
        is_looped: bool,
    ) -> None:
        self.isa, self.use, self.in_place, self.cold, self.crowded = isa, use, in_place, cold, crowded
        self.carried = carried
        self.is_looped = is_looped  # a filter runs it for each sample, and may make its constants once

    def value(self, op: ops.Computation) -> Text:
        """What the operation assigns to its target."""
        match op:
            case Add():
                return self._add(op)
            case ops.Set():
                value = Text(pair_of(op.value, self.use) if op.is_pair else constant(op.value, op.wide))
                return self.barrier(value, op.wide) if op.value else value
            case ops.Square():
                word = str(cast(INT32 if fits(op.span, INT32) else INT64, Text(op.source)))
                return cast(UINT64, Text(wide_product(self.use, word, op.span, word, op.span)))
            case ops.Flip():
                return call_of(self.use("centred_pair"), op.source)
            case ops.Swap():
                return binary(binary(op.source, ">>", "16"), "|", binary(op.source, "<<", "16"))
        helper, arguments = self._instruction(op)
        return call_of(helper, *arguments)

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

    def barrier(self, value: Text, wide: bool) -> Text:
        return call_of(self.use("barrier" + "64" * wide), value) if self.isa else value

    def _hidden(self, number: Text) -> Text:
        """A factor that the compiler cannot turn into a longer chain of shifts."""
        return (
            call_of(self.use("constant"), number) if self.isa and self.is_looped else self.barrier(number, False)
        )

    def read(self, operand: Operand, wide: bool) -> Text:
        """The operand as an unsigned word of that width."""
        text, shift, width, is_wide = Text(operand.name), operand.shift, operand.width, operand.wide
        if is_wide and width and shift % 32 + width <= 32:  # it lies in one word
            text = cast(UINT32, binary(text, ">>", "32") if shift >= 32 else text)
            shift, width, is_wide = shift % 32, None if shift % 32 + width == 32 else width, False
        if shift and operand.signed and (wide or not is_wide or shift > 32):
            text = call_of(self.use("shift_right" + "64" * is_wide), text, f"{shift}u")
        elif shift:
            text = binary(text, ">>", str(shift))
        if is_wide and (not wide or width):
            text = cast(UINT32, text)
        if width and operand.signed:
            text = call_of(self.use("signed_low_half"), text)
        elif width == 16 and self.isa is Isa.BASELINE:
            text = call_of(self.use("low_half"), text)
        elif width:
            text = binary(text, "&", f"0x{(1 << width) - 1:X}u")
        if wide and (not is_wide or width):
            text = cast(UINT64, cast(INT32, text) if operand.signed else text)
        return text

    def _add(self, op: Add) -> Text:
        base = self.read(op.base, op.wide) if isinstance(op.base, Operand) else Text(constant(op.base, op.wide))
        if (
            op.wide
            and op.factor == 1 << 32
            and isinstance(op.base, Operand)
            and not (op.base.signed or op.base.wide)
        ):
            return binary(
                binary(cast(UINT64, self.read(op.source, False)), "<<", "32"), "|", self.read(op.base, False)
            )
        term, subtract = self._term(op)
        if op.base == 0 and not subtract:
            # A bare shift is left free, to merge into the instruction that uses it.
            is_shift = isinstance(op.factor, int) and is_power_of_two(op.factor) and op.source.wide <= op.wide
            is_fixed = (
                self.isa is Isa.BASELINE
                and isinstance(op.factor, int)
                and not (op.wide or is_power_of_two(op.factor))
            )
            is_free = is_shift or is_fixed or (op.wide and self.isa is not Isa.BASELINE)
            return term if is_free else self.barrier(term, op.wide)
        if self.isa is Isa.BASELINE and op.wide:
            return call_of(self.use("subtract64" if subtract else "add64"), base, term)
        if isinstance(op.base, int) and op.base < 0 and not subtract:
            return self.barrier(binary(term, "-", _unsigned(-op.base, op.wide)), op.wide)
        if self._is_accumulation(op):
            helper = "add_any" if self.crowded or str(base) in self.cold else "add_low"
            if self.adds_in_place(op):
                helper = "add_carried" if op.target in self.carried else "add_high"
            return call_of(self.use(helper), base, term)
        total = binary(base, "-" if subtract else "+", term)
        return total if op.wide and str(base) != op.target else self.barrier(total, op.wide)

    def _term(self, op: Add) -> tuple[Text, bool]:
        """The product, and whether it is to be subtracted."""
        factor = op.factor
        if isinstance(factor, int) and is_power_of_two(factor):
            term, shift = self.read(op.source, op.wide), abs(factor).bit_length() - 1
            is_lost = shift >= (64 if op.wide else 32)
            return Text("0u") if is_lost else binary(term, "<<", str(shift)) if shift else term, factor < 0
        if op.wide:
            subtract = isinstance(factor, int) and factor < 0 and op.source.wide
            return self._wide_product(op._replace(factor=-int(factor)) if subtract else op), subtract
        source = self.read(op.source, False)
        if isinstance(factor, str):
            return binary(factor, "*", source), op.subtract
        factor = INT32.wrap(factor)
        subtract = factor < 0 and op.base != 0 and (self.isa is not Isa.BASELINE or factor > -256)
        number = Text(constant(-factor if subtract else factor, False))
        if self.isa is Isa.BASELINE:
            return call_of(self.use("multiply_low"), number, source), subtract
        return binary(self._hidden(number), "*", source), subtract

    def _wide_product(self, op: Add) -> Text:
        c_type = INT32 if op.source.signed and not op.source.wide else INT64
        span = op.span if op.span and fits(op.span, c_type) and c_type is INT32 else (c_type.low, c_type.high)
        if isinstance(op.factor, str):
            factor, factors = cast(INT32, Text(op.factor)), (INT32.low, INT32.high)
        else:
            factor, factors = Text(literal(INT64.wrap(op.factor), INT64)), (INT64.wrap(op.factor),) * 2
            if self.isa not in (None, Isa.BASELINE) and (c_type is INT32 or fits(factors, UINT32)):
                factor = cast(c_type, self._hidden(Text(constant(op.factor, False))))
        source = cast(c_type, self.read(op.source, c_type is INT64))
        return cast(UINT64, Text(wide_product(self.use, str(source), span, str(factor), factors)))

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
