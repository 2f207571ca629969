"""The operations that a schedule is made of. Variables are unsigned words of 32 or 64 bits, and wrap."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from mcufit.exact.interval import Interval
from mcufit.exact.types import IntType

SAMPLES = "samples"
RING = "ring"
END = "end"
FARTHEST = "farthest"
"""The vector in which a range check notes how far above the range's bottom each lane has been."""
LEADING = "leading_"
"""Starts the name of a sum without its dropped bits."""
TABLE = "table"
WORDS = "words"
"""The cursor that starts at whichever of the first two samples lies at a multiple of four."""


class Operand(NamedTuple):
    """A variable, or a field of its bits: `width` of them (by default all the rest) from bit `shift` up."""

    name: str
    shift: int = 0
    width: int | None = None
    signed: bool = True
    wide: bool = False


class Loaded(Enum):
    """What a load fetches."""

    SAMPLE = auto()
    PAIR = auto()  # two 16-bit samples, the older in the low lane
    WEIGHT = auto()
    LITERAL = auto()  # the offset itself, which is too long for an instruction to hold


class Point(NamedTuple):
    """cursor = &array[position]

    In a `RING`, the position is a sample of the window, and `length` samples from there on lie in one piece.
    With a `step`, the cursor belongs to the loop that follows, each round of which takes it that far on.
    """

    cursor: str
    array: str
    position: int
    length: int = 0
    step: int = 0


class Load(NamedTuple):
    """target = cursor[offset]

    A vector has `lanes`. It moves the cursor by the offset and then past itself, backward if they are negative.
    """

    target: str
    cursor: str
    offset: int
    form: Loaded
    is_pair: bool = False  # of a literal: its halves are two numbers
    lanes: int = 0


class Set(NamedTuple):
    """target = value"""

    target: str
    value: int
    wide: bool = False
    is_pair: bool = False  # its halves are two numbers


class Add(NamedTuple):
    """target = base + factor · source. A factor that is a name is a signed word, and may be subtracted."""

    target: str
    base: Operand | int
    factor: int | str
    source: Operand
    wide: bool = False
    subtract: bool = False
    span: Interval | None = None  # of the source of a wide product


class Square(NamedTuple):
    """target = source², in 64 bits. The source's true value lies in the span."""

    target: str
    source: str
    span: Interval
    wide: bool = True


class LoadMultiple(NamedTuple):
    """Consecutive words from the cursor, which moves past them, then some adds. Only the `kept` words remain."""

    targets: tuple[str, ...]
    cursor: str
    form: Loaded
    sums: tuple[str, ...]  # all that the program's LDMs add to
    adds: tuple[Add, ...]
    kept: tuple[str, ...]


class Triple(NamedTuple):
    """target = base + spent + factor · other, in one UMAAL. It overwrites `base` and `spent`, or copies."""

    target: str
    base: str
    spent: str
    factor: str
    other: str


class PackedAdd(NamedTuple):
    """target = left ± right in each lane, with no carry between them."""

    target: str
    left: str
    right: str
    subtract: bool


class Swap(NamedTuple):
    """target = source with its lanes exchanged."""

    target: str
    source: str


class Flip(NamedTuple):
    """target = source with each lane's top bit inverted: an unsigned lane less 2**15, read as signed."""

    target: str
    source: str


class Dual(NamedTuple):
    """target = base + the products of signed lanes, or the low one less the high one. No weights are all ones."""

    target: str
    base: str | None
    pair: str
    weights: str
    wide: bool = False
    exchanged: bool = False  # the weights' lanes change places first
    difference: bool = False


class Upper(NamedTuple):
    """target = base + the high word of factor · source, both signed, rounded down or to the nearest."""

    target: str
    base: str | None
    factor: str
    source: str
    rounding: bool


class Rounded(NamedTuple):
    """target = base + source, whose shift rounds to the nearest: Armv6-M leaves the last bit out in its carry."""

    target: str
    base: str
    source: Operand


class RangeCheck(NamedTuple):
    """Note whether a sample, or any lane of a pair or a vector, is no reading."""

    target: str  # it gains bits if so
    source: str
    pair: bool
    steps: int  # the instructions that this takes


class Refuse(NamedTuple):
    """Give up if these variables have noted a sample that is no reading."""

    samples: str | None
    pairs: str | None
    vectors: str | None


class Store(NamedTuple):
    """A field of the struct that the program fills."""

    field: str
    source: Operand
    type: IntType
    into: str = ""  # the struct, where it is not the program's usual one


class Fetch(NamedTuple):
    """target = a field of the struct that the program reads."""

    target: str
    field: str
    wide: bool


class Limit(NamedTuple):
    """end = &cursor[distance], which is where the next loop leaves that cursor."""

    cursor: str
    distance: int


class Aside(NamedTuple):
    """The pointer to the result waits in r12, out of Armv6-M's low registers; or comes back."""


class Note(NamedTuple):
    """A comment, and the variables that it speaks of."""

    text: str
    names: tuple[str, ...] = ()
    opens_pass: bool = False  # over the window, which may be printed as a function


class Loop(NamedTuple):
    """The body, `times` times over, with each cursor moved on after it.

    Over a ring, `rest` may be the same loop one sample at a time, which finishes each of the ring's two pieces.
    """

    times: int
    body: tuple["Op", ...]
    steps: tuple[tuple[str, int], ...]
    rest: "Loop | None" = None
    samples_a_round: int = 1  # where there is a rest


Computation = Set | Add | Square | Triple | PackedAdd | Swap | Flip | Dual | Upper | Rounded
Op = Computation | Point | Load | LoadMultiple | RangeCheck | Refuse | Store | Fetch | Limit | Aside | Note | Loop


class Program(NamedTuple):
    """Operations, the table of weights that they read, and a sentence on how they work."""

    method: str
    ops: tuple[Op, ...]
    table: tuple[int, ...] = ()
    table_type: IntType | None = None
    lanes: int = 0  # of its vectors

    @property
    def seam(self) -> int:
        """How many samples on each side of a ring's end it needs in one piece."""
        return max((op.length - 1 for op in self.ops if type(op) is Point and op.array == RING), default=0)


def flattened(ops: tuple[Op, ...]) -> list[Op]:
    """The operations, each loop followed by its body."""
    return [inner for op in ops for inner in ((op, *op.body) if isinstance(op, Loop) else (op,))]


def last_reads(ops: Sequence[Op]) -> dict[str, int]:
    """Where each variable is last read."""
    return {
        name: place for place, op in enumerate(ops) for inner in flattened((op,)) for name in effects(inner)[1]
    }


def effects(op: Op) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The variables and cursors that it writes, and those that it reads."""
    if type(op) is Add:
        read: tuple[str, ...] = (op.source.name,)
        if type(op.base) is Operand:
            read += (op.base.name,)
        return (op.target,), (*read, op.factor) if type(op.factor) is str else read
    match op:
        case Load():
            return (op.target,), () if op.form is Loaded.LITERAL else (op.cursor,)
        case Rounded():
            return (op.target,), (op.base, op.source.name)
        case Upper():
            return (op.target,), (op.factor, op.source, op.base) if op.base else (op.factor, op.source)
        case Dual():
            return (op.target,), tuple(filter(None, (op.pair, op.weights, op.base)))
        case Triple():
            return (op.target,), (op.base, op.spent, op.factor, op.other)
        case PackedAdd():
            return (op.target,), (op.left, op.right)
        case RangeCheck():
            return (op.target,), (op.target, op.source)
        case LoadMultiple():
            made, needed = set(op.targets), [op.cursor]
            for add in op.adds:
                needed += [name for name in effects(add)[1] if name not in made]
                made.add(add.target)
            return (*op.kept, *(add.target for add in op.adds)), tuple(needed)
        case Refuse():
            return (), tuple(filter(None, op))
        case Swap() | Flip() | Square():
            return (op.target,), (op.source,)
        case Store():
            return (), (op.source.name,)
        case Point():
            return (op.cursor,), (SAMPLES,) if op.array == SAMPLES else ()
        case Set() | Fetch():
            return (op.target,), ()
    return (), ()


def without_unused(ops: tuple[Op, ...]) -> tuple[Op, ...]:
    """Less the arithmetic on variables that nothing else depends on, which compilers would warn of."""
    sources: dict[str, set[str]] = defaultdict(set)
    waiting: list[str] = []
    for op in flattened(ops):
        if isinstance(op, Computation | Fetch):
            sources[op.target].update(effects(op)[1])
        else:
            waiting += effects(op)[1]
    while waiting:
        waiting += sources.pop(waiting.pop(), ())

    def kept(block: tuple[Op, ...]) -> tuple[Op, ...]:
        used = (op for op in block if not (isinstance(op, Computation | Fetch) and op.target in sources))
        return tuple(op._replace(body=kept(op.body)) if type(op) is Loop else op for op in used)

    return kept(ops) if sources else ops


_VARIABLES = {"name", "target", "targets", "base", "factor", "source", "spent", "other", "left", "right", "pair"}
_VARIABLES |= {"weights", "sums", "kept", "adds", "body", "rest", "names", "samples", "pairs"}


def renamed(item: Any, rename: Callable[[str], str]) -> Any:
    """An operation, or a tuple of them, with other names for its variables."""
    if isinstance(item, str):
        return rename(item)
    if hasattr(item, "_fields"):
        return item._replace(
            **{key: renamed(getattr(item, key), rename) for key in item._fields if key in _VARIABLES}
        )
    return tuple(renamed(each, rename) for each in item) if isinstance(item, tuple) else item
