"""What `--param` and `--feed` say of a kernel's parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import floor

from mcufit.errors import McufitError, suggest
from mcufit.exact.printing import decimal
from mcufit.kernel import Kernel
from mcufit.spec.channel import Channel
from mcufit.spec.values import InvalidError, to_number
from mcufit.toolchain.feed import Feed


@dataclass(frozen=True)
class GivenParameters:
    """The count of each parameter that was given. For one that is fed back, that is where it starts."""

    counts: Mapping[str, int]
    feeds: tuple[Feed, ...]
    notes: tuple[str, ...]


def given_parameters(kernel: Kernel, values: Mapping[str, object], feed: Mapping[str, str]) -> GivenParameters:
    """`values` are in physical units. `feed` names the parameter that each of some outputs goes into."""
    counts, notes = {}, []
    for name, given in values.items():
        channel = _parameter(kernel, name, "--param")
        try:
            value = to_number(given)
        except InvalidError as error:
            raise McufitError(str(error), error.cure, where=f"--param {name}") from None
        counts[name] = floor((value - channel.offset) / channel.scale + Fraction(1, 2))
        if not channel.accepts(counts[name]):
            low, high = sorted(channel.range, reverse=channel.scale < 0)
            cure = f"Give a value from {_shown(channel, low)} to {_shown(channel, high)}."
            reason = "marked as missing" if counts[name] in channel.marks else "out of range"
            raise McufitError(f"{decimal(value, 12)} is {reason}", cure, where=f"--param {name}")
        if abs(channel.offset + channel.scale * counts[name] - value) > abs(channel.scale) / 1000:
            notes.append(f"{name} was rounded to a whole count: {_shown(channel, counts[name])}.")

    outputs, feeds = {output.name: output for output in kernel.outputs}, []
    for source, name in feed.items():
        if source not in outputs:
            cure = "Write OUTPUT=NAME." if name in outputs else suggest(source, outputs)
            raise McufitError(f"{kernel.name} has no output '{source}'", cure, where="--feed")
        channel, where = _parameter(kernel, name, "--feed"), f"--feed {source}={name}"
        if list(feed.values()).count(name) > 1:
            raise McufitError(f"several outputs go into {name}", "Keep one of them.", where=where)
        if channel.marks:
            cause = f"{name} has a missing count, on which the feed could stop for good"
            raise McufitError(cause, "Remove its missing, or give it by --param alone.", where=where)
        if name not in counts:
            counts[name] = (channel.low + channel.high) // 2
            notes.append(f"{name} starts at {_shown(channel, counts[name])}, the middle of its range.")
        feeds.append(Feed(outputs[source], name, channel, counts[name]))
    return GivenParameters(counts, tuple(feeds), tuple(notes))


def require_all(kernel: Kernel, given: Iterable[str]) -> None:
    if absent := [name for name in kernel.parameters if name not in set(given)]:
        cure = f"Add {' '.join(f'--param {name}=VALUE' for name in absent)}, in physical units."
        raise McufitError(f"{kernel.name} needs a value for {' and '.join(absent)}", cure)


def _parameter(kernel: Kernel, name: str, option: str) -> Channel:
    if name not in kernel.parameters:
        cure = suggest(name, kernel.parameters) or f"Its spec has no [parameters], so leave out {option}."
        raise McufitError(f"{kernel.name} has no parameter '{name}'", cure, where=option)
    return kernel.parameters[name]


def _shown(channel: Channel, count: int) -> str:
    return f"{decimal(channel.offset + channel.scale * count, 12)} {channel.unit}".strip()
