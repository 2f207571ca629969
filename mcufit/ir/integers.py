"""Operations on exact integers of any width. Each value has a proven interval, and storage that holds it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal, NamedTuple

from mcufit.exact.interval import Interval
from mcufit.exact.types import INT32, INT64, UINT32, UINT64, IntType, words_for
from mcufit.ir.ops import Note
from mcufit.kernel import Output, Status


@dataclass(frozen=True)
class Integer:
    """A variable, or a member of the struct that `owner` reaches, such as "state->"."""

    name: str
    span: Interval
    type: IntType
    owner: str = ""
    is_array: bool = False  # of 32-bit words, lowest first, as many as the type has

    @property
    def size(self) -> int:
        return max(-self.span[0], self.span[1])

    @property
    def words(self) -> int:
        return -(-self.type.bits // 32)


class Constant(Integer):
    """A number. If it has a name, that is one of the kernel's macros."""


@dataclass(frozen=True)
class RoutineCall(Integer):
    """What a hand-written routine returns, or a function of the kernel's own that takes the arguments' types."""

    arguments: tuple[Integer, ...] = ()

    @property
    def parameter_types(self) -> Sequence[IntType]:
        return ROUTINES[self.name][1:] if self.name in ROUTINES else [each.type for each in self.arguments]


ROUTINES: dict[str, tuple[IntType, ...]] = {
    "angle": (INT32, INT32, INT32, UINT32),
    "coarse_product": (INT64, UINT64, INT32, UINT32),
    "coarse_square": (INT64, INT64, UINT32),
    "fine_square": (INT64, INT64),
    "add_high_product": (INT64, INT64, INT64, INT64),
    "not_negative": (UINT64, INT64),
    "add_whole_product": (INT32, INT32, INT32, INT32),
    "two_short_steps": (INT32, INT32, INT32, INT32, UINT32, INT32, UINT32),
    "add_product64": (INT64, INT64, INT64, INT32, UINT32),
    **dict.fromkeys(("add_product32", "add_short_product", "add_long_product"), (*[INT32] * 4, UINT32)),
    "long_root": (INT64, INT64, INT64),
    "spare_bits": (INT32, INT64),
    "minus_log": (INT64, INT64),
    **dict.fromkeys(("shift_up", "shift_down"), (INT64, INT64, UINT32)),
    **dict.fromkeys(("quick_root", "square_root"), (UINT32, UINT64)),
    **dict.fromkeys(("fraction64", "exact_fraction"), (UINT32, UINT64, UINT64)),
}
"""The type that each returns, and those of its parameters. Each is the template of its name."""


def call(routine: str, *arguments: Integer | int, span: Interval | None = None) -> RoutineCall:
    result = ROUTINES[routine][0]
    return RoutineCall(routine, span or result.span, result, arguments=tuple(map(integer, arguments)))


def stored(name: str, span: Interval, owner: str = "") -> Integer:
    """A value in as few signed words as hold it. It is an array only past 64 bits."""
    words = words_for(max(~span[0], span[1]))
    return Integer(name, span, IntType(32 * words, True), owner, words > 2)


def array(name: str, words: int, owner: str = "") -> Integer:
    """Words that may hold anything."""
    c_type = IntType(32 * words, True)
    return Integer(name, c_type.span, c_type, owner, is_array=True)


def none_of(output: Output, *, is_public: bool = True) -> Constant:
    """Only a field of the result has a macro for it."""
    return Constant(f"{output.name}_NONE" * is_public, (output.type.high, output.type.high), output.type)


def integer(value: Integer | int) -> Integer:
    return value if isinstance(value, Integer) else Constant(**vars(stored("", (value, value))))


class Product(NamedTuple):
    negative: bool
    factors: tuple[Integer, ...]  # one or two, of which only the last may be a constant

    @property
    def size(self) -> int:
        return prod(factor.size for factor in self.factors)


def lone_value(products: Sequence[Product]) -> Integer | None:
    """The value, if the sum is nothing more."""
    is_lone = len(products) == 1 and len(products[0].factors) == 1 and not products[0].negative
    return products[0].factors[0] if is_lone else None


class Assign(NamedTuple):
    """target = floor(Σ products / 2**shift). The target may be among the factors.

    With `wraps`, the result is taken modulo the target's type, and no value of a factor makes it undefined.
    With `is_rough`, an array is multiplied by a fraction of as many words, and is rounded down by less than 1.01.
    A uint64_t that int64_t cannot hold may be a factor only where 64 bits of the sum are enough.
    """

    target: Integer
    products: tuple[Product, ...]
    shift: int = 0
    declares: Literal["", "constant", "variable"] = ""
    wraps: bool = False
    is_rough: bool = False


class Divide(NamedTuple):
    """A new target = Σ products / a positive divisor, rounded towards zero. If that does not fit, return."""

    target: Integer
    products: tuple[Product, ...]
    divisor: Integer
    failure: Status | Integer


class Comparison(NamedTuple):
    """An array is compared only with zero."""

    left: Integer
    relation: str
    right: Integer


class If(NamedTuple):
    """The body runs if all of the tests hold, or with `needs_all` false, if any does. None make a block."""

    tests: tuple[Comparison, ...]
    body: tuple["Statement", ...]
    otherwise: tuple["Statement", ...] = ()
    needs_all: bool = True


class Choose(NamedTuple):
    """A new target = the sum of the first case whose test holds, or else the last sum."""

    target: Integer
    cases: tuple[tuple[Comparison, tuple[Product, ...]], ...]
    otherwise: tuple[Product, ...]

    def as_branches(self) -> "Assign | If":
        chosen: Assign | If = Assign(self.target, self.otherwise)
        for test, products in reversed(self.cases):
            chosen = If((test,), (Assign(self.target, products),), (chosen,))
        return chosen


class Return(NamedTuple):
    value: Status | Integer
    type: IntType = INT32  # of an integer


class Remark(NamedTuple):
    """A comment on the next statement. A `Note` heads a paragraph of them."""

    text: str


Statement = Assign | Divide | If | Choose | Return | Note | Remark


def reads(ops: Iterable[Statement | Integer]) -> Iterator[Integer]:
    """Every value that the operations read."""
    for op in ops:
        match op:
            case RoutineCall():
                yield from reads(op.arguments)
            case Integer():
                yield op
            case Assign() | Divide():
                yield from reads(factor for product in op.products for factor in product.factors)
                yield from reads([op.divisor] if isinstance(op, Divide) else [])
            case If():
                yield from reads(side for test in op.tests for side in (test.left, test.right))
                yield from reads(op.body + op.otherwise)
            case Choose():
                yield from reads([op.as_branches()])
            case Return(value=Integer() as value):
                yield from reads([value])
