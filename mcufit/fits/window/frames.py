"""What a window's public functions and its oracle know of it, however it is solved."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcufit.exact.types import IntType
from mcufit.fits.window.design import Design
from mcufit.kernel import Output
from mcufit.spec.channel import Channel, Signal


@dataclass(frozen=True)
class WindowFit:
    """A frame holds one sample of each signal, in order. A lone `[signal]` has the empty name."""

    design: Design  # with no delay
    signals: Mapping[str, Signal]
    parameters: Mapping[str, Channel]
    outputs: tuple[Output, ...]

    @property
    def length(self) -> int:
        return self.design.window.length

    @property
    def stride(self) -> int:
        return self.design.window.stride

    @property
    def first_signal(self) -> Signal:
        return next(iter(self.signals.values()))

    @property
    def sample_type(self) -> IntType:
        return self.first_signal.c_type

    @property
    def has_frames(self) -> bool:
        """Whether the spec has `[signals]`, so that `push` takes a pointer."""
        return "" not in self.signals

    @property
    def is_guarded(self) -> bool:
        return any(signal.is_guarded for signal in self.signals.values())

    @property
    def model_parameters(self) -> list[str]:
        return self.design.model_parameters
