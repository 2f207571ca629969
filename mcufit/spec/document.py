"""A whole spec, and how it is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from keyword import iskeyword
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import ErrorDetails

from mcufit.errors import McufitError, located, suggest
from mcufit.exact.printing import decimal
from mcufit.files import read_toml
from mcufit.spec.channel import MAX_SIGNALS, Channel, Input, Signal, of_one_type
from mcufit.spec.model import MAX_OUTPUTS, Model, OutputRequest
from mcufit.spec.names import require_identifiers
from mcufit.spec.online import Online
from mcufit.spec.series import FileColumn, SeriesFiles
from mcufit.spec.trained import Trained
from mcufit.spec.values import InvalidError, Table
from mcufit.spec.window import Window

KINDS = ("window", "online", "trained")
_HEADINGS: dict[str, type[Table]] = {
    "window": Window,
    "online": Online,
    "trained": Trained,
    "signal": Signal,
    "model": Model,
}
_SERIES = {"times": "t", "weights": "weights"}  # keys of [window], and the column that each has by default


class Spec(Table):
    """A description of one least-squares fit."""

    name: str = Field(
        default="", description="The prefix of every C name and file. By default the spec's file name."
    )
    optimize: Literal["speed", "size"] = Field(
        default="speed", description="Fast code or small code. The results are the same bits."
    )
    window: Window | None = Field(
        default=None, description="A fit over samples whose times are known at build time."
    )
    online: Online | None = Field(default=None, description="A fit on the chip, to regressors that it measures.")
    trained: Trained | None = Field(default=None, description="A fit on the host, which the chip only evaluates.")
    signal: Signal | None = Field(default=None, description="The samples that are fitted, as the chip sees them.")
    signals: Annotated[dict[str, Signal], Field(max_length=MAX_SIGNALS)] = Field(
        default={}, description="In place of [signal]: several that are each fitted to the model, by name."
    )
    inputs: dict[str, Input] = Field(
        default={}, description="The measured regressors of [online] and [trained], by name."
    )
    model: Model = Field(default_factory=Model, description="The terms whose coefficients are fitted.")
    outputs: Annotated[dict[str, OutputRequest], Field(max_length=MAX_OUTPUTS)] = Field(
        default={}, description="The fields of the result, by name: an expression, or a table."
    )
    parameters: dict[str, Channel] = Field(
        default={}, description="Values given at run time, such as the target of time_to(), by name."
    )

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def all_signals(self) -> Mapping[str, Signal]:
        """In the table's order. A lone `[signal]` has the empty name."""
        return {"": self.signal} if self.signal else self.signals

    @property
    def measured_signals(self) -> dict[str, Signal]:
        """Those that are not computed."""
        return {name: signal for name, signal in self.all_signals.items() if not signal.value}

    @model_validator(mode="before")
    @classmethod
    def _frames_follow_each_other(cls, data: Any) -> Any:
        window, signals = data.get("window"), data.get("signals")
        if isinstance(window, dict) and isinstance(signals, dict) and 0 < len(signals) <= MAX_SIGNALS:
            return {**data, "window": {"stride": len(signals), **window}}
        return data

    @field_validator("signals")
    @classmethod
    def _share_a_buffer(cls, given: dict[str, Signal], info: ValidationInfo) -> dict[str, Signal]:
        return of_one_type(given) if given and info.data.get("window") else given

    @model_validator(mode="before")
    @classmethod
    def _keys_are_under_their_headings(cls, data: Any) -> Any:
        """A line added at the end of a file, or of a table, often lands under the wrong heading."""
        tables = {name: table for name, table in _HEADINGS.items() if name in data or name not in KINDS}
        for heading, table in (("", cls), *tables.items()):
            given = data.get(heading) if heading else data
            for key in given if isinstance(given, dict) else ():
                if key in table.model_fields:
                    continue
                homes = [f"under [{name}]" for name, other in tables.items() if key in other.model_fields]
                if key in ("name", "optimize"):
                    homes = ["above the first [heading]"]
                if homes:
                    raise InvalidError(f"'{key}' does not belong here", f"Move it {' or '.join(homes)}.", heading)
        return data

    @model_validator(mode="after")
    def _window_is_meant(self) -> Self:
        """Two slips that would otherwise give a wrong answer in silence."""
        window, harmonics = self.window, self.model.harmonics
        highest = self._highest_frequency(harmonics.frequency) if harmonics else 0
        if window is None or not self.all_signals:
            return self
        if not (window.period or window.rate or window.times) and highest > Fraction(1, 2):
            cause = f"a frequency of {decimal(Fraction(highest), 6)} needs the rate of the samples"
            raise InvalidError(cause, "Give rate, period or times.", "window")
        return self

    def _highest_frequency(self, given: Fraction | str) -> Fraction:
        if not isinstance(given, str):
            return given
        key = "model.harmonics.frequency"
        if self.window is None:
            raise InvalidError("only a window's frequency can be a parameter", "Write a number.", key)
        if given not in self.parameters:
            cure = suggest(given, self.parameters) or "Add it to [parameters], or write a number."
            raise InvalidError(f"unknown parameter '{given}'", cure, key)
        if (lowest := min(ends := self.parameters[given].ends)) <= 0:
            cause = f"it is a frequency, and goes down to {decimal(lowest, 6)}"
            raise InvalidError(cause, "Keep its range above zero.", f"parameters.{given}")
        return max(ends)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise InvalidError("a spec has exactly one of [window], [online] and [trained]", "Keep or add one.")
        if not self.all_signals and self.trained is None:
            raise InvalidError("[signal] is missing", "Add it, with the samples' range = [low, high].")
        if self.window and self.inputs:
            cure = "Use [online] for measured regressors, or [window] variables for known ones."
            raise InvalidError("a window has no inputs", cure, "inputs")
        require_identifiers([self.name], "name")
        fields: dict[str, Mapping[str, object]] = {
            "outputs": self.outputs,
            "inputs": self.inputs,
            "signals": self.signals,
            "parameters": self.parameters,
        }
        for key, names in (*fields.items(), ("model.terms", self.model.terms)):
            require_identifiers(names, key)
            for name in names:
                if name.startswith((f"{self.name.upper()}_", f"{self.name}_")) and (
                    name.isupper() or name.endswith("_t")
                ):
                    raise InvalidError(f"'{name}' collides with the kernel's own names", "Rename it.", key)
        return self

    @model_validator(mode="after")
    def _signals_suit_the_kind(self) -> Self:
        if self.signal and self.signals:
            raise InvalidError("[signals] takes the place of [signal]", "Keep one of them.")
        if self.signals and self.trained:
            raise InvalidError("a trained fit has no signals", "Name its target in [trained].", "signals")
        if self.window and self.window.stride < len(self.signals):
            cause = f"a frame of {len(self.signals)} signals does not fit a stride of {self.window.stride}"
            raise InvalidError(cause, "Remove stride, or count the elements from frame to frame.", "window.stride")
        for name, signal in self.all_signals.items():
            key = f"signals.{name}" if name else "signal"
            if signal.delay and not self.window:
                raise InvalidError("only a window's signal has a delay", "Remove it.", f"{key}.delay")
            if name in self.inputs:
                raise InvalidError(f"'{name}' names an input too", "Rename one of them.", key)
            if iskeyword(name):
                raise InvalidError(f"'{name}' cannot be written in an expression", "Choose another name.", key)
        return self

    @model_validator(mode="after")
    def _only_online_has_its_keys(self) -> Self:
        tables: list[tuple[str, Mapping[str, Table], tuple[str, ...]]] = [
            ("signals" if self.signals else "signal", self.all_signals, ("value",)),
            ("inputs", self.inputs, ("weight", "min_spread")),
            ("outputs", self.outputs, ("max_stderr",)),
        ]
        for heading, entries, keys in () if self.online else tables:
            for name, entry in entries.items():
                if key := next((key for key in keys if getattr(entry, key)), None):
                    where = ".".join(filter(None, (heading, name, key)))
                    raise InvalidError(
                        f"{key} belongs to [online] fits, not to [{self.kind}]", "Remove it.", where
                    )
        return self


@dataclass(frozen=True)
class SpecFile:
    """A spec and where it lies. One given as a mapping lies in the current folder."""

    spec: Spec
    path: Path
    data: tuple[Path, ...] = ()  # the tables that its window's values came from
    notes: tuple[str, ...] = ()  # what was skipped in them

    @property
    def files(self) -> tuple[Path, ...]:
        """The spec, then those tables."""
        return (self.path, *self.data)


def read_spec(source: Path | Mapping[str, Any]) -> SpecFile:
    """Read and check a spec, from a TOML file or from the same tables as Python data."""
    path = source if isinstance(source, Path) else Path(f"{source.get('name', 'kernel')}.toml")
    data = read_toml(source) if isinstance(source, Path) else source
    files = SeriesFiles(path.parent)
    with located(file=path):
        if isinstance(window := data.get("window"), dict):
            data = {**data, "window": _with_series(window, files)}
        spec = validated(Spec, {"name": default_name(path), **data})
    notes = tuple(f"{file.name}: {note}" for file, table in files.tables.items() for note in table.notes)
    return SpecFile(spec, path, tuple(files.tables), notes)


def default_name(path: Path) -> str:
    """The name of a kernel whose spec gives none."""
    return path.stem.replace("-", "_")


def _with_series(window: Mapping[str, Any], files: SeriesFiles) -> dict[str, Any]:
    """The window with a list in place of each `{ data, column }`."""

    def resolved(value: object, name: str, key: str) -> object:
        if not isinstance(value, dict):
            return value
        try:
            source = validated(FileColumn, value)
        except McufitError as error:
            error.where = f"window.{key}.{error.where}".rstrip(".")
            raise
        return files.series(source, name)

    lists = {key: resolved(window[key], name, key) for key, name in _SERIES.items() if key in window}
    if isinstance(variables := window.get("variables"), dict):
        lists["variables"] = {name: resolved(v, name, f"variables.{name}") for name, v in variables.items()}
    return {**window, **lists}


def validated(table: type[Table], data: Mapping[str, Any]) -> Any:
    """The data as that table, or an error that names the first wrong key."""
    try:
        return table.model_validate(data)
    except ValidationError as error:
        raise _explain(error.errors()[0]) from None


def _explain(details: ErrorDetails) -> McufitError:
    path = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in details["loc"]]
    where = "".join(path).lstrip(".")
    if isinstance(error := details.get("ctx", {}).get("error"), InvalidError):
        return McufitError(str(error), error.cure, where=".".join(filter(None, (where, error.key))))
    cause, cure = {
        "missing": ("is missing", "Add it."),
        "too_long": (
            f"has more than the limit of {details.get('ctx', {}).get('max_length')} entries",
            "Use fewer.",
        ),
        "tuple_type": ("is not a list", "Write it in square brackets."),
        "model_type": ("is not a table", "Write it as { key = value }, or under its own [heading]."),
        "dict_type": ("is not a table", "Write it as { key = value }, or under its own [heading]."),
    }.get(details["type"], ("has a wrong value", f"{details['msg']}."))
    return McufitError(cause, cure, where=where)
