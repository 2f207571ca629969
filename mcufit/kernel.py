"""The `Kernel`: what every kind of fit yields, and all that checking, measuring and reporting know of it."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from fractions import Fraction
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from mcufit.cores import Core
from mcufit.exact.types import IntType
from mcufit.spec.channel import Channel, Signal

SIGNAL = "[signal]"
"""The key of the signal among a kernel's channels. No input can have this name.

Those of `[signals]` are under their own names.
"""

PARAMETERS = "[parameters]"
"""The key under which a recording may hold, for each row, the counts of the parameters that it was played with."""

FILL = b"\xa5"
"""Every OUT buffer starts full of this byte, so that a failed call that writes to it is caught."""

Counts = Mapping[str, Any]
"""A recording: for each channel, an array of whole counts as floats, with NaN for no reading."""

RECORDING = "recording"
"""How the label of each replayed scenario starts."""


class Status(IntEnum):
    """`NAME_status_t`."""

    OK = 0
    NOT_READY = 1
    BAD_SAMPLE = 2
    SINGULAR = 3
    OVERFLOW = 4
    FULL = 5
    BAD_MODEL = 6
    UNCERTAIN = 7  # declared only by a kernel that can return it


class Options(NamedTuple):
    """Choices about the C's form. None of them changes a result."""

    core: Core | None = None
    header_only: bool = False
    portable: bool = False


@dataclass(frozen=True)
class Output:
    """A field of `NAME_result_t`. Its value, in physical units, is field × scale."""

    name: str
    expression: str
    unit: str
    type: IntType
    scale: Fraction
    low: Fraction
    high: Fraction
    max_error: Fraction
    noise_gain: float | None = None  # standard deviation for white noise of one count
    none: int | None = None  # the field's value when it has no answer
    modulus: float | None = None  # errors are taken modulo this, as a phase's are
    relative_error: Fraction | None = None  # of a standard error, on top of `max_error`
    note: str = ""
    weights: Sequence[Fraction] = field(default=(), repr=False)  # on each count, if it is linear in one signal's
    count: Fraction = Fraction(1)  # the value of one of those counts

    @property
    def limits(self) -> tuple[int, int]:
        """The values that the field can hold. Its NONE is not one of them."""
        return self.type.low, self.type.high - (self.none is not None)


class Record(NamedTuple):
    """A struct of integers that callers fill in or read: `NAME_<name>_t`."""

    name: str
    fields: tuple[tuple[str, IntType], ...]


class Role(Enum):
    """How an argument is passed."""

    VALUE = auto()  # an integer of up to 32 bits
    IN = auto()  # a pointer to elements that the function reads
    OUT = auto()  # a pointer to elements that it writes; at most one in a function
    READS_SLOT = auto()  # a pointer to an object that lives from call to call
    WRITES_SLOT = auto()


@dataclass(frozen=True)
class Parameter:
    """One argument of a C function. A slot is known by its `c_type`, and has no `element`."""

    name: str
    role: Role
    c_type: str
    element: IntType | Record | None = None

    @property
    def is_slot(self) -> bool:
        return self.role in (Role.READS_SLOT, Role.WRITES_SLOT)


class Function(NamedTuple):
    """`NAME_<name>`, with the comment that the header puts above it."""

    name: str
    parameters: tuple[Parameter, ...]
    comment: str
    returns_status: bool = True


class Call(NamedTuple):
    """One call. `arguments` has an int for each VALUE and a flat sequence of ints for each IN, in order."""

    function: str
    arguments: tuple[Any, ...] = ()
    results: int = 1  # how many elements the OUT argument has
    skew: int = 0  # IN buffers start this many elements past an 8-byte boundary


@dataclass(frozen=True, slots=True)
class Reply:
    """What a call did. `values` is the OUT argument, flattened; it is empty if a failure left it untouched."""

    status: int
    values: tuple[int, ...] = ()
    cycles: int | None = field(default=None, compare=False)
    fault: str = ""  # why the call never returned, as after a hard fault on a board


class Expected(NamedTuple):
    """The reference's value of one output. `value` is None where the field must hold its NONE."""

    value: float | None
    tolerance: float = 0.0  # the reference's own error
    may_be_none: bool = False


class Expectation(NamedTuple):
    """The statuses that a call may return, and with OK, a value for each output of each result."""

    statuses: frozenset[Status]
    values: Sequence[Expected] = ()


@dataclass(frozen=True)
class Scenario:
    """Calls to make in order. One that uses a slot first initialises it."""

    label: str
    calls: Sequence[Call]


class Runner(Protocol):
    """Somewhere that calls can be made: the Python model, the host, the simulator or a board."""

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        """Make the calls in order, and yield each one's reply."""


class Oracle(Runner, Protocol):
    """What a kind knows about testing its kernel. `run` is the bit-exact model in Python."""

    def expect(self, calls: Sequence[Call]) -> Iterator[Expectation]:
        """What the independent numpy reference says of each call."""

    def scenarios(self, seed: int) -> Iterator[Scenario]:
        """Extremes, worst cases, bad values and seeded random inputs."""

    def replay(self, counts: Counts, *, for_results: bool = False) -> Iterator[Scenario]:
        """Calls that run a recording, each scenario's as a `Batch`. Parameters are made up.

        To check a kernel, they may take several ways through it, and thin out what is slow to judge.
        `for_results`, they take one way, and give a result for every row that can have one.
        """

    def typical(self, seed: int) -> Scenario:
        """Ordinary use. A benchmark measures the last call of each function."""

    def timing_scenarios(self, seed: int) -> Iterator[Scenario]:
        """Calls that may be slow, and that `scenarios` has too few of. A benchmark times them all."""


class Axis(NamedTuple):
    """A quantity to draw, in physical units."""

    name: str
    unit: str
    values: Sequence[float] = ()


class View(NamedTuple):
    """Measured points and the fit at each of them, for a report to draw. `curve` is the fit in between."""

    title: str
    across: Axis
    measured: Axis
    fitted: Sequence[float] = ()
    curve: Sequence[tuple[float, float]] = ()
    left_out: Sequence[int] = ()  # the points that the fit does without


class Trace(NamedTuple):
    """How far a fit could be trusted at some rows of a recording, for a report to draw. NaN is for no fit."""

    title: str
    unit: str
    rows: Sequence[int]
    values: Sequence[float]
    limit: float | None
    is_floor: bool = False  # whether the values must stay above the limit, and not under it


@dataclass(frozen=True)
class Interface:
    """What the header promises."""

    name: str
    summary: tuple[str, ...]  # lines that state the model
    channels: Mapping[str, Channel]  # what a recording must supply: the signals, then each input by name
    outputs: tuple[Output, ...]
    functions: tuple[Function, ...]

    @property
    def signals(self) -> dict[str, Signal]:
        return {key: channel for key, channel in self.channels.items() if isinstance(channel, Signal)}


@dataclass(frozen=True)
class Kernel(Interface):
    """A generated fit."""

    files: Mapping[str, str] = field(repr=False)  # file name to C text
    make_oracle: Callable[[], Oracle] = field(repr=False, compare=False)  # late, as it imports numpy
    facts: Mapping[str, Any] = field(default_factory=dict)  # more figures for reports, as JSON data
    notes: tuple[str, ...] = ()  # what in the spec or its data deserves a second look
    options: Options = field(default_factory=Options)
    parameters: Mapping[str, Channel] = field(default_factory=dict)  # the members of `NAME_params_t`, in order
    has_helium: bool = False
    sources: tuple[Path, ...] = ()  # the spec, then any data that it reads
    times: Sequence[Fraction] = field(default=(), repr=False)  # of the samples that outputs' `weights` are on
    time_unit: str = ""
    samples_per_row: int = 1  # of each channel in a recording
    # Each sample's weight in the linear quantities that other outputs are made from, such as a phasor's parts.
    inner_weights: Callable[[], Mapping[str, Sequence[Fraction]]] = field(default=dict, repr=False, compare=False)
    # The fit on a recording, if one is given, or on the kernel's own data.
    views: Callable[[Counts | None], Sequence[View]] = field(default=lambda counts: (), repr=False, compare=False)
    traces: Callable[[Counts], Sequence[Trace]] = field(default=lambda counts: (), repr=False, compare=False)
    # What in a recording, of one in so many of its file's rows, calls for a change to the spec.
    advice: Callable[[Counts, int], Sequence[str]] = field(default=lambda *_: (), repr=False, compare=False)
    # If it can leave samples out: those that the results at these rows of a recording do, and then -1.
    left_out: Callable[[Counts, Any], Any] | None = field(default=None, repr=False, compare=False)
    # The same tests by way of these functions, for firmware that lacks the one which they call.
    rerouted: Callable[[Scenario, Container[str]], Scenario] = field(
        default=lambda scenario, functions: scenario, repr=False, compare=False
    )

    @cached_property
    def oracle(self) -> Oracle:
        return self.make_oracle()

    @cached_property
    def fingerprint(self) -> bytes:
        """A hash of the C, by which firmware proves that it runs this very kernel."""
        return sha256("\0".join(f"{name}\0{text}" for name, text in self.files.items()).encode()).digest()

    def function(self, name: str) -> Function:
        return next(function for function in self.functions if function.name == name)

    @property
    def slots(self) -> tuple[str, ...]:
        """The C types of the objects that live from call to call."""
        return tuple(dict.fromkeys(p.c_type for f in self.functions for p in f.parameters if p.is_slot))


def signal_channels(signals: Mapping[str, Signal]) -> dict[str, Signal]:
    """A spec's `all_signals`, under their keys among a kernel's channels."""
    return {name or SIGNAL: signal for name, signal in signals.items()}


def result_parameter(name: str, outputs: Sequence[Output]) -> Parameter:
    """The `NAME_result_t *result` argument."""
    record = Record("result", tuple((output.name, output.type) for output in outputs))
    return Parameter("result", Role.OUT, f"{name}_result_t", record)


def record_parameter(name: str, record: str, channels: Mapping[str, Channel]) -> Parameter:
    """The `const NAME_inputs_t *inputs` or `const NAME_params_t *params` argument."""
    fields = tuple((field_name, channel.c_type) for field_name, channel in channels.items())
    return Parameter(record, Role.IN, f"{name}_{record}_t", Record(record, fields))
